//! Padded numbers in the code, and sections before it that change its place.

use super::binary::{bodies, compact, custom, refusal, wasteful_module};
use wasm_encoder::{
    CodeSection, CustomSection, FunctionSection, MemorySection, MemoryType, Module, Section, TypeSection,
};
use wasm_regcompact::{Effort, ErrorKind};

/// A module with a memory and one function, which takes an i32.
fn module_with(code: &[u8]) -> Vec<u8> {
    let mut types = TypeSection::new();
    types.ty().function([wasm_encoder::ValType::I32], []);
    let memory =
        MemoryType { minimum: 1, maximum: None, memory64: false, shared: false, page_size_log2: None };
    let mut module = Module::new();
    module.section(&types).section(FunctionSection::new().function(0));
    module.section(MemorySection::new().memory(memory));
    module.section(CodeSection::new().raw(&[&[0], code, &[0x0b]].concat()));
    module.finish()
}

#[test]
fn every_padded_number_gets_its_shortest_form() {
    // Each is followed by a call that takes its result. The constants are 0, -1, 63, 64, -64 and -65.
    let cases: [(&[u8], &[u8]); 10] = [
        (b"\x41\x80\x80\x80\x80\x00", b"\x41\x00"),
        (b"\x41\xff\xff\xff\xff\x7f", b"\x41\x7f"),
        (b"\x41\xbf\x00", b"\x41\x3f"),
        (b"\x41\xc0\x80\x00", b"\x41\xc0\x00"),
        (b"\x41\xc0\x7f", b"\x41\x40"),
        (b"\x41\xbf\xff\x7f", b"\x41\xbf\x7f"),
        (b"\x42\xff\xff\xff\xff\xff\xff\x7f\x50", b"\x42\x7f\x50"),
        (b"\x20\x80\x80\x00", b"\x20\x00"),
        (b"\x20\x00\x28\x02\x80\x81\x80\x80\x00", b"\x20\x00\x28\x02\x80\x01"),
        (b"\x20\x00\x28\x82\x00\x04", b"\x20\x00\x28\x02\x04"),
    ];
    for (padded, shortest) in cases {
        let input = module_with(&[padded, b"\x10\x80\x80\x80\x80\x00"].concat());
        let compacted = compact(&input, |options| options.effort = Effort::Fast);
        assert_eq!(compacted.wasm, module_with(&[shortest, b"\x10\x00"].concat()), "{padded:x?}");
        assert_eq!(compacted.report.totals().padding as usize, input.len() - compacted.wasm.len());
    }
}

#[test]
fn a_number_that_does_not_fit_its_type_is_refused() {
    let cases: [&[u8]; 5] = [
        b"\x41\x80\x80\x80\x80\x08\x1a",
        b"\x41\xff\xff\xff\xff\x77\x1a",
        b"\x41\x80\x80\x80\x80\x80\x00\x1a",
        b"\x20\x80\x80\x80\x80\x10\x1a",
        b"\x20\x00\x2d\x01\x00\x1a",
    ];
    for code in cases {
        assert_eq!(refusal(&module_with(code), |_| {}), ErrorKind::Invalid, "{code:x?}");
    }
}

#[test]
fn the_code_survives_a_section_before_it_that_grows_or_goes() {
    let plain = wasteful_module();
    let expected = compact(&plain, |_| {}).wasm;
    let with_first = |name: &str, data: &[u8]| {
        let mut wasm = plain[..8].to_vec();
        CustomSection { name: name.into(), data: data.into() }.append_to(&mut wasm);
        [&wasm, &plain[8..]].concat()
    };
    let grown = compact(&with_first("producers", &[0]), |options| options.record_producer = true).wasm;
    assert!(custom(&grown, "producers").unwrap().len() > 30);
    assert!(grown.ends_with(&expected[8..]) && bodies(&grown).len() == 1);
    assert_eq!(
        compact(&with_first("signature", &[0; 99]), |options| options.strip_signatures = true).wasm,
        expected
    );
}
