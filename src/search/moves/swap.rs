//! The move that exchanges two gets under an integer operator that commutes or has a mirror.
//!
//! ```text
//! get 1  get 0  i32.gt_s    ─►    get 0  get 1  i32.lt_s
//! ```
//!
//! It costs the price of two or three bytes for each pair.

use super::{Annealer, Buffers, Sweep};
use crate::search::analysis::{AccessId, mirrored};
use wasm_regcompact_regalloc::entity::Entity;

impl Annealer<'_> {
    pub(super) fn swap_operands(&mut self, sweep: &Sweep<'_>) {
        for (pair, &first) in self.graph.operand_pairs.iter().enumerate() {
            if self.kept.is_some_and(|kept| kept.pairs[pair]) {
                continue;
            }
            let Buffers { draft, edits, .. } = self.buffers;
            let offsets @ [_, _, operator] = self.graph.bytes_of_pair(first);
            let [left, right, opcode] = offsets.map(|at| draft.body()[at.0 as usize]);
            let Some(mirror) = mirrored(opcode).filter(|_| left != right) else { continue };
            let gain = if mirror == opcode { 0 } else { draft.write(&self.model.grams, operator, mirror) };
            edits.clear();
            edits.extend([(first, right), (AccessId::new(first.index() + 1), left)]);
            let tolerance = self.tolerance(sweep);
            if self.try_edits(i64::from(gain) + tolerance) {
                self.choices.swaps[pair] ^= true;
                self.buffers.colouring.swap_accesses(self.graph, first, self.choices.swaps[pair]);
            }
        }
    }
}
