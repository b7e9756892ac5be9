//! `alloc`: the register allocator alone, on its text format or JSON.

use crate::args::reuse_order_parser;
use crate::files::input;
use crate::files::place::Place;
use crate::terminal;
use anyhow::{Result, anyhow, bail};
use clap::{Args, ValueEnum, ValueHint};
use std::fs::File;
use std::io::{self, Read};
use wasm_regcompact_regalloc::json::{self, Response};
use wasm_regcompact_regalloc::{Allocator, ReuseOrder, Strategy, check, text};

#[derive(Args)]
pub struct AllocArgs {
    /// The machine and its code, or - for standard input
    #[arg(value_hint = ValueHint::FilePath, required_unless_present = "schema")]
    file: Option<Place>,
    /// The format of the input and the output [default: json for a .json file, and otherwise text]
    #[arg(long, ignore_case = true)]
    format: Option<Format>,
    /// Take more registers where that makes the moves cheaper
    #[arg(long, conflicts_with = "fast")]
    fewest_moves: bool,
    /// Allocate by linear scan, not by colouring
    #[arg(long)]
    fast: bool,
    /// Which free register --fast takes next: the lowest (the default), the last freed or the first freed
    #[arg(long, value_name = "ORDER", requires = "fast", value_parser = reuse_order_parser())]
    reuse: Option<ReuseOrder>,
    /// Print the JSON Schema of the input or the output
    #[arg(long, value_name = "DOCUMENT", conflicts_with = "file", ignore_case = true)]
    schema: Option<Document>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    Text,
    Json,
}

#[derive(Clone, Copy, ValueEnum)]
enum Document {
    Input,
    Output,
}

pub fn run(args: &AllocArgs) -> Result<()> {
    let Some(file) = &args.file else {
        let is_input = matches!(args.schema, Some(Document::Input));
        return terminal::print_stdout(if is_input { json::INPUT_SCHEMA } else { json::OUTPUT_SCHEMA });
    };
    let mut allocator = Allocator::new(match args {
        AllocArgs { fast: true, reuse, .. } => Strategy::Scan(reuse.unwrap_or_default()),
        AllocArgs { fewest_moves: true, .. } => Strategy::FewestMoves,
        _ => Strategy::Colour,
    });
    match args.format.unwrap_or(if file.has_extension("json") { Format::Json } else { Format::Text }) {
        Format::Text => run_text(file, &mut allocator),
        Format::Json => run_json(file, &mut allocator),
    }
}

fn run_text(file: &Place, allocator: &mut Allocator) -> Result<()> {
    let source = input::read_text(file)?;
    let advice = if source.trim_start().starts_with('{') { "; for JSON, give --format json" } else { "" };
    let listing =
        listing(&source, allocator).map_err(|error| anyhow!("{}:{error}{advice}", file.input_name()))?;
    terminal::print_stdout(&listing)
}

fn listing(source: &str, allocator: &mut Allocator) -> Result<String, text::Error> {
    let program = text::parse(source)?;
    let allocation = program.allocate(allocator)?;
    check(program.machine(), program.function(), &allocation).map_err(|error| program.locate(&error))?;
    Ok(text::print_allocation(program.machine(), program.function(), &allocation))
}

/// Standard output always gets a whole document, so that a client has one place to look for errors.
fn run_json(file: &Place, allocator: &mut Allocator) -> Result<()> {
    let response = match read_past_limit(file) {
        Err(error) => Response::unreadable(&format!("cannot read it: {error}")),
        Ok(bytes) if bytes.len() > json::MOST_BYTES => Response::too_large(),
        Ok(bytes) => match encoding_rs::UTF_8.decode(&bytes) {
            (source, _, false) => json::allocate(&source, allocator),
            _ => Response::unreadable("not UTF-8 text"),
        },
    };
    terminal::write_stdout(response.json().as_bytes())?;
    match response.errors() {
        [] => Ok(()),
        [only] => bail!("{}: {only}", file.input_name()),
        [first, others @ ..] => bail!("{}: {first} ({} more in the output)", file.input_name(), others.len()),
    }
}

/// Reads at most one byte more than a JSON document may have.
fn read_past_limit(file: &Place) -> io::Result<Vec<u8>> {
    let source: Box<dyn Read> = match file.path() {
        Some(path) => Box::new(File::open(path)?),
        None => Box::new(io::stdin().lock()),
    };
    let mut bytes = Vec::new();
    source.take(json::MOST_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    Ok(bytes)
}
