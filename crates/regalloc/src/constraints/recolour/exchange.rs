//! Grows a region from a transition, and exchanges two registers in it if that makes the moves cheaper.

use std::collections::BTreeMap;

use super::cost::{self, Cost};
use crate::constraints::input::Input;
use crate::constraints::moves::Transfer;
use crate::constraints::order::PhysReg;
use crate::constraints::table::{KEEPS_CLASS, PINNED, Row, RowKind, TIED, Table, Transition};
use crate::entity::EntityVec;

/// A region may have this many rows, and this many transitions that it could grow across.
const MOST_REGION_ROWS: usize = 2048;
const MOST_FRONTIER: usize = 64;

/// An attempt visits every edge of the rows that it takes in. So a row with more edges than this is taken in once
/// for each pair, and for only so many pairs.
const MOST_EDGES: usize = 256;
const MOST_PAIRS: usize = 64;

type Pair = [PhysReg; 2];

/// Which row of a transition a region starts from. It never takes in the other.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Side {
    From,
    To,
}

/// Whether to make an exchange that leaves the cost as it is. It may unblock another that lowers it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Accept {
    Cheaper,
    NoWorse,
}

pub(super) struct Exchanger<'s, 'a> {
    pub table: &'s mut Table<'a>,
    operands: &'s mut [Option<PhysReg>],
    /// How many more rows may be visited.
    pub budget: usize,
    /// The row that last stopped a region, as the pair cannot be exchanged in it.
    pub blocked_at: Option<Row>,
    /// The last attempt whose region had each row.
    visited: EntityVec<Row, u32>,
    attempt: u32,
    has_wide_rows: bool,
    /// The pairs that each row with many edges has been taken in for.
    tried: BTreeMap<Row, Vec<Pair>>,
    /// In the order in which the rows were taken in.
    region: Vec<Row>,
    /// The rows across the transitions on the boundary that the exchange makes costlier, each with that cost.
    frontier: Vec<(Cost, Row)>,
    boundary: Vec<Transition>,
    cycles: Vec<Transfer>,
}

impl<'s, 'a> Exchanger<'s, 'a> {
    pub fn new(table: &'s mut Table<'a>, operands: &'s mut [Option<PhysReg>], budget: usize) -> Self {
        let Input { function, cfg, .. } = *table.input;
        let has_wide_rows =
            function.blocks().any(|it| cfg.predecessors[it].len() + cfg.successors[it].len() > MOST_EDGES);
        let (visited, region) = (EntityVec::filled(table.rows.len(), 0), Vec::with_capacity(64));
        let (frontier, boundary, cycles) = (Vec::with_capacity(16), Vec::with_capacity(16), Vec::new());
        Self {
            table,
            operands,
            budget,
            blocked_at: None,
            visited,
            attempt: 0,
            has_wide_rows,
            tried: BTreeMap::new(),
            region,
            frontier,
            boundary,
            cycles,
        }
    }

    /// Grows a region from one side of a transition, and exchanges the pair in it if that is acceptable.
    pub fn try_exchange(&mut self, at: Transition, side: Side, pair: Pair, accept: Accept) -> bool {
        let (seed, opposite) = if side == Side::From { (at.from, at.to) } else { (at.to, at.from) };
        if self.budget == 0 || seed == opposite {
            return false;
        }
        self.budget -= 1;
        if self.is_blocked(seed, pair) {
            self.blocked_at = Some(seed);
            return false;
        }
        self.region.clear();
        self.region.push(seed);
        self.boundary.clear();
        self.boundary.push(at);
        let limit = Cost::from(accept == Accept::NoWorse) - self.cycle_delta(pair);
        let Some(delta) = self.grow(seed, opposite, pair, limit, at) else { return false };

        // Growing ignores the cycles of the other transitions on the boundary, so count them now.
        self.find_boundary();
        self.boundary.retain(|&other| other != at);
        let is_accepted = delta.saturating_add(self.cycle_delta(pair)) < limit;
        if is_accepted {
            self.region.iter().for_each(|&row| apply(self.table, self.operands, row, pair));
            self.table.rows_after_moves.extend(self.boundary.iter().chain([&at]).map(|it| it.to));
        }
        is_accepted
    }

    fn find_boundary(&mut self) {
        self.boundary.clear();
        self.attempt += 1;
        self.region.iter().for_each(|&row| self.visited[row] = self.attempt);
        let mut cross = |at: Transition, other: Row| {
            if self.visited[other] != self.attempt {
                self.boundary.push(at);
            }
        };
        for &row in &self.region {
            self.table.transitions_into(row, |at| cross(at, at.from));
            self.table.transitions_from(row, |at| cross(at, at.to));
        }
    }

    /// How the cost of the cycles on the boundary changes if the pair is exchanged in the region.
    fn cycle_delta(&mut self, pair: Pair) -> Cost {
        let mut delta: Cost = 0;
        for sign in [-1, 1] {
            for &at in &self.boundary {
                let cost = cost::of_cycles(self.table, at, &mut self.cycles, &mut self.budget);
                delta = delta.saturating_add(sign * cost);
            }
            self.region.iter().for_each(|&row| self.table.exchange(row, pair));
        }
        delta
    }

    /// Leaves in `region` the rows with the cheapest boundary, and returns how the exchange changes its cost.
    /// `None` if no change is below `limit`.
    fn grow(&mut self, seed: Row, opposite: Row, pair: Pair, limit: Cost, start: Transition) -> Option<Cost> {
        self.attempt += 1;
        self.region.clear();
        self.frontier.clear();
        // The change on the whole boundary, and the part of it that growing further cannot remove.
        let (mut delta, mut lower_bound) = (0, cost::of_exchange(self.table, start, pair));
        let (mut best, mut best_length) = (limit, None);
        let mut next = Some((0, seed));
        while let Some((cost, row)) = next {
            if self.visited[row] != self.attempt {
                let partner = self.partner(row, pair);
                let blocked = match self.is_blocked(row, pair) {
                    true => Some(row),
                    false => partner.filter(|&partner| self.is_blocked(partner, pair)),
                };
                if blocked.is_some()
                    || row == opposite
                    || partner == Some(opposite)
                    || self.has_wide_rows && !self.may_visit(row, partner, pair)
                {
                    self.blocked_at = blocked.or(self.blocked_at);
                    lower_bound += if row == seed { Cost::MAX / 2 } else { cost };
                } else {
                    delta += self.take_in(row, pair, start, &mut lower_bound);
                    if let Some(partner) = partner {
                        delta += self.take_in(partner, pair, start, &mut lower_bound);
                    }
                    if delta < best {
                        (best, best_length) = (delta, Some(self.region.len()));
                    }
                }
            }
            if lower_bound >= best
                || self.region.len() > MOST_REGION_ROWS
                || self.frontier.len() > MOST_FRONTIER
            {
                break;
            }
            let costliest = (0..self.frontier.len()).max_by_key(|&index| self.frontier[index].0);
            next = costliest.map(|index| self.frontier.swap_remove(index));
        }
        self.budget = self.budget.saturating_sub(self.region.len());
        self.region.truncate(best_length?);
        Some(best)
    }

    fn may_visit(&mut self, row: Row, partner: Option<Row>, [a, b]: Pair) -> bool {
        let is_wide = |&row: &Row| self.table.edge_count(row) > MOST_EDGES;
        let Some(wide) = [row].into_iter().chain(partner).find(is_wide) else { return true };
        let (tried, pair) = (self.tried.entry(wide).or_default(), [a.min(b), a.max(b)]);
        let is_new = tried.len() < MOST_PAIRS && !tried.contains(&pair);
        tried.extend(is_new.then_some(pair));
        is_new
    }

    /// Adds a row to the region, and returns how that changes the cost of its boundary.
    #[inline]
    fn take_in(&mut self, row: Row, pair: Pair, start: Transition, lower_bound: &mut Cost) -> Cost {
        self.visited[row] = self.attempt;
        self.region.push(row);
        let mut change = 0;
        let mut cross = |at: Transition, other: Row| {
            let cost = if other == row { 0 } else { cost::of_exchange(self.table, at, pair) };
            if self.visited[other] == self.attempt {
                change -= cost;
                *lower_bound -= cost.min(0);
                return;
            }
            change += cost;
            match cost {
                _ if at == start => {}
                1.. => self.frontier.push((cost, other)),
                _ => *lower_bound += cost,
            }
        };
        self.table.transitions_into(row, |at| cross(at, at.from));
        self.table.transitions_from(row, |at| cross(at, at.to));
        change
    }

    /// The other row of the same instruction, if the exchange cannot stop between the two.
    #[inline(always)]
    fn partner(&self, row: Row, [a, b]: Pair) -> Option<Row> {
        let (before, other) = match self.table.rows[row].1 {
            RowKind::Entry => return None,
            RowKind::Before(_) => (row, row.next()),
            RowKind::After(_) => (row.previous(), row.previous()),
        };
        let is_held = |reg| self.table.has(before, reg, TIED) || self.table.survives(before, reg);
        (is_held(a) || is_held(b)).then_some(other)
    }

    #[inline(always)]
    fn is_blocked(&self, row: Row, [a, b]: Pair) -> bool {
        let (table, input) = (&*self.table, self.table.input);
        let either_has = |flag| table.has(row, a, flag) | table.has(row, b, flag);
        let fits =
            |from, to| table.cell(row, from).is_none_or(|value| input.holds(input.order.class(to), value));
        either_has(PINNED)
            || input.order.class(a) != input.order.class(b)
                && (either_has(KEEPS_CLASS) || !fits(a, b) || !fits(b, a))
    }
}

/// Exchanges a pair in one row, and in the operands that this row shows.
fn apply(table: &mut Table, operands: &mut [Option<PhysReg>], row: Row, pair @ [a, b]: Pair) {
    table.exchange(row, pair);
    let (instruction, is_before) = match table.rows[row].1 {
        RowKind::Entry => return,
        RowKind::Before(instruction) => (instruction, true),
        RowKind::After(instruction) => (instruction, false),
    };
    let function = table.input.function;
    let regs = &mut operands[function.instructions[instruction].operands.clone()];
    for (operand, reg) in function.operands(instruction).iter().zip(regs) {
        if operand.read.is_some() == is_before && pair.map(Some).contains(reg) {
            *reg = Some(if *reg == Some(a) { b } else { a });
        }
    }
}
