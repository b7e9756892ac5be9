//! What a run did to a file.

use super::pipeline::Decisions;
use crate::common::{FunctionReport, Note, Outcome, Totals};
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
    /// Lets a page inspect functions without a second search.
    pub(crate) decisions: Decisions,
}

/// The size of the file after compression, without its custom sections. The figures are estimates, which err the same
/// way on both sides: show their ratio.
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
            totals.follow_previous += u64::from(function.follows_previous);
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
    /// No version of the file's code surely compressed better than the input's, so that was kept.
    pub kept_for_download: bool,
}
