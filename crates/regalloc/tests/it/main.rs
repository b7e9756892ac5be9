//! The allocator through its public API.

mod api;
mod compiler_input;
mod files;
mod fuzzing;
mod json_format;
mod large;
mod optimum;
mod quality;
mod shapes;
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

/// The functions differ in size and machine, and some fail, which leaves the buffers in the middle of a walk.
#[test]
fn a_used_allocator_gives_what_a_new_one_does() {
    let mut wide = Machine::new();
    let class = wide.add_class("r");
    for strategy in [Strategy::Colour, STRATEGIES[2]] {
        let mut used = Allocator::new(strategy);
        let mut compare = |machine: &Machine, function: &Function| {
            let expected = Allocator::new(strategy).allocate(machine, function);
            assert_eq!(format!("{:?}", used.allocate(machine, function)), format!("{expected:?}"));
            expected.is_err()
        };
        let mut failures = 0;
        for seed in 0..200 {
            let case = fuzzing::generate::generate(&seeded_bytes(seed), fuzzing::generate::Inputs::All);
            failures += usize::from(compare(&case.machine, &case.function));
            if seed % 20 == 0 {
                let shape = ssa::Shape {
                    statements: 200,
                    variables: 4 + seed as usize,
                    control: ssa::Control::Nested,
                    caller_saved: Some(6),
                    has_tied_operands: true,
                };
                assert!(!compare(&wide, &ssa::generate(class, shape, seed)));
            }
        }
        assert!(failures > 0);
    }
}
