//! Why a call failed, and where.

use super::printable;
use std::fmt;

/// What went wrong, for callers that offer a way out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The input is not WebAssembly, is cut short, or does not validate.
    Invalid,
    /// The input, or one of its functions, is larger than the stated limits.
    TooLarge,
    /// A function still has more locals than engines accept.
    TooManyLocals,
    /// The input is an object file. Link it first.
    ObjectFile,
    /// A linked module has relocations. See [`Options::strip_relocations`](crate::Options::strip_relocations).
    Relocations,
    /// The input is signed. See [`Options::strip_signatures`](crate::Options::strip_signatures).
    Signed,
    /// The DWARF cannot be read or rewritten. See [`Options::strip_debug`](crate::Options::strip_debug).
    Dwarf,
    /// The DWARF is in another file, which was not given. See
    /// [`Options::external_debug_info`](crate::Options::external_debug_info) and
    /// [`Options::strip_debug`](crate::Options::strip_debug).
    ExternalDebugInfoMissing,
    /// The external debug file is unreadable, is from another build, or was given for a component.
    ExternalDebugInfo,
    /// The source map is unreadable, or was given for a component.
    SourceMap,
    /// The input links to a source map that was not given, and
    /// [`Options::replaces_input`](crate::Options::replaces_input) is set.
    SourceMapMissing,
    /// Debug data cannot follow the code, and may not be dropped. See
    /// [`Options::strip_debug`](crate::Options::strip_debug).
    DebugDataLoss,
    /// A file of [`Options::previous`](crate::Options::previous) is damaged. [`Error::previous`] says which.
    Previous,
    /// Two bodies of a function could not be proved to behave alike.
    Unproved,
    /// A function's proof ran out of steps, and its original code could not be kept.
    OverBudget,
    /// The two files given to [`prove`](crate::prove()) differ outside their function bodies.
    Different,
    /// No function with a body has the index that was asked for.
    NoSuchFunction,
    /// The threads could not be started.
    Threads,
}

/// A failure, with its place in the input where it has one.
///
/// It displays as one line, with that place. Control characters from the input are escaped.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error(Box<Details>);

#[derive(Clone, Debug, PartialEq, Eq)]
struct Details {
    kind: ErrorKind,
    message: String,
    module: Option<usize>,
    function: Option<u32>,
    function_name: Option<String>,
    offset: Option<usize>,
    rewritten_offset: Option<usize>,
    previous: Option<usize>,
}

impl Error {
    /// What went wrong.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// The cause, without the place.
    pub fn message(&self) -> &str {
        &self.0.message
    }

    /// In a component, the position of the core module among [`core_modules`](crate::core_modules).
    pub fn module(&self) -> Option<usize> {
        self.0.module
    }

    /// The function's index, imports counted.
    pub fn function(&self) -> Option<u32> {
        self.0.function
    }

    /// The byte offset in the input. From [`prove`](crate::prove()), that is the original.
    pub fn offset(&self) -> Option<usize> {
        self.0.offset
    }

    /// From [`prove`](crate::prove()), the byte offset in the rewritten file. An error with this offset
    /// alone is a fault of that file.
    pub fn rewritten_offset(&self) -> Option<usize> {
        self.0.rewritten_offset
    }

    /// The position in [`Options::previous`](crate::Options::previous) of the file that is at fault.
    pub fn previous(&self) -> Option<usize> {
        self.0.previous
    }

    pub(crate) fn new(kind: ErrorKind, message: impl fmt::Display) -> Self {
        Self(Box::new(Details {
            kind,
            message: printable(&message.to_string()).into_owned(),
            module: None,
            function: None,
            function_name: None,
            offset: None,
            rewritten_offset: None,
            previous: None,
        }))
    }

    pub(crate) fn invalid(error: wasmparser::BinaryReaderError) -> Self {
        // wasmparser puts each cause on a line of its own.
        Self::new(ErrorKind::Invalid, error.message().replace('\n', ": ")).at(error.offset() as usize)
    }

    pub(crate) fn at(mut self, offset: usize) -> Self {
        self.0.offset = Some(offset);
        self
    }

    pub(crate) fn at_rewritten(mut self, offset: usize) -> Self {
        self.0.rewritten_offset = Some(offset);
        self
    }

    /// Makes this a fault of the second of two files.
    pub(crate) fn of_rewritten(mut self) -> Self {
        self.0.rewritten_offset = Some(self.0.offset.take().unwrap_or(0));
        self
    }

    /// Makes this a fault of an earlier release. Its place moves into the message, as it is not in the input.
    pub(crate) fn of_previous(self, position: usize) -> Self {
        let mut error = Self::new(ErrorKind::Previous, format!("the previous release: {self}"));
        error.0.previous = Some(position);
        error
    }

    pub(crate) fn in_function(mut self, index: u32, name: Option<&str>) -> Self {
        self.0.function = Some(index);
        self.0.function_name = name.map(|name| printable(name).into_owned());
        self
    }

    pub(crate) fn in_module(mut self, module: Option<usize>) -> Self {
        self.0.module = module;
        self
    }
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let details = &self.0;
        if let Some(module) = details.module {
            write!(formatter, "core module {module}: ")?;
        }
        match (details.function, &details.function_name) {
            (Some(index), Some(name)) => write!(formatter, "function {index} ({name}): ")?,
            (Some(index), None) => write!(formatter, "function {index}: ")?,
            (None, _) => {}
        }
        formatter.write_str(&details.message)?;
        match (details.offset, details.rewritten_offset) {
            (Some(old), Some(new)) => {
                write!(formatter, " (at offset {old:#x} of the original and {new:#x} of the rewritten file)")
            }
            (Some(old), None) => write!(formatter, " (at offset {old:#x})"),
            (None, Some(new)) => write!(formatter, " (at offset {new:#x} of the rewritten file)"),
            (None, None) => Ok(()),
        }
    }
}

impl std::error::Error for Error {}
