//! Measures the allocator beside regalloc2, how it scales, and how long each reuse order leaves a
//! register free.
//!
//! ```sh
//! cargo bench -p wasm-regcompact-regalloc [-- peer | -- scaling]
//! ```
//!
//! `docs/benchmarks.md` gives the method.

mod peer;
mod regalloc2_input;
mod scaling;
#[path = "../../tests/it/shapes.rs"]
mod shapes;
#[expect(dead_code, reason = "only the tests generate a single loop")]
#[path = "../../tests/it/ssa.rs"]
mod ssa;

fn main() -> anyhow::Result<()> {
    let has_argument = |word: &str| std::env::args().any(|argument| argument == word);
    // `cargo test --benches` runs this without the flag, and then only shows that it works.
    let is_full_size = has_argument("--bench");
    if !has_argument("scaling") {
        peer::run(is_full_size)?;
    }
    if !has_argument("peer") {
        scaling::run(is_full_size)?;
    }
    Ok(())
}
