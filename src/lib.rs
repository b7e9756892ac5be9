//! Compacts the locals of WebAssembly functions, and proves every rewrite.
//!
//! [`compact`] takes a linked module or a component and returns one that behaves the same, in which
//! no function has more bytes or locals. Names, branch hints, DWARF and source maps follow the code.
//!
//! ```
//! let input = wat::parse_str(
//!     r#"(module
//!          (func (export "double") (param i32) (result i32) (local i32 i32)
//!            (local.set 1 (local.get 0))
//!            (local.set 2 (i32.add (local.get 1) (local.get 1)))
//!            (local.get 2)))"#,
//! )?;
//! let compacted = wasm_regcompact::compact(&input, &wasm_regcompact::Options::default())?;
//!
//! let totals = compacted.report.totals();
//! assert_eq!((totals.before.locals, totals.after.locals), (2, 0));
//! wasm_regcompact::prove(&input, &compacted.wasm)?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! | To | Use |
//! |---|---|
//! | compact a module or component | [`compact`], with [`Options`] |
//! | check that two files behave alike | [`prove()`] |
//! | compact bodies while a compiler emits them | [`compact_function`], [`FunctionCompactor`] |
//! | see what became of one function | [`Inspector`] |
//! | find the core modules of a component | [`core_modules`] |
//! | make the JSON report or the HTML page | `report`, with the feature of that name |
//! | allocate registers for another machine | [`regalloc`] |
//!
//! The default features, `cli` and `verify`, build the command and bring in wasmtime. No call above
//! needs them. The library never prints, and never opens a file or a URL.

mod common;
mod function;
mod metadata;
mod module;
pub mod regalloc;
#[cfg(feature = "report")]
pub mod report;
#[cfg(feature = "report")]
#[doc(hidden)]
pub mod requests;
mod search;
#[doc(hidden)]
pub mod site;
#[cfg(feature = "verify")]
pub mod verify;

pub use common::{
    Effort, Error, ErrorKind, FunctionReport, Note, NoteKind, Options, Outcome, Progress, ProgressCallback,
    Statistics, Totals, printable,
};
pub use module::{
    Compacted, CompactedFunction, CompressedSize, CoreModule, Download, FunctionCompactor, Inspection,
    Inspector, Lifetime, ModuleReport, Occupant, Origin, Proof, Report, compact, compact_function,
    core_modules, prove,
};

#[doc(hidden)]
pub use {common::observer::Observer, module::lookalike};

/// Runs the README's examples.
#[cfg(doctest)]
#[doc = include_str!("../README.md")]
mod readme {}

/// Runs the examples of the manual's page as tests.
#[cfg(doctest)]
#[doc = include_str!("../docs/library.md")]
struct Manual;
