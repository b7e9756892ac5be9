//! The library as a WebAssembly module, which the npm package calls its engine. `scripts/build-js` builds it.
//!
//! It only passes named byte strings between `npm/src/api/engine.ts` and the library's `requests`. Every call
//! from JavaScript gets a new instance, so that a trap spoils no later call and the memory of a large module
//! is given back. wasm-bindgen's glue holds on to one instance, so these imports replace it.

#![expect(unsafe_code, reason = "safe Rust cannot call an import")]

use wasm_regcompact::requests::{Host, answer};

#[link(wasm_import_module = "host")]
unsafe extern "C" {
    /// The size of an input, or -1 if it was not given.
    fn input_size(name: *const u8, name_size: usize) -> isize;
    /// Copies that many bytes to `destination`.
    fn read_input(name: *const u8, name_size: usize, destination: *mut u8);
    fn write_output(name: *const u8, name_size: usize, bytes: *const u8, size: usize);
}

fn take_input(name: &str) -> Option<Vec<u8>> {
    // SAFETY: the host only reads the name.
    let size = unsafe { input_size(name.as_ptr(), name.len()) };
    let mut bytes = vec![0; usize::try_from(size).ok()?];
    // SAFETY: the host writes as many bytes as it has just announced.
    unsafe { read_input(name.as_ptr(), name.len(), bytes.as_mut_ptr()) };
    Some(bytes)
}

fn send_output(name: &str, bytes: &[u8]) {
    // SAFETY: the host only reads the two slices, and copies them before it returns.
    unsafe { write_output(name.as_ptr(), name.len(), bytes.as_ptr(), bytes.len()) }
}

#[unsafe(no_mangle)]
extern "C" fn run() {
    // A panic ends in a trap, which carries no message.
    std::panic::set_hook(Box::new(|panic| send_output("panic", panic.to_string().as_bytes())));
    answer(&mut Host { take_input: &mut take_input, send_output })
        .expect("the package writes valid requests");
}
