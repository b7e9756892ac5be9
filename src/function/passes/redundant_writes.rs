//! Deletes a write of what the local holds already, its default zero included.
//!
//! ```text
//! i32.const 0  set x  ...  get x    ─►    ...  get x        (if nothing wrote x before)
//! ```
//!
//! One query for a reaching definition for each write of a constant or a copy that a phi uses.

use crate::function::ir::{Cfg, Code, InstId, Kind, Locals, Place, ReachingDefs, Source, Value, Values};
use wasm_regcompact_regalloc::entity::EntityVec;

/// What a value is, visited through copies.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Origin {
    Zero,
    Constant(InstId),
    Value(Value),
}

#[derive(Default)]
pub struct RedundantWrites {
    origins: EntityVec<Value, Origin>,
    found: Vec<(Value, InstId)>,
}

impl RedundantWrites {
    pub fn run(
        &mut self,
        code: &mut Code,
        values: &mut Values,
        locals: &Locals,
        cfg: &Cfg,
        defs: &ReachingDefs,
    ) {
        if values.phis.is_empty() {
            return;
        }
        self.origins.clear();
        for value in values.all.keys() {
            let origin = self.origin(code, values, locals, value);
            self.origins.push(origin);
            let definition = values[value];
            let (Source::Write(inst), local) = (definition.source, locals.of(values, value)) else {
                continue;
            };
            // A value that no phi uses is better left to copy and constant propagation.
            if origin == Origin::Value(value)
                || definition.implicit_uses == 0
                || definition.is_kept
                || local.needs_init
                || local.pinned
            {
                continue;
            }
            let Some(previous) =
                defs.at(cfg, values, definition.local, Place { inst, block: definition.block })
            else {
                continue;
            };
            let exists = values[previous].uses() > 0 || values[previous].source == Source::Entry;
            let same = match (self.known_origin(previous), origin) {
                (Origin::Constant(a), Origin::Constant(b)) => code.bytes(&code[a]) == code.bytes(&code[b]),
                (a, b) => a == b,
            };
            if same && exists {
                values[value].source = Source::Alias(previous);
                self.found.push((value, inst));
            }
        }
        if !self.found.is_empty() {
            for (value, write) in self.found.drain(..) {
                let drop = code.remove_store(write, locals.val_type(values[value].local));
                code.drops.extend(drop);
            }
            values.count_uses(code);
        }
    }

    /// A phi is numbered after all the writes, and is its own origin.
    fn known_origin(&self, value: Value) -> Origin {
        if value < self.origins.next_key() { self.origins[value] } else { Origin::Value(value) }
    }

    fn origin(&self, code: &Code, values: &Values, locals: &Locals, value: Value) -> Origin {
        match values[value].source {
            Source::Entry if !locals.is_param(values[value].local) => Origin::Zero,
            Source::Write(write) if code.is_zero(code.before(write)) => Origin::Zero,
            Source::Write(write) if code.before(write).kind == Kind::Const => {
                Origin::Constant(code[write].prev)
            }
            _ => values
                .as_copy(code, value)
                .map_or(Origin::Value(value), |(_, source)| self.known_origin(source)),
        }
    }
}
