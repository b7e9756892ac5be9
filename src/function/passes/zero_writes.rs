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
    /// Each with its present block, which stackification may have changed.
    candidates: Vec<Write>,
    /// For each web or slot, the first block that writes it anything but zero.
    first_other_write: Vec<Option<BlockId>>,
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
        self.any = values.all.values().iter().any(|definition| {
            matches!(definition.source, Source::Write(write) if code.is_zero(code.before(write)))
        });
        self.find(code, values, locals, cfg, webs.all.len(), |value| webs.of_value[value].index());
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

    /// `declared` counts the slots beyond the parameters.
    pub fn run_on_slots(
        &mut self,
        code: &mut Code,
        values: &mut Values,
        webs: &Webs,
        locals: &Locals,
        cfg: &Cfg,
        declared: u32,
    ) {
        let slot = |value| webs.slot(value).0 as usize;
        self.find(code, values, locals, cfg, locals.params + declared as usize, slot);
        for &write in self.candidates.iter().filter(|write| slot(write.value) >= locals.params) {
            delete(code, values, write);
        }
    }

    /// Leaves in `candidates` the writes of zero that no other write of their web or slot can come before.
    fn find(
        &mut self,
        code: &Code,
        values: &Values,
        locals: &Locals,
        cfg: &Cfg,
        groups: usize,
        group_of: impl Fn(Value) -> usize,
    ) {
        self.candidates.clear();
        if !self.any {
            return;
        }
        self.first_other_write.clear();
        self.first_other_write.resize(groups, None);
        for (id, inst, block) in code.iter_with_blocks() {
            let (Kind::Set(value) | Kind::Tee(value)) = inst.kind else { continue };
            if code.is_zero(code.before(id)) && !locals.of(values, value).pinned {
                self.candidates.push(Write { value, inst: id, block });
            } else {
                self.first_other_write[group_of(value)].get_or_insert(block);
            }
        }
        self.candidates.retain(|&Write { value, block, .. }| {
            let last_predecessor = cfg.outermost_loop(block).map_or(block, |around| around.last);
            self.first_other_write[group_of(value)].is_none_or(|first| first > last_predecessor)
        });
    }
}

fn delete(code: &mut Code, values: &mut Values, Write { value, inst: write, .. }: Write) {
    if code[write].kind == Kind::Set(value) {
        code.delete(code[write].prev);
    }
    code.delete(write);
    values[value].source = Source::Entry;
}
