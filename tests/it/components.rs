//! Each core module of a component is compacted, with its own debug data, and the rest is copied.

use crate::module::binary::{WASTEFUL, compact, refusal, sized, wasteful_module, with_custom};
use crate::support::{fixture, text, wasm};
use wasm_regcompact::{Effort, ErrorKind, core_modules, prove};

const CORE_MODULE: u8 = 1;
const COMPONENT: u8 = 4;

fn component(sections: &[(u8, &[u8])]) -> Vec<u8> {
    let mut output = wasm("(component)");
    for (id, contents) in sections {
        output.push(*id);
        output.extend(sized(contents));
    }
    output
}

/// The three modules at different depths, among custom sections.
fn nest([first, second, third]: &[Vec<u8>; 3]) -> Vec<u8> {
    let inner = with_custom(component(&[(CORE_MODULE, second)]), "note", b"kept");
    let middle = component(&[(COMPONENT, &inner), (CORE_MODULE, third)]);
    component(&[(CORE_MODULE, first), (0, b"\x01x"), (COMPONENT, &middle)])
}

#[test]
fn nested_modules_come_out_as_they_do_alone_with_their_own_dwarf() {
    let modules =
        [wasteful_module(), std::fs::read(fixture("debug/ledger-O2-dwarf5.wasm")).unwrap(), wasm("(module)")];
    // A search would let each module affect the others.
    let unsearched = |wasm: &[u8]| compact(wasm, |options| options.effort = Effort::Fast).wasm;
    assert_eq!(unsearched(&nest(&modules)), nest(&modules.each_ref().map(|module| unsearched(module))));

    let compacted = compact(&nest(&modules), |_| {});
    let found = core_modules(&compacted.wasm).unwrap().into_iter().map(|module| module.code);
    assert!(found.eq(compacted.report.modules.iter().map(|module| module.output_code.clone())));
    assert!(compacted.report.component && compacted.report.modules.len() == 3);
}

#[test]
fn instances_and_lifted_functions_are_kept() {
    let input = wasm(&format!(
        r#"(component (core module $m {WASTEFUL}) (core instance $i (instantiate $m))
            (func (export "double") (param "n" u32) (result u32) (canon lift (core func $i "double"))))"#
    ));
    let output = compact(&input, |_| {}).wasm;
    let after_module = |wasm: &[u8]| wasm[core_modules(wasm).unwrap()[0].range.end..].to_vec();
    assert_eq!(after_module(&output), after_module(&input));
    assert!(output.len() < input.len());

    let renamed = wasm(&text(&output).replace(r#""n" u32"#, r#""m" u32"#));
    assert_eq!(prove(&input, &renamed).unwrap_err().kind(), ErrorKind::Different);
}

#[test]
fn only_the_core_modules_are_validated() {
    // wasmtime 48 loads these imports, and wasmparser takes their names for the same.
    let with = |module: &[u8]| {
        component(&[
            (7, b"\x01\x40\0\x01\0"),
            (10, b"\x02\0\x03a-b\x01\0\0\x02ab\x01\0"),
            (CORE_MODULE, module),
        ])
    };
    let output = wasm_regcompact::compact(&with(&wasteful_module()), &Default::default()).unwrap().wasm;
    assert_eq!(output, with(&compact(&wasteful_module(), |_| {}).wasm));
}

#[test]
fn a_link_in_a_component_is_dropped_openly_and_never_in_place() {
    let link = |wasm| with_custom(wasm, "sourceMappingURL", &sized("app.map"));
    let plain = component(&[(CORE_MODULE, &wasteful_module())]);
    for input in [link(plain.clone()), component(&[(CORE_MODULE, &link(wasteful_module()))])] {
        let compacted = compact(&input, |_| {});
        assert!(compacted.wasm == compact(&plain, |_| {}).wasm && compacted.report.notes[0].is_warning());
        let kind = refusal(&input, |options| options.replaces_input = true);
        assert!(matches!(kind, ErrorKind::DebugDataLoss | ErrorKind::SourceMapMissing));
    }
}

#[test]
fn errors_name_the_core_module() {
    let returning = |value| {
        let module = wasm(&format!("(module (func (result i32) {value}))"));
        nest(&[wasteful_module(), wasteful_module(), module])
    };
    let invalid = wasm_regcompact::compact(&returning("nop"), &Default::default()).unwrap_err();
    assert!(invalid.to_string().starts_with("core module 2: function 0: "), "{invalid}");
    let wrong = prove(&returning("i32.const 1"), &returning("i32.const 2")).unwrap_err();
    assert_eq!((wrong.kind(), wrong.module(), wrong.function()), (ErrorKind::Unproved, Some(2), Some(0)));
}

#[test]
fn files_beside_a_component_are_refused() {
    let input = component(&[(CORE_MODULE, &wasteful_module())]);
    assert_eq!(
        refusal(&input, |options| options.source_map = Some(br#"{"mappings":""}"#.to_vec())),
        ErrorKind::SourceMap
    );
    assert_eq!(
        refusal(&input, |options| options.external_debug_info = Some(Vec::new())),
        ErrorKind::ExternalDebugInfo
    );
}

#[test]
fn nesting_past_the_limit_is_refused() {
    let nested = |depth| (1..depth).fold(component(&[]), |inner, _| component(&[(COMPONENT, &inner)]));
    assert_eq!(compact(&nested(1_000), |_| {}).wasm, nested(1_000));
    assert_eq!(refusal(&nested(1_001), |_| {}), ErrorKind::TooLarge);
}
