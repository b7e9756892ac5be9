//! Custom sections that are copied, recomputed, dropped or refused.

use super::binary::{
    WASTEFUL, bodies, compact, custom, custom_sections, notes, refusal, sized, wasteful_module, with_custom,
};
use crate::support::{text, wasm};
use wasm_regcompact::{ErrorKind, NoteKind};

#[test]
fn other_sections_stay_in_place_and_unknown_ones_are_named() {
    let input = wasm(&format!(
        r#"(module (@custom "dylink.0" (before first) "") {WASTEFUL}
            (@custom "mine\07" (before code) "abc") (@custom "target_features" "\00"))"#
    ));
    let compacted = compact(&input, |_| {});
    let code = compacted.report.modules[0].input_code.clone();
    assert_eq!(compacted.wasm[..code.start - 1], input[..code.start - 1]);
    assert!(compacted.wasm.ends_with(&input[code.end..]));
    assert_eq!(notes(&compacted), [(NoteKind::Unknown, "mine\u{7}")]);
    assert_eq!(compacted.report.notes[0].to_string(), r"section `mine\u{7}` is unknown, and was copied");
}

#[test]
fn branch_hints_follow_their_branches_and_go_with_them() {
    let input = wasm(
        r#"(module (import "env" "f" (func $f (result i32)))
            (func (local i64 i32)
                (local.set 1 (call $f))
                (@metadata.code.branch_hint "\01") (if (local.get 1) (then (drop (call $f))))
                (loop (local.set 1 (call $f)) (@metadata.code.branch_hint "\00") (br_if 0 (local.get 1)))
                return
                (@metadata.code.branch_hint "\01") (br_if 0 (call $f))))"#,
    );
    let output = text(&compact(&input, |_| {}).wasm);
    let hinted: Vec<_> = output
        .split("branch_hint ")
        .skip(1)
        .map(|rest| rest.split_whitespace().take(2).collect::<String>())
        .collect();
    assert_eq!(hinted, [r#""\01")if"#, r#""\00")br_if"#], "{output}");
}

#[test]
fn annotations_on_whole_functions_stay_and_unknown_or_malformed_ones_go() {
    let on_function = b"\x01\x00\x01\x00\x01\x7f";
    let input = with_custom(wasteful_module(), "binaryen.inline", on_function);
    let input = with_custom(input, "metadata.code.mystery", on_function);
    let input = with_custom(input, "metadata.code.branch_hint", b"\x01\x00\x01\x7f\x01\x01");
    let compacted = compact(&input, |_| {});
    assert_eq!(custom_sections(&compacted.wasm), [("binaryen.inline", &on_function[..])]);
    let expected =
        [(NoteKind::Dropped, "metadata.code.mystery"), (NoteKind::Malformed, "metadata.code.branch_hint")];
    assert_eq!(notes(&compacted), expected);
    assert!(compacted.report.notes.iter().all(|note| note.is_warning()));
}

#[test]
fn object_files_are_refused_and_relocations_are_stripped_only_on_request() {
    let for_linker = |wasm| with_custom(with_custom(wasm, "linking", b"\x02"), "reloc.CODE", b"\x03\x00");
    let object =
        for_linker(wasm(&format!(r#"(module (import "env" "__linear_memory" (memory 0)) {WASTEFUL})"#)));
    assert_eq!(refusal(&object, |options| options.strip_relocations = true), ErrorKind::ObjectFile);

    let linked = for_linker(wasteful_module());
    assert_eq!(refusal(&linked, |_| {}), ErrorKind::Relocations);
    let stripped = compact(&linked, |options| options.strip_relocations = true);
    assert_eq!(notes(&stripped), [(NoteKind::Stripped, "linking"), (NoteKind::Stripped, "reloc.CODE")]);
    assert_eq!(custom_sections(&stripped.wasm), []);
}

#[test]
fn signatures_are_stripped_only_on_request() {
    for unsigned in [wasteful_module(), wasm(&format!("(component (core module {WASTEFUL}))"))] {
        let signed = with_custom(unsigned, "signature", b"\x01");
        assert_eq!(refusal(&signed, |options| options.strip_debug = true), ErrorKind::Signed);
        let stripped = compact(&signed, |options| options.strip_signatures = true);
        assert_eq!(notes(&stripped), [(NoteKind::Stripped, "signature")]);
        assert_eq!(custom_sections(&stripped.wasm), []);
    }
}

#[test]
fn the_build_id_is_new_for_new_code_and_keeps_its_length() {
    let new_id = |id: [u8; 16]| {
        let output = compact(&with_custom(wasteful_module(), "build_id", &sized(id)), |_| {}).wasm;
        custom(&output, "build_id").unwrap().to_vec()
    };
    assert_eq!((new_id([1; 16]).len(), new_id([1; 16])[0]), (17, 16));
    assert_ne!(new_id([1; 16]), sized([1; 16]));
    assert_ne!(new_id([1; 16]), new_id([2; 16]));
}

#[test]
fn a_bare_or_long_build_id_keeps_its_length() {
    for old in [vec![3; 16], vec![90; 16], vec![0xff; 16], sized([7; 64])] {
        let output = compact(&with_custom(wasteful_module(), "build_id", &old), |_| {}).wasm;
        let new = custom(&output, "build_id").unwrap();
        assert!(new.len() == old.len() && new != old, "{old:?} became {new:?}");
    }
}

#[test]
fn compilation_hints_follow_the_code_and_a_frequency_is_handed_on() {
    let plain = wasm(
        "(module (type (func)) (table 1 funcref)
            (func (param i32) (local i32) nop local.get 0 local.set 1 local.get 1 call_indirect (type 0)))",
    );
    let hint = |offset: u8| [1, 0, 1, offset, 1, 38];
    // The function itself, the call, and the `nop`, each before and after.
    let hints = [
        ("compilation_priority", 0, 0),
        ("call_targets", 10, 3),
        ("instr_freq", 10, 3),
        ("instr_freq", 3, 1),
    ];
    for (kind, old, new) in hints {
        let name = format!("metadata.code.{kind}");
        let compacted =
            compact(&with_custom(plain.clone(), &name, &hint(old)), |options| options.replaces_input = true);
        assert_eq!(custom(&compacted.wasm, &name), Some(&hint(new)[..]), "{kind}");
    }
}

#[test]
fn the_tables_of_teavm_are_stripped_only_on_request() {
    for name in ["teavm_line", "teavm_var"] {
        let input = with_custom(wasteful_module(), name, b"\x04\x20");
        assert_eq!(refusal(&input, |_| {}), ErrorKind::DebugDataLoss);
        assert_eq!(
            notes(&compact(&input, |options| options.strip_debug = true)),
            [(NoteKind::Stripped, name)]
        );
    }
}

#[test]
fn the_producer_is_recorded_once_and_only_on_request() {
    let ours = format!(r#"(processed-by "wasm-regcompact" "{}")"#, env!("CARGO_PKG_VERSION"));
    let input =
        wasm(&format!(r#"(module {WASTEFUL} (@producers (language "C" "17") (processed-by "clang" "20")))"#));
    assert!(!text(&compact(&input, |_| {}).wasm).contains(&ours));

    let record = |wasm: &[u8]| compact(wasm, |options| options.record_producer = true).wasm;
    let twice = text(&record(&record(&input)));
    assert_eq!(twice.matches(&ours).count(), 1);
    assert!(twice.contains(r#"(language "C" "17")"#) && twice.contains(r#"(processed-by "clang" "20")"#));

    let added = record(&with_custom(wasteful_module(), "target_features", b"\x00"));
    let order: Vec<_> = custom_sections(&added).into_iter().map(|section| section.0).collect();
    assert_eq!((order, bodies(&added).len()), (vec!["producers", "target_features"], 1));
}
