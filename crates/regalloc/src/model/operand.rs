//! How an instruction uses a value, and where it needs it.

use crate::{Class, Register, Value};

/// Where an operand must be.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Constraint {
    /// In this register. It binds the operand alone: before and after, the value may be anywhere.
    Register(Register),
    /// In any register of this class.
    Class(Class),
    /// In any register that can hold the value.
    Any,
}

impl From<Register> for Constraint {
    fn from(register: Register) -> Self {
        Self::Register(register)
    }
}

impl From<Class> for Constraint {
    fn from(class: Class) -> Self {
        Self::Class(class)
    }
}

impl Constraint {
    pub(crate) fn class(self) -> Option<Class> {
        match self {
            Self::Register(register) => Some(register.class()),
            Self::Class(class) => Some(class),
            Self::Any => None,
        }
    }

    pub(crate) fn register(self) -> Option<Register> {
        match self {
            Self::Register(register) => Some(register),
            Self::Class(_) | Self::Any => None,
        }
    }

    pub(crate) fn accepts(self, register: Register) -> bool {
        self.register().is_none_or(|fixed| fixed == register)
            && self.class().is_none_or(|class| class == register.class())
    }
}

/// One register that an instruction names.
///
/// An instruction writes its early outputs, reads its inputs, destroys its clobbers, and then writes its
/// other outputs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Operand {
    pub(crate) read: Option<Value>,
    pub(crate) written: Option<Value>,
    pub(crate) early: bool,
    pub(crate) constraint: Constraint,
}

impl Operand {
    /// Reads `value`.
    pub fn input(value: Value, constraint: impl Into<Constraint>) -> Self {
        Self { read: Some(value), written: None, early: false, constraint: constraint.into() }
    }

    /// Writes `value` after all inputs are read, so it may take the register of an input that dies here.
    pub fn output(value: Value, constraint: impl Into<Constraint>) -> Self {
        Self { read: None, written: Some(value), early: false, constraint: constraint.into() }
    }

    /// Writes `value` before the inputs are read, so it shares a register with none of them. An early
    /// output that nothing reads is a scratch register.
    pub fn early_output(value: Value, constraint: impl Into<Constraint>) -> Self {
        Self { early: true, ..Self::output(value, constraint) }
    }

    /// Reads `input` and writes `output` in the same register. They may be one value. An input that is
    /// still needed afterwards is copied first.
    pub fn in_out(input: Value, output: Value, constraint: impl Into<Constraint>) -> Self {
        Self { read: Some(input), ..Self::output(output, constraint) }
    }

    /// Names a register that the machine reserves or the function excludes, such as the stack pointer or zero.
    /// The instruction may read or write it. It carries no value, so the allocator only passes it through.
    pub fn reserved(register: Register) -> Self {
        Self { read: None, written: None, early: false, constraint: register.into() }
    }

    /// The register of an operand that was made by [`reserved`](Self::reserved).
    pub fn reserved_register(&self) -> Option<Register> {
        self.constraint.register().filter(|_| self.read.is_none() && self.written.is_none())
    }

    /// The register in which it needs its value, if it needs a particular one.
    pub(crate) fn fixed_register(&self) -> Option<Register> {
        self.constraint.register().filter(|_| self.read.is_some() || self.written.is_some())
    }

    /// The value that it reads, if any.
    pub fn read(&self) -> Option<Value> {
        self.read
    }

    /// The value that it writes, if any.
    pub fn written(&self) -> Option<Value> {
        self.written
    }

    /// Whether it is an early output.
    pub fn is_early(&self) -> bool {
        self.early
    }

    /// Where it must be.
    pub fn constraint(&self) -> Constraint {
        self.constraint
    }

    /// The value read and then the value written.
    pub(crate) fn values(&self) -> impl Iterator<Item = Value> + use<> {
        self.read.into_iter().chain(self.written)
    }
}
