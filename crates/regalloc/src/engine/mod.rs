//! The allocator proper: from reads and writes of variables to a register for each.
//!
//! ```text
//! Problem ─► Liveness ─► Bundles ─► Colourer or Scanner ─► Assignment
//! ```
//!
//! Registers are dense numbers from 0 in each class, without bound, and a lower one is cheaper. The
//! public API lowers its constraints to this form, and the WebAssembly rewriter its locals. Each phase
//! owns its buffers, so one value can serve many problems without allocating.

mod assignment;
mod bundles;
mod coalesce;
mod colour;
mod liveness;
mod occupancy;
mod parallel;
mod problem;
mod scan;

pub use assignment::{Assignment, Location};
pub use bundles::{BundleId, Bundles};
pub use coalesce::Coalescer;
pub use colour::Colourer;
pub use liveness::{LiveRange, Liveness};
pub use parallel::ParallelCopy;
pub use problem::{Access, BlockId, ClassId, ClassSet, ContextHash, Point, Problem, Reg, Var, Variable};
pub use scan::{ReuseOrder, Scanner};
