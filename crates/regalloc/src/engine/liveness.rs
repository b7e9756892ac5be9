//! Finds where each variable holds a value that may still be read.
//!
//! ```text
//! 0 start   1 write a   2 write b   3 read a   4 read b        a: 1..3   b: 2..4
//! ```
//!
//! A variable that is written before it is read in each block needs no dataflow. The others go through
//! it 64 at a time, each batch over just the blocks that it reaches, so memory is linear and time is
//! blocks × variables / 64 at worst. Past a step budget, a batch is taken to be live from its first access
//! to its last and round every loop that this touches, which is coarser but never too short.

use super::problem::{BlockId, Point, Problem, Var, set_bits};
use crate::entity::{Entity, EntityVec, Lists, entity, push_if};
use std::hint::select_unpredictable;

const BATCH: usize = u64::BITS as usize;
const STEPS_PER_POINT: u64 = 48;
const FREE_STEPS: u64 = 50_000;

entity! {
    /// Up to 64 variables that share one round of dataflow.
    struct Batch
}

/// The variable is live after each point of `start..end`. A write that nothing reads has one point.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LiveRange {
    pub start: Point,
    pub end: Point,
}

impl LiveRange {
    /// Takes in a range that starts no earlier, if the two overlap or touch.
    fn absorb(&mut self, next: Self) -> bool {
        let touches = next.start <= self.end;
        if touches {
            self.end = self.end.max(next.end);
        }
        touches
    }
}

/// What the pass over the accesses has seen of a variable.
#[derive(Clone, Copy, Default)]
struct Seen {
    /// Its rank among the variables that some block reads without writing them first.
    rank: Option<u32>,
    /// While walking backward: the end of the range that is open.
    open_until: Option<Point>,
    has_extra_range: bool,
}

#[derive(Clone, Copy)]
struct BatchAccess {
    point: Point,
    block: BlockId,
    bit: u8,
    is_write: bool,
}

/// One bit for each variable of the batch.
#[derive(Clone, Copy, Default)]
struct BlockBits {
    written: u64,
    live_in: u64,
    live_out: u64,
}

#[derive(Default)]
pub struct Liveness {
    ranges: Lists<Var, LiveRange>,
    /// The step budget ran out, so some ranges are longer than they need be.
    pub coarse: bool,
    /// Replaces the step budget, for a client that needs the ranges exact: they are coarse only if there are more
    /// than this many pairs of a block and a variable that is live into it.
    pub most_live_ins: Option<u64>,
    pub steps: u64,

    seen: EntityVec<Var, Seen>,
    /// The accesses of each batch, last first. Those past this problem's batches keep their allocations.
    batches: EntityVec<Batch, Vec<BatchAccess>>,
    /// The edges into each block.
    edges: Lists<BlockId, (BlockId, BlockId)>,
    bits: EntityVec<BlockId, BlockBits>,
    /// Each variable's ranges, last first.
    found: Vec<(Var, LiveRange)>,
    extended: Vec<(Var, LiveRange)>,
    /// The stretches of code that backward edges span, merged and in order.
    loops: Vec<LiveRange>,
}

impl Liveness {
    pub fn compute(&mut self, problem: &Problem) {
        self.coarse = false;
        self.steps = (problem.accesses.len() + problem.edges.len()) as u64;
        self.found.clear();
        self.rank_crossing_variables(problem);
        self.walk_within_blocks(problem);
        if !problem.crossing.is_empty() {
            self.walk_across_blocks(problem);
        }
        if !problem.extra_ranges.is_empty() {
            self.add_extra_ranges(problem);
        }
        self.ranges.group(problem.variables.len(), self.found.iter().rev().copied());
    }

    /// In order, and apart from one another.
    #[inline]
    pub fn ranges(&self, var: Var) -> &[LiveRange] {
        &self.ranges[var]
    }

    fn add_extra_ranges(&mut self, problem: &Problem) {
        problem.extra_ranges.iter().for_each(|&(var, _)| self.seen[var].has_extra_range = true);
        self.extended.clone_from(&problem.extra_ranges);
        self.extended.extend(self.found.extract_if(.., |&mut (var, _)| self.seen[var].has_extra_range));
        self.extended.sort_unstable_by_key(|&(var, range)| (var, range.start));
        self.extended.dedup_by(|next, kept| next.0 == kept.0 && kept.1.absorb(next.1));
        self.found.extend(self.extended.iter().rev());
    }

    fn rank_crossing_variables(&mut self, problem: &Problem) {
        self.seen.reset(problem.variables.len(), Seen::default());
        problem.crossing.iter().zip(0..).for_each(|(&var, rank)| self.seen[var].rank = Some(rank));
    }

    /// Finishes the variables that cross no block, and sets the accesses of the others aside, last first.
    #[inline(never)]
    fn walk_within_blocks(&mut self, problem: &Problem) {
        for batch in (0..problem.crossing.len().div_ceil(BATCH)).map(Batch::new) {
            if batch == self.batches.next_key() {
                self.batches.push(Vec::new());
            }
            self.batches[batch].clear();
        }
        let mut blocks = problem.block_starts.keys().rev();
        let Some(mut block) = blocks.next() else { return };
        for (point, access) in problem.accesses.iter().rev() {
            let Some((var, is_write)) = access.of_variable() else {
                block = blocks.next().unwrap_or(block);
                continue;
            };
            let seen = &mut self.seen[var];
            if let Some(rank) = seen.rank.map(|rank| rank as usize) {
                let access = BatchAccess { point, block, bit: (rank % BATCH) as u8, is_write };
                self.batches[Batch::new(rank / BATCH)].push(access);
            } else {
                let end = seen.open_until.unwrap_or(after(point));
                push_if(&mut self.found, is_write, (var, LiveRange { start: point, end }));
                seen.open_until = select_unpredictable(is_write, None, seen.open_until.or(Some(point)));
            }
        }
    }

    fn walk_across_blocks(&mut self, problem: &Problem) {
        let (blocks, batches) = (problem.block_starts.len(), problem.crossing.len().div_ceil(BATCH));
        self.edges.group(blocks, problem.edges.iter().map(|&edge| (edge.1, edge)));
        self.bits.reset(blocks, BlockBits::default());
        let mut live_ins = 0;
        let budget =
            if self.most_live_ins.is_some() { u64::MAX } else { FREE_STEPS + self.steps * STEPS_PER_POINT };
        for batch in (0..batches).map(Batch::new) {
            if !self.coarse {
                if let Some(blocks @ (first, last)) = self.solve(batch, budget)
                    && self.most_live_ins.is_none_or(|most| {
                        let solved = &self.bits.values()[first..=last];
                        live_ins +=
                            solved.iter().map(|bits| u64::from(bits.live_in.count_ones())).sum::<u64>();
                        live_ins <= most
                    })
                {
                    self.collect_ranges(problem, batch, blocks);
                    continue;
                }
                self.coarse = true;
                self.find_loops(problem);
            }
            self.collect_hulls(problem, batch);
        }
    }

    /// Fills `bits`, and returns the first and last block with any set. None if the budget runs out.
    #[inline(never)]
    fn solve(&mut self, batch: Batch, budget: u64) -> Option<(usize, usize)> {
        let accesses = &self.batches[batch];
        for access in accesses {
            let (bits, bit) = (&mut self.bits[access.block], 1 << access.bit);
            let written = u64::from(access.is_write) << access.bit;
            bits.written |= written;
            bits.live_in = (bits.live_in | bit) & !written;
        }
        let (mut first, mut last) = (accesses.last()?.block, accesses.first()?.block);
        // The first and last block whose `live_in` has grown since its predecessors were told. A sweep takes every
        // edge between them, which is quicker than to find those that matter.
        let mut grown = Some((first, last));
        while let Some((mut lowest, highest)) = grown.take() {
            for &(from, to) in self.edges.up_to(highest).iter().rev() {
                if to < lowest {
                    break;
                }
                self.steps += 1;
                let live_in = self.bits[to].live_in;
                let bits = &mut self.bits[from];
                let gained = live_in & !bits.written & !bits.live_in;
                bits.live_out |= live_in;
                bits.live_in |= gained;
                first = select_unpredictable(live_in != 0, first.min(from), first);
                last = select_unpredictable(live_in != 0, last.max(from), last);
                lowest = select_unpredictable(gained != 0, lowest.min(from), lowest);
                if (from >= to) & (gained != 0) {
                    grown = Some(grown.map_or((from, from), |(low, high)| (from.min(low), from.max(high))));
                }
            }
            if self.steps > budget {
                return None;
            }
        }
        // Collecting the ranges visits each block.
        self.steps += (last.index() + 1 - first.index()) as u64;
        Some((first.index(), last.index()))
    }

    /// Turns `bits` into ranges, and clears it. Bits that two neighbouring blocks agree on cost nothing.
    #[inline(never)]
    fn collect_ranges(&mut self, problem: &Problem, batch: Batch, (first, last): (usize, usize)) {
        let vars = &problem.crossing[batch.index() * BATCH..];
        let mut accesses = &self.batches[batch][..];
        let mut open_until = [Point::new(0); BATCH];
        let mut live = 0u64;
        let mut boundary = problem.block_end(BlockId::new(last));
        for block in (first..last + 1).rev().map(BlockId::new) {
            let live_out = std::mem::take(&mut self.bits[block]).live_out;
            for bit in set_bits(live ^ live_out) {
                if live_out >> bit & 1 == 1 {
                    open_until[bit] = boundary;
                } else {
                    self.found.push((vars[bit], LiveRange { start: boundary, end: open_until[bit] }));
                    self.steps += 1;
                }
            }
            live = live_out;
            while let [access, earlier @ ..] = accesses
                && access.block == block
            {
                accesses = earlier;
                let bit = usize::from(access.bit) % BATCH;
                let was_live = live >> bit & 1 == 1;
                let end = select_unpredictable(was_live, open_until[bit], after(access.point));
                push_if(
                    &mut self.found,
                    access.is_write,
                    (vars[bit], LiveRange { start: access.point, end }),
                );
                open_until[bit] = select_unpredictable(was_live, open_until[bit], access.point);
                live = (live | 1 << bit) ^ u64::from(access.is_write) << bit;
            }
            boundary = problem.block_starts[block];
        }
        let from_entry =
            set_bits(live).map(|bit| (vars[bit], LiveRange { start: boundary, end: open_until[bit] }));
        self.found.extend(from_entry);
    }

    fn find_loops(&mut self, problem: &Problem) {
        self.loops.clear();
        let backward = problem.edges.iter().filter(|(from, to)| to <= from);
        self.loops.extend(
            backward.map(|&(from, to)| LiveRange {
                start: problem.block_starts[to],
                end: problem.block_end(from),
            }),
        );
        self.loops.sort_unstable_by_key(|range| range.start);
        merge_sorted(&mut self.loops);
    }

    fn collect_hulls(&mut self, problem: &Problem, batch: Batch) {
        let mut hulls: [Option<LiveRange>; BATCH] = [None; BATCH];
        for access in &self.batches[batch] {
            let only = LiveRange { start: access.point, end: after(access.point) };
            hulls[usize::from(access.bit)].get_or_insert(only).start = access.point;
        }
        let loop_around = |point: Point| {
            let candidate = self.loops.get(self.loops.partition_point(|range| range.end <= point));
            candidate.filter(|range| range.start <= point)
        };
        for (&var, hull) in problem.crossing[batch.index() * BATCH..].iter().zip(hulls.into_iter().flatten())
        {
            let start = loop_around(hull.start).map_or(hull.start, |range| range.start);
            let end = loop_around(Point::new(hull.end.index() - 1)).map_or(hull.end, |range| range.end);
            self.found.push((var, LiveRange { start, end }));
        }
    }
}

fn after(point: Point) -> Point {
    Point::new(point.index() + 1)
}

/// Joins the ranges that overlap or touch, given that they are sorted by start.
pub(super) fn merge_sorted(ranges: &mut Vec<LiveRange>) {
    ranges.dedup_by(|next, kept| kept.absorb(*next));
}
