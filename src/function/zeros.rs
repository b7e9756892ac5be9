//! Deletes a write of zero that no other write can come before, and relies on the default instead.
//!
//! ```text
//! i32.const 0  set sum  loop ... set sum ... end    ─►    loop ... set sum ... end
//! ```
//!
//! It is asked twice. Of a web, before allocation: that makes the web live from the entry, which may cost
//! a slot, so it is done only near the entry. Of a slot, after allocation, when it is free. Linear.

use super::allocate::Allocator;
use super::body::Body;
use super::code::Kind;
use super::flow::BlockId;
use super::values::{Source, Value, Write};
use super::webs::{Start, Webs};
use wasm_regcompact_regalloc::entity::Entity;

/// A write is near the entry within this many instructions, and one in this many of the rest.
const NEAR_ENTRY_INSTRUCTIONS: usize = 32;
const NEAR_ENTRY_FRACTION: usize = 4;

#[derive(Default)]
pub(super) struct Zeros {
    /// Whether the function wrote zero at all, when its webs were asked.
    writes_zero: bool,
    /// Where they are now. The stackifier may have moved one from the block of its definition.
    candidates: Vec<Write>,
    /// For each web or slot, the first block that writes it anything but zero.
    first_dirtied: Vec<Option<BlockId>>,
}

impl Zeros {
    pub fn of_webs(&mut self, body: &mut Body, webs: &mut Webs, may_lengthen: bool) {
        self.writes_zero = body.values.all.values().iter().any(|definition| {
            matches!(definition.source, Source::Write(write) if body.code.is_zero(body.code.before(write)))
        });
        self.find(body, webs.all.len(), |value| webs.of_value[value].index());
        let near_entry = body.code.decoded / NEAR_ENTRY_FRACTION + NEAR_ENTRY_INSTRUCTIONS;
        for &write in &self.candidates {
            let web = &mut webs.all[webs.of_value[write.value]];
            let may_start_as_zero =
                web.start == Start::Unset && may_lengthen && write.inst.index() < near_entry;
            if web.start == Start::Zero || may_start_as_zero {
                web.start = Start::Zero;
                delete(body, write);
            }
        }
    }

    pub fn of_slots(&mut self, body: &mut Body, webs: &Webs, allocator: &Allocator) {
        let slot = |value| allocator.slot(webs, value).0 as usize;
        self.find(body, body.locals.params + allocator.layout.declared as usize, slot);
        for &write in &self.candidates {
            if slot(write.value) >= body.locals.params {
                delete(body, write);
            }
        }
    }

    /// Leaves in `candidates` the writes of zero that nothing else in their group can come before.
    fn find(&mut self, body: &Body, groups: usize, group_of: impl Fn(Value) -> usize) {
        self.candidates.clear();
        if !self.writes_zero {
            return;
        }
        self.first_dirtied.clear();
        self.first_dirtied.resize(groups, None);
        for (id, inst, block) in body.code.iter_with_blocks() {
            let (Kind::Set(value) | Kind::Tee(value)) = inst.kind else { continue };

            if body.code.is_zero(body.code.before(id)) && !body.local_of(value).pinned {
                self.candidates.push(Write { value, inst: id, block });
            } else {
                self.first_dirtied[group_of(value)].get_or_insert(block);
            }
        }
        self.candidates.retain(|&Write { value, block, .. }| {
            let clean_until = body.flow.outermost_loop(block).map_or(block, |around| around.last);
            self.first_dirtied[group_of(value)].is_none_or(|first| first > clean_until)
        });
    }
}

fn delete(body: &mut Body, Write { value, inst: write, .. }: Write) {
    if body.code[write].kind == Kind::Set(value) {
        body.code.delete(body.code[write].prev);
    }
    body.code.delete(write);
    body.values[value].source = Source::Entry;
}
