//! Says what a move does to the compressed size of the code.
//!
//! The counts of all code are frozen while threads work. [`Draft`] and [`Guide`] each hold one body's
//! changes to them, and list those as updates when the body is done.

mod draft;
mod features;
mod grams;
mod guide;
mod model;
mod nearby;
mod shards;
mod table;

pub use draft::Draft;
pub use guide::{Guide, LANES, Scores};
pub use model::{Model, ModelUpdates};
