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
    written_in: Option<BlockId>,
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

/// The blocks whose `live_in` has grown since it was last propagated to their predecessors.
#[derive(Default)]
struct Pending {
    words: Vec<u64>,
    /// How many are left for this sweep, and how many it has passed, which wait for the next.
    counts: [usize; 2],
}

impl Pending {
    #[inline(always)]
    fn insert_if(&mut self, condition: bool, block: BlockId, is_passed: bool) {
        let (word, bit) = (&mut self.words[block.index() / 64], u64::from(condition) << (block.index() % 64));
        self.counts[usize::from(is_passed)] += usize::from(bit & !*word != 0);
        *word |= bit;
    }

    /// Removes the last block before `end`, or else ends the sweep.
    #[inline]
    fn take_last(&mut self, end: usize) -> Option<BlockId> {
        if self.counts[0] == 0 {
            self.counts.reverse();
            return None;
        }
        let mut word = end / 64;
        let mut bits = self.words[word] & ((1 << (end % 64)) - 1);
        while bits == 0 {
            word -= 1;
            bits = self.words[word];
        }
        self.words[word] &= !(1 << bits.ilog2());
        self.counts[0] -= 1;
        Some(BlockId::new(word * 64 + bits.ilog2() as usize))
    }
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
    /// The variables that cross blocks, by rank.
    crossing: Vec<Var>,
    /// The accesses of each batch, last first. Those past this problem's batches keep their allocations.
    batches: EntityVec<Batch, Vec<BatchAccess>>,
    predecessors: Lists<BlockId, BlockId>,
    bits: EntityVec<BlockId, BlockBits>,
    pending: Pending,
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
        if !self.crossing.is_empty() {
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
        self.crossing.clear();
        let mut blocks = problem.block_starts.keys();
        let mut block = None;
        for access in problem.accesses.values() {
            let Some((var, is_write)) = access.of_variable() else {
                block = blocks.next();
                continue;
            };
            let seen = &mut self.seen[var];
            seen.written_in = select_unpredictable(is_write, block, seen.written_in);
            if (seen.written_in != block) & seen.rank.is_none() {
                seen.rank = Some(self.crossing.len() as u32);
                self.crossing.push(var);
            }
        }
    }

    /// Finishes the variables that cross no block, and sets the accesses of the others aside, last first.
    #[inline(never)]
    fn walk_within_blocks(&mut self, problem: &Problem) {
        for batch in (0..self.crossing.len().div_ceil(BATCH)).map(Batch::new) {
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
        let (blocks, batches) = (problem.block_starts.len(), self.crossing.len().div_ceil(BATCH));
        self.predecessors.group(blocks, problem.edges.iter().map(|&(from, to)| (to, from)));
        self.bits.reset(blocks, BlockBits::default());
        self.pending.words.clear();
        self.pending.words.resize(blocks / 64 + 1, 0);
        self.pending.counts = [0, 0];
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
            self.collect_hulls(batch);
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
        let (mut first, mut last) = (accesses.last()?.block.index(), accesses.first()?.block.index());
        for block in (first..last + 1).map(BlockId::new) {
            self.pending.insert_if(self.bits[block].live_in != 0, block, false);
        }
        let mut sweep_from = Some(last);
        while let Some(start) = sweep_from.take() {
            let mut end = start + 1;
            while let Some(block) = self.pending.take_last(end) {
                end = block.index();
                let live_in = self.bits[block].live_in;
                self.steps += self.predecessors[block].len() as u64;
                for &predecessor in &self.predecessors[block] {
                    let bits = &mut self.bits[predecessor];
                    let gained = live_in & !bits.written & !bits.live_in;
                    bits.live_out |= live_in;
                    bits.live_in |= gained;
                    first = first.min(predecessor.index());
                    if predecessor < block {
                        self.pending.insert_if(gained != 0, predecessor, false);
                        continue;
                    }
                    last = last.max(predecessor.index());
                    if gained != 0 {
                        self.pending.insert_if(true, predecessor, true);
                        sweep_from = sweep_from.max(Some(predecessor.index()));
                    }
                }
            }
            // The budget counts the blocks that a sweep skips too.
            self.steps += (start + 1 - first) as u64;
            if self.steps > budget {
                return None;
            }
        }
        Some((first, last))
    }

    /// Turns `bits` into ranges, and clears it. Bits that two neighbouring blocks agree on cost nothing.
    #[inline(never)]
    fn collect_ranges(&mut self, problem: &Problem, batch: Batch, (first, last): (usize, usize)) {
        let vars = &self.crossing[batch.index() * BATCH..];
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

    fn collect_hulls(&mut self, batch: Batch) {
        let mut hulls: [Option<LiveRange>; BATCH] = [None; BATCH];
        for access in &self.batches[batch] {
            let only = LiveRange { start: access.point, end: after(access.point) };
            hulls[usize::from(access.bit)].get_or_insert(only).start = access.point;
        }
        let loop_around = |point: Point| {
            let candidate = self.loops.get(self.loops.partition_point(|range| range.end <= point));
            candidate.filter(|range| range.start <= point)
        };
        for (&var, hull) in self.crossing[batch.index() * BATCH..].iter().zip(hulls.into_iter().flatten()) {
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
