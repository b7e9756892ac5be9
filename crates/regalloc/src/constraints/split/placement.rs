//! Where the live values are at one point. A value may be in several registers.

use super::reg_set::RegSet;
use crate::constraints::input::Input;
use crate::constraints::moves::Transfer;
use crate::constraints::order::PhysReg;
use crate::constraints::table::{Row, RowKind, Table};
use crate::entity::{Entity, EntityVec};
use crate::{Block, Class, Value};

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
    /// Every register is free.
    pub fn new(input: &'a Input<'a>) -> Self {
        let count = input.order.len();
        let (holders, next_place) = (EntityVec::filled(count, None), EntityVec::filled(count, None));
        let first_place = EntityVec::filled(input.function.values.len(), None);
        let (mut free, occupied) = (RegSet::new(count), RegSet::new(count));
        input.order.all().for_each(|reg| free.insert(reg));
        Self { input, holders, first_place, next_place, free, occupied, duplicates: 0 }
    }

    #[inline]
    pub fn holder(&self, reg: PhysReg) -> Option<Value> {
        self.holders[reg]
    }

    #[inline(always)]
    pub fn push_row(&self, table: &mut Table, block: Block, kind: RowKind) -> Row {
        table.push(block, kind, self.holders.values(), self.has_duplicates())
    }

    pub fn places(&self, value: Value) -> impl Iterator<Item = PhysReg> {
        std::iter::successors(self.first_place[value], |&reg| {
            self.next_place[reg].inspect(|_| self.input.budget.spend(1))
        })
    }

    /// The best register from which to bring a live value to `reg`: itself, or else one of its class, or else any.
    pub fn nearest(&self, value: Value, reg: PhysReg) -> PhysReg {
        if self.holders[reg] == Some(value) {
            return reg;
        }
        let order = self.input.order;
        let nearest = self
            .places(value)
            .find(|&place| order.class(place) == order.class(reg))
            .or(self.first_place[value]);
        nearest.expect("a value that passed validation is in a register wherever it is live")
    }

    pub fn transfer(&self, value: Value, to: PhysReg) -> Transfer {
        Transfer { value, from: self.nearest(value, to), to }
    }

    #[inline]
    pub fn free(&self, class: Class) -> impl Iterator<Item = PhysReg> {
        self.free.range(self.input.order.bounds(class)).inspect(|_| self.input.budget.spend(1))
    }

    /// Whether some value is in more than one register.
    pub fn has_duplicates(&self) -> bool {
        self.duplicates > 0
    }

    #[inline(always)]
    pub fn put(&mut self, reg: PhysReg, value: Value) {
        if self.holders[reg] == Some(value) {
            return;
        }
        if self.holders[reg].is_some() {
            self.clear(reg);
        }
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

    #[inline(always)]
    pub fn forget(&mut self, value: Value) {
        let mut next = self.first_place[value].take();
        while let Some(reg) = next {
            next = self.next_place[reg];
            self.holders[reg] = None;
            self.duplicates -= usize::from(next.is_some());
            self.free.insert(reg);
            self.occupied.remove(reg);
        }
    }

    /// Frees a register that may be overwritten and whose value is somewhere else as well.
    pub fn drop_duplicate(
        &mut self,
        class: Class,
        may_overwrite: impl Fn(PhysReg) -> bool,
    ) -> Option<PhysReg> {
        if !self.has_duplicates() {
            return None;
        }
        let is_duplicate = |reg| self.holders[reg].is_some_and(|value| self.places(value).nth(1).is_some());
        let reg = self.input.regs(class).find(|&reg| is_duplicate(reg) && may_overwrite(reg))?;
        self.clear(reg);
        Some(reg)
    }

    /// Each occupied register with its value, in the order of the registers.
    pub fn contents(&self) -> impl Iterator<Item = (Value, PhysReg)> {
        self.occupied.iter_from(0).filter_map(|reg| Some((self.holders[reg]?, reg)))
    }

    /// Holds just `contents` from now on. They must be in the order of the registers.
    pub fn restore(&mut self, contents: &[(Value, PhysReg)]) {
        self.input.budget.spend(contents.len());
        let mut kept = contents;
        let mut next = self.occupied.iter_from(0).next();
        while let Some(reg) = next {
            while let [(_, other), rest @ ..] = kept
                && *other < reg
            {
                kept = rest;
            }
            if kept.first().is_none_or(|&(_, other)| other != reg) {
                self.clear(reg);
            }
            next = self.occupied.iter_from(reg.index() + 1).next();
        }
        contents.iter().for_each(|&(value, reg)| self.put(reg, value));
    }
}
