//! The control-flow graph, with repeated edges merged.

use crate::entity::{Entity, EntityVec, Lists};
use crate::{Block, Function};

#[derive(Default)]
pub(crate) struct Cfg {
    pub successors: Lists<Block, Block>,
    pub predecessors: Lists<Block, Block>,
    /// The reachable blocks in reverse postorder: each follows its predecessors, but for those that loop back.
    pub reverse_postorder: Vec<Block>,
    pub is_reachable: EntityVec<Block, bool>,
    edges: Vec<(Block, Block)>,
    /// The blocks of the depth-first search, each with the number of its successors that are left to try.
    path: Vec<(Block, usize)>,
}

impl Cfg {
    /// The function must have a block, and no edge to a foreign one.
    pub fn new(function: &Function) -> Self {
        let mut cfg = Self::default();
        cfg.compute(function);
        cfg
    }

    /// As [`new`](Self::new), in the same buffers.
    pub fn compute(&mut self, function: &Function) {
        let Self { successors, predecessors, reverse_postorder, is_reachable, edges, path } = self;
        edges.clear();
        for from in function.blocks() {
            let start = edges.len();
            edges.extend(function.successors(from).iter().map(|&to| (from, to)));
            edges[start..].sort_unstable();
        }
        edges.dedup();
        successors.group(function.blocks.len(), edges.iter().copied());
        predecessors.group(function.blocks.len(), edges.iter().map(|&(from, to)| (to, from)));

        let entry = Block::new(0);
        is_reachable.reset(function.blocks.len(), false);
        is_reachable[entry] = true;
        reverse_postorder.clear();
        path.push((entry, successors[entry].len()));
        while let Some((block, untried)) = path.last_mut() {
            // Last first, so that the order follows that of the blocks where it can.
            if let Some(position) =
                successors[*block][..*untried].iter().rposition(|&next| !is_reachable[next])
            {
                let next = successors[*block][position];
                (*untried, is_reachable[next]) = (position, true);
                path.push((next, successors[next].len()));
            } else {
                reverse_postorder.push(*block);
                path.pop();
            }
        }
        reverse_postorder.reverse();
    }
}
