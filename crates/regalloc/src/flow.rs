//! The control-flow graph, with repeated edges merged.

use super::{Block, Function};
use crate::entity::{Entity, EntityVec, Lists};

#[derive(Default)]
pub(super) struct Flow {
    pub successors: Lists<Block, Block>,
    pub predecessors: Lists<Block, Block>,
    /// The reachable blocks in reverse postorder: each follows its predecessors, but for those that loop back.
    pub order: Vec<Block>,
}

impl Flow {
    /// The function must have a block, and no edge to a foreign one.
    pub fn new(function: &Function) -> Self {
        let edges_of = |from| function.successors(from).iter().map(move |&to| (from, to));
        let mut edges: Vec<_> = function.blocks().flat_map(edges_of).collect();
        edges.sort_unstable();
        edges.dedup();
        let mut flow = Self::default();
        flow.successors.group(function.blocks.len(), edges.iter().copied());
        flow.predecessors.group(function.blocks.len(), edges.iter().map(|&(from, to)| (to, from)));

        let entry = Block::new(0);
        let mut seen = EntityVec::default();
        seen.reset(function.blocks.len(), false);
        seen[entry] = true;
        let mut path = vec![(entry, flow.successors[entry].iter())];
        while let Some((block, untried)) = path.last_mut() {
            // Last first, so that the order follows that of the blocks where it can.
            if let Some(&next) = untried.rfind(|&&next| !seen[next]) {
                seen[next] = true;
                path.push((next, flow.successors[next].iter()));
            } else {
                flow.order.push(*block);
                path.pop();
            }
        }
        flow.order.reverse();
        flow
    }
}
