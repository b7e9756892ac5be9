//! Says what a change to a body does to the compressed size of the module.
//!
//! The module's counts are frozen while threads work. [`Draft`] and [`Guide`] each hold one body's
//! differences from them, and list those as updates when the body is done.

mod counts;
mod draft;
mod features;
mod guide;

pub use counts::{Model, ModelUpdates};
pub use draft::{Draft, list_grams};
pub use guide::{Guide, LANES, Scores, list_contexts};
