//! All that the search decides about one body, and the bytes that those decisions give.
//!
//! ```text
//! (local i32) (local i64)  get 1  get 0  i32.gt_s  set 1    ─►    (local i64) (local i32)  get 0  get 2  i32.lt_s  set 0
//!                          slots [2, 0, 0]   order [1, 0]   groups [1, 0]
//! ```
//!
//! Choices refer to the [`Graph`] of the unsearched body, so they suit every body with that graph. No choice
//! changes a length. The slots are a valid colouring of the body in its own order, and two trees have changed places
//! only if, in those slots, neither writes what the other uses.

use super::analysis::{Graph, Tree, WebId, mirrored};
use super::shifts::{Shifts, own_order, reordered};
use crate::common::index::BodyOffset;
use wasm_regcompact_regalloc::entity::Entity;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Choices {
    /// The slot of each web, within its bank.
    pub(super) slots: Box<[u8]>,
    /// The trees of each list of siblings in their new order, each by its old rank in the list.
    pub(super) order: Box<[u8]>,
    /// The groups of local declarations in their new order, each by its old rank.
    pub(super) groups: Box<[u8]>,
}

impl Choices {
    /// The choices that leave the body as it is.
    pub(super) fn unchanged(graph: &Graph) -> Self {
        Self {
            slots: graph.webs.values().iter().map(|web| web.slot).collect(),
            order: own_order(&graph.forest),
            groups: (0..graph.declarations.groups.len() as u8).collect(),
        }
    }

    /// Whether these can have been made for `graph`.
    pub(super) fn fit(&self, graph: &Graph) -> bool {
        [self.slots.len(), self.order.len(), self.groups.len()]
            == [graph.webs.len(), graph.forest.trees.len(), graph.declarations.groups.len()]
    }

    #[inline]
    pub(super) fn slot(&self, web: WebId) -> u8 {
        self.slots[web.index()]
    }

    /// Whether two siblings may change places, in the present slots.
    #[inline]
    pub(super) fn may_exchange(&self, graph: &Graph, trees @ [first, second]: &[Tree; 2]) -> bool {
        let slot = |web: Option<WebId>| web.map(|web| (graph.webs[web].bank, self.slot(web)));
        let only_web = |tree: &Tree| graph.sites[tree.access(0)].web;
        first.may_pass(second)
            && (first.shape != second.shape || only_web(first) != only_web(second))
            && graph.conflicts(trees).all(|[written, used]| slot(written) != slot(used))
    }

    /// Turns `body`, a copy of the `unsearched` one, into the searched one. `shifts` then tells where each byte went.
    pub(super) fn write(&self, graph: &Graph, unsearched: &[u8], body: &mut [u8], shifts: &mut Shifts) {
        let groups = graph.declarations.groups_in(&self.groups).flat_map(|group| group.encoded());
        let declarations = &mut body[graph.declarations.first_group.0 as usize..];
        declarations.iter_mut().zip(groups).for_each(|(byte, new)| *byte = *new);
        shifts.load(unsearched.len(), &graph.forest, &self.order);
        let mut put = |at: BodyOffset, byte| body[shifts.place(at).0 as usize] = byte;
        // Outer siblings come first, so that their bytes do not undo the mirror of an inner operator.
        for siblings in reordered(&graph.forest, &self.order).rev() {
            graph.forest.span(siblings).for_each(|at| put(BodyOffset(at as u32), unsearched[at]));
            if let Some(at) = graph.forest.operator(siblings) {
                put(at, mirrored(unsearched[at.0 as usize]).expect("the operator of siblings has a mirror"));
            }
        }
        for site in graph.sites.values() {
            if let Some(web) = site.web {
                put(site.at, unsearched[site.at.0 as usize] & 0x80 | self.slot(web));
            }
        }
    }
}
