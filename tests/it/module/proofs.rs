//! What `prove` asks of two files, apart from their bodies.

use super::binary::{bodies, instructions, with_custom};
use crate::support::wasm;
use wasm_regcompact::{ErrorKind, prove};

fn storing(declarations: &str, value: &str) -> String {
    format!(
        "(module (memory 1) {declarations} (func) (func $store (param i32) (local i32) {value} i32.const 0 i32.store))"
    )
}

#[test]
fn counts_proved_and_identical_functions_and_ignores_custom_sections() {
    let original = wasm(&storing("", "local.get 0 local.set 1 local.get 1"));
    let proof = prove(&original, &with_custom(wasm(&storing("", "local.get 0")), "extra", b"")).unwrap();
    assert_eq!((proof.proved, proof.identical), (1, 1));
}

#[test]
fn a_wrong_body_is_given_with_both_file_offsets() {
    let (original, wrong) = (wasm(&storing("", "nop local.get 0")), wasm(&storing("", "local.get 1")));
    let error = prove(&original, &wrong).unwrap_err();
    assert_eq!((error.kind(), error.function()), (ErrorKind::Unproved, Some(1)));
    let starts_instruction =
        |wasm, offset| instructions(&bodies(wasm)[1]).iter().any(|&(_, start)| Some(start) == offset);
    assert!(starts_instruction(&original, error.offset()), "{error}");
    assert!(starts_instruction(&wrong, error.rewritten_offset()), "{error}");
}

#[test]
fn every_other_standard_section_must_be_the_same() {
    let with = |declarations| wasm(&storing(declarations, "local.get 0"));
    let (original, changed) = (with(r#"(data (i32.const 0) "abc")"#), with(r#"(data (i32.const 0) "aXc")"#));
    let error = prove(&original, &changed).unwrap_err();
    assert_eq!((error.kind(), error.message()), (ErrorKind::Different, "the data section differs"));
    assert_eq!((original[error.offset().unwrap()], changed[error.rewritten_offset().unwrap()]), (b'b', b'X'));

    for other in [with(""), with("(start 0)"), wasm("(module)"), wasm("(component)")] {
        assert_eq!(prove(&original, &other).unwrap_err().kind(), ErrorKind::Different);
        assert_eq!(prove(&other, &original).unwrap_err().kind(), ErrorKind::Different);
    }
}

#[test]
fn invalid_files_are_not_proved_even_against_themselves() {
    let (valid, invalid) = (wasm(&storing("", "local.get 0")), wasm(&storing("", "local.get 7")));
    assert_eq!(prove(&invalid, &invalid).unwrap_err().kind(), ErrorKind::Invalid);
    assert!(prove(&valid, &invalid).is_err());

    let error = prove(&valid, &valid[..20]).unwrap_err();
    assert_eq!(
        (error.kind(), error.offset(), error.rewritten_offset().is_some()),
        (ErrorKind::Invalid, None, true)
    );
}
