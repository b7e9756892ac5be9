//! Differential execution in wasmtime.

mod options;
mod report;

pub use options::{Invocation, Options, Progress};
pub use report::{Difference, Error, Invoked, Report, Side, Verdict};

/// Runs two modules, or the core modules of two components, and compares all that they do.
pub fn compare(_first: &[u8], _second: &[u8], options: &Options) -> Result<Report, Error> {
    options.announce(Progress::Compiling);
    todo!()
}
