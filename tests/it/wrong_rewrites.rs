//! Each `fixtures/wrong/NAME.wrong.wat` is a plausible but wrong rewrite of the `NAME.wat` beside it.
//!
//! It says `;; rejected at INSTRUCTION: REASON` with the checker's verdict, `;; invalid` if it does not
//! validate, and `;; unobservable: WHY` if no run can expose it.

use crate::fuzzing::{node, oracle};
use crate::support::{check_each, files_under, fixture, has_legacy_exceptions, skipped};
use anyhow::{Context, Result, ensure};
use std::fs;
use std::path::Path;
use wasm_encoder::{CodeSection, Module, RawSection};
use wasm_regcompact::verify::{self, Verdict};
use wasm_regcompact::{ErrorKind, prove};
use wasmparser::{BinaryReader, CodeSectionReader, Parser, Payload};

const NOP: u8 = 0x01;
/// The one reason that is about no fault in the rewrite. The checker gives it for any rewrite of such a body.
const UNKNOWN: &str = "the proof does not know this operator";

struct Pair {
    original: Vec<u8>,
    wrong: Vec<u8>,
    /// What follows `;; rejected`.
    rejection: String,
    invalid: bool,
    unobservable: bool,
}

fn check_pairs(check: impl Fn(&Path, Pair) -> Result<()> + Sync) {
    check_each(&files_under(&fixture("wrong"), ".wrong.wat"), |file| {
        let source = fs::read_to_string(file)?;
        let says = |what| source.lines().any(|line| line.starts_with(what));
        let pair = Pair {
            original: wat::parse_file(file.with_extension("").with_extension("wat"))?,
            wrong: wat::parse_str(&source)?,
            rejection: source
                .lines()
                .find_map(|line| line.strip_prefix(";; rejected"))
                .unwrap_or_default()
                .into(),
            invalid: says(";; invalid"),
            unobservable: says(";; unobservable: "),
        };
        ensure!(oracle::validate(&pair.wrong).is_err() == pair.invalid, "`;; invalid` is wrong or missing");
        check(file, pair)
    });
}

/// The same module with a `nop` at the end of each body, so that the checker has to read them all.
fn with_nops(wasm: &[u8]) -> Result<Vec<u8>> {
    let mut module = Module::new();
    for payload in Parser::new(0).parse_all(wasm) {
        let payload = payload?;
        let Some((id, range)) = payload.as_section() else { continue };
        let data = &wasm[range.start as usize..range.end as usize];
        if let Payload::CodeSectionStart { .. } = payload {
            let mut code = CodeSection::new();
            for body in CodeSectionReader::new(BinaryReader::new(data, 0))? {
                let (end, rest) = body?.as_bytes().split_last().context("a body is empty")?;
                code.raw(&[rest, &[NOP, *end]].concat());
            }
            module.section(&code);
        } else {
            module.section(&RawSection { id, data });
        }
    }
    Ok(module.finish())
}

/// The name of the instruction at `offset`.
fn instruction_at(wasm: &[u8], offset: usize) -> Result<String> {
    let mut storage = String::new();
    let mut lines = wasmprinter::Config::new().offsets_and_lines(wasm, &mut storage)?;
    let (_, line) =
        lines.find(|line| line.0 == Some(offset as u64)).context("no instruction starts there")?;
    let name = line.split_whitespace().next().unwrap_or_default();
    Ok(if name == ")" { "end" } else { name }.to_owned())
}

#[test]
fn the_checker_rejects_each_for_its_own_reason() {
    check_pairs(|_, Pair { original, wrong, rejection, .. }| {
        let error = prove(&original, &wrong).err().context("it was proved")?;
        let given = if error.kind() == ErrorKind::Different {
            format!(": {}", error.message())
        } else {
            ensure!(error.kind() == ErrorKind::Unproved && error.function().is_some(), "{error}");
            let offset = error.offset().and(error.rewritten_offset()).context("an offset is missing")?;
            format!(" at {}: {}", instruction_at(&wrong, offset)?, error.message())
        };
        // A panic comes back as a message too, but as none that a file expects.
        ensure!(given == rejection, "it should say `;; rejected{given}`");
        Ok(())
    });
}

/// A checker that could not read a module would reject every rewrite of it.
#[test]
fn the_checker_proves_a_harmless_edit_of_each() {
    check_pairs(|_, Pair { original, wrong, invalid, rejection, .. }| {
        for module in [Some(original), (!invalid).then_some(wrong)].into_iter().flatten() {
            match prove(&module, &with_nops(&module)?) {
                Err(error) if rejection.ends_with(UNKNOWN) => ensure!(error.message() == UNKNOWN, "{error}"),
                proof => ensure!(proof?.proved > 0 && !rejection.ends_with(UNKNOWN), "nothing was compared"),
            }
        }
        Ok(())
    });
}

#[test]
fn running_exposes_each_that_it_can() {
    check_pairs(|file, Pair { original, wrong, invalid, unobservable, .. }| {
        if !has_legacy_exceptions(&original) {
            let mut options = verify::Options::default();
            options.calls_per_function = 32;
            let verdict = verify::compare(&original, &wrong, &options).map(|report| report.verdict());
            ensure!(verdict.is_err() == invalid, "{verdict:?}");
            ensure!((verdict == Ok(Verdict::Different)) != (invalid || unobservable), "{verdict:?}");
        } else if node::is_installed() {
            ensure!(oracle::run_both_in_node(&original, &wrong).is_err(), "it runs the same in Node");
        } else {
            skipped(&format!("running {}: Node is not installed", file.display()));
        }
        Ok(())
    });
}

#[test]
fn the_rewriter_gets_each_right() {
    check_pairs(|_, Pair { original, .. }| {
        let output = oracle::compact(&original)?;
        Ok(oracle::run_both(&original, &output, oracle::Ending::Unknown)?)
    });
}
