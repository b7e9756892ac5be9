//! Where the live values are at one moment. A value may be in several slots.

use std::collections::{BTreeMap, BTreeSet};

use crate::allocator::Input;
use crate::bank::Slot;
use crate::entity::EntityVec;
use crate::{Class, Value};

/// A placement put aside, sorted.
pub(super) type Snapshot = Vec<(Value, Slot)>;

pub(super) struct Placement<'a> {
    input: &'a Input<'a>,
    holders: BTreeMap<Slot, Value>,
    places: EntityVec<Value, Vec<Slot>>,
    free: BTreeSet<Slot>,
}

impl<'a> Placement<'a> {
    pub fn new(input: &'a Input<'a>) -> Self {
        let mut places = EntityVec::default();
        places.reset(input.function.values.len(), Vec::new());
        Self { input, holders: BTreeMap::new(), places, free: input.bank.all().collect() }
    }

    pub fn holder(&self, slot: Slot) -> Option<Value> {
        self.holders.get(&slot).copied()
    }

    pub fn places(&self, value: Value) -> &[Slot] {
        &self.places[value]
    }

    /// The best slot from which to bring a live value to `slot`.
    pub fn nearest(&self, value: Value, slot: Slot) -> Slot {
        nearest(self.input, self.places[value].iter().copied(), slot)
    }

    pub fn first_free(&self, class: Class, is_usable: impl Fn(Slot) -> bool) -> Option<Slot> {
        self.free.range(self.input.bank.bounds(class)).copied().find(|&slot| is_usable(slot))
    }

    pub fn put(&mut self, slot: Slot, value: Value) {
        match self.holders.insert(slot, value) {
            Some(old) if old == value => return,
            Some(old) => self.places[old].retain(|&place| place != slot),
            None => drop(self.free.remove(&slot)),
        }
        self.places[value].push(slot);
    }

    pub fn clear(&mut self, slot: Slot) {
        if let Some(old) = self.holders.remove(&slot) {
            self.places[old].retain(|&place| place != slot);
            self.free.insert(slot);
        }
    }

    pub fn forget(&mut self, value: Value) {
        for slot in self.places[value].drain(..) {
            self.holders.remove(&slot);
            self.free.insert(slot);
        }
    }

    /// Frees a slot that may be overwritten and whose value is somewhere else as well.
    pub fn drop_duplicate(&mut self, class: Class, may_overwrite: impl Fn(Slot) -> bool) -> Option<Slot> {
        let mut held = self.holders.range(self.input.bank.bounds(class));
        let (&slot, _) = held.find(|&(&slot, &value)| self.places[value].len() > 1 && may_overwrite(slot))?;
        self.clear(slot);
        Some(slot)
    }

    pub fn snapshot(&self) -> Snapshot {
        let mut snapshot: Snapshot = self.holders.iter().map(|(&slot, &value)| (value, slot)).collect();
        snapshot.sort_unstable();
        snapshot
    }

    pub fn restore(&mut self, snapshot: &Snapshot) {
        let is_stale = |&(&slot, &value): &(&Slot, &Value)| snapshot.binary_search(&(value, slot)).is_err();
        let stale: Vec<_> = self.holders.iter().filter(is_stale).map(|(&slot, _)| slot).collect();
        stale.into_iter().for_each(|slot| self.clear(slot));
        snapshot.iter().for_each(|&(value, slot)| self.put(slot, value));
    }
}

/// As [`Placement::nearest`], in a snapshot.
pub(super) fn nearest_in(input: &Input, snapshot: &[(Value, Slot)], value: Value, slot: Slot) -> Slot {
    let from_value = &snapshot[snapshot.partition_point(|&(other, _)| other < value)..];
    nearest(input, from_value.iter().take_while(|(other, _)| *other == value).map(|&(_, place)| place), slot)
}

/// `slot` itself, or else a place that needs no conversion, or else any.
fn nearest(input: &Input, places: impl Iterator<Item = Slot>, slot: Slot) -> Slot {
    let distance = |&place: &Slot| (place != slot, input.bank.class(place) != input.bank.class(slot));
    places.min_by_key(distance).expect("a value that passed validation is in a slot wherever it is live")
}
