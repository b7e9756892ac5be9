//! Puts errors into words.

use super::error::Fault;
use super::names::Names;
use crate::{Error, ErrorKind, Function, Instruction, Machine, Place, Shortage};

/// How many live values a message lists.
const LISTED_VALUES: usize = 40;

impl Fault {
    pub fn describe(self, machine: &Machine, function: &Function) -> Error {
        let names = Names::new(machine, function);
        let (context, cause) = (self.context(function, &names), self.cause(&names));
        Error { place: self.0, kind: self.1, context, cause, shortage: None }
    }

    fn context(self, function: &Function, names: &Names) -> String {
        let instruction =
            |at: Instruction| format!("instruction {} (`{}`)", at.index(), names.instruction(at));
        match self.0 {
            Place::Function => "function".to_owned(),
            Place::Class(class) => format!("class `{}`", names.class(class)),
            Place::Type(ty) => format!("type `{}`", names.ty(ty)),
            Place::Value(value) => format!("value {}", names.value(value)),
            Place::Block(block) => format!("block `{}`", names.block(block)),
            Place::Edge(from, position) => {
                let to = function.successors(from)[position];
                format!("edge `{}` -> `{}`", names.block(from), names.block(to))
            }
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
            ErrorKind::EntryParameters => "the first block cannot have parameters or phis: \
                make the function's arguments the outputs of its first instruction"
                .to_owned(),
            ErrorKind::ArgumentCount(count) => {
                format!("it must pass one argument for each parameter of its target, which has {count}")
            }
            ErrorKind::PhiSource(phi, from) => format!(
                "the phi of {} needs exactly one source for each predecessor and no other; see block `{}`",
                value(phi),
                names.block(from)
            ),
            ErrorKind::Undefined(read) => format!("{} may be read before it is written", value(read)),
            ErrorKind::WrittenTwice(written) => format!("{} is written twice", value(written)),
            ErrorKind::WrongClass(held, class) => {
                format!("class `{}` cannot hold {}", names.class(class), value(held))
            }
            ErrorKind::CopyChangesType(to, from) => {
                format!("{} and {} have different types", value(to), value(from))
            }
            ErrorKind::CopyClobbers => "a copy cannot clobber registers".to_owned(),
            ErrorKind::Excluded(at) => {
                format!("{} is excluded or reserved, so it cannot hold a value", register(at))
            }
            ErrorKind::NotReserved(at) => {
                format!("{} is neither reserved nor excluded, so the operand needs a value", register(at))
            }
            ErrorKind::Conflict(at) => format!("{} is needed for two things at once", register(at)),
            ErrorKind::OutOfRegisters(class) => {
                format!("class `{}` has too few registers here", names.class(class))
            }
            ErrorKind::ForeignAllocation => "the allocation was made for another function".to_owned(),
            ErrorKind::ConstraintBroken(at) => format!("its constraint does not allow {}", register(at)),
            ErrorKind::NotHeld(read, at) => format!("{} may not hold {}", register(at), value(read)),
            ErrorKind::NotListed(at) => format!("{} is missing from the used registers", register(at)),
        }
    }
}

impl Shortage {
    pub(crate) fn describe(self, place: Place, machine: &Machine, function: &Function) -> Error {
        let mut error = Fault(place, ErrorKind::OutOfRegisters(self.class)).describe(machine, function);
        let names = Names::new(machine, function);
        error.cause += &format!(": {} needed, {} available; live:", self.needed, self.available);
        for &value in self.live.iter().take(LISTED_VALUES) {
            error.cause += &format!(" {}", names.value(value));
        }
        if self.live.len() > LISTED_VALUES {
            error.cause += &format!(" and {} more", self.live.len() - LISTED_VALUES);
        }
        Error { shortage: Some(Box::new(self)), ..error }
    }
}
