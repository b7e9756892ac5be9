//! How the allocator scales with live values, and how long each reuse order leaves a register free.

use std::collections::HashMap;
use std::hint::black_box;
use std::time::{Duration, Instant};

use anyhow::Result;
use wasm_regcompact_regalloc::{Allocator, Class, Function, Machine, Operand, ReuseOrder, Strategy, check};

const RUNS: usize = 7;

pub fn run(is_full_size: bool) -> Result<()> {
    let live = if is_full_size { 10_000 } else { 20 };
    let mut machine = Machine::new();
    let class = machine.add_class("r");

    println!("| Shape | Strategy | {live} live | {} live | Ratio |\n|---|---|--:|--:|--:|", live * 10);
    for (name, blocks, fixed) in
        [("one block", 1, false), ("100 loops", 100, false), ("fixed operands", 1, true)]
    {
        let [small, large] = [live, live * 10].map(|live| all_live(class, live, blocks, fixed));
        for strategy in [Strategy::Colour, Strategy::Scan(ReuseOrder::Lowest)] {
            check(&machine, &small, &Allocator::new(strategy).allocate(&machine, &small)?)?;
            let (small, large) = (time(&machine, &small, strategy)?, time(&machine, &large, strategy)?);
            println!(
                "| {name} | {strategy:?} | {small:.1?} | {large:.1?} | {:.1} |",
                large.div_duration_f64(small)
            );
        }
    }

    println!("\n| Reuse order | Registers | Median distance | Reused at once |\n|---|--:|--:|--:|");
    let function = short_lives(class, live);
    for reuse in [ReuseOrder::Lowest, ReuseOrder::Lifo, ReuseOrder::Fifo] {
        let (registers, distances) = reuse_distances(&machine, &function, reuse)?;
        let at_once = distances.partition_point(|&distance| distance == 0) * 100 / distances.len();
        println!("| {reuse:?} | {registers} | {} | {at_once}% |", distances[distances.len() / 2]);
    }
    Ok(())
}

/// Writes `live` values, and only then adds them up, in `loops` blocks that each loop.
fn all_live(class: Class, live: usize, loops: usize, fixed: bool) -> Function {
    let mut function = Function::new();
    let mut block = function.add_block();
    let values: Vec<_> = (0..=live).map(|_| function.add_value(class)).collect();
    for &value in &values {
        function.add_instruction(block, "load", [Operand::output(value, class)]);
    }
    for part in values[1..].chunks(live.div_ceil(loops)) {
        if loops > 1 {
            let next = function.add_block();
            function.add_edge(block, next);
            function.add_edge(next, next);
            block = next;
        }
        for &value in part {
            let addend =
                if fixed { Operand::input(value, class.register(1)) } else { Operand::input(value, class) };
            function.add_instruction(block, "add", [Operand::in_out(values[0], values[0], class), addend]);
        }
    }
    function
}

/// The best of several runs, with one allocator. Validation is part of it.
fn time(machine: &Machine, function: &Function, strategy: Strategy) -> Result<Duration> {
    let (mut allocator, mut best) = (Allocator::new(strategy), Duration::MAX);
    for _ in 0..RUNS {
        let start = Instant::now();
        black_box(allocator.allocate(machine, function)?);
        best = best.min(start.elapsed());
    }
    Ok(best)
}

/// Straight-line code in which each instruction writes a value and reads up to two live ones for the last time.
fn short_lives(class: Class, instructions: usize) -> Function {
    let mut random = fastrand::Rng::with_seed(1);
    let mut function = Function::new();
    let block = function.add_block();
    let mut live = Vec::new();
    for _ in 0..instructions {
        // More reads when more values are live, so that their number wanders around eight.
        let reads = (0..2).filter(|_| random.usize(..16) < live.len()).count().min(live.len());
        let mut operands: Vec<_> =
            (0..reads).map(|_| Operand::input(live.swap_remove(random.usize(..live.len())), class)).collect();
        let result = function.add_value(class);
        operands.push(Operand::output(result, class));
        function.add_instruction(block, "op", operands);
        live.push(result);
    }
    function
}

/// The registers used, and the sorted distances in instructions from a register's last use to its next write.
fn reuse_distances(machine: &Machine, function: &Function, reuse: ReuseOrder) -> Result<(usize, Vec<usize>)> {
    let allocation = Allocator::new(Strategy::Scan(reuse)).allocate(machine, function)?;
    check(machine, function, &allocation)?;
    let (mut last_use, mut distances) = (HashMap::new(), Vec::new());
    for &instruction in function.blocks().flat_map(|block| function.instructions(block)) {
        for (operand, register) in
            function.operands(instruction).iter().zip(allocation.registers(instruction))
        {
            let last = last_use.insert(register, instruction.index()).filter(|_| operand.written().is_some());
            distances.extend(last.map(|last| instruction.index() - last));
        }
    }
    distances.sort_unstable();
    Ok((allocation.used_registers().len(), distances))
}
