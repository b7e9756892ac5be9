//! The file tests. A test is a `NAME.wat` in `fixtures/hazards/`, with `NAME.out.wat` beside it.
//!
//! `BLESS=1 cargo test files` writes the outputs. It writes only one that is valid, proved, no larger,
//! and runs as its input does, so blessing cannot approve a miscompile.
//!
//! A comment such as `;; expect add 1 2 = 3` is a call on a new instance. `, then NAME = VALUE` adds a
//! second call, and a trap is written as wasmtime words it: `wasm trap: integer overflow`. With the comment
//! `;; interpreted`, every export also runs in WAMR and wasmi, and so must end for any arguments.

use crate::fuzzing::editing::changed_lines;
use crate::fuzzing::oracle::{self, Ending};
use crate::fuzzing::{interpreters, node};
use crate::support::{check_each, files_under, fixture, has_legacy_exceptions, skipped, text};
use anyhow::{Context, Result, ensure};
use std::fs;
use std::path::Path;
use wasm_regcompact::verify::{self, Invocation};
use wasm_regcompact::{Effort, Options};

const BLESSED: &str = ".out.wat";

#[test]
fn outputs_are_right_and_as_blessed() {
    check_each(&files_under(&fixture("hazards"), ".wat"), |file| {
        match file.to_string_lossy().strip_suffix(BLESSED) {
            Some(stem) => fs::metadata(format!("{stem}.wat")).map(drop).context("its input is gone"),
            None => compare_with_blessed(&file.with_extension(&BLESSED[1..]), &text(&check(file)?)),
        }
    });
}

/// Compacts a file at each effort. If every output is valid, proved, no larger and runs as expected, returns
/// the one with no search, in which a slot changes only with its own function.
pub fn check(file: &Path) -> Result<Vec<u8>> {
    let input = wat::parse_file(file)?;
    let at = |effort| {
        let mut options = Options::default();
        (options.strict, options.effort) = (true, effort);
        wasm_regcompact::compact(&input, &options).map(|compacted| compacted.wasm)
    };
    let (unsearched, mut outputs) = (at(Effort::Fast)?, vec![oracle::compact(&input)?, at(Effort::Best)?]);
    outputs.push(unsearched.clone());
    outputs.sort();
    outputs.dedup();
    outputs.iter().try_for_each(|output| check_output(file, &input, output))?;
    Ok(unsearched)
}

fn check_output(file: &Path, input: &[u8], output: &[u8]) -> Result<()> {
    wasm_regcompact::prove(input, output)?;
    let source = fs::read_to_string(file)?;
    match source.contains(";; interpreted") {
        true if interpreters::are_built() => ensure!(!interpreters::run_both(input, output)?.contains(&0)),
        true => skipped(interpreters::NOT_BUILT),
        false => {}
    }
    let expectations = source.lines().filter_map(|line| line.strip_prefix(";; expect "));
    if !has_legacy_exceptions(input) {
        oracle::run_both(input, output, Ending::Sometimes)?;
        expectations.into_iter().try_for_each(|line| expect_in_wasmtime(input, output, line))?;
    } else if node::is_installed() {
        oracle::run_both_in_node(input, output)?;
        let transcript = node::transcripts(&[output]).remove(0);
        expectations.into_iter().try_for_each(|line| expect_in_node(&transcript, line))?;
    } else {
        skipped(&format!("running {}: Node is not installed", file.display()));
    }
    Ok(())
}

fn expect_in_wasmtime(input: &[u8], output: &[u8], line: &str) -> Result<()> {
    let (mut options, mut wanted) = (verify::Options::default(), Vec::new());
    options.calls_per_function = 0;
    for part in line.split(", then ") {
        let (call, outcome) = part.split_once(" = ").context("an expectation has no ` = `")?;
        let mut words = call.split_whitespace();
        options.invocations.push(Invocation::new(words.next().unwrap_or_default(), words));
        wanted.push(outcome);
    }
    let report = verify::compare(input, output, &options)?;
    let outcomes = report.invoked.iter().map(|call| call.outcome.trim_start_matches("returned "));
    ensure!(outcomes.eq(wanted), "expected {line}, but got {:?} {:?}", report.invoked, report.difference);
    Ok(())
}

/// Node's transcript starts each export on a new instance, with arguments of its own choice.
fn expect_in_node(transcript: &[String], line: &str) -> Result<()> {
    let (name, value) = line.split_once(" = ").context("an expectation has no ` = `")?;
    let call = transcript.iter().find_map(|call| call.strip_prefix(&format!("{name}() = ")));
    let got =
        call.and_then(|rest| rest.split(';').next()).context("Node expects only calls without arguments")?;
    ensure!(got == value, "expected {line}, but got {got}");
    Ok(())
}

pub fn compare_with_blessed(blessed: &Path, output: &str) -> Result<()> {
    if std::env::var_os("BLESS").is_some() {
        return Ok(fs::write(blessed, output)?);
    }
    let expected = fs::read_to_string(blessed).context("it has no output yet; run with BLESS=1")?;
    let advice = "if that is right, run with BLESS=1";
    ensure!(
        expected.lines().eq(output.lines()),
        "the output changed {}{advice}",
        changed_lines(&expected, output)
    );
    Ok(())
}
