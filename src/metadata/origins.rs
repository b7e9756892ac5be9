//! Searches a rewritten body by where its instructions came from.
//!
//! Code moves, so the instructions from one old range can lie in several new ones:
//!
//! ```text
//! new offset   3   5   7   8   10
//! old offset   3   20  9   11  24       old 0..12 ─► new 0..5 and 7..10
//! ```
//!
//! A tree holds the least and greatest old offset under each node. A search enters only the nodes
//! that straddle an end of the range, so it costs a logarithm for each piece of code that moved across one.

use crate::common::index::BodyOffset;
use crate::function::Placement;
use std::ops::Range;

/// Placements for each leaf: scanning a few is cheaper than a node for each.
const LEAF: usize = 16;

pub(super) struct OriginTree {
    /// The least and greatest old offset under each node. Node `n` has children `2n` and `2n + 1`.
    bounds: Vec<(BodyOffset, BodyOffset)>,
}

impl OriginTree {
    pub fn new(placements: &[Placement]) -> Self {
        let nothing = (BodyOffset(u32::MAX), BodyOffset(0));
        let widen =
            |(least, greatest): (BodyOffset, BodyOffset), (low, high)| (least.min(low), greatest.max(high));
        let leaves = placements.len().div_ceil(LEAF).next_power_of_two();
        let mut bounds = vec![nothing; 2 * leaves];
        for (leaf, chunk) in bounds[leaves..].iter_mut().zip(placements.chunks(LEAF)) {
            *leaf = chunk.iter().map(|placement| (placement.old, placement.old)).fold(nothing, widen);
        }
        for node in (1..leaves).rev() {
            bounds[node] = widen(bounds[2 * node], bounds[2 * node + 1]);
        }
        Self { bounds }
    }

    /// Visits, in order, runs of indices that together are the placements whose origin is in `old`.
    pub fn search(
        &self,
        placements: &[Placement],
        old: &Range<BodyOffset>,
        visit: &mut impl FnMut(Range<usize>),
    ) {
        self.descend(1, 0..self.bounds.len() / 2 * LEAF, placements, old, visit);
    }

    /// Recurses no deeper than the logarithm of the number of placements.
    fn descend(
        &self,
        node: usize,
        span: Range<usize>,
        placements: &[Placement],
        old: &Range<BodyOffset>,
        visit: &mut impl FnMut(Range<usize>),
    ) {
        let (least, greatest) = self.bounds[node];
        if least >= old.end || greatest < old.start {
            return;
        }
        let present = span.start..span.end.min(placements.len());
        if old.start <= least && greatest < old.end {
            visit(present);
        } else if span.len() == LEAF {
            present
                .filter(|&index| old.contains(&placements[index].old))
                .for_each(|index| visit(index..index + 1));
        } else {
            let middle = span.start + span.len() / 2;
            self.descend(2 * node, span.start..middle, placements, old, visit);
            self.descend(2 * node + 1, middle..span.end, placements, old, visit);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_what_a_scan_finds() {
        let mut random = fastrand::Rng::with_seed(1);
        for len in [1, 15, 16, 17, 100, 700] {
            let placements: Vec<_> = (0..len)
                .map(|new| {
                    let old = if random.u8(..) < 20 { random.u32(..len) } else { new };
                    Placement { new: BodyOffset(new), old: BodyOffset(old), inserted: false }
                })
                .collect();
            let tree = OriginTree::new(&placements);
            for _ in 0..200 {
                let old = BodyOffset(random.u32(..len))..BodyOffset(random.u32(..len + 2));
                let mut found = Vec::new();
                tree.search(&placements, &old, &mut |run| found.extend(run));
                let scanned = (0..placements.len()).filter(|&index| old.contains(&placements[index].old));
                assert_eq!(found, scanned.collect::<Vec<_>>());
            }
        }
    }
}
