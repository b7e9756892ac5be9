//! Finds the definition of a local that reaches a point, without visiting the blocks in between.
//!
//! Take the last write before the point, in program order. If a loop holds the point and a later write but
//! not that one, a phi at the loop's header reaches it. Otherwise that write does, if it dominates the
//! point. If not, a phi at the point's first dominator after the write does. A query costs O(log n).

use super::{BlockId, Cfg, LocalId, Locals, Place, Source, Value, Values, Write};
use wasm_regcompact_regalloc::entity::{Entity, EntityVec, Lists};

/// How many blocks with one predecessor a query passes before it asks for a phi there, as a memo.
const MAX_HOPS: usize = 4;

pub enum ReachingDef {
    Entry,
    Write(Value),
    PhiAt(BlockId),
}

/// The writes of the input. It answers for the input's program, whatever passes have edited since.
#[derive(Default)]
pub struct ReachingDefs {
    pub writes: Lists<LocalId, Write>,
    entries: EntityVec<LocalId, Value>,
}

impl ReachingDefs {
    pub fn compute(&mut self, locals: &Locals, values: &Values) {
        self.writes.group(locals.all.len(), values.writes.iter().copied());
        self.entries.refill(locals.all.values().iter().map(|local| local.entry));
    }

    /// The value of `local` just before a decoded instruction. None if that is a phi which no get needed.
    pub fn at(&self, cfg: &Cfg, values: &Values, local: LocalId, place: Place) -> Option<Value> {
        let writes = &self.writes[local];
        let preceding = writes.partition_point(|write| write.inst < place.inst);
        let mut value = match reaching_def(cfg, writes, place.block, preceding) {
            ReachingDef::Entry => self.entries[local],
            ReachingDef::Write(value) => value,
            ReachingDef::PhiAt(block) => {
                let key = |&phi: &Value| (values[phi].local, values[phi].block);
                values.phis[values.phis.binary_search_by_key(&(local, block), key).ok()?]
            }
        };
        while let Source::Alias(next) = values[value].source {
            value = next;
        }
        Some(value)
    }
}

/// The definition that reaches a point in `block`. `writes[..preceding]` come before that point.
#[inline]
pub fn reaching_def(cfg: &Cfg, writes: &[Write], mut block: BlockId, mut preceding: usize) -> ReachingDef {
    let mut hops = 0;
    loop {
        let (written_in, latest) = match preceding.checked_sub(1) {
            Some(last) => (writes[last].block, ReachingDef::Write(writes[last].value)),
            None => (BlockId::new(0), ReachingDef::Entry),
        };
        if written_in == block {
            return latest;
        }
        if let Some(next) = writes.get(preceding) {
            let header = cfg.header_of_loop_spanning(block, next.block);
            if header > written_in {
                return ReachingDef::PhiAt(header);
            }
        }
        if preceding == 0 {
            return latest;
        }
        let join = cfg.dominators.highest(block, |dominator| dominator > written_in);
        block = cfg.dominators.parent(join);
        if block == written_in {
            return latest;
        }
        if hops == MAX_HOPS || cfg.edges_into(join).len() > 1 {
            return ReachingDef::PhiAt(join);
        }
        hops += 1;
        preceding = writes[..preceding].partition_point(|write| write.block <= block);
    }
}
