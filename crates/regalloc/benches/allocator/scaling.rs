//! How the allocator scales with each kind of size, and how long each reuse order leaves a register free.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use anyhow::Result;
use wasm_regcompact_regalloc::{
    Allocator, Class, Function, Machine, Operand, ReuseOrder, Strategy, check, text,
};

use crate::shapes::SHAPES;

const RUNS: usize = 3;

pub fn run(is_full_size: bool) -> Result<()> {
    let size = if is_full_size { 10_000 } else { 20 };
    let mut machine = Machine::new();
    let class = machine.add_class("r");

    println!("| Shape | Strategy | {size} | {} | Ratio |\n|---|---|--:|--:|--:|", size * 10);
    for (name, shape) in SHAPES {
        let (small, large) = (text::parse(&shape(size))?, text::parse(&shape(size * 10))?);
        for strategy in [Strategy::Colour, Strategy::Scan(ReuseOrder::Lowest)] {
            let (small, large) = (time(&small, strategy)?, time(&large, strategy)?);
            println!(
                "| {name} | {strategy:?} | {small:.1?} | {large:.1?} | {:.1} |",
                large.div_duration_f64(small)
            );
        }
    }

    println!("\n| Reuse order | Registers | Median distance | Reused at once |\n|---|--:|--:|--:|");
    let function = short_lives(class, size);
    for reuse in [ReuseOrder::Lowest, ReuseOrder::Lifo, ReuseOrder::Fifo] {
        let (registers, distances) = reuse_distances(&machine, &function, reuse)?;
        let at_once = distances.partition_point(|&distance| distance == 0) * 100 / distances.len();
        println!("| {reuse:?} | {registers} | {} | {at_once}% |", distances[distances.len() / 2]);
    }
    Ok(())
}

/// The best of several runs, with one allocator. Validation and the check are part of it.
fn time(program: &text::Program, strategy: Strategy) -> Result<Duration> {
    let (mut allocator, mut best) = (Allocator::new(strategy), Duration::MAX);
    for _ in 0..RUNS {
        let start = Instant::now();
        check(program.machine(), program.function(), &program.allocate(&mut allocator)?)?;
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
