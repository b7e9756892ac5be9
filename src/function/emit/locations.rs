//! Finds where in the output a debugger can read each tracked local of the input.
//!
//! Before an instruction of the output, a slot shows a local if two things hold. The value that the local
//! had at that instruction's old place belongs to a web in that slot, and the instruction has not moved past
//! a write of that web. Elsewhere the variable reads as optimised out. It costs one query for a reaching
//! definition for each instruction in the live range of a tracked web, under a budget.

use crate::common::index::{BodyOffset, LocalIndex, SlotIndex};
use crate::function::assign::Assigner;
use crate::function::interface::LocationRange;
use crate::function::ir::{
    BlockId, Body, FrameKind, InstId, Kind, Place, ReachingDefs, Source, Value, WebId,
};
use wasm_regcompact_regalloc::entity::{Entity, Lists};

const STEPS_PER_INSTRUCTION: usize = 512;

pub struct Tracker<'a> {
    pub body: &'a Body,
    pub reaching_defs: &'a ReachingDefs,
    pub assigner: &'a Assigner,
    pub placed: &'a [(InstId, BodyOffset)],
    pub end: BodyOffset,
}

impl Tracker<'_> {
    pub fn locations(&self, tracked: &[LocalIndex]) -> Vec<LocationRange> {
        let mut locations: Vec<LocationRange> = Vec::new();
        if tracked.is_empty() || self.assigner.liveness.coarse {
            return locations;
        }
        let (code, old_places) = (&self.body.code, self.old_places());
        // These include the copies that allocation deleted: the variable changes there all the same.
        let mut all_writes: Vec<_> = (self.body.values.all.iter())
            .filter_map(|(value, definition)| match definition.source {
                Source::Write(id) => Some((
                    self.body.webs.of_value[value],
                    (self.assigner.lowering.point_before[id], code[id].origin),
                )),
                _ => None,
            })
            .collect();
        all_writes.sort_unstable();
        let mut writes = Lists::<WebId, _>::default();
        writes.group(self.body.webs.all.len(), all_writes.iter().copied());
        // The slot of a waiting operand is live in places where it need not hold a value.
        let mut waiting: Vec<_> =
            self.assigner.lowering.problem.extra_ranges.iter().map(|&(var, _)| var).collect();
        waiting.sort_unstable();
        let mut budget = STEPS_PER_INSTRUCTION * self.placed.len();
        for (id, web) in self.body.webs.all.iter() {
            let local = &self.body.locals[web.local];
            let (Some(var), Some(slot)) = (self.assigner.lowering.var_of[id], web.slot) else {
                continue;
            };
            let is_shown = web.ty == local.ty && !web.is_derived && waiting.binary_search(&var).is_err();
            if !is_shown || tracked.binary_search(&local.index).is_err() {
                continue;
            }
            let mut next = 0;
            for range in self.assigner.liveness.ranges(var) {
                let from = |point| {
                    self.placed
                        .partition_point(|&(inst, _)| self.assigner.lowering.point_before[inst] < point)
                };
                let live = from(range.start).max(next)..from(range.end);
                next = if live.is_empty() { next } else { self.kept_until(live.end, slot) };
                for (index, place) in old_places.iter().enumerate().take(next).skip(live.start) {
                    budget = budget.saturating_sub(1);
                    let (inst, start) = self.placed[index];
                    let (writes, origin) = (&writes[id], code[inst].origin);
                    let passed_no_write = writes
                        .partition_point(|write| write.0 < self.assigner.lowering.point_before[inst])
                        == writes.partition_point(|write| write.1 < origin);
                    let reaching = place.and_then(|place| {
                        self.reaching_defs.at(&self.body.cfg, &self.body.values, web.local, place)
                    });
                    if !passed_no_write || !reaching.is_some_and(|value| self.is_in_web(value, id)) {
                        continue;
                    }
                    let end = self.placed.get(index + 1).map_or(self.end, |next| next.1);
                    match locations.last_mut() {
                        Some(last)
                            if (last.local, last.slot, last.range.end) == (local.index, slot, start) =>
                        {
                            last.range.end = end;
                        }
                        _ => locations.push(LocationRange { local: local.index, slot, range: start..end }),
                    }
                }
                if budget == 0 {
                    break;
                }
            }
        }
        locations.sort_unstable_by_key(|location| (location.local, location.range.start));
        locations
    }

    fn is_in_web(&self, value: Value, web: WebId) -> bool {
        let definition = &self.body.values[value];
        let exists = match definition.source {
            Source::Write(_) => true,
            Source::Entry | Source::Phi { .. } => definition.uses() > 0,
            Source::Alias(_) | Source::Deleted => false,
        };
        exists && self.body.webs.of_value[value] == web
    }

    /// A value outlasts its last read until its slot is written or control may come from elsewhere.
    fn kept_until(&self, mut index: usize, slot: SlotIndex) -> usize {
        while index < self.placed.len() {
            match self.body.code[self.placed[index - 1].0].kind {
                Kind::Set(value) | Kind::Tee(value) if self.body.webs.slot(value) == slot => break,
                Kind::Open(frame) if self.body.code.frames[frame].kind == FrameKind::Loop => {
                    break;
                }
                Kind::Arm(_) | Kind::Close(_) => break,
                _ => index += 1,
            }
        }
        index
    }

    /// Where in the input each placed instruction was. None for an inserted write.
    fn old_places(&self) -> Vec<Option<Place>> {
        let code = &self.body.code;
        let decoded = &code.insts.values()[..code.decoded];
        let mut block = 0;
        let blocks: Vec<_> = decoded
            .iter()
            .map(|inst| {
                let before = BlockId::new(block);
                block += usize::from(inst.opens_blocks);
                before
            })
            .collect();
        let place = |&(id, _): &(InstId, BodyOffset)| {
            let index = match code[id].kind {
                _ if !code.was_inserted(id) => id.index(),
                Kind::Set(_) | Kind::Tee(_) => return None,
                _ => decoded.partition_point(|inst| inst.origin < code[id].origin),
            };
            Some(Place { inst: InstId::new(index), block: *blocks.get(index)? })
        };
        self.placed.iter().map(place).collect()
    }
}
