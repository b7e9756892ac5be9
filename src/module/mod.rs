//! Splits a module or component, compacts its functions in parallel, and reassembles it.
//!
//! ```text
//! file ─► layout ─► declarations ─► rewrite ─► search ─► prove ─► assemble ─► file
//!            └─► metadata: its needs ─┘                   └► metadata ─┘
//! ```
//!
//! All that is not a function body or points into one is copied as bytes. Apart from the functions,
//! the cost is one pass over the declarations and one copy of the file. The input and the output are
//! in memory at once; a function's maps are kept only if some metadata needs them.

mod assemble;
mod candidates;
mod compact;
mod declarations;
mod exports;
mod functions;
mod input;
mod inspect;
mod layout;
mod lookalikes;
mod progress;
mod proposal;
mod prove;
mod single;
mod staging;
mod worker;

pub use compact::{Compacted, compact};
pub use inspect::{Inspection, Inspector, Lifetime, Occupant, Origin};
pub use layout::{CoreModule, core_modules};
pub use lookalikes::lookalike;
pub use prove::{Proof, prove};
pub use single::{CompactedFunction, FunctionCompactor, compact_function};
