//! Brings the location ranges of debug variables up to date with the choices for their body.
//!
//! ```text
//! set 2  get 2  set 3  get 3    ─►    set 2  get 2  set 2  get 2
//! ```
//!
//! A variable that was shown in slot 2 to the end now ends at the second set, and one in slot 3 is in slot 2.
//! It costs one liveness analysis of the body.

use super::analysis::{AccessId, BANK_SLOTS, Bank, Budget, Graph, Node, Scan, Webs, node_of};
use super::shifts::reordered;
use super::{Body, Choices};
use crate::common::index::{BodyOffset, SlotIndex};
use crate::function::LocationRange;
use std::cmp::Reverse;
use std::ops::Range;
use wasm_regcompact_regalloc::entity::{Entity, EntityVec};

/// Before each instruction that starts in `range`, slot `new` holds what slot `old` held before the search.
struct Renaming {
    old: SlotIndex,
    new: SlotIndex,
    range: Range<BodyOffset>,
}

/// The buffers of one thread.
#[derive(Default)]
pub struct LocationUpdater {
    scan: Scan,
    webs: Webs,
    /// The slot that each access of the unsearched body has now.
    new_slots: EntityVec<AccessId, SlotIndex>,
    renamings: Vec<Renaming>,
}

impl LocationUpdater {
    pub fn update(
        &mut self,
        unsearched: Body<'_>,
        graph: &Graph,
        choices: &Choices,
        locations: &mut Vec<LocationRange>,
    ) {
        if locations.is_empty() {
            return;
        }
        let budget = &mut Budget::for_body(unsearched.function.body);
        self.scan.read(unsearched, budget).expect("the body has a graph");
        self.new_slots.clear();
        for (access, site) in self.scan.accesses.values().iter().zip(graph.sites.values()) {
            let in_same_bank = |web| SlotIndex(access.slot.0 & !0x7f | u32::from(choices.slot(web)));
            self.new_slots.push(site.web.map_or(access.slot, in_same_bank));
        }
        self.renamings.clear();
        for bank in self.scan.declarations.banks() {
            self.webs.find(&self.scan, bank, budget).expect("the body has a graph");
            self.trace_slots(bank, BodyOffset(unsearched.function.body.len() as u32));
        }
        self.renamings.sort_unstable_by_key(|each| (each.old, each.range.start));
        let mut spans: Vec<_> =
            reordered(&graph.forest, &choices.order).map(|each| graph.forest.span(each)).collect();
        spans.sort_unstable_by_key(|span| (span.start, Reverse(span.end)));
        spans.dedup_by(|inner, outer| inner.end <= outer.end);
        *locations = self.renamed(locations, &spans);
    }

    /// For each slot of `bank`, the new slot that holds its contents throughout the body, if there is one.
    fn constant_renamings(&self, bank: Bank) -> [Option<usize>; BANK_SLOTS] {
        let (mut targets, mut sources) = ([0u128; BANK_SLOTS], [0u128; BANK_SLOTS]);
        let mut link = |old: usize, new: usize| {
            targets[old] |= 1 << new;
            sources[new] |= 1 << old;
        };
        (0..self.scan.declarations.params_in(bank)).for_each(|param| link(param, param));
        for (id, access) in self.scan.accesses.iter() {
            bank.place_of(access.slot)
                .zip(bank.place_of(self.new_slots[id]))
                .into_iter()
                .for_each(|(old, new)| link(old, new));
        }
        std::array::from_fn(|old| {
            let new = targets[old].trailing_zeros() as usize;
            (targets[old].is_power_of_two() && sources[new] == 1 << old).then_some(new)
        })
    }

    /// Finds where the contents of each old slot are. A dead value is followed up to the next join.
    fn trace_slots(&mut self, bank: Bank, end: BodyOffset) {
        let constant = self.constant_renamings(bank);
        let Self { scan, webs, new_slots, renamings, .. } = self;
        let mut slot_of_root = EntityVec::<Node, _>::default();
        slot_of_root.reset(webs.node_count, None);
        for id in scan.accesses.keys() {
            slot_of_root[webs.nodes.find(node_of(id))] = bank.place_of(new_slots[id]);
        }
        let mut is_join = vec![false; scan.blocks().len()];
        let mut follows_previous = is_join.clone();
        for &(from, to) in &scan.edges {
            (if from.index() + 1 == to.index() { &mut follows_previous } else { &mut is_join })[to.index()] =
                true;
        }

        let mut tracker = Tracker { bank, renamings, held: [None; BANK_SLOTS] };
        let (slots, params) = (scan.declarations.classes_in(bank).len(), scan.declarations.params_in(bank));
        for block in scan.blocks() {
            if is_join[block.index()] || !follows_previous[block.index()] {
                let mut known = constant;
                if block.index() == 0 {
                    (0..params).for_each(|param| known[param] = Some(param));
                }
                webs.live_in(block).for_each(|(old, node)| known[old] = slot_of_root[webs.nodes.find(node)]);
                (0..slots).for_each(|old| tracker.set(old, known[old], scan.start_of(block)));
            }
            for id in scan.accesses_of(block).map(AccessId::new).filter(|&id| scan.accesses[id].is_write) {
                let Some(old) = bank.place_of(scan.accesses[id].slot) else { continue };
                let new = bank.place_of(new_slots[id]);
                let next = BodyOffset(scan.accesses[id].at.0 + if bank.is_first() { 1 } else { 2 });
                for other in 0..slots {
                    if other != old && tracker.held[other].map(|(slot, _)| slot) == new {
                        tracker.set(other, None, next);
                    }
                }
                tracker.set(old, new, next);
            }
        }
        (0..slots).for_each(|old| tracker.set(old, None, end));
    }

    /// `spans` are the stretches in which trees have moved, in order. None of those writes a local.
    fn renamed(&self, locations: &[LocationRange], spans: &[Range<usize>]) -> Vec<LocationRange> {
        let mut moved: Vec<LocationRange> = Vec::with_capacity(locations.len());
        // Instructions take their origins along, so a range stays true only in the stretches that it covers whole.
        let around = |at: BodyOffset| {
            let span = spans.get(spans.partition_point(|span| span.end <= at.0 as usize));
            span.filter(|span| span.start < at.0 as usize)
        };
        for &LocationRange { local, slot, range: Range { start, end } } in locations {
            let start = around(start).map_or(start, |span| BodyOffset(span.end as u32));
            let end = around(end).map_or(end, |span| BodyOffset(span.start as u32));
            let mut add = |slot, range: Range<BodyOffset>| match moved.last_mut() {
                _ if range.is_empty() => {}
                Some(last) if (last.local, last.slot, last.range.end) == (local, slot, range.start) => {
                    last.range.end = range.end
                }
                _ => moved.push(LocationRange { local, slot, range }),
            };
            if slot.0 as usize >= self.scan.declarations.classes.len() {
                add(slot, start..end);
            }
            let passed = self.renamings.partition_point(|each| (each.old, each.range.end) <= (slot, start));
            for each in
                self.renamings[passed..].iter().take_while(|each| each.old == slot && each.range.start < end)
            {
                add(each.new, each.range.start.max(start)..each.range.end.min(end));
            }
        }
        moved
    }
}

/// Turns changes of where each old slot's contents are into ranges.
struct Tracker<'a> {
    bank: Bank,
    renamings: &'a mut Vec<Renaming>,
    /// The new slot of each old one, and since when.
    held: [Option<(usize, BodyOffset)>; BANK_SLOTS],
}

impl Tracker<'_> {
    fn set(&mut self, old: usize, new: Option<usize>, at: BodyOffset) {
        if self.held[old].map(|(slot, _)| slot) == new {
            return;
        }
        if let Some((slot, since)) = self.held[old].filter(|&(_, since)| since < at) {
            self.renamings.push(Renaming {
                old: self.bank.slot_at(old),
                new: self.bank.slot_at(slot),
                range: since..at,
            });
        }
        self.held[old] = new.map(|slot| (slot, at));
    }
}
