//! What one instruction needs of the registers, and what it has claimed so far.
//!
//! Each slot has two halves, before and after the instruction. An input takes the first, an output the second,
//! and everything else both. Needs that read the same value may share a first half.

use std::collections::{BTreeMap, BTreeSet};

use super::Site;
use crate::bank::Slot;
use crate::{Constraint, Value};

/// In the order in which they choose.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Role {
    /// An input that is still needed afterwards, so one of its slots must last.
    Survivor,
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
    pub planned: Option<Slot>,
}

impl Need {
    pub fn read(&self) -> Option<Value> {
        matches!(self.role, Role::Survivor | Role::InOut | Role::Input).then_some(self.value)
    }

    fn is_fixed(&self) -> bool {
        self.constraint.register().is_some()
    }
}

/// The needs of an instruction: those that are fixed, and then the others by role.
pub(super) fn needs(site: Site) -> Vec<Need> {
    let (guide, instruction) = (site.guide, site.instruction);
    let (function, lives) = (guide.input.function, guide.input.lives);
    let vars = &guide.lowered.operands[function.instructions[instruction].operands.clone()];
    let mut survivors = BTreeSet::new();
    let mut needs = Vec::new();
    for (position, operand) in function.operands(instruction).iter().enumerate() {
        // A copy that nothing reads needs no register of its own.
        let is_real =
            |&value: &Value| !function.is_copy(instruction) || lives.is_live_after(value, instruction);
        let (role, value, result) = match (operand.read, operand.written.filter(is_real)) {
            (Some(read), Some(written)) => (Role::InOut, read, written),
            (Some(read), None) => (Role::Input, read, read),
            (None, Some(written)) => {
                (if operand.early { Role::EarlyOutput } else { Role::Output }, written, written)
            }
            (None, None) => continue,
        };
        let (constraint, planned) = (operand.constraint, guide.plan[vars[position]]);
        needs.push(Need { role, value, result, constraint, position: Some(position), planned });
        if lives.survivors(function, instruction)[position] && survivors.insert(value) {
            let (role, constraint, planned) = (Role::Survivor, Constraint::Any, guide.home(value));
            needs.push(Need { role, value, result: value, constraint, position: None, planned });
        }
    }
    needs.sort_by_key(|need| (!need.is_fixed(), need.role));
    needs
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

pub(super) struct Claims {
    slots: BTreeMap<Slot, Claim>,
    /// The values that the instruction reads. They stay only in the slots that are claimed for them.
    read: BTreeSet<Value>,
}

impl Claims {
    /// Starts with the second halves of the clobbered slots.
    pub fn new(site: Site, needs: &[Need]) -> Self {
        let input = site.guide.input;
        let clobbered =
            input.function.clobbers(site.instruction).iter().filter_map(|&at| input.bank.slot(at));
        Self {
            slots: clobbered.map(|slot| (slot, Claim { before: Before::Free, after: true })).collect(),
            read: needs.iter().filter_map(Need::read).collect(),
        }
    }

    pub fn on(&self, slot: Slot) -> Claim {
        self.slots.get(&slot).copied().unwrap_or_default()
    }

    pub fn is_untouched(&self, slot: Slot) -> bool {
        !self.slots.contains_key(&slot)
    }

    pub fn touched(&self) -> impl Iterator<Item = Slot> {
        self.slots.keys().copied()
    }

    pub fn reads(&self, value: Value) -> bool {
        self.read.contains(&value)
    }

    /// Whether the halves that a need takes are to be had. The validator has seen to it for fixed needs.
    pub fn has_room(&self, need: &Need, slot: Slot) -> bool {
        let claim = self.on(slot);
        let before = need.role == Role::Output
            || claim.before == Before::Free
            || need.read().is_some_and(|value| claim.before == Before::Holds(value));
        need.is_fixed() || before && (need.role == Role::Input || !claim.after)
    }

    /// Returns what to [`put_back`](Self::put_back) to undo it.
    pub fn take(&mut self, need: &Need, slot: Slot) -> Claim {
        let claim = self.slots.entry(slot).or_default();
        let old = *claim;
        claim.after |= need.role != Role::Input;
        if need.role != Role::Output {
            claim.before = need.read().map_or(Before::Overwritten, Before::Holds);
        }
        old
    }

    pub fn put_back(&mut self, slot: Slot, old: Claim) {
        if old == Claim::default() {
            self.slots.remove(&slot);
        } else {
            self.slots.insert(slot, old);
        }
    }
}
