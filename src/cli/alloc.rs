//! `alloc`: the register allocator alone, on its text format.

use crate::args::StrategyArgs;
use crate::place::Place;
use crate::{input, terminal};
use anyhow::{Result, anyhow};
use wasm_regcompact::regalloc::{Allocator, Strategy, check, text};

pub fn run(file: &Place, args: &StrategyArgs) -> Result<()> {
    let source = input::read_text(file)?;
    let strategy = args.linear_scan().map_or(Strategy::Colour, Strategy::Scan);
    let listing = allocate(&source, strategy).map_err(|error| anyhow!("{}:{error}", file.input_name()))?;
    terminal::print_stdout(&listing)
}

fn allocate(source: &str, strategy: Strategy) -> Result<String, text::Error> {
    let program = text::parse(source)?;
    let allocation = program.allocate(&mut Allocator::new(strategy))?;
    check(program.machine(), program.function(), &allocation).map_err(|error| program.locate(&error))?;
    Ok(text::print_allocation(program.machine(), program.function(), &allocation))
}
