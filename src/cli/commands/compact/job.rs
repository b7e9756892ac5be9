//! One module: read it with its side files, compact it, check the result, and stage the new files.

use super::Run;
use crate::args::GlobalArgs;
use crate::commands::compare;
use crate::failure::Failure;
use crate::files::copies;
use crate::files::load::load;
use crate::files::place::Place;
use crate::files::plan::Job;
use crate::files::transaction::{Durability, Transaction};
use crate::reporter::Unmeasured;
use crate::terminal::progress::Progress;
use crate::terminal::summary::{self, Summary};
use crate::terminal::text::{count, function_label, number};
use anyhow::{Context, Result};
use rayon::prelude::*;
use std::cmp::Reverse;
use wasm_regcompact::{Compacted, ErrorKind, Options, ProgressCallback, Report};

impl Run<'_> {
    /// Adds a job's new files to `files`. Returns its summary and its new build id.
    pub(super) fn run_job(
        &mut self,
        job: &mut Job,
        files: &mut Transaction,
    ) -> Result<(Summary, Option<Vec<u8>>)> {
        let name = job.input.input_name();
        let mut options = self.options();
        let (input, stamps) = load(job, &mut options)?;
        files.require_unchanged(stamps);

        let progress = Progress::start("compacting", &name, self.global.quiet || self.pass_log.is_some());
        options.progress =
            progress.callback().map(|set| ProgressCallback::new(move |now| set(now.done, now.total)));
        options.observer = self.pass_log.clone().map(|log| log as _);
        let compacted = wasm_regcompact::compact(&input.wasm, &options)
            .map_err(|error| with_way_out(&error, job, self.global))?;
        (options.progress, options.observer) = (None, None);
        drop(progress);
        summary::print_warnings(&name, &compacted.report, job.unfollowed_map.as_deref());

        let mut summary = Summary::new(name.clone(), &compacted.report);
        summary.warnings.append(&mut job.warnings);
        summary.notes.append(&mut job.notes);
        let new_id = wasm_regcompact::core_modules(&compacted.wasm)?.pop().and_then(|module| module.build_id);
        let staged =
            self.check(&name, &input.wasm, &compacted).and_then(|()| self.stage(job, &compacted, files));
        // A report shows why a check failed, so it is made in any case.
        self.reporter.add(Unmeasured { place: job.input.clone(), old: input.wasm, compacted, options });
        summary.written_with = staged?;
        Ok((summary, new_id))
    }

    fn options(&self) -> Options {
        let sections = &self.args.sections;
        let mut options = Options::default();
        options.strict = self.global.strict;
        options.effort = self.args.strategy.effort();
        options.linear_scan = self.args.strategy.linear_scan();
        options.strip_debug = sections.strip_debug;
        options.strip_relocations = sections.strip_relocations;
        options.strip_signatures = sections.strip_signatures;
        options.record_producer = sections.record_producer;
        options
    }

    fn check(&self, name: &str, old: &[u8], compacted: &Compacted) -> Result<()> {
        let checks = &self.args.checks;
        if let Some(limit) = checks.max_locals {
            check_locals(&compacted.report, limit).context(name.to_owned())?;
        }
        if checks.verify {
            compare::verify(name, old, &compacted.wasm, &checks.calls, self.global)?;
        }
        Ok(())
    }

    /// Returns the names of the files other than the module, or `None` if the job has no output.
    fn stage(
        &self,
        job: &Job,
        compacted: &Compacted,
        files: &mut Transaction,
    ) -> Result<Option<Vec<String>>> {
        let Some(module) = &job.output else { return Ok(None) };
        let durability = if job.replaces_input { Durability::Synced } else { Durability::Cached };
        let sides =
            [(&job.source_map, &compacted.source_map), (&job.debug_file, &compacted.external_debug_info)];
        let sides = sides
            .into_iter()
            .filter_map(|(side, bytes)| side.as_ref()?.output.as_ref().zip(bytes.as_deref()));

        // The module follows its side files, as it is the file whose date a build system looks at.
        let (mut names, mut copies) = (Vec::new(), Vec::new());
        for (place, bytes) in sides.chain([(module, &compacted.wasm[..])]) {
            files.add(place, bytes, durability)?;
            names.extend((place != module).then(|| place.to_string()));
            let found = place.file().map(copies::find).transpose()?;
            copies.extend(found.into_iter().flatten().map(|copy| (copy, bytes)));
        }

        let progress =
            Progress::start("compressing", &job.input.input_name(), self.global.quiet || copies.is_empty());
        let compressed: Vec<_> = copies
            .into_par_iter()
            .map(|(copy, bytes)| (Place::File(copy.path), (copy.compress)(bytes)))
            .collect();
        drop(progress);
        for (place, bytes) in compressed {
            files.add(&place, &bytes, durability)?;
            names.push(place.to_string());
        }
        Ok(Some(names))
    }
}

/// Names the file that is at fault, and the flags that get past the error.
pub fn with_way_out(error: &wasm_regcompact::Error, job: &Job, global: &GlobalArgs) -> Failure {
    let (side_file, unfollowed) = match error.kind() {
        ErrorKind::SourceMap => (job.source_map.as_ref(), None),
        ErrorKind::ExternalDebugInfo => (job.debug_file.as_ref(), None),
        ErrorKind::SourceMapMissing => (None, job.unfollowed_map.as_ref()),
        ErrorKind::ExternalDebugInfoMissing => (None, job.unfollowed_debug_file.as_ref()),
        _ => (None, None),
    };
    let name = job.input.input_name();
    let failure = Failure::new(match side_file.and_then(|file| file.input.as_ref()) {
        Some(side_file) => format!("{name}, with {side_file}: {error}"),
        None => format!("{name}: {error}"),
    });
    let help = match error.kind() {
        ErrorKind::Dwarf | ErrorKind::ExternalDebugInfo => {
            "--strip-debug drops the DWARF and keeps the names"
        }
        ErrorKind::ExternalDebugInfoMissing => {
            "rewrite that file too with --input-debug-file OLD --output-debug-file NEW, \
             or drop the link with --strip-debug"
        }
        ErrorKind::SourceMap => {
            "name the right map with --input-source-map, or drop the link with --strip-debug"
        }
        ErrorKind::SourceMapMissing => "write the result elsewhere, or drop the link with --strip-debug",
        ErrorKind::DebugDataLoss => "--strip-debug gives it up, with the other debug data",
        ErrorKind::Relocations => "--strip-relocations drops them",
        ErrorKind::Signed => "sign after this step; --strip-signatures drops the old signature",
        ErrorKind::Unproved | ErrorKind::OverBudget if global.strict => {
            "without --strict, a function that engines accept keeps its original code"
        }
        _ => return failure,
    };
    failure.with_details(unfollowed).with_help(help)
}

fn check_locals(report: &Report, limit: u64) -> Result<(), Failure> {
    let mut above: Vec<_> =
        report.functions_with_modules().filter(|(_, function)| function.after.locals > limit).collect();
    if above.is_empty() {
        return Ok(());
    }
    above.sort_by_key(|(_, function)| Reverse(function.after.locals));
    let lines = above.iter().map(|(module, function)| {
        let label = function_label(*module, function.index, function.name.as_deref());
        format!("{label}: {}", count(function.after.locals, "local"))
    });
    let message = format!("{} above --max-locals {}", count(above.len() as u64, "function"), number(limit));
    Err(Failure::new(message).with_details(lines))
}
