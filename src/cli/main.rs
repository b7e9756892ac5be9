//! The `wasm-regcompact` command.

fn main() {}
