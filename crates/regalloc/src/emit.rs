//! Reads an allocation off the engine's plan: the copies that it could not remove become moves.

use std::cell::LazyCell;

use super::allocation::Builder;
use super::allocator::{Input, Plan};
use super::bank::Slot;
use super::engine::{LiveRange, Liveness};
use super::lower::{CopyGroup, Lowered};
use super::moves::{Transfer, sequence};
use super::{Allocation, Block, Class, Move};
use crate::entity::EntityVec;

/// `None` if the plan does not fit the machine.
pub(super) fn emit(input: &Input, lowered: &Lowered, plan: &Plan, liveness: &Liveness) -> Option<Allocation> {
    let function = input.function;
    let mut timetable = LazyCell::new(|| Timetable::new(input, plan, liveness));
    // Of a group on the way into a block, only the values that are live there move.
    let mut moves = |group: &CopyGroup, into: Option<Block>| -> Option<Vec<Move>> {
        let copies = lowered.copies[group.copies.clone()].iter();
        let transfers = copies
            .filter(|&&(value, _)| into.is_none_or(|block| input.lives.is_live_into(value, block)))
            .map(|&(value, copy)| Some(Transfer { value, from: plan[copy.from]?, to: plan[copy.to]? }))
            .collect::<Option<Vec<_>>>()?;
        sequence(input, &transfers, |class| timetable.scratch(input, class, group.writes)).ok()
    };

    let mut builder = Builder::new(input);
    let mut groups = lowered.groups.iter().peekable();
    for (block, data) in function.blocks.iter() {
        for (index, &instruction) in data.instructions.iter().enumerate() {
            for (position, &var) in
                lowered.operands[function.instructions[instruction].operands.clone()].iter().enumerate()
            {
                builder.set_operand(instruction, position, plan[var]?);
            }
            while let Some(group) = groups.next_if(|group| group.instruction == instruction) {
                if let Some(&follower) = data.instructions.get(index + usize::from(group.is_after)) {
                    builder.add_before(follower, moves(group, None)?);
                    continue;
                }
                for &successor in &input.flow.successors[block] {
                    builder.add_on_edge(block, successor, moves(group, Some(successor))?);
                }
            }
        }
    }
    Some(builder.finish())
}

/// When each slot is taken. Only a cycle of moves needs to know.
struct Timetable {
    /// In order of both start and end.
    taken: EntityVec<Slot, Vec<LiveRange>>,
    /// The slots of each class that are in use anyway, best first.
    opened: EntityVec<Class, Vec<Slot>>,
}

impl Timetable {
    fn new(input: &Input, plan: &Plan, liveness: &Liveness) -> Self {
        let mut taken = EntityVec::<Slot, Vec<LiveRange>>::default();
        taken.reset(input.bank.all().count(), Vec::new());
        for (var, slot) in plan.iter().filter_map(|(var, slot)| Some((var, (*slot)?))) {
            taken[slot].extend(liveness.ranges(var));
        }
        for ranges in taken.values_mut() {
            ranges.sort_unstable_by_key(|range| range.start);
            // Equal values may overlap in one slot.
            ranges.dedup_by(|next, kept| next.end <= kept.end);
        }
        let mut opened = EntityVec::default();
        for class in input.machine.classes() {
            opened.push(input.bank.slots(class).filter(|&slot| !taken[slot].is_empty()).collect());
        }
        Self { taken, opened }
    }

    fn scratch(&mut self, input: &Input, class: Class, during: LiveRange) -> Option<Slot> {
        let is_free = |slot: &Slot| {
            let ranges = &self.taken[*slot];
            let next = ranges.get(ranges.partition_point(|range| range.end <= during.start));
            next.is_none_or(|range| range.start >= during.end)
        };
        // The last are the least crowded, and one opened here stays last and is always free.
        self.opened[class].iter().rev().copied().find(is_free).or_else(|| {
            let unused = input.bank.slots(class).find(is_free)?;
            self.opened[class].push(unused);
            Some(unused)
        })
    }
}
