//! How an instruction uses a value, and where it needs it.

use super::{Class, Register, Value};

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
    pub(super) fn class(self) -> Option<Class> {
        match self {
            Self::Register(register) => Some(register.class()),
            Self::Class(class) => Some(class),
            Self::Any => None,
        }
    }

    pub(super) fn register(self) -> Option<Register> {
        match self {
            Self::Register(register) => Some(register),
            Self::Class(_) | Self::Any => None,
        }
    }

    pub(super) fn accepts(self, register: Register) -> bool {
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
    pub(super) read: Option<Value>,
    pub(super) written: Option<Value>,
    pub(super) early: bool,
    pub(super) constraint: Constraint,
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
    pub(super) fn values(&self) -> impl Iterator<Item = Value> + use<> {
        self.read.into_iter().chain(self.written)
    }
}
