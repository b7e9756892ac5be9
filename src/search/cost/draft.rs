//! One body while it is being changed, and the price of each change.
//!
//! A gram that occurs `n` times elsewhere is worth log(n + 3/16). The first repeat gains most, as it turns
//! literals into a copy. Later ones gain a little, as they make the copy nearer and likelier to be long.
//!
//! A move writes bytes or exchanges two trees, and each of those returns what it gains. Then the move is committed or
//! rolled back. The module's counts are frozen, so a small table holds this body's changes to them.

use super::features::{Key, LONG_GRAM, MARGIN, SHORT_GRAM, Text, gram};
use super::grams::Grams;
use super::model::Updates;
use super::nearby::Nearby;
use super::table::Table;
use crate::common::index::BodyOffset;
use crate::search::Choices;
use crate::search::analysis::{Graph, Tree};
use crate::search::hash::word;
use std::ops::Range;

/// The grams that cover one byte.
const GRAMS: usize = LONG_GRAM + SHORT_GRAM;
/// What a doubling of a gram's count is worth.
const SHORT_GRAM_WEIGHT: i32 = 32;
const LONG_GRAM_WEIGHT: i32 = 30;
/// The entries in the table of deltas for each byte of the body: enough that few grams share one.
const DELTAS_PER_BYTE: usize = 16;

/// Long and short grams that are removed, then as many that are added.
type Recount = [Key; 2 * GRAMS];

#[derive(Default)]
pub struct Draft {
    pub text: Text,
    original: Vec<u8>,
    deltas: Table<i16>,
    nearby: Nearby,
    /// What has changed since the last commit: the position and old value of each byte, two trees, and the grams.
    overwritten: Vec<(u32, u8)>,
    exchanged: Option<[Tree; 2]>,
    recounts: Vec<Recount>,
}

impl Draft {
    pub fn load(&mut self, unsearched: &[u8], graph: &Graph, choices: &Choices) {
        self.text.load(unsearched, graph, choices);
        self.original.clone_from(&self.text.bytes);
        self.deltas.reset(self.original.len() * DELTAS_PER_BYTE, 0);
    }

    /// Makes repeats count by `weight` more if they are in the body, or in the code `around` it.
    pub fn look_nearby(&mut self, weight: i32, [before, after]: [&[u8]; 2]) {
        self.nearby.load(weight, [before, &self.text.bytes, after]);
    }

    pub fn body(&self) -> &[u8] {
        self.text.body()
    }

    pub fn has_changed(&self) -> bool {
        self.text.bytes != self.original
    }

    /// Adds what has changed since loading to `updates`.
    pub fn list_changes(&self, updates: &mut Updates) {
        for (old, new) in self.original.windows(8).zip(self.text.bytes.windows(8)) {
            let (old, new) = (word(old, 0), word(new, 0));
            if old != new {
                updates.replace(gram::<LONG_GRAM>(old), gram::<LONG_GRAM>(new));
                updates.replace(gram::<SHORT_GRAM>(old), gram::<SHORT_GRAM>(new));
            }
        }
    }

    /// Changes a byte, and returns the gain.
    #[inline]
    pub fn write(&mut self, grams: &Grams, at: BodyOffset, byte: u8) -> i32 {
        let position = MARGIN + at.0 as usize;
        let window = &mut self.text.bytes[position + 1 - LONG_GRAM..][..2 * LONG_GRAM - 1];
        let old = window[LONG_GRAM - 1];
        self.overwritten.push((position as u32, old));
        let keys = self.recounts.push_mut([0; 2 * GRAMS]);
        for before in 0..LONG_GRAM {
            let removed = word(window, LONG_GRAM - 1 - before);
            for (first, word) in [(0, removed), (GRAMS, removed ^ u64::from(old ^ byte) << (8 * before))] {
                keys[first + before] = gram::<LONG_GRAM>(word);
                if before < SHORT_GRAM {
                    keys[first + LONG_GRAM + before] = gram::<SHORT_GRAM>(word);
                }
            }
        }
        window[LONG_GRAM - 1] = byte;
        price(keys, grams, &mut self.deltas, &mut self.nearby)
    }

    /// Puts the second tree before the first, and returns the gain. It must be a move's first change.
    pub fn exchange(&mut self, grams: &Grams, trees: [Tree; 2]) -> i32 {
        let span @ Range { start, end } = self.text.span(&trees);
        // As many grams cross the edges afterwards as before. A key left at zero is removed and added again.
        self.recounts.resize(3, [0; 2 * GRAMS]);
        self.list_crossing([start, start + usize::from(trees[0].bytes), end], 0);
        self.text.bytes[span].rotate_left(trees[0].bytes.into());
        let used = self.list_crossing([start, start + usize::from(trees[1].bytes), end], GRAMS);
        self.exchanged = Some(trees);
        self.recounts.truncate(used);
        self.recounts.iter().map(|keys| price(keys, grams, &mut self.deltas, &mut self.nearby)).sum()
    }

    /// Lists the grams that cross `edges` on one side of the recounts, and returns how many of those it has used.
    #[inline(always)]
    fn list_crossing(&mut self, edges: [usize; 3], side: usize) -> usize {
        let (bytes, recounts) = (&self.text.bytes, &mut self.recounts);
        let long = list_crossing::<LONG_GRAM>(bytes, edges, recounts, side);
        long.max(list_crossing::<SHORT_GRAM>(bytes, edges, recounts, side + LONG_GRAM))
    }

    pub fn commit(&mut self) {
        self.exchanged.take().inspect(|trees| self.text.note_exchange(trees));
        self.overwritten.clear();
        self.recounts.clear();
    }

    pub fn roll_back(&mut self) {
        while let Some((position, old)) = self.overwritten.pop() {
            self.text.bytes[position as usize] = old;
        }
        if let Some(trees) = self.exchanged.take() {
            let span = self.text.span(&trees);
            self.text.bytes[span].rotate_right(trees[0].bytes.into());
        }
        let mut deltas = self.deltas.column(0);
        for keys in self.recounts.iter().rev() {
            self.nearby.replace(&keys[GRAMS + LONG_GRAM..], &keys[LONG_GRAM..GRAMS]);
            for (rank, &key) in keys.iter().enumerate() {
                let delta = deltas.at(key);
                *delta = delta.wrapping_add(if rank < GRAMS { 1 } else { -1 });
            }
        }
        self.recounts.clear();
    }
}

/// Puts the key of each gram that crosses one of `edges` into `recounts`, `LENGTH` to each from `first` on. Returns
/// how many of `recounts` that takes.
#[inline]
fn list_crossing<const LENGTH: usize>(
    bytes: &[u8],
    edges: [usize; 3],
    recounts: &mut [Recount],
    first: usize,
) -> usize {
    let (mut count, mut listed) = (0, 0);
    for edge in edges {
        for start in (edge + 1 - LENGTH).max(listed)..edge {
            recounts[count / LENGTH][first + count % LENGTH] = gram::<LENGTH>(word(bytes, start));
            count += 1;
        }
        listed = edge;
    }
    count.div_ceil(LENGTH)
}

/// Makes a recount, and returns the gain.
#[inline]
fn price(keys: &Recount, grams: &Grams, deltas: &mut Table<i16>, nearby: &mut Nearby) -> i32 {
    gain(&counts_of(keys, grams), &recount(keys, deltas))
        + nearby.replace(&keys[LONG_GRAM..GRAMS], &keys[GRAMS + LONG_GRAM..])
}

/// Many of these reads miss the cache. With nothing between them, the misses overlap.
#[inline(never)]
fn counts_of(keys: &Recount, grams: &Grams) -> [i16; 2 * GRAMS] {
    let mut counts = [0; 2 * GRAMS];
    for (count, &key) in counts.iter_mut().zip(keys) {
        *count = grams.count(key);
    }
    counts
}

/// Uncounts the removed grams and counts the added ones. Returns the delta of each, less its own occurrence.
#[inline(never)]
fn recount(keys: &Recount, deltas: &mut Table<i16>) -> [i16; 2 * GRAMS] {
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
pub fn list_grams(text: &Text, updates: &mut Updates) {
    let covering = |length: usize| {
        text.bytes[MARGIN + 1 - length..text.bytes.len() - MARGIN + 7].windows(8).map(|bytes| word(bytes, 0))
    };
    updates.added.extend(covering(LONG_GRAM).map(gram::<LONG_GRAM>));
    updates.added.extend(covering(SHORT_GRAM).map(gram::<SHORT_GRAM>));
}

/// A constant plus 256 log2(count + 3/16), interpolated between powers of two. The bits of a float give that, for
/// several counts at once. The conversion never rounds, so it is the same on every machine.
#[inline(always)]
fn worth(count: i16) -> i32 {
    (((i32::from(count.max(0)) << 16 | 3 << 12) as f32).to_bits() >> 15) as i32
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
