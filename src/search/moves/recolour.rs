//! The move that gives a web another slot. The webs in its Kempe chain change places with it.
//!
//! ```text
//! tee 5  br_if 0  get 5    ─►    tee 2  br_if 0  get 2
//! ```
//!
//! The guide scores every slot, the chains of the best few are found, and the first whose scores are not much
//! worse than now is priced. Each member of a chain would propose it again, so a web looks at a chain k times
//! its own size in about one sweep of k. That keeps a sweep near linear.

use super::{Annealer, Buffers, Sweep};
use crate::search::analysis::{SlotSet, WebId, members};
use crate::search::choices::Choices;

/// How many slots' chains are found for a web in one sweep, at most.
const CHAINS_PER_WEB: usize = 12;
const MOST_ACCESSES_IN_CHAIN: usize = 4000;

impl Annealer<'_> {
    pub(super) fn recolour_webs(&mut self, sweep: &Sweep<'_>) {
        for web in sweep.webs.ids() {
            let slots = self.buffers.colouring.alternatives(self.choices, web);
            if slots != 0 && self.steps < sweep.step_limit {
                self.recolour(sweep, web, slots);
            }
        }
    }

    fn recolour(&mut self, sweep: &Sweep<'_>, web: WebId, slots: SlotSet) {
        if !sweep.is_first {
            self.score(sweep, web, slots);
        }
        let (size, current) = (self.buffers.colouring.accesses(web).len(), self.choices.slot(web));
        let (tolerance, schedule) = (self.tolerance(sweep), self.schedule);
        let least_gain = |accesses| -(tolerance + schedule.expected_loss.of(accesses));
        let scores = self.buffers.scores[sweep.first_chunk(web)..][..sweep.chunks].as_flattened();
        let candidates = best_slots(scores, current, slots, least_gain(size), self.random.next());
        let others =
            size.min(MOST_ACCESSES_IN_CHAIN) * schedule.chain_factor * 256 / (self.random.below(256) + 1);
        let limit = size + others.min(MOST_ACCESSES_IN_CHAIN);
        for slot in candidates {
            let Buffers { colouring, scores, edits, .. } = self.buffers;
            let Some(accesses) =
                colouring.find_chain(self.graph, self.choices, web, slot, limit, &mut self.steps)
            else {
                continue;
            };
            let other_slot = |choices: &Choices, member| choices.slot(member) ^ slot ^ current;
            let expected_gain = |&member: &WebId| {
                let scores = scores[sweep.first_chunk(member)..].as_flattened();
                let (old, new) = (self.choices.slot(member), other_slot(self.choices, member));
                i64::from(scores[usize::from(new)].wrapping_sub(scores[usize::from(old)]))
            };
            let expected_gain: i64 = colouring.chain.iter().map(expected_gain).sum();
            if expected_gain <= least_gain(accesses) {
                continue;
            }
            edits.clear();
            for &member in &colouring.chain {
                let byte = sweep.webs.bank.byte_of(other_slot(self.choices, member));
                edits.extend(colouring.accesses(member).iter().map(|&access| (access, byte)));
            }
            // The guide's contexts reach farther than grams, so its opinion is part of the price.
            if self.try_edits(tolerance + expected_gain / 5) {
                self.buffers.colouring.exchange_along_chain(self.choices, [slot, current]);
            }
            return;
        }
    }
}

/// The few of `slots` that gain most over `current`, and more than `floor`. `noise` breaks near ties.
#[inline]
fn best_slots(
    scores: &[i32],
    current: u8,
    slots: SlotSet,
    floor: i64,
    noise: u32,
) -> impl Iterator<Item = u8> + use<> {
    // A gain and its slot are compared as one number.
    let (own, floor) = (scores[usize::from(current)], floor << 7 | 127);
    let mut best = [floor; CHAINS_PER_WEB];
    for slot in members(slots) {
        let gain =
            i64::from(scores[slot].wrapping_sub(own)) + i64::from(noise.wrapping_mul(slot as u32 + 1) >> 25);
        let mut ranked = gain << 7 | slot as i64;
        if ranked > best[CHAINS_PER_WEB - 1] {
            for better in &mut best {
                (*better, ranked) = (ranked.max(*better), ranked.min(*better));
            }
        }
    }
    best.into_iter().take_while(move |&ranked| ranked > floor).map(|ranked| (ranked & 127) as u8)
}
