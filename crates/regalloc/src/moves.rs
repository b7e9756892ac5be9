//! Orders moves that must seem to happen at once.
//!
//! ```text
//! r0 → r1, r1 → r2        r1 → r2; r0 → r1
//! r0 → r1, r1 → r0        r0 → r2; r1 → r0; r2 → r1        or, with no register free, one swap
//! ```
//!
//! A move is ready when no other still reads its destination. What is left when none is ready is cycles. The
//! cost is O(n log n).

use std::collections::BTreeMap;

use super::allocator::Input;
use super::bank::Slot;
use super::{Class, Move, Value};

#[derive(Clone, Copy)]
pub(super) struct Transfer {
    pub value: Value,
    pub from: Slot,
    pub to: Slot,
}

/// Transfers to one slot must carry equal values. `scratch` finds a slot of a class that holds nothing of use
/// once all the transfers are done.
///
/// Fails, with one of the classes, on a cycle that has no scratch slot and no value that all its classes hold.
pub(super) fn sequence(
    input: &Input,
    transfers: &[Transfer],
    mut scratch: impl FnMut(Class) -> Option<Slot>,
) -> Result<Vec<Move>, Class> {
    let mut pending = BTreeMap::new();
    for transfer in transfers.iter().filter(|transfer| transfer.from != transfer.to) {
        pending.insert(transfer.to, *transfer);
    }
    for transfer in transfers.iter().filter(|transfer| transfer.from == transfer.to) {
        pending.remove(&transfer.to);
    }
    let mut sequence = Sequence { input, pending, copied_to: BTreeMap::new(), moves: Vec::new() };
    sequence.chains();
    while let Some(cycle) = sequence.take_cycle() {
        sequence.cycle(cycle, &mut scratch)?;
    }
    Ok(sequence.moves)
}

struct Sequence<'a> {
    input: &'a Input<'a>,
    /// By destination.
    pending: BTreeMap<Slot, Transfer>,
    /// Where a finished transfer has left the contents of its source.
    copied_to: BTreeMap<Slot, Slot>,
    moves: Vec<Move>,
}

impl Sequence<'_> {
    fn copy(&mut self, Transfer { value, from, to }: Transfer) {
        let bank = &self.input.bank;
        self.moves.push(Move::Copy { value, from: bank.register(from), to: bank.register(to) });
    }

    fn chains(&mut self) {
        let mut readers = BTreeMap::<Slot, usize>::new();
        for transfer in self.pending.values() {
            *readers.entry(transfer.from).or_default() += 1;
        }
        let mut ready: Vec<_> =
            self.pending.keys().rev().copied().filter(|to| !readers.contains_key(to)).collect();
        while let Some(to) = ready.pop() {
            let Some(transfer) = self.pending.remove(&to) else { continue };
            self.copy(transfer);
            self.copied_to.insert(transfer.from, to);
            let left = readers.entry(transfer.from).or_default();
            *left -= 1;
            if *left == 0 {
                ready.push(transfer.from);
            }
        }
    }

    /// Each transfer of the result writes the source of the one before it.
    fn take_cycle(&mut self) -> Option<Vec<Transfer>> {
        let (_, first) = self.pending.pop_first()?;
        Some(std::iter::successors(Some(first), |last| self.pending.remove(&last.from)).collect())
    }

    fn cycle(
        &mut self,
        mut cycle: Vec<Transfer>,
        scratch: &mut impl FnMut(Class) -> Option<Slot>,
    ) -> Result<(), Class> {
        let Some((member, saved)) = self.saved_member(&cycle).or_else(|| self.save_member(&cycle, scratch))
        else {
            return self.swaps(cycle);
        };
        cycle[member].from = saved;
        cycle.rotate_left(member + 1);
        cycle.into_iter().for_each(|transfer| self.copy(transfer));
        Ok(())
    }

    fn saved_member(&self, cycle: &[Transfer]) -> Option<(usize, Slot)> {
        cycle
            .iter()
            .enumerate()
            .find_map(|(member, transfer)| Some((member, *self.copied_to.get(&transfer.from)?)))
    }

    fn save_member(
        &mut self,
        cycle: &[Transfer],
        scratch: &mut impl FnMut(Class) -> Option<Slot>,
    ) -> Option<(usize, Slot)> {
        let mut tried = Vec::new();
        for (member, transfer) in cycle.iter().enumerate() {
            let own = self.input.bank.class(transfer.from);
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

    /// One value travels backward round the cycle, and each swap leaves another at its destination.
    fn swaps(&mut self, mut cycle: Vec<Transfer>) -> Result<(), Class> {
        let bank = &self.input.bank;
        let mut classes: Vec<_> = cycle.iter().map(|transfer| bank.class(transfer.from)).collect();
        classes.sort_unstable();
        classes.dedup();
        let fits_all =
            |transfer: &Transfer| classes.iter().all(|&class| self.input.holds(class, transfer.value));
        let traveller = cycle.iter().position(fits_all).ok_or(classes[0])?;
        cycle.rotate_left(traveller);
        self.moves.extend(cycle[1..].iter().map(|transfer| Move::Swap {
            values: [cycle[0].value, transfer.value],
            registers: [transfer.to, transfer.from].map(|slot| bank.register(slot)),
        }));
        Ok(())
    }
}
