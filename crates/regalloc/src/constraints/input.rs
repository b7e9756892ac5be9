//! What every phase after preparation reads.

use std::cell::OnceCell;

use super::budget::Budget;
use super::order::{AllocationOrder, PhysReg};
use super::prepare::{Home, OperandLiveness, ValueLiveness, choose_homes};
use crate::entity::{Entity, EntityVec};
use crate::model::cfg::Cfg;
use crate::{Block, Class, Function, Instruction, Machine, Operand, Value};

/// A prepared function, its analyses, and the registers that it may use.
#[derive(Clone, Copy)]
pub(super) struct Input<'a> {
    pub machine: &'a Machine,
    pub function: &'a Function,
    pub cfg: &'a Cfg,
    pub liveness: &'a ValueLiveness,
    pub homes: &'a OnceCell<EntityVec<Value, Home>>,
    pub order: &'a AllocationOrder,
    pub budget: &'a Budget,
}

impl<'a> Input<'a> {
    /// The operands of an instruction, each with the liveness of its values.
    #[inline]
    pub fn operands(
        &self,
        at: Instruction,
    ) -> impl Iterator<Item = (&'a Operand, &'a OperandLiveness)> + use<'a> {
        let range = &self.function.instructions[at].operands;
        self.function.operands[range.clone()].iter().zip(&self.liveness.of_operands[range.clone()])
    }

    /// The classes that can hold a value, largest first.
    pub fn classes_of(&self, value: Value) -> &'a [Class] {
        self.machine.classes_by_size(&self.function.values[value].ty)
    }

    /// The registers of a class, for a search that the budget pays for.
    pub fn regs(&self, class: Class) -> impl Iterator<Item = PhysReg> {
        self.order.regs(class).inspect(|_| self.budget.spend(1))
    }

    /// Fails as if a class had run out. Callers tell the two apart by the budget.
    pub fn check_budget(&self) -> Result<(), Class> {
        if self.budget.is_exhausted() { Err(Class::new(0)) } else { Ok(()) }
    }

    pub fn home(&self, value: Value) -> Home {
        self.homes.get_or_init(|| choose_homes(self.machine, self.function))[value]
    }

    pub fn home_class(&self, value: Value) -> Class {
        if let [only] = self.classes_of(value) { *only } else { self.home(value).class }
    }

    pub fn holds(&self, class: Class, value: Value) -> bool {
        self.classes_of(value).contains(&class)
    }

    pub fn has_class_choices(&self) -> bool {
        self.machine.named_types().next().is_some()
            && self.function.values().any(|value| self.classes_of(value).len() > 1)
    }

    /// An estimate of how often an edge is taken.
    pub fn edge_weight(&self, from: Block, to: Block) -> u32 {
        self.function.weight(from).min(self.function.weight(to))
    }
}
