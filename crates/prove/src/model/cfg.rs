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
    /// Where the values that it carries start in `Trace::edge_arguments`.
    pub first_argument: u32,
}

#[derive(Clone)]
struct Block {
    edges: Range<u32>,
    /// The nearest earlier block whose region holds this one.
    parent: BlockId,
    /// The first block past its region, or [`BlockId::END`].
    region_end: BlockId,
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
    current: BlockId,
    edges: Vec<Edge>,
    loops: Vec<Loop>,
    open_loop: LoopId,
    open_header: BlockId,
    /// From each block to the end of its region, and outwards through `loops`.
    region_jumps: Vec<JumpPointer>,
    loop_jumps: Vec<JumpPointer>,
}

impl Cfg {
    pub fn reset(&mut self) {
        self.edges.clear();
        self.blocks.clear();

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
        self.push_block(0..0, BlockId::ENTRY);
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.blocks.len()
    }

    #[inline]
    pub fn current(&self) -> BlockId {
        self.current
    }

    #[inline(always)]
    fn push_block(&mut self, edges: Range<u32>, parent: BlockId) {
        self.current = BlockId(self.blocks.len() as u32);
        self.blocks.push(Block { edges, parent, region_end: BlockId::END, in_loop: self.open_loop });
    }

    /// Starts a block that control enters only by falling through from the current one.
    #[inline(always)]
    pub fn start_next(&mut self) {
        self.push_block(0..0, self.current);
    }

    /// Starts a block with these edges, given latest first. It ends each region that one of them jumps into.
    #[inline(always)]
    pub fn start(&mut self, edges: impl Iterator<Item = Edge>) {
        let (edges, earliest) = self.add_edges(edges);
        let (mut parent, new) = (self.current, BlockId(self.blocks.len() as u32));
        while parent > earliest {
            let block = &mut self.blocks[parent.index()];
            (block.region_end, parent) = (new, block.parent);
        }
        self.push_block(edges, parent);
    }

    /// Also returns the earliest block that one comes from.
    #[inline(always)]
    fn add_edges(&mut self, edges: impl Iterator<Item = Edge>) -> (Range<u32>, BlockId) {
        let (first, mut earliest) = (self.edges.len() as u32, BlockId::END);
        for edge in edges {
            self.edges.push(edge);
            earliest = earliest.min(edge.from);
        }
        (first..self.edges.len() as u32, earliest)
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
        let (edges, last) = (self.add_edges(edges).0, self.current);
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
        earlier >= self.open_header && self.region_end(earlier) == BlockId::END
    }

    /// Prepares a finished graph for [`Cfg::region_after`].
    pub fn index_regions(&mut self) {
        self.region_jumps.clear();
        self.region_jumps.resize(self.blocks.len(), JumpPointer::default());
        for (block, &Block { region_end: end, .. }) in self.blocks.iter().enumerate().rev() {
            self.region_jumps[block] = match end {
                BlockId::END => JumpPointer { target: block as u32, depth: 0 },
                _ => JumpPointer::before(end.0, &self.region_jumps),
            };
        }
    }

    /// Latest first. There are none if the block only continues the one before it, or is the entry.
    #[inline]
    pub fn edges(&self, block: BlockId) -> &[Edge] {
        let edges = &self.blocks[block.index()].edges;
        &self.edges[edges.start as usize..edges.end as usize]
    }

    /// A block with an edge to `block` that comes before it.
    #[inline]
    pub fn earliest_source(&self, block: BlockId) -> BlockId {
        self.edges(block).last().map_or(BlockId(block.0 - 1), |edge| edge.from)
    }

    /// The nearest earlier block whose region holds `block`.
    #[inline]
    pub fn parent(&self, block: BlockId) -> BlockId {
        self.blocks[block.index()].parent
    }

    #[inline]
    pub fn region_end(&self, block: BlockId) -> BlockId {
        self.blocks[block.index()].region_end
    }

    #[inline]
    pub fn are_in_one_loop(&self, a: BlockId, b: BlockId) -> bool {
        self.blocks[a.index()].in_loop == self.blocks[b.index()].in_loop
    }

    /// The first block from `earlier` on whose region holds `block`.
    ///
    /// Those whose regions hold it are itself and its chain of parents, so the search goes from both ends. The cases
    /// of a long switch are many regions in a row, each with few parents.
    #[inline]
    pub fn region_after(&self, mut earlier: BlockId, block: BlockId) -> BlockId {
        let mut holder = block;
        while self.region_end(earlier) <= block {
            let parent = self.parent(holder);
            if parent <= earlier {
                return holder;
            }
            holder = parent;
            let far = BlockId(self.region_jumps[earlier.index()].target);
            earlier = if self.region_end(far) <= block { far } else { self.region_end(earlier) };
        }
        earlier
    }

    /// The header of the innermost loop that holds `block` and `later`, if that comes after `earlier`.
    #[inline(always)]
    pub fn shared_header(&self, block: BlockId, later: BlockId, earlier: BlockId) -> Option<BlockId> {
        let mut id = self.blocks[block.index()].in_loop;
        loop {
            let Loop { header, last, outer, .. } = self.loops[id.index()];
            if header <= earlier {
                return None;
            } else if last >= later {
                return Some(header);
            }
            let far = LoopId(self.loop_jumps[id.index()].target);
            id = if self.loops[far.index()].last < later { far } else { outer };
        }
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
