//! Counts the short grams in one body and the code on each side of it.
//!
//! The other counts do not see distance. But a copy from nearby takes about half the bits of one from far away, and
//! gzip makes no others. Loading costs a step for each byte of the body and its surroundings.

use super::features::{Key, SHORT_GRAM, gram};
use super::table::Table;
use crate::search::hash::{log2, word};

/// The entries for each byte: enough that few grams share one.
const ENTRIES_PER_BYTE: usize = 6;

/// How much code on each side of a body counts as near. A tiny body gets less, to keep the cost in proportion.
pub fn near_bytes(body_bytes: usize) -> usize {
    (4 * body_bytes).min(2048)
}

#[derive(Default)]
pub struct Nearby {
    /// What a doubling of a count is worth. At zero, nothing is counted.
    weight: i32,
    /// A count that reaches `u8::MAX` stays there.
    counts: Table<u8>,
}

impl Nearby {
    pub fn load(&mut self, weight: i32, stretches: [&[u8]; 3]) {
        self.weight = weight;
        if weight == 0 {
            return;
        }
        self.counts.reset(stretches.iter().map(|bytes| bytes.len()).sum::<usize>() * ENTRIES_PER_BYTE, 0);
        let mut counts = self.counts.column(0);
        for bytes in stretches {
            for bytes in bytes.windows(8) {
                let count = counts.at(gram::<SHORT_GRAM>(word(bytes, 0)));
                *count = count.saturating_add(1);
            }
        }
    }

    /// Uncounts the `removed` grams and counts the `added` ones, and returns the gain.
    #[inline]
    pub fn replace(&mut self, removed: &[Key], added: &[Key]) -> i32 {
        if self.weight == 0 {
            return 0;
        }
        let (mut counts, mut gain) = (self.counts.column(0), 0);
        for &key in removed {
            let count = counts.at(key);
            *count -= u8::from((1..u8::MAX).contains(count));
            gain -= worth(*count);
        }
        for &key in added {
            let count = counts.at(key);
            gain += worth(*count);
            *count = count.saturating_add(1);
        }
        (gain * self.weight) >> 8
    }
}

/// A constant plus 256 log2(count + 1/2).
#[inline]
fn worth(count: u8) -> i32 {
    const WORTHS: [i16; 256] = {
        let (mut worths, mut count) = ([0; 256], 0);
        while count < 256 {
            worths[count] = log2(2 * count as u32 + 1) as i16;
            count += 1;
        }
        worths
    };
    WORTHS[usize::from(count)].into()
}
