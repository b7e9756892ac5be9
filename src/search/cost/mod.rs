//! What code costs after compression: the price of a move, and the [`Estimate`] of a whole download.
//!
//! The counts of all code are frozen while threads work. [`Draft`] and [`Guide`] each hold one body's
//! changes to them, and list those as updates when the body is done.

mod counts;
mod draft;
mod estimate;
mod features;
mod guide;

pub use counts::{Model, ModelUpdates};
pub use draft::Draft;
pub(crate) use estimate::{Estimate, Precision};
pub use guide::{Guide, LANES, Scores};
