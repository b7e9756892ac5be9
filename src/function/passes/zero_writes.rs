//! Deletes a write of zero that no other write can come before, and relies on the default instead.
//!
//! ```text
//! i32.const 0  set sum  loop ... set sum ... end    ─►    loop ... set sum ... end
//! ```
//!
//! It runs twice. On webs, before assignment, a deletion makes the web live from the entry, which may cost
//! a slot, so it is done only near the entry. On slots, after assignment, it costs nothing. Linear.

use crate::function::ir::{BlockId, Cfg, Code, Kind, Locals, Source, Start, Value, Values, Webs, Write};
use wasm_regcompact_regalloc::entity::Entity;

/// A write is near the entry within this many instructions plus this fraction of the function.
const NEAR_ENTRY_INSTRUCTIONS: usize = 32;
const NEAR_ENTRY_FRACTION: usize = 4;

#[derive(Default)]
pub struct ZeroWrites {
    /// Whether the first run saw any write of zero. If not, the second has nothing to do.
    any: bool,
    candidates: Vec<Write>,
    /// For each web or slot, the first block that writes it anything but zero.
    first_other_write: Vec<BlockId>,
}

impl ZeroWrites {
    pub fn run_on_webs(
        &mut self,
        code: &mut Code,
        values: &mut Values,
        webs: &mut Webs,
        locals: &Locals,
        cfg: &Cfg,
        may_extend_live_ranges: bool,
    ) {
        let writes = values.all.iter().filter_map(|(value, definition)| match definition.source {
            Source::Write(inst) => Some(Write { inst, block: definition.block, value }),
            _ => None,
        });
        let is_zero = |write| writes_zero(code, values, locals, write);
        self.any = self.find(cfg, writes, is_zero, webs.all.len(), |value| webs.of_value[value].index());
        let near_entry = code.decoded / NEAR_ENTRY_FRACTION + NEAR_ENTRY_INSTRUCTIONS;
        for &write in &self.candidates {
            let web = &mut webs.all[webs.of_value[write.value]];
            let may_start_as_zero =
                web.start == Start::Unset && may_extend_live_ranges && write.inst.index() < near_entry;
            if web.start == Start::Zero || may_start_as_zero {
                web.start = Start::Zero;
                delete(code, values, write);
            }
        }
    }

    /// `writes` are all the sets and tees, with the blocks that they are in now.
    pub fn run_on_slots(
        &mut self,
        code: &mut Code,
        values: &mut Values,
        webs: &Webs,
        locals: &Locals,
        cfg: &Cfg,
        writes: impl Iterator<Item = Write>,
    ) {
        if !self.any {
            return;
        }
        let slot = |value| webs.slot(value).0 as usize;
        let slots =
            webs.all.values().iter().filter_map(|web| web.slot).max().map_or(0, |last| last.0 as usize + 1);
        self.find(cfg, writes, |write| writes_zero(code, values, locals, write), slots, slot);
        for &write in self.candidates.iter().filter(|write| slot(write.value) >= locals.params) {
            delete(code, values, write);
        }
    }

    /// Leaves in `candidates` the writes of zero that no other write of their web or slot can come before.
    /// Returns whether there was any write of zero.
    fn find(
        &mut self,
        cfg: &Cfg,
        writes: impl Iterator<Item = Write>,
        is_zero: impl Fn(Write) -> bool,
        groups: usize,
        group_of: impl Fn(Value) -> usize,
    ) -> bool {
        self.candidates.clear();
        self.first_other_write.clear();
        self.first_other_write.resize(groups, BlockId::new(cfg.block_count()));
        for write in writes {
            if is_zero(write) {
                self.candidates.push(write);
            } else {
                let first = &mut self.first_other_write[group_of(write.value)];
                *first = write.block.min(*first);
            }
        }
        let any = !self.candidates.is_empty();
        self.candidates.retain(|&Write { value, block, .. }| {
            let last_predecessor = cfg.outermost_loop(block).map_or(block, |around| around.last);
            self.first_other_write[group_of(value)] > last_predecessor
        });
        any
    }
}

#[inline(always)]
fn writes_zero(code: &Code, values: &Values, locals: &Locals, write: Write) -> bool {
    code.is_zero(code.before(write.inst)) && !locals.of(values, write.value).pinned && !code.waits(write.inst)
}

fn delete(code: &mut Code, values: &mut Values, Write { value, inst: write, .. }: Write) {
    if code[write].kind == Kind::Set(value) {
        code.delete(code[write].prev);
    }
    code.delete(write);
    values[value].source = Source::Entry;
}
