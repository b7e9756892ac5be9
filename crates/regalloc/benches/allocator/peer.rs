//! The allocator beside regalloc2's backtracking allocator, on the same generated SSA functions.

use std::collections::BTreeSet;
use std::hint::black_box;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow, ensure};
use regalloc2::{Algorithm, Ctx, Edit, MachineEnv, Output, RegallocOptions};
use wasm_regcompact_regalloc::{Allocator, Function, Machine, Move, Strategy, check};

use crate::regalloc2_input::{Input, environment};
use crate::ssa::{self, Control, Shape};

const REGISTERS: u32 = 60;
const CALLER_SAVED: u32 = 12;
/// Each function is timed this often, and its best time counts.
const RUNS: usize = 9;
/// The statements of all the functions of one row.
const STATEMENTS: usize = 20_000;
const OPTIONS: RegallocOptions =
    RegallocOptions { verbose_log: false, validate_ssa: false, algorithm: Algorithm::Ion };

#[derive(Clone, Copy, Default)]
struct Totals {
    time: Duration,
    weighted_moves: u64,
    registers: usize,
}

pub fn run(is_full_size: bool) -> Result<()> {
    let mut machine = Machine::new();
    let class = machine.add_bounded_class("r", REGISTERS);
    println!("Each cell has regalloc2, `Colour` and `FewestMoves`. Time is relative to regalloc2's.\n");
    println!(
        "| Code | Statements | Functions | Time | Weighted moves | Mean registers |\n|---|--:|--:|--:|--:|--:|"
    );
    for (name, caller_saved, has_tied_operands) in [
        ("Unconstrained", None, false),
        ("Calls", Some(CALLER_SAVED), false),
        ("Calls, tied", Some(CALLER_SAVED), true),
    ] {
        let mut bench = Bench::new(&machine, environment(REGISTERS, caller_saved.unwrap_or(REGISTERS)));
        for (statements, variables) in [(20, 6), (200, 10), (2000, 12)] {
            let shape =
                Shape { statements, variables, control: Control::Nested, caller_saved, has_tied_operands };
            let count = if is_full_size { STATEMENTS / statements } else { 1 };
            let mut totals = [Totals::default(); 3];
            for seed in 0..count {
                bench.measure(&ssa::generate(class, shape, seed as u64), &mut totals)?;
            }
            let cell = |show: &dyn Fn(&Totals) -> String| totals.each_ref().map(show).join(" / ");
            let time = cell(&|it| format!("{:.2}", it.time.div_duration_f64(totals[0].time)));
            let moves = cell(&|it| it.weighted_moves.to_string());
            let registers = cell(&|it| format!("{:.1}", it.registers as f64 / count as f64));
            println!("| {name} | {statements} | {count} | {time} | {moves} | {registers} |");
        }
    }
    println!();
    Ok(())
}

/// All three allocators reuse their buffers from one function to the next.
struct Bench<'a> {
    machine: &'a Machine,
    environment: MachineEnv,
    context: Ctx,
    ours: [Allocator; 2],
}

impl<'a> Bench<'a> {
    fn new(machine: &'a Machine, environment: MachineEnv) -> Self {
        let ours = [Strategy::Colour, Strategy::FewestMoves].map(Allocator::new);
        Self { machine, environment, context: Ctx::default(), ours }
    }

    fn measure(&mut self, function: &Function, [peer, ours @ ..]: &mut [Totals; 3]) -> Result<()> {
        let input = Input::new(function);
        let checked = RegallocOptions { validate_ssa: true, ..OPTIONS };
        let output =
            regalloc2::run(&input, &self.environment, &checked).map_err(|error| anyhow!("{error}"))?;
        add_peer_result(&input, &output, peer)?;
        peer.time += best_time(|| {
            regalloc2::run_with_ctx(&input, &self.environment, &OPTIONS, &mut self.context).is_ok()
        });
        for (allocator, totals) in self.ours.iter_mut().zip(ours) {
            let allocation = allocator.allocate(self.machine, function)?;
            check(self.machine, function, &allocation)?;
            totals.registers += allocation.used_registers().len();
            let mut count = 0;
            for block in function.blocks() {
                for step in function.instructions(block).iter().flat_map(|&at| allocation.moves_before(at)) {
                    ensure!(matches!(step, Move::Copy { .. }), "a swap, although registers are left");
                    totals.weighted_moves += u64::from(function.weight(block));
                    count += 1;
                }
            }
            ensure!(count == allocation.move_count(), "a move on an edge, although none is critical");
            totals.time += best_time(|| allocator.allocate(self.machine, function).is_ok());
        }
        Ok(())
    }
}

fn add_peer_result(input: &Input, output: &Output, totals: &mut Totals) -> Result<()> {
    let mut used = BTreeSet::from_iter(output.allocs.iter().copied());
    for (point, Edit::Move { from, to }) in &output.edits {
        used.extend([*from, *to]);
        totals.weighted_moves += u64::from(input.weight(point.inst()));
    }
    ensure!(used.iter().all(|location| location.is_reg()), "regalloc2 spilled");
    totals.registers += used.len();
    Ok(())
}

fn best_time(mut run: impl FnMut() -> bool) -> Duration {
    let time = |_| {
        let start = Instant::now();
        black_box(run());
        start.elapsed()
    };
    (0..RUNS).map(time).min().unwrap_or_default()
}
