//! Proves one function of the text format against another.

use wasm_regcompact_prove::{Obligation, ProofFailure, Prover};
use wasmparser::{FuncToValidate, Parser, ValidPayload, Validator, ValidatorResources, WasmFeatures};

const IMPORTED_GLOBALS: u32 = 2;
const DECLARATIONS: &str = r#"
    (import "host" "next" (func $next (result i32)))
    (import "host" "use" (func $use (param i32)))
    (import "host" "use64" (func $use64 (param i64)))
    (import "host" "a" (global $a (mut i32)))
    (import "host" "b" (global $b (mut i32)))
    (global $own (mut i32) (i32.const 0))
    (memory 1)
    (type $bytes (array (mut i8)))
    (tag $stop)"#;

/// The module's declarations and the body of its one function, which is not validated.
pub fn assemble(function: &str) -> (FuncToValidate<ValidatorResources>, Vec<u8>) {
    assemble_with(DECLARATIONS, function)
}

pub fn assemble_with(declarations: &str, function: &str) -> (FuncToValidate<ValidatorResources>, Vec<u8>) {
    let wasm = wat::parse_str(format!("(module {declarations} (func {function}))")).unwrap();
    let mut validator = Validator::new_with_features(WasmFeatures::all());
    let body =
        Parser::new(0).parse_all(&wasm).find_map(|payload| match validator.payload(&payload.unwrap()) {
            Ok(ValidPayload::Func(function, body)) => Some((function, body.as_bytes().to_vec())),
            other => other.map(|_| None).unwrap(),
        });
    body.unwrap()
}

pub fn obligation<'a>(
    function: &'a FuncToValidate<ValidatorResources>,
    original: &'a [u8],
    rewritten: &'a [u8],
) -> Obligation<'a> {
    let (resources, index, type_index) = (&function.resources, function.index, function.ty);
    Obligation { resources, imported_globals: IMPORTED_GLOBALS, index, type_index, original, rewritten }
}

/// Both functions must be valid, and use the same types in the same order.
pub fn prove_with(
    prove: fn(&mut Prover, Obligation<'_>) -> Result<u64, ProofFailure>,
    original: &str,
    rewritten: &str,
) -> Result<u64, String> {
    let ((function, original), (_, rewritten)) = (assemble(original), assemble(rewritten));
    assert!(original != rewritten, "the two bodies are the same");
    for body in [&original, &rewritten] {
        validate(&function, body).unwrap();
    }
    prove(&mut Prover::default(), obligation(&function, &original, &rewritten))
        .map_err(|failure| failure.reason)
}

pub fn validate(function: &FuncToValidate<ValidatorResources>, body: &[u8]) -> wasmparser::Result<()> {
    let FuncToValidate { ref resources, index, ty, features } = *function;
    let mut validator = FuncToValidate { resources, index, ty, features }.into_validator(Default::default());
    validator.validate(&wasmparser::FunctionBody::new(wasmparser::BinaryReader::new(body, 0)))
}

pub fn prove(original: &str, rewritten: &str) -> Result<u64, String> {
    prove_with(Prover::prove, original, rewritten)
}

/// Returns the steps taken.
#[track_caller]
pub fn assert_proved(original: &str, rewritten: &str) -> u64 {
    prove(original, rewritten)
        .unwrap_or_else(|reason| panic!("{reason}:\n{original:.2000}\n{rewritten:.2000}"))
}

#[track_caller]
pub fn assert_refused(original: &str, rewritten: &str, reason: &str) {
    let verdict = prove(original, rewritten);
    assert!(verdict.as_ref().is_err_and(|given| given.contains(reason)), "{verdict:?}");
}

/// The lines for 0 to `count`.
pub fn each(count: usize, mut line: impl FnMut(usize) -> String) -> String {
    (0..count).map(|rank| line(rank) + "\n").collect()
}
