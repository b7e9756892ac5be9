//! What a run tells people and programs: a summary line, `--stats`, `--json` and `--html`.

mod chart;
mod compression;
mod html;
mod model;
mod summary;
mod table;

pub use summary::{print_summary, print_warnings};

use crate::args::{CompactArgs, GlobalArgs, ReportArgs};
use crate::files::output::{self, Durability};
use crate::files::place::Place;
use crate::terminal;
use crate::terminal::progress::Progress;
use crate::terminal::text::steers;
use anyhow::{Context, Result};
use model::{Document, FailedInput, Input};
use wasm_regcompact::{Compacted, FunctionReport, Options, Outcome, Report};

/// Gathers the reports that the flags ask for, over all inputs. With none asked for, it does no work.
pub struct Reporter<'a> {
    args: &'a ReportArgs,
    quiet: bool,
    /// Standard output carries a file, so the table goes to standard error.
    stdout_taken: bool,
    document: Document,
    html_sections: String,
}

impl<'a> Reporter<'a> {
    pub fn new(
        CompactArgs { reports: args, output, .. }: &'a CompactArgs,
        global: &GlobalArgs,
    ) -> Result<Self> {
        args.json.iter().chain(&args.html).try_for_each(output::check_writable)?;
        let stdout_taken = [output, &args.json, &args.html].contains(&&Some(Place::Standard));
        Ok(Self {
            args,
            quiet: global.quiet,
            stdout_taken,
            document: Document::default(),
            html_sections: String::new(),
        })
    }

    pub fn add(&mut self, place: &Place, old: &[u8], compacted: &Compacted, options: &Options) -> Result<()> {
        if !self.args.any() {
            return Ok(());
        }
        let progress = Progress::start("measuring", &place.input_name(), self.quiet);
        let input = Input::new(place, old, compacted);
        if self.args.html.is_some() {
            let section = html::section(self.document.inputs.len(), &input, old, options);
            self.html_sections += &section.with_context(|| place.input_name())?;
        }
        drop(progress);
        let gap = if self.document.inputs.is_empty() { "" } else { "\n" };
        match self.args.stats.then(|| format!("{gap}{}", table::render(&input))) {
            Some(table) if self.stdout_taken => terminal::print_stderr(&table),
            Some(table) => terminal::print_stdout(&table)?,
            None => {}
        }
        self.document.inputs.push(input);
        Ok(())
    }

    pub fn add_failure(&mut self, place: &Place, error: &anyhow::Error) {
        self.document.failures.push(FailedInput { path: place.to_string(), error: format!("{error:#}") });
    }

    /// Writes the report files. If no input could be compacted, older ones are left as they are.
    pub fn finish(self) -> Result<()> {
        if self.document.inputs.is_empty() {
            return Ok(());
        }
        let mut files = Vec::new();
        if let Some(place) = &self.args.json {
            files.push((place, to_json(&self.document)?));
        }
        if let Some(place) = &self.args.html {
            files.push((place, html::page(&self.document, &self.html_sections)));
        }
        let files: Vec<_> = files.iter().map(|(place, text)| (*place, text.as_bytes())).collect();
        output::write_all(&files, Durability::Cached)
    }
}

/// JSON that is safe to show in a terminal too: serde escapes only the control characters of ASCII.
fn to_json(document: &Document) -> Result<String> {
    let mut safe = String::new();
    for character in serde_json::to_string_pretty(document)?.chars().chain(['\n']) {
        if character != '\n' && steers(character) {
            safe += &format!("\\u{:04x}", u32::from(character));
        } else {
            safe.push(character);
        }
    }
    Ok(safe)
}

/// Every function, with the position of its core module if the input is a component.
pub fn functions(report: &Report) -> impl Iterator<Item = (Option<usize>, &FunctionReport)> {
    report.modules.iter().enumerate().flat_map(|(position, module)| {
        let position = report.component.then_some(position);
        module.functions.iter().map(move |function| (position, function))
    })
}

/// Whether the function kept its code for a reason other than that nothing better was found.
pub fn was_skipped(function: &FunctionReport) -> bool {
    !matches!(function.outcome, Outcome::Rewritten | Outcome::Unchanged)
}
