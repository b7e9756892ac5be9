//! Finds addresses worth passing to compiled code, and makes data for them to point at.
//!
//! A random pointer traps at its first use, and a pointer to zeros takes every function's shortest path.
//! So a free stretch of memory is filled with something like a heap: small numbers, text, and pointers.

use fastrand::Rng;
use std::ops::Range;

const SCRATCH_BYTES: usize = 16 << 10;
/// Static data is looked for in blocks of this size, up to [`SCANNED_BYTES`].
const BLOCK_BYTES: usize = 256;
const SCANNED_BYTES: usize = 32 << 20;

/// Where the seeded heap and the static data lie in a module's first memory, once it has started.
#[derive(Default)]
pub(super) struct SeededHeap {
    /// The highest stretch that holds only zeros.
    pub scratch: Option<Range<usize>>,
    /// Where blocks of static data start.
    data: Vec<usize>,
    size: usize,
    /// Pointers take eight bytes.
    wide: bool,
}

impl SeededHeap {
    pub fn locate(memory: &[u8], wide: bool) -> Self {
        let zeros = vec![0; SCRATCH_BYTES];
        let free = memory.chunks_exact(SCRATCH_BYTES).rposition(|chunk| chunk == zeros);
        let blocks = memory[..memory.len().min(SCANNED_BYTES)].chunks_exact(BLOCK_BYTES).enumerate();
        let data = blocks.filter(|(_, block)| **block != zeros[..BLOCK_BYTES]);
        SeededHeap {
            scratch: free.map(|chunk| chunk * SCRATCH_BYTES..(chunk + 1) * SCRATCH_BYTES),
            data: data.map(|(block, _)| block * BLOCK_BYTES).collect(),
            size: memory.len(),
            wide,
        }
    }

    /// An address in the scratch space or the static data, or at the very end of the memory.
    pub fn pointer(&self, rng: &mut Rng) -> Option<u64> {
        let address = match (rng.u8(..16), &self.scratch) {
            (0, _) | (_, None) => self.size.checked_sub(rng.usize(..16))?,
            (1..=2, _) if !self.data.is_empty() => rng.choice(&self.data)? + 4 * rng.usize(..BLOCK_BYTES / 4),
            (_, Some(scratch)) => scratch.start + 8 * rng.usize(..SCRATCH_BYTES / 16),
        };
        Some(address as u64)
    }

    /// Contents for the scratch space. Pointers only lead forward, so that every linked list ends.
    pub fn contents(&self, rng: &mut Rng) -> Vec<u8> {
        let Some(scratch) = &self.scratch else { return Vec::new() };
        let word_bytes = if self.wide { 8 } else { 4 };
        let mut heap = Vec::with_capacity(SCRATCH_BYTES);
        for address in scratch.clone().step_by(word_bytes) {
            let word = match rng.u8(..16) {
                0..=4 => 0,
                5..=8 => rng.u64(1..12),
                9 => u64::from_le_bytes([(); 8].map(|()| rng.u8(b' '..=b'~'))),
                _ => Some((address + 8 * rng.usize(2..256)) & !7).filter(|&to| to < scratch.end).unwrap_or(0)
                    as u64,
            };
            heap.extend_from_slice(&word.to_le_bytes()[..word_bytes]);
        }
        heap
    }
}
