//! Grows a region from a gap, and exchanges two registers in it if that makes the moves cheaper.

use super::cost::Cost;
use super::gaps::Gap;
use super::table::{KEEPS_CLASS, PINNED, Row, RowKind, Table};
use crate::constraints::moves::Transfer;
use crate::constraints::order::PhysReg;
use crate::entity::EntityVec;

/// A region may have this many rows, and this many gaps that it could grow across.
const MOST_REGION_ROWS: usize = 2048;
const MOST_FRONTIER: usize = 64;

pub(super) type Pair = [PhysReg; 2];

/// Which row of a gap a region starts from. It never takes in the other.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Side {
    From,
    To,
}

/// Whether to make an exchange that leaves the cost as it is. It may unblock another that lowers it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Accept {
    Cheaper,
    NoDearer,
}

pub(super) struct Exchanger<'s, 'a> {
    pub table: &'s mut Table<'a>,
    operands: &'s mut [Option<PhysReg>],
    /// How many more rows may be visited.
    pub budget: usize,
    /// The last attempt whose region had each row.
    visited: EntityVec<Row, u32>,
    attempt: u32,
    /// In the order in which the rows were taken in.
    region: Vec<Row>,
    /// The rows across the gaps on the boundary that the exchange makes dearer, each with that cost.
    frontier: Vec<(Cost, Row)>,
    /// The row that last stopped a region, as it cannot be exchanged.
    pub lock: Option<Row>,
    boundary: Vec<Gap>,
    cycles: Vec<Transfer>,
}

impl<'s, 'a> Exchanger<'s, 'a> {
    pub fn new(table: &'s mut Table<'a>, operands: &'s mut [Option<PhysReg>], budget: usize) -> Self {
        let (visited, region) = (EntityVec::filled(table.rows.len(), 0), Vec::with_capacity(64));
        let (frontier, boundary, cycles) = (Vec::with_capacity(16), Vec::with_capacity(16), Vec::new());
        Self { table, operands, budget, visited, attempt: 0, region, frontier, lock: None, boundary, cycles }
    }

    /// Grows a region from one side of a gap, and exchanges the pair in it if that is acceptable.
    pub fn try_exchange(&mut self, gap: Gap, side: Side, pair: Pair, accept: Accept) -> bool {
        let (seed, fence) = if side == Side::From { (gap.from, gap.to) } else { (gap.to, gap.from) };
        if self.budget == 0 || seed == fence {
            return false;
        }
        self.budget -= 1;
        if self.is_locked(seed, pair) {
            self.lock = Some(seed);
            return false;
        }
        let limit = Cost::from(accept == Accept::NoDearer);
        let cycle_delta = self.cycle_delta(&[gap], &[seed], pair);
        let Some(delta) = self.grow(seed, fence, pair, limit - cycle_delta, gap) else { return false };

        // Growing ignores the cycles of the other gaps on the boundary, so count them now.
        let (region, mut boundary) = (std::mem::take(&mut self.region), std::mem::take(&mut self.boundary));
        boundary.clear();
        self.attempt += 1;
        region.iter().for_each(|&row| self.visited[row] = self.attempt);
        let is_outside = |row: Row| self.visited[row] != self.attempt;
        for &row in &region {
            self.table.gaps_into(row, |gap| {
                if is_outside(gap.from) {
                    boundary.push(gap);
                }
            });
            self.table.gaps_from(row, |gap| {
                if is_outside(gap.to) {
                    boundary.push(gap);
                }
            });
        }
        boundary.retain(|&other| other != gap);
        let is_accepted =
            (delta + cycle_delta).saturating_add(self.cycle_delta(&boundary, &region, pair)) < limit;
        if is_accepted {
            self.table.known_gaps = None;
            region.iter().for_each(|&row| self.apply(row, pair));
            self.table.move_targets.extend(boundary.iter().chain([&gap]).map(|gap| gap.to));
        }
        (self.region, self.boundary) = (region, boundary);
        is_accepted
    }

    /// How the cost of the cycles of some gaps changes if the pair is exchanged in some rows.
    fn cycle_delta(&mut self, gaps: &[Gap], rows: &[Row], pair: Pair) -> Cost {
        let mut delta: Cost = 0;
        if gaps.is_empty() {
            return 0;
        }
        for sign in [-1, 1] {
            for &gap in gaps.iter().filter(|&&gap| self.table.may_have_cycle(gap)) {
                self.budget = self.budget.saturating_sub(2);
                delta = delta.saturating_add(sign * self.table.cycle_cost(gap, &mut self.cycles));
            }
            rows.iter().for_each(|&row| self.table.exchange(row, pair));
        }
        delta
    }

    /// Leaves in `region` the rows with the cheapest boundary, and returns how the exchange changes its cost.
    /// `None` if no change is below `limit`.
    fn grow(&mut self, seed: Row, fence: Row, pair: Pair, limit: Cost, seed_gap: Gap) -> Option<Cost> {
        self.attempt += 1;
        self.region.clear();
        self.frontier.clear();
        // The change on the whole boundary, and the part of it that growing further cannot remove.
        let (mut delta, mut settled) = (0, self.table.exchange_delta(seed_gap, pair));
        let (mut best, mut best_length) = (limit, None);
        let mut next = Some((0, seed));
        while let Some((cost, row)) = next {
            if self.visited[row] != self.attempt {
                let partner = self.partner(row, pair);
                let lock = match self.is_locked(row, pair) {
                    true => Some(row),
                    false => partner.filter(|&partner| self.is_locked(partner, pair)),
                };
                if lock.is_some() || row == fence || partner == Some(fence) {
                    self.lock = lock.or(self.lock);
                    settled += if row == seed { Cost::MAX / 2 } else { cost };
                } else {
                    delta += self.take_in(row, pair, seed_gap, &mut settled);
                    if let Some(partner) = partner {
                        delta += self.take_in(partner, pair, seed_gap, &mut settled);
                    }
                    if delta < best {
                        (best, best_length) = (delta, Some(self.region.len()));
                    }
                }
            }
            let is_too_large = self.region.len() > MOST_REGION_ROWS || self.frontier.len() > MOST_FRONTIER;
            if settled >= best || is_too_large {
                break;
            }
            let dearest = (0..self.frontier.len()).max_by_key(|&index| self.frontier[index].0);
            next = dearest.map(|index| self.frontier.swap_remove(index));
        }
        self.budget = self.budget.saturating_sub(self.region.len());
        self.region.truncate(best_length?);
        Some(best)
    }

    /// Adds a row to the region, and returns how that changes the cost of its boundary.
    #[inline]
    fn take_in(&mut self, row: Row, pair: Pair, seed_gap: Gap, settled: &mut Cost) -> Cost {
        self.visited[row] = self.attempt;
        self.region.push(row);
        let mut change = 0;
        let mut cross = |gap: Gap, other: Row| {
            let cost = if other == row { 0 } else { self.table.exchange_delta(gap, pair) };
            if self.visited[other] == self.attempt {
                change -= cost;
                *settled -= cost.min(0);
                return;
            }
            change += cost;
            match cost {
                _ if gap == seed_gap => {}
                1.. => self.frontier.push((cost, other)),
                _ => *settled += cost,
            }
        };
        self.table.gaps_into(row, |gap| cross(gap, gap.from));
        self.table.gaps_from(row, |gap| cross(gap, gap.to));
        change
    }

    /// The other row of the same instruction, if the exchange cannot stop between the two.
    #[inline(always)]
    fn partner(&self, row: Row, pair: Pair) -> Option<Row> {
        let (before, other) = match self.table.rows[row].1 {
            RowKind::Entry => return None,
            RowKind::Before(_) => (row, row.next()),
            RowKind::After(_) => (row.previous(), row.previous()),
        };
        (self.table.is_held_through(before, pair[0]) || self.table.is_held_through(before, pair[1]))
            .then_some(other)
    }

    #[inline(always)]
    fn is_locked(&self, row: Row, [a, b]: Pair) -> bool {
        let (table, input) = (&*self.table, self.table.input);
        let flags = table.flags(row, a) | table.flags(row, b);
        let fits =
            |from, to| table.cell(row, from).is_none_or(|value| input.holds(input.order.class(to), value));
        flags & PINNED != 0
            || input.order.class(a) != input.order.class(b)
                && (flags & KEEPS_CLASS != 0 || !fits(a, b) || !fits(b, a))
    }

    fn apply(&mut self, row: Row, pair @ [a, b]: Pair) {
        self.table.exchange(row, pair);
        let (instruction, is_before) = match self.table.rows[row].1 {
            RowKind::Entry => return,
            RowKind::Before(instruction) => (instruction, true),
            RowKind::After(instruction) => (instruction, false),
        };
        let function = self.table.input.function;
        let regs = &mut self.operands[function.instructions[instruction].operands.clone()];
        for (operand, reg) in function.operands(instruction).iter().zip(regs) {
            if operand.read.is_some() == is_before {
                *reg = reg.map(|reg| {
                    if reg == a {
                        b
                    } else if reg == b {
                        a
                    } else {
                        reg
                    }
                });
            }
        }
    }
}
