//! What one instruction needs of the registers, and what it has claimed so far.
//!
//! Each register has two halves, before and after the instruction. An input takes the first, an output the second,
//! and everything else both. Needs that read the same value may share a first half.

use super::guide::Site;
use crate::constraints::input::Input;
use crate::constraints::order::PhysReg;
use crate::entity::EntityVec;
use crate::{Constraint, Instruction, Value};

/// In the order in which they choose.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Role {
    /// An input that is still needed afterwards, so one of its registers must last.
    LiveThrough,
    InOut,
    EarlyOutput,
    Input,
    Output,
}

#[derive(Clone, Copy)]
pub(super) struct Need {
    pub role: Role,
    /// The value that it reads, or else the one that it writes.
    pub value: Value,
    /// The value that it writes, or else the one that it reads.
    pub result: Value,
    pub constraint: Constraint,
    pub position: Option<usize>,
    /// Where the engine's plan has it.
    pub planned: Option<PhysReg>,
    /// The nearest need before it in the list that reads the same value.
    pub earlier_read: Option<usize>,
}

impl Need {
    pub fn read(&self) -> Option<Value> {
        matches!(self.role, Role::LiveThrough | Role::InOut | Role::Input).then_some(self.value)
    }

    fn is_fixed(&self) -> bool {
        self.constraint.register().is_some()
    }
}

/// The needs of an instruction: those that are fixed, and then the others by role.
pub(super) fn list_needs(site: Site, claims: &mut Claims, needs: &mut Vec<Need>) {
    let Site { guide, instruction, .. } = site;
    let function = guide.input.function;
    needs.clear();
    for (position, (operand, live)) in guide.input.operands(instruction).enumerate() {
        // A copy that nothing reads needs no register of its own.
        let written = operand.written.filter(|_| live.is_result_live || !function.is_copy(instruction));
        let (role, value, result) = match (operand.read, written) {
            (Some(read), Some(written)) => (Role::InOut, read, written),
            (Some(read), None) => (Role::Input, read, read),
            (None, Some(written)) => {
                (if operand.early { Role::EarlyOutput } else { Role::Output }, written, written)
            }
            (None, None) => continue,
        };
        let (constraint, planned) = (operand.constraint, guide.planned(instruction, position));
        needs.push(Need {
            role,
            value,
            result,
            constraint,
            position: Some(position),
            planned,
            earlier_read: None,
        });
        let is_first_read =
            operand.read.is_some() && claims.reader[value].replace(instruction) != Some(instruction);
        if is_first_read && live.lives_through {
            let (role, constraint, planned) = (Role::LiveThrough, Constraint::Any, guide.home(value));
            needs.push(Need {
                role,
                value,
                result: value,
                constraint,
                position: None,
                planned,
                earlier_read: None,
            });
        }
    }
    needs.sort_by_key(|need| (!need.is_fixed(), need.role));
    needs.iter().for_each(|need| claims.latest_read[need.value] = None);
    for (index, need) in needs.iter_mut().enumerate() {
        need.earlier_read = need.read().and_then(|value| claims.latest_read[value].replace(index));
    }
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Before {
    #[default]
    Free,
    Holds(Value),
    Overwritten,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Claim {
    pub before: Before,
    pub after: bool,
}

#[derive(Default)]
pub(super) struct Claims {
    regs: EntityVec<PhysReg, Claim>,
    /// The registers that have a claim, in the order of their first.
    touched: Vec<PhysReg>,
    instruction: Option<Instruction>,
    /// The last instruction that reads each value. Its inputs stay only in the registers that are claimed for them.
    reader: EntityVec<Value, Option<Instruction>>,
    /// While the needs are listed, the last that reads each value.
    latest_read: EntityVec<Value, Option<usize>>,
}

impl Claims {
    pub fn reset(&mut self, input: &Input) {
        self.regs.reset(input.order.len(), Claim::default());
        self.reader.reset(input.function.values.len(), None);
        self.latest_read.reset(input.function.values.len(), None);
        self.touched.clear();
    }

    /// Starts again, with the second halves of the clobbered registers.
    pub fn start(&mut self, site: Site) {
        let input = site.guide.input;
        self.instruction = Some(site.instruction);
        self.touched.drain(..).for_each(|reg| self.regs[reg] = Claim::default());
        for reg in input.order.clobbered(input.function, site.instruction) {
            if !std::mem::replace(&mut self.regs[reg].after, true) {
                self.touched.push(reg);
            }
        }
    }

    pub fn on(&self, reg: PhysReg) -> Claim {
        self.regs[reg]
    }

    pub fn is_untouched(&self, reg: PhysReg) -> bool {
        self.regs[reg] == Claim::default()
    }

    pub fn touched(&self) -> impl Iterator<Item = PhysReg> {
        self.touched.iter().copied()
    }

    pub fn reads(&self, value: Value) -> bool {
        self.reader[value] == self.instruction
    }

    /// Whether the halves that a need takes are free. For a fixed need, the validator has checked that.
    pub fn has_room(&self, need: &Need, reg: PhysReg) -> bool {
        let claim = self.on(reg);
        let before = need.role == Role::Output
            || claim.before == Before::Free
            || need.read().is_some_and(|value| claim.before == Before::Holds(value));
        need.is_fixed() || before && (need.role == Role::Input || !claim.after)
    }

    /// Returns what to [`put_back`](Self::put_back) to undo it.
    pub fn take(&mut self, need: &Need, reg: PhysReg) -> Claim {
        if self.is_untouched(reg) {
            self.touched.push(reg);
        }
        let claim = &mut self.regs[reg];
        let old = *claim;
        claim.after |= need.role != Role::Input;
        if need.role != Role::Output {
            claim.before = need.read().map_or(Before::Overwritten, Before::Holds);
        }
        old
    }

    /// Undoes the latest [`take`](Self::take).
    pub fn put_back(&mut self, reg: PhysReg, old: Claim) {
        self.regs[reg] = old;
        if old == Claim::default() {
            self.touched.pop();
        }
    }
}
