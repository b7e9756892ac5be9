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
use super::code::{InstId, Kind};
use super::flow::BlockId;
use super::values::{Source, Value};
use super::webs::{Start, Webs};
use crate::entity::Entity;

/// A write is near the entry within this many instructions, and one in this many of the rest.
const NEAR_ENTRY_INSTRUCTIONS: usize = 32;
const NEAR_ENTRY_FRACTION: usize = 4;

#[derive(Default)]
pub(super) struct Zeros {
    candidates: Vec<(Value, InstId)>,
    /// Whether the function wrote zero at all, when its webs were asked.
    writes_zero: bool,
    /// For each web or slot, the first block that writes it anything but zero.
    first_dirtied: Vec<Option<BlockId>>,
}

impl Zeros {
    pub fn of_webs(&mut self, body: &mut Body, webs: &mut Webs, may_lengthen: bool) {
        self.writes_zero = self.find(body, webs.all.len(), |value| webs.of_value[value].index());
        let near_entry = body.code.decoded / NEAR_ENTRY_FRACTION + NEAR_ENTRY_INSTRUCTIONS;
        for &(value, write) in &self.candidates {
            let web = &mut webs.all[webs.of_value[value]];
            if web.start == Start::Zero
                || web.start == Start::Unset && may_lengthen && write.index() < near_entry
            {
                web.start = Start::Zero;
                delete(body, value, write);
            }
        }
    }

    pub fn of_slots(&mut self, body: &mut Body, webs: &Webs, allocator: &Allocator) {
        if !self.writes_zero {
            return;
        }
        let slot = |value| allocator.slot(webs, value).0 as usize;
        self.find(body, body.locals.params + allocator.layout.declared as usize, slot);
        for &(value, write) in &self.candidates {
            if slot(value) >= body.locals.params {
                delete(body, value, write);
            }
        }
    }

    /// Leaves in `candidates` the writes of zero that nothing else in their group can come before. Returns
    /// whether there is any write of zero.
    fn find(&mut self, body: &Body, groups: usize, group_of: impl Fn(Value) -> usize) -> bool {
        let writes = || {
            body.values.all.iter().filter_map(|(value, definition)| match definition.source {
                Source::Write(write) => Some((value, write, body.code.is_zero(body.code.before(write)))),
                _ => None,
            })
        };
        self.candidates.clear();
        self.candidates.extend(writes().filter(|write| write.2).map(|(value, write, _)| (value, write)));
        if self.candidates.is_empty() {
            return false;
        }
        self.first_dirtied.clear();
        self.first_dirtied.resize(groups, None);
        for (value, ..) in writes().filter(|write| !write.2) {
            let (first, block) = (&mut self.first_dirtied[group_of(value)], body.values[value].block);
            *first = Some(first.map_or(block, |first| first.min(block)));
        }
        self.candidates.retain(|&(value, _)| {
            let block = body.values[value].block;
            let clean_until = body.flow.outermost_loop(block).map_or(block, |around| around.last);
            !body.local_of(value).pinned
                && self.first_dirtied[group_of(value)].is_none_or(|first| first > clean_until)
        });
        true
    }
}

fn delete(body: &mut Body, value: Value, write: InstId) {
    if body.code[write].kind == Kind::Set(value) {
        body.code.delete(body.code[write].prev);
    }
    body.code.delete(write);
    body.values[value].source = Source::Entry;
}
