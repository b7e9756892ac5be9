//! How often each gram and each context occurs in all the code, and the updates that a batch makes to that.
//!
//! With a copy of the code, to see what is near a body, the two tables take 42 MiB at most.

use super::draft::list_grams;
use super::features::{Key, Text};
use super::grams::Grams;
use super::guide::list_contexts;
use super::nearby::near_bytes;
use super::table::Table;
use crate::search::analysis::{Graph, Tree};

/// The tables grow with the code up to this size. Larger ones would miss the cache more often than they would help.
const MOST_CODE_BYTES: usize = 8 << 20;
/// The tables of less code are as large as this much would get, as they fit the cache anyway.
const ROOMY_CODE_BYTES: usize = 512 << 10;

/// The keys of grams, or the places of contexts, whose counts change when the batch ends.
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

/// The updates of one thread.
#[derive(Default)]
pub struct ModelUpdates {
    pub grams: Updates,
    pub contexts: Updates,
    /// The bytes of each body that has changed.
    pub code: Vec<u8>,
    /// The rank of each body so far, and where its added grams and its code end.
    ends: Vec<(usize, usize, usize)>,
}

impl ModelUpdates {
    /// Notes that the updates since the last call are those of the body at `rank`.
    pub fn end_body(&mut self, rank: usize) {
        self.ends.push((rank, self.grams.added.len(), self.code.len()));
    }

    /// The rank, the added grams and the code of each body.
    fn bodies(&self) -> impl Iterator<Item = (usize, &[Key], &[u8])> {
        let starts = std::iter::once(&(0, 0, 0)).chain(&self.ends);
        starts.zip(&self.ends).map(|(&(_, first_gram, first_byte), &(rank, grams_end, code_end))| {
            (rank, &self.grams.added[first_gram..grams_end], &self.code[first_byte..code_end])
        })
    }
}

pub struct Model {
    pub grams: Grams,
    pub contexts: Table<u8>,
    /// The bodies one after another, up to [`MOST_CODE_BYTES`], and where each starts.
    code: Vec<u8>,
    starts: Vec<usize>,
}

impl Model {
    pub fn new(body_sizes: impl Iterator<Item = usize>) -> Self {
        let (mut starts, mut code_bytes) = (vec![0], 0);
        for size in body_sizes {
            code_bytes += size;
            starts.push(code_bytes);
        }
        let bytes = code_bytes.min(MOST_CODE_BYTES);
        let bytes = bytes.max((8 * bytes).min(ROOMY_CODE_BYTES)).max(1024);
        Self {
            grams: Grams::new(bytes),
            contexts: Table::new(2 * bytes, 0),
            code: vec![0; code_bytes.min(MOST_CODE_BYTES)],
            starts,
        }
    }

    /// Adds every gram and context of a body to `updates`.
    pub fn count(&self, text: &Text, graph: &Graph, updates: &mut ModelUpdates) {
        updates.code.extend_from_slice(text.body());
        list_grams(text, &mut updates.grams);
        list_contexts(text, graph, &self.contexts, &mut updates.contexts);
        updates.grams.added.extend(graph.forest.trees.iter().map(|tree| tree.context));
    }

    /// The code just before the body at `rank`, and just after it.
    pub fn around(&self, rank: usize) -> [&[u8]; 2] {
        let (start, end) = (self.starts[rank], self.starts[rank + 1]);
        let near = near_bytes(end - start);
        let known = |at: usize| at.min(self.code.len());
        [start.saturating_sub(near)..start, end..end + near]
            .map(|bytes| &self.code[known(bytes.start)..known(bytes.end)])
    }

    /// Whether another tree had the same context in the unsearched code. Those are counted among the grams.
    #[inline]
    pub fn is_repeated(&self, tree: &Tree) -> bool {
        self.grams.count(tree.context) > 1
    }

    /// Applies and empties `updates`. It does not matter which thread had which body.
    pub fn apply(&mut self, updates: &mut [&mut ModelUpdates]) {
        let removed: Vec<_> = updates.iter().map(|each| &each.grams.removed[..]).collect();
        let mut bodies: Vec<_> = updates.iter().flat_map(|each| each.bodies()).collect();
        bodies.sort_unstable_by_key(|&(rank, ..)| rank);
        let added: Vec<_> = bodies.iter().map(|&(_, added, _)| added).collect();
        let contexts: Vec<_> = updates.iter().map(|each| &each.contexts).collect();
        self.grams.apply(&removed, &added);
        self.contexts.apply(&contexts);
        for (rank, _, code) in bodies {
            if let Some(known) = self.code.get_mut(self.starts[rank]..self.starts[rank] + code.len()) {
                known.copy_from_slice(code);
            }
        }
        for ModelUpdates { grams, contexts, code, ends } in updates {
            code.clear();
            ends.clear();
            for updates in [grams, contexts] {
                updates.removed.clear();
                updates.added.clear();
            }
        }
    }
}
