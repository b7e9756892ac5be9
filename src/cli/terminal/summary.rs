//! The few lines that every run prints on standard error.

use crate::terminal;
use crate::terminal::text::{count, number, percent_change, skipped_functions};
use std::collections::BTreeSet;
use wasm_regcompact::{NoteKind, Report};

/// More skipped functions than this are only counted.
const NAMED_FUNCTIONS: usize = 10;

/// Prints what was lost or left alone. `unfollowed_map` says why the link to a source map has no file.
pub fn print_warnings(name: &str, report: &Report, unfollowed_map: Option<&str>) {
    for note in report.notes.iter().filter(|note| note.is_warning()) {
        match unfollowed_map.filter(|_| note.kind == NoteKind::SourceMapMissing) {
            Some(why) => terminal::warn(format_args!("{name}: {note}: {why}")),
            None => terminal::warn(format_args!("{name}: {note}")),
        }
    }
    let (lines, others) = skipped_functions(report, NAMED_FUNCTIONS);
    for line in lines {
        terminal::warn(format_args!("{name}: {line}"));
    }
    if let Some(others) = others {
        terminal::warn(format_args!("{name}: {others}; --json lists them"));
    }
}

/// Bytes and locals, each before and after.
#[derive(Clone, Copy, Default)]
struct Sizes {
    bytes: [u64; 2],
    locals: [u64; 2],
}

impl Sizes {
    fn print(&self, label: &str, suffix: &str) {
        let ([before, after], [old, new]) = (self.bytes.map(number), self.locals.map(number));
        let change = percent_change(self.bytes[0], self.bytes[1]);
        terminal::note(format_args!(
            "{label}: {before} -> {after} bytes ({change}), {old} -> {new} locals{suffix}"
        ));
    }
}

/// What to say of one module once its files are written.
pub struct Summary {
    name: String,
    sizes: Sizes,
    /// The other files that were written for it, or `None` if no module was.
    pub written_with: Option<Vec<String>>,
    pub warnings: Vec<String>,
    pub notes: Vec<String>,
}

impl Summary {
    pub fn new(name: String, report: &Report) -> Self {
        let kinds = [
            (NoteKind::IndexDropped, "dropped DWARF indexes"),
            (NoteKind::Unknown, "copied unknown sections"),
        ];
        let notes = kinds.into_iter().filter_map(|(kind, what)| {
            let sections: BTreeSet<_> = report
                .notes
                .iter()
                .filter(|note| note.kind == kind)
                .map(|note| note.section.as_str())
                .collect();
            (!sections.is_empty()).then(|| format!("{what}: {}", Vec::from_iter(sections).join(", ")))
        });
        let kept = report.modules.iter().any(|module| module.kept_for_download);
        let notes =
            notes.chain(kept.then(|| {
                "kept code that compresses better as it is; --fast compacts it regardless".to_owned()
            }));
        let (bytes, totals) = ([report.input_bytes as u64, report.output_bytes as u64], report.totals());
        let sizes = Sizes { bytes, locals: [totals.before.locals, totals.after.locals] };
        Self { name, sizes, written_with: None, warnings: Vec::new(), notes: notes.collect() }
    }

    pub fn print(&self, quiet: bool) {
        self.warnings.iter().for_each(terminal::warn);
        if quiet {
            return;
        }
        self.notes.iter().for_each(|note| terminal::note(format_args!("note: {}: {note}", self.name)));
        let suffix = match self.written_with.as_deref() {
            None => "; no module written".to_owned(),
            Some([]) => String::new(),
            Some(files) => format!("; also wrote {}", files.join(", ")),
        };
        self.sizes.print(&self.name, &suffix);
    }
}

/// Prints the sums over the modules that were done.
pub fn print_total(summaries: &[Summary]) {
    let mut total = Sizes::default();
    for (Summary { sizes, .. }, side) in summaries.iter().flat_map(|summary| [(summary, 0), (summary, 1)]) {
        total.bytes[side] += sizes.bytes[side];
        total.locals[side] += sizes.locals[side];
    }
    total.print(&format!("total of {}", count(summaries.len() as u64, "module")), "");
}
