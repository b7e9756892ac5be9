//! Local and label names follow the rewrite.

use crate::module::binary::{WASTEFUL, compact, custom, notes, sized, wasteful_module, with_custom};
use crate::support::{text, wasm};
use wasm_regcompact::NoteKind;

/// The compacted text of a module with `function` and two imports.
fn compacted(function: &str) -> String {
    let imports = r#"(import "env" "get" (func $get (result i32))) (import "env" "put" (func $put (param $value i32)))"#;
    text(&compact(&wasm(&format!("(module {imports} {function})")), |_| {}).wasm)
}

/// Statements that keep `local` in a slot for a while, and read it `reads` times.
fn busy(local: &str, reads: usize) -> String {
    let puts = format!("(call $put (local.get {local}))").repeat(reads);
    format!("(local.set {local} (call $get)) (loop {puts} (br_if 0 (call $get)))")
}

#[test]
fn a_shared_slot_is_named_after_its_busiest_local() {
    let body = busy("$rare", 2) + &busy("$common", 5);
    let output =
        compacted(&format!("(func $f (local $unused f32) (local $rare i32) (local $common i32) {body})"));
    assert!(
        output.contains("(local $common i32)\n") && !output.contains("$rare") && !output.contains("$unused"),
        "{output}"
    );
}

#[test]
fn parameters_and_other_names_stay() {
    let body = busy("$later", 3);
    let output = compacted(&format!(
        "(global $g i32 (i32.const 0)) (func $f (param $first i32) (local $later i32) {body})"
    ));
    for kept in ["(func $f", "(param $first i32)", "(param $value i32)", "(global $g"] {
        assert!(output.contains(kept), "{kept} in {output}");
    }
    assert!(!output.contains("$later"), "{output}");
}

#[test]
fn label_names_stay_on_their_blocks_when_others_are_deleted() {
    let output = compacted(
        "(func (local i32)
            (block $idle (call $put (i32.const 1)))
            (block $exit (loop $again (br_if $exit (call $get)) (br_if $again (call $get))) (call $put (i32.const 2))))",
    );
    assert!(
        output.contains("block $exit") && output.contains("loop $again") && !output.contains("$idle"),
        "{output}"
    );
}

#[test]
fn a_malformed_subsection_costs_a_warning_and_only_itself() {
    let function_names = b"\x01\x04\x01\x00\x01f";
    for broken in [&b"\x02\x02\x05\x00"[..], b"\x02\x7f"] {
        let compacted =
            compact(&with_custom(wasteful_module(), "name", &[function_names, broken].concat()), |_| {});
        assert_eq!(notes(&compacted), [(NoteKind::Malformed, "name")]);
        assert_eq!(custom(&compacted.wasm, "name").unwrap(), function_names);
    }
}

#[test]
fn names_out_of_order_are_sorted_and_kept() {
    let functions = b"\x01\x07\x02\x01\x01g\x00\x01f";
    let locals = b"\x02\x01\x01\x00\x01q\x00\x02\x01\x01x\x00\x01p";
    let section = [&functions[..], b"\x02", &sized(locals)].concat();
    let module = wasm(&format!("(module {WASTEFUL} (func (param i32)))"));
    let compacted = compact(&with_custom(module, "name", &section), |_| {});
    assert_eq!(notes(&compacted), []);
    assert!(compacted.report.functions().map(|function| function.name.as_deref()).eq([Some("f"), Some("g")]));
    let sorted = b"\x02\x0b\x02\x00\x01\x00\x01p\x01\x01\x00\x01q";
    assert_eq!(custom(&compacted.wasm, "name").unwrap(), [&functions[..], sorted].concat());
}
