//! The move that reorders groups of local declarations.
//!
//! ```text
//! (local i32 i32 i32) (local i64)    ─►    (local i64) (local i32 i32 i32)        slots 0 and 3 change places
//! ```
//!
//! A slot that still has its type keeps its webs, so few accesses change. This is the main move for code
//! with typed references, where most groups have one slot. Scoring an order costs a step for each slot.

use super::{Annealer, Buffers, STEPS_PER_BYTE, STEPS_PER_WRITE, Sweep};
use crate::common::index::BodyOffset;
use crate::search::analysis::BANK_SLOTS;
use crate::search::cost::LANES;
use crate::search::hash::Random;
use std::ops::Range;

const ATTEMPTS_PER_GROUP: usize = 2;
/// Of this many random orders, an attempt prices the one with the best scores.
const PROPOSALS_PER_ATTEMPT: usize = 4;
/// An order is priced unless the scores expect it to lose more than this. They do not see the declarations.
const EXPECTED_LOSS: i64 = 1000;

#[derive(Default)]
pub struct Regrouping {
    /// For each slot, the summed scores of its webs.
    scores: Vec<i32>,
    /// The first slot of each group, and the slot after the last.
    starts: Vec<usize>,
}

/// A new order for a run of groups.
#[derive(Clone, Copy)]
struct Reordering {
    first: usize,
    last: usize,
    kind: Kind,
}

#[derive(Clone, Copy)]
enum Kind {
    ExchangeEnds,
    FirstToBack,
    LastToFront,
}

impl Reordering {
    fn random(groups: usize, random: &mut Random) -> Self {
        let (a, b) = (random.below(groups), random.below(groups - 1));
        let kind = [Kind::ExchangeEnds, Kind::FirstToBack, Kind::LastToFront][random.below(3)];
        Self { first: a.min(b), last: if b >= a { b + 1 } else { a }, kind }
    }

    /// The old rank of each group of the run, in the new order.
    fn order(self) -> impl Iterator<Item = usize> {
        let Self { first, last, kind } = self;
        (first..last + 1).map(move |rank| match kind {
            Kind::ExchangeEnds | Kind::LastToFront if rank == first => last,
            Kind::ExchangeEnds | Kind::FirstToBack if rank == last => first,
            Kind::ExchangeEnds => rank,
            Kind::FirstToBack => rank + 1,
            Kind::LastToFront => rank - 1,
        })
    }

    /// Calls `visit` with the old and the new place of each slot that moves.
    #[inline]
    fn moved_slots(self, starts: &[usize], mut visit: impl FnMut(usize, usize)) {
        let mut new = starts[self.first];
        for group in self.order() {
            let Range { start: old, end } = starts[group]..starts[group + 1];
            let staying = (end - old).saturating_sub(old.abs_diff(new));
            let (from, to) = if new < old { (old + staying, new) } else { (old, new + staying) };
            (0..end - old - staying).for_each(|slot| visit(from + slot, to + slot));
            new += end - old;
        }
    }

    fn apply(self, groups: &mut [u8]) {
        let groups = &mut groups[self.first..=self.last];
        match self.kind {
            Kind::ExchangeEnds => groups.swap(0, self.last - self.first),
            Kind::FirstToBack => groups.rotate_left(1),
            Kind::LastToFront => groups.rotate_right(1),
        }
    }
}

impl Annealer<'_> {
    pub(super) fn can_regroup(&self, sweep: &Sweep<'_>) -> bool {
        sweep.webs.bank.is_first() && self.choices.groups.len() > 1 && self.kept.is_none()
    }

    pub(super) fn reorder_groups(&mut self, sweep: &Sweep<'_>) {
        let (groups, lanes) = (self.choices.groups.len(), sweep.chunks * LANES);
        self.sum_scores(sweep);
        for _ in 0..(groups - 1) * ATTEMPTS_PER_GROUP {
            let Regrouping { scores, starts } = &self.buffers.regrouping;
            let proposals = (0..(groups - 1).min(PROPOSALS_PER_ATTEMPT)).filter_map(|_| {
                let reordering = Reordering::random(groups, &mut self.random);
                let (mut gain, mut moves_pinned) = (0, false);
                reordering.moved_slots(starts, |from, to| {
                    gain += i64::from(scores[from * lanes + to].wrapping_sub(scores[from * lanes + from]));
                    moves_pinned |= sweep.webs.pinned >> from & 1 != 0;
                });
                self.steps += (starts[reordering.last + 1] - starts[reordering.first]) as u64;
                (!moves_pinned).then_some((gain, reordering))
            });
            let best = proposals.max_by_key(|&(gain, _)| gain);
            let tolerance = self.tolerance(sweep);
            if let Some((gain, reordering)) = best
                && gain + tolerance + EXPECTED_LOSS > 0
            {
                self.try_reordering(sweep, reordering, tolerance);
            }
            // The webs keep half of the sweep's steps.
            if self.steps + self.buffers.draft.body().len() as u64 * STEPS_PER_BYTE / 2 > sweep.step_limit {
                return;
            }
        }
    }

    fn sum_scores(&mut self, sweep: &Sweep<'_>) {
        let Buffers { scores: of_webs, regrouping: Regrouping { scores, starts }, .. } = self.buffers;
        let (lanes, declarations) = (sweep.chunks * LANES, &self.graph.declarations);
        scores.clear();
        scores.resize(lanes * lanes, 0);
        for web in sweep.webs.ids() {
            let of_slot = &mut scores[usize::from(self.choices.slot(web)) * lanes..][..lanes];
            let of_web = of_webs[sweep.first_chunk(web)..].as_flattened();
            of_slot.iter_mut().zip(of_web).for_each(|(sum, score)| *sum = sum.wrapping_add(*score));
        }
        self.steps += ((sweep.webs.range.len() + lanes) * sweep.chunks) as u64;
        starts.clear();
        starts.push(declarations.params);
        for group in declarations.groups_in(&self.choices.groups) {
            starts.push(starts[starts.len() - 1] + usize::from(group.slots));
        }
    }

    fn try_reordering(&mut self, sweep: &Sweep<'_>, reordering: Reordering, mut credit: i64) {
        let Buffers { draft, colouring, edits, regrouping, .. } = self.buffers;
        let (declarations, groups) = (&self.graph.declarations, &self.choices.groups);
        let skipped: usize =
            declarations.groups_in(&groups[..reordering.first]).map(|group| group.encoded().len()).sum();
        let bytes =
            reordering.order().flat_map(|rank| declarations.groups[usize::from(groups[rank])].encoded());
        for (at, &byte) in (declarations.first_group.0 + skipped as u32..).zip(bytes) {
            if draft.body()[at as usize] != byte {
                credit += i64::from(draft.write(&self.model.grams, BodyOffset(at), byte));
                self.steps += STEPS_PER_WRITE;
            }
        }
        let mut new_slots = [None; BANK_SLOTS];
        reordering.moved_slots(&regrouping.starts, |from, to| new_slots[from] = Some(to as u8));
        edits.clear();
        for web in sweep.webs.ids() {
            if let Some(slot) = new_slots[usize::from(self.choices.slot(web))] {
                edits.extend(colouring.accesses(web).iter().map(|&access| (access, slot)));
            }
        }
        self.steps += (sweep.webs.range.len() + edits.len()) as u64;
        if !self.try_edits(credit) {
            return;
        }
        let Buffers { colouring, .. } = self.buffers;
        for web in sweep.webs.ids() {
            if let Some(slot) = new_slots[usize::from(self.choices.slot(web))] {
                colouring.assign(self.choices, web, slot);
            }
        }
        reordering.apply(&mut self.choices.groups);
        colouring.find_peers(self.graph, self.choices, sweep.webs.bank);
        self.sum_scores(sweep);
    }
}
