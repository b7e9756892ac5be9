//! Pairs the accesses of a changed body with those of its predecessor, in the stretches that are the same.
//!
//! ```text
//! old:  get 4  i32.load  tee 2              br_if  get 2
//! new:  get    i32.load  tee    i32.eqz     br_if  get        ─►    4, 2, 2
//! ```
//!
//! A stretch may come from anywhere in the old body, as it may for a tool that makes patches. Each start is
//! compared with a bounded number of places, so the cost is near linear.

use super::outline::{Access, Outline};

/// A stretch starts with this many equal instructions, and goes on while the opcodes are equal.
const ANCHOR_LENGTH: usize = 4;
/// How many places are tried for a stretch, on each side of where the last one would have led.
const PLACES_PER_SIDE: usize = 8;
/// A stretch from farther than `NEAR` that place must be at least `FAR_LENGTH` long, or it is likely chance.
const NEAR: usize = 64;
const FAR_LENGTH: usize = 12;

/// For each access of `new`, the access of `old` that it stands for.
pub fn align(new: &Outline, old: &Outline) -> Vec<Option<Access>> {
    if new.shape == old.shape && new.accesses.len() == old.accesses.len() {
        return old.accesses.iter().copied().map(Some).collect();
    }
    let mut anchors: Vec<_> = old.grams(ANCHOR_LENGTH).zip(0..).collect();
    anchors.sort_unstable();
    let mut old_accesses = old.accesses.iter().copied();
    let access_at: Vec<_> =
        old.instructions.iter().map(|each| each.is_access().then(|| old_accesses.next()).flatten()).collect();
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
    let accesses = new.instructions.iter().zip(paired).filter(|(each, _)| each.is_access());
    accesses.map(|(_, from)| access_at[from?]).collect()
}
