//! A path from the command line, where `-` is a standard stream.

use std::ffi::OsString;
use std::fmt;
use std::path::{Path, PathBuf};

/// Somewhere to read from or write to.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Place {
    Standard,
    File(PathBuf),
}

impl Place {
    pub fn path(&self) -> Option<&Path> {
        match self {
            Self::Standard => None,
            Self::File(path) => Some(path),
        }
    }

    pub fn has_extension(&self, wanted: &str) -> bool {
        self.path().and_then(Path::extension).is_some_and(|found| found.eq_ignore_ascii_case(wanted))
    }

    /// What to call this place in a message about reading it.
    pub fn input_name(&self) -> String {
        self.path().map_or_else(|| "standard input".to_owned(), |path| path.display().to_string())
    }
}

impl From<OsString> for Place {
    fn from(word: OsString) -> Self {
        if word == "-" { Self::Standard } else { Self::File(word.into()) }
    }
}

/// As it was written on the command line.
impl fmt::Display for Place {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.path().unwrap_or(Path::new("-")).display().fmt(formatter)
    }
}

/// The file that `path` leads to, through any links. The file need not exist.
pub fn resolve(path: &Path) -> PathBuf {
    // As many links as Linux follows.
    const MOST_LINKS: usize = 40;
    let mut path = std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
    for _ in 0..MOST_LINKS {
        let (Ok(target), Some(folder)) = (path.read_link(), path.parent()) else { break };
        path = folder.join(target);
    }
    match (path.parent().and_then(|folder| folder.canonicalize().ok()), path.file_name()) {
        (Some(folder), Some(name)) => folder.join(name),
        _ => path,
    }
}
