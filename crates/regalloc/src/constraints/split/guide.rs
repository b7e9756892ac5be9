//! Tells a walk which registers each value prefers, and which value to evict.

use std::cell::OnceCell;
use std::cmp::Reverse;

use super::biases::Biases;
use super::placement::Placement;
use crate::constraints::input::Input;
use crate::constraints::order::PhysReg;
use crate::constraints::plan::Planner;
use crate::constraints::prepare::Reads;
use crate::{Block, Instruction, Value};

/// Where the preferences come from.
#[derive(Clone, Copy)]
pub(in crate::constraints) enum Source<'a> {
    Plan(&'a Planner),
    Biases(&'a Biases),
}

/// What stays the same during a walk.
pub(in crate::constraints) struct Guide<'a> {
    pub input: &'a Input<'a>,
    source: Source<'a>,
    reads: OnceCell<Reads>,
}

impl<'a> Guide<'a> {
    pub fn new(input: &'a Input<'a>, source: Source<'a>) -> Self {
        Self { input, source, reads: OnceCell::new() }
    }

    /// The register that a value should be in between its uses.
    #[inline(always)]
    pub fn home(&self, value: Value) -> Option<PhysReg> {
        match self.source {
            Source::Plan(planner) => planner.of_value(value),
            Source::Biases(biases) => biases.preferred(value),
        }
    }

    /// The register that an operand should be in, if that may differ from the home of its value.
    #[inline(always)]
    pub fn planned(&self, instruction: Instruction, position: usize) -> Option<PhysReg> {
        let index = self.input.function.instructions[instruction].operands.start + position;
        match self.source {
            Source::Plan(planner) => planner.of_operand(index),
            Source::Biases(_) => self.input.order.reg(self.input.function.operands[index].fixed_register()?),
        }
    }

    #[inline]
    pub fn biases(&self) -> Option<&Biases> {
        match self.source {
            Source::Plan(_) => None,
            Source::Biases(biases) => Some(biases),
        }
    }

    /// The best of some registers for a value that cannot have its home. Of equals, the first.
    #[inline]
    pub fn best_of(&self, value: Value, mut regs: impl Iterator<Item = PhysReg>) -> Option<PhysReg> {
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
pub(super) struct Site<'a> {
    pub guide: &'a Guide<'a>,
    pub placement: &'a Placement<'a>,
    pub block: Block,
    pub instruction: Instruction,
}

/// Lowest for the values that the block does not read again, the lightest first, and then for the one that it
/// reads last.
pub(super) type EvictionCost = (Option<Reverse<usize>>, u64);

impl Site<'_> {
    pub fn eviction_cost(&self, value: Value) -> EvictionCost {
        let input = self.guide.input;
        let reads = self.guide.reads.get_or_init(|| input.liveness.reads());
        let distance = reads.distance(input.liveness, value, self.block, self.instruction);
        (distance.map(Reverse), input.home(value).weight)
    }
}
