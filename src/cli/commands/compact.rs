//! The main job: read each input, compact it, check the result, and write it.

use super::compare;
use crate::args::{CompactArgs, GlobalArgs};
use crate::failure::{Failure, Status};
use crate::files::input;
use crate::files::output::{self, Durability};
use crate::files::place::Place;
use crate::files::plan::{Job, plan};
use crate::files::side_file::{SideFile, map_beside};
use crate::reporter::Reporter;
use crate::terminal;
use crate::terminal::progress::Progress;
use crate::terminal::summary;
use crate::terminal::text::{count, function_label, number};
use anyhow::{Context, Result};
use std::cmp::Reverse;
use wasm_regcompact::{Compacted, ErrorKind, Options, ProgressCallback, Report};

pub fn run(args: &CompactArgs, global: &GlobalArgs) -> Result<Status> {
    if args.checks.verify {
        compare::check_available()?;
    }
    let jobs = plan(args)?;
    if let Some(folder) = &args.out_dir {
        std::fs::create_dir_all(folder).with_context(|| format!("cannot make {}", folder.display()))?;
    }
    let mut reporter = Reporter::new(args, global)?;
    let (mut status, mut failures) = (Status::Success, 0);
    for job in &jobs {
        if let Err(error) = run_job(job, args, global, &mut reporter) {
            status = status.max(terminal::fail(&error));
            failures += 1;
            reporter.add_failure(&job.input, &error);
        }
    }
    reporter.finish()?;
    if failures > 0 && jobs.len() > 1 {
        terminal::note(format_args!("{failures} of {} inputs failed", jobs.len()));
    }
    Ok(status)
}

fn run_job(job: &Job, args: &CompactArgs, global: &GlobalArgs, reporter: &mut Reporter<'_>) -> Result<()> {
    let name = job.input.input_name();
    let input = input::read_wasm(&job.input)?;
    if input.was_text && job.replaces_input() {
        let failure = Failure::new(format!("{name}: this is text, and would be replaced by a binary"));
        return Err(failure.with_help("write the result elsewhere, with -o or --out-dir").into());
    }
    job.output.iter().try_for_each(output::check_writable)?;

    let mut options = options(job, args, global, &input.wasm)?;
    let progress = Progress::start("compacting", &name, global.quiet);
    options.progress =
        progress.callback().map(|set| ProgressCallback::new(move |now| set(now.done, now.total)));
    let compacted =
        wasm_regcompact::compact(&input.wasm, &options).map_err(|error| with_way_out(&error, job, global))?;
    options.progress = None;
    drop(progress);

    summary::print_warnings(&name, &compacted.report);
    // Before the checks: a report is how one finds out why a check failed.
    reporter.add(&job.input, &input.wasm, &compacted, &options)?;
    if let Some(limit) = args.checks.max_locals {
        check_locals(&compacted.report, limit).context(name.clone())?;
    }
    if args.checks.verify {
        compare::verify(&name, &input.wasm, &compacted.wasm, &args.checks.calls, global)?;
    }
    write(job, &compacted)?;
    if args.sections.strip_debug
        && let Some(stale) = job.output.as_ref().and_then(map_beside)
    {
        terminal::warn(format_args!("{} is left as it was, and does not fit the new code", stale.display()));
    }
    if !global.quiet {
        summary::print_summary(&name, &compacted.report, job.output.is_some());
    }
    Ok(())
}

fn options(job: &Job, args: &CompactArgs, global: &GlobalArgs, wasm: &[u8]) -> Result<Options> {
    let sections = &args.sections;
    let mut options = Options::default();
    options.strict = global.strict;
    options.linear_scan = args.strategy.linear_scan();
    options.strip_debug = sections.strip_debug;
    options.strip_relocations = sections.strip_relocations;
    options.strip_signatures = sections.strip_signatures;
    options.record_producer = sections.record_producer;
    if let Some(SideFile { input, default_url, .. }) = &job.source_map {
        let map = input::read(input)?;
        // A fault in the module is reported when it is compacted.
        let modules = wasm_regcompact::core_modules(wasm).unwrap_or_default();
        let linked = modules.iter().any(|module| module.source_map_url.is_some());
        // A linker's map of symbols often has the same name.
        if linked || sections.input_source_map.is_some() || input::is_json(&map) {
            options.source_map = Some(map);
            // A module that keeps quiet about its map stays quiet.
            let default_url = default_url.clone().filter(|_| linked);
            options.source_map_url = sections.output_source_map_url.clone().or(default_url);
        }
    }
    if let Some(SideFile { input, default_url, .. }) = &job.debug_file {
        options.external_debug_info = Some(input::read(input)?);
        options.external_debug_info_url = sections.output_debug_file_url.clone().or(default_url.clone());
    }
    Ok(options)
}

/// Names the file that is at fault, and the flags that get past the error.
fn with_way_out(error: &wasm_regcompact::Error, job: &Job, global: &GlobalArgs) -> Failure {
    let side_file = match error.kind() {
        ErrorKind::SourceMap => job.source_map.as_ref(),
        ErrorKind::ExternalDebugInfo | ErrorKind::Dwarf => job.debug_file.as_ref(),
        _ => None,
    };
    let name = job.input.input_name();
    let failure = Failure::new(match side_file {
        Some(side_file) => format!("{name}, with {}: {error}", side_file.input),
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
        ErrorKind::Relocations => "--strip-relocations drops them",
        ErrorKind::Signed => "sign after this step; --strip-signatures drops the old signature",
        ErrorKind::Unproved | ErrorKind::OverBudget if global.strict => {
            "without --strict, a function that engines accept keeps its original code"
        }
        _ => return failure,
    };
    failure.with_help(help)
}

fn check_locals(report: &Report, limit: u64) -> Result<(), Failure> {
    let mut above: Vec<_> =
        summary::functions(report).filter(|(_, function)| function.after.locals > limit).collect();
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

fn write(job: &Job, compacted: &Compacted) -> Result<()> {
    let Some(module) = &job.output else { return Ok(()) };
    let sides = [(&job.source_map, &compacted.source_map), (&job.debug_file, &compacted.external_debug_info)];
    let mut files: Vec<(&Place, &[u8])> = sides
        .into_iter()
        .filter_map(|(side, bytes)| side.as_ref()?.output.as_ref().zip(bytes.as_deref()))
        .collect();
    // Last, as it is the file whose date a build system looks at.
    files.push((module, &compacted.wasm));
    output::write_all(&files, if job.replaces_input() { Durability::Synced } else { Durability::Cached })
}
