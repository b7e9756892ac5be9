//! The library's calls on whole modules.

pub mod binary;
mod duplicates;
mod encodings;
mod limits;
mod proofs;
mod sections;
mod validation;

use crate::support::wasm;
use binary::{WASTEFUL, bodies, compact, instructions, options, wasteful_module};
use std::num::NonZeroUsize;
use std::sync::{Arc, Mutex};
use wasm_regcompact::{Effort, ErrorKind, FunctionCompactor, Inspector, Outcome, ProgressCallback};

const THREE_FUNCTIONS: &str = r#"(module $ledger
    (import "env" "log" (func $log (param i32)))
    (func $tight (param i32) (call $log (local.get 0)))
    (func $loose (param $n i32) (local $unused f64) (local $kept i32)
        (local.set $kept (i32.mul (local.get $n) (local.get $n)))
        (call $log (local.get $kept))
        (loop (call $log (local.get $n)) (br_if 0 (local.get $kept))))
    (func (export "exported") (local i64)))"#;

#[test]
fn the_report_describes_every_function() {
    let input = wasm(THREE_FUNCTIONS);
    let compacted = compact(&input, |_| {});
    let report = &compacted.report;
    assert_eq!((report.input_bytes, report.output_bytes), (input.len(), compacted.wasm.len()));
    assert_eq!(report.modules[0].name.as_deref(), Some("ledger"));
    assert_eq!(
        report.modules[0].output_code,
        wasm_regcompact::core_modules(&compacted.wasm).unwrap()[0].code
    );

    let summary: Vec<_> =
        report.functions().map(|f| (f.index, f.name.as_deref(), f.parameters, &f.outcome)).collect();
    let expected = [
        (1, Some("tight"), 1, &Outcome::Unchanged),
        (2, Some("loose"), 1, &Outcome::Rewritten),
        (3, Some("exported"), 0, &Outcome::Rewritten),
    ];
    assert_eq!(summary, expected);
    for (function, (old, new)) in report.functions().zip(bodies(&input).iter().zip(bodies(&compacted.wasm))) {
        assert_eq!(function.before.bytes, old.as_bytes().len() as u64);
        assert_eq!(function.after.bytes, new.as_bytes().len() as u64);
    }
    let totals = report.totals();
    assert_eq!((totals.functions, totals.rewritten, totals.skipped), (3, 2, 0));
    assert_eq!((totals.before.locals, totals.after.locals, totals.before.accesses), (3, 1, 7));
}

#[test]
fn a_test_for_a_feature_keeps_the_instruction_that_it_tests() {
    for code in [
        "v128.const i64x2 0 0 drop",
        "i32.const 0 i32.extend8_s drop",
        "f32.const 0 i32.trunc_sat_f32_s drop",
        "try catch_all end",
        "ref.null func drop",
    ] {
        let test = wasm(&format!("(module (func {code}))"));
        assert_eq!(compact(&test, |_| {}).wasm, test, "{code}");
        let program = wasm(&format!(r#"(module (func (export "f") {code}))"#));
        assert!(compact(&program, |_| {}).wasm.len() < program.len(), "{code}");
    }
    for code in ["i32.const 0 drop", "f32.const 0 drop", "(local f64)"] {
        let plain = wasm(&format!("(module (func {code}))"));
        assert!(compact(&plain, |_| {}).wasm.len() < plain.len(), "{code}");
    }
}

#[test]
fn a_module_with_nothing_to_change_comes_out_as_it_went_in() {
    let empty_code_section = b"\0asm\x01\0\0\0\x03\x01\0\x0a\x01\0".to_vec();
    let tight =
        wasm(r#"(module (func $f (param $p i32) (result i32) local.get $p) (@custom "build_id" "\01a"))"#);
    for input in [wasm("(module)"), wasm(r#"(module (memory 1) (data "x"))"#), empty_code_section, tight] {
        assert_eq!(compact(&input, |_| {}).wasm, input);
    }
}

#[test]
fn the_output_does_not_depend_on_the_number_of_threads() {
    let input = std::fs::read(crate::support::fixture("debug/ledger-O2-dwarf5.wasm")).unwrap();
    let [one, five] = [1, 5].map(|jobs| compact(&input, |options| options.jobs = NonZeroUsize::new(jobs)));
    assert_eq!((one.wasm, one.report), (five.wasm, five.report));
}

#[test]
fn progress_rises_to_the_size_of_the_code() {
    let seen = Arc::new(Mutex::new(Vec::new()));
    let record = Arc::clone(&seen);
    let compacted = compact(&wasm(THREE_FUNCTIONS), |options| {
        (options.jobs, options.effort) = (NonZeroUsize::new(1), Effort::Fast);
        options.progress =
            Some(ProgressCallback::new(move |at| record.lock().unwrap().push((at.done, at.total))));
    });
    let (seen, total) = (seen.lock().unwrap(), compacted.report.totals().before.bytes);
    assert!(seen.len() == 6 && seen.is_sorted(), "{seen:?}");
    assert_eq!(seen[5], (total, total));
}

#[test]
fn an_invalid_body_is_named_with_its_offset_in_the_file() {
    let input = wasm(&format!(r#"(module {WASTEFUL} (func (@name "bad\1b[2J") nop local.get 5 drop))"#));
    let error = wasm_regcompact::compact(&input, &options(|_| {})).unwrap_err();
    let local_get = instructions(&bodies(&input)[1])[1].1;
    assert_eq!(
        (error.kind(), error.function(), error.offset()),
        (ErrorKind::Invalid, Some(1), Some(local_get))
    );
    assert!(error.to_string().starts_with(r"function 1 (bad\u{1b}[2J): "), "{error}");
}

#[test]
fn a_file_cut_inside_any_section_is_refused() {
    let input = wasteful_module();
    let whole = |len| wasmparser::validate(&input[..len]).is_ok();
    for len in (0..input.len()).filter(|&len| !whole(len)) {
        assert_eq!(binary::refusal(&input[..len], |_| {}), ErrorKind::Invalid, "{len} bytes");
    }
}

#[test]
fn an_inspection_shows_the_body_that_compact_writes() {
    let (input, options) = (wasm(THREE_FUNCTIONS), options(|_| {}));
    let compacted = compact(&input, |_| {});
    let mut inspector = Inspector::new(&input, &options).unwrap();
    for (function, body) in compacted.report.functions().zip(bodies(&compacted.wasm)) {
        let inspection = inspector.inspect(0, function.index).unwrap();
        assert_eq!((&inspection.new_body[..], inspection.report.after), (body.as_bytes(), function.after));
        let starts = instructions(&body).into_iter().map(|(_, offset)| offset - body.range().start as usize);
        assert!(starts.eq(inspection.origins.iter().map(|origin| origin.new as usize)));
    }

    let loose = inspector.inspect(0, 2).unwrap();
    let named = |lifetimes: &[wasm_regcompact::Lifetime]| -> Vec<_> {
        lifetimes
            .iter()
            .map(|local| format!("{} {} {}", local.local, local.name.as_ref().unwrap(), local.ty))
            .collect()
    };
    assert_eq!(named(&loose.before), ["0 n i32", "2 kept i32"]);
    assert_eq!(named(&loose.after), ["0 n i32", "1 kept i32"]);
    assert!(loose.occupants.iter().any(|occupant| (occupant.slot, occupant.local) == (1, 2)));
    for (module, index) in [(0, 0), (0, 4), (1, 1)] {
        assert_eq!(inspector.inspect(module, index).unwrap_err().kind(), ErrorKind::NoSuchFunction);
    }
}

#[test]
fn single_bodies_come_out_as_they_do_in_their_module() {
    let input = wasm(THREE_FUNCTIONS);
    let compacted = compact(&input, |_| {});
    // The id and the one-byte size of the code section come before its contents.
    let before_code = &input[..compacted.report.modules[0].input_code.start - 2];
    for declarations in [before_code, &input] {
        let mut compactor = FunctionCompactor::new(declarations, &options(|_| {})).unwrap();
        for (index, (old, new)) in (1..).zip(bodies(&input).iter().zip(bodies(&compacted.wasm))) {
            assert_eq!(compactor.compact(index, old.as_bytes()).unwrap().body, new.as_bytes());
        }
        assert_eq!(compactor.compact(0, &[0, 0x0b]).unwrap_err().kind(), ErrorKind::NoSuchFunction);
        let invalid = compactor.compact(1, &[0, 0x20, 9, 0x0b]).unwrap_err();
        assert_eq!((invalid.kind(), invalid.offset()), (ErrorKind::Invalid, Some(1)));
    }
}

#[test]
fn exports_are_validated_and_allow_references_to_their_functions() {
    // A large section is validated in another way.
    let long_names =
        (0..4).map(|rank| format!(r#"(export "{rank}{}" (func 1))"#, "x".repeat(80_000))).collect();
    for others in [String::new(), long_names] {
        let module = |exports| {
            wasm(&format!("(module (func) (func (drop (ref.func 0))) (memory 0) {exports} {others})"))
        };
        compact(&module(r#"(export "a" (func 0)) (export "b" (func 1)) (export "c" (memory 0))"#), |_| {});
        for exports in [
            r#"(export "b" (func 1))"#,
            r#"(export "a" (func 0)) (export "b" (func 1)) (export "a" (memory 0))"#,
            r#"(export "a" (func 0)) (export "b" (func 2)) (export "c" (memory 0))"#,
            r#"(export "a" (func 0)) (export "b" (memory 1)) (export "c" (memory 0))"#,
        ] {
            assert_eq!(binary::refusal(&module(exports), |_| {}), ErrorKind::Invalid, "{exports}");
        }
    }
}
