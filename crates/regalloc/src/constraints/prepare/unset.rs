//! Gives a value that may be unset an implicit definition wherever it needs a register but no path has written it.
//!
//! ```text
//! block a -> b c                  block a -> b e
//! block b -> c                    block b -> c
//!   load out %x          ─►         load out %x
//! block c                         block e -> c
//!   use in %x                       undefined out %x
//!                                 block c
//! ```
//!
//! A definition goes just before such a read, or on the edge to a block that a write also reaches, so the value is
//! live no longer than it has to be. In an unreachable block every value starts out unwritten. The cost is a step
//! for each block that each such value is live into.

use super::edges::Expanded;
use super::liveness::ValueLiveness;
use crate::entity::{Entity, EntityVec, Lists};
use crate::model::cfg::Cfg;
use crate::{Block, Constraint, Function, Operand, Place, Value};

/// The latest value for which each fact about a block holds.
#[derive(Clone, Copy, Default)]
struct Marks {
    reads: Option<Value>,
    writes: Option<Value>,
    reached_by_write: Option<Value>,
    visited: Option<Value>,
}

/// Pairs of a block and a value.
#[derive(Default)]
pub(super) struct Unwritten {
    /// The block reads the value, and no path to it has written it.
    on_entry: Vec<(Block, Value)>,
    /// No path has written the value at the end of the block, but a write reaches its successor.
    pub before_join: Vec<(Block, Value)>,
}

/// `unset` are the values that are live into the entry.
pub(super) fn add_implicit_definitions(
    expanded: &mut Expanded,
    cfg: &Cfg,
    liveness: &ValueLiveness,
    unset: &[Value],
) {
    let Expanded { function, origins, .. } = expanded;
    let Unwritten { mut on_entry, before_join } = find_unwritten(function, cfg, liveness, unset);
    on_entry.sort_unstable();
    let mut define = |function: &mut Function, block: Block, value: Value, place: Place| {
        function.add_instruction(block, "undefined", [Operand::output(value, Constraint::Any)]);
        origins.added_instructions.push(origins.of(place));
    };
    // The last block that wrote each value, and the last instruction that got a definition of it.
    let mut latest = EntityVec::filled(function.values.len(), (None, None));
    for block in function.blocks() {
        let starts_unwritten =
            |value| !cfg.is_reachable[block] || on_entry.binary_search(&(block, value)).is_ok();
        for instruction in std::mem::take(&mut function.blocks[block].instructions) {
            for index in function.instructions[instruction].operands.clone() {
                if let Some(value) = function.operands[index].read
                    && latest[value].0 != Some(block)
                    && starts_unwritten(value)
                    && latest[value].1.replace(instruction) != Some(instruction)
                {
                    define(function, block, value, Place::Instruction(instruction));
                }
            }
            for value in function.operands(instruction).iter().filter_map(Operand::written) {
                latest[value].0 = Some(block);
            }
            function.blocks[block].instructions.push(instruction);
        }
    }
    for (block, value) in before_join {
        define(function, block, value, Place::Block(block));
    }
}

pub(super) fn find_unwritten(
    function: &Function,
    cfg: &Cfg,
    liveness: &ValueLiveness,
    unset: &[Value],
) -> Unwritten {
    let [readers, writers] = [Operand::read, Operand::written].map(|accessed| {
        let accesses = function.blocks.iter().flat_map(|(block, data)| {
            let operands = data.instructions.iter().flat_map(|&instruction| function.operands(instruction));
            operands.filter_map(move |operand| Some((accessed(operand)?, block)))
        });
        let mut blocks = Lists::default();
        blocks.group(function.values.len(), accesses);
        blocks
    });
    let mut marks = EntityVec::filled(function.blocks.len(), Marks::default());

    let (mut found, mut waiting) = (Unwritten::default(), Vec::new());
    for &value in unset {
        let live_successors = |block: Block| {
            cfg.successors[block].iter().copied().filter(move |&next| liveness.is_live_into(value, next))
        };
        readers[value].iter().for_each(|&block| marks[block].reads = Some(value));
        for &block in &writers[value] {
            if marks[block].writes.replace(value) != Some(value) {
                waiting.push(block);
            }
        }
        while let Some(block) = waiting.pop() {
            let is_new = |&next: &Block| marks[next].reached_by_write.replace(value) != Some(value);
            waiting.extend(live_successors(block).filter(is_new));
        }
        waiting.push(Block::new(0));
        while let Some(block) = waiting.pop() {
            found.on_entry.extend((marks[block].reads == Some(value)).then_some((block, value)));
            if marks[block].writes == Some(value) {
                continue;
            }
            for next in live_successors(block) {
                if marks[next].reached_by_write == Some(value) {
                    found.before_join.push((block, value));
                } else if marks[next].visited.replace(value) != Some(value) {
                    waiting.push(next);
                }
            }
        }
    }
    found
}

/// A read of `value` that a path from the entry reaches without passing a write.
pub(super) fn unwritten_read(function: &Function, value: Value) -> Place {
    let mut seen = EntityVec::filled(function.blocks.len(), false);
    let mut waiting = vec![Block::new(0)];
    'blocks: while let Some(block) = waiting.pop() {
        if std::mem::replace(&mut seen[block], true) {
            continue;
        }
        for &instruction in function.instructions(block) {
            let operands = function.operands(instruction);
            if let Some(position) = operands.iter().position(|operand| operand.read == Some(value)) {
                return Place::Operand(instruction, position);
            }
            if operands.iter().any(|operand| operand.written == Some(value)) {
                continue 'blocks;
            }
        }
        waiting.extend(function.successors(block).iter().rev());
    }
    Place::Value(value)
}
