//! Checks an allocation by symbolic execution. It shares nothing with the allocator but the input's validator.
//!
//! The function and its allocation run side by side. Values and registers hold symbols: an output gives a
//! fresh one to its value and its register, a copy passes one between values, a move passes one between
//! registers, and a clobber erases one. A read is right if value and register hold the same symbol.
//!
//! Where paths join, two holders keep a common symbol only if they have one on every path. That can only
//! divide the groups of holders or drop some, so repeating it comes to an end. Then equal symbols mean equal
//! contents on every execution, and only then are the reads judged.
//!
//! A round costs a step for each operand, and for each register in use in each block.

use std::collections::{BTreeMap, BTreeSet};

use super::error::Fault;
use super::flow::Flow;
use super::{
    Allocation, Block, Error, ErrorKind, Function, Instruction, Machine, Move, Place, Register, Value,
    validate,
};
use crate::entity::{Entity, EntityVec, entity};

/// Checks that an allocation does what the function says: every operand obeys its constraint, and every
/// read finds its value on every path. It is meant for tests.
///
/// # Errors
///
/// The first fault, with its instruction. A fault in the moves of an edge names the block that it leaves.
pub fn check(machine: &Machine, function: &Function, allocation: &Allocation) -> Result<(), Error> {
    let run = || {
        let flow = validate::structure(machine, function)?;
        let checker = Checker { machine, function, allocation };
        checker.shape(&flow)?;
        function.instructions.keys().try_for_each(|instruction| checker.constraints(instruction))?;
        checker.dataflow(&flow)
    };
    run().map_err(|fault| fault.describe(machine, function))
}

entity! {
    /// Stands for unknown contents.
    struct Symbol
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Holder {
    Register(Register),
    Value(Value),
}

/// A holder without a symbol equals no other.
#[derive(Clone, Default, PartialEq, Eq)]
struct State {
    symbols: BTreeMap<Holder, Symbol>,
    issued: usize,
}

impl State {
    fn get(&self, holder: Holder) -> Option<Symbol> {
        self.symbols.get(&holder).copied()
    }

    fn set(&mut self, holder: Holder, symbol: Option<Symbol>) {
        match symbol {
            Some(symbol) => self.symbols.insert(holder, symbol),
            None => self.symbols.remove(&holder),
        };
    }

    fn write(&mut self, value: Value, register: Register) {
        let fresh = Some(Symbol::new(self.issued));
        self.issued += 1;
        self.set(Holder::Value(value), fresh);
        self.set(Holder::Register(register), fresh);
    }

    fn holds(&self, register: Register, value: Value) -> bool {
        self.get(Holder::Value(value))
            .is_some_and(|symbol| self.get(Holder::Register(register)) == Some(symbol))
    }

    /// What both states agree on, numbered in the order of the holders so that equal states compare equal.
    fn meet(&self, other: &Self) -> Self {
        let mut renamed = BTreeMap::new();
        let pairs =
            self.symbols.iter().filter_map(|(&holder, &symbol)| Some((holder, (symbol, other.get(holder)?))));
        let symbols = pairs
            .filter_map(|(holder, pair)| {
                // Registers come first. A value that is in none of them is lost for good.
                let next = Symbol::new(renamed.len());
                match holder {
                    Holder::Register(_) => Some((holder, *renamed.entry(pair).or_insert(next))),
                    Holder::Value(_) => Some((holder, *renamed.get(&pair)?)),
                }
            })
            .collect();
        Self { symbols, issued: renamed.len() }
    }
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
            let [first, second] = step.registers().map(Holder::Register);
            let (in_first, in_second) = (self.state.get(first), self.state.get(second));
            carried(*step).for_each(|(value, from, _)| self.read(from, value, place));
            self.state.set(second, in_first);
            if matches!(step, Move::Swap { .. }) {
                self.state.set(first, in_second);
            }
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
}

impl Checker<'_> {
    fn shape(&self, flow: &Flow) -> Result<(), Fault> {
        let Self { machine, function, allocation } = self;
        let operands = function.instructions.values().iter().map(|instruction| &instruction.operands);
        let is_edge = |&(from, to): &(Block, Block)| {
            from.index() < function.blocks.len() && flow.successors[from].contains(&to)
        };
        let fits = operands.eq(allocation.operands.values())
            && allocation.on_edges.keys().all(is_edge)
            && allocation.moves().flat_map(carried).all(|(value, ..)| value.index() < function.values.len())
            && allocation.used.iter().all(|register| machine.has_class(register.class()));
        if !fits {
            return Err(Fault(Place::Function, ErrorKind::ForeignAllocation));
        }
        allocation
            .on_edges
            .iter()
            .try_for_each(|(&(from, _), moves)| self.legal_moves(moves, Place::Block(from)))
    }

    fn legal(&self, register: Register, value: Value, place: Place) -> Result<(), Fault> {
        let kind = if !self.machine.has_register(register) {
            ErrorKind::NoSuchRegister(register)
        } else if self.function.excluded.contains(&register) {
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

    fn dataflow(&self, flow: &Flow) -> Result<(), Fault> {
        let mut entries = EntityVec::<Block, Option<State>>::default();
        entries.reset(self.function.blocks.len(), None);
        entries[Block::new(0)] = Some(State::default());
        let mut ranks = EntityVec::<Block, usize>::default();
        ranks.reset(self.function.blocks.len(), 0);
        flow.order.iter().enumerate().for_each(|(rank, &block)| ranks[block] = rank);

        // The last run of a block starts from its final state, so its verdict is the one that stays.
        let mut faults = vec![None; flow.order.len()];
        let mut waiting = BTreeSet::from([0]);
        while let Some(rank) = waiting.pop_first() {
            let block = flow.order[rank];
            let mut run = Run { state: entries[block].clone().unwrap_or_default(), first_fault: None };
            self.function
                .instructions(block)
                .iter()
                .for_each(|&instruction| self.execute(instruction, &mut run));
            faults[rank] = run.first_fault;
            for &successor in &flow.successors[block] {
                let mut edge = Run { state: run.state.clone(), first_fault: None };
                edge.moves(self.allocation.moves_on_edge(block, successor), Place::Block(block));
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
            run.state.set(Holder::Register(register), None);
        }
        for (position, (operand, register)) in placed().enumerate() {
            if let Some(value) = operand.read {
                run.read(register, value, Place::Operand(instruction, position));
            }
        }
        if self.function.is_copy(instruction) {
            let pairs = operands.iter().filter_map(|operand| operand.written.zip(operand.read));
            let passed: Vec<_> = pairs.map(|(to, from)| (to, run.state.get(Holder::Value(from)))).collect();
            passed.into_iter().for_each(|(to, symbol)| run.state.set(Holder::Value(to), symbol));
            return;
        }
        for &register in self.function.clobbers(instruction) {
            run.state.set(Holder::Register(register), None);
        }
        for (operand, register) in placed() {
            if let Some(value) = operand.written {
                run.state.write(value, register);
            }
        }
    }
}
