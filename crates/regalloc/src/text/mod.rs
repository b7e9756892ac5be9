//! A text format for a machine and a function, with its parser and printers.
//!
//! ```
//! use wasm_regcompact_regalloc::{Allocator, text};
//!
//! let program = text::parse(
//!     "regalloc 1
//!      class r 4
//!      block entry
//!        args out %a:r0, out %b:r1
//!        add inout %a -> %sum:r, in %b:r
//!        ret in %sum:r0",
//! )?;
//! let allocation = program.allocate(&mut Allocator::default())?;
//! let listing = text::print_allocation(program.machine(), program.function(), &allocation);
//! assert!(listing.contains("add inout %a -> %sum:r0, in %b:r1"));
//! # Ok::<(), text::Error>(())
//! ```
//!
//! `docs/allocator-formats.md` has the grammar.

mod literal;
mod parse;
mod print;
mod tokens;

use std::collections::BTreeMap;

#[cfg(feature = "json")]
pub(crate) use literal::escape_controls;
pub use parse::parse;
pub use print::{print, print_allocation};

use crate::limits::{self, Limit};
use crate::{Allocation, Allocator, Function, Machine, Place};

/// The version that the printer writes, and the newest that the parser reads.
const VERSION: u32 = 1;

/// A mistake in a text, or a reason why its function cannot be allocated. It prints as
/// `line:column: message`.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{}:{}: {message}", .position.line, .position.column)]
pub struct Error {
    position: Position,
    message: String,
}

impl Error {
    /// The line, from 1.
    pub fn line(&self) -> usize {
        self.position.line
    }

    /// The column in characters, from 1.
    pub fn column(&self) -> usize {
        self.position.column
    }

    /// What is wrong, without the position.
    pub fn message(&self) -> &str {
        &self.message
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Position {
    line: usize,
    column: usize,
}

impl Position {
    const START: Self = Self { line: 1, column: 1 };

    fn error(self, message: impl Into<String>) -> Error {
        Error { position: self, message: message.into() }
    }

    fn over(self, limit: Limit) -> Error {
        self.error(limit.to_string())
    }
}

/// A machine and a function, with the place in the text where each of their parts stands.
#[derive(Clone, Debug, Default)]
pub struct Program {
    machine: Machine,
    function: Function,
    positions: BTreeMap<Place, Position>,
}

impl Program {
    /// The classes and types that the text declares.
    pub fn machine(&self) -> &Machine {
        &self.machine
    }

    /// The function that the text holds.
    pub fn function(&self) -> &Function {
        &self.function
    }

    /// Allocates the function.
    ///
    /// # Errors
    ///
    /// Those of [`Allocator::allocate`], with their line and column, and a function beyond the limits of the format.
    pub fn allocate(&self, allocator: &mut Allocator) -> Result<Allocation, Error> {
        let result = allocator.allocate_within(&self.machine, &self.function, &limits::OF_TEXT);
        result.map_err(|limit| Position::START.over(limit))?.map_err(|error| self.locate(&error))
    }

    /// Gives an error about this program its line and column.
    pub fn locate(&self, error: &crate::Error) -> Error {
        self.positions.get(&error.place()).unwrap_or(&Position::START).error(error.to_string())
    }
}
