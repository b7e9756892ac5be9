//! Decides where the values are on entry to a block, which is what places moves in light blocks.
//!
//! A block normally starts as its heaviest predecessor ends. A loop, or a block heavier than that predecessor,
//! starts a region. There each value starts in its register of the plan, or out of the way of clobbers, or, in a second
//! walk, where the first walk first needed it: in the block, or in those that follow and are as heavy.

use std::cmp::Reverse;
use std::ops::Range;

use super::biases::Biases;
use super::guide::Guide;
use super::placement::Placement;
use crate::constraints::input::Input;
use crate::constraints::order::PhysReg;
use crate::entity::EntityVec;
use crate::{Block, Value};

/// For each block, the preferred registers of the values that are live into it, in the order of first use.
pub(in crate::constraints) struct EntryPreferences {
    of_block: EntityVec<Block, Vec<(Value, PhysReg)>>,
    /// The last block that has recorded a preference for each value.
    recorded_in: EntityVec<Value, Option<Block>>,
}

impl EntryPreferences {
    pub fn new(input: &Input) -> Self {
        let of_block = EntityVec::filled(input.function.blocks.len(), Vec::new());
        Self { of_block, recorded_in: EntityVec::filled(input.function.values.len(), None) }
    }

    /// Only the first preference of a block for a value counts.
    pub fn record(&mut self, input: &Input, block: Block, value: Value, reg: PhysReg) {
        if self.recorded_in[value].replace(block) != Some(block) && input.liveness.is_live_into(value, block)
        {
            self.of_block[block].push((value, reg));
        }
    }

    /// Adds to each block the preferences of its successors that are at least as heavy.
    pub fn propagate(mut self, input: &Input) -> Self {
        let weight = |block: Block| input.function.weight(block);
        self.recorded_in.reset(input.function.values.len(), None);
        for &block in input.cfg.reverse_postorder.iter().rev() {
            let mut successors = input.cfg.successors[block].to_vec();
            successors
                .retain(|&successor| weight(successor) >= weight(block) && !input.budget.is_exhausted());
            successors.sort_by_key(|&successor| Reverse(weight(successor)));
            let mut all = std::mem::take(&mut self.of_block[block]);
            all.extend(successors.into_iter().flat_map(|successor| &self.of_block[successor]));
            input.budget.spend(all.len());
            all.into_iter().for_each(|(value, reg)| self.record(input, block, value, reg));
        }
        self
    }
}

/// The contents of the registers at one end of each block, in the order of the registers.
#[derive(Default)]
pub(super) struct Snapshots {
    /// The block that was recorded last.
    latest: Option<Block>,
    contents: Vec<(Value, PhysReg)>,
    of_block: EntityVec<Block, Option<Range<usize>>>,
}

impl Snapshots {
    pub fn reset(&mut self, input: &Input) {
        self.latest = None;
        self.contents.clear();
        self.of_block.reset(input.function.blocks.len(), None);
    }

    pub fn record(&mut self, block: Block, placement: &Placement) {
        let start = self.contents.len();
        placement.contents().for_each(|held| self.contents.push(held));
        self.latest = Some(block);
        self.of_block[block] = Some(start..self.contents.len());
    }

    /// `None` for a block that the walk has yet to visit.
    pub fn get(&self, block: Block) -> Option<&[(Value, PhysReg)]> {
        self.of_block[block].clone().map(|range| &self.contents[range])
    }
}

/// Sets `placement`, which is as the latest of `exits` left it, for the start of `block`. `live` is only a buffer.
pub(super) fn enter(
    guide: &Guide,
    block: Block,
    exits: &Snapshots,
    preferences: Option<&EntryPreferences>,
    placement: &mut Placement,
    live: &mut Vec<(Value, PhysReg)>,
) {
    let input = guide.input;
    let predecessors = &input.cfg.predecessors[block];
    let visited = predecessors.iter().filter_map(|&from| Some((from, exits.get(from)?)));
    let Some((outer, exit)) = visited.min_by_key(|&(from, _)| Reverse(input.function.weight(from))) else {
        return placement.restore(&[]);
    };
    live.clear();
    let loses_none = input.cfg.successors[outer].len() == 1;
    input.budget.spend(exit.len());
    live.extend_from_slice(exit);
    if !loses_none {
        live.retain(|&(value, _)| input.liveness.is_live_into(value, block));
    }
    if exits.latest != Some(outer) || live.len() < exit.len() {
        placement.restore(live);
    }

    let starts_region = input.function.weight(block) > input.function.weight(outer)
        || predecessors.iter().any(|&from| exits.get(from).is_none());
    if (predecessors.len() > 1 || starts_region) && placement.has_duplicates() {
        // Every other way in would have to fill a second register too, so each value keeps one.
        live.retain(|&(value, reg)| {
            let is_kept = placement.nearest(value, guide.home(value).unwrap_or(reg)) == reg;
            if !is_kept {
                placement.clear(reg);
            }
            is_kept
        });
    }
    if !starts_region {
        return;
    }
    let fits = match (preferences, guide.biases()) {
        (Some(preferences), _) => {
            rearrange(guide, preferences.of_block[block].iter().copied(), live, placement)
        }
        (None, Some(biases)) => return leave_clobbered_registers(guide, biases, live, placement),
        (None, None) => {
            let homes = live.iter().filter_map(|&(value, _)| Some((value, guide.home(value)?)));
            homes.clone().all(|(value, home)| placement.holder(home) == Some(value))
                || rearrange(guide, homes, live, placement)
        }
    };
    if !fits {
        placement.restore(live);
    }
}

/// Moves the values that a clobber would evict inside the region before it instead.
fn leave_clobbered_registers(
    guide: &Guide,
    biases: &Biases,
    live: &[(Value, PhysReg)],
    placement: &mut Placement,
) {
    for &(value, reg) in live.iter().filter(|&&(value, reg)| biases.must_leave(value, reg)) {
        let preserved =
            placement.free(guide.input.order.class(reg)).filter(|&free| !biases.must_leave(value, free));
        if let Some(to) = guide.best_of(value, preserved) {
            placement.clear(reg);
            placement.put(to, value);
            biases.record_move(value, to);
        }
    }
}

/// Puts each value in its preferred register, or else its inherited one, or else any. False if one finds none.
fn rearrange(
    guide: &Guide,
    preferred: impl Iterator<Item = (Value, PhysReg)>,
    inherited: &[(Value, PhysReg)],
    placement: &mut Placement,
) -> bool {
    placement.restore(&[]);
    let homes = inherited.iter().filter_map(|&(value, _)| Some((value, guide.home(value)?)));
    for (value, reg) in preferred.chain(inherited.iter().copied()).chain(homes) {
        if placement.holder(reg).is_none() && placement.places(value).next().is_none() {
            placement.put(reg, value);
        }
    }
    inherited.iter().all(|&(value, _)| {
        let free = || guide.input.classes_of(value).iter().find_map(|&class| placement.free(class).next());
        let reg = placement.places(value).next().or_else(free);
        reg.map(|reg| placement.put(reg, value)).is_some()
    })
}
