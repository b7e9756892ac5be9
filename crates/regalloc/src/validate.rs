//! Checks the input against the contract, so that no later phase has to.

use std::collections::BTreeMap;

use super::error::Fault;
use super::flow::Flow;
use super::lives::Lives;
use super::{Block, Error, ErrorKind, Function, Instruction, Machine, Operand, Place, Register, Value};
use crate::entity::{Entity, EntityVec};

/// Checks that a function is well formed for a machine. [`Allocator::allocate`](super::Allocator::allocate)
/// does so too.
///
/// # Errors
///
/// The first breach of the contract, with the instruction, block or value at fault.
pub fn validate(machine: &Machine, function: &Function) -> Result<(), Error> {
    analyse(machine, function, &mut Lives::default())
        .map(drop)
        .map_err(|fault| fault.describe(machine, function))
}

/// Validates, and leaves behind what it had to find out.
pub(super) fn analyse(machine: &Machine, function: &Function, lives: &mut Lives) -> Result<Flow, Fault> {
    let flow = structure(machine, function)?;
    lives.compute(function);
    let undefined = function.values().find(|&value| lives.is_live_into(value, Block::new(0)));
    match undefined {
        Some(value) => Err(Fault(unwritten_read(function, value), ErrorKind::Undefined(value))),
        None => Ok(flow),
    }
}

/// All of the contract that needs no liveness.
pub(super) fn structure(machine: &Machine, function: &Function) -> Result<Flow, Fault> {
    let mut validator = Validator { machine, function, last_writer: EntityVec::default() };
    validator.last_writer.reset(function.values.len(), None);
    validator.machine()?;
    validator.values()?;
    let flow = validator.blocks()?;
    function.instructions.keys().try_for_each(|instruction| validator.instruction(instruction))?;
    Ok(flow)
}

fn require(holds: bool, place: Place, kind: ErrorKind) -> Result<(), Fault> {
    if holds { Ok(()) } else { Err(Fault(place, kind)) }
}

/// What the operands so far have fixed in one register.
#[derive(Default)]
struct FixedUse {
    read: Option<Value>,
    written: bool,
    early: bool,
}

struct Validator<'a> {
    machine: &'a Machine,
    function: &'a Function,
    last_writer: EntityVec<Value, Option<Instruction>>,
}

impl Validator<'_> {
    fn register(&self, register: Register, place: Place) -> Result<(), Fault> {
        require(self.machine.has_class(register.class()), place, ErrorKind::ForeignHandle)?;
        require(self.machine.has_register(register), place, ErrorKind::NoSuchRegister(register))
    }

    fn machine(&self) -> Result<(), Fault> {
        for (class, data) in self.machine.classes.iter() {
            let mut indices = data.order.iter().chain(data.costs.iter().map(|(first, _)| first));
            indices.try_for_each(|&index| self.register(class.register(index), Place::Class(class)))?;
        }
        for (ty, _) in self.machine.named_types() {
            let classes = self.machine.classes_of(&ty);
            require(!classes.is_empty(), Place::Type(ty), ErrorKind::EmptyType)?;
            let known = classes.iter().all(|&class| self.machine.has_class(class));
            require(known, Place::Type(ty), ErrorKind::ForeignHandle)?;
        }
        self.function.excluded.iter().try_for_each(|&register| self.register(register, Place::Function))
    }

    fn values(&self) -> Result<(), Fault> {
        for (value, data) in self.function.values.iter() {
            let place = Place::Value(value);
            require(self.machine.has_type(data.ty), place, ErrorKind::ForeignHandle)?;
            if let Some(hint) = data.hint {
                self.register(hint, place)?;
                require(
                    self.machine.holds(hint.class(), data.ty),
                    place,
                    ErrorKind::WrongClass(value, hint.class()),
                )?;
            }
        }
        Ok(())
    }

    fn blocks(&self) -> Result<Flow, Fault> {
        let count = self.function.blocks.len();
        require(count > 0, Place::Function, ErrorKind::NoBlocks)?;
        for (block, data) in self.function.blocks.iter() {
            let known = data.successors.iter().all(|successor| successor.index() < count);
            require(known, Place::Block(block), ErrorKind::ForeignHandle)?;
            require(!data.instructions.is_empty(), Place::Block(block), ErrorKind::EmptyBlock)?;
        }
        let flow = Flow::new(self.function);
        let mut reached = flow.order.clone();
        reached.sort_unstable();
        match self.function.blocks().find(|&block| reached.get(block.index()) != Some(&block)) {
            Some(block) => Err(Fault(Place::Block(block), ErrorKind::UnreachableBlock)),
            None => Ok(flow),
        }
    }

    fn instruction(&mut self, instruction: Instruction) -> Result<(), Fault> {
        let mut fixed = BTreeMap::<Register, FixedUse>::new();
        for (position, operand) in self.function.operands(instruction).iter().enumerate() {
            let place = Place::Operand(instruction, position);
            self.operand(instruction, operand, place)?;
            let Some(register) = operand.constraint.register() else { continue };
            let so_far = fixed.entry(register).or_default();
            let clashes = so_far.early
                || operand.early && so_far.read.is_some()
                || operand.written.is_some() && so_far.written
                || operand.read.zip(so_far.read).is_some_and(|(one, other)| one != other);
            require(!clashes, place, ErrorKind::Conflict(register))?;
            so_far.read = so_far.read.or(operand.read);
            so_far.written |= operand.written.is_some();
            so_far.early = operand.early;
        }
        let place = Place::Instruction(instruction);
        for &register in self.function.clobbers(instruction) {
            require(!self.function.is_copy(instruction), place, ErrorKind::CopyClobbers)?;
            self.register(register, place)?;
            require(
                fixed.get(&register).is_none_or(|fixed| !fixed.early),
                place,
                ErrorKind::Conflict(register),
            )?;
        }
        Ok(())
    }

    fn operand(&mut self, instruction: Instruction, operand: &Operand, place: Place) -> Result<(), Fault> {
        let (machine, function) = (self.machine, self.function);
        let class = operand.constraint.class();
        let known = operand.values().all(|value| value.index() < function.values.len())
            && class.is_none_or(|class| machine.has_class(class));
        require(known, place, ErrorKind::ForeignHandle)?;
        if let Some(register) = operand.constraint.register() {
            self.register(register, place)?;
            require(!function.excluded.contains(&register), place, ErrorKind::Excluded(register))?;
        }
        let holds = |class, value| machine.holds(class, function.value_type(value));
        if let Some(class) = class {
            for value in operand.values() {
                require(holds(class, value), place, ErrorKind::WrongClass(value, class))?;
            }
        }
        let Some(written) = operand.written else { return Ok(()) };
        if let Some(read) = operand.read {
            let ty = function.value_type(read);
            let keeps_type = !function.is_copy(instruction) || function.value_type(written) == ty;
            require(keeps_type, place, ErrorKind::CopyChangesType(written, read))?;
            let classes = machine.classes_of(&ty);
            let shared = classes.iter().any(|&class| holds(class, written));
            require(shared, place, ErrorKind::WrongClass(written, classes[0]))?;
        }
        let is_first = self.last_writer[written].replace(instruction) != Some(instruction);
        require(is_first, place, ErrorKind::WrittenTwice(written))
    }
}

/// A read of `value` that a path from the entry reaches without passing a write.
fn unwritten_read(function: &Function, value: Value) -> Place {
    let mut seen = EntityVec::default();
    seen.reset(function.blocks.len(), false);
    let mut waiting = vec![Block::new(0)];
    'blocks: while let Some(block) = waiting.pop() {
        if std::mem::replace(&mut seen[block], true) {
            continue;
        }
        for &instruction in function.instructions(block) {
            let operands = function.operands(instruction);
            if let Some(position) = operands.iter().position(|operand| operand.read == Some(value)) {
                return Place::Operand(instruction, position);
            }
            if operands.iter().any(|operand| operand.written == Some(value)) {
                continue 'blocks;
            }
        }
        waiting.extend(function.successors(block).iter().rev());
    }
    Place::Value(value)
}
