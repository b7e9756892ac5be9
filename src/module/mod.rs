//! Splits a module or component, compacts its functions in parallel, and reassembles it.

mod error;
mod options;
mod pending;
mod report;

pub use error::{Error, ErrorKind};
pub use options::{Options, Progress, ProgressCallback};
pub use pending::*;
pub use report::{Figures, FunctionReport, ModuleReport, Note, NoteKind, Outcome, Report, Totals};
