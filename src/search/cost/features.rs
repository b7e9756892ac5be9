//! What the model counts: short byte sequences, and the slots that accesses use in each context.
//!
//! ```text
//! i32.const 8  i32.add  tee 3  i32.load  get 5
//!     grams       6a 22 03 28, 22 03 28 02, ..., 41 08 6a 22 03 28 02 00, ...
//!     contexts    (6a 22 _ 28) uses 3, (41 08 6a 22 _ 28) uses 3, ...
//! ```
//!
//! Grams stand for what gzip and brotli can copy, and price a move. The counts of one context lie side by
//! side, one for each slot, so a few reads score all slots at once and find the moves worth pricing.

use crate::search::Choices;
use crate::search::analysis::{Graph, Tree, mirrored};
use crate::search::hash::{MULTIPLIER, low_bytes, mix, word};
use crate::search::shifts::Shifts;
use std::ops::Range;

/// A hash whose low bits index a table of counts.
pub type Key = u32;

pub const SHORT_GRAM: usize = 4;
pub const LONG_GRAM: usize = 8;
/// The zeros on each side of a body, so that every gram and context can be read.
pub const MARGIN: usize = 16;

pub type ContextKeys = [Key; 7];

/// A body between margins. Positions count from the start of the first margin.
#[derive(Default)]
pub struct Text {
    pub bytes: Vec<u8>,
    pub shifts: Shifts,
    /// 0xff for each byte that a move may change.
    variable: Vec<u8>,
}

impl Text {
    /// Loads an unsearched body, and applies `choices` to it.
    pub fn load(&mut self, body: &[u8], graph: &Graph, choices: &Choices) {
        self.bytes.clear();
        self.bytes.resize(MARGIN, 0);
        self.bytes.extend_from_slice(body);
        self.bytes.resize(body.len() + 2 * MARGIN, 0);
        choices.write(graph, body, &mut self.bytes[MARGIN..], &mut self.shifts);
        self.variable.clear();
        self.variable.resize(self.bytes.len(), 0);
        let variable = &mut self.variable[MARGIN..];
        variable[..graph.declarations.first_instruction.0 as usize].fill(0xff);
        let operators = graph.forest.siblings.iter().filter_map(|&siblings| graph.forest.operator(siblings));
        let comparisons = operators.filter(|at| mirrored(body[at.0 as usize]) != Some(body[at.0 as usize]));
        for at in graph.sites.values().iter().map(|site| site.at).chain(comparisons) {
            variable[self.shifts.place(at).0 as usize] = 0xff;
        }
    }

    /// The positions of two trees, of which the second is now directly after the first.
    #[inline]
    pub fn span(&self, [first, second]: &[Tree; 2]) -> Range<usize> {
        let end = MARGIN + self.shifts.end_of(second).0 as usize;
        end - usize::from(first.bytes + second.bytes)..end
    }

    /// Brings the rest up to date, once the bytes of two trees have changed places.
    pub fn note_exchange(&mut self, trees: &[Tree; 2]) {
        let span = self.span(trees);
        self.variable[span].rotate_left(trees[0].bytes.into());
        self.shifts.exchange(trees);
    }

    pub fn body(&self) -> &[u8] {
        &self.bytes[MARGIN..self.bytes.len() - MARGIN]
    }

    /// The contexts of the index at `at`. Each is a few of the bytes before it and after it.
    #[inline]
    pub fn contexts(&self, at: usize) -> ContextKeys {
        let (bytes, variable) = (&self.bytes[at - 16..][..33], &self.variable[at - 16..][..33]);
        // Nearby accesses of the same slot are blanked, as they probably move with this one.
        let own = u64::from_le_bytes([bytes[16]; 8]);
        let with_slots =
            |start| word(bytes, start) | zero_bytes(word(bytes, start) ^ own) & word(variable, start);
        let near = [0, with_slots(8), with_slots(17), 0];
        // With all slots blanked, a context finds like code that has no slot in common yet.
        let without_slots = |start| word(bytes, start) | word(variable, start);
        let wide = [without_slots(0), without_slots(8), without_slots(17), without_slots(25)];
        [
            context(near, 3, 1),
            context(near, 1, 3),
            context(near, 5, 1),
            context(near, 1, 5),
            context(wide, 4, 4),
            context(wide, 12, 2),
            context(wide, 2, 12),
        ]
    }
}

/// The key of part of the sixteen bytes on each side of an index.
#[inline(always)]
fn context([far_left, left, right, far_right]: [u64; 4], before: usize, after: usize) -> Key {
    let (left, right) = (left & !low_bytes(8usize.saturating_sub(before)), right & low_bytes(after));
    let mut hash =
        if before + after < 8 { left | right << 8 | before as u64 } else { mix(mix(0, left), right) };
    if before > 8 {
        hash = mix(hash, far_left & !low_bytes(16 - before));
    }
    if after > 8 {
        hash = mix(hash, far_right & low_bytes(after - 8));
    }
    ((hash ^ hash >> 32).wrapping_mul(MULTIPLIER) >> 32) as Key
}

/// The key of the first `LENGTH` bytes of `word`.
#[inline(always)]
pub fn gram<const LENGTH: usize>(word: u64) -> Key {
    // The last byte reaches only the highest bits of the product, so those must come first.
    (word | !low_bytes(LENGTH)).wrapping_mul(MULTIPLIER).swap_bytes() as Key
}

/// 0xff in each byte that is zero in `word`.
#[inline(always)]
fn zero_bytes(word: u64) -> u64 {
    const LOW_BITS: u64 = u64::from_le_bytes([0x7f; 8]);
    (!(((word & LOW_BITS) + LOW_BITS) | word | LOW_BITS) >> 7) * 0xff
}
