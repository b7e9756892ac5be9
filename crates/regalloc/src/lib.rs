//! A register allocator for machines that never spill. It knows no WebAssembly.
//!
//! Describe the registers in a [`Machine`] and the code in a [`Function`], with a [`Value`] for every
//! result. An [`Allocator`] returns an [`Allocation`]: a register for each operand, the moves to insert, and a
//! count for each class.
//!
//! ```
//! use wasm_regcompact_regalloc::{Allocator, Function, Machine, Operand, check};
//!
//! let mut machine = Machine::new();
//! let r = machine.add_class("r");
//!
//! let mut function = Function::new();
//! let [a, b, sum] = [(); 3].map(|()| function.add_value(r));
//! let block = function.add_block();
//! function.add_instruction(block, "args", [Operand::output(a, r.register(0)), Operand::output(b, r.register(1))]);
//! let add = function.add_instruction(block, "add", [Operand::output(sum, r), Operand::input(a, r), Operand::input(b, r)]);
//! function.add_instruction(block, "ret", [Operand::input(sum, r.register(0))]);
//!
//! let allocation = Allocator::default().allocate(&machine, &function)?;
//! check(&machine, &function, &allocation)?;
//! assert_eq!(allocation.registers(add), [r.register(0), r.register(0), r.register(1)]);
//! assert_eq!((allocation.register_count(r), allocation.move_count()), (2, 0));
//! # Ok::<(), wasm_regcompact_regalloc::Error>(())
//! ```
//!
//! The result is the same on every run. `docs/allocator.md` has the contract and how allocation proceeds.
//!
//! | Folder | Job |
//! |---|---|
//! | `model/` | The public types, and the rules for valid input |
//! | `engine/` | Liveness, coalescing, colouring and linear scan, for variables that keep one register |
//! | `constraints/` | From a function to an allocation: lowering to the engine, splitting, recolouring, moves |
//! | `check/` | The checker, which uses only `model/` |
//! | `text/`, `json/` | The two file formats, with `limits.rs` |

mod allocator;
mod check;
mod constraints;
#[doc(hidden)]
#[allow(clippy::len_without_is_empty, reason = "only the rewriter uses this module")]
pub mod engine;
#[doc(hidden)]
#[allow(clippy::len_without_is_empty, reason = "only the rewriter uses this module")]
pub mod entity;
#[cfg(feature = "json")]
pub mod json;
mod limits;
mod model;
pub mod text;

pub use allocator::{Allocator, validate};
pub use check::check;
pub use engine::ReuseOrder;
pub use model::allocation::{Allocation, Move};
pub use model::error::{Error, ErrorKind, Place, Shortage};
pub use model::function::{Block, Function, Instruction, Value};
pub use model::machine::{Class, Machine, Register, Type};
pub use model::operand::{Constraint, Operand};
pub use model::strategy::Strategy;
