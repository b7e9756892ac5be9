//! The statistics that the table, the JSON file and the page all show.
//!
//! These types are the JSON schema of `docs/reports.md`. Within a version, fields may only be added.

use super::compression::{Compressed, Compression};
use super::text::{count, demangle, number};
use crate::common::{self, Error, FunctionReport, NoteKind, Options, Outcome, Statistics, needs_escape};
use crate::module::{Compacted, Decisions, Inspector, ModuleReport, Report};
use serde::Serialize;

const SCHEMA_VERSION: u32 = 1;

/// The report of a run over any number of inputs.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Document {
    schema_version: u32,
    pub(super) tool_version: &'static str,
    /// Each input that was compacted.
    pub inputs: Vec<Input>,
    pub(super) failures: Vec<FailedInput>,
}

impl Default for Document {
    fn default() -> Self {
        let tool_version = env!("CARGO_PKG_VERSION");
        Self { schema_version: SCHEMA_VERSION, tool_version, inputs: Vec::new(), failures: Vec::new() }
    }
}

impl Document {
    /// Records an input that failed.
    pub fn add_failure(&mut self, path: impl ToString, error: impl ToString) {
        self.failures.push(FailedInput { path: path.to_string(), error: error.to_string() });
    }

    /// Indented JSON that is safe to show in a terminal.
    pub fn to_json(&self) -> String {
        let json = serde_json::to_string_pretty(self).expect("every key is a string");
        // serde escapes only the control characters of ASCII.
        let mut safe = String::with_capacity(json.len() + 1);
        for character in json.chars().chain(['\n']) {
            if character != '\n' && needs_escape(character) {
                safe += &format!("\\u{:04x}", u32::from(character));
            } else {
                safe.push(character);
            }
        }
        safe
    }
}

#[derive(Clone, Debug, Serialize)]
pub(super) struct FailedInput {
    path: String,
    pub error: String,
}

/// A quantity in the input and in the output.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Change {
    /// In the input.
    pub before: u64,
    /// In the output.
    pub after: u64,
}

impl Change {
    /// How much it fell, or zero if it rose.
    pub fn saving(self) -> u64 {
        self.before.saturating_sub(self.after)
    }
}

/// The report of one module or component.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Input {
    path: String,
    /// The heading that people see. It starts as the path, and is not in the JSON.
    #[serde(skip)]
    pub title: String,
    /// Whether it is a component.
    pub component: bool,
    /// The size of the whole file.
    pub file_bytes: Change,
    /// The same, compressed.
    #[serde(flatten)]
    pub compressed: Compressed,
    /// The sums over all functions.
    #[serde(flatten)]
    pub code: Code,
    /// What happened to custom sections.
    pub notes: Vec<Note>,
    /// Every function with a body.
    pub functions: Vec<Function>,
    #[serde(skip)]
    decisions: Decisions,
}

/// The statistics of one function body, or the sums over all.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Code {
    /// See [`Statistics::bytes`].
    pub code_bytes: Change,
    /// See [`FunctionReport::padding`].
    pub padding_bytes: u64,
    /// See [`Statistics::locals`].
    pub locals: Change,
    /// See [`FunctionReport::lower_bound`].
    pub locals_lower_bound: u64,
    /// See [`Statistics::accesses`].
    pub accesses: Change,
    /// See [`Statistics::one_byte_accesses`].
    pub one_byte_accesses: Change,
}

/// The report of one function.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Function {
    /// The position of its core module in the file.
    pub module: usize,
    /// Its index in that module, imports counted.
    pub index: u32,
    /// See [`FunctionReport::name`].
    pub name: Option<String>,
    /// The same, demangled if it is a Rust or C++ symbol.
    pub demangled_name: Option<String>,
    /// How many parameters it has.
    pub parameters: u32,
    /// Its body before and after.
    #[serde(flatten)]
    pub code: Code,
    /// Its [`Outcome`], in snake case.
    pub outcome: &'static str,
    /// Why it was skipped, if it was.
    pub reason: Option<String>,
    /// See [`FunctionReport::coarse`].
    pub coarse: bool,
}

/// What happened to one custom section.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Note {
    kind: &'static str,
    module: Option<usize>,
    section: String,
    /// One escaped line.
    pub message: String,
}

impl Input {
    /// Describes what [`compact`](crate::compact) made of `old`. It compresses both files, in the current
    /// rayon pool, and that is nearly all of its time.
    pub fn new(path: &str, old: &[u8], compacted: &Compacted, compression: Compression) -> Self {
        let compressed = Compressed::measure(old, &compacted.wasm, compression);
        Self { compressed, ..Self::unmeasured(path, &compacted.report) }
    }

    /// The same with zeros for the compressed sizes, for a caller that fills them in only if they are wanted.
    pub fn unmeasured(path: &str, report: &Report) -> Self {
        let totals = report.totals();
        Self {
            path: path.to_owned(),
            title: path.to_owned(),
            component: report.component,
            file_bytes: Change { before: report.input_bytes as u64, after: report.output_bytes as u64 },
            compressed: Compressed::default(),
            code: Code::new(totals.before, totals.after, totals.padding, totals.lower_bound),
            notes: report.notes.iter().map(Note::new).collect(),
            functions: report.modules.iter().enumerate().flat_map(Function::all_of).collect(),
            decisions: report.decisions.clone(),
        }
    }

    /// Inspects the run that this describes, which was given `wasm` and `options`. It does not search again.
    pub(crate) fn inspector<'a>(&self, wasm: &'a [u8], options: &'a Options) -> Result<Inspector<'a>, Error> {
        Inspector::new(wasm, options).map(|inspector| inspector.with_decisions(self.decisions.clone()))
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

    /// Its demangled name, or else `function 12`.
    pub(super) fn name_of(&self, function: &Function) -> String {
        function.demangled_name.clone().unwrap_or_else(|| format!("function {}", self.index_of(function)))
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
    fn new(before: Statistics, after: Statistics, padding_bytes: u64, locals_lower_bound: u64) -> Self {
        let change = |field: fn(Statistics) -> u64| Change { before: field(before), after: field(after) };
        Self {
            code_bytes: change(|code| code.bytes),
            padding_bytes,
            locals: change(|code| code.locals),
            locals_lower_bound,
            accesses: change(|code| code.accesses),
            one_byte_accesses: change(|code| code.one_byte_accesses),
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
            Outcome::Unclassified { .. } => "unclassified",
        };
        Self {
            module,
            index: report.index,
            name: report.name.clone(),
            demangled_name: report.name.as_deref().map(|name| demangle(name).into_owned()),
            parameters: report.parameters,
            code: Code::new(report.before, report.after, report.padding.into(), report.lower_bound.into()),
            outcome,
            reason: report.outcome.is_skipped().then(|| report.outcome.to_string()),
            coarse: report.coarse,
        }
    }
}

impl Note {
    fn new(note: &common::Note) -> Self {
        let kind = match note.kind {
            NoteKind::Stripped => "stripped",
            NoteKind::Unknown => "unknown",
            NoteKind::IndexDropped => "index_dropped",
            NoteKind::Malformed => "malformed",
            NoteKind::SourceMapMissing => "source_map_missing",
            NoteKind::Dropped => "dropped",
        };
        Self { kind, module: note.module, section: note.section.clone(), message: note.to_string() }
    }
}
