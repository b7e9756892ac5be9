//! What a run did to custom sections.

use super::printable;
use std::fmt;

/// Something that the user should know about a custom section. It displays as one escaped line.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Note {
    /// What happened.
    pub kind: NoteKind,
    /// In a component, the position of the section's core module, if it is in one.
    pub module: Option<usize>,
    /// The section's name.
    pub section: String,
    /// What happened and why, in words.
    pub message: String,
}

/// What happened to a custom section.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum NoteKind {
    /// It was dropped because the options ask for that.
    Stripped,
    /// It is of an unknown kind, and was copied. If it points into code, it is stale now.
    Unknown,
    /// It is an index that debuggers can rebuild, and was dropped.
    IndexDropped,
    /// All or part of it was dropped, as it could not be kept true.
    Dropped,
    /// All or part of it was dropped, as it could not be read.
    Malformed,
    /// It links to a source map that was not given, and was dropped.
    SourceMapMissing,
}

impl Note {
    pub(crate) fn new(kind: NoteKind, section: &str, message: impl fmt::Display) -> Self {
        Self { kind, module: None, section: section.to_owned(), message: message.to_string() }
    }

    /// Whether information was lost that the caller did not ask to lose.
    pub fn is_warning(&self) -> bool {
        matches!(self.kind, NoteKind::Dropped | NoteKind::Malformed | NoteKind::SourceMapMissing)
    }
}

impl fmt::Display for Note {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(module) = self.module {
            write!(formatter, "core module {module}: ")?;
        }
        write!(formatter, "section `{}` {}", printable(&self.section), printable(&self.message))
    }
}
