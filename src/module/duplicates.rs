//! Finds the bodies that are the same in every way, so that one rewrite and one proof serve them all.
//!
//! In unoptimised Rust or C++, a fifth of the functions can be instances of generic code that came out alike. It costs
//! a hash of each small body, and one comparison at most.

use super::read::{BodyId, Input};
use crate::search::hash::mix;
use std::collections::HashMap;
use std::sync::OnceLock;
use wasm_regcompact_regalloc::entity::{Entity, entity};

/// Larger bodies are seldom alike.
const LARGEST_BYTES: usize = 1024;

entity! {
    /// Two or more bodies of one module with the same type, the same bytes and the same needs.
    struct SetId
}

#[derive(Default)]
pub(super) struct Duplicates {
    set_of: Vec<Option<SetId>>,
    sets: usize,
}

impl Duplicates {
    pub fn find(input: &Input<'_>) -> Self {
        let key = |id| {
            let body = input.body(id);
            (body.function.body, body.function.type_index, body.module, input.need(id))
        };
        let (mut set_of, mut sets) = (vec![None; input.body_count()], 0);
        let mut first_by_hash = HashMap::with_capacity(input.body_count());
        for id in (0..input.body_count()).map(BodyId::new).filter(|&id| input.size(id) <= LARGEST_BYTES) {
            let own @ (bytes, type_index, module, _) = key(id);
            let (words, rest) = bytes.as_chunks();
            let words = words
                .iter()
                .map(|&word| u64::from_le_bytes(word))
                .chain(rest.iter().map(|&byte| byte.into()));
            let hash = words.fold(mix(type_index.into(), module.unwrap_or(0) as u64), mix);
            let first = *first_by_hash.entry(hash).or_insert(id);
            if first != id && key(first) == own {
                set_of[id.index()] = Some(*set_of[first.index()].get_or_insert_with(|| {
                    sets += 1;
                    SetId::new(sets - 1)
                }));
            }
        }
        Self { set_of, sets }
    }

    pub fn share<T>(&self) -> Shared<'_, T> {
        Shared {
            set_of: &self.set_of,
            results: std::iter::repeat_with(OnceLock::new).take(self.sets).collect(),
        }
    }
}

/// One result for each set of duplicates, from whichever of them finishes first.
pub(super) struct Shared<'a, T> {
    set_of: &'a [Option<SetId>],
    results: Vec<OnceLock<T>>,
}

impl<T> Shared<'_, T> {
    pub fn get(&self, id: BodyId) -> Option<&T> {
        self.cell(id)?.get()
    }

    /// Does nothing if the body has no duplicates.
    pub fn offer(&self, id: BodyId, result: impl FnOnce() -> T) {
        self.cell(id).map(|cell| cell.get_or_init(result));
    }

    fn cell(&self, id: BodyId) -> Option<&OnceLock<T>> {
        self.set_of.get(id.index())?.map(|set| &self.results[set.index()])
    }
}
