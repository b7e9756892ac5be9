//! Sequences a parallel move.
//!
//! ```text
//! r0 → r1, r1 → r2        r1 → r2; r0 → r1
//! r0 → r1, r1 → r0        r0 → r2; r1 → r0; r2 → r1        or, with no register free, one swap
//! ```
//!
//! A move is ready when no other still reads its destination. What is left when none is ready is cycles. The
//! cost is linear.

use super::input::Input;
use super::order::PhysReg;
use crate::entity::EntityVec;
use crate::{Class, Move, Value};

/// One part of a parallel move. Transfers to one register must carry equal values.
#[derive(Clone, Copy)]
pub(super) struct Transfer {
    pub value: Value,
    pub from: PhysReg,
    pub to: PhysReg,
}

#[derive(Clone, Copy, Default)]
struct RegState {
    /// The transfer that has yet to write this register.
    pending: Option<Transfer>,
    /// How many pending transfers read it.
    readers: u32,
    /// Where a finished transfer has left its contents.
    copied_to: Option<PhysReg>,
}

pub(super) struct Sequencer<'a> {
    input: &'a Input<'a>,
    states: EntityVec<PhysReg, RegState>,
    /// The moves of all parallel moves so far.
    pub moves: Vec<Move>,
    /// Whether each register is named by a move, or by an operand.
    pub is_used: EntityVec<PhysReg, bool>,
}

impl<'a> Sequencer<'a> {
    pub fn new(input: &'a Input<'a>) -> Self {
        let states = EntityVec::filled(input.order.len(), RegState::default());
        let is_used = EntityVec::filled(input.order.len_with_spares(), false);
        Self { input, states, moves: Vec::new(), is_used }
    }

    /// Appends to `moves`. `scratch` finds a register of a class that is dead once all the transfers are done.
    ///
    /// Fails, with one of the classes, on a cycle that has no scratch register and no value that all its classes
    /// can hold. The sequencer cannot be used again after that.
    pub fn run(
        &mut self,
        transfers: &[Transfer],
        mut scratch: impl FnMut(Class) -> Option<PhysReg>,
    ) -> Result<(), Class> {
        for transfer in transfers {
            let pending = &mut self.states[transfer.to].pending;
            if pending.is_none_or(|other| other.from != other.to) {
                *pending = Some(*transfer);
            }
        }
        for transfer in transfers {
            // A destination that is listed twice counts once, with its value in place if either transfer has it so.
            if let Some(pending) = self.states[transfer.to].pending
                && self.states[transfer.to].copied_to.replace(transfer.to).is_none()
            {
                match pending.from == pending.to {
                    true => self.states[transfer.to].pending = None,
                    false => self.states[pending.from].readers += 1,
                }
            }
        }
        transfers.iter().for_each(|transfer| self.states[transfer.to].copied_to = None);
        transfers.iter().for_each(|transfer| self.chain(transfer.to));
        for transfer in transfers {
            let mut take = |to: PhysReg| self.states[to].pending.take();
            let Some(first) = take(transfer.to) else { continue };
            let cycle = std::iter::successors(Some(first), |last| take(last.from)).collect();
            self.cycle(cycle, &mut scratch)?;
        }
        transfers.iter().for_each(|transfer| self.states[transfer.from] = RegState::default());
        Ok(())
    }

    fn copy(&mut self, Transfer { value, from, to }: Transfer) {
        let order = self.input.order;
        (self.is_used[from], self.is_used[to]) = (true, true);
        self.moves.push(Move::Copy { value, from: order.register(from), to: order.register(to) });
    }

    /// Emits the transfer to `to` if it is ready, and then those that this makes ready.
    fn chain(&mut self, mut to: PhysReg) {
        while self.states[to].readers == 0
            && let Some(transfer) = self.states[to].pending.take()
        {
            self.copy(transfer);
            let source = &mut self.states[transfer.from];
            source.copied_to = Some(to);
            source.readers -= 1;
            to = transfer.from;
        }
    }

    /// Each transfer of `cycle` writes the source of the one before it.
    fn cycle(
        &mut self,
        mut cycle: Vec<Transfer>,
        scratch: &mut impl FnMut(Class) -> Option<PhysReg>,
    ) -> Result<(), Class> {
        let order = self.input.order;
        let mut members = cycle.iter().enumerate();
        let saved = members
            .find_map(|(member, transfer)| Some((member, self.states[transfer.from].copied_to?)))
            .or_else(|| self.save_member(&cycle, scratch))
            .or_else(|| self.save_member(&cycle, &mut |class| order.spare(class)));
        let Some((member, saved)) = saved else { return self.swaps(cycle) };
        cycle[member].from = saved;
        cycle.rotate_left(member + 1);
        cycle.into_iter().for_each(|transfer| self.copy(transfer));
        Ok(())
    }

    /// Copies one member of a cycle to a scratch register.
    fn save_member(
        &mut self,
        cycle: &[Transfer],
        scratch: &mut impl FnMut(Class) -> Option<PhysReg>,
    ) -> Option<(usize, PhysReg)> {
        let mut tried = Vec::new();
        for (member, transfer) in cycle.iter().enumerate() {
            let own = self.input.order.class(transfer.from);
            for &class in [own].iter().chain(self.input.classes_of(transfer.value)) {
                if tried.contains(&class) {
                    continue;
                }
                tried.push(class);
                if let Some(to) = scratch(class) {
                    self.copy(Transfer { to, ..*transfer });
                    return Some((member, to));
                }
            }
        }
        None
    }

    /// One value passes backward round the cycle, and each swap leaves another at its destination.
    fn swaps(&mut self, mut cycle: Vec<Transfer>) -> Result<(), Class> {
        let order = self.input.order;
        let mut classes: Vec<_> = cycle.iter().map(|transfer| order.class(transfer.from)).collect();
        classes.sort_unstable();
        classes.dedup();
        let fits_all =
            |transfer: &Transfer| classes.iter().all(|&class| self.input.holds(class, transfer.value));
        let passed_on = cycle.iter().position(fits_all).ok_or(classes[0])?;
        cycle.rotate_left(passed_on);
        cycle.iter().for_each(|transfer| self.is_used[transfer.to] = true);
        self.moves.extend(cycle[1..].iter().map(|transfer| Move::Swap {
            values: [cycle[0].value, transfer.value],
            registers: [transfer.to, transfer.from].map(|reg| order.register(reg)),
        }));
        Ok(())
    }
}
