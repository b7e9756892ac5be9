//! Improves the choices of one body against the frozen counts of all code, by simulated annealing.
//!
//! Each kind of move is a file with one method, which [`Annealer::sweep`] calls. It writes the bytes that the
//! move would change into the draft, and [`Annealer::try_edits`] keeps them or rolls them back. If they are kept,
//! it records the move in the choices. A move that loses `d` is kept with probability 2^(-d / temperature).

mod recolour;
mod regroup;
mod reorder;

use super::analysis::{AccessId, BankWebs, Freedom, Graph, SlotSet, WebId};
use super::colouring::Colouring;
use super::cost::{Draft, Guide, LANES, Model, ModelUpdates, Scores};
use super::hash::Random;
use super::previous::Kept;
use super::schedule::LossBound;
use super::{Choices, Schedule};
use wasm_regcompact_regalloc::entity::Entity;

/// What a sweep may spend for each byte of the body.
const STEPS_PER_BYTE: u64 = 512;
/// What it costs to price one byte, in steps, which are about fifteen machine instructions each.
const STEPS_PER_WRITE: u64 = 32;
/// Pricing gives up on a move once its loss exceeds what the accesses not yet priced could win back.
const EARLY_EXIT: LossBound = LossBound { base: 1000, per_access: 300 };

/// The buffers of one thread.
#[derive(Default)]
pub struct Buffers {
    pub draft: Draft,
    guide: Guide,
    colouring: Colouring,
    /// For each web of the selected bank, the guide's score for each slot.
    scores: Vec<Scores>,
    /// The accesses that the move being priced changes, each with the new first byte of its index.
    edits: Vec<(AccessId, u8)>,
    regrouping: regroup::Regrouping,
}

pub struct Annealer<'a> {
    pub model: &'a Model,
    pub schedule: &'a Schedule,
    pub graph: &'a Graph,
    pub choices: &'a mut Choices,
    /// The choices that follow the last release, which no move may change.
    pub kept: Option<&'a Kept>,
    pub buffers: &'a mut Buffers,
    pub random: Random,
    pub steps: u64,
}

/// What is fixed during one sweep of one bank.
struct Sweep<'a> {
    webs: &'a BankWebs,
    temperature: i32,
    /// No move has been made since the webs were scored.
    is_first: bool,
    /// How many arrays of [`LANES`] scores each web has.
    chunks: usize,
    step_limit: u64,
}

impl Sweep<'_> {
    /// Where the scores of `web` start.
    #[inline]
    fn first_chunk(&self, web: WebId) -> usize {
        (web.index() - self.webs.range.start) * self.chunks
    }
}

impl Annealer<'_> {
    /// Makes the sweeps of `pass`, and lists what they do to the counts in `updates`. Returns the steps taken.
    pub fn run(mut self, rank: usize, unsearched: &[u8], pass: usize, updates: &mut ModelUpdates) -> u64 {
        let (graph, allowance) = (self.graph, STEPS_PER_BYTE * unsearched.len() as u64);
        self.buffers.draft.load(unsearched, graph, self.choices);
        self.buffers.draft.look_nearby(self.schedule.nearby_weight(pass), self.model.around(rank));
        self.buffers.guide.load(&self.buffers.draft.text, graph);
        self.buffers.colouring.load(graph, self.choices);
        for webs in &graph.banks {
            self.buffers.colouring.select_bank(graph, self.choices, webs, self.kept);
            let chunks = self.buffers.colouring.slot_count().div_ceil(LANES);
            let mut sweep = Sweep { webs, temperature: 0, is_first: true, chunks, step_limit: 0 };
            self.score_all(&sweep);
            for (rank, temperature) in self.schedule.temperatures_of(pass).enumerate() {
                (sweep.temperature, sweep.step_limit) = (temperature, self.steps + allowance);
                self.sweep(&sweep, self.schedule.moves_trees(pass, rank));
                sweep.is_first = false;
            }
        }
        let Buffers { draft, guide, .. } = self.buffers;
        if cfg!(debug_assertions) {
            let mut chosen = unsearched.to_vec();
            self.choices.write(graph, unsearched, &mut chosen, &mut Default::default());
            assert!(chosen == draft.body(), "a move has priced other bytes than its choices give");
        }
        if draft.has_changed() {
            updates.code.extend_from_slice(draft.body());
            draft.list_changes(&mut updates.grams);
            guide.list_changes(&draft.text, graph, &self.model.contexts, &mut updates.contexts);
        }
        self.steps
    }

    /// Tries each kind of move everywhere. Declarations and trees move along with the first bank.
    fn sweep(&mut self, sweep: &Sweep<'_>, moves_trees: bool) {
        if self.can_regroup(sweep) {
            self.reorder_groups(sweep);
        }
        self.recolour_webs(sweep);
        if sweep.webs.bank.is_first() && moves_trees {
            self.reorder_trees(sweep);
        }
    }

    /// Draws how much the next move may lose.
    fn tolerance(&mut self, sweep: &Sweep<'_>) -> i64 {
        self.random.exponential(sweep.temperature).into()
    }

    /// Writes [`Buffers::edits`] into the draft. Keeps them, and all other writes since the last call, if they
    /// lose no more than `credit`.
    fn try_edits(&mut self, mut credit: i64) -> bool {
        let Buffers { draft, guide, edits, .. } = self.buffers;
        for (done, &(access, byte)) in edits.iter().enumerate() {
            if credit + EARLY_EXIT.of(edits.len() - done) < 0 {
                break;
            }
            let at = draft.text.shifts.place(self.graph.sites[access].at);
            credit += i64::from(draft.write(&self.model.grams, at, byte));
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

    /// Scores every slot that a move might give a web.
    fn score_all(&mut self, sweep: &Sweep<'_>) {
        self.buffers.scores.clear();
        self.buffers.scores.resize(sweep.webs.range.len() * sweep.chunks, [0; LANES]);
        for web in sweep.webs.ids() {
            let slots = self.buffers.colouring.alternatives(self.choices, web);
            if self.can_regroup(sweep) && self.graph.webs[web].freedom != Freedom::Fixed {
                self.score(sweep, web, SlotSet::MAX);
            } else if slots != 0 {
                self.score(sweep, web, slots);
            }
        }
    }

    /// Scores at least `slots` and its own slot for `web`.
    fn score(&mut self, sweep: &Sweep<'_>, web: WebId, slots: SlotSet) {
        let Buffers { draft, guide, colouring, scores, .. } = self.buffers;
        let slots = slots | 1 << self.choices.slot(web);
        let chunks =
            slots.trailing_zeros() as usize / LANES..sweep.chunks.min(slots.ilog2() as usize / LANES + 1);
        let (first_byte, accesses) =
            (sweep.webs.bank.byte_of(0) as usize + chunks.start * LANES, colouring.accesses(web));
        self.steps += (accesses.len() * (chunks.len() + 2) * 10) as u64;
        let changed_text = (!sweep.is_first).then_some((&draft.text, self.graph));
        let scores = &mut scores[sweep.first_chunk(web)..][chunks];
        guide.score(&self.model.contexts, accesses, changed_text, first_byte, scores);
    }
}
