//! Goes over the moves, heaviest first, and tries the exchanges that could remove each.

use std::cmp::Reverse;

use super::cost;
use super::exchange::{Accept, Exchanger, Side};
use crate::constraints::moves::Transfer;
use crate::constraints::order::PhysReg;
use crate::constraints::table::{PINNED, Table, Transition};

/// How long the search may take.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::constraints) enum Effort {
    Quick,
    Thorough,
}

/// The budget for each cycle that needs the spare register.
const STEPS_PER_CYCLE: usize = 1000;
/// How often the search goes over the remaining moves, if the budget lasts.
const ROUNDS: usize = 4;

/// Returns the transitions that still have moves.
pub(super) fn improve(
    table: &mut Table,
    effort: Effort,
    operands: &mut [Option<PhysReg>],
) -> Vec<Transition> {
    let mut remaining = table.transitions_with_moves();
    if remaining.is_empty() {
        return remaining;
    }
    let budget = match effort {
        Effort::Quick => 100 + table.rows.len() / 2,
        Effort::Thorough => 2000 + 16 * table.rows.len(),
    };
    let exchanger = Exchanger::new(table, operands, budget);
    let mut search = Search { exchanger, transfers: Vec::new(), cycles: Vec::new() };
    for round in 0..ROUNDS {
        remaining.sort_by_key(|at| Reverse(at.weight));
        let has_improved = remaining.iter().fold(false, |any, &at| any | search.improve(at, round > 0));
        remaining = search.exchanger.table.transitions_with_moves();
        if search.exchanger.budget == 0 || round > 0 && !has_improved {
            break;
        }
    }
    // A cycle that still needs the spare register leads to a thorough attempt, so it has a budget of its own.
    let mut has_tried = false;
    for &at in &remaining {
        search.exchanger.budget = STEPS_PER_CYCLE;
        for _ in 0..ROUNDS {
            if search.cost_of_cycles(at) < cost::SPARE_REGISTER {
                break;
            }
            search.improve(at, true);
            has_tried = true;
        }
    }
    if has_tried { search.exchanger.table.transitions_with_moves() } else { remaining }
}

struct Search<'s, 'a> {
    exchanger: Exchanger<'s, 'a>,
    transfers: Vec<Transfer>,
    cycles: Vec<Transfer>,
}

impl Search<'_, '_> {
    /// With `uses_third`, a move that cannot be removed directly is tried again after an exchange with a third register.
    fn improve(&mut self, at: Transition, uses_third: bool) -> bool {
        if self.exchanger.budget == 0 {
            return false;
        }
        self.transfers.clear();
        self.transfers.extend(self.exchanger.table.transfers(at));
        let mut has_improved = false;
        for &transfer in &self.transfers {
            has_improved |= remove_move(&mut self.exchanger, at, transfer, uses_third);
        }
        has_improved | self.break_cycle(at)
    }

    fn cost_of_cycles(&mut self, at: Transition) -> cost::Cost {
        cost::of_cycles(self.exchanger.table, at, &mut self.cycles, &mut self.exchanger.budget)
    }

    /// Tries to turn a cycle into a chain, by giving one of its values a free register on one side of the transition.
    fn break_cycle(&mut self, at: Transition) -> bool {
        if self.cost_of_cycles(at) == 0 {
            return false;
        }
        let (exchanger, cycles) = (&mut self.exchanger, self.cycles.iter());
        let order = exchanger.table.input.order;
        let mut ends = cycles.flat_map(|it| [(Side::From, at.from, it.from), (Side::To, at.to, it.to)]);
        ends.any(|(side, row, reg)| {
            order.regs(order.class(reg)).any(|free| {
                exchanger.table.cell(row, free).is_none()
                    && exchanger.try_exchange(at, side, [reg, free], Accept::Cheaper)
            })
        })
    }
}

fn remove_move(exchanger: &mut Exchanger, at: Transition, transfer: Transfer, uses_third: bool) -> bool {
    let Transfer { value, from, to } = transfer;
    // A move that makes a second copy of a value stays wherever the two copies are.
    let is_removable = |table: &Table| {
        [table.cell(at.to, to), table.cell(at.from, from)] == [Some(value); 2]
            && table.cell(at.from, to) != Some(value)
            && table.cell(at.to, from) != Some(value)
    };
    let order = exchanger.table.input.order;
    let mut has_improved = false;
    for (side, own, other) in [(Side::From, from, to), (Side::To, to, from)] {
        exchanger.blocked_at = None;
        if !is_removable(exchanger.table) {
            break;
        } else if exchanger.try_exchange(at, side, [from, to], Accept::Cheaper) {
            return true;
        }
        // If the value's own constraints were the obstacle, no other value can make way for it.
        let own_obstacle = exchanger.blocked_at.filter(|&row| exchanger.table.cell(row, own) == Some(value));
        if !uses_third || own_obstacle.is_some_and(|row| exchanger.table.has(row, own, PINNED)) {
            continue;
        }
        for third in order.regs(order.class(to)).filter(|&it| it != from && it != to) {
            for moved in [other, own].into_iter().skip(own_obstacle.is_some().into()) {
                if is_removable(exchanger.table)
                    && exchanger.try_exchange(at, side, [moved, third], Accept::NoWorse)
                {
                    let pair = [if moved == own { third } else { own }, other];
                    has_improved |= exchanger.try_exchange(at, Side::From, pair, Accept::Cheaper)
                        || exchanger.try_exchange(at, Side::To, pair, Accept::Cheaper);
                }
            }
        }
    }
    has_improved
}
