//! A hashed table without tags, for the contexts of all code and for one body's changes to any counts.
//!
//! A rare feature may pass for a commoner one. In return, the counts of one context are read as one vector.

use super::features::Key;
use super::model::Updates;
use super::shards;
use crate::search::hash::filled;

/// A context has a row of counts, one for each index byte. It starts at its key, so it may run past the last key.
const ROW_LENGTH: usize = 256;
const MOST_KEYS_FOR_A_BODY: usize = 1 << 20;
/// A count that reaches its limit stays there.
const CONTEXT_LIMIT: u8 = 128;

/// A hashed table of counts.
#[derive(Default)]
pub struct Table<Count> {
    pub counts: Vec<Count>,
    pub mask: Key,
}

impl<Count: Copy> Table<Count> {
    pub fn new(keys: usize, count: Count) -> Self {
        let keys = keys.next_power_of_two();
        Self { counts: filled(keys + ROW_LENGTH, count), mask: keys as Key - 1 }
    }

    /// Starts again as a table for one body.
    pub fn reset(&mut self, keys: usize, count: Count) {
        self.mask = keys.min(MOST_KEYS_FOR_A_BODY).next_power_of_two() as Key - 1;
        self.counts.clear();
        self.counts.resize(self.mask as usize + 1 + ROW_LENGTH, count);
    }

    /// The counts for `byte` in every row. A gram has one count, which is that for byte 0.
    #[inline(always)]
    pub fn column(&mut self, byte: u8) -> Column<'_, Count> {
        Column { counts: &mut self.counts[byte.into()..][..self.mask as usize + 1], mask: self.mask as usize }
    }

    #[inline(always)]
    pub fn place(&self, key: Key, byte: u8) -> u32 {
        (key & self.mask) + u32::from(byte)
    }
}

impl Table<u8> {
    /// All removals come first, so neither the order of `updates` nor the number of threads matters.
    pub fn apply(&mut self, updates: &[&Updates]) {
        let total = updates.iter().map(|each| each.removed.len() + each.added.len()).sum();
        shards::for_each(&mut self.counts, total, |mut shard| {
            let (place, step) = (|key| key as usize, |count: u8| u8::from(count != CONTEXT_LIMIT));
            updates
                .iter()
                .for_each(|each| shard.update(&each.removed, place, |count, _| *count -= step(*count)));
            updates
                .iter()
                .for_each(|each| shard.update(&each.added, place, |count, _| *count += step(*count)));
        });
    }
}

/// One count for each key. Its length lets the compiler drop the bounds checks.
pub struct Column<'a, Count> {
    counts: &'a mut [Count],
    mask: usize,
}

impl<Count> Column<'_, Count> {
    #[inline(always)]
    pub fn at(&mut self, key: Key) -> &mut Count {
        &mut self.counts[key as usize & self.mask]
    }
}
