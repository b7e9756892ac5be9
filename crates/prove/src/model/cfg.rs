//! The basic blocks of one body in program order, with their edges, regions and loops.
//!
//! The *region* of a block is the longest run of blocks that starts with it and that control can enter
//! nowhere else. A block dominates its region, and regions nest. That is all the dominance that the proof
//! uses: one comparison tests it, and no dominator tree is built.
//!
//! ```text
//! 0  if  1  else  2  end  3  br_if  4        regions: 0 is 0..5, 1 is 1..2, 2 is 2..3, 3 is 3..5, 4 is 4..5
//! ```
//!
//! Building costs O(1) for each edge, amortised, and a query O(log n).

use super::id;
use std::ops::Range;

id! {
    /// A basic block. The entry is 0.
    BlockId
}

id! {
    /// A loop. The function itself is 0.
    LoopId
}

impl BlockId {
    pub const ENTRY: Self = Self(0);
    /// Comes after every block.
    pub const END: Self = Self(u32::MAX);
}

/// Which way out of its block an edge takes: the rank in the body of its taken branch, table entry,
/// exception or clause.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Port(pub u32);

impl Port {
    /// Falls through, or jumps whatever happens. A block has at most one such edge.
    pub const ONWARD: Self = Self(0);
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Edge {
    pub from: BlockId,
    pub port: Port,
    /// Where the values that it carries start in `Trace::carried`.
    pub carried: u32,
}

#[derive(Clone, Default)]
struct Block {
    edges: Range<u32>,
    /// The nearest earlier block whose region holds this one.
    parent: BlockId,
    in_loop: LoopId,
}

#[derive(Clone, Copy)]
struct Loop {
    header: BlockId,
    last: BlockId,
    outer: LoopId,
    outermost: LoopId,
}

/// A shortcut along a chain, 2^k - 1 links long, chosen so that a search takes O(log n) steps.
#[derive(Clone, Copy, Default)]
struct JumpPointer {
    target: u32,
    depth: u32,
}

impl JumpPointer {
    /// For a node whose next link is `next`.
    #[inline]
    fn before(next: u32, pointers: &[Self]) -> Self {
        let one = pointers[next as usize];
        let two = pointers[one.target as usize];
        let is_even = one.depth + pointers[two.target as usize].depth == 2 * two.depth;
        Self { target: if is_even { two.target } else { next }, depth: one.depth + 1 }
    }
}

#[derive(Default)]
pub(crate) struct Cfg {
    blocks: Vec<Block>,
    /// The first block past each region, or [`BlockId::END`].
    region_ends: Vec<BlockId>,
    edges: Vec<Edge>,
    loops: Vec<Loop>,
    open_loop: LoopId,
    open_header: BlockId,
    /// Along `region_ends`, and outwards through `loops`.
    region_jumps: Vec<JumpPointer>,
    loop_jumps: Vec<JumpPointer>,
}

impl Cfg {
    pub fn reset(&mut self) {
        self.edges.clear();
        self.blocks.clear();
        self.blocks.push(Block::default());
        self.region_ends.clear();
        self.region_ends.push(BlockId::END);
        self.loops.clear();
        self.loops.push(Loop {
            header: BlockId::ENTRY,
            last: BlockId::END,
            outer: LoopId(0),
            outermost: LoopId(0),
        });
        self.loop_jumps.clear();
        self.loop_jumps.push(JumpPointer::default());
        (self.open_loop, self.open_header) = Default::default();
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.blocks.len()
    }

    #[inline]
    pub fn current(&self) -> BlockId {
        BlockId(self.blocks.len() as u32 - 1)
    }

    /// Starts a block whose one edge falls through from the current block.
    #[inline]
    pub fn start_next(&mut self, carried: u32) {
        let (from, first) = (self.current(), self.edges.len() as u32);
        self.edges.push(Edge { from, port: Port::ONWARD, carried });
        self.blocks.push(Block { edges: first..first + 1, parent: from, in_loop: self.open_loop });
        self.region_ends.push(BlockId::END);
    }

    /// Starts a block with these edges, given latest first. It ends each region that one of them jumps into.
    #[inline]
    pub fn start(&mut self, edges: impl Iterator<Item = Edge>) {
        let (edges, new) = (self.add_edges(edges), BlockId(self.blocks.len() as u32));
        let mut parent = self.current();
        for edge in &self.edges[edges.start as usize..] {
            while parent > edge.from {
                self.region_ends[parent.index()] = new;
                parent = self.blocks[parent.index()].parent;
            }
        }
        self.blocks.push(Block { edges, parent, in_loop: self.open_loop });
        self.region_ends.push(BlockId::END);
    }

    #[inline]
    fn add_edges(&mut self, latest_first: impl Iterator<Item = Edge>) -> Range<u32> {
        let first = self.edges.len();
        latest_first.for_each(|edge| self.edges.push(edge));
        self.edges[first..].reverse();
        first as u32..self.edges.len() as u32
    }

    /// Makes the next block the header of a loop.
    pub fn enter_loop(&mut self) {
        self.loop_jumps.push(JumpPointer::before(self.open_loop.0, &self.loop_jumps));
        self.open_header = BlockId(self.blocks.len() as u32);
        let outer = std::mem::replace(&mut self.open_loop, LoopId(self.loops.len() as u32));
        let outermost = if outer == LoopId(0) { self.open_loop } else { self.loops[outer.index()].outermost };
        self.loops.push(Loop { header: self.open_header, last: BlockId::END, outer, outermost });
    }

    /// Ends the innermost loop, and gives its header all its edges, latest first. Returns how many.
    pub fn leave_loop(&mut self, edges: impl Iterator<Item = Edge>) -> usize {
        let (edges, last) = (self.add_edges(edges), self.current());
        self.blocks[self.open_header.index()].edges = edges.clone();
        self.loops[self.open_loop.index()].last = last;
        self.open_loop = self.loops[self.open_loop.index()].outer;
        self.open_header = self.loops[self.open_loop.index()].header;
        edges.len()
    }

    /// The header of the innermost open loop, or else the entry.
    #[inline]
    pub fn open_header(&self) -> BlockId {
        self.open_header
    }

    /// Whether every way to the current block comes from `earlier` by way of the blocks between them alone.
    #[inline]
    pub fn leads_here(&self, earlier: BlockId) -> bool {
        earlier >= self.open_header && self.region_ends[earlier.index()] == BlockId::END
    }

    /// Prepares a finished graph for [`Cfg::region_after`].
    pub fn index_regions(&mut self) {
        self.region_jumps.clear();
        self.region_jumps.resize(self.blocks.len(), JumpPointer::default());
        for (block, &end) in self.region_ends.iter().enumerate().rev() {
            self.region_jumps[block] = match end {
                BlockId::END => JumpPointer { target: block as u32, depth: 0 },
                _ => JumpPointer::before(end.0, &self.region_jumps),
            };
        }
    }

    /// The first edge comes from an earlier block.
    #[inline]
    pub fn edges(&self, block: BlockId) -> &[Edge] {
        let edges = &self.blocks[block.index()].edges;
        &self.edges[edges.start as usize..edges.end as usize]
    }

    #[inline]
    pub fn region_end(&self, block: BlockId) -> BlockId {
        self.region_ends[block.index()]
    }

    #[inline]
    pub fn are_in_one_loop(&self, a: BlockId, b: BlockId) -> bool {
        self.blocks[a.index()].in_loop == self.blocks[b.index()].in_loop
    }

    /// The first block from `earlier` on whose region holds `block`.
    #[inline]
    pub fn region_after(&self, mut earlier: BlockId, block: BlockId) -> BlockId {
        while self.region_end(earlier) <= block {
            let far = BlockId(self.region_jumps[earlier.index()].target);
            earlier = if self.region_end(far) <= block { far } else { self.region_end(earlier) };
        }
        earlier
    }

    /// The header of the innermost loop that holds both blocks, or else the entry.
    #[inline]
    pub fn shared_header(&self, block: BlockId, later: BlockId) -> BlockId {
        let mut id = self.blocks[block.index()].in_loop;
        while self.loops[id.index()].last < later {
            let far = LoopId(self.loop_jumps[id.index()].target);
            id = if self.loops[far.index()].last < later { far } else { self.loops[id.index()].outer };
        }
        self.loops[id.index()].header
    }

    /// The header of the outermost loop around a block, or else the entry.
    pub fn outermost_header(&self, block: BlockId) -> BlockId {
        let innermost = self.loops[self.blocks[block.index()].in_loop.index()];
        self.loops[innermost.outermost.index()].header
    }

    /// A dominator of `join`, and the blocks that control may pass on its way from there to `join`.
    pub fn approach(&self, join: BlockId) -> (BlockId, Range<BlockId>) {
        let Block { parent, in_loop, .. } = self.blocks[join.index()];
        let Loop { header, last, .. } = self.loops[in_loop.index()];
        (parent, BlockId(parent.0 + 1)..if header == join { BlockId(last.0 + 1) } else { join })
    }
}
