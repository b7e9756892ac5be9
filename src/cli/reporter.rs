//! What a run tells people and programs: a summary line, `--stats`, `--json` and `--html`.

use crate::args::{CompactArgs, GlobalArgs, ReportArgs};
use crate::files::output::{self, Durability};
use crate::files::place::Place;
use crate::terminal;
use crate::terminal::progress::Progress;
use crate::terminal::stats;
use anyhow::{Context, Result};
use wasm_regcompact::report::{Compression, Document, Input, html_page, html_section};
use wasm_regcompact::{Compacted, Options};

/// Gathers the reports that the flags ask for, over all inputs. With none asked for, it does no work.
pub struct Reporter<'a> {
    args: &'a ReportArgs,
    quiet: bool,
    compression: Compression,
    /// Standard output carries a file, so the table goes to standard error.
    stdout_taken: bool,
    document: Document,
    html_sections: String,
}

impl<'a> Reporter<'a> {
    pub fn new(
        CompactArgs { reports: args, output, strategy, .. }: &'a CompactArgs,
        global: &GlobalArgs,
    ) -> Result<Self> {
        args.json.iter().chain(&args.html).try_for_each(output::check_writable)?;
        let stdout_taken = [output, &args.json, &args.html].contains(&&Some(Place::Standard));
        Ok(Self {
            args,
            quiet: global.quiet,
            compression: if strategy.is_fast() { Compression::Fast } else { Compression::Best },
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
        let mut input = Input::new(&place.to_string(), old, compacted, self.compression);
        input.title = place.input_name();
        if self.args.html.is_some() {
            let section = html_section(self.document.inputs.len(), &input, old, options);
            self.html_sections += &section.with_context(|| place.input_name())?;
        }
        drop(progress);
        let gap = if self.document.inputs.is_empty() { "" } else { "\n" };
        match self.args.stats.then(|| format!("{gap}{}", stats::render(&input))) {
            Some(table) if self.stdout_taken => terminal::print_stderr(&table),
            Some(table) => terminal::print_stdout(&table)?,
            None => {}
        }
        self.document.inputs.push(input);
        Ok(())
    }

    pub fn add_failure(&mut self, place: &Place, error: &anyhow::Error) {
        self.document.add_failure(place, format!("{error:#}"));
    }

    /// Writes the report files. If no input could be compacted, older ones are left as they are.
    pub fn finish(self) -> Result<()> {
        if self.document.inputs.is_empty() {
            return Ok(());
        }
        let mut files = Vec::new();
        if let Some(place) = &self.args.json {
            files.push((place, self.document.to_json()));
        }
        if let Some(place) = &self.args.html {
            files.push((place, html_page(&self.document, &self.html_sections)));
        }
        let files: Vec<_> = files.iter().map(|(place, text)| (*place, text.as_bytes())).collect();
        output::write_all(&files, Durability::Cached)
    }
}
