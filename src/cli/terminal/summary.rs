//! The few lines that every run prints on standard error.

use crate::terminal;
use crate::terminal::text::{count, function_label, number, percent_change};
use std::collections::BTreeSet;
use wasm_regcompact::{FunctionReport, NoteKind, Report};

/// More skipped functions than this are only counted.
const NAMED_FUNCTIONS: usize = 10;

/// Every function, with the position of its core module if the input is a component.
pub fn functions(report: &Report) -> impl Iterator<Item = (Option<usize>, &FunctionReport)> {
    report.modules.iter().enumerate().flat_map(|(position, module)| {
        let position = report.component.then_some(position);
        module.functions.iter().map(move |function| (position, function))
    })
}

/// Prints what was lost or left alone.
pub fn print_warnings(name: &str, report: &Report) {
    for note in report.notes.iter().filter(|note| note.is_warning()) {
        let way_out = match note.kind {
            NoteKind::SourceMapMissing => "; --input-source-map and --output-source-map keep it",
            _ => "",
        };
        terminal::warn(format_args!("{name}: {note}{way_out}"));
    }
    let mut skipped = functions(report).filter(|(_, function)| function.outcome.is_skipped());
    for (module, function) in skipped.by_ref().take(NAMED_FUNCTIONS) {
        let label = function_label(module, function.index, function.name.as_deref());
        terminal::warn(format_args!("{name}: {label} keeps its original code: {}", function.outcome));
    }
    if let more @ 1.. = skipped.count() as u64 {
        terminal::warn(format_args!(
            "{name}: and so for {}; --json lists them",
            count(more, "more function")
        ));
    }
}

/// Prints bytes and locals before and after, on one line.
pub fn print_summary(name: &str, report: &Report, written: bool) {
    for (kind, what) in
        [(NoteKind::IndexDropped, "dropped DWARF indexes"), (NoteKind::Unknown, "copied unknown sections")]
    {
        let sections: BTreeSet<_> =
            report.notes.iter().filter(|note| note.kind == kind).map(|note| note.section.as_str()).collect();
        if !sections.is_empty() {
            terminal::note(format_args!("note: {name}: {what}: {}", Vec::from_iter(sections).join(", ")));
        }
    }
    let (before, after, totals) = (report.input_bytes as u64, report.output_bytes as u64, report.totals());
    terminal::note(format_args!(
        "{name}: {} -> {} bytes ({}), {} -> {} locals{}",
        number(before),
        number(after),
        percent_change(before, after),
        number(totals.before.locals),
        number(totals.after.locals),
        if written { "" } else { "; no module written" }
    ));
}
