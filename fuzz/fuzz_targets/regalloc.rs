#![no_main]

// Only the tests ask for the fewest registers.
#[expect(dead_code)]
#[path = "../../crates/regalloc/tests/it/fuzzing/mod.rs"]
mod body;

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    body::run(data);
});
