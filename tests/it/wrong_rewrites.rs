//! Each `fixtures/wrong/NAME.wrong.wat` is a plausible but wrong rewrite of the `NAME.wat` beside it.
//!
//! It says `;; invalid` if it does not validate, and `;; unobservable: WHY` if no run can expose it.

use crate::fuzzing::{node, oracle};
use crate::support::{check_each, files_under, fixture, has_legacy_exceptions, skipped};
use anyhow::{Context, Result, ensure};
use std::fs;
use std::path::Path;
use wasm_regcompact::verify::{self, Verdict};
use wasm_regcompact::{ErrorKind, prove};

struct Pair {
    original: Vec<u8>,
    wrong: Vec<u8>,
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
            invalid: says(";; invalid"),
            unobservable: says(";; unobservable: "),
        };
        ensure!(oracle::validate(&pair.wrong).is_err() == pair.invalid, "`;; invalid` is wrong or missing");
        check(file, pair)
    });
}

#[test]
fn the_checker_rejects_each() {
    check_pairs(|file, Pair { original, wrong, invalid, .. }| {
        // A checker that could not read the input at all would reject every rewrite of it.
        prove(&original, &original).context("the input is not proved equal to itself")?;
        let error = prove(&original, &wrong).err().context("it was proved")?;
        if file.ends_with("other-section-changed.wrong.wat") {
            ensure!(error.kind() == ErrorKind::Different, "{error}");
        } else if !invalid {
            ensure!(error.kind() == ErrorKind::Unproved && error.function().is_some(), "{error}");
            ensure!(error.offset().is_some() && error.rewritten_offset().is_some(), "no offsets in: {error}");
        }
        Ok(())
    });
}

#[test]
fn running_exposes_each_that_it_can() {
    check_pairs(|file, Pair { original, wrong, invalid, unobservable }| {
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
