//! Bounds the analysis of one body by its size.

const FREE_STEPS: u64 = 1 << 16;
const STEPS_PER_BYTE: u64 = 48;
/// A step may store an edge, so this bounds the memory for one body too.
const MOST_STEPS: u64 = 1 << 23;

/// The search leaves the body as it is: its analysis ran out of steps, or met an unknown branch.
#[derive(Debug)]
pub struct Unsearchable;

impl From<wasmparser::Error> for Unsearchable {
    fn from(_: wasmparser::Error) -> Self {
        Self
    }
}

pub struct Budget {
    pub spent: u64,
    limit: u64,
}

impl Budget {
    pub fn for_body(body: &[u8]) -> Self {
        Self { spent: 0, limit: (FREE_STEPS + STEPS_PER_BYTE * body.len() as u64).min(MOST_STEPS) }
    }

    pub fn spend(&mut self, steps: usize) -> Result<(), Unsearchable> {
        self.spent += steps as u64;
        if self.spent > self.limit { Err(Unsearchable) } else { Ok(()) }
    }
}
