//! Runs the specification's scripts in wasmtime, with every module compacted first.
//!
//! `WASM_SPEC_DIR` names a checkout of the WebAssembly testsuite. All that is left out is listed, with
//! the reason. A module that wasmtime cannot run is still compacted, validated and proved.

mod script;
mod values;

use crate::support::{check_each, files_under, skipped};
use script::Tally;
use std::collections::BTreeMap;
use std::io::Write;
use std::path::Path;
use std::sync::Mutex;

#[test]
fn scripts_pass_with_every_module_compacted() {
    let Some(folder) = std::env::var_os("WASM_SPEC_DIR") else {
        return skipped("the specification's scripts: WASM_SPEC_DIR is not set");
    };
    let folder = Path::new(&folder);
    let tallies = Mutex::new(BTreeMap::new());
    check_each(&files_under(folder, ".wast"), |file| {
        let tally = script::run(&std::fs::read_to_string(file)?)?;
        tallies.lock().unwrap().insert(file.strip_prefix(folder)?.display().to_string(), tally);
        Ok(())
    });
    let tallies = tallies.into_inner().unwrap();
    let mut omissions = BTreeMap::<_, Vec<_>>::new();
    for (file, tally) in &tallies {
        tally.left_out.iter().for_each(|(why, &count)| omissions.entry(why).or_default().push((file, count)));
    }
    for (why, files) in omissions {
        let count: usize = files.iter().map(|(_, count)| count).sum();
        let names: Vec<_> = files.iter().map(|(file, count)| format!("{file} ({count})")).collect();
        let place = if names.len() > 20 { format!("{} scripts", names.len()) } else { names.join(", ") };
        // Not `eprintln!`, whose output the harness hides.
        writeln!(std::io::stderr(), "left out {count} of the specification's tests, as {why}: {place}")
            .unwrap();
    }
    let sum = |figure: fn(&Tally) -> usize| tallies.values().map(figure).sum::<usize>();
    let (modules, changed, passed) = (sum(|it| it.modules), sum(|it| it.changed), sum(|it| it.passed));
    println!(
        "{} scripts: {modules} modules, {changed} of them changed; {passed} assertions hold",
        tallies.len()
    );
    assert!(changed > 0 && passed > 0);
}

#[test]
fn the_runner_fails_a_false_assertion_and_counts_a_true_one() {
    let module = r#"(module
        (func (export "one") (result i32) (local i32) (local.set 0 (i32.const 1)) (local.get 0))
        (func (export "trap") unreachable))"#;
    let run = |assertion| script::run(&format!("{module} {assertion}"));
    let tally = run(r#"(assert_return (invoke "one") (i32.const 1))"#).unwrap();
    assert_eq!((tally.modules, tally.changed, tally.passed), (1, 1, 1));
    assert!(run(r#"(assert_return (invoke "one") (i32.const 2))"#).is_err());
    assert!(run(r#"(assert_trap (invoke "one") "unreachable")"#).is_err());
    assert!(run(r#"(assert_trap (invoke "trap") "integer overflow")"#).is_err());
    assert!(run(r#"(assert_exception (invoke "trap"))"#).is_err());
}
