//! The checker validates as it runs, and must accept exactly the bodies that wasmparser does.

use crate::support::{assemble, assemble_with, obligation, validate};
use wasm_regcompact_prove::Prover;

#[test]
fn damaged_bodies_are_invalid_exactly_when_wasmparser_says_so() {
    let (function, original) = assemble(
        "(param i32 i64) (result i32) (local f32 (ref i31) v128)
         (local.set 3 (ref.i31 (i32.const 1234567)))
         (block (result i32)
           (i64.store offset=300 (local.get 0) (i64.add (local.get 1) (i64.const -70000)))
           (br_if 0 (i31.get_s (local.get 3)) (i32.load8_u (i32.wrap_i64 (local.tee 1 (i64.const 5)))))
           (loop (try_table (catch $stop 0) (call $use (i32.add (global.get $a) (i32.const 1)))))
           (local.set 4 (f32x4.splat (f32.neg (local.get 2))))
           (br_table 0 1 (local.get 0)))
         (local.tee 0)",
    );
    let (mut random, mut prover, mut valid) = (fastrand::Rng::with_seed(1), Prover::default(), 0);
    for _ in 0..30_000 {
        let mut damaged = original.clone();
        let place = random.usize(..damaged.len());
        match random.u8(..8) {
            0 => damaged.truncate(place),
            1 => _ = damaged.remove(place),
            2 => damaged.insert(place + 1, random.u8(..)),
            3 => damaged
                .splice(place..=place, [original[place] | 0x80, 0x80, 0x80, 0x80, random.u8(..32)])
                .for_each(drop),
            _ => damaged[place] = random.u8(..),
        }
        let reason =
            prover.prove(obligation(&function, &original, &damaged)).err().map(|failure| failure.reason);
        let is_valid = validate(&function, &damaged).is_ok();
        // An unknown operator stops the run before the rest is validated.
        if !reason.as_ref().is_some_and(|reason| reason.contains("does not know")) {
            let says_invalid = reason.as_ref().is_some_and(|reason| reason.contains("not valid"));
            assert_eq!(says_invalid, !is_valid, "{damaged:02x?}: {reason:?}");
        }
        valid += usize::from(is_valid);
    }
    assert!(valid > 1000, "only {valid} were valid");
}

/// The inner loop lets one operator stand for all of its type, and gives each access its width.
#[test]
fn each_numeric_operator_and_access_is_typed_as_wasmparser_types_it() {
    let (function, original) = assemble("(param i32 i64 f32 f64)");
    let accesses = (0x28..=0x3e).flat_map(|opcode| (0..5).map(move |align| vec![opcode, align, 0]));
    let (mut prover, mut valid) = (Prover::default(), 0);
    for instruction in (0x45..=0xc4).map(|opcode| vec![opcode]).chain(accesses) {
        // Each of two operands and the result is a get or a set of one parameter, or is left out.
        for choice in 0..125 {
            let access = |opcode: u8, local: u8| if local < 4 { vec![opcode, local] } else { Vec::new() };
            let [first, second, result] =
                [access(0x20, choice % 5), access(0x20, choice / 5 % 5), access(0x21, choice / 25)];
            let body = [&[0], &first[..], &second, &instruction, &result, &[0x0b]].concat();
            let verdict = prover.prove(obligation(&function, &original, &body));
            let says_valid = !verdict.is_err_and(|failure| failure.reason.contains("not valid"));
            assert_eq!(says_valid, validate(&function, &body).is_ok(), "{body:02x?}");
            valid += usize::from(says_valid);
        }
    }
    assert!(valid > 200, "only {valid} were valid");
}

/// wasmparser is not shown most instructions on integers. Each of these has enough operands, and is wrong otherwise.
#[test]
fn typing_integers_apart_hides_no_invalid_instruction() {
    const CALLEES: &str = r#"(import "" "" (func $narrow (param i32) (result i32)))
        (import "" "" (func $takes_wide (param i64))) (import "" "" (func $gives_wide (param i32) (result i64)))"#;
    let (plain, memory) = ("(func (param i32 i64))", "(memory 1)");
    let (shared, globals) =
        ("(shared (func (param i32 i64)))", "(global i32 (i32.const 0)) (global (mut i64) (i64.const 0))");
    let cases = [
        (plain, globals, "i32.const 0 global.set 0"),
        (plain, globals, "i32.const 0 global.set 1"),
        (plain, globals, "global.get 1 local.set 0"),
        (plain, globals, "global.get 2 drop"),
        (shared, globals, "global.get 1 drop"),
        (shared, globals, "i64.const 0 global.set 1"),
        (plain, memory, "local.get 0 local.get 1 local.get 0 select drop"),
        (plain, memory, "local.get 0 local.get 0 local.get 1 select drop"),
        (plain, memory, "local.get 1 br_if 0"),
        (plain, memory, "local.get 0 local.set 1"),
        (plain, memory, "local.get 0 local.set 2"),
        (plain, memory, "local.get 0 local.tee 1 drop"),
        (plain, memory, "local.get 1 i32.const 1 i32.add drop"),
        (plain, memory, "i32.const 1 local.get 1 i32.add drop"),
        (plain, memory, "i32.const 1"),
        (plain, memory, "i32.const 1 block drop end"),
        (plain, memory, "i32.const 1 loop i32.eqz end drop"),
        (plain, memory, "block i32.const 1 end drop"),
        (plain, memory, "block (result i32) i32.const 1 br_if 0 i32.const 2 end drop"),
        (plain, memory, "i32.const 1 br_if 1"),
        (plain, memory, "i32.const 0 i32.load align=8 drop"),
        (plain, memory, "i32.const 0 i64.load local.set 0"),
        (plain, memory, "i32.const 0 i32.const 0 f32.store"),
        (plain, "(memory i64 1)", "i32.const 0 i32.load drop"),
        (plain, "", "i32.const 0 i32.const 0 i32.store"),
        (plain, memory, "i32.const 0 call $takes_wide"),
        (plain, memory, "i32.const 0 call $gives_wide local.set 0"),
        (plain, memory, "i32.const 0 call 9"),
        (shared, memory, "i32.const 0 call $narrow drop"),
    ];
    for (ty, memory, code) in cases {
        let declarations = format!("(type $own {ty}) {CALLEES} {memory}");
        let [(function, original), (_, invalid)] =
            ["", code].map(|code| assemble_with(&declarations, &format!("(type $own) {code}")));
        let expected = validate(&function, &invalid).unwrap_err();
        let failure = Prover::default().prove(obligation(&function, &original, &invalid)).unwrap_err();
        assert_eq!(failure.reason, format!("it is not valid: {}", expected.message()), "{code}");
    }
}

#[test]
fn a_tall_stack_keeps_the_type_of_each_integer() {
    let (function, original) = assemble("(param i32 i64)");
    let (mut random, mut prover) = (fastrand::Rng::with_seed(1), Prover::default());
    for height in 1..80 {
        let locals: Vec<_> = (0..height).map(|_| random.u8(..2)).collect();
        for wrong in 0..=height {
            let gets = locals.iter().flat_map(|&local| [0x20, local]);
            let sets = locals
                .iter()
                .enumerate()
                .rev()
                .flat_map(|(rank, &local)| [0x21, local ^ u8::from(rank == wrong)]);
            let body: Vec<_> = [0].into_iter().chain(gets).chain(sets).chain([0x0b]).collect();
            assert_eq!(
                prover.prove(obligation(&function, &original, &body)).is_ok(),
                wrong == height,
                "{body:02x?}"
            );
        }
    }
}
