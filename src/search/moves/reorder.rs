//! The move that exchanges two adjacent trees: statements, or the operands of an integer operator that commutes or
//! has a mirror.
//!
//! ```text
//! get 1  get 0  i32.load  i32.gt_s    ─►    get 0  i32.load  get 1  i32.lt_s
//! ```
//!
//! Only the grams across the three edges change, so an attempt costs about as much as pricing three bytes.

use super::{Annealer, Buffers, STEPS_PER_WRITE, Sweep};
use crate::search::analysis::{Siblings, mirrored};

/// What a tree pays for leaving its place if its context occurs elsewhere too. A compressor copies across the
/// constants in which like code differs, which grams cannot see, and another order would end that copy.
const REPEATED_CONTEXT_LOSS: i32 = 300;

impl Annealer<'_> {
    pub(super) fn reorder_trees(&mut self, sweep: &Sweep<'_>) {
        for (rank, &siblings) in self.graph.forest.siblings.iter().enumerate() {
            if self.kept.is_none_or(|kept| !kept.siblings[rank]) && self.steps < sweep.step_limit {
                siblings
                    .range()
                    .skip(1)
                    .for_each(|second| self.exchange(sweep, siblings, [second - 1, second]));
            }
        }
    }

    /// `places` are in [`Choices::order`](crate::search::Choices).
    fn exchange(&mut self, sweep: &Sweep<'_>, siblings: Siblings, places: [usize; 2]) {
        let (graph, grams) = (self.graph, &self.model.grams);
        let ranks = places.map(|place| usize::from(self.choices.order[place]));
        let trees = ranks.map(|rank| graph.forest.trees[siblings.range().start + rank]);
        let restores_order = ranks[0] > ranks[1];
        if !restores_order && !self.choices.may_exchange(graph, &trees) {
            return;
        }
        let repeated = trees.iter().filter(|tree| self.model.is_repeated(tree)).count() as i32;
        let mut gain = REPEATED_CONTEXT_LOSS * if restores_order { repeated } else { -repeated };
        let Buffers { draft, edits, .. } = self.buffers;
        gain += draft.exchange(grams, trees);
        if let Some(at) = graph.forest.operator(siblings).map(|at| draft.text.shifts.place(at)) {
            let opcode = draft.body()[at.0 as usize];
            gain +=
                mirrored(opcode).filter(|&new| new != opcode).map_or(0, |new| draft.write(grams, at, new));
        }
        edits.clear();
        self.steps += 3 * STEPS_PER_WRITE;
        // The grams misjudge these moves more than others, so they are kept cooler.
        let tolerance = self.tolerance(sweep) / 3;
        if self.try_edits(i64::from(gain) + tolerance) {
            self.choices.order.swap(places[0], places[1]);
            self.steps += self.buffers.colouring.note_exchange(graph, &trees, restores_order);
        }
    }
}
