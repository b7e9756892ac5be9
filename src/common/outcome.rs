//! What a run did to each function.

use super::printable;
use std::fmt;

/// What happened to one function.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct FunctionReport {
    /// Its index in its module, imports counted.
    pub index: u32,
    /// Its name in the `name` section, or else the first name under which it is exported.
    pub name: Option<String>,
    /// How many parameters it has.
    pub parameters: u32,
    /// The input's body.
    pub before: Statistics,
    /// The output's body.
    pub after: Statistics,
    /// The part of the saving, in bytes, that shortening padded LEBs would give alone.
    pub padding: u32,
    /// The fewest declared locals that any renaming of the new code needs. For a skipped function, its
    /// own count.
    pub lower_bound: u32,
    /// The work spent on rewriting and proving it. This depends on the input alone, not on the machine.
    pub steps: u64,
    /// A step budget ran out and a coarser analysis took over: the result is proved, and may be larger.
    pub coarse: bool,
    /// It keeps all or most of the slots of its predecessor in [`Options::previous`](crate::Options::previous).
    pub follows_previous: bool,
    /// Whether the body was replaced, and if not, why.
    pub outcome: Outcome,
}

/// The size of some code, and what it spends on locals.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Statistics {
    /// Bytes from the local declarations to the final `end`.
    pub bytes: u64,
    /// Declared locals, parameters aside.
    pub locals: u64,
    /// `local.get`, `local.set` and `local.tee` instructions.
    pub accesses: u64,
    /// Those of them whose index fits in one byte.
    pub one_byte_accesses: u64,
}

impl Statistics {
    pub(crate) fn add(&mut self, other: Self) {
        self.bytes += other.bytes;
        self.locals += other.locals;
        self.accesses += other.accesses;
        self.one_byte_accesses += other.one_byte_accesses;
    }
}

/// The sums of the [`FunctionReport`]s of a run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Totals {
    /// Functions with a body.
    pub functions: u64,
    /// Those that have a new, proved body.
    pub rewritten: u64,
    /// Those that kept their body because they are unclassified, unproved or over budget.
    pub skipped: u64,
    /// See [`FunctionReport::follows_previous`].
    pub follow_previous: u64,
    /// The input's bodies.
    pub before: Statistics,
    /// The output's bodies.
    pub after: Statistics,
    /// See [`FunctionReport::padding`].
    pub padding: u64,
    /// See [`FunctionReport::lower_bound`].
    pub lower_bound: u64,
    /// See [`FunctionReport::steps`].
    pub steps: u64,
}

/// Whether a function's body was replaced. In every case but the first, the output has the original.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Outcome {
    /// It has a new body, which is proved to behave like the old.
    Rewritten,
    /// Nothing better was found.
    Unchanged,
    /// It has an operator whose effects are unknown to this version.
    #[non_exhaustive]
    Unclassified {
        /// The operator's name.
        operator: &'static str,
        /// Its byte offset in the input.
        offset: usize,
    },
    /// The rewrite could not be proved, and was discarded. This is a bug worth reporting.
    #[non_exhaustive]
    Unproved {
        /// The byte offset in the input at which the proof failed.
        offset: usize,
        /// The matching offset from the start of the discarded body.
        rewritten_offset: u32,
        /// What could not be shown.
        reason: Box<str>,
    },
    /// Its proof ran out of steps.
    OverBudget,
}

impl Outcome {
    /// Whether the function kept its code for a reason other than that nothing better was found.
    pub fn is_skipped(&self) -> bool {
        !matches!(self, Self::Rewritten | Self::Unchanged)
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Rewritten => formatter.write_str("rewritten"),
            Self::Unchanged => formatter.write_str("unchanged"),
            Self::Unclassified { operator, offset } => {
                write!(formatter, "the effects of {operator} are unknown (at offset {offset:#x})")
            }
            Self::Unproved { offset, rewritten_offset, reason } => write!(
                formatter,
                "the rewrite is unproved: {} (at offset {offset:#x}, and {rewritten_offset:#x} of the new body)",
                printable(reason)
            ),
            Self::OverBudget => formatter.write_str("its proof ran out of steps"),
        }
    }
}
