//! Keeps the writes of null that release an object before a call or a loop.
//!
//! ```text
//! call $make  set big  ...  ref.null  set big  call $work        the second set stays, though nothing reads it
//! ```
//!
//! Baseline compilers keep alive whatever a local refers to. So such a write is kept, and its local is not
//! split into webs, which makes the write go to the slot that holds the object. O(n log n), and nothing in a
//! function without reference locals.

use super::body::Body;
use super::code::{FrameKind, InstId, Kind};
use super::locals::LocalId;
use super::operators::Op;
use super::ssa::Ssa;
use super::values::{Read, Source, Value};
use wasm_regcompact_regalloc::entity::EntityVec;

#[derive(Default)]
pub(super) struct Releases {
    is_null: EntityVec<Value, bool>,
    holds_objects: EntityVec<LocalId, bool>,
    null_writes: Vec<(Value, InstId)>,
}

impl Releases {
    pub fn keep(&mut self, body: &mut Body, ssa: &Ssa) {
        if !body.locals.types.values().iter().any(|ty| ty.is_reference_type()) {
            return;
        }
        self.find_null_writes(body);
        if self.null_writes.is_empty() {
            return;
        }
        let may_run_long = |kind| match kind {
            Kind::Open(frame) => body.code.frames[frame].kind == FrameKind::Loop,
            kind => kind == Kind::Call,
        };
        let last_call_or_loop =
            body.code.insts.iter().rfind(|(_, inst)| may_run_long(inst.kind)).map(|it| it.0);
        for &(value, inst) in &self.null_writes {
            let (local, block) = (body.values[value].local, body.values[value].block);
            let work_follows = Some(inst) < last_call_or_loop || body.flow.outermost_loop(block).is_some();
            let was_null =
                || ssa.held(body, local, Read { inst, block }).is_some_and(|old| self.is_null[old]);
            if work_follows && self.holds_objects[local] && !was_null() {
                body.values.keep(value);
                body.locals.all[local].is_unsplit = true;
            }
        }
    }

    fn find_null_writes(&mut self, body: &Body) {
        self.is_null.reset(body.values.all.len(), false);
        self.holds_objects.reset(body.locals.all.len(), false);
        self.null_writes.clear();
        for (value, definition) in body.values.all.iter() {
            let local = definition.local;
            self.is_null[value] = match definition.source {
                _ if !body.locals.val_type(local).is_reference_type() => continue,
                Source::Entry => !body.locals.is_param(local),
                Source::Write(write) => match body.code.before(write).kind {
                    Kind::Get(source) | Kind::Tee(source) => self.is_null[source],
                    _ => body.code.before(write).op == Op::RefNull,
                },
                _ => continue,
            };
            match definition.source {
                _ if !self.is_null[value] => self.holds_objects[local] = true,
                Source::Write(write) => self.null_writes.push((value, write)),
                _ => {}
            }
        }
    }
}
