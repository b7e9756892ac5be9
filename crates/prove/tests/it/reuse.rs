//! A prover keeps its buffers from one function to the next, and no verdict may depend on them.

use crate::support::{assemble, obligation};
use wasm_regcompact_prove::Prover;

fn verdict(prover: &mut Prover, original: &str, rewritten: &str) -> Result<u64, String> {
    let ((function, original), (_, rewritten)) = (assemble(original), assemble(rewritten));
    prover.prove(obligation(&function, &original, &rewritten)).map_err(|failure| failure.reason)
}

/// An access to an array shares its opcode with an access to memory, and has one more operand.
#[test]
fn an_access_to_an_array_does_not_change_later_accesses_to_memory() {
    let vector = "v128.const i64x2 0 0";
    for (operands, access, lane, rest) in [
        ("", "v128.load", "", "drop"),
        ("", "v128.load32_zero", "", "drop"),
        (vector, "v128.load8_lane", "0", "drop"),
        (vector, "v128.store", "", ""),
        (vector, "v128.store8_lane", "0", ""),
    ] {
        let code = |target: &str| format!("i32.const 0 {operands} {access} {target} {lane} {rest}");
        let mut prover = Prover::default();
        let of_array = format!("ref.null $bytes {}", code("(type $bytes)"));
        let unknown = verdict(&mut prover, &of_array, &of_array);
        assert_eq!(unknown, Err("the proof does not know this operator".to_owned()), "{access}");

        // If the access took one operand too many, local 2 would seem to get parameter 0.
        let using = |local: u32| {
            format!(
                "(param i32 i32) (local i32) local.get 0 local.get 1 {}
                 local.set 2 local.get {local} call $use return",
                code("")
            )
        };
        let wrong = verdict(&mut prover, &using(2), &using(0));
        assert_eq!(wrong, Err("operand 1 may differ".to_owned()), "{access}");
        let right = verdict(&mut prover, &using(2), &using(1));
        assert!(right.is_ok(), "{access}: {right:?}");
    }
}
