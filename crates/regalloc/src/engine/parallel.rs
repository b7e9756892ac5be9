//! States copies that happen at once in a [`Problem`], whose accesses happen one at a time.

use super::liveness::LiveRange;
use super::problem::{Affinity, Problem, Var};

#[derive(Clone, Copy)]
pub struct ParallelCopy {
    pub from: Var,
    pub to: Var,
    /// The source is live, and still holds the value, when all the copies are done.
    pub source_stays: bool,
}

impl Problem {
    /// Reads every source and then writes every destination. Returns the points of the writes.
    pub fn copy_at_once(
        &mut self,
        copies: impl Iterator<Item = ParallelCopy> + Clone,
        weight: u64,
    ) -> LiveRange {
        for ParallelCopy { from, to, .. } in copies.clone() {
            self.read(from);
            self.affinities.push(Affinity { vars: [from, to], weight });
        }
        let start = self.accesses.next_key();
        for ParallelCopy { from, to, source_stays } in copies {
            // The register of a source that has died may hold another copy's value by now.
            self.add_write(to, source_stays.then_some(from));
        }
        LiveRange { start, end: self.accesses.next_key() }
    }
}
