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
//! register. New values go where the plan or the biases would have them. Any value may move before any
//! instruction, so the walk fails only at an instruction that no arrangement satisfies, whatever was coalesced.
//!
//! That splits around single instructions, and recolouring then takes moves out of loops and heavy blocks. Where it
//! cannot, as when its table would be too large or values change class, a second walk enters each such region with
//! the values already where the first walk needed them.
//!
//! A walk costs a step for each operand, and for each value that is live into each block. An instruction
//! that finds a class full costs a step for each of its registers.

mod biases;
mod claims;
mod eviction;
mod in_place;
mod placement;
mod reg_set;
mod regions;
mod search;
mod walk;

use std::cell::OnceCell;
use std::cmp::Reverse;

use super::Input;
use super::draft::Draft;
use super::order::PhysReg;
use super::plan::Planner;
use super::prepare::{Reads, var_of};
use super::recolour::{Effort, Table};
use crate::{Block, Class, Instruction, Place, Value};
pub(super) use biases::Biases;
use placement::Placement;
use regions::EntryPreferences;
use walk::Walk;
pub(super) use walk::WalkBuffers;

/// A place in the prepared function at which a class ran out.
#[derive(Clone, Copy)]
pub(crate) struct Failure {
    pub place: Place,
    pub class: Class,
}

/// What tells a walk where values should go.
#[derive(Clone, Copy)]
pub(super) enum Steering<'a> {
    Plan(&'a Planner),
    Biases(&'a Biases),
}

pub(super) fn split(
    input: &Input,
    steering: Steering,
    effort: Option<Effort>,
    buffers: &mut WalkBuffers,
) -> Result<Draft, Failure> {
    let guide = Guide { input, steering, reads: OnceCell::new() };
    let recolouring = effort.filter(|_| Table::is_affordable(input));
    let walks_twice = input.function.blocks.len() > 1
        && (recolouring.is_none() || input.has_class_choices() || has_lasting_fixed_input(input));
    let mut preferences = walks_twice.then(|| EntryPreferences::new(input));
    let mut walk = Walk::new(&guide, recolouring, buffers);
    walk.records = preferences.as_mut();
    let first = walk.run()?;
    let Some(preferences) = preferences.filter(|_| !first.moves.is_empty()) else { return Ok(first) };
    let mut walk = Walk::new(&guide, recolouring, buffers);
    walk.follows = Some(preferences.propagate(input));
    let is_better = if effort.is_some() { Draft::has_fewer_registers } else { Draft::has_cheaper_moves };
    Ok(walk.run().ok().filter(|second| is_better(second, &first)).unwrap_or(first))
}

/// Whether a value is read from a fixed register in which it could then stay. The first walk leaves such a value in
/// two registers, and recolouring cannot make the second one the only one.
fn has_lasting_fixed_input(input: &Input) -> bool {
    let function = input.function;
    input.order.has_fixed()
        && function.instructions.keys().any(|instruction| {
            let operands = function.operands(instruction);
            let is_overwritten = |register| {
                function.clobbers(instruction).contains(&register)
                    || operands
                        .iter()
                        .any(|other| other.written.is_some() && other.fixed_register() == Some(register))
            };
            let mut fates = operands.iter().zip(input.liveness.fates(function, instruction));
            fates.any(|(operand, fate)| {
                fate.lives_through && operand.fixed_register().is_some_and(|it| !is_overwritten(it))
            })
        })
}

/// What stays the same during a walk.
struct Guide<'a> {
    input: &'a Input<'a>,
    steering: Steering<'a>,
    reads: OnceCell<Reads>,
}

impl Guide<'_> {
    /// The register that a value should be in between its uses.
    #[inline(always)]
    fn home(&self, value: Value) -> Option<PhysReg> {
        match self.steering {
            Steering::Plan(planner) => planner.plan[var_of(value)],
            Steering::Biases(biases) => biases.preferred(value),
        }
    }

    /// The register that an operand should be in, if that may differ from the home of its value.
    #[inline(always)]
    fn planned(&self, instruction: Instruction, position: usize) -> Option<PhysReg> {
        let index = self.input.function.instructions[instruction].operands.start + position;
        match self.steering {
            Steering::Plan(planner) => planner.plan[planner.lowered.operands[index]],
            Steering::Biases(_) => {
                self.input.order.reg(self.input.function.operands[index].fixed_register()?)
            }
        }
    }

    #[inline]
    fn biases(&self) -> Option<&Biases> {
        match self.steering {
            Steering::Plan(_) => None,
            Steering::Biases(biases) => Some(biases),
        }
    }

    /// The best of some registers for a value that cannot have its home. Of equals, the first.
    #[inline]
    fn best_of(&self, value: Value, mut regs: impl Iterator<Item = PhysReg>) -> Option<PhysReg> {
        let Some(biases) = self.biases() else { return regs.next() };
        let (penalty, mut best) = (biases.penalty(value), None);
        for reg in regs {
            match penalty(reg) {
                0 => return Some(reg),
                other if best.is_none_or(|(least, _)| other < least) => best = Some((other, reg)),
                _ => {}
            }
        }
        best.map(|(_, reg)| reg)
    }
}

/// The current instruction, and where the values are before it.
#[derive(Clone, Copy)]
struct Site<'a> {
    guide: &'a Guide<'a>,
    placement: &'a Placement,
    block: Block,
    instruction: Instruction,
}

/// Lowest for the values that the block does not read again, the lightest first, and then for the one that it
/// reads last.
type EvictionCost = (Option<Reverse<usize>>, u64);

impl Site<'_> {
    fn eviction_cost(&self, value: Value) -> EvictionCost {
        let input = self.guide.input;
        let reads = self.guide.reads.get_or_init(|| input.liveness.reads());
        (
            reads.distance(input.liveness, value, self.block, self.instruction).map(Reverse),
            input.home(value).weight,
        )
    }
}
