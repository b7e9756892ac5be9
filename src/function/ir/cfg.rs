//! The basic blocks of a function, their dominators, and the loops around them.
//!
//! Blocks are numbered in program order, and every edge goes forward or to the header of a loop around
//! it. So a block's dominator is known as soon as the block starts.

use super::tree::AncestorTree;
use std::ops::Range;
use wasm_regcompact_regalloc::entity::{Entity, EntityVec, entity};

entity! {
    /// A basic block. The entry is the first.
    pub struct BlockId
}
entity! {
    /// A loop that something branches back to. The first id is the root of the loop tree, and no loop.
    pub struct LoopId
}
entity! {
    struct LinkId
}

/// A list of edges whose target block has not started yet.
#[derive(Clone, Copy, Default)]
pub struct PendingEdges(Option<LinkId>);

impl PendingEdges {
    pub fn is_empty(self) -> bool {
        self.0.is_none()
    }
}

#[derive(Clone)]
struct Block {
    edges: Range<u32>,
    innermost_loop: LoopId,
}

#[derive(Clone, Copy)]
pub struct Loop {
    pub header: BlockId,
    pub last: BlockId,
}

#[derive(Default)]
pub struct Cfg {
    blocks: EntityVec<BlockId, Block>,
    /// An edge is known by the block that it leaves.
    edges: Vec<BlockId>,
    pub dominators: AncestorTree<BlockId>,
    pub loops: EntityVec<LoopId, Loop>,
    loop_tree: AncestorTree<LoopId>,
    open_loop: Option<LoopId>,
    links: EntityVec<LinkId, (BlockId, PendingEdges)>,
}

impl Cfg {
    pub fn reset(&mut self) {
        self.blocks.reset(1, Block { edges: 0..0, innermost_loop: LoopId::new(0) });
        self.loops.reset(1, Loop { header: BlockId::new(0), last: BlockId::end() });
        self.edges.clear();
        self.links.clear();
        self.dominators.reset();
        self.loop_tree.reset();
        self.open_loop = None;
    }

    pub fn block_count(&self) -> usize {
        self.blocks.len()
    }

    /// The block that started last.
    #[inline]
    pub fn current(&self) -> BlockId {
        BlockId::new(self.blocks.len() - 1)
    }

    /// The sources of the edges into `block`, in program order. A loop header's first edge is the one that enters the loop.
    #[inline]
    pub fn edges_into(&self, block: BlockId) -> &[BlockId] {
        let edges = &self.blocks[block].edges;
        &self.edges[edges.start as usize..edges.end as usize]
    }

    /// The header of the innermost loop around `block` that reaches as far as `later`.
    #[inline]
    pub fn header_of_loop_spanning(&self, block: BlockId, later: BlockId) -> BlockId {
        let ends_early = |id: LoopId| self.loops[id].last < later;
        let mut id = self.blocks[block].innermost_loop;
        if ends_early(id) {
            id = self.loop_tree.parent(self.loop_tree.highest(id, ends_early));
        }
        self.loops[id].header
    }

    pub fn dominates(&self, a: BlockId, b: BlockId) -> bool {
        self.dominators.common(a, b) == a
    }

    /// The outermost loop around `block` that starts after `earlier`.
    pub fn outermost_loop_after(&self, earlier: BlockId, block: BlockId) -> Option<Loop> {
        let (id, is_later) =
            (self.blocks[block].innermost_loop, |id: LoopId| self.loops[id].header > earlier);
        is_later(id).then(|| self.loops[self.loop_tree.highest(id, is_later)])
    }

    pub fn outermost_loop(&self, block: BlockId) -> Option<Loop> {
        self.outermost_loop_after(BlockId::new(0), block)
    }

    /// Adds an edge from the current block to `pending`, unless it has that edge already.
    #[inline]
    pub fn add_edge(&mut self, pending: &mut PendingEdges) {
        let from = self.current();
        if pending.0.is_none_or(|link| self.links[link].0 != from) {
            *pending = PendingEdges(Some(self.links.push((from, *pending))));
        }
    }

    /// Takes back the edge that was added last.
    pub fn retract(&self, pending: &mut PendingEdges) {
        *pending = pending.0.map_or(PendingEdges::default(), |link| self.links[link].1);
    }

    /// Starts a block that only `from` leads to.
    #[inline]
    pub fn start_after(&mut self, from: BlockId) -> BlockId {
        self.edges.push(from);
        self.start(self.edges.len() - 1, from)
    }

    /// Starts the block that `pending` leads to. It must have an edge.
    pub fn start_join(&mut self, pending: PendingEdges) -> BlockId {
        let first = self.edges.len();
        self.append(pending);
        let sources = self.edges[first..].iter().copied();
        let dominator = sources.reduce(|a, b| self.dominators.common(a, b));
        self.start(first, dominator.unwrap_or(self.current()))
    }

    pub fn open_loop(&mut self) {
        let header = self.blocks.next_key();
        self.loop_tree.add(self.open_loop.unwrap_or(LoopId::new(0)));
        self.open_loop = Some(self.loops.push(Loop { header, last: header }));
        self.start_after(self.current());
    }

    pub fn close_loop(&mut self, back_edges: PendingEdges) {
        let Some(id) = self.open_loop else { return };
        self.loops[id].last = self.current();
        let (header, first) = (self.loops[id].header, self.edges.len());
        self.edges.push(self.edges_into(header)[0]);
        self.append(back_edges);
        self.blocks[header].edges = first as u32..self.edges.len() as u32;
        self.open_loop = Some(self.loop_tree.parent(id));
    }

    fn append(&mut self, mut pending: PendingEdges) {
        let first = self.edges.len();
        while let Some(link) = pending.0 {
            self.edges.push(self.links[link].0);
            pending = self.links[link].1;
        }
        self.edges[first..].reverse();
    }

    #[inline]
    fn start(&mut self, first_edge: usize, dominator: BlockId) -> BlockId {
        self.dominators.add(dominator);
        let innermost_loop = self.open_loop.unwrap_or(LoopId::new(0));
        self.blocks.push(Block { edges: first_edge as u32..self.edges.len() as u32, innermost_loop })
    }
}
