//! One body while it is being changed, and the price of each change.
//!
//! A gram that occurs `n` times elsewhere is worth log(n + 1/16). The first repeat gains most, as it turns
//! literals into a copy. Later ones gain a little, as they make the copy nearer and likelier to be long.
//!
//! A move writes its bytes one by one, and each write returns what it gains. Then the move is committed or
//! rolled back. The module's counts are frozen, so a small table holds this body's changes to them.

use super::counts::{Table, Updates};
use super::features::{Key, LONG_GRAM, MARGIN, SHORT_GRAM, Text, gram};
use crate::common::index::BodyOffset;
use crate::search::Choices;
use crate::search::analysis::Graph;
use crate::search::hash::word;

/// The grams that cover one byte.
const GRAMS: usize = LONG_GRAM + SHORT_GRAM;
/// What a doubling of a gram's count is worth.
const SHORT_GRAM_WEIGHT: i32 = 32;
const LONG_GRAM_WEIGHT: i32 = 20;
/// The entries in the table of deltas for each byte of the body: enough that few grams share one.
const DELTAS_PER_BYTE: usize = 12;

struct Write {
    position: u32,
    old: u8,
    /// The grams that it removed, then those that it added.
    keys: [Key; 2 * GRAMS],
}

#[derive(Default)]
pub struct Draft {
    pub text: Text,
    original: Vec<u8>,
    deltas: Table<i16>,
    uncommitted: Vec<Write>,
}

impl Draft {
    pub fn load(&mut self, unsearched: &[u8], graph: &Graph, choices: &Choices) {
        self.text.load(unsearched, graph, Some(choices));
        self.original.clone_from(&self.text.bytes);
        self.deltas.reset(self.original.len() * DELTAS_PER_BYTE, 0);
    }

    pub fn body(&self) -> &[u8] {
        self.text.body()
    }

    pub fn has_changed(&self) -> bool {
        self.text.bytes != self.original
    }

    /// Adds what has changed since loading to `updates`.
    pub fn list_changes(&self, grams: &Table<i16>, updates: &mut Updates) {
        for (old, new) in self.original.windows(8).zip(self.text.bytes.windows(8)) {
            let (old, new) = (word(old, 0), word(new, 0));
            if old != new {
                updates
                    .replace(grams.place(gram::<LONG_GRAM>(old), 0), grams.place(gram::<LONG_GRAM>(new), 0));
                updates.replace(
                    grams.place(gram::<SHORT_GRAM>(old), 0),
                    grams.place(gram::<SHORT_GRAM>(new), 0),
                );
            }
        }
    }

    /// Changes a byte, and returns the gain.
    #[inline]
    pub fn write(&mut self, grams: &Table<i16>, at: BodyOffset, byte: u8) -> i32 {
        let position = MARGIN + at.0 as usize;
        let window = &mut self.text.bytes[position + 1 - LONG_GRAM..][..2 * LONG_GRAM - 1];
        let old = window[LONG_GRAM - 1];
        let write = self.uncommitted.push_mut(Write { position: position as u32, old, keys: [0; 2 * GRAMS] });
        for before in 0..LONG_GRAM {
            let removed = word(window, LONG_GRAM - 1 - before);
            for (first, word) in [(0, removed), (GRAMS, removed ^ u64::from(old ^ byte) << (8 * before))] {
                write.keys[first + before] = gram::<LONG_GRAM>(word);
                if before < SHORT_GRAM {
                    write.keys[first + LONG_GRAM + before] = gram::<SHORT_GRAM>(word);
                }
            }
        }
        window[LONG_GRAM - 1] = byte;
        gain(&counts_of(&write.keys, grams), &recount(&write.keys, &mut self.deltas))
    }

    pub fn commit(&mut self) {
        self.uncommitted.clear();
    }

    pub fn roll_back(&mut self) {
        let mut deltas = self.deltas.column(0);
        for write in self.uncommitted.iter().rev() {
            self.text.bytes[write.position as usize] = write.old;
            for (rank, &key) in write.keys.iter().enumerate() {
                let delta = deltas.at(key);
                *delta = delta.wrapping_add(if rank < GRAMS { 1 } else { -1 });
            }
        }
        self.uncommitted.clear();
    }
}

/// Most of these reads miss the cache. With nothing between them, the misses overlap.
#[inline(never)]
fn counts_of(keys: &[Key; 2 * GRAMS], grams: &Table<i16>) -> [i16; 2 * GRAMS] {
    let (table, mut counts) = (&grams.counts[..grams.mask as usize + 1], [0; 2 * GRAMS]);
    for (count, &key) in counts.iter_mut().zip(keys) {
        *count = table[key as usize & grams.mask as usize];
    }
    counts
}

/// Uncounts the removed grams and counts the added ones. Returns the delta of each, less its own occurrence.
#[inline(never)]
fn recount(keys: &[Key; 2 * GRAMS], deltas: &mut Table<i16>) -> [i16; 2 * GRAMS] {
    let (mut deltas, mut without) = (deltas.column(0), [0; 2 * GRAMS]);
    for rank in 0..GRAMS {
        let delta = deltas.at(keys[rank]);
        *delta = delta.wrapping_sub(1);
        without[rank] = *delta;
    }
    for rank in GRAMS..2 * GRAMS {
        let delta = deltas.at(keys[rank]);
        without[rank] = *delta;
        *delta = delta.wrapping_add(1);
    }
    without
}

/// Adds every gram of `text` to `updates`.
pub fn list_grams(text: &Text, grams: &Table<i16>, updates: &mut Updates) {
    let covering = |length: usize| {
        text.bytes[MARGIN + 1 - length..text.bytes.len() - MARGIN + 7].windows(8).map(|bytes| word(bytes, 0))
    };
    updates.added.extend(covering(LONG_GRAM).map(|word| grams.place(gram::<LONG_GRAM>(word), 0)));
    updates.added.extend(covering(SHORT_GRAM).map(|word| grams.place(gram::<SHORT_GRAM>(word), 0)));
}

/// A constant plus 256 log2(count + 1/16), interpolated between powers of two. The bits of a float give that, for
/// several counts at once. The conversion never rounds, so it is the same on every machine.
#[inline(always)]
fn worth(count: i16) -> i32 {
    (((i32::from(count.max(0)) << 16 | 4096) as f32).to_bits() >> 15) as i32
}

/// Out of line, the compiler makes vector code of it.
#[inline(never)]
fn gain(others: &[i16; 2 * GRAMS], own: &[i16; 2 * GRAMS]) -> i32 {
    let worths: [i32; 2 * GRAMS] = std::array::from_fn(|rank| worth(others[rank].saturating_add(own[rank])));
    let sum = |first: usize, count: usize| {
        (first..first + count).map(|rank| worths[GRAMS + rank] - worths[rank]).sum::<i32>()
    };
    (sum(0, LONG_GRAM) * LONG_GRAM_WEIGHT + sum(LONG_GRAM, SHORT_GRAM) * SHORT_GRAM_WEIGHT) >> 8
}
