//! All that the search decides about one body, and the bytes that those decisions give.
//!
//! ```text
//! (local i32) (local i64)  get 1  get 0  i32.gt_s  set 1    ─►    (local i64) (local i32)  get 0  get 2  i32.lt_s  set 0
//!                          slots [2, 0, 0]   swaps [true]   groups [1, 0]
//! ```
//!
//! Choices refer to the [`Graph`] of the unsearched body, so they suit every body with that graph. No choice
//! changes a length.

use super::analysis::{AccessId, Graph, WebId, mirrored};
use wasm_regcompact_regalloc::entity::Entity;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Choices {
    /// The slot of each web, within its bank.
    pub(super) slots: Box<[u8]>,
    /// For each of [`Graph::operand_pairs`], whether its two gets change places.
    pub(super) swaps: Box<[bool]>,
    /// The groups of local declarations in their new order, each by its old rank.
    pub(super) groups: Box<[u8]>,
}

impl Choices {
    /// The choices that leave the body as it is.
    pub(super) fn unchanged(graph: &Graph) -> Self {
        Self {
            slots: graph.webs.values().iter().map(|web| web.slot).collect(),
            swaps: vec![false; graph.operand_pairs.len()].into(),
            groups: (0..graph.declarations.groups.len() as u8).collect(),
        }
    }

    /// Whether these can have been made for `graph`.
    pub(super) fn fit(&self, graph: &Graph) -> bool {
        [self.slots.len(), self.swaps.len(), self.groups.len()]
            == [graph.webs.len(), graph.operand_pairs.len(), graph.declarations.groups.len()]
    }

    #[inline]
    pub(super) fn slot(&self, web: WebId) -> u8 {
        self.slots[web.index()]
    }

    /// The first get of each pair that is swapped.
    pub(super) fn swapped(&self, graph: &Graph) -> impl Iterator<Item = AccessId> {
        graph.operand_pairs.iter().zip(&self.swaps).filter_map(|(&first, &swaps)| swaps.then_some(first))
    }

    /// Turns a copy of the unsearched body into the searched one.
    pub(super) fn write(&self, graph: &Graph, body: &mut [u8]) {
        let groups = graph.declarations.groups_in(&self.groups).flat_map(|group| group.encoded());
        let declarations = &mut body[graph.declarations.first_group.0 as usize..];
        declarations.iter_mut().zip(groups).for_each(|(byte, new)| *byte = *new);
        for site in graph.sites.values() {
            if let Some(web) = site.web {
                let index = &mut body[site.at.0 as usize];
                *index = *index & 0x80 | self.slot(web);
            }
        }
        for first in self.swapped(graph) {
            let [left, right, operator] = graph.bytes_of_pair(first).map(|at| at.0 as usize);
            body.swap(left, right);
            body[operator] = mirrored(body[operator]).expect("the operator of a pair has a mirror");
        }
    }
}
