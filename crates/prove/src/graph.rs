//! The blocks of one body, in program order, with their edges, dominators and loops.

use std::ops::Range;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct BlockId(pub u32);

/// Which way out of its block an edge takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Port {
    /// Falls through, or jumps whatever happens. A block has at most one such edge.
    Onward,
    /// The taken branch, table entry, exception or clause of this rank in the body.
    Taken(u32),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Edge {
    pub from: BlockId,
    pub port: Port,
}

/// A place in a tree whose parents come before their children.
#[derive(Clone, Copy, Default)]
struct Rung {
    parent: u32,
    /// An ancestor 2^k - 1 levels up, chosen so that a search takes O(log depth) steps.
    skip: u32,
    depth: u32,
}

#[derive(Default)]
struct Tree(Vec<Rung>);

impl Tree {
    #[inline]
    fn at(&self, node: u32) -> Rung {
        self.0[node as usize]
    }

    #[inline]
    fn grow(&mut self, parent: u32) {
        let one = self.at(parent);
        let two = self.at(one.skip);
        let skip = if one.depth + self.at(two.skip).depth == 2 * two.depth { two.skip } else { parent };
        self.0.push(Rung { parent, skip, depth: one.depth + 1 });
    }

    /// Climbs from `node` to the last ancestor before the first that is `too_high`. The root must be.
    #[inline]
    fn climb(&self, mut node: u32, too_high: impl Fn(u32) -> bool) -> u32 {
        while !too_high(self.at(node).parent) {
            let rung = self.at(node);
            node = if too_high(rung.skip) { rung.parent } else { rung.skip };
        }
        node
    }

    /// The lowest common ancestor: the later node climbs to the earlier one's place until they meet.
    #[inline]
    fn meet(&self, mut a: u32, mut b: u32) -> u32 {
        while a != b {
            let (early, late) = (a.min(b), a.max(b));
            (a, b) = (early, self.at(self.climb(late, |ancestor| ancestor <= early)).parent);
        }
        a
    }
}

#[derive(Clone, Default)]
struct Block {
    edges: Range<u32>,
    in_loop: u32,
    offset: u32,
}

#[derive(Default)]
pub(super) struct Graph {
    blocks: Vec<Block>,
    edges: Vec<Edge>,
    dominators: Tree,
    /// The first and last block of each loop. The function is the root of their nest.
    loops: Vec<(BlockId, BlockId)>,
    nest: Tree,
    open_loop: u32,
}

impl Graph {
    pub fn reset(&mut self) {
        self.edges.clear();
        self.blocks.clear();
        self.blocks.push(Block::default());
        self.loops.clear();
        self.loops.push((BlockId(0), BlockId(u32::MAX)));
        for tree in [&mut self.dominators, &mut self.nest] {
            tree.0.clear();
            tree.0.push(Rung::default());
        }
        self.open_loop = 0;
    }

    pub fn len(&self) -> usize {
        self.blocks.len()
    }

    #[inline]
    pub fn current(&self) -> BlockId {
        BlockId(self.blocks.len() as u32 - 1)
    }

    #[inline]
    pub fn edges(&self, block: BlockId) -> &[Edge] {
        let edges = &self.blocks[block.0 as usize].edges;
        &self.edges[edges.start as usize..edges.end as usize]
    }

    /// Whether the one way into `block` is from `before`.
    #[inline]
    pub fn only_follows(&self, block: BlockId, before: BlockId) -> bool {
        matches!(self.edges(block), [only] if only.from == before)
    }

    pub fn offset(&self, block: BlockId) -> u32 {
        self.blocks[block.0 as usize].offset
    }

    /// Starts a block. All its edges must come from earlier ones, but those that close a loop.
    #[inline]
    pub fn start(&mut self, edges: impl Iterator<Item = Edge>, offset: u32) {
        let first = self.edges.len();
        self.edges.extend(edges);
        let sources = self.edges[first..].iter().map(|edge| edge.from.0);
        let dominator = sources.reduce(|a, b| self.dominators.meet(a, b)).unwrap_or(0);
        self.dominators.grow(dominator);
        self.blocks.push(Block {
            edges: first as u32..self.edges.len() as u32,
            in_loop: self.open_loop,
            offset,
        });
    }

    /// Makes the next block the header of a loop.
    pub fn enter_loop(&mut self) {
        self.nest.grow(self.open_loop);
        self.open_loop = self.loops.len() as u32;
        self.loops.push((BlockId(self.blocks.len() as u32), BlockId(u32::MAX)));
    }

    /// Ends the innermost loop, and gives its header all its edges.
    pub fn leave_loop(&mut self, edges: impl Iterator<Item = Edge>) {
        let (header, first) = (self.open_header(), self.edges.len() as u32);
        self.edges.extend(edges);
        self.blocks[header.0 as usize].edges = first..self.edges.len() as u32;
        self.loops[self.open_loop as usize].1 = self.current();
        self.open_loop = self.nest.at(self.open_loop).parent;
    }

    /// Of the innermost open loop, or else the entry.
    pub fn open_header(&self) -> BlockId {
        self.loops[self.open_loop as usize].0
    }

    /// The header of the innermost loop that holds both blocks, or else the entry.
    #[inline]
    pub fn shared_header(&self, block: BlockId, later: BlockId) -> BlockId {
        let holds_later = |index: u32| self.loops[index as usize].1 >= later;
        let inner = self.blocks[block.0 as usize].in_loop;
        let shared =
            if holds_later(inner) { inner } else { self.nest.at(self.nest.climb(inner, holds_later)).parent };
        self.loops[shared as usize].0
    }

    /// The first dominator of `block` that comes after `earlier`, and that one's own dominator.
    #[inline]
    pub fn dominators_around(&self, block: BlockId, earlier: BlockId) -> (BlockId, BlockId) {
        let after = self.dominators.climb(block.0, |dominator| dominator <= earlier.0);
        (BlockId(after), BlockId(self.dominators.at(after).parent))
    }
}
