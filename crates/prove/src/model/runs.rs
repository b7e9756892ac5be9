//! The reads that may trap, in runs: stretches with no effect or join, and one way to trap.
//!
//! ```text
//! load  load  div x  load  load    ─►    {load, load}  {div x}  {load, load}
//! ```

use super::trace::{TrapKind, Version};
use super::value::{Context, TermId};
use std::ops::Range;

/// An operator that changes nothing, but may trap.
#[derive(Clone, Copy)]
pub(crate) struct TrappingRead {
    pub term: TermId,
    pub offset: u32,
}

#[derive(Clone, Copy)]
pub(crate) struct Run {
    pub key: (Version, TrapKind),
    /// In [`Runs::reads`].
    pub first: u32,
}

#[derive(Default)]
pub(crate) struct Runs {
    pub reads: Vec<TrappingRead>,
    pub all: Vec<Run>,
    pub has_division: bool,
}

impl Runs {
    pub fn clear(&mut self) {
        self.reads.clear();
        self.all.clear();
        self.has_division = false;
    }

    /// Returns the context of the read, which names its run and is not the default.
    #[inline(always)]
    pub fn add(&mut self, term: TermId, offset: u32, key: (Version, TrapKind)) -> Context {
        let traps_in_one_way = matches!(key.1, TrapKind::OutOfBounds | TrapKind::Null);
        if !(traps_in_one_way && self.all.last().is_some_and(|run| run.key == key)) {
            self.all.push(Run { key, first: self.reads.len() as u32 });
        }
        if key.1 == TrapKind::Division {
            self.has_division = true;
        }
        self.reads.push(TrappingRead { term, offset });
        Context(self.all.len() as u32)
    }

    /// Where the run of this rank is in `reads`.
    pub fn members(&self, rank: usize) -> Range<usize> {
        self.all[rank].first as usize
            ..self.all.get(rank + 1).map_or(self.reads.len(), |next| next.first as usize)
    }

    /// The rank of the run that holds a read.
    pub fn rank_of(&self, read: u32) -> usize {
        self.all.partition_point(|run| run.first <= read) - 1
    }
}
