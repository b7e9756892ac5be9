//! Deletes a write of what the local holds already, its default zero included.
//!
//! ```text
//! i32.const 0  set x  ...  get x    ─►    ...  get x        (if nothing wrote x before)
//! ```

use super::as_copy;
use super::dead::unwrite;
use crate::function::body::Body;
use crate::function::code::{InstId, Kind};
use crate::function::ssa::Ssa;
use crate::function::values::{Read, Source, Value};
use wasm_regcompact_regalloc::entity::EntityVec;

/// What a value is, seen through copies.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Origin {
    Zero,
    Constant(InstId),
    Value(Value),
}

#[derive(Default)]
pub(in crate::function) struct RedundantWrites {
    origins: EntityVec<Value, Origin>,
    found: Vec<(Value, InstId)>,
}

impl RedundantWrites {
    pub fn delete(&mut self, body: &mut Body, ssa: &Ssa) {
        self.origins.clear();
        for value in body.values.all.keys() {
            let origin = self.origin(body, value);
            self.origins.push(origin);
            let definition = body.values[value];
            let (Source::Write(inst), local) = (definition.source, body.local_of(value)) else { continue };
            // A value that no phi needs is better forwarded to its reads.
            if origin == Origin::Value(value) || definition.carried == 0 || local.needs_init || local.pinned {
                continue;
            }
            let Some(held) = ssa.held(body, definition.local, Read { inst, block: definition.block }) else {
                continue;
            };
            let is_there = body.values[held].uses() > 0 || body.values[held].source == Source::Entry;
            let same = match (self.known_origin(held), origin) {
                (Origin::Constant(a), Origin::Constant(b)) => {
                    body.code.bytes(&body.code[a]) == body.code.bytes(&body.code[b])
                }
                (a, b) => a == b,
            };
            if same && is_there {
                body.values[value].source = Source::Same(held);
                body.values[value].is_kept = false;
                self.found.push((value, inst));
            }
        }
        if !self.found.is_empty() {
            for (value, write) in self.found.drain(..) {
                let drop = unwrite(body, value, write);
                body.code.drops.extend(drop);
            }
            body.values.count_uses(&mut body.code);
        }
    }

    /// A phi is numbered after all the writes, and is its own origin.
    fn known_origin(&self, value: Value) -> Origin {
        if value < self.origins.next_key() { self.origins[value] } else { Origin::Value(value) }
    }

    fn origin(&self, body: &Body, value: Value) -> Origin {
        match body.values[value].source {
            Source::Entry if !body.locals.is_param(body.values[value].local) => Origin::Zero,
            Source::Write(write) if body.code.is_zero(body.code.before(write)) => Origin::Zero,
            Source::Write(write) if body.code.before(write).kind == Kind::Const => {
                Origin::Constant(body.code[write].prev)
            }
            _ => as_copy(body, value).map_or(Origin::Value(value), |(_, source)| self.known_origin(source)),
        }
    }
}
