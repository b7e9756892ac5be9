//! Gathers `--stats`, `--json` and `--html` over all inputs. With none asked for, it does no work.

use crate::args::{CompactArgs, GlobalArgs, Measure, ReportArgs};
use crate::files::compression::{BEST_BROTLI, brotli_once};
use crate::files::place::{Place, Stream};
use crate::files::transaction::{self, Durability, Transaction};
use crate::terminal::progress::Progress;
use crate::terminal::{self, stats};
use anyhow::{Context, Result};
use rayon::prelude::*;
use std::collections::{BTreeMap, BTreeSet};
use wasm_regcompact::report::{Compressed, Compression, Document, Input, html_page, html_section};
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
            compression: match args.measure {
                Some(Measure::Fast) => Compression::Fast,
                None if all.strategy.is_fast() => Compression::Fast,
                Some(Measure::Best) | None => Compression::Best,
            },
            stdout_taken: all.files_sent_to(Stream::Stdout) > 0,
            waiting: Vec::new(),
            waiting_bytes: 0,
            document: Document::default(),
            html_sections: String::new(),
        })
    }

    /// Gives the result back, which takes a copy only if a report needs it too.
    pub fn add(&mut self, input: Unmeasured) -> Compacted {
        if !self.args.any() {
            return input.compacted;
        }
        let compacted = input.compacted.clone();
        self.waiting_bytes += input.old.len();
        self.waiting.push(input);
        compacted
    }

    /// Runs `work`, which keeps one thread busy for long, and on another gets ahead with the latest input.
    pub fn measure_during<T: Send>(&self, work: impl FnOnce() -> T + Send) -> T {
        let latest = self.waiting.last().map(|module| &module.old);
        match latest.filter(|old| self.compression.quality(old) == BEST_BROTLI) {
            Some(old) => rayon::join(work, || brotli_once(old, BEST_BROTLI)).0,
            None => work(),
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
        let describe = |Unmeasured { path, title, compacted, .. }: &Unmeasured| {
            let mut input = Input::unmeasured(path, &compacted.report);
            input.title.clone_from(title);
            input
        };
        let mut inputs: Vec<_> = waiting.iter().map(describe).collect();
        // The first table need not wait for the compressors.
        let gap = if self.document.inputs.is_empty() { "" } else { "\n" };
        self.print_stats(|| format!("{gap}{}", stats::render(&inputs[0])))?;

        let progress = Progress::start("measuring", &first.title, self.quiet);
        let sizes = compressed_sizes(&waiting, self.compression);
        inputs.iter_mut().zip(sizes).for_each(|(input, sizes)| input.compressed = sizes);
        let section = |(position, (input, module)): (usize, (&Input, &Unmeasured))| {
            let position = self.document.inputs.len() + position;
            html_section(position, input, &module.old, &module.options).with_context(|| input.title.clone())
        };
        if self.args.html.is_some() {
            let sections: Result<String> = inputs.par_iter().zip(&waiting).enumerate().map(section).collect();
            self.html_sections += &sections?;
        }
        drop(progress);

        for (position, input) in inputs.iter().enumerate() {
            if position > 0 {
                self.print_stats(|| format!("\n{}", stats::render(input)))?;
            }
            self.print_stats(|| stats::render_compressed(input))?;
        }
        self.document.inputs.append(&mut inputs);
        Ok(())
    }

    fn print_stats(&self, render: impl FnOnce() -> String) -> Result<()> {
        match self.args.stats.then(render) {
            Some(table) if self.stdout_taken => terminal::print_stderr(&table),
            Some(table) => terminal::print_stdout(&table)?,
            None => {}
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

/// A package often has one module in several folders or scripts. Each is compressed once.
fn compressed_sizes(modules: &[Unmeasured], compression: Compression) -> Vec<Compressed> {
    let brotli_size = |file: &[u8], quality| brotli_once(file, quality).len();
    let pairs = modules.iter().map(|module| (&module.old, &module.compacted.wasm));
    let distinct: BTreeSet<_> = pairs.clone().collect();
    let sizes: BTreeMap<_, _> = distinct
        .into_par_iter()
        .map(|(old, new)| ((old, new), Compressed::measure_with(old, new, compression, brotli_size)))
        .collect();
    pairs.map(|pair| sizes[&pair].clone()).collect()
}
