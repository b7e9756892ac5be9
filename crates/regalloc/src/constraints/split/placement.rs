//! Where the live values are at one point. A value may be in several registers.

use super::reg_set::RegSet;
use crate::constraints::Input;
use crate::constraints::order::PhysReg;
use crate::constraints::recolour::Contents;
use crate::entity::EntityVec;
use crate::{Class, Value};

pub(super) struct Placement<'a> {
    input: &'a Input<'a>,
    holders: EntityVec<PhysReg, Option<Value>>,
    /// The registers of each value, as a linked list.
    first_place: EntityVec<Value, Option<PhysReg>>,
    next_place: EntityVec<PhysReg, Option<PhysReg>>,
    free: RegSet,
    occupied: RegSet,
    /// How many more registers are occupied than values are live.
    duplicates: usize,
}

impl<'a> Placement<'a> {
    pub fn new(input: &'a Input<'a>) -> Self {
        let count = input.order.len();
        let mut placement = Self {
            input,
            holders: EntityVec::default(),
            first_place: EntityVec::default(),
            next_place: EntityVec::default(),
            free: RegSet::new(count),
            occupied: RegSet::new(count),
            duplicates: 0,
        };
        placement.holders.reset(count, None);
        placement.next_place.reset(count, None);
        placement.first_place.reset(input.function.values.len(), None);
        input.order.all().for_each(|reg| placement.free.insert(reg));
        placement
    }

    #[inline]
    pub fn holder(&self, reg: PhysReg) -> Option<Value> {
        self.holders[reg]
    }

    pub fn row(&self) -> Contents<'_> {
        Contents { holders: self.holders.values(), has_duplicates: self.has_duplicates() }
    }

    pub fn places(&self, value: Value) -> impl Iterator<Item = PhysReg> {
        std::iter::successors(self.first_place[value], |&reg| self.next_place[reg])
    }

    /// The best register from which to bring a live value to `reg`: itself, or else one of its class, or else any.
    pub fn nearest(&self, value: Value, reg: PhysReg) -> PhysReg {
        if self.holders[reg] == Some(value) {
            return reg;
        }
        let order = self.input.order;
        let nearest = self.places(value).min_by_key(|&place| order.class(place) != order.class(reg));
        nearest.expect("a value that passed validation is in a register wherever it is live")
    }

    #[inline]
    pub fn free(&self, class: Class) -> impl Iterator<Item = PhysReg> {
        self.free.range(self.input.order.bounds(class))
    }

    /// Whether some value is in more than one register.
    pub fn has_duplicates(&self) -> bool {
        self.duplicates > 0
    }

    pub fn first_free(&self, class: Class, is_usable: impl Fn(PhysReg) -> bool) -> Option<PhysReg> {
        self.free(class).find(|&reg| is_usable(reg))
    }

    #[inline]
    pub fn put(&mut self, reg: PhysReg, value: Value) {
        if self.holders[reg] == Some(value) {
            return;
        }
        self.clear(reg);
        self.holders[reg] = Some(value);
        self.next_place[reg] = self.first_place[value].replace(reg);
        self.duplicates += usize::from(self.next_place[reg].is_some());
        self.free.remove(reg);
        self.occupied.insert(reg);
    }

    #[inline]
    pub fn clear(&mut self, reg: PhysReg) {
        let Some(value) = self.holders[reg].take() else { return };
        let previous = self.places(value).take_while(|&place| place != reg).last();
        let next = self.next_place[reg];
        *previous.map_or(&mut self.first_place[value], |previous| &mut self.next_place[previous]) = next;
        self.duplicates -= usize::from(self.first_place[value].is_some());
        self.free.insert(reg);
        self.occupied.remove(reg);
    }

    #[inline]
    pub fn forget(&mut self, value: Value) {
        while let Some(reg) = self.first_place[value] {
            self.clear(reg);
        }
    }

    /// Frees a register that may be overwritten and whose value is somewhere else as well.
    pub fn drop_duplicate(
        &mut self,
        class: Class,
        may_overwrite: impl Fn(PhysReg) -> bool,
    ) -> Option<PhysReg> {
        let is_duplicate = |reg| self.holders[reg].is_some_and(|value| self.places(value).nth(1).is_some());
        let bounds = self.input.order.bounds(class);
        let reg = self.occupied.range(bounds).find(|&reg| is_duplicate(reg) && may_overwrite(reg))?;
        self.clear(reg);
        Some(reg)
    }

    /// Each occupied register with its value, in the order of the registers.
    pub fn contents(&self) -> impl Iterator<Item = (Value, PhysReg)> {
        self.occupied.iter().filter_map(|reg| Some((self.holders[reg]?, reg)))
    }

    /// Holds just `contents` from now on. They must be in the order of the registers.
    pub fn restore(&mut self, contents: &[(Value, PhysReg)]) {
        let mut kept = contents.iter().peekable();
        let mut next = self.occupied.first_from(0);
        while let Some(reg) = next {
            while kept.next_if(|&&(_, other)| other < reg).is_some() {}
            if kept.peek().is_none_or(|&&(_, other)| other != reg) {
                self.clear(reg);
            }
            next = self.occupied.first_after(reg);
        }
        contents.iter().for_each(|&(value, reg)| self.put(reg, value));
    }
}
