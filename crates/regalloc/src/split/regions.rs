//! Decides where the values are on entry to a block, which is what places moves in light blocks.
//!
//! A block normally starts as its heaviest predecessor ends. A loop, or a block heavier than that
//! predecessor, starts with each value where an earlier walk first needed it, in the block or in those that
//! follow and are as heavy.

use std::cmp::Reverse;
use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};

use super::Guide;
use super::placement::{Snapshot, nearest_in};
use crate::allocator::Input;
use crate::bank::Slot;
use crate::entity::EntityVec;
use crate::{Block, Value};

/// For each block, where it would like the values that are live into it, the most pressing first.
pub(super) struct Wishes {
    of_block: EntityVec<Block, Vec<(Value, Slot)>>,
    /// The last block that has had its say about each value.
    settled: EntityVec<Value, Option<Block>>,
}

impl Wishes {
    pub fn new(input: &Input) -> Self {
        let mut wishes = Self { of_block: EntityVec::default(), settled: EntityVec::default() };
        wishes.of_block.reset(input.function.blocks.len(), Vec::new());
        wishes.settled.reset(input.function.values.len(), None);
        wishes
    }

    /// Only the first word of a block about a value counts.
    pub fn record(&mut self, input: &Input, block: Block, value: Value, slot: Slot) {
        if self.settled[value].replace(block) != Some(block) && input.lives.is_live_into(value, block) {
            self.of_block[block].push((value, slot));
        }
    }

    /// Lets each block take up the wishes of its successors that are at least as heavy.
    pub fn spread(mut self, input: &Input) -> Self {
        let weight = |block: Block| input.function.blocks[block].weight;
        self.settled.reset(input.function.values.len(), None);
        for &block in input.flow.order.iter().rev() {
            let mut successors = input.flow.successors[block].to_vec();
            successors.retain(|&successor| weight(successor) >= weight(block));
            successors.sort_by_key(|&successor| Reverse(weight(successor)));
            let mut all = std::mem::take(&mut self.of_block[block]);
            all.extend(successors.into_iter().flat_map(|successor| &self.of_block[successor]));
            all.into_iter().for_each(|(value, slot)| self.record(input, block, value, slot));
        }
        self
    }
}

/// `exits` is `None` for the blocks that the walk has yet to visit.
pub(super) fn entry(
    guide: &Guide,
    block: Block,
    exits: &EntityVec<Block, Option<Snapshot>>,
    wishes: Option<&Wishes>,
) -> Snapshot {
    let input = guide.input;
    let weight = |block: Block| input.function.blocks[block].weight;
    let predecessors = &input.flow.predecessors[block];
    let visited = predecessors.iter().filter_map(|&from| Some((weight(from), exits[from].as_ref()?)));
    let Some((outer_weight, exit)) = visited.min_by_key(|&(weight, _)| Reverse(weight)) else {
        return Snapshot::new();
    };
    let live: Snapshot =
        exit.iter().copied().filter(|&(value, _)| input.lives.is_live_into(value, block)).collect();

    let starts_region =
        weight(block) > outer_weight || predecessors.iter().any(|&from| exits[from].is_none());
    let wishes = wishes.filter(|_| starts_region).map(|wishes| &wishes.of_block[block]);
    if predecessors.len() == 1 && wishes.is_none() {
        return live;
    }
    // Every other way in would have to fill a second slot too, so each value keeps one.
    let keep_one = |places: &[(Value, Slot)]| {
        let (value, first) = places[0];
        (value, nearest_in(input, places, value, guide.home(value).unwrap_or(first)))
    };
    let inherited: Snapshot = live.chunk_by(|a, b| a.0 == b.0).map(keep_one).collect();
    wishes.and_then(|wishes| grant(guide, wishes, &inherited)).unwrap_or(inherited)
}

/// `None` if that leaves a value without a slot.
fn grant(guide: &Guide, wishes: &[(Value, Slot)], inherited: &Snapshot) -> Option<Snapshot> {
    let (mut granted, mut taken) = (BTreeMap::new(), BTreeSet::new());
    for &(value, slot) in wishes.iter().chain(inherited) {
        if !granted.contains_key(&value) && taken.insert(slot) {
            granted.insert(value, slot);
        }
    }
    for &(value, _) in inherited {
        if let Entry::Vacant(unplaced) = granted.entry(value) {
            let anywhere =
                guide.classes_by_size(value).into_iter().flat_map(|class| guide.input.bank.slots(class));
            unplaced.insert(guide.home(value).into_iter().chain(anywhere).find(|&slot| taken.insert(slot))?);
        }
    }
    Some(granted.into_iter().collect())
}
