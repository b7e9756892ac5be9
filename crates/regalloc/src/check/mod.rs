//! Checks an allocation by symbolic execution. It shares nothing with the allocator but the input's validator.
//!
//! The function and its allocation run side by side. Values and registers hold symbols: an output gives a
//! fresh one to its value and its register, a copy passes one between values, a move passes one between
//! registers, and a clobber erases one. A read is right if value and register hold the same symbol.
//!
//! Where paths join, a register holds a value only if it does so on every path. That can only remove facts,
//! so the iteration reaches a fixed point, and the reads are judged there.
//!
//! A value that may be unset starts out held by every register, until a path writes it. Unreachable blocks
//! never run, so only their constraints are checked.
//!
//! A round costs a step for each operand, and for each register in use in each block.

mod state;

use std::collections::BTreeSet;

use crate::entity::{Entity, EntityVec};
use crate::model::allocation::EdgeMoves;
use crate::model::cfg::Cfg;
use crate::model::edges::EdgeCopies;
use crate::model::error::Fault;
use crate::model::validate;
use crate::{
    Allocation, Block, Error, ErrorKind, Function, Instruction, Machine, Move, Place, Register, Value,
};
use state::State;

/// Checks that an allocation does what the function says: every operand obeys its constraint, and every
/// read finds its value on every path. It is meant for tests.
///
/// # Errors
///
/// The first fault, with its instruction or edge.
pub fn check(machine: &Machine, function: &Function, allocation: &Allocation) -> Result<(), Error> {
    let run = || {
        let copies = validate::structure(machine, function)?;
        let checker = Checker { machine, function, allocation, copies };
        checker.shape()?;
        function.instructions.keys().try_for_each(|instruction| checker.constraints(instruction))?;
        checker.dataflow(&Cfg::new(function))
    };
    run().map_err(|fault| fault.describe(machine, function))
}

/// A run through some code, which goes on past a wrong read.
struct Run {
    state: State,
    first_fault: Option<Fault>,
}

impl Run {
    fn read(&mut self, register: Register, value: Value, place: Place) {
        if !self.state.holds(register, value) {
            self.first_fault.get_or_insert(Fault(place, ErrorKind::NotHeld(value, register)));
        }
    }

    fn moves(&mut self, moves: &[Move], place: Place) {
        for step in moves {
            carried(*step).for_each(|(value, from, _)| self.read(from, value, place));
            self.state.apply(*step);
        }
    }
}

/// Each value that a move carries, with its source and its destination.
fn carried(step: Move) -> impl Iterator<Item = (Value, Register, Register)> {
    let (forward, back) = match step {
        Move::Copy { value, from, to } => ((value, from, to), None),
        Move::Swap { values, registers: [a, b] } => ((values[0], a, b), Some((values[1], b, a))),
    };
    [forward].into_iter().chain(back)
}

struct Checker<'a> {
    machine: &'a Machine,
    function: &'a Function,
    allocation: &'a Allocation,
    copies: EdgeCopies,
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
                .flat_map(carried)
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
        let mut all = moves.iter().copied().flat_map(carried);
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

    fn dataflow(&self, cfg: &Cfg) -> Result<(), Fault> {
        let mut entries = EntityVec::<Block, Option<State>>::filled(self.function.blocks.len(), None);
        entries[Block::new(0)] = Some(State::at_entry(self.function));
        let mut ranks = EntityVec::<Block, usize>::filled(self.function.blocks.len(), 0);
        cfg.reverse_postorder.iter().enumerate().for_each(|(rank, &block)| ranks[block] = rank);

        // The last run of a block starts from its final state, so its verdict is the one that stays.
        let mut faults = vec![None; cfg.reverse_postorder.len()];
        let mut waiting = BTreeSet::from([0]);
        while let Some(rank) = waiting.pop_first() {
            let block = cfg.reverse_postorder[rank];
            let mut run = Run { state: entries[block].clone().unwrap_or_default(), first_fault: None };
            self.function
                .instructions(block)
                .iter()
                .for_each(|&instruction| self.execute(instruction, &mut run));
            faults[rank] = run.first_fault;
            for (position, &successor) in self.function.successors(block).iter().enumerate() {
                let mut edge = Run { state: run.state.clone(), first_fault: None };
                edge.moves(self.allocation.moves_to_successor(block, position), Place::Edge(block, position));
                edge.state.copy(self.copies.on(block, position).iter().copied());
                faults[rank] = faults[rank].or(edge.first_fault);
                let met = Some(edge.state.meet(entries[successor].as_ref().unwrap_or(&edge.state)));
                if entries[successor] != met {
                    entries[successor] = met;
                    waiting.insert(ranks[successor]);
                }
            }
        }
        faults.into_iter().flatten().next().map_or(Ok(()), Err)
    }

    fn execute(&self, instruction: Instruction, run: &mut Run) {
        run.moves(self.allocation.moves_before(instruction), Place::Instruction(instruction));
        let operands = self.function.operands(instruction);
        let placed = || operands.iter().zip(self.allocation.registers(instruction).iter().copied());
        for (_, register) in placed().filter(|(operand, _)| operand.early) {
            run.state.destroy(register);
        }
        for (position, (operand, register)) in placed().enumerate() {
            if let Some(value) = operand.read {
                run.read(register, value, Place::Operand(instruction, position));
            }
        }
        if self.function.is_copy(instruction) {
            run.state.copy(operands.iter().filter_map(|operand| operand.written.zip(operand.read)));
            return;
        }
        for &register in self.function.clobbers(instruction) {
            run.state.destroy(register);
        }
        for (operand, register) in placed() {
            if let Some(value) = operand.written {
                run.state.write(value, register);
            }
        }
    }
}
