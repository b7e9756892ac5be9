//! Goes over the moves, heaviest first, and tries the exchanges that could remove each.

use std::cmp::Reverse;

use super::exchange::{Accept, Exchanger, Pair, Side};
use super::gaps::Gap;
use super::table::{PINNED, Table};
use crate::constraints::moves::Transfer;
use crate::constraints::order::PhysReg;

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

/// The budget for each cycle that needs the spare register.
const STEPS_PER_CYCLE: usize = 1000;
/// How often the search goes over the remaining moves, if the budget lasts.
const ROUNDS: usize = 4;

pub(super) fn improve(table: &mut Table, operands: &mut [Option<PhysReg>]) {
    if table.gaps_with_moves().is_empty() {
        return;
    }
    let budget = table.effort.budget(table.rows.len());
    let exchanger = Exchanger::new(table, operands, budget);
    let mut search = Search { exchanger, transfers: Vec::new(), cycles: Vec::new() };
    for round in 0..ROUNDS {
        let mut gaps = search.exchanger.table.gaps_with_moves();
        gaps.sort_by_key(|gap| Reverse(gap.weight));
        let mut has_improved = false;
        for gap in gaps {
            has_improved |= search.improve_gap(gap, round > 0);
        }
        if search.exchanger.budget == 0
            || search.exchanger.table.move_targets.is_empty()
            || round > 0 && !has_improved
        {
            break;
        }
    }
    // A register counts for more than any move, so a cycle that needs the spare one has a budget of its own.
    for gap in search.exchanger.table.gaps_with_moves() {
        search.exchanger.budget = STEPS_PER_CYCLE;
        for _ in 0..ROUNDS {
            if !search.exchanger.table.needs_spare(gap, &mut search.cycles) {
                break;
            }
            search.improve_gap(gap, true);
        }
    }
}

struct Search<'s, 'a> {
    exchanger: Exchanger<'s, 'a>,
    transfers: Vec<Transfer>,
    cycles: Vec<Transfer>,
}

impl Search<'_, '_> {
    /// With `detours`, a move that cannot be removed directly is tried again after an exchange with a third register.
    fn improve_gap(&mut self, gap: Gap, detours: bool) -> bool {
        if self.exchanger.budget == 0 {
            return false;
        }
        let (mut transfers, mut has_improved) = (std::mem::take(&mut self.transfers), false);
        transfers.clear();
        transfers.extend(self.exchanger.table.transfers(gap));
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
        let order = self.exchanger.table.input.order;
        let mut has_improved = false;
        for (side, own, other) in [(Side::From, from, to), (Side::To, to, from)] {
            self.exchanger.lock = None;
            if !is_removable(self.exchanger.table) {
                break;
            } else if self.exchanger.try_exchange(gap, side, [from, to], Accept::Cheaper) {
                return true;
            }
            // If the value's own constraints were the obstacle, no other value can make way for it.
            let is_own = |row| self.exchanger.table.cell(row, own) == Some(value);
            let moved = if self.exchanger.lock.is_some_and(is_own) { &[own][..] } else { &[other, own][..] };
            let is_pinned = self
                .exchanger
                .lock
                .is_some_and(|row| is_own(row) && self.exchanger.table.flags(row, own) & PINNED != 0);
            for third in
                order.regs(order.class(to)).filter(|&it| detours && !is_pinned && it != from && it != to)
            {
                for &moved in moved {
                    if is_removable(self.exchanger.table)
                        && self.exchanger.try_exchange(gap, side, [moved, third], Accept::NoDearer)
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
        [Side::From, Side::To]
            .into_iter()
            .any(|side| self.exchanger.try_exchange(gap, side, pair, Accept::Cheaper))
    }

    /// Tries to turn a cycle into a chain, by giving one of its values a free register on one side of the gap.
    fn break_cycles(&mut self, gap: Gap) -> bool {
        if !self.exchanger.table.may_have_cycle(gap)
            || self.exchanger.table.cycle_cost(gap, &mut self.cycles) == 0
        {
            return false;
        }
        let order = self.exchanger.table.input.order;
        self.cycles.clone().into_iter().any(|member| {
            [(Side::From, gap.from, member.from), (Side::To, gap.to, member.to)].into_iter().any(
                |(side, row, reg)| {
                    order.regs(order.class(reg)).any(|free| {
                        self.exchanger.table.cell(row, free).is_none()
                            && self.exchanger.try_exchange(gap, side, [reg, free], Accept::Cheaper)
                    })
                },
            )
        })
    }
}
