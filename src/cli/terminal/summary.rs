//! The few lines that every run prints on standard error.

use crate::terminal;
use crate::terminal::text::{count, number, percent_change, shorten, skipped_functions};
use std::collections::BTreeSet;
use std::path::PathBuf;
use wasm_regcompact::report::{gzip, has_large_custom_sections};
use wasm_regcompact::{Note, NoteKind, Report};

/// More functions, sections or warnings than this are only counted.
const MOST_NAMED: usize = 10;
const SECTION_NAME_WIDTH: usize = 60;

/// Prints what was lost or left alone. `unfollowed_map` says why the link to a source map has no file.
pub fn print_warnings(name: &str, report: &Report, unfollowed_map: Option<&str>) {
    print_notes(name, &report.notes, unfollowed_map);
    let (lines, others) = skipped_functions(report, MOST_NAMED);
    for line in lines {
        terminal::warn(format_args!("{name}: {line}"));
    }
    if let Some(others) = others {
        terminal::warn(format_args!("{name}: {others}; --json lists them"));
    }
}

/// Prints those of `notes` that are warnings.
pub fn print_notes(name: &str, notes: &[Note], unfollowed_map: Option<&str>) {
    let mut warnings = notes.iter().filter(|note| note.is_warning());
    for note in warnings.by_ref().take(MOST_NAMED) {
        match unfollowed_map.filter(|_| note.kind == NoteKind::SourceMapMissing) {
            Some(why) => terminal::warn(format_args!("{name}: {note}: {why}")),
            None => terminal::warn(format_args!("{name}: {note}")),
        }
    }
    if let others @ 1.. = warnings.count() as u64 {
        terminal::warn(format_args!(
            "{name}: and so for {}; --json lists them",
            count(others, "more section")
        ));
    }
}

/// How the compressed size is known.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Measure {
    /// By running gzip on a script. The search knows nothing of base64.
    Gzip,
    /// By the search's estimate for brotli.
    Estimate,
    /// The same, where the custom sections that it leaves out are enough to matter.
    EstimateWithoutCustomSections,
}

/// Each figure before and after.
#[derive(Clone, Copy, Default)]
struct Sizes {
    compressed: Option<(Measure, [u64; 2])>,
    bytes: [u64; 2],
    locals: [u64; 2],
    /// The functions that follow `--previous`, and all of them.
    following: [u64; 2],
}

fn sum(left: [u64; 2], right: [u64; 2]) -> [u64; 2] {
    [left[0] + right[0], left[1] + right[1]]
}

impl Sizes {
    fn add(self, other: Self) -> Self {
        let compressed = self.compressed.zip(other.compressed).and_then(|((ours, left), (theirs, right))| {
            ((ours == Measure::Gzip) == (theirs == Measure::Gzip))
                .then(|| (ours.max(theirs), sum(left, right)))
        });
        Self {
            compressed,
            bytes: sum(self.bytes, other.bytes),
            locals: sum(self.locals, other.locals),
            following: sum(self.following, other.following),
        }
    }

    fn print(&self, label: &str, suffix: &str) {
        let lead = self.compressed.filter(|(_, [before, after])| *before > 0 && before != after);
        let lead = lead.map_or_else(String::new, |(measure, [before, after])| {
            let estimate =
                format!("about {:+.1}% after brotli", 100.0 * (after as f64 / before as f64 - 1.0));
            match measure {
                Measure::Gzip => format!("{} after gzip; ", percent_change(before, after)),
                Measure::Estimate => format!("{estimate}; "),
                Measure::EstimateWithoutCustomSections => format!("{estimate}, custom sections aside; "),
            }
        });
        let ([before, after], [old, new]) = (self.bytes.map(number), self.locals.map(number));
        let change = percent_change(self.bytes[0], self.bytes[1]);
        let following = match self.following {
            [0, _] => String::new(),
            [kept, all] => {
                format!("; {} of {} kept the last release's slots", number(kept), count(all, "function"))
            }
        };
        terminal::note(format_args!(
            "{label}: {lead}{before} -> {after} bytes ({change}), {old} -> {new} locals{following}{suffix}"
        ));
    }
}

/// What to say of one input once its files are written.
pub struct Summary {
    name: String,
    sizes: Sizes,
    modules: u64,
    /// The other files that were written for it, or `None` if it has no output.
    pub written_with: Option<Vec<String>>,
    pub warnings: Vec<String>,
    pub notes: Vec<String>,
}

impl Summary {
    pub fn new(name: String) -> Self {
        let (warnings, notes) = (Vec::new(), Vec::new());
        Self { name, sizes: Sizes::default(), modules: 0, written_with: None, warnings, notes }
    }

    pub fn of_module(name: String, input: &[u8], report: &Report) -> Self {
        let mut summary = Self::new(name);
        summary.add_module(report);
        summary.sizes.bytes = [report.input_bytes as u64, report.output_bytes as u64];
        if let Some((measure, _)) = &mut summary.sizes.compressed
            && has_large_custom_sections(input)
        {
            *measure = Measure::EstimateWithoutCustomSections;
        }
        summary
    }

    pub fn add_module(&mut self, report: &Report) {
        let kinds = [
            (NoteKind::IndexDropped, "dropped DWARF indexes"),
            (NoteKind::Unknown, "copied unknown sections"),
        ];
        for (kind, what) in kinds {
            let notes = report.notes.iter().filter(|note| note.kind == kind);
            self.notes.extend(
                list(notes.map(|note| &*note.section).collect()).map(|list| format!("{what}: {list}")),
            );
        }
        if report.modules.iter().any(|module| module.kept_for_download) {
            self.notes
                .push("kept code that compresses better as it is; --fast compacts it regardless".to_owned());
        }
        let (sizes, totals) = (&mut self.sizes, report.totals());
        sizes.locals = sum(sizes.locals, [totals.before.locals, totals.after.locals]);
        sizes.following = sum(sizes.following, [totals.follow_previous, totals.functions]);
        sizes.compressed = report
            .download
            .map(|download| (Measure::Estimate, [download.before.brotli, download.after.brotli]));
        self.modules += 1;
    }

    /// Takes the sizes from the script that holds the modules.
    pub fn measure_script(&mut self, old: &[u8], new: &[u8], quiet: bool) {
        self.sizes.bytes = [old.len() as u64, new.len() as u64];
        self.sizes.compressed = self.sizes.compressed.filter(|_| !quiet).map(|_| {
            let (before, after) = rayon::join(|| gzip(old).len() as u64, || gzip(new).len() as u64);
            (Measure::Gzip, [before, after])
        });
    }

    pub fn print(&self, quiet: bool) {
        self.warnings.iter().for_each(terminal::warn);
        if quiet {
            return;
        }
        for note in BTreeSet::from_iter(&self.notes) {
            terminal::note(format_args!("note: {}: {note}", self.name));
        }
        let suffix = match self.written_with.as_deref() {
            None => "; no module written".to_owned(),
            Some([]) => String::new(),
            Some(files) => format!("; also wrote {}", files.join(", ")),
        };
        self.sizes.print(&self.name, &suffix);
    }
}

/// The first few names, and a count of the others.
fn list(sections: BTreeSet<&str>) -> Option<String> {
    let named: Vec<_> =
        sections.iter().take(MOST_NAMED).map(|name| shorten(name, SECTION_NAME_WIDTH)).collect();
    match sections.len() - named.len() {
        _ if named.is_empty() => None,
        0 => Some(named.join(", ")),
        others => Some(format!("{} and {} more", named.join(", "), number(others as u64))),
    }
}

/// Names the files whose hashes `--update-hashes` replaced.
pub fn print_updated_hashes(texts: &[PathBuf]) {
    texts.iter().for_each(|text| terminal::note(format_args!("{}: updated its hashes", text.display())));
    if !texts.is_empty() {
        terminal::note(
            "note: each file keeps its name, so a cache that has the old bytes will fail the new hash",
        );
    }
}

/// Prints the sums over the modules that were done.
pub fn print_total(summaries: &[Summary]) {
    let modules = count(summaries.iter().map(|summary| summary.modules).sum(), "module");
    if let Some(total) = summaries.iter().map(|summary| summary.sizes).reduce(Sizes::add) {
        total.print(&format!("total of {modules}"), "");
    }
}
