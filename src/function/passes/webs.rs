//! Groups the values that must share a slot: a phi with its operands, a value with the write that
//! initialises its local, and all the values of an unsplit local.
//!
//! ```text
//! set x (v1)  get v1    if  set x (v2)  else  set x (v3)  end  get phi(v2, v3)        {v1}  {v2, v3, phi}
//! ```
//!
//! The values of one web were all in one local, so they never need a copy between them. Near-linear.

use crate::function::ir::{Locals, Source, Start, TypeId, Value, Values, Web, WebId, Webs};
use wasm_regcompact_regalloc::entity::{Entity, EntityVec, Partition};

#[derive(Default)]
pub struct WebBuilder {
    partition: Partition<Value>,
    /// Default zeros that no phi merges with a write are all equal, so each type has one web for them.
    shared_zero: EntityVec<TypeId, Option<WebId>>,
}

impl WebBuilder {
    /// Each of `init_writes` is a value and the write that initialises its local.
    pub fn run(&mut self, webs: &mut Webs, values: &Values, locals: &Locals, init_writes: &[(Value, Value)]) {
        self.partition.reset(values.all.len());
        for &phi in values.phis.iter().filter(|&&phi| values[phi].uses() > 0) {
            for &operand in values.operands_of(phi) {
                self.partition.join(phi, operand);
            }
        }
        for &(value, init) in init_writes.iter().filter(|&&(value, _)| values[value].reads > 0) {
            self.partition.join(value, init);
        }
        webs.all.clear();
        webs.of_value.clear();
        self.shared_zero.reset(locals.types.len(), None);
        for (value, definition) in values.all.iter() {
            let local = &locals[definition.local];
            // A set's representative is its lowest value, and a local's lowest is its entry value.
            let representative = if local.is_unsplit { local.entry } else { self.partition.find(value) };
            let needs_web = match definition.source {
                Source::Write(_) => true,
                _ => definition.uses() > 0 || local.is_unsplit,
            };
            let start = match definition.source {
                Source::Entry if locals.is_param(definition.local) => Start::Argument,
                Source::Entry if !local.needs_init && (definition.uses() > 0 || local.pinned) => Start::Zero,
                _ => Start::Unset,
            };
            let is_only_zero = start == Start::Zero && definition.implicit_uses == 0 && !local.is_unsplit;
            let mut new_web = || webs.all.push(Web::new(definition.local, local.ty, start));
            let web = match representative == value {
                true if needs_web && is_only_zero => *self.shared_zero[local.ty].get_or_insert_with(new_web),
                true if needs_web => new_web(),
                true => WebId::new(0),
                false => webs.of_value[representative],
            };
            webs.of_value.push(web);
        }
    }
}
