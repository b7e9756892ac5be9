//! What the moves of a gap cost.

use super::gaps::Gap;
use super::table::Table;
use crate::constraints::draft::SWAP_COST;
use crate::constraints::moves::Transfer;
use crate::constraints::order::PhysReg;
use crate::entity::Entity;

/// Weighted moves in the high bits, and their plain number in the low bits to break ties.
pub(super) type Cost = i64;

/// The cost of a cycle that needs the spare register. It is above that of a few moves in the heaviest block.
const SPARE_REGISTER_COST: Cost = 1 << 44;

impl Gap {
    /// The cost of one move here.
    #[inline]
    pub fn move_cost(self) -> Cost {
        Cost::from(self.weight) << 6 | 1
    }
}

impl Table<'_> {
    /// How the cost of a gap changes, cycles aside, if a pair of registers is exchanged on one side of it.
    #[inline(always)]
    pub(super) fn exchange_delta(&self, gap: Gap, [a, b]: [PhysReg; 2]) -> Cost {
        let (old, new) = (self.row(gap.from), self.row(gap.to));
        let (old_a, old_b, new_a, new_b) = (old[a.index()], old[b.index()], new[a.index()], new[b.index()]);
        // An empty cell takes no move before or after.
        let change = |new: Option<_>, own, other| {
            if new.is_some() { Cost::from(new == own) - Cost::from(new == other) } else { 0 }
        };
        (change(new_a, old_a, old_b) + change(new_b, old_b, old_a)) * gap.move_cost()
    }

    /// Whether a gap overwrites two live registers, as every cycle does.
    #[inline]
    pub(super) fn may_have_cycle(&self, gap: Gap) -> bool {
        let cells = self.row(gap.from).iter().zip(self.row(gap.to));
        cells.map(|(old, new)| u32::from(old.is_some() & new.is_some() & (old != new))).sum::<u32>() > 1
    }

    pub(super) fn needs_spare(&self, gap: Gap, buffer: &mut Vec<Transfer>) -> bool {
        self.may_have_cycle(gap) && self.cycle_cost(gap, buffer) >= SPARE_REGISTER_COST
    }

    /// What the cycles of a gap cost beyond one move for each member. `transfers` is left with their members.
    pub(super) fn cycle_cost(&self, gap: Gap, transfers: &mut Vec<Transfer>) -> Cost {
        transfers.clear();
        transfers.extend(self.transfers(gap));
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
                cost += self.breaking_cost(gap, cycle);
            }
            start = end;
        }
        cost
    }

    fn breaking_cost(&self, gap: Gap, cycle: &[Transfer]) -> Cost {
        let classes = || cycle.iter().flat_map(|member| self.input.classes_of(member.value)).copied();
        if classes().any(|class| self.free_in(gap.to, class).is_some()) {
            gap.move_cost()
        } else if classes().any(|class| self.input.order.spare(class).is_some()) {
            gap.move_cost() + SPARE_REGISTER_COST
        } else {
            let members = cycle.len() as Cost;
            (SWAP_COST as Cost * (members - 1) - members) * gap.move_cost()
        }
    }
}
