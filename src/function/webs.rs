//! Groups the values that must share a slot: those that a phi merges, a guard with what it guards, and
//! all the values of a pinned local.
//!
//! ```text
//! set x (v1)  get v1    if  set x (v2)  else  set x (v3)  end  get phi(v2, v3)        {v1}  {v2, v3, phi}
//! ```
//!
//! The values of one web were all in one local, so they never need a copy between them. Near-linear.

use super::body::Body;

use super::locals::{LocalId, Locals, TypeId};
use super::values::{Source, Value};
use wasm_regcompact_regalloc::engine::ClassSet;
use wasm_regcompact_regalloc::entity::{Entity, EntityVec, Partition, entity};

entity! {
    /// The name of a [`Web`].
    pub(super) struct WebId
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Start {
    /// It is written before it is read.
    Unset,
    Argument,
    Zero,
}

#[derive(Clone, Copy)]
pub(super) struct Web {
    pub local: LocalId,
    /// The local's, unless a later phase finds a better one.
    pub ty: TypeId,
    /// Other types whose slots all its reads accept.
    pub supertypes: ClassSet,
    pub start: Start,
    /// It holds something computed from its local, and not that local's own values.
    pub is_derived: bool,
}

impl Web {
    pub fn is_pinned(&self, locals: &Locals) -> bool {
        locals[self.local].pinned && !self.is_derived
    }

    pub fn new(local: LocalId, ty: TypeId, start: Start) -> Self {
        Self { local, ty, supertypes: ClassSet::default(), start, is_derived: false }
    }
}

#[derive(Default)]
pub(super) struct Webs {
    pub all: EntityVec<WebId, Web>,
    /// Meaningless for a value that is no longer there.
    pub of_value: EntityVec<Value, WebId>,
    partition: Partition<Value>,
    /// The default zeros that meet no write are all equal, so each type has one web for them.
    only_zero: EntityVec<TypeId, Option<WebId>>,
}

impl Webs {
    pub fn build(&mut self, body: &Body, guards: &[(Value, Value)]) {
        let values = &body.values;
        self.partition.reset(values.all.len());
        for &phi in values.phis.iter().filter(|&&phi| values[phi].uses() > 0) {
            for &operand in values.operands_of(phi) {
                self.partition.join(phi, operand);
            }
        }
        for &(value, guard) in guards.iter().filter(|&&(value, _)| values[value].reads > 0) {
            self.partition.join(value, guard);
        }
        self.all.clear();
        self.only_zero.reset(body.locals.types.len(), None);
        self.of_value.clear();
        for (value, definition) in values.all.iter() {
            let local = &body.locals[definition.local];
            // A local's entry value is its first, and so names any set that it is in.
            let name = if local.is_unsplit { local.entry } else { self.partition.find(value) };
            let is_there = match definition.source {
                Source::Write(_) => true,
                _ => definition.uses() > 0 || local.is_unsplit,
            };
            let start = match definition.source {
                Source::Entry if body.locals.is_param(definition.local) => Start::Argument,
                Source::Entry if !local.needs_init && (definition.uses() > 0 || local.pinned) => Start::Zero,
                _ => Start::Unset,
            };
            let is_only_zero = start == Start::Zero && definition.carried == 0 && !local.is_unsplit;
            let web = match name == value {
                true if is_there && is_only_zero => *self.only_zero[local.ty]
                    .get_or_insert_with(|| self.all.push(Web::new(definition.local, local.ty, start))),
                true if is_there => self.all.push(Web::new(definition.local, local.ty, start)),
                true => WebId::new(0),
                false => self.of_value[name],
            };
            self.of_value.push(web);
        }
    }
}
