//! Lets a value change its register during its life.
//!
//! ```text
//! cmp out %a:c                           cmp out %a:c0
//! cmp out %b:c       one register        move c0 -> r0         %a waits in the largest class that holds it
//! use in %b:c           in `c`           cmp out %b:c0;  use in %b:c0
//! use in %a:c                            move r0 -> c0;  use in %a:c0
//! ```
//!
//! A walk over the blocks keeps each value where it is until an instruction needs it elsewhere, or needs its
//! register. New values go where the engine's plan has them, if that is free. Any value may move before any
//! instruction, so the walk fails only at an instruction that no arrangement satisfies, whatever was coalesced.
//!
//! That splits around single instructions. A second walk enters each loop or heavier block with the values
//! already where the first walk came to need them, which splits around the region and takes the moves out of it.
//!
//! A walk costs a step for each operand, and for each value that is live into each block. An instruction
//! that finds a class full costs a step for each of its registers.

mod bystanders;
mod claims;
mod placement;
mod regions;
mod search;

use std::cmp::Reverse;

use super::allocation::Builder;
use super::allocator::{Input, Plan};
use super::bank::Slot;
use super::error::Fault;
use super::lives::{Reads, var_of};
use super::lower::Lowered;
use super::moves::{Transfer, sequence};
use super::{Allocation, Block, Class, ErrorKind, Instruction, Place, Value};
use crate::entity::EntityVec;
use placement::{Placement, Snapshot};
use regions::Wishes;
use search::Solution;

pub(super) fn split(input: &Input, lowered: &Lowered, plan: &Plan) -> Result<Allocation, Fault> {
    let guide = Guide { input, lowered, plan, reads: input.lives.reads() };
    let (first, wishes) = Walk::new(&guide, None).run()?;
    if first.move_count() == 0 || input.function.blocks.len() == 1 {
        return Ok(first);
    }
    let second = Walk::new(&guide, Some(wishes.spread(input))).run().ok().map(|(second, _)| second);
    Ok(second.filter(|second| second.cost(input.function) < first.cost(input.function)).unwrap_or(first))
}

/// What stays the same during a walk.
struct Guide<'a> {
    input: &'a Input<'a>,
    lowered: &'a Lowered,
    plan: &'a Plan,
    reads: Reads<'a>,
}

impl Guide<'_> {
    fn home(&self, value: Value) -> Option<Slot> {
        self.plan[var_of(value)]
    }

    /// The classes that can hold a value, largest first.
    fn classes_by_size(&self, value: Value) -> Vec<Class> {
        let mut classes = self.input.classes_of(value).to_vec();
        classes.sort_by_key(|&class| Reverse(self.input.machine.limit(class)));
        classes
    }
}

/// The instruction in hand, and where the values are before it.
#[derive(Clone, Copy)]
struct Site<'a> {
    guide: &'a Guide<'a>,
    placement: &'a Placement<'a>,
    block: Block,
    instruction: Instruction,
}

/// Lower for a value that is better to disturb: first those that the block does not read again, the lightest
/// first, and then the one that it reads last.
type Urgency = (Option<Reverse<usize>>, u64);

impl Site<'_> {
    fn urgency(&self, value: Value) -> Urgency {
        let distance = self.guide.reads.distance(value, self.block, self.instruction);
        (distance.map(Reverse), self.guide.input.homes[value].weight)
    }
}

struct Walk<'a> {
    guide: &'a Guide<'a>,
    placement: Placement<'a>,
    builder: Builder<'a>,
    entries: EntityVec<Block, Snapshot>,
    exits: EntityVec<Block, Option<Snapshot>>,
    /// What an earlier walk found, and what this one finds.
    known_wishes: Option<Wishes>,
    wishes: Wishes,
}

impl<'a> Walk<'a> {
    fn new(guide: &'a Guide<'a>, known_wishes: Option<Wishes>) -> Self {
        let input = guide.input;
        let (mut entries, mut exits) = (EntityVec::default(), EntityVec::default());
        entries.reset(input.function.blocks.len(), Snapshot::new());
        exits.reset(input.function.blocks.len(), None);
        let (placement, builder, wishes) = (Placement::new(input), Builder::new(input), Wishes::new(input));
        Self { guide, placement, builder, entries, exits, known_wishes, wishes }
    }

    fn run(mut self) -> Result<(Allocation, Wishes), Fault> {
        let input = self.guide.input;
        for &block in &input.flow.order {
            self.entries[block] = regions::entry(self.guide, block, &self.exits, self.known_wishes.as_ref());
            self.placement.restore(&self.entries[block]);
            for &instruction in input.function.instructions(block) {
                self.step(block, instruction).map_err(out_of_registers(Place::Instruction(instruction)))?;
            }
            self.exits[block] = Some(self.placement.snapshot());
        }
        for &to in &input.flow.order {
            self.join(to)
                .map_err(out_of_registers(Place::Instruction(input.function.instructions(to)[0])))?;
        }
        Ok((self.builder.finish(), self.wishes))
    }

    fn step(&mut self, block: Block, instruction: Instruction) -> Result<(), Class> {
        let Guide { input, .. } = self.guide;
        let solution =
            search::solve(Site { guide: self.guide, placement: &self.placement, block, instruction })?;
        self.move_into_place(instruction, &solution)?;

        for slot in input.function.clobbers(instruction).iter().filter_map(|&at| input.bank.slot(at)) {
            self.placement.clear(slot);
        }
        let operands = || input.function.operands(instruction).iter().zip(&solution.operands);
        let survivors = input.lives.survivors(input.function, instruction);
        for ((operand, _), _) in operands().zip(survivors).filter(|(_, survives)| !**survives) {
            operand.read.into_iter().for_each(|value| self.placement.forget(value));
        }
        for (position, (operand, &slot)) in operands().enumerate() {
            self.builder.set_operand(instruction, position, slot);
            match operand.written {
                Some(value) if input.lives.is_live_after(value, instruction) => {
                    self.placement.put(slot, value)
                }
                Some(_) if !input.function.is_copy(instruction) => self.placement.clear(slot),
                _ => {}
            }
        }

        let reads = operands().zip(survivors).filter_map(|((operand, &slot), &survives)| {
            let value = operand.read?;
            Some((value, if survives { self.placement.nearest(value, slot) } else { slot }))
        });
        for (value, slot) in reads.chain(solution.displaced.iter().copied()) {
            self.wishes.record(input, block, value, slot);
        }
        Ok(())
    }

    fn move_into_place(&mut self, instruction: Instruction, solution: &Solution) -> Result<(), Class> {
        let wanted = || solution.needed.iter().chain(&solution.displaced);
        let transfers: Vec<_> = wanted()
            .map(|&(value, to)| Transfer { value, from: self.placement.nearest(value, to), to })
            .collect();
        if transfers.iter().all(|transfer| transfer.from == transfer.to) {
            return Ok(());
        }
        transfers.iter().for_each(|transfer| self.placement.put(transfer.to, transfer.value));
        let moves = sequence(self.guide.input, &transfers, |class| {
            self.placement
                .first_free(class, |_| true)
                .or_else(|| self.placement.drop_duplicate(class, |slot| solution.may_overwrite(slot)))
        })?;
        self.builder.add_before(instruction, moves);
        Ok(())
    }

    /// Adds the moves that bring the values from where each predecessor leaves them to where `to` expects them.
    fn join(&mut self, to: Block) -> Result<(), Class> {
        let input = self.guide.input;
        let entry = &self.entries[to];
        for &from in &input.flow.predecessors[to] {
            let exit = self.exits[from].as_deref().unwrap_or_default();
            let transfers: Vec<_> = entry
                .iter()
                .map(|&(value, to)| Transfer {
                    value,
                    from: placement::nearest_in(input, exit, value, to),
                    to,
                })
                .collect();
            if transfers.iter().any(|transfer| transfer.from != transfer.to) {
                self.placement.restore(entry);
                let moves = sequence(input, &transfers, |class| self.placement.first_free(class, |_| true))?;
                self.builder.add_on_edge(from, to, moves);
            }
        }
        Ok(())
    }
}

fn out_of_registers(place: Place) -> impl Fn(Class) -> Fault {
    move |class| Fault(place, ErrorKind::OutOfRegisters(class))
}
