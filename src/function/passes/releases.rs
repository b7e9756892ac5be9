//! Keeps the writes of null that release an object before a call or a loop.
//!
//! ```text
//! call $make  set big  ...  ref.null  set big  call $work        the second set stays, though nothing reads it
//! ```
//!
//! Baseline compilers keep alive whatever a local refers to. So such a write is kept, and its local is not
//! split into webs, which makes the write go to the slot that holds the object. O(n log n), and nothing in a
//! function without reference locals.

use crate::function::ir::{
    Cfg, Code, FrameKind, InstId, Kind, LocalId, Locals, Op, Place, ReachingDefs, Source, Value, Values,
};
use wasm_regcompact_regalloc::entity::EntityVec;

#[derive(Default)]
pub struct Releases {
    is_null: EntityVec<Value, bool>,
    holds_objects: EntityVec<LocalId, bool>,
    null_writes: Vec<(Value, InstId)>,
}

impl Releases {
    pub fn run(
        &mut self,
        values: &mut Values,
        locals: &mut Locals,
        code: &Code,
        cfg: &Cfg,
        defs: &ReachingDefs,
    ) {
        if !locals.types.values().iter().any(|ty| ty.is_reference_type()) {
            return;
        }
        self.find_null_writes(code, values, locals);
        if self.null_writes.is_empty() {
            return;
        }
        let may_run_long = |kind| match kind {
            Kind::Open(frame) => code.frames[frame].kind == FrameKind::Loop,
            kind => kind == Kind::Call,
        };
        let last_call_or_loop = code.insts.iter().rfind(|(_, inst)| may_run_long(inst.kind)).map(|it| it.0);
        for &(value, inst) in &self.null_writes {
            let (local, block) = (values[value].local, values[value].block);
            let work_follows = Some(inst) < last_call_or_loop || cfg.outermost_loop(block).is_some();
            let was_null =
                || defs.at(cfg, values, local, Place { inst, block }).is_some_and(|old| self.is_null[old]);
            if work_follows && self.holds_objects[local] && !was_null() {
                values.keep(value);
                locals.all[local].is_unsplit = true;
            }
        }
    }

    fn find_null_writes(&mut self, code: &Code, values: &Values, locals: &Locals) {
        self.is_null.reset(values.all.len(), false);
        self.holds_objects.reset(locals.all.len(), false);
        self.null_writes.clear();
        for (value, definition) in values.all.iter() {
            let local = definition.local;
            self.is_null[value] = match definition.source {
                _ if !locals.val_type(local).is_reference_type() => continue,
                Source::Entry => !locals.is_param(local),
                Source::Write(write) => match code.before(write).kind {
                    Kind::Get(source) | Kind::Tee(source) => self.is_null[source],
                    _ => code.before(write).op == Op::RefNull,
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
