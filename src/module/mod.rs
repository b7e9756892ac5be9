//! Takes a module or component from its bytes to its compacted bytes.
//!
//! ```text
//! file ─► read ─► rewrite ─► search ─► judge ─► prove ─► write ─► file
//!                    ▲───── another version ─┘
//! ```
//!
//! `pipeline` is the one driver of these stages. `compact`, `inspect`, `single` and `prove` are the public calls.
//!
//! All that is not a function body or points into one is copied as bytes. The input, the new bodies and the output
//! are in memory at once; a function's maps are kept only if some metadata needs them.

mod compact;
mod duplicates;
mod feature_test;
mod inspect;
mod judge;
mod new_body;
mod pipeline;
mod progress;
mod prove;
mod read;
mod report;
mod single;
mod write;

pub use compact::{Compacted, compact};
pub(crate) use feature_test::may_test_features;
pub use inspect::{Inspection, Inspector, Lifetime, Occupant, Origin};
#[cfg(feature = "report")]
pub(crate) use pipeline::Decisions;
pub use prove::{Proof, prove};
pub use read::{CoreModule, core_modules, lookalike};
pub use report::{CompressedSize, Download, ModuleReport, Report};
pub use single::{CompactedFunction, FunctionCompactor, compact_function};
