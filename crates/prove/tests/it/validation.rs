//! The checker validates as it runs, and must accept exactly the bodies that wasmparser does.

use crate::support::{assemble, obligation, validate};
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
