//! `alloc`: the register allocator alone, on its text format.

use crate::args::reuse_order_parser;
use crate::files::input;
use crate::files::place::Place;
use crate::terminal;
use anyhow::{Result, anyhow};
use clap::{Args, ValueHint};
use wasm_regcompact::regalloc::{Allocator, ReuseOrder, Strategy, check, text};

#[derive(Args)]
pub struct AllocArgs {
    /// The function and its machine, or - for standard input
    #[arg(value_hint = ValueHint::FilePath)]
    file: Place,
    /// Allocate by linear scan, not by colouring
    #[arg(long)]
    fast: bool,
    /// Which free register --fast takes next: the lowest (the default), the last freed or the first freed
    #[arg(long, value_name = "ORDER", requires = "fast", value_parser = reuse_order_parser())]
    reuse: Option<ReuseOrder>,
}

pub fn run(AllocArgs { file, fast, reuse }: &AllocArgs) -> Result<()> {
    let source = input::read_text(file)?;
    let strategy = if *fast { Strategy::Scan(reuse.unwrap_or_default()) } else { Strategy::Colour };
    let listing = allocate(&source, strategy).map_err(|error| anyhow!("{}:{error}", file.input_name()))?;
    terminal::print_stdout(&listing)
}

fn allocate(source: &str, strategy: Strategy) -> Result<String, text::Error> {
    let program = text::parse(source)?;
    let allocation = program.allocate(&mut Allocator::new(strategy))?;
    check(program.machine(), program.function(), &allocation).map_err(|error| program.locate(&error))?;
    Ok(text::print_allocation(program.machine(), program.function(), &allocation))
}
