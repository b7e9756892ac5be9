//! Gathers `--stats`, `--json` and `--html` over all inputs. With none asked for, it does no work.

use crate::args::{CompactArgs, GlobalArgs, ReportArgs};
use crate::files::place::{Place, Stream};
use crate::files::transaction::{self, Durability, Transaction};
use crate::terminal::progress::Progress;
use crate::terminal::{self, stats};
use anyhow::{Context, Result};
use rayon::prelude::*;
use wasm_regcompact::report::{Compression, Document, Input, html_page, html_section};
use wasm_regcompact::{Compacted, Options};

/// Inputs wait to be measured until they hold this many bytes, so that many small ones keep all threads busy.
const BATCH_BYTES: usize = 32 << 20;

pub struct Reporter<'a> {
    args: &'a ReportArgs,
    quiet: bool,
    compression: Compression,
    /// Standard output carries a file, so the table goes to standard error.
    stdout_taken: bool,
    waiting: Vec<Unmeasured>,
    waiting_bytes: usize,
    document: Document,
    html_sections: String,
}

/// An input that is compacted, and not yet in the report.
pub struct Unmeasured {
    /// What the JSON calls it, and what people do.
    pub path: String,
    pub title: String,
    pub old: Vec<u8>,
    pub compacted: Compacted,
    pub options: Options,
}

impl<'a> Reporter<'a> {
    pub fn new(all: &'a CompactArgs, global: &GlobalArgs) -> Result<Self> {
        let args = &all.reports;
        args.json.iter().chain(&args.html).try_for_each(transaction::check_writable)?;
        Ok(Self {
            args,
            quiet: global.quiet,
            compression: if all.strategy.is_fast() { Compression::Fast } else { Compression::Best },
            stdout_taken: all.files_sent_to(Stream::Stdout) > 0,
            waiting: Vec::new(),
            waiting_bytes: 0,
            document: Document::default(),
            html_sections: String::new(),
        })
    }

    pub fn add(&mut self, input: Unmeasured) {
        if self.args.any() {
            self.waiting_bytes += input.old.len();
            self.waiting.push(input);
        }
    }

    pub fn add_failure(&mut self, place: &Place, error: &anyhow::Error) {
        self.document.add_failure(place, format!("{error:#}"));
    }

    /// Measures the waiting inputs, if there are enough of them.
    pub fn measure_full_batch(&mut self) -> Result<()> {
        if self.waiting_bytes >= BATCH_BYTES { self.measure() } else { Ok(()) }
    }

    fn measure(&mut self) -> Result<()> {
        let waiting = std::mem::take(&mut self.waiting);
        self.waiting_bytes = 0;
        let Some(first) = waiting.first() else { return Ok(()) };
        let progress = Progress::start("measuring", &first.title, self.quiet);
        let measure =
            |(position, Unmeasured { path, title, old, compacted, options }): (usize, &Unmeasured)| {
                let mut input = Input::new(path, old, compacted, self.compression);
                input.title.clone_from(title);
                let position = self.document.inputs.len() + position;
                let section = self.args.html.as_ref().map(|_| html_section(position, &input, old, options));
                Ok((section.transpose().with_context(|| title.clone())?, input))
            };
        let measured: Result<Vec<_>> = waiting.par_iter().enumerate().map(measure).collect();
        drop(progress);

        for (section, input) in measured? {
            self.html_sections.extend(section);
            let gap = if self.document.inputs.is_empty() { "" } else { "\n" };
            match self.args.stats.then(|| format!("{gap}{}", stats::render(&input))) {
                Some(table) if self.stdout_taken => terminal::print_stderr(&table),
                Some(table) => terminal::print_stdout(&table)?,
                None => {}
            }
            self.document.inputs.push(input);
        }
        Ok(())
    }

    /// Returns the report files, ready to commit. If no input could be compacted, older ones stay.
    pub fn finish(mut self) -> Result<Transaction> {
        self.measure()?;
        let mut files = Transaction::default();
        if self.document.inputs.is_empty() {
            return Ok(files);
        }
        if let Some(place) = &self.args.json {
            files.add(place, self.document.to_json().as_bytes(), Durability::Cached, None)?;
        }
        if let Some(place) = &self.args.html {
            files.add(
                place,
                html_page(&self.document, &self.html_sections).as_bytes(),
                Durability::Cached,
                None,
            )?;
        }
        Ok(files)
    }
}
