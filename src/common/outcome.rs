//! What a run did to each function.

use super::{Note, printable};
use std::fmt;
use std::ops::Range;

/// What [`compact`](crate::compact) did. Names in it are as the input has them: escape them for display.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Report {
    /// The size of the input.
    pub input_bytes: usize,
    /// The size of the output.
    pub output_bytes: usize,
    /// Whether the input is a component.
    pub component: bool,
    /// Each core module, in the order of [`core_modules`](crate::core_modules).
    pub modules: Vec<ModuleReport>,
    /// What happened to custom sections, other than being kept true.
    pub notes: Vec<Note>,
    /// The compressed sizes by which the output was chosen. `None` if there was no search.
    pub download: Option<Download>,
}

/// The size of the code after compression. The figures are quick estimates, which err the same way on
/// both sides: show their ratio.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Download {
    /// Of the input.
    pub before: CompressedSize,
    /// Of the output.
    pub after: CompressedSize,
}

/// A size in bytes after each compressor.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct CompressedSize {
    /// After gzip.
    pub gzip: u64,
    /// After brotli.
    pub brotli: u64,
}

impl Download {
    pub(crate) fn add(&mut self, other: Self) {
        for (sum, size) in [(&mut self.before, other.before), (&mut self.after, other.after)] {
            sum.gzip += size.gzip;
            sum.brotli += size.brotli;
        }
    }
}

impl Report {
    /// Every function of every core module.
    pub fn functions(&self) -> impl Iterator<Item = &FunctionReport> {
        self.modules.iter().flat_map(|module| &module.functions)
    }

    /// The same, each with the position of its core module if the input is a component.
    pub fn functions_with_modules(&self) -> impl Iterator<Item = (Option<usize>, &FunctionReport)> {
        self.modules.iter().enumerate().flat_map(|(position, module)| {
            let position = self.component.then_some(position);
            module.functions.iter().map(move |function| (position, function))
        })
    }

    /// The sums over all functions.
    pub fn totals(&self) -> Totals {
        let mut totals = Totals::default();
        for function in self.functions() {
            totals.functions += 1;
            match function.outcome {
                Outcome::Rewritten => totals.rewritten += 1,
                Outcome::Unchanged => {}
                _ => totals.skipped += 1,
            }
            totals.before.add(function.before);
            totals.after.add(function.after);
            totals.padding += u64::from(function.padding);
            totals.lower_bound += u64::from(function.lower_bound);
            totals.steps += function.steps;
        }
        totals
    }
}

/// What happened to one core module.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct ModuleReport {
    /// The module's name, from its `name` section.
    pub name: Option<String>,
    /// Where the contents of its code section are in the input. Empty if it has none.
    pub input_code: Range<usize>,
    /// Where they are in the output.
    pub output_code: Range<usize>,
    /// Each function with a body, by rising index.
    pub functions: Vec<FunctionReport>,
    /// No version of its code clearly compressed better than the input's, so that was kept.
    pub kept_for_download: bool,
}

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
    fn add(&mut self, other: Self) {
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
    /// Its analysis ran out of steps.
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
            Self::OverBudget => formatter.write_str("its analysis ran out of steps"),
        }
    }
}
