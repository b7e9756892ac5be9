//! The decoder reads and types common instructions by short ways, and must accept exactly what wasmparser does.

use super::binary::options;
use crate::support::wasm;
use wasm_encoder::{CodeSection, Section};
use wasm_regcompact::{Effort, ErrorKind};
use wasmparser::{Validator, WasmFeatures};

/// All of a module but its code. Its function has a parameter of each number type.
fn declarations(memory: &str, sharing: [&str; 2]) -> Vec<u8> {
    let [open, close] = sharing;
    let mut module = wasm(&format!(
        r#"(module (type $own {open} (func (param i32 i64 f32 f64)) {close})
             (import "" "" (func (param i32 i32) (result i32)))
             (import "" "" (func (param i32) (result i64)))
             (import "" "" (func (param i64)))
             (global i32 (i32.const 0)) (global (mut i32) (i32.const 0)) (global (mut i64) (i64.const 0))
             {memory} (func (type $own)))"#
    ));
    let empty_code = b"\x0a\x04\x01\x02\x00\x0b";
    module.truncate(module.windows(empty_code.len()).position(|bytes| bytes == empty_code).unwrap());
    module
}

/// Returns whether the code is valid.
fn assert_same_verdict(declarations: &[u8], code: &[u8]) -> bool {
    let mut module = declarations.to_vec();
    CodeSection::new().raw(&[&[0], code, &[0x0b]].concat()).append_to(&mut module);
    let expected = Validator::new_with_features(WasmFeatures::all()).validate_all(&module).err();
    let error = wasm_regcompact::compact(&module, &options(|options| options.effort = Effort::Fast)).err();
    assert_eq!(
        error.as_ref().map(|error| (error.kind(), error.message())),
        expected.as_ref().map(|error| (ErrorKind::Invalid, error.message())),
        "{code:02x?}"
    );
    error.is_none()
}

#[test]
fn each_numeric_operator_and_access_is_typed_as_wasmparser_types_it() {
    let declarations = declarations("(memory 1)", ["", ""]);
    let accesses = (0x28..=0x3e).flat_map(|opcode| (0..5).map(move |align| vec![opcode, align, 0]));
    let mut valid = 0;
    for instruction in (0x45..=0xc4).map(|opcode| vec![opcode]).chain(accesses) {
        // The operands are gets of parameters, and the result, if it is used, is set to one.
        let operands =
            (0..4).flat_map(|ty| [vec![0x20, ty], vec![0x20, ty, 0x20, ty], vec![0x20, 0, 0x20, ty]]);
        for operands in operands {
            for result in [&[][..], &[0x21, 0], &[0x21, 1], &[0x21, 2], &[0x21, 3]] {
                let code = [&operands[..], &instruction, result].concat();
                valid += usize::from(assert_same_verdict(&declarations, &code));
            }
        }
    }
    assert!(valid > 200, "only {valid} were valid");
}

#[test]
fn operands_are_typed_across_frames_calls_and_memories() {
    // Gets, a padded constant, writes, arithmetic, accesses, globals, calls, and then frames and branches.
    #[rustfmt::skip]
    const INSTRUCTIONS: [&[u8]; 35] = [
        b"\x20\x00", b"\x20\x00", b"\x20\x01", b"\x20\x04", b"\x41\x81\x80\x00", b"\x41\x01",
        b"\x21\x00", b"\x21\x01", b"\x22\x00", b"\x1a", b"\x1b", b"\x45", b"\x6a", b"\x28\x02\x00", b"\x36\x02\x00",
        b"\x42\x01", b"\xa7", b"\x23\x00", b"\x23\x02", b"\x23\x03", b"\x24\x00", b"\x24\x01", b"\x24\x02",
        b"\x10\x00", b"\x10\x01", b"\x10\x02", b"\x10\x04",
        b"\x02\x40", b"\x02\x7f", b"\x03\x40", b"\x04\x40", b"\x0b", b"\x0d\x00", b"\x0d\x01", b"\x0c\x00",
    ];
    let (plain, shared) = (["", ""], ["(shared", ")"]);
    let mut random = fastrand::Rng::with_seed(1);
    for (memory, sharing) in
        [("(memory 1)", plain), ("(memory i64 1)", plain), ("", plain), ("(memory 1)", shared)]
    {
        let (declarations, mut valid) = (declarations(memory, sharing), 0);
        for _ in 0..100 {
            // It grows by each instruction that leaves it valid once its frames end in `unreachable`.
            let (mut code, mut depth) = (Vec::new(), 0usize);
            for _ in 0..20 {
                let next = INSTRUCTIONS[random.usize(..INSTRUCTIONS.len())];
                let next_depth = (depth + usize::from(matches!(next[0], 2..=4)))
                    .saturating_sub(usize::from(next == [0x0b]));
                if assert_same_verdict(
                    &declarations,
                    &[&code, next, &[0, 0x0b].repeat(next_depth), &[0]].concat(),
                ) {
                    code.extend(next);
                    (depth, valid) = (next_depth, valid + 1);
                }
            }
        }
        assert!((500..1500).contains(&valid), "{valid} of 2,000 were valid");
    }
}

#[test]
fn a_tall_stack_keeps_the_type_of_each_integer() {
    let (declarations, mut random) = (declarations("", ["", ""]), fastrand::Rng::with_seed(1));
    for height in [1, 30, 31, 32, 33, 63, 64, 65, 70] {
        let locals: Vec<_> = (0..height).map(|_| random.u8(..2)).collect();
        for wrong in 0..=height {
            let gets = locals.iter().flat_map(|&local| [0x20, local]);
            let sets = locals
                .iter()
                .enumerate()
                .rev()
                .flat_map(|(rank, &local)| [0x21, local ^ u8::from(rank == wrong)]);
            assert_eq!(
                assert_same_verdict(&declarations, &gets.chain(sets).collect::<Vec<_>>()),
                wrong == height
            );
        }
    }
}
