//! `compare` and `--verify`: run two modules in wasmtime, and say what that showed.

use super::{CallArgs, CompareArgs};
use crate::args::GlobalArgs;
use crate::failure::{Failure, Status};
use crate::files::input;
use crate::terminal;
use crate::terminal::progress::Progress;
use crate::terminal::text::{count, number};
use anyhow::{Result, anyhow};
use wasm_regcompact::verify::{self, Error, Invocation, Options, Report, Side, Verdict};

pub fn check_available() -> Result<()> {
    Ok(())
}

pub fn run(CompareArgs { first, second, calls }: &CompareArgs, global: &GlobalArgs) -> Result<()> {
    let (left, right) = input::read_pair(first, second)?;
    let lines = compare([&first.input_name(), &second.input_name()], [&left, &right], calls, global)?;
    lines.iter().try_for_each(terminal::print_line)
}

/// Compares an input with its result. It prints on standard error, as the module may go to standard output.
pub fn verify(name: &str, old: &[u8], new: &[u8], calls: &CallArgs, global: &GlobalArgs) -> Result<()> {
    compare([name, "its result"], [old, new], calls, global)?.iter().for_each(terminal::note);
    Ok(())
}

/// The lines to print if the two modules agree.
fn compare(names: [&str; 2], wasm: [&[u8]; 2], calls: &CallArgs, global: &GlobalArgs) -> Result<Vec<String>> {
    let mut options = Options::default();
    options.seed = calls.seed.unwrap_or(options.seed);
    options.invocations =
        calls.invocations.iter().map(|words| Invocation::new(&words[0], &words[1..])).collect();
    let progress = Progress::start("running", names[0], global.quiet);
    if let Some(set) = progress.callback() {
        options.on_progress(move |now| {
            if let verify::Progress::Running { done, total } = now {
                set(done as u64, total as u64);
            }
        });
    }
    let report = without_panic_output(|| verify::compare(wasm[0], wasm[1], &options));
    let report = report.map_err(|error| match error {
        Error::Invalid { side, message, .. } => {
            anyhow!("{}: {message}", names[usize::from(side == Side::Second)])
        }
        other => anyhow!("{}: {other}", names[0]),
    })?;
    drop(progress);

    let both = names.join(" and ");
    let mut lines: Vec<_> = report.invoked.iter().map(|it| format!("{}: {}", it.call, it.outcome)).collect();
    if let Some(difference) = &report.difference {
        let failure = Failure::new(format!("{both} behave differently (--seed {})", options.seed));
        return Err(failure.with_details(lines).with_details(difference.to_string().lines()).into());
    }
    if report.verdict() == Verdict::NothingRan {
        let cause =
            if report.engine_crashed { "the engine failed" } else { "nothing could be run to its end" };
        let mut failure = Failure::new(format!("no verdict on {both}: {cause}"));
        failure.status = Status::NoVerdict;
        return Err(failure.with_details(lines).with_details(&report.obstacles).into());
    }
    for obstacle in &report.obstacles {
        terminal::warn(format_args!("{}: {obstacle}", names[0]));
    }
    if !global.quiet {
        lines.push(format!("{both} agree: {} (--seed {})", coverage(&report), options.seed));
    }
    Ok(lines)
}

/// The library reports a panic of wasmtime's, so the default hook's text would only add noise.
fn without_panic_output<T>(work: impl FnOnce() -> T) -> T {
    let hook = std::panic::take_hook();
    std::panic::set_hook(Box::new(|_| {}));
    let result = std::panic::catch_unwind(std::panic::AssertUnwindSafe(work));
    std::panic::set_hook(hook);
    result.unwrap_or_else(|_| panic!("the comparison failed outside the engine"))
}

fn coverage(report: &Report) -> String {
    let mut text = format!(
        "{} ran, {} gave no verdict, {} compared",
        count(report.functions_run as u64, "function"),
        number(report.no_verdict as u64),
        count(report.calls as u64, "call")
    );
    if report.bindings > 1 {
        text += &format!(" under {} of the imports", count(report.bindings as u64, "binding"));
    }
    if report.uncallable > 0 {
        text += &format!(", {} could not be called", count(report.uncallable as u64, "function"));
    }
    text
}
