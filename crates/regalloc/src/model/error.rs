//! What can be wrong with an input or an allocation, and where.

use crate::{Block, Class, Instruction, Register, Type, Value};

/// Malformed input, a class that ran out, or a fault that [`check`](crate::check()) found.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{context}: {cause}")]
pub struct Error {
    pub(super) kind: ErrorKind,
    pub(super) place: Place,
    pub(super) context: String,
    pub(super) cause: String,
    pub(super) shortage: Option<Box<Shortage>>,
}

/// The details of [`ErrorKind::OutOfRegisters`], for a caller that will spill or unroll less.
///
/// They describe the place of the error, which is where the function exceeds its registers by the most.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Shortage {
    /// The class that ran out.
    pub class: Class,
    /// How many registers of the class the place needs at least. A clobbered register counts where a value that
    /// lives through the instruction has to avoid it.
    pub needed: u32,
    /// The size of the class, less its reserved and excluded registers.
    pub available: u32,
    /// The values that the class can hold and that the place reads, writes or keeps alive.
    pub live: Vec<Value>,
    /// Those of `live` that are no operand here. Spilling one across the place frees a register.
    pub live_through: Vec<Value>,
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
    /// A block, or its parameters and phis.
    Block(Block),
    /// The edge from a block to its successor at this position, from 0; or its arguments or moves.
    Edge(Block, usize),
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
    /// The entry block has parameters or phis.
    EntryParameters,
    /// An edge does not pass this many arguments, one for each parameter of its target.
    ArgumentCount(usize),
    /// The phi that writes a value does not have exactly one source for a predecessor, or has one for a block
    /// that is no predecessor.
    PhiSource(Value, Block),
    /// A value is read, but some path from the entry never writes it.
    Undefined(Value),
    /// One instruction, or the parameters and phis of one block, write a value twice.
    WrittenTwice(Value),
    /// A value is wanted in a class that cannot hold its type.
    WrongClass(Value, Class),
    /// The two values of a copy, a parameter and its argument, or a phi and its source have different types.
    CopyChangesType(Value, Value),
    /// A copy has clobbers.
    CopyClobbers,
    /// A value is in a register that the function excludes or the machine reserves.
    Excluded(Register),
    /// An operand without a value names a register that is neither reserved nor excluded.
    NotReserved(Register),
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

    /// What is wrong, in words and without the place.
    pub fn cause(&self) -> &str {
        &self.cause
    }

    /// Where it is wrong.
    pub fn place(&self) -> Place {
        self.place
    }

    /// The class, the counts and the live values, if a class ran out.
    pub fn shortage(&self) -> Option<&Shortage> {
        self.shortage.as_deref()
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
pub(crate) struct Fault(pub Place, pub ErrorKind);
