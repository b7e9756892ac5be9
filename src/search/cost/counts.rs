//! How often each gram and each context occurs in all the code.
//!
//! Grams and contexts each have a hashed table without tags, so a rare feature may pass for a commoner
//! one. Together the tables take 48 MiB at most.

use super::draft::list_grams;
use super::features::{Key, Text};
use super::guide::list_contexts;
use crate::search::analysis::Graph;
use rayon::prelude::*;
use std::ops::{AddAssign, SubAssign};

/// A context has a row of counts, one for each index byte. It starts at its key, so it may run past the last key.
const ROW_LENGTH: usize = 256;
const MOST_KEYS: usize = 1 << 24;
const MOST_KEYS_FOR_A_BODY: usize = 1 << 20;
/// A count that reaches its limit stays there.
const GRAM_LIMIT: i16 = 30_000;
const CONTEXT_LIMIT: u8 = 128;

/// A hashed table of counts.
#[derive(Default)]
pub struct Table<Count> {
    pub counts: Vec<Count>,
    pub mask: Key,
}

impl<Count: Copy> Table<Count> {
    fn new(keys: usize, count: Count) -> Self {
        let keys = keys.next_power_of_two();
        Self { counts: vec![count; keys + ROW_LENGTH], mask: keys as Key - 1 }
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

impl<Count: Copy + Send + Sync + PartialEq + From<u8> + AddAssign + SubAssign> Table<Count> {
    /// All removals come first, so neither the order of `updates` nor the number of threads matters.
    fn apply(&mut self, updates: &[&Updates], limit: Count) {
        let shard = self.counts.len().div_ceil(rayon::current_num_threads());
        self.counts.par_chunks_mut(shard).enumerate().for_each(|(rank, counts)| {
            let local = |place: &u32| (*place as usize).wrapping_sub(rank * shard);
            for updates in updates {
                for place in updates.removed.iter().map(local) {
                    if let Some(count) = counts.get_mut(place) {
                        *count -= u8::from(*count != limit).into();
                    }
                }
            }
            for updates in updates {
                for place in updates.added.iter().map(local) {
                    if let Some(count) = counts.get_mut(place) {
                        *count += u8::from(*count != limit).into();
                    }
                }
            }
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

/// The places in a table whose counts change when the batch ends.
#[derive(Default)]
pub struct Updates {
    pub removed: Vec<u32>,
    pub added: Vec<u32>,
}

impl Updates {
    #[inline]
    pub fn replace(&mut self, old: u32, new: u32) {
        if old != new {
            self.removed.push(old);
            self.added.push(new);
        }
    }
}

#[derive(Default)]
pub struct ModelUpdates {
    pub grams: Updates,
    pub contexts: Updates,
}

pub struct Model {
    pub grams: Table<i16>,
    pub contexts: Table<u8>,
}

impl Model {
    pub fn new(code_bytes: usize) -> Self {
        // Fewer collisions gain a little, so a small module gets more keys for each byte.
        let bytes = code_bytes.min(MOST_KEYS);
        let keys = (4 * bytes).max((16 * bytes).min(1 << 21)).clamp(1 << 10, MOST_KEYS);
        Self { grams: Table::new(keys, 0), contexts: Table::new(keys, 0) }
    }

    /// Adds every gram and context of a body to `updates`.
    pub fn count(&self, text: &Text, graph: &Graph, updates: &mut ModelUpdates) {
        list_grams(text, &self.grams, &mut updates.grams);
        list_contexts(text, graph, &self.contexts, &mut updates.contexts);
    }

    /// Applies and empties `updates`.
    pub fn apply(&mut self, updates: &mut [&mut ModelUpdates]) {
        self.grams.apply(&updates.iter().map(|each| &each.grams).collect::<Vec<_>>(), GRAM_LIMIT);
        self.contexts.apply(&updates.iter().map(|each| &each.contexts).collect::<Vec<_>>(), CONTEXT_LIMIT);
        for updates in updates.iter_mut().flat_map(|each| [&mut each.grams, &mut each.contexts]) {
            updates.removed.clear();
            updates.added.clear();
        }
    }
}
