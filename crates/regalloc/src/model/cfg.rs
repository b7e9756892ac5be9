//! The control-cfg graph, with repeated edges merged.

use crate::entity::{Entity, EntityVec, Lists};
use crate::{Block, Function};

#[derive(Default)]
pub(crate) struct Cfg {
    pub successors: Lists<Block, Block>,
    pub predecessors: Lists<Block, Block>,
    /// The reachable blocks in reverse postorder: each follows its predecessors, but for those that loop back.
    pub reverse_postorder: Vec<Block>,
    pub is_reachable: EntityVec<Block, bool>,
}

impl Cfg {
    /// The function must have a block, and no edge to a foreign one.
    pub fn new(function: &Function) -> Self {
        let mut edges = Vec::with_capacity(2 * function.blocks.len());
        for from in function.blocks() {
            let start = edges.len();
            edges.extend(function.successors(from).iter().map(|&to| (from, to)));
            edges[start..].sort_unstable();
        }
        edges.dedup();
        let mut cfg = Self::default();
        cfg.successors.group(function.blocks.len(), edges.iter().copied());
        cfg.predecessors.group(function.blocks.len(), edges.iter().map(|&(from, to)| (to, from)));

        let entry = Block::new(0);
        let mut seen = EntityVec::filled(function.blocks.len(), false);
        seen[entry] = true;
        cfg.reverse_postorder.reserve(function.blocks.len());
        let mut path = Vec::with_capacity(function.blocks.len());
        path.push((entry, cfg.successors[entry].iter()));
        while let Some((block, untried)) = path.last_mut() {
            // Last first, so that the order follows that of the blocks where it can.
            if let Some(&next) = untried.rfind(|&&next| !seen[next]) {
                seen[next] = true;
                path.push((next, cfg.successors[next].iter()));
            } else {
                cfg.reverse_postorder.push(*block);
                path.pop();
            }
        }
        cfg.reverse_postorder.reverse();
        cfg.is_reachable = seen;
        cfg
    }
}
