//! The allocator through its public API.

mod api;
mod compiler_input;
mod files;
mod fuzzing;
mod json_format;
mod optimum;
mod quality;
mod ssa;
mod text_format;

use fuzzing::STRATEGIES;
use wasm_regcompact_regalloc::{Allocation, Allocator, Function, Machine, Strategy, check};

#[track_caller]
fn allocate_checked(machine: &Machine, function: &Function, strategy: Strategy) -> Allocation {
    let allocation = Allocator::new(strategy).allocate(machine, function).unwrap();
    check(machine, function, &allocation).unwrap();
    allocation
}

fn seeded_bytes(seed: u64) -> [u8; 400] {
    let mut data = [0; 400];
    fastrand::Rng::with_seed(seed).fill(&mut data);
    data
}

#[test]
fn random_programs_fail_only_where_exhaustive_search_does() {
    (0..300).for_each(|seed| fuzzing::run(&seeded_bytes(seed)));
}
