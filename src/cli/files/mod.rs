//! Finds, reads and writes the files of a run.
//!
//! [`plan`] decides, before any work, which files make up each module's build and where their new versions
//! go. [`load`] reads one module's files, and a [`transaction`] writes a build whole or not at all.

pub mod cleanup;
pub mod copies;
pub mod input;
pub mod load;
mod lock;
pub mod place;
pub mod plan;
pub mod transaction;
mod url;
