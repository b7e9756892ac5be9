//! The main call: a file in, a smaller file out.

use super::pipeline::{self, Task};
use super::read::Input;
use super::report::Report;
use super::write::write;
use crate::common::{Error, Options, pool};

/// The result of [`compact`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Compacted {
    /// The new module or component.
    pub wasm: Vec<u8>,
    /// What was done.
    pub report: Report,
    /// The new source map, if debug data is kept and [`Options::source_map`] was given, or
    /// [`Options::source_map_url`] takes the map out of a `data:` link.
    pub source_map: Option<Vec<u8>>,
    /// The new debug file, if [`Options::external_debug_info`] was given and debug data is kept.
    pub external_debug_info: Option<Vec<u8>>,
}

/// Compacts every function of a module or component in the binary format.
///
/// Each new body is proved to behave like the old. A function for which that fails keeps its code, and
/// the [`Report`] says so. The same input and options always give the same bytes.
///
/// # Errors
///
/// If the input is invalid, or holds something that would go stale and that `options` do not allow
/// to be dropped. [`ErrorKind`](crate::ErrorKind) lists the cases.
pub fn compact(wasm: &[u8], options: &Options) -> Result<Compacted, Error> {
    pool::with_threads(options.jobs, || {
        let input = Input::read(wasm, options)?;
        pipeline::run(&input, Task::default(), |proved| write(&input, proved))
    })
}
