//! Right rewrites that are less plain than their originals.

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

const FRAMES: [&str; 5] = ["block", "loop", "call $next if", "try", "try_table"];

#[test]
fn no_operand_comes_to_wait_under_a_frame() {
    for frame in FRAMES {
        let function = |before: &str, after: &str| {
            format!("(local i32) call $next {before} {frame} call $next drop end {after}")
        };
        let (in_a_local, waiting) =
            (function("local.set 0", "local.get 0 call $use"), function("", "call $use"));
        assert_for_engines(&in_a_local, &waiting, Some("comes to wait"));
        assert_for_engines(&function("drop", "return"), &function("", "return"), Some("comes to wait"));
        // The input's own habits stay, or go.
        assert_for_engines(&waiting, &function("nop", "call $use"), None);
        assert_for_engines(&waiting, &in_a_local, None);
    }
}

#[test]
fn one_frame_does_not_excuse_another() {
    let function = |[first, second]: [bool; 2]| {
        let part = |waits| if waits { ("", "") } else { ("local.set 0", "local.get 0") };
        let parts = [first, second].map(part);
        let code = parts.map(|(set, get)| format!("call $next {set} call $next if end {get} call $use "));
        format!("(local i32) {}", code.concat())
    };
    assert_for_engines(&function([true, false]), &function([false, true]), Some("comes to wait"));
    assert_for_engines(&function([false, true]), &function([true, false]), Some("comes to wait"));
    assert_for_engines(&function([true, true]), &function([false, true]), None);
}

#[test]
fn no_frame_comes_to_carry_a_value() {
    let in_a_local = "(local i32) call $next if i32.const 1 local.set 0 else i32.const 2 local.set 0 end local.get 0 call $use";
    let as_result = "call $next if (result i32) i32.const 1 else i32.const 2 end call $use";
    assert_for_engines(in_a_local, as_result, Some("carry a value"));
    assert_for_engines(as_result, in_a_local, None);
    // No value reaches this end.
    let endless = |ty: &str, after: &str| format!("(result i32) loop {ty} br 0 end {after}");
    assert_for_engines(&endless("", "unreachable"), &endless("(result i32)", ""), None);
}

#[test]
fn no_constant_comes_to_stand_before_a_table() {
    let function = |index: &str| format!("(local i32) block {index} br_table 0 1 end call $next drop");
    let (direct, in_a_local) = (function("i32.const 1"), function("i32.const 1 local.set 0 local.get 0"));
    assert_for_engines(&in_a_local, &direct, Some("br_table"));
    assert_for_engines(&direct, &function("nop i32.const 1"), None);
    assert_for_engines(&direct, &in_a_local, None);
}

#[test]
fn a_waiting_local_gains_no_write() {
    for frame in FRAMES {
        let function = |operand: &str, written: &str| {
            format!(
                "(param $p i32) (local $saved i32) (local $other i32)
                 {operand} {frame} (block (local.set {written} (call $next))) end call $use"
            )
        };
        for (operand, reason) in [
            ("local.get $p", Some("gains a write")),
            ("i32.const 0 local.tee $p", Some("gains a write")),
            ("local.get $p i64.extend_i32_u i32.wrap_i64", Some("gains a write")),
            ("i32.const 0 local.get $p i32.add", Some("gains a write")),
            ("local.get $p i32.load", None),
        ] {
            assert_for_engines(&function(operand, "$other"), &function(operand, "$p"), reason);
        }
        let waits = function("local.get $p", "$p");
        assert_for_engines(&function("local.get $p local.tee $saved", "$p"), &waits, Some("gains a write"));
        assert_for_engines(
            &function("(block (result i32) local.get $p)", "$p"),
            &waits,
            Some("gains a write"),
        );
        assert_for_engines(&waits, &function("nop local.get $p", "$p"), None);
    }
}

/// Only the stretch around a frame is surveyed at first, and it may start inside other frames.
#[test]
fn a_gained_write_is_found_wherever_its_operand_was_read() {
    let surroundings = [
        ("block call $next br_if 0 end", ""),
        ("block loop call $next br_if 0 end call $next br_if 0", "end"),
        ("call $next if block call $next br_if 0 end else", "end"),
        (
            "block (result i32) block call $next br_if 0 end i32.const 1 call $next br_if 0 call $use",
            "i32.const 2 end call $use",
        ),
        (
            "block (result i31ref) block call $next br_if 0 end ref.null i31 br_on_non_null 0",
            "ref.null i31 end drop",
        ),
        (
            "call $next block call $next local.set $other end call $use",
            "call $next block call $next local.set $other end call $use",
        ),
    ];
    for (before, after) in surroundings {
        for between in ["", "block call $next br_if 0 end", "loop call $next local.tee $other br_if 0 end"] {
            let function = |written: &str| {
                format!(
                    "(param $p i32) (local $other i32) (local $third i32)
                     {before} local.get $p {between} block call $next local.set {written} end call $use {after}"
                )
            };
            assert_for_engines(&function("$other"), &function("$p"), Some("gains a write"));
            assert_for_engines(&function("$other"), &function("$third"), None);
        }
    }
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
    assert_for_engines(&function("i31ref", "else"), &function("i31ref", ""), Some("no `else`"));
    assert_for_engines(&function("i31ref", ""), &function("i31ref", "nop"), None);
    assert_for_engines(&function("(ref i31)", "else"), &function("(ref i31)", ""), None);
}
