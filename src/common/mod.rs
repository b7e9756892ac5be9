//! What every other folder needs: errors, options, outcomes, escaping and the thread pool.

mod error;
mod escape;
pub(crate) mod index;
mod note;
pub(crate) mod observer;
mod options;
mod outcome;
pub(crate) mod pool;

pub use error::{Error, ErrorKind};
#[cfg(feature = "report")]
pub(crate) use escape::needs_escape;
pub use escape::printable;
pub use note::{Note, NoteKind};
pub use options::{Effort, Options, Progress, ProgressCallback};
pub use outcome::{FunctionReport, Outcome, Statistics, Totals};
