//! Scores all slots for a web at once, by how often the contexts of its accesses use each slot elsewhere.
//!
//! The scores estimate what [`Draft`](super::draft::Draft) would price, at a fraction of the cost: one
//! vector operation covers sixteen slots. They misjudge accesses that are neighbours and move together.

use super::features::{ContextKeys, Key, MARGIN, Text};
use super::model::Updates;
use super::table::Table;
use crate::search::analysis::{AccessId, Graph};
use wasm_regcompact_regalloc::entity::EntityVec;

/// The slots that are scored together.
pub const LANES: usize = 16;
pub type Scores = [i32; LANES];

/// Added to each signed change of a count, so that it fits a `u8`.
const DELTA_BIAS: u8 = 96;
/// The entries in the table of deltas for each access of the body: enough that few rows overlap.
const DELTAS_PER_ACCESS: usize = 96;
/// The score of a count is the sum of `weight * min(count, cutoff)` over these, which is near its logarithm.
const CUTOFFS: [u8; 3] = [1, 4, 32];
const WEIGHTS: [u16; 3] = [60, 20, 4];

/// An access as the counts have it. Its contexts are out of date if a nearby access has moved since.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Counted {
    keys: ContextKeys,
    byte: u8,
}

impl Counted {
    #[inline]
    fn of(access: AccessId, text: &Text, graph: &Graph) -> Self {
        let position = MARGIN + text.shifts.place(graph.sites[access].at).0 as usize;
        Self { keys: text.contexts(position), byte: text.bytes[position] }
    }
}

#[derive(Default)]
pub struct Guide {
    counted: EntityVec<AccessId, Counted>,
    original: Vec<Counted>,
    deltas: Table<u8>,
}

impl Guide {
    pub fn load(&mut self, text: &Text, graph: &Graph) {
        self.counted.clear();
        for access in graph.sites.keys() {
            self.counted.push(Counted::of(access, text, graph));
        }
        self.original.clear();
        self.original.extend_from_slice(self.counted.values());
        self.deltas.reset(self.original.len() * DELTAS_PER_ACCESS, DELTA_BIAS);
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
        let mut deltas = self.deltas.column(*byte);
        for &key in keys {
            let delta = deltas.at(key);
            *delta = delta.wrapping_add_signed(step);
        }
    }

    /// Scores each index byte from `first_byte` on. If the text has changed, the contexts are read again.
    pub fn score(
        &mut self,
        contexts: &Table<u8>,
        accesses: &[AccessId],
        changed_text: Option<(&Text, &Graph)>,
        first_byte: usize,
        scores: &mut [Scores],
    ) {
        for &access in accesses {
            self.count(access, -1);
            if let Some((text, graph)) = changed_text {
                self.counted[access] = Counted::of(access, text, graph);
            }
        }
        scores.fill([0; LANES]);
        for &access in accesses {
            for (scores, first_byte) in scores.iter_mut().zip((first_byte..).step_by(LANES)) {
                let (frozen, deltas) = (&contexts.counts[first_byte..], &self.deltas.counts[first_byte..]);
                add_worths(
                    scores,
                    &self.counted[access].keys,
                    frozen,
                    contexts.mask,
                    deltas,
                    self.deltas.mask,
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
    deltas: &[u8],
    mask: Key,
) {
    let (frozen, deltas) = (&frozen[..frozen_mask as usize + LANES], &deltas[..mask as usize + LANES]);
    let row = |counts: &[u8], place: usize| -> [u8; LANES] {
        counts[place..place + LANES].try_into().expect("a row has LANES counts")
    };
    let mut sums = [[0u8; LANES]; 3];
    for &key in keys {
        let (frozen, deltas) =
            (row(frozen, key as usize & frozen_mask as usize), row(deltas, key as usize & mask as usize));
        for lane in 0..LANES {
            let count = frozen[lane].saturating_add(deltas[lane]).saturating_sub(DELTA_BIAS);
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
