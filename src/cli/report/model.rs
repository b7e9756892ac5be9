//! The figures that the table, the JSON file and the page all show.
//!
//! These types are the JSON schema of `docs/reports.md`. Within a version, fields may only be added.

use super::compression::{self, Compressed};
use crate::files::place::Place;
use crate::terminal::text::{count, demangle, number};
use serde::Serialize;
use wasm_regcompact::{Compacted, Figures, FunctionReport, ModuleReport, NoteKind, Outcome};

const SCHEMA_VERSION: u32 = 1;

#[derive(Serialize)]
pub struct Document {
    schema_version: u32,
    pub tool_version: &'static str,
    pub inputs: Vec<Input>,
    pub failures: Vec<FailedInput>,
}

impl Default for Document {
    fn default() -> Self {
        let tool_version = env!("CARGO_PKG_VERSION");
        Self { schema_version: SCHEMA_VERSION, tool_version, inputs: Vec::new(), failures: Vec::new() }
    }
}

#[derive(Serialize)]
pub struct FailedInput {
    pub path: String,
    pub error: String,
}

#[derive(Clone, Copy, Default, Serialize)]
pub struct Change {
    pub before: u64,
    pub after: u64,
}

impl Change {
    pub fn saving(self) -> u64 {
        self.before.saturating_sub(self.after)
    }
}

#[derive(Serialize)]
pub struct Input {
    path: String,
    /// What people are shown instead of `path`.
    #[serde(skip)]
    pub title: String,
    pub component: bool,
    pub file_bytes: Change,
    #[serde(flatten)]
    pub compressed: Compressed,
    #[serde(flatten)]
    pub code: Code,
    pub notes: Vec<Note>,
    pub functions: Vec<Function>,
}

/// The figures of one function body, or the sums over all.
#[derive(Serialize)]
pub struct Code {
    pub code_bytes: Change,
    pub padding_bytes: u64,
    pub locals: Change,
    pub locals_lower_bound: u64,
    pub accesses: Change,
    pub one_byte_accesses: Change,
}

#[derive(Serialize)]
pub struct Function {
    pub module: usize,
    pub index: u32,
    pub name: Option<String>,
    pub demangled_name: Option<String>,
    pub parameters: u32,
    #[serde(flatten)]
    pub code: Code,
    pub outcome: &'static str,
    /// Why it was skipped, if it was.
    pub reason: Option<String>,
    pub coarse: bool,
}

#[derive(Serialize)]
pub struct Note {
    kind: &'static str,
    module: Option<usize>,
    section: String,
    pub message: String,
}

impl Input {
    pub fn new(place: &Place, old: &[u8], Compacted { wasm, report, .. }: &Compacted) -> Self {
        let totals = report.totals();
        Self {
            path: place.to_string(),
            title: place.input_name(),
            component: report.component,
            file_bytes: Change { before: old.len() as u64, after: wasm.len() as u64 },
            compressed: compression::measure(old, wasm),
            code: Code::new(totals.before, totals.after, totals.padding, totals.lower_bound),
            notes: report.notes.iter().map(Note::new).collect(),
            functions: report.modules.iter().enumerate().flat_map(Function::all_of).collect(),
        }
    }

    /// At most `limit` functions, by falling `key`, leaving out those for which it is zero.
    pub fn top(&self, limit: usize, key: impl Fn(&Code) -> u64) -> Vec<&Function> {
        let mut functions: Vec<_> =
            self.functions.iter().filter(|function| key(&function.code) > 0).collect();
        functions.sort_by_key(|function| std::cmp::Reverse(key(&function.code)));
        functions.truncate(limit);
        functions
    }

    /// `12`, or `1:12` in core module 1 of a component.
    pub fn index_of(&self, Function { module, index, .. }: &Function) -> String {
        if self.component { format!("{module}:{index}") } else { index.to_string() }
    }

    /// `3 functions: 2 rewritten, 1 unchanged`
    pub fn outcomes(&self) -> String {
        let parts = ["rewritten", "unchanged", "unclassified", "unproved", "over_budget"].map(|outcome| {
            let found = self.functions.iter().filter(|function| function.outcome == outcome).count() as u64;
            let words =
                if outcome == "rewritten" { "rewritten and proved" } else { &outcome.replace('_', " ") };
            (found > 0).then(|| format!("{} {words}", number(found)))
        });
        let all = count(self.functions.len() as u64, "function");
        match parts.into_iter().flatten().collect::<Vec<_>>().join(", ") {
            parts if parts.is_empty() => all,
            parts => format!("{all}: {parts}"),
        }
    }
}

impl Code {
    fn new(before: Figures, after: Figures, padding_bytes: u64, locals_lower_bound: u64) -> Self {
        let change = |figure: fn(Figures) -> u64| Change { before: figure(before), after: figure(after) };
        Self {
            code_bytes: change(|figures| figures.bytes),
            padding_bytes,
            locals: change(|figures| figures.locals),
            locals_lower_bound,
            accesses: change(|figures| figures.accesses),
            one_byte_accesses: change(|figures| figures.one_byte_accesses),
        }
    }
}

impl Function {
    fn all_of((module, report): (usize, &ModuleReport)) -> impl Iterator<Item = Self> {
        report.functions.iter().map(move |function| Self::new(module, function))
    }

    fn new(module: usize, report: &FunctionReport) -> Self {
        let outcome = match report.outcome {
            Outcome::Rewritten => "rewritten",
            Outcome::Unchanged => "unchanged",
            Outcome::Unproved { .. } => "unproved",
            Outcome::OverBudget => "over_budget",
            _ => "unclassified",
        };
        Self {
            module,
            index: report.index,
            name: report.name.clone(),
            demangled_name: report.name.as_deref().map(|name| demangle(name).into_owned()),
            parameters: report.parameters,
            code: Code::new(report.before, report.after, report.padding.into(), report.lower_bound.into()),
            outcome,
            reason: super::was_skipped(report).then(|| report.outcome.to_string()),
            coarse: report.coarse,
        }
    }
}

impl Note {
    fn new(note: &wasm_regcompact::Note) -> Self {
        let kind = match note.kind {
            NoteKind::Stripped => "stripped",
            NoteKind::Unknown => "unknown",
            NoteKind::IndexDropped => "index_dropped",
            NoteKind::Malformed => "malformed",
            NoteKind::SourceMapMissing => "source_map_missing",
            _ => "dropped",
        };
        Self { kind, module: note.module, section: note.section.clone(), message: note.to_string() }
    }
}
