//! Scores all slots for a web at once, by how often the contexts of its accesses use each slot elsewhere.
//!
//! The scores estimate what [`Draft`](super::draft::Draft) would price, at a fraction of the cost: one
//! vector operation covers sixteen slots. They misjudge accesses that are neighbours and move together.

use super::counts::{Table, Updates};
use super::features::{ContextKeys, Key, MARGIN, Text};
use crate::search::analysis::{AccessId, Graph};
use wasm_regcompact_regalloc::entity::EntityVec;

/// The slots that are scored together.
pub const LANES: usize = 16;
pub type Scores = [i32; LANES];

/// A difference of zero, in a table without signs.
const UNCHANGED: u8 = 96;
/// The size of the table of differences, which keeps most of it unchanged.
const DIFFERENCES_PER_ACCESS: usize = 96;
/// A count is worth the sum of itself cut off at each of these, weighted so as to approach its logarithm.
const CUTOFFS: [u8; 3] = [1, 4, 32];
const WEIGHTS: [u16; 3] = [84, 13, 3];

/// An access as the counts have it. Its contexts are out of date if a nearby access has moved since.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Counted {
    keys: ContextKeys,
    byte: u8,
}

impl Counted {
    #[inline]
    fn of(access: AccessId, text: &Text, graph: &Graph) -> Self {
        let position = MARGIN + graph.sites[access].at.0 as usize;
        Self { keys: text.contexts(position), byte: text.bytes[position] }
    }
}

#[derive(Default)]
pub struct Guide {
    counted: EntityVec<AccessId, Counted>,
    original: Vec<Counted>,
    differences: Table<u8>,
}

impl Guide {
    pub fn load(&mut self, text: &Text, graph: &Graph) {
        self.counted.clear();
        for access in graph.sites.keys() {
            self.counted.push(Counted::of(access, text, graph));
        }
        self.original.clear();
        self.original.extend_from_slice(self.counted.values());
        self.differences.reset(self.original.len() * DIFFERENCES_PER_ACCESS, UNCHANGED);
    }

    /// Adds what has changed since loading to `updates`.
    pub fn list_changes(&self, text: &Text, graph: &Graph, contexts: &Table<u8>, updates: &mut Updates) {
        for (old, access) in self.original.iter().zip(graph.sites.keys()) {
            let new = Counted::of(access, text, graph);
            if new != *old {
                for (&old_key, new_key) in old.keys.iter().zip(new.keys) {
                    updates.replace(contexts.place(old_key, old.byte), contexts.place(new_key, new.byte));
                }
            }
        }
    }

    /// Notes that the index of `access` now starts with `byte`.
    #[inline]
    pub fn moved(&mut self, access: AccessId, byte: u8) {
        self.count(access, -1);
        self.counted[access].byte = byte;
        self.count(access, 1);
    }

    #[inline(always)]
    fn count(&mut self, access: AccessId, step: i8) {
        let Counted { keys, byte } = &self.counted[access];
        let mut differences = self.differences.column(*byte);
        for &key in keys {
            let difference = differences.at(key);
            *difference = difference.wrapping_add_signed(step);
        }
    }

    /// Scores each index byte from `first_byte` on. With `refresh`, the contexts are read again first.
    pub fn score(
        &mut self,
        contexts: &Table<u8>,
        accesses: &[AccessId],
        refresh: Option<(&Text, &Graph)>,
        first_byte: usize,
        scores: &mut [Scores],
    ) {
        for &access in accesses {
            self.count(access, -1);
            if let Some((text, graph)) = refresh {
                self.counted[access] = Counted::of(access, text, graph);
            }
        }
        scores.fill([0; LANES]);
        for &access in accesses {
            for (scores, first_byte) in scores.iter_mut().zip((first_byte..).step_by(LANES)) {
                let (frozen, differences) =
                    (&contexts.counts[first_byte..], &self.differences.counts[first_byte..]);
                add_worths(
                    scores,
                    &self.counted[access].keys,
                    frozen,
                    contexts.mask,
                    differences,
                    self.differences.mask,
                );
            }
        }
        accesses.iter().for_each(|&access| self.count(access, 1));
    }
}

/// Adds every context of `text` to `updates`.
pub fn list_contexts(text: &Text, graph: &Graph, contexts: &Table<u8>, updates: &mut Updates) {
    for access in graph.sites.keys() {
        let Counted { keys, byte } = Counted::of(access, text, graph);
        updates.added.extend(keys.iter().map(|&key| contexts.place(key, byte)));
    }
}

/// Out of line and with plain loops, the compiler makes vector code of it.
#[inline(never)]
fn add_worths(
    scores: &mut Scores,
    keys: &ContextKeys,
    frozen: &[u8],
    frozen_mask: Key,
    differences: &[u8],
    mask: Key,
) {
    let (frozen, differences) =
        (&frozen[..frozen_mask as usize + LANES], &differences[..mask as usize + LANES]);
    let row = |counts: &[u8], place: usize| -> [u8; LANES] {
        counts[place..place + LANES].try_into().expect("a row has LANES counts")
    };
    let mut sums = [[0u8; LANES]; 3];
    for &key in keys {
        let (frozen, differences) = (
            row(frozen, key as usize & frozen_mask as usize),
            row(differences, key as usize & mask as usize),
        );
        for lane in 0..LANES {
            let count = frozen[lane].saturating_add(differences[lane]).saturating_sub(UNCHANGED);
            sums[0][lane] += count.min(CUTOFFS[0]);
            sums[1][lane] += count.min(CUTOFFS[1]);
            sums[2][lane] += count.min(CUTOFFS[2]);
        }
    }
    for lane in 0..LANES {
        let worth = u16::from(sums[0][lane]) * WEIGHTS[0]
            + u16::from(sums[1][lane]) * WEIGHTS[1]
            + u16::from(sums[2][lane]) * WEIGHTS[2];
        scores[lane] = scores[lane].wrapping_add(worth.into());
    }
}
