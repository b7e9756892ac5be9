//! Right rewrites that add a shape which an engine gets wrong.

use crate::support::{assert_proved, prove_with};
use wasm_regcompact_prove::Prover;

/// The rewrite is right either way. With a `reason`, it is refused for engines.
#[track_caller]
fn assert_for_engines(original: &str, rewritten: &str, reason: Option<&str>) {
    assert_proved(original, rewritten);
    match (prove_with(Prover::prove_for_engines, original, rewritten), reason) {
        (Ok(_), None) => {}
        (Err(given), Some(reason)) if given.contains(reason) => {}
        (verdict, _) => panic!("{verdict:?}"),
    }
}

#[test]
fn a_local_may_not_wait_under_a_loop_that_writes_it() {
    let function = |before: &str, written: &str, after: &str| {
        format!(
            "(param $p i32) (local $saved i32) (local $other i32) {before}
             (loop $again (block (loop (local.set {written} (call $next)))) (br_if $again (call $next)))
             {after} call $use"
        )
    };
    let saved = function("local.get $p local.set $saved", "$p", "local.get $saved");
    let waits = function("local.get $p", "$p", "");
    assert_for_engines(&saved, &waits, Some("wasmi"));
    assert_for_engines(&saved, &function("local.get $p local.tee $other", "$other", ""), Some("wasmi"));
    assert_for_engines(&saved, &function("local.get $p", "$other", ""), None);
    // An engine copies the value out at a write before the loop, and at the end of a block that yields it.
    assert_for_engines(&saved, &function("local.get $p i32.const 1 local.set $p", "$p", ""), None);
    assert_for_engines(&saved, &function("(block (result i32) local.get $p)", "$p", ""), None);
    // The input's own habits stay.
    assert_for_engines(&waits, &function("nop local.get $p", "$p", ""), None);
}

#[test]
fn a_loop_that_never_repeats_counts_too() {
    let original = "(param i32) local.get 0 call $use";
    assert_for_engines(
        original,
        "(param i32) local.get 0 loop i32.const 1 local.set 0 end call $use",
        Some("wasmi"),
    );
}

#[test]
fn the_stack_may_grow_by_sixteen() {
    let dropped = |count: usize| "call $next drop ".repeat(count) + "return";
    let piled = |count: usize| "call $next ".repeat(count) + "return";
    assert_for_engines(&dropped(17), &piled(17), None);
    assert_for_engines(&dropped(18), &piled(18), Some("17 taller"));
}

#[test]
fn an_else_that_widens_a_reference_stays() {
    let function = |result: &str, otherwise: &str| {
        format!("i32.const 7 ref.i31 call $next if (param (ref i31)) (result {result}) {otherwise} end drop")
    };
    assert_for_engines(&function("i31ref", "else"), &function("i31ref", ""), Some("wasmtime 48"));
    assert_for_engines(&function("i31ref", ""), &function("i31ref", "nop"), None);
    assert_for_engines(&function("(ref i31)", "else"), &function("(ref i31)", ""), None);
}
