//! Checks an allocation. It shares nothing with the allocator but the input's validator.
//!
//! ```text
//! load out %a:r0        r0 holds %a: this writes both, so the read is right
//! copy %b = %a          r0 holds %a
//! move r0 -> r1         r0 holds %b
//! use  in %b:r1         r1 holds %b?
//! ```
//!
//! Each read claims that a register holds a value. The claim is followed backward along every path: a move changes
//! its register, and a copy its value. It must end at an output that writes both. If the register is overwritten on
//! the way, the value must be one that may be unset, and that the path has not written. Unreachable blocks never run,
//! so only their constraints are checked.
//!
//! No claim is followed twice, so the cost is a step for each operand and move, and for each value that is live
//! across each edge.

mod timeline;
mod trace;

use std::collections::BTreeSet;

use crate::entity::Entity;
use crate::model::allocation::EdgeMoves;
use crate::model::error::Fault;
use crate::model::validate;
use crate::{Allocation, Error, ErrorKind, Function, Instruction, Machine, Move, Place, Register, Value};
use timeline::Timeline;
use trace::Tracer;

/// Checks that an allocation does what the function says: every operand obeys its constraint, and every
/// read finds its value on every path. It is meant for tests.
///
/// # Errors
///
/// The first fault, with its instruction or edge.
pub fn check(machine: &Machine, function: &Function, allocation: &Allocation) -> Result<(), Error> {
    let run = || {
        let copies = validate::structure(machine, function)?;
        let checker = Checker { machine, function, allocation };
        checker.shape()?;
        function.instructions.keys().try_for_each(|instruction| checker.constraints(instruction))?;
        let timeline = Timeline::new(function, allocation, &copies);
        let mut tracer = Tracer::new(function, &timeline);
        timeline.reads.iter().find(|read| !tracer.finds_value(read)).map_or(Ok(()), |read| {
            Err(Fault(read.place, ErrorKind::NotHeld(read.value, allocation.used[read.register.index()])))
        })
    };
    run().map_err(|fault| fault.describe(machine, function))
}

struct Checker<'a> {
    machine: &'a Machine,
    function: &'a Function,
    allocation: &'a Allocation,
}

impl Checker<'_> {
    fn shape(&self) -> Result<(), Fault> {
        let Self { machine, function, allocation, .. } = self;
        let operands = function.instructions.values().iter().map(|instruction| &instruction.operands);
        let is_edge = |edge: &EdgeMoves| {
            edge.from.index() < function.blocks.len()
                && function.successors(edge.from).get(edge.position) == Some(&edge.to)
        };
        let fits = operands.eq(allocation.operands.values())
            && allocation.edges.iter().all(is_edge)
            && allocation
                .moves
                .iter()
                .copied()
                .flat_map(Move::transfers)
                .all(|(value, ..)| value.index() < function.values.len())
            && allocation.used.iter().all(|register| machine.has_class(register.class()));
        if !fits {
            return Err(Fault(Place::Function, ErrorKind::ForeignAllocation));
        }
        allocation.edges.iter().try_for_each(|edge| {
            self.legal_moves(&allocation.moves[edge.moves.clone()], Place::Edge(edge.from, edge.position))
        })
    }

    fn legal(&self, register: Register, value: Value, place: Place) -> Result<(), Fault> {
        let kind = if !self.machine.has_register(register) {
            ErrorKind::NoSuchRegister(register)
        } else if self.function.excludes(self.machine, register) {
            ErrorKind::Excluded(register)
        } else if !self.machine.holds(register.class(), self.function.value_type(value)) {
            ErrorKind::WrongClass(value, register.class())
        } else if self.allocation.used.binary_search(&register).is_err() {
            ErrorKind::NotListed(register)
        } else {
            return Ok(());
        };
        Err(Fault(place, kind))
    }

    fn legal_moves(&self, moves: &[Move], place: Place) -> Result<(), Fault> {
        let mut all = moves.iter().copied().flat_map(Move::transfers);
        all.try_for_each(|(value, from, to)| self.legal(from, value, place).and(self.legal(to, value, place)))
    }

    /// What can be judged without knowing what the registers hold.
    fn constraints(&self, instruction: Instruction) -> Result<(), Fault> {
        self.legal_moves(self.allocation.moves_before(instruction), Place::Instruction(instruction))?;
        let clobbered: BTreeSet<_> = self.function.clobbers(instruction).iter().collect();
        let mut written = BTreeSet::new();
        let operands = self.function.operands(instruction).iter().zip(self.allocation.registers(instruction));
        for (position, (operand, &register)) in operands.enumerate() {
            let place = Place::Operand(instruction, position);
            operand.values().try_for_each(|value| self.legal(register, value, place))?;
            if !operand.constraint.accepts(register) {
                return Err(Fault(place, ErrorKind::ConstraintBroken(register)));
            }
            let writes = operand.written.is_some() && !self.function.is_copy(instruction);
            let is_destroyed = clobbered.contains(&register) && operand.constraint.register().is_none();
            if writes && (is_destroyed || !written.insert(register)) {
                return Err(Fault(place, ErrorKind::Conflict(register)));
            }
        }
        Ok(())
    }
}
