//! The main job: plan the builds, compact each, and write each whole or not at all.

mod advice;
mod job;

pub use advice::with_way_out;

use super::compare;
use crate::args::{CompactArgs, GlobalArgs};
use crate::failure::Status;
use crate::files::output::Output;
use crate::files::place::{Place, Stream, resolve};
use crate::files::plan::{Build, plan};
use crate::files::previous::Previous;
use crate::files::transaction::Transaction;
use crate::files::{cleanup, hashes};
use crate::reporter::Reporter;
use crate::terminal;
use crate::terminal::passes::PassLog;
use crate::terminal::summary::{self, Summary};
use anyhow::{Context, Result, anyhow, ensure};
use std::collections::BTreeMap;
use std::sync::Arc;

/// What all jobs of a run share.
struct Run<'a> {
    args: &'a CompactArgs,
    global: &'a GlobalArgs,
    reporter: Reporter<'a>,
    pass_log: Option<Arc<PassLog>>,
    previous: Previous,
    hashes: hashes::Guard,
    /// What is written only at the end of the run.
    waiting: Transaction,
    /// The outputs whose hashes are still to be updated.
    unhashed: Vec<Output>,
    status: Status,
    failures: usize,
}

pub fn run(args: &CompactArgs, global: &GlobalArgs) -> Result<Status> {
    if args.checks.verify {
        compare::check_available()?;
    }
    args.check_combinations()?;
    // A summary line would spoil a file that goes to standard error.
    let global =
        &GlobalArgs { quiet: global.quiet || args.files_sent_to(Stream::Stderr) > 0, ..global.clone() };
    let pass_log = args.unstable.any().then(|| Arc::new(PassLog::new(&args.unstable)));
    if let Some(folder) = &args.out_dir {
        cleanup::defer_signals()?
            .make_folder(folder)
            .with_context(|| format!("cannot make {}", folder.display()))?;
    }
    let previous = Previous::read(args.strategy.previous.as_deref())?;
    let builds = plan(args)?;
    let inputs: usize = builds.iter().map(Vec::len).sum();
    let reporter = Reporter::new(args, global)?;
    let hashes = if args.hashes.any() { hashes::Guard::default() } else { hashes::Guard::new(args, &builds) };
    let (waiting, unhashed, status) = (Transaction::default(), Vec::new(), Status::Success);
    let mut run =
        Run { args, global, reporter, pass_log, previous, hashes, waiting, unhashed, status, failures: 0 };

    let (mut summaries, mut printed) = (Vec::new(), 0);
    for build in builds {
        summaries.extend(run.run_build(build));
        run.reporter.measure_full_batch()?;
        if !writes_at_end(args) {
            summaries[printed..].iter().for_each(|summary| summary.print(global.quiet));
            printed = summaries.len();
        }
    }
    let mut files = run.reporter.finish()?;
    files.append(run.waiting);
    let updated = hashes::update(args, run.unhashed, &mut files)?;
    files.commit()?;
    summaries[printed..].iter().for_each(|summary| summary.print(global.quiet));
    if !global.quiet {
        summary::print_updated_hashes(&updated);
    }

    run.pass_log.inspect(|log| log.print_results());
    if run.failures > 0 && inputs > 1 {
        terminal::note(format_args!("{} of {inputs} inputs failed", run.failures));
    }
    if args.has_several_inputs() && !summaries.is_empty() && !global.quiet {
        summary::print_total(&summaries);
    }
    Ok(run.status)
}

/// A report that cannot be written, or a hash that cannot be updated, leaves every module unwritten.
fn writes_at_end(args: &CompactArgs) -> bool {
    args.reports.any() || args.hashes.update_hashes
}

/// Modules that share a side file must agree on its new contents.
fn check_shared_files(outputs: &[Output]) -> Result<()> {
    let mut contents = BTreeMap::new();
    for (path, output) in outputs.iter().filter_map(|output| Some((output.place.file()?, output))) {
        let first = *contents.entry(resolve(path)).or_insert(output.contents());
        let place = &output.place;
        ensure!(
            first == output.contents(),
            "{place} belongs to several modules, which need different new versions of it"
        );
    }
    Ok(())
}

impl Run<'_> {
    /// After a failure, which is reported, it returns no summary.
    fn run_build(&mut self, build: Build) -> Vec<Summary> {
        let inputs: Vec<_> = build.iter().map(|job| job.input.clone()).collect();
        let (mut files, mut outputs) = (Transaction::default(), Vec::new());
        let (mut summaries, mut new_ids) = (Vec::new(), BTreeMap::new());
        for (position, mut job) in build.into_iter().enumerate() {
            let done = self.run_job(&mut job).and_then(|done| {
                let Some(identity) = job.identity.take() else { return Ok(done) };
                let (first, id) = new_ids.entry(identity).or_insert((position, done.build_id.clone()));
                let (name, other) = (job.input.input_name(), &inputs[*first]);
                ensure!(
                    *id == done.build_id,
                    "{name}: it has the build id of {other}, and would get different code"
                );
                Ok(done)
            });
            match done {
                Ok(done) => {
                    summaries.push(done.summary);
                    outputs.extend(done.outputs);
                    files.require_unchanged(done.stamps);
                }
                Err(error) => return self.fail(&inputs, position, &error),
            }
        }
        self.write(outputs, files).map_or_else(|error| self.fail(&inputs, 0, &error), |()| summaries)
    }

    /// Writes a build, or keeps it for the end of the run.
    fn write(&mut self, mut outputs: Vec<Output>, mut files: Transaction) -> Result<()> {
        check_shared_files(&outputs)?;
        if self.args.hashes.update_hashes {
            self.unhashed.append(&mut outputs);
        }
        outputs.iter().try_for_each(|output| output.stage(&mut files))?;
        if !writes_at_end(self.args) {
            return files.commit();
        }
        self.waiting.append(files);
        Ok(())
    }

    /// Reports that one input of a build failed, and with it the others.
    fn fail(&mut self, inputs: &[Place], failed: usize, error: &anyhow::Error) -> Vec<Summary> {
        self.status = self.status.max(terminal::fail(error));
        self.reporter.add_failure(&inputs[failed], error);
        for input in inputs.iter().filter(|&input| *input != inputs[failed]) {
            let error = anyhow!("{input}: not written, as it is of one build with {}", inputs[failed]);
            terminal::fail(&error);
            self.reporter.add_failure(input, &error);
        }
        self.failures += inputs.len();
        Vec::new()
    }
}
