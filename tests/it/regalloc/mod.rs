//! The allocator as a library.

mod api;
mod files;
mod fuzzing;
mod text_format;

use fuzzing::STRATEGIES;
use wasm_regcompact::regalloc::{Allocation, Allocator, Function, Machine, Strategy, check};

#[track_caller]
fn allocate_checked(machine: &Machine, function: &Function, strategy: Strategy) -> Allocation {
    let allocation = Allocator::new(strategy).allocate(machine, function).unwrap();
    check(machine, function, &allocation).unwrap();
    allocation
}

/// `cargo test random_programs -- --nocapture` shows how often the count is the minimum.
#[test]
fn random_programs_fail_only_where_exhaustive_search_does() {
    let outcome = |seed| {
        let mut data = [0; 400];
        fastrand::Rng::with_seed(seed).fill(&mut data);
        Some((fuzzing::run(&data)?, fuzzing::fewest_registers(&data)?))
    };
    let outcomes: Vec<_> = (0..1000).filter_map(outcome).collect();
    let within = |extra| outcomes.iter().filter(|&&(used, fewest)| used <= fewest + extra).count();
    println!("{} programs: {} at the minimum, {} within one", outcomes.len(), within(0), within(1));
    assert!(outcomes.len() > 150, "only {} programs could be compared", outcomes.len());
    assert!(within(0) * 10 >= outcomes.len() * 6);
}
