//! A register allocator for machines that never spill. It knows no WebAssembly.
//!
//! Describe the registers in a [`Machine`] and the code in a [`Function`], and give both to an
//! [`Allocator`]. This is the crate `wasm-regcompact-regalloc`, which can also be used alone.

pub use wasm_regcompact_regalloc::{
    Allocation, Allocator, Block, Class, Constraint, Error, ErrorKind, Function, Instruction, Machine, Move,
    Operand, Place, Register, ReuseOrder, Shortage, Strategy, Type, Value, check, text, validate,
};

/// Runs the example of the manual's page as a test.
#[cfg(doctest)]
#[doc = include_str!("../docs/allocator.md")]
struct Manual;
