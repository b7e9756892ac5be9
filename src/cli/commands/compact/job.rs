//! One input: read it with its side files, compact it, check the result, and make the new files.

use super::Run;
use super::advice::{advise, with_way_out};
use crate::commands::compare;
use crate::failure::Failure;
use crate::files::load::{load, load_script};
use crate::files::lock::Stamp;
use crate::files::output::Output;
use crate::files::plan::Job;
use crate::reporter::Unmeasured;
use crate::terminal::progress::Progress;
use crate::terminal::summary::{self, Summary};
use crate::terminal::text::{count, function_label, number};
use anyhow::{Context, Result};
use std::cmp::Reverse;
use wasm_regcompact::site::{self, Obstacle};
use wasm_regcompact::{Compacted, Error, Options, ProgressCallback, Report};

/// A job whose files are ready to be written.
pub(super) struct Done {
    pub summary: Summary,
    pub outputs: Vec<Output>,
    /// The versions of the files that it replaces, from when they were read.
    pub stamps: Vec<Stamp>,
    pub build_id: Option<Vec<u8>>,
}

/// The new module or script, source map and debug file.
type Contents = [Option<Vec<u8>>; 3];

impl Run<'_> {
    pub(super) fn run_job(&mut self, job: &mut Job) -> Result<Done> {
        let (mut done, contents) = if job.is_script { self.run_script(job) } else { self.run_module(job) }?;
        done.summary.warnings.append(&mut job.warnings);
        done.summary.notes.append(&mut job.notes);
        let Some(own_place) = &job.output else { return Ok(done) };

        let name = job.input.input_name();
        let _progress = Progress::start("compressing", &name, self.global.quiet);
        for (mut output, contents) in job.outputs().into_iter().zip(contents).filter_map(|(a, b)| a.zip(b)) {
            if self.args.reports.any() && output.is_stored_with_brotli() {
                self.reporter.measure_during(|| output.set_contents(contents))?;
            } else {
                output.set_contents(contents)?;
            }
            self.hashes.check(&output).with_context(|| name.clone())?;
            done.outputs.push(output);
        }
        // The module follows its side files, as it is the file whose date a build system looks at.
        done.outputs.rotate_left(1);
        let places = done.outputs.iter().flat_map(Output::files).map(|(place, _)| place);
        done.summary.written_with =
            Some(places.filter(|&place| place != own_place).map(ToString::to_string).collect());
        Ok(done)
    }

    fn run_module(&mut self, job: &mut Job) -> Result<(Done, Contents)> {
        let name = job.input.input_name();
        let mut options = self.options();
        let (input, stamps) = load(job, &mut options)?;
        let compacted =
            self.compact(&name, &input.wasm, &mut options, |error| with_way_out(error, job, self.global))?;
        summary::print_warnings(&name, &compacted.report, job.unfollowed_map.as_deref());

        let summary = Summary::of_module(name.clone(), &input.wasm, &compacted.report);
        let build_id =
            wasm_regcompact::core_modules(&compacted.wasm)?.pop().and_then(|module| module.build_id);
        let Compacted { wasm, source_map, external_debug_info, .. } = self.check(Unmeasured {
            path: job.input.to_string(),
            title: name,
            old: input.wasm,
            compacted,
            options,
        })?;
        Ok((
            Done { summary, outputs: Vec::new(), stamps, build_id },
            [Some(wasm), source_map, external_debug_info],
        ))
    }

    fn run_script(&mut self, job: &mut Job) -> Result<(Done, Contents)> {
        let name = job.input.input_name();
        let mut script_options = self.options();
        let (script, stamps) = load_script(job, &mut script_options)?;
        let (modules, mut summary) = (site::embedded_modules(&script), Summary::new(name.clone()));
        let mut replacements = Vec::new();
        for (position, module) in modules.iter().enumerate() {
            let title =
                if modules.len() > 1 { format!("{name}, module {}", position + 1) } else { name.clone() };
            if let Some(obstacle) = module.obstacle {
                let line = format!("a module is left as it is, as {obstacle}");
                match obstacle {
                    Obstacle::FeatureTest => summary.notes.push(line),
                    _ => summary.warnings.push(format!("{title}: {line}")),
                }
                continue;
            }
            let mut options = self.options();
            options.replaces_input = job.replaces_input;
            let compacted = self.compact(&title, &module.wasm, &mut options, |error| {
                advise(Failure::new(format!("{title}: {error}")), error, self.global)
            })?;
            summary::print_warnings(&title, &compacted.report, None);
            summary.add_module(&compacted.report);
            let checked = self.check(Unmeasured {
                path: job.input.to_string(),
                title,
                old: module.wasm.clone(),
                compacted,
                options,
            })?;
            replacements.push((module, checked.wasm));
        }

        let replacements: Vec<_> = replacements.iter().map(|(old, new)| (*old, &new[..])).collect();
        let new = site::replace_modules(&script, &replacements, &script_options)
            .map_err(|error| with_way_out(&error, job, self.global))?;
        summary::print_notes(&name, &new.notes, job.unfollowed_map.as_deref());
        summary.measure_script(&script, &new.text, self.global.quiet);
        Ok((
            Done { summary, outputs: Vec::new(), stamps, build_id: None },
            [Some(new.text), new.source_map, None],
        ))
    }

    fn options(&self) -> Options {
        let sections = &self.args.sections;
        let mut options = Options::default();
        options.strict = self.global.strict;
        options.effort = self.args.strategy.effort();
        options.iterations = self.args.strategy.iterations;
        options.linear_scan = self.args.strategy.linear_scan();
        options.previous.clone_from(&self.previous.modules);
        options.strip_debug = sections.strip_debug;
        options.strip_relocations = sections.strip_relocations;
        options.strip_signatures = sections.strip_signatures;
        options.record_producer = sections.record_producer;
        options
    }

    /// `describe` words an error that is the fault of the input.
    fn compact(
        &self,
        name: &str,
        wasm: &[u8],
        options: &mut Options,
        describe: impl FnOnce(&Error) -> Failure,
    ) -> Result<Compacted, Failure> {
        let progress = Progress::start("compacting", name, self.global.quiet || self.pass_log.is_some());
        options.progress =
            progress.callback().map(|set| ProgressCallback::new(move |now| set(now.done, now.total)));
        options.observer = self.pass_log.clone().map(|log| log as _);
        let compacted = wasm_regcompact::compact(wasm, options);
        (options.progress, options.observer) = (None, None);
        compacted.map_err(|error| self.previous.failure(&error).unwrap_or_else(|| describe(&error)))
    }

    /// Runs the checks that the flags ask for. The module goes into the reports in any case, as they show why
    /// a check failed.
    fn check(&mut self, module: Unmeasured) -> Result<Compacted> {
        let (checks, Unmeasured { title, old, compacted, .. }) = (&self.args.checks, &module);
        let mut checked = Ok(());
        if let Some(limit) = checks.max_locals {
            checked = check_locals(&compacted.report, limit).with_context(|| title.clone());
        }
        if checks.verify && checked.is_ok() {
            checked = compare::verify(title, old, &compacted.wasm, &checks.calls, self.global);
        }
        let compacted = self.reporter.add(module);
        checked.map(|()| compacted)
    }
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
