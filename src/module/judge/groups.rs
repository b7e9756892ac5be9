//! Finds the functions whose new code compresses worse than their old, so that only those need keep it.
//!
//! ```text
//! f, and g and h, which are mostly copies of f:   900 bits become 1,400    keep their old code
//! k:                                              800 bits become 700      takes its new code
//! ```
//!
//! A function that is largely copied from another is cheap only while the two stay alike, so they are decided
//! together. It costs a parse of each version.

use super::parse::{BROTLI, Token};
use crate::module::read::BodyId;
use wasm_regcompact_regalloc::entity::{Entity, Partition};

/// A body is in the group of each other body from which more than this share of its bytes is copied.
const COPIED_PERCENT: u64 = 25;
/// A group that loses less keeps its new code. Going back would also lose what it shares with other new code.
const TOLERATED_PERCENT: i64 = 10;

/// For each body, whether its group costs clearly more in `new` than in `old`.
pub fn harmed<'a>(old: impl Iterator<Item = &'a [u8]>, new: impl Iterator<Item = &'a [u8]>) -> Vec<bool> {
    let (old, new) = (Code::new(old), Code::new(new));
    let ((old_bits, mut groups), (new_bits, _)) =
        rayon::join(|| old.bits_and_groups(), || new.bits_and_groups());
    let group_of: Vec<_> = (0..old_bits.len()).map(|body| groups.find(BodyId::new(body)).index()).collect();
    let mut losses = vec![0; group_of.len()];
    for (body, &group) in group_of.iter().enumerate() {
        losses[group] += 100 * new_bits[body] - (100 + TOLERATED_PERCENT) * old_bits[body];
    }
    group_of.iter().map(|&group| losses[group] > 0).collect()
}

/// Bodies one after another.
struct Code {
    bytes: Vec<u8>,
    ends: Vec<usize>,
}

impl Code {
    fn new<'a>(bodies: impl Iterator<Item = &'a [u8]>) -> Self {
        let mut bytes = Vec::new();
        let ends = bodies.map(|body| {
            bytes.extend_from_slice(body);
            bytes.len()
        });
        Self { ends: ends.collect(), bytes }
    }

    /// What each body costs after those before it, and the groups that join a body with the main sources of its bytes.
    fn bits_and_groups(&self) -> (Vec<i64>, Partition<BodyId>) {
        let body_at = |offset: usize| self.ends.partition_point(|&end| end <= offset);
        let (mut bits, mut copies) = (vec![0; self.ends.len()], Vec::new());
        let mut body = 0;
        BROTLI.parse(&self.bytes, |at, token| {
            while self.ends[body] <= at {
                body += 1;
            }
            bits[body] += token.rough_bits() as i64;
            if let Token::Copy(copy) = token {
                // A long copy runs through several bodies.
                let mut from = at;
                for (target, &end) in self.ends.iter().enumerate().skip(body) {
                    let to = end.min(at + copy.length);
                    copies.push((target as u32, body_at(from - copy.distance) as u32, (to - from) as u32));
                    from = to;
                    if to == at + copy.length {
                        break;
                    }
                }
            }
        });
        let mut groups = Partition::default();
        groups.reset(self.ends.len());
        copies.sort_unstable();
        for run in copies.chunk_by(|a, b| (a.0, a.1) == (b.0, b.1)) {
            let (body, source) = (run[0].0 as usize, run[0].1 as usize);
            let size = self.ends[body] - body.checked_sub(1).map_or(0, |last| self.ends[last]);
            if run.iter().map(|&(.., length)| u64::from(length)).sum::<u64>() * 100
                > size as u64 * COPIED_PERCENT
            {
                groups.join(BodyId::new(body), BodyId::new(source));
            }
        }
        (bits, groups)
    }
}
