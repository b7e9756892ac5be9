//! The main job: plan the builds, compact each, and write each whole or not at all.

mod job;

pub use job::with_way_out;

use super::compare;
use crate::args::{CompactArgs, GlobalArgs};
use crate::failure::Status;
use crate::files::cleanup;
use crate::files::place::{Place, Stream};
use crate::files::plan::{Build, plan};
use crate::files::transaction::Transaction;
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
    let builds = plan(args)?;
    let inputs: usize = builds.iter().map(Vec::len).sum();
    let reporter = Reporter::new(args, global)?;
    let mut run = Run { args, global, reporter, pass_log, status: Status::Success, failures: 0 };

    // With a report, the modules wait for it: a report that cannot be written leaves them unwritten.
    let (mut waiting, mut summaries, mut printed) = (Transaction::default(), Vec::new(), 0);
    for build in builds {
        summaries.extend(run.run_build(build, args.reports.any().then_some(&mut waiting)));
        run.reporter.measure_full_batch()?;
        if !args.reports.any() {
            summaries[printed..].iter().for_each(|summary| summary.print(global.quiet));
            printed = summaries.len();
        }
    }
    let mut files = run.reporter.finish()?;
    files.append(waiting);
    files.commit()?;
    summaries[printed..].iter().for_each(|summary| summary.print(global.quiet));

    run.pass_log.inspect(|log| log.print_results());
    if run.failures > 0 && inputs > 1 {
        terminal::note(format_args!("{} of {inputs} inputs failed", run.failures));
    }
    if args.has_several_inputs() && !summaries.is_empty() && !global.quiet {
        summary::print_total(&summaries);
    }
    Ok(run.status)
}

impl Run<'_> {
    /// Writes a build, or adds it to `waiting`. After a failure, which is reported, it returns no summary.
    fn run_build(&mut self, build: Build, waiting: Option<&mut Transaction>) -> Vec<Summary> {
        let inputs: Vec<_> = build.iter().map(|job| job.input.clone()).collect();
        let (mut files, mut summaries, mut new_ids) = (Transaction::default(), Vec::new(), BTreeMap::new());
        for (position, mut job) in build.into_iter().enumerate() {
            let done = self.run_job(&mut job, &mut files).and_then(|(summary, new_id)| {
                let Some(identity) = job.identity.take() else { return Ok(summary) };
                let (first, id) = new_ids.entry(identity).or_insert((position, new_id.clone()));
                let (name, other) = (job.input.input_name(), &inputs[*first]);
                ensure!(
                    *id == new_id,
                    "{name}: it has the build id of {other}, and would get different code"
                );
                Ok(summary)
            });
            match done {
                Ok(summary) => summaries.push(summary),
                Err(error) => return self.fail(&inputs, position, &error),
            }
        }
        match waiting {
            Some(waiting) => waiting.append(files),
            None => {
                if let Err(error) = files.commit() {
                    return self.fail(&inputs, 0, &error);
                }
            }
        }
        summaries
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
