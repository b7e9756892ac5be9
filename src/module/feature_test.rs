//! Spares the modules that exist only for an engine to validate.
//!
//! ```text
//! (func v128.const i64x2 0 0  drop)        without its dead code, an engine with no SIMD would pass the test
//! ```

use crate::function::Function;
use wasmparser::{BinaryReader, FuncToValidate, FunctionBody, Parser, Payload, WasmFeatures};

/// A test for a feature is a few instructions, and exports nothing. A larger module without exports runs from its start.
const LARGEST_FEATURE_TEST: usize = 1024;

/// Whether a file is tiny and exports nothing.
pub(crate) fn may_test_features(wasm: &[u8]) -> bool {
    let mut payloads = Parser::new(0).parse_all(wasm).map_while(Result::ok);
    wasm.len() <= LARGEST_FEATURE_TEST
        && !payloads.any(|payload| matches!(payload, Payload::ExportSection(_)))
}

/// Whether an engine that lacks some feature would refuse the old body and accept the new.
pub(super) fn loses_a_feature(old: Function<'_>, new: &[u8]) -> bool {
    let Function { resources, index, type_index: ty, .. } = old;
    // wasmparser also has flags for parts of Wasm 1.0, such as floats, which every engine has.
    (WasmFeatures::all() - WasmFeatures::WASM1).iter().any(|feature| {
        let is_valid = |body| {
            let function = FuncToValidate { resources, index, ty, features: WasmFeatures::all() - feature };
            function
                .into_validator(Default::default())
                .validate(&FunctionBody::new(BinaryReader::new(body, 0)))
                .is_ok()
        };
        !is_valid(old.body) && is_valid(new)
    })
}
