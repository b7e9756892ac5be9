//! `prove`: the checker alone, on two files.

use crate::args::GlobalArgs;
use crate::files::input;
use crate::files::place::Place;
use crate::terminal;
use crate::terminal::progress::Progress;
use crate::terminal::text::{count, number};
use anyhow::{Result, anyhow};
use wasm_regcompact::ErrorKind;

pub fn run(original: &Place, rewritten: &Place, global: &GlobalArgs) -> Result<()> {
    let (old, new) = input::read_pair(original, rewritten)?;
    let (original, rewritten) = (original.input_name(), rewritten.input_name());
    let progress = Progress::start("proving", &rewritten, global.quiet);
    let proof = wasm_regcompact::prove(&old, &new).map_err(|error| match error.kind() {
        ErrorKind::Unproved | ErrorKind::Different | ErrorKind::OverBudget => {
            anyhow!("cannot prove that {rewritten} behaves like {original}: {error}")
        }
        _ if error.rewritten_offset().is_some() => anyhow!("{rewritten}: {error}"),
        _ => anyhow!("{original}: {error}"),
    })?;
    drop(progress);
    if global.quiet {
        return Ok(());
    }
    terminal::print_line(format_args!(
        "{rewritten} behaves like {original}: {} proved, {} identical",
        count(proof.proved as u64, "function"),
        number(proof.identical as u64)
    ))
}
