//! The search for regions in which exchanging two registers makes the moves cheaper.

use std::cmp::Reverse;

use super::cost::Cost;
use super::table::{Gap, KEEPS_CLASS, PINNED, Row, RowKind, Table};
use crate::constraints::moves::Transfer;
use crate::constraints::order::PhysReg;
use crate::entity::EntityVec;

/// How long the search may take.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::constraints) enum Effort {
    Quick,
    Thorough,
}

impl Effort {
    /// How many rows the search may visit, for a table of `rows`.
    fn budget(self, rows: usize) -> usize {
        match self {
            Self::Quick => 100 + rows / 2,
            Self::Thorough => 2000 + 16 * rows,
        }
    }
}

/// A region may have this many rows, and this many gaps that it could grow across.
const MOST_REGION_ROWS: usize = 2048;
const MOST_FRONTIER: usize = 64;
const STEPS_PER_CYCLE: usize = 1000;
/// How often the search goes over the remaining moves, if the budget lasts.
const ROUNDS: usize = 4;

type Pair = [PhysReg; 2];

/// Which row of a gap a region starts from. It never takes in the other.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Side {
    From,
    To,
}

/// Whether to make an exchange that leaves the cost as it is. It may unblock another that lowers it.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Accept {
    Cheaper,
    NoDearer,
}

pub(super) fn improve(table: &mut Table, operands: &mut [Option<PhysReg>]) {
    let visited = EntityVec::filled(table.rows.len(), 0);
    let budget = table.effort.budget(table.rows.len());
    let (region, frontier, cycles) = (Vec::with_capacity(64), Vec::new(), Vec::new());
    let mut search = Search {
        table,
        operands,
        budget,
        visited,
        attempt: 0,
        region,
        frontier,
        cycles,
        transfers: Vec::new(),
        boundary: Vec::new(),
        lock: None,
    };
    for round in 0..ROUNDS {
        let mut gaps = search.table.gaps_with_moves();
        gaps.sort_by_key(|gap| Reverse(gap.weight));
        let mut has_improved = false;
        for gap in gaps {
            has_improved |= search.improve_gap(gap, round > 0);
        }
        if search.budget == 0 || search.table.move_targets.is_empty() || round > 0 && !has_improved {
            break;
        }
    }
    // A register counts for more than any move, so a cycle that needs the spare one has a budget of its own.
    for gap in search.table.gaps_with_moves() {
        search.budget = STEPS_PER_CYCLE;
        for _ in 0..ROUNDS {
            if !search.table.needs_spare(gap, &mut search.cycles) {
                break;
            }
            search.improve_gap(gap, true);
        }
    }
}

struct Search<'s, 'a> {
    table: &'s mut Table<'a>,
    operands: &'s mut [Option<PhysReg>],
    budget: usize,
    /// The last attempt whose region had each row.
    visited: EntityVec<Row, u32>,
    attempt: u32,
    /// In the order in which the rows were taken in.
    region: Vec<Row>,
    /// The rows across the gaps on the boundary that the exchange makes dearer, each with that cost.
    frontier: Vec<(Cost, Row)>,
    /// The row that last stopped a region, as it cannot be exchanged.
    lock: Option<Row>,
    boundary: Vec<Gap>,
    transfers: Vec<Transfer>,
    cycles: Vec<Transfer>,
}

impl Search<'_, '_> {
    /// With `detours`, a move that cannot be removed directly is tried again after an exchange with a third register.
    fn improve_gap(&mut self, gap: Gap, detours: bool) -> bool {
        if self.budget == 0 {
            return false;
        }
        let (mut transfers, mut has_improved) = (std::mem::take(&mut self.transfers), false);
        transfers.clear();
        transfers.extend(self.table.transfers(gap));
        for &transfer in &transfers {
            has_improved |= self.improve_move(gap, transfer, detours);
        }
        self.transfers = transfers;
        has_improved | self.break_cycles(gap)
    }

    fn improve_move(&mut self, gap: Gap, Transfer { value, from, to }: Transfer, detours: bool) -> bool {
        // A move that makes a second copy of a value stays wherever the two copies are.
        let is_removable = |table: &Table| {
            [table.cell(gap.to, to), table.cell(gap.from, from)] == [Some(value); 2]
                && table.cell(gap.from, to) != Some(value)
                && table.cell(gap.to, from) != Some(value)
        };
        let order = self.table.input.order;
        let mut has_improved = false;
        for (side, own, other) in [(Side::From, from, to), (Side::To, to, from)] {
            self.lock = None;
            if !is_removable(self.table) {
                break;
            } else if self.try_exchange(gap, side, [from, to], Accept::Cheaper) {
                return true;
            }
            // If the value's own constraints were the obstacle, no other value can make way for it.
            let is_own = |row| self.table.cell(row, own) == Some(value);
            let moved = if self.lock.is_some_and(is_own) { &[own][..] } else { &[other, own][..] };
            let is_pinned =
                self.lock.is_some_and(|row| is_own(row) && self.table.flags(row, own) & PINNED != 0);
            for third in
                order.regs(order.class(to)).filter(|&it| detours && !is_pinned && it != from && it != to)
            {
                for &moved in moved {
                    if is_removable(self.table)
                        && self.try_exchange(gap, side, [moved, third], Accept::NoDearer)
                    {
                        has_improved |=
                            self.remove_move(gap, [if moved == own { third } else { own }, other]);
                    }
                }
            }
        }
        has_improved
    }

    fn remove_move(&mut self, gap: Gap, pair: Pair) -> bool {
        [Side::From, Side::To].into_iter().any(|side| self.try_exchange(gap, side, pair, Accept::Cheaper))
    }

    /// Tries to turn a cycle into a chain, by giving one of its values a free register on one side of the gap.
    fn break_cycles(&mut self, gap: Gap) -> bool {
        if !self.table.may_have_cycle(gap) || self.table.cycle_cost(gap, &mut self.cycles) == 0 {
            return false;
        }
        let order = self.table.input.order;
        self.cycles.clone().into_iter().any(|member| {
            [(Side::From, gap.from, member.from), (Side::To, gap.to, member.to)].into_iter().any(
                |(side, row, reg)| {
                    order.regs(order.class(reg)).any(|free| {
                        self.table.cell(row, free).is_none()
                            && self.try_exchange(gap, side, [reg, free], Accept::Cheaper)
                    })
                },
            )
        })
    }

    /// Grows a region from one side of a gap, and exchanges the pair in it if that is acceptable.
    fn try_exchange(&mut self, gap: Gap, side: Side, pair: Pair, accept: Accept) -> bool {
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
            self.table.gaps_into(row, |gap| boundary.extend(is_outside(gap.from).then_some(gap)));
            self.table.gaps_from(row, |gap| boundary.extend(is_outside(gap.to).then_some(gap)));
        }
        boundary.retain(|&other| other != gap);
        let is_accepted =
            (delta + cycle_delta).saturating_add(self.cycle_delta(&boundary, &region, pair)) < limit;
        if is_accepted {
            region.iter().for_each(|&row| self.apply(row, pair));
            self.table.move_targets.extend(boundary.iter().chain([&gap]).map(|gap| gap.to));
        }
        (self.region, self.boundary) = (region, boundary);
        is_accepted
    }

    /// How the cost of the cycles of some gaps changes if the pair is exchanged in some rows.
    fn cycle_delta(&mut self, gaps: &[Gap], rows: &[Row], pair: Pair) -> Cost {
        let mut delta: Cost = 0;
        for sign in [-1, 1].into_iter().filter(|_| !gaps.is_empty()) {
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
                let rows = || [row].into_iter().chain(partner);
                if rows().any(|row| row == fence || self.is_locked(row, pair)) {
                    self.lock = rows().find(|&row| self.is_locked(row, pair)).or(self.lock);
                    settled += if row == seed { Cost::MAX / 2 } else { cost };
                } else {
                    rows().for_each(|row| delta += self.take_in(row, pair, seed_gap, &mut settled));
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
    #[inline]
    fn partner(&self, row: Row, pair: Pair) -> Option<Row> {
        let (before, other) = match self.table.rows[row].1 {
            RowKind::Entry => return None,
            RowKind::Before(_) => (row, row.next()),
            RowKind::After(_) => (row.previous(), row.previous()),
        };
        pair.iter().any(|&reg| self.table.is_held_through(before, reg)).then_some(other)
    }

    #[inline]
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
