//! Keeps the writes that overwrite an object before a call or a loop.
//!
//! ```text
//! call $make  set node  ...  get next  set node  call $work        the second set stays, in the slot of the first
//! ```
//!
//! Baseline compilers keep alive whatever a local refers to. So such a write is kept, passes no call, and its
//! local is not split into webs. A slot then only ever holds what one of the input's locals holds at that point.
//! A write that can overwrite only its own earlier object may still be deleted, since none is stored then.
//!
//! One query for a reaching definition for each write of a reference, and nothing in a function without one.

use crate::function::ir::{
    BlockId, Cfg, Code, InstId, Kind, LocalId, Locals, Op, Place, ReachingDefs, Source, Value, Values, Write,
};
use wasm_regcompact_regalloc::entity::{Entity, EntityVec};

#[derive(Default)]
pub struct Releases {
    is_null: EntityVec<Value, bool>,
    /// How many definitions of each local may give it an object.
    object_definitions: EntityVec<LocalId, u32>,
    /// For each block, a call or a loop may follow each of its instructions before this one.
    work_until: EntityVec<BlockId, InstId>,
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
        self.find_objects(code, values, locals);
        self.find_work(code, cfg);
        for local in locals.all.keys().filter(|&local| self.object_definitions[local] > 0) {
            for &Write { inst, block, value } in &defs.writes[local] {
                let previous = || defs.at(cfg, values, local, Place { inst, block });
                if inst >= self.work_until[block] || previous().is_some_and(|old| self.is_null[old]) {
                    continue;
                }
                values[value].releases = true;
                if self.is_null[value] || self.object_definitions[local] > 1 {
                    values.keep(value);
                    locals.all[local].is_unsplit = true;
                }
            }
        }
    }

    fn find_objects(&mut self, code: &Code, values: &Values, locals: &Locals) {
        self.is_null.reset(values.all.len(), false);
        self.object_definitions.reset(locals.all.len(), 0);
        for (value, definition) in values.all.iter() {
            let local = definition.local;
            self.is_null[value] = match definition.source {
                _ if !locals.val_type(local).is_reference_type() => continue,
                Source::Entry => !locals.is_param(local),
                Source::Write(write) => match values.as_copy(code, value) {
                    Some((_, source)) => self.is_null[source],
                    None => code.before(write).op == Op::RefNull,
                },
                _ => continue,
            };
            self.object_definitions[local] += u32::from(!self.is_null[value]);
        }
    }

    fn find_work(&mut self, code: &Code, cfg: &Cfg) {
        let (none, all) = (InstId::new(0), code.insts.next_key());
        self.work_until.reset(cfg.block_count(), none);
        let mut block = BlockId::new(0);
        for (id, inst, next_block) in code.iter_with_blocks() {
            if inst.kind == Kind::Call {
                self.work_until[block] = id;
            }
            block = next_block;
        }
        for around in &cfg.loops.values()[1..] {
            self.work_until[around.header] = all;
            cfg.edges_into(around.header).iter().for_each(|&from| self.work_until[from] = all);
        }
        // Every other edge goes forward.
        for block in self.work_until.keys().rev() {
            if self.work_until[block] != none {
                cfg.edges_into(block).iter().for_each(|&from| self.work_until[from] = all);
            }
        }
    }
}
