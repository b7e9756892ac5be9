//! Finds, reads and writes the files of a run.
//!
//! [`plan`] decides, before any work, which files make up each module's build and where their new versions
//! go. [`load`] reads one module's files. Each result becomes an [`output`], whose old [`hashes`] are looked
//! for, and a [`transaction`] writes a build whole or not at all.

mod case;
pub mod cleanup;
pub mod compression;
mod copies;
pub mod hashes;
pub mod input;
pub mod load;
pub mod lock;
pub mod output;
mod permissions;
pub mod place;
pub mod plan;
pub mod previous;
mod signatures;
pub mod transaction;
mod url;
mod walk;
