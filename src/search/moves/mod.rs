//! Improves one body against the module's frozen counts, by simulated annealing.
//!
//! A sweep tries to reorder the declarations, to give each web another slot, and to swap each pair of
//! operands. For a web, the contexts score every slot; the Kempe chains of the best slots are found; and
//! the first whose scores are not much worse than now is priced by its grams. A move that loses `d` is
//! taken with probability 2^(-d / temperature).
//!
//! Each member of a chain would propose it again, so a web looks at a chain k times its own size in about
//! one sweep of k. That keeps a sweep near linear, and a step budget keeps it so on any input.

mod colouring;
mod regroup;

use super::Schedule;
use super::analysis::{AccessId, Freedom, Graph, Page, PageWebs, SlotSet, WebId, members, mirrored};
use super::hash::Random;
use super::model::{Draft, Guide, LANES, Model, Scores};
use colouring::Colouring;
use regroup::Regrouping;
use wasm_regcompact_regalloc::entity::Entity;

/// What a sweep may spend for each byte of the body.
const STEPS_PER_BYTE: u64 = 512;
/// What it costs to price one byte, in steps, which are about fifteen machine instructions each.
const STEPS_PER_WRITE: u64 = 32;
/// How many slots' chains are found for a web in one sweep, at most.
const CHAINS_PER_WEB: usize = 6;
const MOST_ACCESSES_IN_CHAIN: usize = 4000;
/// Pricing stops once a move has lost more than this, and the second for each access still to come.
const HOPE: i64 = 1000;
const HOPE_PER_ACCESS: i64 = 250;

/// The buffers of one thread.
#[derive(Default)]
pub struct Buffers {
    pub draft: Draft,
    pub guide: Guide,
    colouring: Colouring,
    /// For each web of the page, a score for each slot.
    scores: Vec<Scores>,
    /// The new index bytes of the move being priced.
    edits: Vec<(AccessId, u8)>,
    regrouping: Regrouping,
}

pub struct Annealer<'a> {
    pub model: &'a Model,
    pub graph: &'a mut Graph,
    /// For each operand pair, whether it is in the other order than before the search.
    pub swapped: &'a mut [bool],
    pub buffers: &'a mut Buffers,
    pub random: Random,
    pub steps: u64,
    pub schedule: &'a Schedule,
}

/// What is fixed during one sweep of one page.
struct Sweep<'a> {
    page: &'a PageWebs,
    temperature: i32,
    /// How many arrays of [`LANES`] scores each web has.
    chunks: usize,
    step_limit: u64,
}

impl Sweep<'_> {
    #[inline]
    fn first_chunk(&self, web: WebId) -> usize {
        (web.index() - self.page.range.start) * self.chunks
    }
}

impl Annealer<'_> {
    /// Sweeps the loaded draft once at each temperature.
    pub fn run(&mut self, temperatures: &[i32]) {
        self.buffers.colouring.load(self.graph);
        let allowance = STEPS_PER_BYTE * self.buffers.draft.body().len() as u64;
        for rank in 0..self.graph.pages.len() {
            let page = &self.graph.pages[rank].clone();
            self.buffers.colouring.turn_to(self.graph, page);
            let chunks = self.buffers.colouring.peers.len().div_ceil(LANES);
            self.buffers.scores.clear();
            self.buffers.scores.resize(page.range.len() * chunks, [0; LANES]);
            let is_first_page = page.page == Page::default();
            let regroups = is_first_page && self.graph.declarations.groups.len() > 1;
            let mut sweep = Sweep { page, temperature: 0, chunks, step_limit: 0 };
            for web in page.webs() {
                let slots = self.buffers.colouring.alternatives(self.graph, web);
                if regroups && self.graph.webs[web].freedom != Freedom::Fixed {
                    self.score(&sweep, web, false, SlotSet::MAX);
                } else if slots != 0 {
                    self.score(&sweep, web, false, slots);
                }
            }
            for (done, &temperature) in temperatures.iter().enumerate() {
                (sweep.temperature, sweep.step_limit) = (temperature, self.steps + allowance);
                if regroups {
                    self.reorder_groups(&sweep);
                }
                for web in page.webs() {
                    if self.steps < sweep.step_limit {
                        self.move_web(&sweep, web, done > 0);
                    }
                }
                if is_first_page {
                    (0..self.swapped.len()).for_each(|pair| self.swap_operands(&sweep, pair));
                }
            }
        }
    }

    /// Scores at least `slots` and its own slot for `web`.
    fn score(&mut self, sweep: &Sweep<'_>, web: WebId, refresh: bool, slots: SlotSet) {
        let Buffers { draft, guide, colouring, scores, .. } = self.buffers;
        let slots = slots | 1 << self.graph.webs[web].slot;
        let chunks =
            slots.trailing_zeros() as usize / LANES..sweep.chunks.min(slots.ilog2() as usize / LANES + 1);
        let (first_byte, accesses) =
            (sweep.page.page.byte_of(0) as usize + chunks.start * LANES, colouring.accesses(web));
        self.steps += (accesses.len() * (chunks.len() + 2) * 10) as u64;
        guide.score(
            &self.model.contexts,
            accesses,
            refresh.then_some((&draft.text, self.graph)),
            first_byte,
            &mut scores[sweep.first_chunk(web)..][chunks],
        );
    }

    /// What the contexts say that `web` gains in `slot`, in the units of grams.
    #[inline]
    fn expected_gain(&self, sweep: &Sweep<'_>, web: WebId, slot: u8) -> i64 {
        let scores = self.buffers.scores[sweep.first_chunk(web)..].as_flattened();
        i64::from(scores[usize::from(slot)].wrapping_sub(scores[usize::from(self.graph.webs[web].slot)]))
    }

    fn move_web(&mut self, sweep: &Sweep<'_>, web: WebId, is_stale: bool) {
        let Schedule { slack: (slack, slack_per_access), chain_factor, .. } = *self.schedule;
        let slots = self.buffers.colouring.alternatives(self.graph, web);
        if slots == 0 {
            return;
        }
        let size = self.buffers.colouring.accesses(web).len();
        if is_stale {
            self.score(sweep, web, true, slots);
        }
        let tolerance = i64::from(self.random.exponential(sweep.temperature));
        let floor = |accesses: usize| -(tolerance + slack + slack_per_access * accesses as i64);
        let scores = self.buffers.scores[sweep.first_chunk(web)..][..sweep.chunks].as_flattened();
        let candidates =
            best_slots(scores, self.graph.webs[web].slot, slots, floor(size), self.random.next());
        let limit = size
            + (size.min(MOST_ACCESSES_IN_CHAIN) * chain_factor * 256 / (self.random.below(256) + 1))
                .min(MOST_ACCESSES_IN_CHAIN);
        for slot in candidates {
            let Some(accesses) =
                self.buffers.colouring.find_chain(self.graph, web, slot, limit, &mut self.steps)
            else {
                continue;
            };
            let both = slot ^ self.graph.webs[web].slot;
            let target = |graph: &Graph, member: WebId| both ^ graph.webs[member].slot;
            let chain = self.buffers.colouring.chain.iter();
            let expected: i64 =
                chain.map(|&member| self.expected_gain(sweep, member, target(self.graph, member))).sum();
            if expected <= floor(accesses) {
                continue;
            }
            let Buffers { colouring, edits, .. } = self.buffers;
            edits.clear();
            for &member in &colouring.chain {
                let byte = sweep.page.page.byte_of(target(self.graph, member));
                edits.extend(colouring.accesses(member).iter().map(|&access| (access, byte)));
            }
            if self.try_edits(tolerance) {
                let colouring = &mut self.buffers.colouring;
                while let Some(member) = colouring.chain.pop() {
                    let slot = target(self.graph, member);
                    colouring.assign(self.graph, member, slot);
                }
            }
            return;
        }
    }

    /// Makes the edits, and keeps them and any earlier writes if they lose no more than `credit`.
    fn try_edits(&mut self, mut credit: i64) -> bool {
        let Buffers { draft, guide, edits, .. } = self.buffers;
        let mut hope = HOPE + HOPE_PER_ACCESS * edits.len() as i64;
        for &(access, byte) in edits.iter() {
            if credit + hope < 0 {
                break;
            }
            credit += i64::from(draft.write(&self.model.grams, self.graph.sites[access].at, byte));
            hope -= HOPE_PER_ACCESS;
            self.steps += STEPS_PER_WRITE;
        }
        if credit < 0 {
            draft.roll_back();
            return false;
        }
        draft.commit();
        edits.iter().for_each(|&(access, byte)| guide.moved(access, byte));
        true
    }

    fn swap_operands(&mut self, sweep: &Sweep<'_>, pair: usize) {
        let Buffers { draft, edits, .. } = self.buffers;
        let first = self.graph.operand_pairs[pair];
        let (second, operator) = (AccessId::new(first.index() + 1), self.graph.operator_of(first));
        let [left, right, opcode] = [self.graph.sites[first].at, self.graph.sites[second].at, operator]
            .map(|at| draft.body()[at.0 as usize]);
        let Some(mirror) = mirrored(opcode).filter(|_| left != right) else { return };
        let gain = if mirror == opcode { 0 } else { draft.write(&self.model.grams, operator, mirror) };
        edits.clear();
        edits.extend([(first, right), (second, left)]);
        let tolerance = self.random.exponential(sweep.temperature);
        if self.try_edits((gain + tolerance).into()) {
            self.buffers.colouring.exchange(self.graph, first, second);
            self.swapped[pair] ^= true;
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
            i64::from(scores[slot].wrapping_sub(own)) + i64::from(noise.wrapping_mul(slot as u32 + 1) >> 26);
        let mut ranked = gain << 7 | slot as i64;
        if ranked > best[CHAINS_PER_WEB - 1] {
            for better in &mut best {
                (*better, ranked) = (ranked.max(*better), ranked.min(*better));
            }
        }
    }
    best.into_iter().take_while(move |&ranked| ranked > floor).map(|ranked| (ranked & 127) as u8)
}
