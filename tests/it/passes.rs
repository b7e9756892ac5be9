//! The file tests of each pass: `fixtures/passes/PASS/NAME.wat`, with the IR before and after it in `NAME.ir`.
//!
//! Each input also goes through the whole pipeline and must pass [`files::check`], so `BLESS=1` cannot approve
//! a miscompile.

use crate::files;
use crate::support::{check_each, files_under, fixture};
use anyhow::{Context, Result, ensure};
use std::collections::{BTreeMap, BTreeSet};
use std::fmt::{Display, Write};
use std::path::Path;
use std::sync::{Arc, Mutex};
use wasm_regcompact::{Observer, Options};

const FIRST_PASS: &str = "decode";

/// The IR of each function after each pass of its last attempt.
#[derive(Default)]
struct Recorder(Mutex<BTreeMap<u32, Vec<(&'static str, String)>>>);

impl Observer for Recorder {
    fn finish(&self, pass: &'static str, ir: Option<(u32, &dyn Display)>) {
        let Some((function, ir)) = ir else { return };
        let mut functions = self.0.lock().unwrap();
        let passes = functions.entry(function).or_default();
        if pass == FIRST_PASS {
            passes.clear();
        }
        passes.push((pass, ir.to_string()));
    }
}

#[derive(Default)]
struct Coverage {
    ran: BTreeSet<&'static str>,
    changed_its_fixture: BTreeSet<&'static str>,
}

#[test]
fn each_pass_changes_its_fixtures_as_blessed() {
    let coverage = Mutex::new(Coverage::default());
    check_each(&files_under(&fixture("passes"), ".wat"), |file| check(file, &coverage));
    check_each(&files_under(&fixture("passes"), ".ir"), |file| {
        ensure!(file.with_extension("wat").exists(), "its input is gone");
        Ok(())
    });
    let Coverage { ran, changed_its_fixture } = coverage.into_inner().unwrap();
    assert_eq!(ran, changed_its_fixture, "each pass needs a file in fixtures/passes/ that it changes");
}

fn check(file: &Path, coverage: &Mutex<Coverage>) -> Result<()> {
    files::check(file)?;
    let wanted = file.parent().and_then(Path::file_name).context("it is in no folder")?;
    let (recorder, mut options) = (Arc::new(Recorder::default()), Options::default());
    options.observer = Some(recorder.clone());
    let report = wasm_regcompact::compact(&wat::parse_file(file)?, &options)?.report;
    let (functions, mut coverage) = (recorder.0.lock().unwrap(), coverage.lock().unwrap());

    let (mut listing, mut has_run) = (String::new(), false);
    for function in report.functions() {
        let (before, after) = (function.before, function.after);
        writeln!(
            listing,
            ";; function {}: {} bytes and {} locals become {} and {} in the end",
            function.index, before.bytes, before.locals, after.bytes, after.locals
        )?;
        let passes = &functions[&function.index];
        coverage.ran.extend(passes.iter().map(|(pass, _)| pass));
        let Some(position) = passes.iter().position(|(pass, _)| *pass == wanted) else { continue };
        has_run = true;
        let (pass, ir) = &passes[position];
        match position.checked_sub(1).map(|previous| &passes[previous].1) {
            Some(previous) if previous == ir => writeln!(listing, ";; {pass} changes nothing\n")?,
            previous => {
                previous
                    .into_iter()
                    .try_for_each(|previous| write!(listing, ";; before {pass}\n{previous}"))?;
                writeln!(listing, ";; after {pass}\n{ir}")?;
                coverage.changed_its_fixture.insert(pass);
            }
        }
    }
    ensure!(has_run, "no pass named {} ran on it", wanted.display());
    files::compare_with_blessed(&file.with_extension("ir"), &format!("{}\n", listing.trim_end()))
}
