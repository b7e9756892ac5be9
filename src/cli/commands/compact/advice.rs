//! Words the library's errors for the command line.

use crate::args::GlobalArgs;
use crate::failure::Failure;
use crate::files::plan::Job;
use wasm_regcompact::{Error, ErrorKind};

/// Names the file that is at fault, and the flags that get past the error.
pub fn with_way_out(error: &Error, job: &Job, global: &GlobalArgs) -> Failure {
    let (side_file, unfollowed) = match error.kind() {
        ErrorKind::SourceMap => (job.source_map.as_ref(), None),
        ErrorKind::ExternalDebugInfo => (job.debug_file.as_ref(), None),
        ErrorKind::SourceMapMissing => (None, job.unfollowed_map.as_ref()),
        ErrorKind::ExternalDebugInfoMissing => (None, job.unfollowed_debug_file.as_ref()),
        _ => (None, None),
    };
    let name = job.input.input_name();
    let failure = Failure::new(match side_file.and_then(|file| file.input.as_ref()) {
        Some(side_file) => format!("{name}, with {side_file}: {error}"),
        None => format!("{name}: {error}"),
    });
    advise(failure.with_details(unfollowed), error, global)
}

/// Adds the flags that get past the error.
pub fn advise(failure: Failure, error: &Error, global: &GlobalArgs) -> Failure {
    let help = match error.kind() {
        ErrorKind::Dwarf | ErrorKind::ExternalDebugInfo => {
            "--strip-debug drops the DWARF and keeps the names"
        }
        ErrorKind::ExternalDebugInfoMissing => {
            "rewrite that file too with --input-debug-file OLD --output-debug-file NEW, \
             or drop the link with --strip-debug"
        }
        ErrorKind::SourceMap => {
            "name the right map with --input-source-map, or drop the link with --strip-debug"
        }
        ErrorKind::SourceMapMissing => "write the result elsewhere, or drop the link with --strip-debug",
        ErrorKind::DebugDataLoss => "--strip-debug gives it up, with the other debug data",
        ErrorKind::Relocations => "--strip-relocations drops them",
        ErrorKind::Signed => "sign after this step; --strip-signatures drops the old signature",
        ErrorKind::Unproved | ErrorKind::OverBudget if global.strict => {
            "without --strict, a function that engines accept keeps its original code"
        }
        _ => return failure,
    };
    failure.with_help(help)
}
