//! Registers and moves against the least possible. `cargo test quality -- --nocapture` prints the figures.

use wasm_regcompact_regalloc::{Class, Function, Machine, Operand, Strategy};

use crate::allocate_checked;
use crate::fuzzing::exhaustive::Search;
use crate::fuzzing::generate::{Inputs, generate};
use crate::fuzzing::liveness::Liveness;
use crate::optimum::{MOST_REGISTERS, cheapest_moves, weighted_moves};
use crate::ssa::{self, Control, Shape};

#[test]
fn constrained_programs_get_the_fewest_registers() {
    for inputs in [Inputs::Basic, Inputs::All] {
        let excess = |seed| {
            let case = generate(&crate::seeded_bytes(seed), inputs);
            let fewest = Search::new(&case).fewest_registers(&case)?;
            let allocation = allocate_checked(&case.machine, &case.function, Strategy::Colour);
            Some(allocation.used_registers().len().saturating_sub(fewest))
        };
        let excesses: Vec<_> = (0..1000).filter_map(excess).collect();
        let within = |extra| excesses.iter().filter(|&&excess| excess <= extra).count();
        println!(
            "{inputs:?}: {} programs, {} at the minimum, {} within one",
            excesses.len(),
            within(0),
            within(1)
        );
        assert!(excesses.len() > 150, "only {} programs could be compared", excesses.len());
        assert!(within(0) * 100 >= excesses.len() * 95);
    }
}

/// The most registers that one instruction of a function without fixed or early operands needs.
pub fn peak_pressure(function: &Function) -> usize {
    let need = |(instruction, mut live): (_, std::collections::BTreeSet<_>)| {
        let operands = function.operands(instruction);
        let results =
            operands.iter().filter_map(Operand::written).inspect(|result| _ = live.remove(result)).count();
        let after = live.len() + results;
        let tied: Vec<_> =
            operands.iter().filter_map(|operand| operand.written().and(operand.read())).collect();
        live.extend(operands.iter().filter_map(Operand::read).filter(|value| !tied.contains(value)));
        after.max(live.len() + tied.len())
    };
    Liveness::new(function).after.into_iter().map(need).max().unwrap()
}

fn ssa_program(class: Class, seed: u64) -> Function {
    let (statements, variables) = (10 + seed as usize % 90, 2 + seed as usize % 13);
    let shape = Shape {
        statements,
        variables,
        control: Control::Nested,
        caller_saved: None,
        has_tied_operands: seed % 2 == 1,
    };
    ssa::generate(class, shape, seed)
}

#[test]
fn ssa_programs_reach_their_peak_pressure() {
    let mut machine = Machine::new();
    let [plain, swapping] = ["r", "s"].map(|name| machine.add_class(name));
    machine.prefer_swaps(swapping);
    let mut with_scratch = 0;
    for seed in 0..300 {
        let [without_swaps, with_swaps] = [plain, swapping].map(|class| {
            allocate_checked(&machine, &ssa_program(class, seed), Strategy::Colour).register_count(class)
                as usize
        });
        let peak = peak_pressure(&ssa_program(plain, seed));
        assert!(with_swaps <= peak, "seed {seed}: {with_swaps} registers for a peak of {peak}");
        assert!(without_swaps <= peak + 1, "seed {seed}: {without_swaps} registers for a peak of {peak}");
        with_scratch += usize::from(without_swaps > peak);
    }
    println!(
        "300 SSA programs at their peak; without swaps, {with_scratch} take a scratch register for a cycle"
    );
    assert!(with_scratch <= 6);
}

#[test]
fn moves_are_near_the_exhaustive_optimum() {
    let mut machine = Machine::new();
    let class = machine.add_class("r");
    for (name, control) in [("straight", Control::Straight), ("one loop", Control::OneLoop)] {
        let outcome = |seed: u64| {
            let (variables, caller_saved) = (2 + seed as usize % 2, Some(2));
            let shape =
                Shape { statements: 8, variables, control, caller_saved, has_tied_operands: seed % 4 < 2 };
            let function = ssa::generate(class, shape, seed);
            let allocation = allocate_checked(&machine, &function, Strategy::Colour);
            let (registers, ours) = (allocation.used_registers(), weighted_moves(&function, &allocation));
            let optimum =
                || cheapest_moves(&function, registers, ours).expect("the allocation itself is a solution");
            (registers.len() <= MOST_REGISTERS).then(|| (ours, optimum()))
        };
        let outcomes: Vec<_> = (0..200).filter_map(outcome).collect();
        let optimal = outcomes.iter().filter(|(ours, optimum)| ours == optimum).count();
        let (ours, optimum) = outcomes.iter().fold((0, 0), |sum, it| (sum.0 + it.0, sum.1 + it.1));
        println!(
            "{name}: {} programs, {optimal} at the optimum; weighted moves {ours} against {optimum}",
            outcomes.len()
        );
        assert!(outcomes.len() > 150 && optimal * 100 >= outcomes.len() * 85 && ours * 100 <= optimum * 105);
    }
}
