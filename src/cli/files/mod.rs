//! Finds, reads and writes the files of a run.

pub mod input;
pub mod output;
pub mod place;
pub mod plan;
pub mod side_file;
