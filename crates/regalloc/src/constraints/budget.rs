//! How much more a walk may do.
//!
//! Its usual work is linear and is not counted. What is counted are the searches through registers, which are long only
//! where thousands of values are live.

use std::cell::Cell;

pub(super) struct Budget {
    steps: Cell<u64>,
    most_moves: u64,
    has_too_many_moves: Cell<bool>,
}

impl Budget {
    pub fn new(steps: u64, most_moves: u64) -> Self {
        Self { steps: Cell::new(steps), most_moves, has_too_many_moves: Cell::new(false) }
    }

    /// A separate budget that is no larger than this one.
    pub fn at_most(&self, steps: u64) -> Self {
        Self::new(steps.min(self.steps.get()), self.most_moves)
    }

    #[inline]
    pub fn spend(&self, steps: usize) {
        self.steps.set(self.steps.get().saturating_sub(steps as u64));
    }

    /// Ends the budget if a draft has too many moves.
    pub fn admits_moves(&self, count: usize) -> bool {
        if count as u64 > self.most_moves {
            self.steps.set(0);
            self.has_too_many_moves.set(true);
        }
        !self.has_too_many_moves()
    }

    pub fn has_too_many_moves(&self) -> bool {
        self.has_too_many_moves.get()
    }

    pub fn is_exhausted(&self) -> bool {
        self.steps.get() == 0
    }
}
