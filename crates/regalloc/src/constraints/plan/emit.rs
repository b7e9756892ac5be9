//! Reads an allocation off the engine's plan: the copies that it could not remove become moves.

use std::cell::LazyCell;

use super::colour::{Plan, Planner};
use super::lower::CopyGroup;
use crate::Class;
use crate::constraints::draft::{Builder, Draft, MovePoint};
use crate::constraints::input::Input;
use crate::constraints::moves::Transfer;
use crate::constraints::order::PhysReg;
use crate::engine::{LiveRange, Liveness};
use crate::entity::EntityVec;

/// `None` if the plan does not fit the registers.
pub(in crate::constraints) fn emit(
    input: &Input,
    Planner { lowered, plan, liveness, .. }: &Planner,
) -> Option<Draft> {
    let function = input.function;
    let mut builder = Builder::new(input);
    for ((reg, &var), operand) in builder.operands.iter_mut().zip(&lowered.operands).zip(&function.operands) {
        if operand.reserved_register().is_none() {
            *reg = Some(plan[var]?);
        }
    }
    let (mut occupancy, mut transfers) =
        (LazyCell::new(|| Occupancy::new(input, plan, liveness)), Vec::new());
    let mut add_moves = |group: &CopyGroup, point: MovePoint| {
        transfers.clear();
        for &(value, copy) in &lowered.copies[group.copies.clone()] {
            // On an edge, only the values that are live into its target move.
            if !matches!(point, MovePoint::Edge(_, to) if !input.liveness.is_live_into(value, to)) {
                transfers.push(Transfer { value, from: plan[copy.from]?, to: plan[copy.to]? });
            }
        }
        builder.add_moves(point, &transfers, |class| occupancy.scratch(input, class, group.writes)).ok()
    };
    let mut groups = lowered.groups.iter().peekable();
    for (block, data) in function.blocks.iter() {
        for (index, &instruction) in data.instructions.iter().enumerate() {
            while let Some(group) = groups.next_if(|group| group.instruction == instruction) {
                match data.instructions.get(index + usize::from(group.is_after)) {
                    Some(&follower) => add_moves(group, MovePoint::Before(block, follower))?,
                    None => input.cfg.successors[block]
                        .iter()
                        .try_for_each(|&to| add_moves(group, MovePoint::Edge(block, to)))?,
                }
            }
        }
    }
    Some(builder.finish())
}

/// When each register is taken. Only a cycle of moves needs to know.
struct Occupancy {
    /// In order of both start and end.
    taken: EntityVec<PhysReg, Vec<LiveRange>>,
    /// The registers of each class that are in use anyway, best first.
    opened: EntityVec<Class, Vec<PhysReg>>,
}

impl Occupancy {
    fn new(input: &Input, plan: &Plan, liveness: &Liveness) -> Self {
        let mut taken = EntityVec::<PhysReg, Vec<LiveRange>>::filled(input.order.len(), Vec::new());
        for (var, reg) in plan.iter().filter_map(|(var, reg)| Some((var, (*reg)?))) {
            taken[reg].extend(liveness.ranges(var));
        }
        for ranges in taken.values_mut() {
            ranges.sort_unstable_by_key(|range| range.start);
            // Equal values may overlap in one register.
            ranges.dedup_by(|next, kept| next.end <= kept.end);
        }
        let mut opened = EntityVec::default();
        for class in input.machine.classes() {
            opened.push(input.order.regs(class).filter(|&reg| !taken[reg].is_empty()).collect());
        }
        Self { taken, opened }
    }

    fn scratch(&mut self, input: &Input, class: Class, during: LiveRange) -> Option<PhysReg> {
        let is_free = |reg: &PhysReg| {
            let ranges = &self.taken[*reg];
            let next = ranges.get(ranges.partition_point(|range| range.end <= during.start));
            next.is_none_or(|range| range.start >= during.end)
        };
        // The last registers have the fewest ranges. One that is opened here stays last, and is always free.
        self.opened[class].iter().rev().copied().find(is_free).or_else(|| {
            let unused = input.order.regs(class).find(is_free)?;
            self.opened[class].push(unused);
            Some(unused)
        })
    }
}
