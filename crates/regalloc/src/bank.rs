//! Numbers the registers that one function may use, best first.
//!
//! ```text
//! class r 5; order r3; cost r1 9; cost r2 0; exclude r0        r3 r2 r4 r1
//! ```
//!
//! A register's position in its class is its number in the engine. A large class is cut off at as many
//! registers as the function could fill, and then gains those beyond that an operand or a hint names.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use super::engine::{ClassId, Location, Reg};
use super::{Class, Function, Machine, Register};
use crate::entity::{Entity, EntityVec, entity};

entity! {
    /// A register of the bank. Within a class, a lower slot is a better one.
    pub(super) struct Slot
}

pub(super) struct Bank {
    registers: EntityVec<Slot, Register>,
    of_class: EntityVec<Class, Range<Slot>>,
    /// The registers that an operand, a hint or a clobber names, if they have a slot.
    named: BTreeMap<Register, Slot>,
}

impl Bank {
    pub fn new(machine: &Machine, function: &Function) -> Self {
        let fixed = function.operands.iter().filter_map(|operand| operand.constraint.register());
        let hints = function.values.values().iter().filter_map(|value| value.hint);
        let wanted: BTreeSet<_> = fixed.chain(hints).filter(|at| !function.excluded.contains(at)).collect();
        let clobbers = function.instructions.values().iter().flat_map(|instruction| &instruction.clobbers);
        let clobbered: BTreeSet<_> = clobbers.copied().collect();

        let mut bank =
            Self { registers: EntityVec::default(), of_class: EntityVec::default(), named: BTreeMap::new() };
        for (class, &demand) in demand(machine, function).iter() {
            let start = bank.registers.next_key();
            let in_class = || class.register(0)..=class.register(u32::MAX);
            let usable =
                by_preference(machine, class).filter(|register| !function.excluded.contains(register));
            for register in usable.take(demand + clobbered.range(in_class()).count()) {
                let slot = bank.registers.push(register);
                if wanted.contains(&register) || clobbered.contains(&register) {
                    bank.named.insert(register, slot);
                }
            }
            for &register in wanted.range(in_class()) {
                bank.named.entry(register).or_insert_with(|| bank.registers.push(register));
            }
            bank.of_class.push(start..bank.registers.next_key());
        }
        bank
    }

    pub fn register(&self, slot: Slot) -> Register {
        self.registers[slot]
    }

    pub fn class(&self, slot: Slot) -> Class {
        self.registers[slot].class()
    }

    /// The slot of a register that the function names. Fixed operands always have one.
    pub fn slot(&self, register: Register) -> Option<Slot> {
        self.named.get(&register).copied()
    }

    pub fn all(&self) -> impl Iterator<Item = Slot> + use<> {
        self.registers.keys()
    }

    pub fn bounds(&self, class: Class) -> Range<Slot> {
        self.of_class[class].clone()
    }

    pub fn slots(&self, class: Class) -> impl DoubleEndedIterator<Item = Slot> + use<> {
        let bounds = self.bounds(class);
        (bounds.start.index()..bounds.end.index()).map(Slot::new)
    }

    pub fn engine_number(&self, slot: Slot) -> Reg {
        Reg::new(slot.index() - self.of_class[self.class(slot)].start.index())
    }

    /// The slot that the engine means, unless it has counted past the end of the class.
    pub fn at(&self, location: Location) -> Option<Slot> {
        let bounds = &self.of_class[Class::new(location.class.index())];
        Some(Slot::new(bounds.start.index() + location.reg.index())).filter(|slot| bounds.contains(slot))
    }
}

pub(super) fn engine_class(class: Class) -> ClassId {
    ClassId::new(class.index())
}

/// Enough registers for every value that each class could hold, the operands of any one instruction, and a
/// scratch register.
fn demand(machine: &Machine, function: &Function) -> EntityVec<Class, usize> {
    let mut demand = EntityVec::default();
    demand.reset(machine.classes.len(), 0);
    for value in function.values.values() {
        machine.classes_of(&value.ty).iter().for_each(|&class| demand[class] += 1);
    }
    let widest = function.instructions.values().iter().map(|instruction| instruction.operands.len()).max();
    for count in demand.values_mut().iter_mut().filter(|count| **count > 0) {
        *count += widest.unwrap_or(0) + 1;
    }
    demand
}

/// Every register of a class: by cost, then by the allocation order, then by index.
fn by_preference(machine: &Machine, class: Class) -> impl Iterator<Item = Register> {
    let data = &machine.classes[class];
    let starts = [(0, 0)].into_iter().chain(data.costs.iter().copied());
    let ends = data.costs.iter().map(|&(first, _)| first).chain([machine.limit(class)]);
    let mut tiers = BTreeMap::<u32, (Vec<u32>, Vec<Range<u32>>)>::new();
    for ((start, cost), end) in starts.zip(ends) {
        tiers.entry(cost).or_default().1.push(start..end);
    }
    let mut listed = BTreeSet::new();
    for &index in data.order.iter().filter(|&&index| listed.insert(index)) {
        let steps = &data.costs[..data.costs.partition_point(|&(first, _)| first <= index)];
        tiers.entry(steps.last().map_or(0, |&(_, cost)| cost)).or_default().0.push(index);
    }
    let tagged = tiers.into_values().flat_map(|(first, rest)| {
        let rest = rest.into_iter().flatten().map(|index| (index, false));
        first.into_iter().map(|index| (index, true)).chain(rest)
    });
    tagged
        .filter(move |(index, is_listed)| *is_listed || !listed.contains(index))
        .map(move |(index, _)| class.register(index))
}
