//! Keeps the writes that release an object before a call or a loop: those of null, and those that nothing reads.
//!
//! ```text
//! call $make  set big  ...  ref.null  set big  call $work        the second set stays, though nothing reads it
//! ```
//!
//! Baseline compilers keep alive whatever a local refers to. So such a write is kept, and its local is not
//! split into webs, which makes the write go to the slot that holds the object. O(n log n), and nothing in a
//! function without reference locals.

use crate::function::ir::{
    Cfg, Code, FrameKind, Inst, InstId, Kind, LocalId, Locals, Op, Place, ReachingDefs, Source, Value, Values,
};
use wasm_regcompact_regalloc::entity::EntityVec;

#[derive(Default)]
pub struct Releases {
    is_null: EntityVec<Value, bool>,
    holds_objects: EntityVec<LocalId, bool>,
    candidates: Vec<(Value, InstId)>,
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
        self.find_candidates(code, values, locals);
        if self.candidates.is_empty() {
            return;
        }
        let may_run_long = |kind| match kind {
            Kind::Open(frame) => code.frames[frame].kind == FrameKind::Loop,
            kind => kind == Kind::Call,
        };
        let last_call_or_loop = code.insts.iter().rfind(|(_, inst)| may_run_long(inst.kind)).map(|it| it.0);
        for &(value, inst) in &self.candidates {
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

    fn find_candidates(&mut self, code: &Code, values: &Values, locals: &Locals) {
        self.is_null.reset(values.all.len(), false);
        self.holds_objects.reset(locals.all.len(), false);
        self.candidates.clear();
        for (value, definition) in values.all.iter() {
            let local = definition.local;
            match definition.source {
                _ if !locals.val_type(local).is_reference_type() => continue,
                Source::Entry => self.is_null[value] = !locals.is_param(local),
                Source::Write(write) => {
                    let producer = code.producer(write).map(|item| &code[item.last]);
                    self.is_null[value] = producer.is_some_and(|producer| self.gives_null(producer));
                    let may_be_null =
                        self.is_null[value] || producer.is_some_and(|it| self.has_null_arm(code, it));
                    if may_be_null || definition.uses() == 0 {
                        self.candidates.push((value, write));
                    }
                }
                _ => continue,
            }
            self.holds_objects[local] |= !self.is_null[value];
        }
    }

    fn gives_null(&self, inst: &Inst) -> bool {
        match inst.kind {
            Kind::Get(source) | Kind::Tee(source) => self.is_null[source],
            _ => inst.op == Op::RefNull,
        }
    }

    /// Whether `inst` ends a frame whose first or last arm gives null.
    fn has_null_arm(&self, code: &Code, inst: &Inst) -> bool {
        let Kind::Close(frame) = inst.kind else { return false };
        let arm_ends = [code.frames[frame].first_arm_end, code.frames[frame].close];
        arm_ends.into_iter().any(|end| self.gives_null(code.before(end)))
    }
}
