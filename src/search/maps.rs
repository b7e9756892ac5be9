//! Brings a rewrite's maps up to date with what the search did to its body.
//!
//! ```text
//! set 2  get 2  set 3  get 3    ─►    set 2  get 2  set 2  get 2
//! ```
//!
//! A variable that was shown in slot 2 to the end now ends at the second set, and one in slot 3 is in slot 2.
//! It costs one analysis of the body.

use super::Swaps;
use super::analysis::{AccessId, Budget, Node, PAGE_SLOTS, Page, Scan, Unsearchable, Webs, node_of};
use crate::common::index::{BodyOffset, SlotIndex};
use crate::function::{Function, LocationRange, Maps, Occupant};
use std::cmp::Reverse;
use std::ops::Range;
use wasm_regcompact_regalloc::entity::{Entity, EntityVec};

/// Before each instruction that starts in `range`, slot `new` holds what slot `old` held before the search.
struct Move {
    old: SlotIndex,
    new: SlotIndex,
    range: Range<BodyOffset>,
}

/// Updates maps one after another, reusing its buffers.
#[derive(Default)]
pub(crate) struct Follower {
    scan: Scan,
    webs: Webs,
    /// The slot that each access of the old body has now.
    new_slots: EntityVec<AccessId, SlotIndex>,
    /// Where each swapped pair of gets starts.
    swapped: Vec<BodyOffset>,
    moves: Vec<Move>,
}

impl Follower {
    /// `maps` describes `function`, which the search has turned into `searched`.
    pub fn follow(&mut self, function: Function<'_>, searched: &[u8], swaps: &Swaps, maps: &mut Maps) {
        if function.body != searched || swaps.0.contains(&true) {
            self.update(function, searched, swaps, maps).expect("the search has analysed this body");
        }
    }

    fn update(
        &mut self,
        function: Function<'_>,
        searched: &[u8],
        swaps: &Swaps,
        maps: &mut Maps,
    ) -> Result<(), Unsearchable> {
        let budget = &mut Budget::unlimited();
        self.scan.read(function, budget)?;
        self.new_slots.clear();
        for access in self.scan.accesses.values() {
            self.new_slots
                .push(SlotIndex(access.slot.0 & !0x7f | u32::from(searched[access.at.0 as usize] & 0x7f)));
        }
        self.swapped.clear();
        for (first, _) in self.scan.operand_pairs.iter().zip(&swaps.0).filter(|(_, is_swapped)| **is_swapped)
        {
            self.new_slots.values_mut().swap(first.index(), first.index() + 1);
            self.swapped.push(BodyOffset(self.scan.accesses[*first].at.0 - 1));
        }
        self.count_occupants(maps);
        self.swap_origins(swaps, maps);
        if !maps.locations.is_empty() {
            self.moves.clear();
            for page in self.scan.declarations.pages() {
                self.webs.find(&self.scan, page, budget)?;
                self.trace_slots(page, BodyOffset(searched.len() as u32));
            }
            self.moves.sort_unstable_by_key(|each| (each.old, each.range.start));
            maps.locations = self.moved_holdings(&maps.locations);
        }
        Ok(())
    }

    fn count_occupants(&self, maps: &mut Maps) {
        let owners = self.new_slots.values().iter().zip(&maps.owners);
        let mut owned: Vec<_> = owners.filter_map(|(&slot, &owner)| Some((slot, owner?))).collect();
        owned.sort_unstable();
        let runs = owned.chunk_by(|a, b| a == b);
        maps.occupants = runs
            .map(|run| Occupant { slot: run[0].0, local: run[0].1, accesses: run.len() as u32 })
            .collect();
        maps.occupants.sort_by_key(|occupant| (occupant.slot, Reverse(occupant.accesses)));
    }

    fn swap_origins(&self, swaps: &Swaps, maps: &mut Maps) {
        for (first, _) in self.scan.operand_pairs.iter().zip(&swaps.0).filter(|(_, is_swapped)| **is_swapped)
        {
            maps.owners.swap(first.index(), first.index() + 1);
        }
        for &start in &self.swapped {
            let rank = maps.placements.partition_point(|placement| placement.new < start);
            // Placements are dropped early where no metadata needs them.
            if let [first, second, ..] = &mut maps.placements[rank..] {
                std::mem::swap(first, second);
                std::mem::swap(&mut first.new, &mut second.new);
            }
            maps.same_instructions = false;
        }
    }

    /// For each slot of `page`, the slot that holds the same at every instruction, if there is one.
    fn whole_slots(&self, page: Page) -> [Option<usize>; PAGE_SLOTS] {
        let (mut targets, mut sources) = ([0u128; PAGE_SLOTS], [0u128; PAGE_SLOTS]);
        let mut link = |old: usize, new: usize| {
            targets[old] |= 1 << new;
            sources[new] |= 1 << old;
        };
        (0..self.scan.declarations.params_in(page)).for_each(|param| link(param, param));
        for (id, access) in self.scan.accesses.iter() {
            page.place_of(access.slot)
                .zip(page.place_of(self.new_slots[id]))
                .into_iter()
                .for_each(|(old, new)| link(old, new));
        }
        std::array::from_fn(|old| {
            let new = targets[old].trailing_zeros() as usize;
            (targets[old].is_power_of_two() && sources[new] == 1 << old).then_some(new)
        })
    }

    /// Finds where the contents of each old slot are. A dead value is followed up to the next join.
    fn trace_slots(&mut self, page: Page, end: BodyOffset) {
        let whole = self.whole_slots(page);
        let Self { scan, webs, new_slots, moves, .. } = self;
        let mut slot_of_root = EntityVec::<Node, _>::default();
        slot_of_root.reset(webs.node_count, None);
        for id in scan.accesses.keys() {
            slot_of_root[webs.nodes.find(node_of(id))] = page.place_of(new_slots[id]);
        }
        let mut is_join = vec![false; scan.blocks().len()];
        let mut follows_previous = is_join.clone();
        for &(from, to) in &scan.edges {
            (if from.index() + 1 == to.index() { &mut follows_previous } else { &mut is_join })[to.index()] =
                true;
        }

        let mut tracker = Tracker { page, moves, held: [None; PAGE_SLOTS] };
        let (slots, params) = (scan.declarations.classes_in(page).len(), scan.declarations.params_in(page));
        for block in scan.blocks() {
            if is_join[block.index()] || !follows_previous[block.index()] {
                let mut known = whole;
                if block.index() == 0 {
                    (0..params).for_each(|param| known[param] = Some(param));
                }
                webs.live_in(block).for_each(|(old, node)| known[old] = slot_of_root[webs.nodes.find(node)]);
                (0..slots).for_each(|old| tracker.set(old, known[old], scan.start_of(block)));
            }
            for id in scan.accesses_of(block).map(AccessId::new).filter(|&id| scan.accesses[id].is_write) {
                let Some(old) = page.place_of(scan.accesses[id].slot) else { continue };
                let new = page.place_of(new_slots[id]);
                let next = BodyOffset(scan.accesses[id].at.0 + if page == Page::default() { 1 } else { 2 });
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

    fn moved_holdings(&self, locations: &[LocationRange]) -> Vec<LocationRange> {
        let mut moved: Vec<LocationRange> = Vec::with_capacity(locations.len());
        // Two swapped gets have each other's origins, so a location range stays true for both or for neither.
        let splits_pair =
            |at: BodyOffset| self.swapped.binary_search(&BodyOffset(at.0.wrapping_sub(2))).is_ok();
        for &LocationRange { local, slot, range: Range { start, end } } in locations {
            let start = BodyOffset(start.0 + 2 * u32::from(splits_pair(start)));
            let end = BodyOffset(end.0 - 2 * u32::from(splits_pair(end)));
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
            let passed = self.moves.partition_point(|each| (each.old, each.range.end) <= (slot, start));
            for each in
                self.moves[passed..].iter().take_while(|each| each.old == slot && each.range.start < end)
            {
                add(each.new, each.range.start.max(start)..each.range.end.min(end));
            }
        }
        moved
    }
}

/// Turns changes of where each old slot's contents are into ranges.
struct Tracker<'a> {
    page: Page,
    moves: &'a mut Vec<Move>,
    /// The new slot of each old one, and since when.
    held: [Option<(usize, BodyOffset)>; PAGE_SLOTS],
}

impl Tracker<'_> {
    fn set(&mut self, old: usize, new: Option<usize>, at: BodyOffset) {
        if self.held[old].map(|(slot, _)| slot) == new {
            return;
        }
        if let Some((slot, since)) = self.held[old].filter(|&(_, since)| since < at) {
            self.moves.push(Move {
                old: self.page.slot_at(old),
                new: self.page.slot_at(slot),
                range: since..at,
            });
        }
        self.held[old] = new.map(|slot| (slot, at));
    }
}
