//! What the moves of a transition cost.

use crate::constraints::draft::SWAP_COST;
use crate::constraints::moves::Transfer;
use crate::constraints::order::PhysReg;
use crate::constraints::table::{Table, Transition};

/// Weighted moves in the high bits, and their plain number in the low bits to break ties.
pub(super) type Cost = i64;

/// The cost of a cycle that needs the spare register. It is above that of a few moves in the heaviest block.
pub(super) const SPARE_REGISTER: Cost = 1 << 44;

#[inline]
fn of_one_move(at: Transition) -> Cost {
    Cost::from(at.weight) << 6 | 1
}

/// How the cost of a transition changes, cycles aside, if a pair of registers is exchanged on one side of it.
#[inline(always)]
pub(super) fn of_exchange(table: &Table, at: Transition, [a, b]: [PhysReg; 2]) -> Cost {
    let (old_a, old_b) = (table.cell(at.from, a), table.cell(at.from, b));
    // An empty cell takes no move before or after.
    let change = |new: Option<_>, own, other| {
        if new.is_some() { Cost::from(new == own) - Cost::from(new == other) } else { 0 }
    };
    (change(table.cell(at.to, a), old_a, old_b) + change(table.cell(at.to, b), old_b, old_a))
        * of_one_move(at)
}

/// What the cycles of a transition cost beyond one move for each member. `members` is left with their transfers.
#[inline]
pub(super) fn of_cycles(
    table: &Table,
    at: Transition,
    members: &mut Vec<Transfer>,
    budget: &mut usize,
) -> Cost {
    let overwritten =
        table.cell_pairs(at).map(|(old, new)| u32::from(old.is_some() & new.is_some() & (old != new)));
    match overwritten.sum::<u32>() as usize {
        0 | 1 => 0,
        count => {
            // Finding cycles is at least quadratic.
            *budget = budget.saturating_sub(2 + count * count / 64);
            find_cycles(table, at, members)
        }
    }
}

fn find_cycles(table: &Table, at: Transition, transfers: &mut Vec<Transfer>) -> Cost {
    transfers.clear();
    transfers.extend(table.transfers(at));
    // Remove the chains, and note which registers they copy: a cycle can read such a value from the copy.
    let mut copied = Vec::new();
    let is_ready = |all: &[Transfer], it: &Transfer| all.iter().all(|other| other.from != it.to);
    while let Some(ready) = transfers.iter().position(|it| is_ready(transfers, it)) {
        let from = transfers.swap_remove(ready).from;
        if transfers.len() > 1 {
            copied.push(from);
        }
    }
    let (mut cost, mut start) = (0, 0);
    while start < transfers.len() {
        let mut end = start + 1;
        while let Some(next) = transfers[end..].iter().position(|it| it.to == transfers[end - 1].from) {
            transfers.swap(end, end + next);
            end += 1;
        }
        let cycle = &transfers[start..end];
        if !cycle.iter().any(|member| copied.contains(&member.from)) {
            cost += of_breaking(table, at, cycle);
        }
        start = end;
    }
    cost
}

fn of_breaking(table: &Table, at: Transition, cycle: &[Transfer]) -> Cost {
    let classes = || cycle.iter().flat_map(|member| table.input.classes_of(member.value)).copied();
    if classes().any(|class| table.free_in(at.to, class).is_some()) {
        of_one_move(at)
    } else if classes().any(|class| table.input.order.spare(class).is_some()) {
        of_one_move(at) + SPARE_REGISTER
    } else {
        let members = cycle.len() as Cost;
        (SWAP_COST as Cost * (members - 1) - members) * of_one_move(at)
    }
}
