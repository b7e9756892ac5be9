//! Bodies of the same bytes share one rewrite and one proof, but only where those bytes mean the same.

use super::binary::{bodies, compact, options, refusal};
use crate::support::wasm;
use wasm_regcompact::{Effort, ErrorKind, FunctionCompactor, FunctionReport};

const CODE: &str =
    "(local i32 i32) (local.set 1 (call $next)) (local.set 2 (call $next)) (call $use (local.get 1))
    (call $use (local.get 2)) (call $use (local.get 1))";
const IMPORTS: &str = r#"(import "" "" (func $next (result i32))) (import "" "" (func $use (param i32)))"#;

#[test]
fn each_duplicate_comes_out_as_it_does_alone() {
    // Only an i32 parameter has a slot to offer.
    let functions = ["i32", "i64", "i32", "i64", "i32"].map(|ty| format!("(func (param {ty}) {CODE})"));
    let input = wasm(&format!("(module {IMPORTS} {})", functions.concat()));
    let compacted = compact(&input, |options| options.effort = Effort::Fast);
    let mut compactor =
        FunctionCompactor::new(&input, &options(|options| options.effort = Effort::Fast)).unwrap();
    let alone =
        (2..).zip(bodies(&input)).map(|(index, old)| compactor.compact(index, old.as_bytes()).unwrap());
    let alone: Vec<(Vec<u8>, FunctionReport)> =
        alone.map(|function| (function.body, function.report)).collect();
    let together = bodies(&compacted.wasm).into_iter().zip(compacted.report.functions());
    assert_eq!(
        together.map(|(body, report)| (body.as_bytes().to_vec(), report.clone())).collect::<Vec<_>>(),
        alone
    );
    assert_ne!(alone[0].0, alone[1].0);
}

#[test]
fn the_same_bytes_are_validated_for_each_type_and_module() {
    let function = |ty| format!("(func (param {ty}) (local f32) (drop (i32.eqz (local.get 0))))");
    let (valid, invalid) = (function("i32"), function("i64"));
    for text in [
        format!("(module {valid} {invalid})"),
        format!("(component (core module {valid}) (core module {invalid}))"),
    ] {
        assert_eq!(refusal(&wasm(&text), |_| {}), ErrorKind::Invalid, "{text}");
    }
}

#[test]
fn a_duplicate_keeps_the_names_of_its_locals() {
    let named = CODE.replace("(local i32 i32)", "(local $first i32) (local $second i32)");
    let input = wasm(&format!("(module {IMPORTS} (func (param i64) {CODE}) (func (param i64) {named}))"));
    let text = crate::support::text(&compact(&input, |_| {}).wasm);
    assert!(text.contains("(local $first i32)") && text.contains("(local $second i32)"), "{text}");
}
