//! Counts steps, so that no proof runs away and every run of one ends alike.

const FREE_STEPS: u64 = 1 << 22;
const STEPS_PER_BYTE: u64 = 256;
/// Steps also bound memory, so past this many a body gets fewer for each byte.
const GENEROUS_STEPS: u64 = 1 << 27;
const STEPS_PER_BYTE_BEYOND: u64 = 32;

#[derive(Debug)]
pub(crate) struct OutOfSteps;

impl OutOfSteps {
    pub const REASON: &str = "the proof ran out of steps";
}

pub(crate) struct Budget {
    pub spent: u64,
    pub limit: u64,
}

impl Budget {
    /// For two bodies that have this many bytes together.
    pub fn new(bytes: u64) -> Self {
        let earned = (STEPS_PER_BYTE * bytes).min(GENEROUS_STEPS + STEPS_PER_BYTE_BEYOND * bytes);
        Self { spent: 0, limit: FREE_STEPS + earned }
    }

    /// Counts steps of bounded work. A later [`Budget::spend`] notices if they were too many.
    #[inline]
    pub fn count(&mut self, steps: usize) {
        self.spent += steps as u64;
    }

    #[inline]
    pub fn spend(&mut self, steps: usize) -> Result<(), OutOfSteps> {
        self.count(steps);
        if self.spent <= self.limit { Ok(()) } else { Err(OutOfSteps) }
    }
}
