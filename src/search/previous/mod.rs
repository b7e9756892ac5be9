//! Keeps the slots and the order of trees of an earlier release, so that the difference between the two is small.
//!
//! ```text
//! bodies ─► outline ─► predecessor: by shape, or else by shared code ─► align: advice ─► follow: first choices
//! ```
//!
//! The earlier bodies are only advice: whatever they hold, the choices are a valid colouring of the new body's
//! graph. The cost is about linear in the code of both releases.

mod align;
mod follow;
mod order;
mod outline;

pub(super) use follow::{Kept, follow};
pub(crate) use outline::Outline;

use super::analysis::AccessId;
use crate::common::index::BodyOffset;
use rayon::prelude::*;
use std::cmp::Reverse;
use std::collections::HashMap;
use wasm_regcompact_regalloc::entity::{Entity, EntityVec};

/// How many bodies of the same shape are compared, on each side of where the last match would lead.
const CANDIDATES_PER_SIDE: usize = 16;
/// A changed body's predecessor is the one with most of its sequences of this many instructions.
const GRAM_LENGTH: usize = 6;
/// It must have at least one in this many of them.
const LEAST_SHARE: usize = 5;
/// A sequence that more bodies have tells nothing.
const MOST_BODIES_PER_GRAM: usize = 8;

/// The bodies of the earlier release.
pub(crate) struct Previous {
    bodies: Vec<Outline>,
    /// The rising ranks of the bodies with each shape.
    by_shape: HashMap<u64, Vec<usize>>,
}

/// What the predecessor of a body had.
#[derive(Clone)]
pub(crate) struct Advice {
    /// Its groups of local declarations.
    groups: Vec<Box<[u8]>>,
    /// For each access of the new body, the one that it stands for.
    accesses: EntityVec<AccessId, Option<outline::Access>>,
    /// The end of each tree that stands for one, and the end of that one. Sorted.
    trees: Vec<(BodyOffset, BodyOffset)>,
}

impl Advice {
    fn access(&self, access: AccessId) -> Option<outline::Access> {
        *self.accesses.values().get(access.index())?
    }
}

impl Previous {
    pub fn new(bodies: Vec<Outline>) -> Self {
        let mut by_shape = HashMap::<_, Vec<_>>::new();
        bodies.iter().enumerate().for_each(|(rank, body)| by_shape.entry(body.shape).or_default().push(rank));
        Self { bodies, by_shape }
    }

    pub fn has_shape_of(&self, body: &Outline) -> bool {
        self.by_shape.contains_key(&body.shape)
    }

    /// The advice for each of the new release's `bodies` that has a predecessor.
    pub fn advise(&self, bodies: &[Outline]) -> Vec<Option<Advice>> {
        let (mut expected, mut is_taken) = (0, vec![false; self.bodies.len()]);
        let unchanged = |body| {
            let found = self.same_shape(body, expected);
            found.inspect(|&rank| is_taken[rank] = true);
            expected = found.unwrap_or(expected) + 1;
            found
        };
        let unchanged: Vec<_> = bodies.iter().map(unchanged).collect();
        let others = self.bodies.par_iter().enumerate().filter(|&(rank, _)| !is_taken[rank]);
        let mut grams: Vec<_> = others
            .flat_map_iter(|(rank, old)| old.grams(GRAM_LENGTH).map(move |gram| (gram, rank)))
            .collect();
        grams.par_sort_unstable();
        grams.dedup();
        let advise = |(body, unchanged): (&Outline, Option<usize>)| {
            let old = &self.bodies[unchanged.or_else(|| self.most_alike(body, &grams))?];
            Some(align::advise(body, old))
        };
        bodies.par_iter().zip(unchanged).map(advise).collect()
    }

    /// Of the bodies with the shape of `body`, the one that is most like it, and then nearest to `expected`.
    fn same_shape(&self, body: &Outline, expected: usize) -> Option<usize> {
        let ranks = self.by_shape.get(&body.shape)?;
        let middle = ranks.partition_point(|&rank| rank < expected);
        let nearest =
            &ranks[middle.saturating_sub(CANDIDATES_PER_SIDE)..ranks.len().min(middle + CANDIDATES_PER_SIDE)];
        nearest.iter().copied().max_by_key(|&rank| {
            let old = &self.bodies[rank];
            (
                old.instructions == body.instructions,
                old.immediates == body.immediates,
                Reverse(rank.abs_diff(expected)),
            )
        })
    }

    /// `grams` is sorted, and has the sequences of each body that no unchanged one has claimed.
    fn most_alike(&self, body: &Outline, grams: &[(u64, usize)]) -> Option<usize> {
        let mut own: Vec<_> = body.grams(GRAM_LENGTH).collect();
        own.sort_unstable();
        own.dedup();
        let (mut votes, mut telling) = (Vec::new(), 0);
        for gram in own {
            let from = &grams[grams.partition_point(|other| other.0 < gram)..];
            let sharing = from.iter().take(MOST_BODIES_PER_GRAM + 1).take_while(|other| other.0 == gram);
            if sharing.clone().count() <= MOST_BODIES_PER_GRAM {
                votes.extend(sharing.map(|other| other.1));
                telling += 1;
            }
        }
        votes.sort_unstable();
        let size_difference =
            |rank: usize| self.bodies[rank].instructions.len().abs_diff(body.instructions.len());
        let most =
            votes.chunk_by(|a, b| a == b).max_by_key(|run| (run.len(), Reverse(size_difference(run[0]))))?;
        (most.len() * LEAST_SHARE >= telling).then_some(most[0])
    }
}
