//! The `wasm-regcompact` command: arguments, files and the terminal. The work is the library's.

mod args;
mod commands;
mod failure;
mod files;
mod heap;
mod reporter;
mod terminal;

use anyhow::{Context, Result};
use args::{Cli, Command};
use commands::{alloc, compact, compare, explain, manual, npm, prove};
use failure::Status;
use std::num::NonZeroUsize;
use std::process::ExitCode;

fn main() -> ExitCode {
    heap::configure();
    if std::env::args_os().skip(1).eq([npm::FLAG]) {
        return npm::run().unwrap_or_else(|error| terminal::fail(&error)).into();
    }
    let cli = Cli::from_environment();
    terminal::set_colour(cli.global.color);
    let status = run(&cli).unwrap_or_else(|error| terminal::fail(&error));
    files::cleanup::remove_unused_folders();
    status.into()
}

fn run(Cli { command, compact, global }: &Cli) -> Result<Status> {
    // With one thread, the IR comes in a fixed order and the times add up to the whole run.
    if let Some(jobs) = compact.unstable.any().then_some(NonZeroUsize::MIN).or(global.jobs) {
        // The global pool, so that wasmtime and the compressors keep to the limit too.
        let pool = rayon::ThreadPoolBuilder::new().num_threads(jobs.get()).use_current_thread();
        pool.build_global().with_context(|| format!("cannot start {jobs} threads"))?;
    }
    match command {
        None => return compact::run(compact, global),
        Some(Command::Prove { original, rewritten }) => prove::run(original, rewritten, global)?,
        Some(Command::Compare(args)) => compare::run(args, global)?,
        Some(Command::Explain(args)) => explain::run(args, global)?,
        Some(Command::Alloc(args)) => alloc::run(args)?,
        Some(Command::Completions { shell }) => manual::print_completions(*shell)?,
        Some(Command::Man) => manual::print_man_page()?,
    }
    Ok(Status::Success)
}
