//! What a comparison found. Names from a module are escaped in all text here.

use crate::common::printable;
use std::fmt;

/// What [`compare`](super::compare) found.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Report {
    /// Functions that were called in both modules.
    pub functions_run: usize,
    /// Those of them that gave no verdict: each call ran out of fuel, stack or memory, or would block.
    pub no_verdict: usize,
    /// Those of them of which some call returned, rather than trapped or threw.
    pub returned: usize,
    /// Functions that could not be called, as no argument of some parameter's type could be made.
    pub uncallable: usize,
    /// Calls that gave a verdict.
    pub calls: usize,
    /// Calls that gave none.
    pub undecided_calls: usize,
    /// The most bindings of imports that one core module ran under. It is 1 if no imports were aliased.
    pub bindings: usize,
    /// What each of the caller's own invocations did with no imports aliased, up to the first difference.
    pub invoked: Vec<Invoked>,
    /// The first difference. The comparison stops there.
    pub difference: Option<Difference>,
    /// Why a module, or a part of it, could not be run.
    /// It is never empty when the verdict is [`Verdict::NothingRan`].
    pub obstacles: Vec<String>,
    /// wasmtime panicked. One of `obstacles` says so.
    pub engine_crashed: bool,
}

impl Report {
    /// The conclusion. Running nothing is never agreement.
    pub fn verdict(&self) -> Verdict {
        match (&self.difference, self.calls) {
            (Some(_), _) => Verdict::Different,
            (None, calls) if calls == 0 || self.engine_crashed => Verdict::NothingRan,
            (None, _) => Verdict::Same,
        }
    }

    /// Adds the findings of work that came after this report's.
    pub(super) fn absorb(&mut self, later: Report) {
        self.functions_run += later.functions_run;
        self.no_verdict += later.no_verdict;
        self.returned += later.returned;
        self.uncallable += later.uncallable;
        self.calls += later.calls;
        self.undecided_calls += later.undecided_calls;
        self.bindings = self.bindings.max(later.bindings);
        self.engine_crashed |= later.engine_crashed;
        self.invoked.extend(later.invoked);
        self.difference = self.difference.take().or(later.difference);
        for obstacle in later.obstacles {
            if !self.obstacles.contains(&obstacle) {
                self.obstacles.push(obstacle);
            }
        }
    }
}

/// The conclusion of a comparison.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// Some calls gave a verdict, and all of those agreed.
    Same,
    /// See [`Report::difference`].
    Different,
    /// No call gave a verdict, or wasmtime crashed. See [`Report::obstacles`].
    NothingRan,
}

/// One of the caller's own invocations, which did not tell the modules apart.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Invoked {
    /// The call, such as `add(1, 2)`.
    pub call: String,
    /// How it ended, such as `returned 3`, or why it gave no verdict.
    pub outcome: String,
    /// Whether it gave a verdict.
    pub decided: bool,
}

/// A call after which the two modules can be told apart.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Difference {
    /// The position of the core module, when components are compared.
    pub module: Option<usize>,
    /// How the imports were bound, such as `env.a and env.b are one global`, if there was a choice.
    pub binding: Option<String>,
    /// The call, such as `add(1, 2)`, `function 12 "parse"(0)` or `instantiation`.
    pub call: String,
    /// The calls made before it on the same instances, whose writes it may depend on.
    pub earlier_calls: Vec<String>,
    /// What differs, such as `the outcome` or `memory 0 at 0x400`.
    pub subject: String,
    /// What the first module gave.
    pub first: String,
    /// What the second module gave.
    pub second: String,
}

impl fmt::Display for Difference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(module) = self.module {
            write!(f, "core module {module}: ")?;
        }
        write!(f, "{} differs after {}", self.subject, self.call)?;
        write!(f, "\n  first:  {}\n  second: {}", self.first, self.second)?;
        self.binding.iter().try_for_each(|binding| write!(f, "\n  imports: {binding}"))?;
        self.earlier_calls.iter().try_for_each(|call| write!(f, "\n  earlier call: {call}"))
    }
}

/// One of the two modules given to [`compare`](super::compare).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    /// The first argument.
    First,
    /// The second argument.
    Second,
}

impl fmt::Display for Side {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Side::First => "first",
            Side::Second => "second",
        })
    }
}

/// A mistake in what was given to [`compare`](super::compare).
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The bytes are not a valid module or component.
    #[error("the {side} module is not valid: {message}")]
    #[non_exhaustive]
    Invalid {
        /// Which of the two.
        side: Side,
        /// The cause, with its offset.
        message: String,
    },
    /// An invocation names no exported function, or its arguments do not fit.
    #[error("cannot invoke \"{}\": {message}", printable(name))]
    #[non_exhaustive]
    Invocation {
        /// The name that was asked for.
        name: String,
        /// The cause.
        message: String,
    },
}

/// Why the comparison of two core modules ends early.
pub(super) enum Stop {
    Differs(Box<Difference>),
    Obstacle(String),
    /// wasmtime panicked.
    Crash(String),
}

impl Stop {
    /// An obstacle that wasmtime or wasmparser gave the cause of.
    pub fn because(what: impl fmt::Display, cause: impl fmt::Display) -> Self {
        Stop::Obstacle(format!("{what}: {}", one_line(&format!("{cause:#}"))))
    }

    pub fn record_in(self, report: &mut Report) {
        match self {
            Stop::Differs(difference) => report.difference = Some(*difference),
            Stop::Obstacle(obstacle) => report.obstacles.push(obstacle),
            Stop::Crash(message) => {
                report.engine_crashed = true;
                report.obstacles.push(message);
            }
        }
    }
}

/// Something in which the two modules differ, and what each gave.
pub(super) struct Mismatch {
    pub subject: String,
    pub sides: [String; 2],
}

impl Mismatch {
    /// Succeeds if both sides gave the same.
    pub fn check(subject: impl fmt::Display, first: &str, second: &str) -> Result<(), Mismatch> {
        if first == second {
            return Ok(());
        }
        Err(Mismatch { subject: subject.to_string(), sides: [first.into(), second.into()] })
    }

    pub fn after(self, call: &str, earlier_calls: Vec<String>) -> Stop {
        let Mismatch { subject, sides: [first, second] } = self;
        let call = call.into();
        Stop::Differs(Box::new(Difference {
            module: None,
            binding: None,
            call,
            earlier_calls,
            subject,
            first,
            second,
        }))
    }
}

/// A message of wasmtime's or wasmparser's, which may span lines and quote the module.
pub(super) fn one_line(message: &str) -> String {
    printable(&message.replace('\n', ": ")).into()
}
