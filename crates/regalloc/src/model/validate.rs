//! Checks the input against the contract, so that no later phase has to. Only the rule that values are written
//! before they are read needs liveness, and is checked with it.

use super::edges::EdgeCopies;
use super::error::Fault;
use crate::entity::EntityVec;
use crate::{ErrorKind, Function, Instruction, Machine, Operand, Place, Register, Value};

/// Returns the copies that the parameters and phis stand for.
pub(crate) fn structure(machine: &Machine, function: &Function) -> Result<EdgeCopies, Fault> {
    let last_writer = EntityVec::filled(function.values.len(), None);
    let mut validator = Validator { machine, function, last_writer, fixed: Vec::new(), valid_clobbers: &[] };
    validator.machine()?;
    validator.values()?;
    validator.blocks()?;
    function.instructions.keys().try_for_each(|instruction| validator.instruction(instruction))?;
    EdgeCopies::new(function)
}

#[inline]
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
    /// The fixed operands of the current instruction, by register and position.
    fixed: Vec<(Register, usize)>,
    /// Calls mostly clobber the same registers, so the last list is not checked again.
    valid_clobbers: &'a [Register],
}

impl Validator<'_> {
    fn register(&self, register: Register, place: Place) -> Result<(), Fault> {
        require(self.machine.has_class(register.class()), place, ErrorKind::ForeignHandle)?;
        require(self.machine.has_register(register), place, ErrorKind::NoSuchRegister(register))
    }

    fn machine(&self) -> Result<(), Fault> {
        for (class, data) in self.machine.classes.iter() {
            let mut indices = data.order.iter().chain(data.costs.keys());
            indices.try_for_each(|&index| self.register(class.register(index), Place::Class(class)))?;
        }
        for (ty, _) in self.machine.named_types() {
            let classes = self.machine.classes_of(&ty);
            require(!classes.is_empty(), Place::Type(ty), ErrorKind::EmptyType)?;
            let known = classes.iter().all(|&class| self.machine.has_class(class));
            require(known, Place::Type(ty), ErrorKind::ForeignHandle)?;
        }
        for &register in self.machine.reserved.iter().chain(self.machine.register_names.keys()) {
            require(self.machine.has_class(register.class()), Place::Function, ErrorKind::ForeignHandle)?;
            self.register(register, Place::Class(register.class()))?;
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

    fn blocks(&self) -> Result<(), Fault> {
        let count = self.function.blocks.len();
        require(count > 0, Place::Function, ErrorKind::NoBlocks)?;
        for (block, data) in self.function.blocks.iter() {
            let known = data.successors.iter().all(|successor| successor.index() < count);
            require(known, Place::Block(block), ErrorKind::ForeignHandle)?;
        }
        Ok(())
    }

    fn instruction(&mut self, instruction: Instruction) -> Result<(), Fault> {
        let function = self.function;
        let (operands, clobbers) = (function.operands(instruction), function.clobbers(instruction));
        self.fixed.clear();
        for (position, operand) in operands.iter().enumerate() {
            let place = Place::Operand(instruction, position);
            self.operand(instruction, operand, place)?;
            self.fixed.extend(operand.fixed_register().map(|register| (register, position)));
            if let Some(written) = operand.written
                && self.last_writer[written].replace(instruction) == Some(instruction)
            {
                return Err(Fault(place, ErrorKind::WrittenTwice(written)));
            }
        }
        if clobbers.is_empty() && self.fixed.is_empty() {
            return Ok(());
        }
        let place = Place::Instruction(instruction);
        if !clobbers.is_empty() {
            require(!function.is_copy(instruction), place, ErrorKind::CopyClobbers)?;
            if std::mem::replace(&mut self.valid_clobbers, clobbers) != clobbers {
                clobbers.iter().try_for_each(|&register| self.register(register, place))?;
            }
        }
        self.fixed.sort_unstable();
        let mut early = Vec::new();
        for sharers in self.fixed.chunk_by(|a, b| a.0 == b.0) {
            let (mut so_far, conflict) = (FixedUse::default(), ErrorKind::Conflict(sharers[0].0));
            for &(_, position) in sharers {
                let operand = &operands[position];
                let clashes = so_far.early
                    || operand.early && so_far.read.is_some()
                    || operand.written.is_some() && so_far.written
                    || operand.read.zip(so_far.read).is_some_and(|(one, other)| one != other);
                require(!clashes, Place::Operand(instruction, position), conflict)?;
                so_far.read = so_far.read.or(operand.read);
                so_far.written |= operand.written.is_some();
                so_far.early = operand.early;
            }
            early.extend(so_far.early.then_some(sharers[0].0));
        }
        let destroyed = clobbers.iter().find(|register| early.binary_search(register).is_ok());
        destroyed.map_or(Ok(()), |&register| Err(Fault(place, ErrorKind::Conflict(register))))
    }

    fn operand(&self, instruction: Instruction, operand: &Operand, place: Place) -> Result<(), Fault> {
        let (machine, function) = (self.machine, self.function);
        let class = operand.constraint.class();
        let known = operand.values().all(|value| value.index() < function.values.len())
            && class.is_none_or(|class| machine.has_class(class));
        require(known, place, ErrorKind::ForeignHandle)?;
        if let Some(register) = operand.constraint.register() {
            self.register(register, place)?;
            let is_excluded = function.excludes(machine, register);
            match operand.reserved_register() {
                Some(_) => require(is_excluded, place, ErrorKind::NotReserved(register))?,
                None => require(!is_excluded, place, ErrorKind::Excluded(register))?,
            }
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
        Ok(())
    }
}
