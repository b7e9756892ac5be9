//! Webs: the groups of values that must share a slot. A web is what allocation assigns.

use super::{LocalId, Locals, TypeId, Value};
use crate::common::index::SlotIndex;
use std::ops::{Index, IndexMut};
use wasm_regcompact_regalloc::engine::ClassSet;
use wasm_regcompact_regalloc::entity::{EntityVec, entity};

entity! {
    /// The id of a [`Web`].
    pub struct WebId
}

/// What a web holds when the function is entered.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Start {
    /// Nothing: it is written before it is read.
    Unset,
    Argument,
    Zero,
}

#[derive(Clone, Copy)]
pub struct Web {
    pub local: LocalId,
    /// The type of `local`, unless a pass has changed the web's width.
    pub ty: TypeId,
    /// Other types whose slots all its reads accept.
    pub supertypes: ClassSet,
    pub start: Start,
    /// A pass made it, so debug data must not take it for `local`.
    pub is_derived: bool,
    /// None before assignment, and for a web whose accesses have all gone.
    pub slot: Option<SlotIndex>,
}

impl Web {
    pub fn new(local: LocalId, ty: TypeId, start: Start) -> Self {
        Self { local, ty, supertypes: ClassSet::default(), start, is_derived: false, slot: None }
    }

    pub fn is_pinned(&self, locals: &Locals) -> bool {
        locals[self.local].pinned && !self.is_derived
    }
}

#[derive(Default)]
pub struct Webs {
    pub all: EntityVec<WebId, Web>,
    /// The web of each value. It means nothing for a deleted value or a dead phi.
    pub of_value: EntityVec<Value, WebId>,
}

impl Index<WebId> for Webs {
    type Output = Web;

    #[inline]
    fn index(&self, id: WebId) -> &Web {
        &self.all[id]
    }
}

impl IndexMut<WebId> for Webs {
    #[inline]
    fn index_mut(&mut self, id: WebId) -> &mut Web {
        &mut self.all[id]
    }
}

impl Webs {
    /// Gives a web of its own to `value`, which a pass has just defined.
    pub fn add_derived(&mut self, value: Value, local: LocalId, ty: TypeId) {
        let web = self.all.push(Web { is_derived: true, ..Web::new(local, ty, Start::Unset) });
        let pushed = self.of_value.push(web);
        debug_assert_eq!(pushed, value, "every earlier value has a web");
    }

    #[inline]
    pub fn slot(&self, value: Value) -> SlotIndex {
        self[self.of_value[value]].slot.expect("a web that is accessed has a slot")
    }
}
