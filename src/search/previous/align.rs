//! Pairs the instructions of a changed body with those of its predecessor, in the stretches that are the same.
//!
//! ```text
//! old:  get 4  i32.load  tee 2              br_if  get 2
//! new:  get    i32.load  tee    i32.eqz     br_if  get        ─►    4, 2, 2
//! ```
//!
//! A stretch may come from anywhere in the old body, as it may for a tool that makes patches. Each start is
//! compared with a bounded number of places, so the cost is near linear.

use super::Advice;
use super::outline::Outline;
use wasm_regcompact_regalloc::entity::EntityVec;

/// A stretch starts with this many equal instructions, and goes on while the opcodes are equal.
const ANCHOR_LENGTH: usize = 4;
/// How many places are tried for a stretch, on each side of where the last one would have led.
const PLACES_PER_SIDE: usize = 8;
/// A stretch from farther than `NEAR` that place must be at least `FAR_LENGTH` long, or it is likely chance.
const NEAR: usize = 64;
const FAR_LENGTH: usize = 12;

/// What `old` has to say about the accesses and trees of `new`.
pub fn advise(new: &Outline, old: &Outline) -> Advice {
    let paired = align(new, old);
    let old_accesses: Vec<_> = old.access_of_each().collect();
    let mut accesses = EntityVec::filled(new.accesses.len(), None);
    for (access, from) in new.access_of_each().zip(&paired).filter_map(|(access, &from)| access.zip(from)) {
        accesses[access.id] = old_accesses[from];
    }
    let ends = new.trees.iter().filter_map(|&(rank, end)| {
        let from = paired[rank as usize]? as u32;
        Some((end, old.trees[old.trees.binary_search_by_key(&from, |tree| tree.0).ok()?].1))
    });
    let mut trees: Vec<_> = ends.collect();
    trees.sort_unstable();
    Advice { groups: old.groups.clone(), accesses, trees }
}

/// For each instruction of `new`, the rank of the one in `old` that it stands for.
fn align(new: &Outline, old: &Outline) -> Vec<Option<usize>> {
    if new.shape == old.shape && new.instructions.len() == old.instructions.len() {
        return (0..new.instructions.len()).map(Some).collect();
    }
    let mut anchors: Vec<_> = old.grams(ANCHOR_LENGTH).zip(0..).collect();
    anchors.sort_unstable();
    let grams: Vec<_> = new.grams(ANCHOR_LENGTH).collect();

    let (mut paired, mut at, mut expected) = (vec![None; new.instructions.len()], 0, 0);
    while let Some(&gram) = grams.get(at) {
        let middle = anchors.partition_point(|&anchor| anchor < (gram, expected));
        let nearest =
            &anchors[middle.saturating_sub(PLACES_PER_SIDE)..anchors.len().min(middle + PLACES_PER_SIDE)];
        let stretch = |&(_, from): &(u64, usize)| {
            let pairs = new.instructions[at..].iter().zip(&old.instructions[from..]);
            (pairs.take_while(|(new, old)| new.opcode == old.opcode).count(), from)
        };
        let stretches = nearest.iter().filter(|anchor| anchor.0 == gram).map(stretch);
        let best = stretches
            .filter(|&(length, from)| length >= FAR_LENGTH || from.abs_diff(expected) <= NEAR)
            .max_by_key(|&(length, from)| (length, std::cmp::Reverse(from.abs_diff(expected))));
        let Some((length, from)) = best.filter(|&(length, _)| length > 0) else {
            (at, expected) = (at + 1, expected + 1);
            continue;
        };
        paired[at..at + length].iter_mut().zip(from..).for_each(|(paired, from)| *paired = Some(from));
        // What comes just before may be the same too, though its immediates kept it from being an anchor.
        for (at, from) in (0..at).rev().zip((0..from).rev()) {
            if paired[at].is_some() || new.instructions[at].opcode != old.instructions[from].opcode {
                break;
            }
            paired[at] = Some(from);
        }
        (at, expected) = (at + length, from + length);
    }
    paired
}
