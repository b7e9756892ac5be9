#![no_main]

libfuzzer_sys::fuzz_target!(init: wasm_regcompact_fuzz::init(), |data: &[u8]| {
    wasm_regcompact_fuzz::bodies::interpreted(data);
});
