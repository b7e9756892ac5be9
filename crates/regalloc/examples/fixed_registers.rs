//! Allocates three programs that have no solution if each value is merged with the register that it is
//! needed in, and prints the moves that they take.
//!
//! ```sh
//! cargo run --example fixed_registers
//! ```

use wasm_regcompact_regalloc::{Allocator, check, text};

const PROGRAMS: [&str; 3] = [
    include_str!("../fixtures/argument-shuffle.ra"),
    include_str!("../fixtures/two-divisions.ra"),
    include_str!("../fixtures/result-needed-again.ra"),
];

fn main() -> anyhow::Result<()> {
    let mut allocator = Allocator::default();
    for source in PROGRAMS {
        let program = text::parse(source)?;
        let allocation = program.allocate(&mut allocator)?;
        check(program.machine(), program.function(), &allocation)?;
        let listing = text::print_allocation(program.machine(), program.function(), &allocation);
        println!("{source}\nbecomes\n\n{listing}");
    }
    Ok(())
}
