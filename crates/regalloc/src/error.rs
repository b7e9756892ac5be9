//! What can be wrong with an input or an allocation, and where.

use super::names::Names;
use super::{Block, Class, Function, Instruction, Machine, Register, Type, Value};

/// Malformed input, a class that ran out, or a fault that [`check`](super::check) found.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{context}: {cause}")]
pub struct Error {
    kind: ErrorKind,
    place: Place,
    context: String,
    cause: String,
}

/// The part of the input that an [`Error`] is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Place {
    /// The function as a whole, or its excluded registers.
    Function,
    /// A class, or its order or costs.
    Class(Class),
    /// A type.
    Type(Type),
    /// A value, or its hint.
    Value(Value),
    /// A block, or its edges.
    Block(Block),
    /// An instruction, its clobbers, or the moves before it.
    Instruction(Instruction),
    /// The operand of an instruction at this position, from 0.
    Operand(Instruction, usize),
}

/// The cause of an [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A handle belongs to another function or machine.
    ForeignHandle,
    /// An index is beyond the size of its class.
    NoSuchRegister(Register),
    /// A type lists no class.
    EmptyType,
    /// The function has no block.
    NoBlocks,
    /// A block has no instruction.
    EmptyBlock,
    /// No path leads from the entry to a block.
    UnreachableBlock,
    /// A value is read, but some path from the entry never writes it.
    Undefined(Value),
    /// One instruction writes a value twice.
    WrittenTwice(Value),
    /// A value is wanted in a class that cannot hold its type.
    WrongClass(Value, Class),
    /// The two values of a copy have different types.
    CopyChangesType(Value, Value),
    /// A copy has clobbers.
    CopyClobbers,
    /// An operand is in a register that the function excludes.
    Excluded(Register),
    /// Two operands, or an operand and a clobber, need one register at the same time.
    Conflict(Register),
    /// A bounded class has too few registers, and no other class can take the excess.
    OutOfRegisters(Class),
    /// The allocation was made for a function of another shape.
    ForeignAllocation,
    /// The allocation puts an operand in a register that its constraint forbids.
    ConstraintBroken(Register),
    /// The allocation reads a value from a register that may hold something else.
    NotHeld(Value, Register),
    /// The allocation names a register that is not among its used registers.
    NotListed(Register),
}

impl Error {
    /// What is wrong.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// Where it is wrong.
    pub fn place(&self) -> Place {
        self.place
    }

    /// The instruction at fault, if the place is one or is part of one.
    pub fn instruction(&self) -> Option<Instruction> {
        match self.place {
            Place::Instruction(instruction) | Place::Operand(instruction, _) => Some(instruction),
            _ => None,
        }
    }
}

/// An [`Error`] before it is put into words, which costs a pass over every name.
#[derive(Clone, Copy, Debug)]
pub(super) struct Fault(pub Place, pub ErrorKind);

impl Fault {
    pub fn describe(self, machine: &Machine, function: &Function) -> Error {
        let names = Names::new(machine, function);
        Error { place: self.0, kind: self.1, context: self.context(&names), cause: self.cause(&names) }
    }

    fn context(self, names: &Names) -> String {
        let instruction =
            |at: Instruction| format!("instruction {} (`{}`)", at.index(), names.instruction(at));
        match self.0 {
            Place::Function => "function".to_owned(),
            Place::Class(class) => format!("class `{}`", names.class(class)),
            Place::Type(ty) => format!("type `{}`", names.ty(ty)),
            Place::Value(value) => format!("value {}", names.value(value)),
            Place::Block(block) => format!("block `{}`", names.block(block)),
            Place::Instruction(at) => instruction(at),
            Place::Operand(at, position) => format!("{}, operand {position}", instruction(at)),
        }
    }

    fn cause(self, names: &Names) -> String {
        let (value, register) = (|value| names.value(value), |register| names.register(register));
        match self.1 {
            ErrorKind::ForeignHandle => "it uses a handle of another function or machine".to_owned(),
            ErrorKind::NoSuchRegister(at) => format!("{} is beyond the size of its class", register(at)),
            ErrorKind::EmptyType => "no class can hold it".to_owned(),
            ErrorKind::NoBlocks => "it has no block".to_owned(),
            ErrorKind::EmptyBlock => "it has no instruction".to_owned(),
            ErrorKind::UnreachableBlock => "no path leads to it from the first block".to_owned(),
            ErrorKind::Undefined(read) => format!("{} may be read before it is written", value(read)),
            ErrorKind::WrittenTwice(written) => format!("{} is written twice", value(written)),
            ErrorKind::WrongClass(held, class) => {
                format!("class `{}` cannot hold {}", names.class(class), value(held))
            }
            ErrorKind::CopyChangesType(to, from) => {
                format!("{} and {} have different types", value(to), value(from))
            }
            ErrorKind::CopyClobbers => "a copy cannot clobber registers".to_owned(),
            ErrorKind::Excluded(at) => format!("{} is excluded", register(at)),
            ErrorKind::Conflict(at) => format!("{} is needed for two things at once", register(at)),
            ErrorKind::OutOfRegisters(class) => format!(
                "class `{}` has too few registers here, and no other class can take the excess",
                names.class(class)
            ),
            ErrorKind::ForeignAllocation => "the allocation was made for another function".to_owned(),
            ErrorKind::ConstraintBroken(at) => format!("its constraint does not allow {}", register(at)),
            ErrorKind::NotHeld(read, at) => format!("{} may not hold {}", register(at), value(read)),
            ErrorKind::NotListed(at) => format!("{} is missing from the used registers", register(at)),
        }
    }
}
