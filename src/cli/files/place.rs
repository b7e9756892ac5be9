//! A path from the command line, where `-` is a standard stream, and the file that a path leads to.

use super::case;
use std::ffi::OsString;
use std::fmt;
use std::path::{Component, Path, PathBuf};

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

    /// Its path, unless it is a stream.
    pub fn file(&self) -> Option<&Path> {
        self.path().filter(|_| self.stream().is_none())
    }

    /// A descriptor is a stream even if it is open on a file: its owner may write to it before and after.
    pub fn stream(&self) -> Option<Stream> {
        let Self::File(path) = self else { return Some(Stream::Stdout) };
        let is_special = || path.metadata().is_ok_and(|found| !found.is_file() && !found.is_dir());
        match descriptor(path) {
            Some(1) => Some(Stream::Stdout),
            Some(2) => Some(Stream::Stderr),
            Some(3..) if is_copy_of_stdout(path) => Some(Stream::Stdout),
            Some(_) => Some(Stream::Other),
            None => is_special().then_some(Stream::Other),
        }
    }

    pub fn has_extension(&self, wanted: &str) -> bool {
        self.path().is_some_and(|path| has_extension(path, wanted))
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

/// A destination that is written to and never replaced.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Stream {
    /// Standard output, by any of its names.
    Stdout,
    Stderr,
    /// Another descriptor, a pipe or a device.
    Other,
}

/// The descriptor that `path` names, as `/dev/stdout` and `/dev/fd/3` do.
fn descriptor(path: &Path) -> Option<u32> {
    follow_links(path).find_map(|step| {
        let folder = folder_of(&step).canonicalize().ok()?;
        let is_table =
            folder == Path::new("/dev/fd") || folder.starts_with("/proc") && folder.ends_with("fd");
        step.file_name()?.to_str()?.parse().ok().filter(|_| is_table)
    })
}

#[cfg(unix)]
fn is_copy_of_stdout(descriptor: &Path) -> bool {
    use std::os::unix::fs::MetadataExt;
    let identity = |path: &Path| path.metadata().ok().map(|file| (file.dev(), file.ino()));
    identity(descriptor).is_some_and(|file| Some(file) == identity(Path::new("/dev/fd/1")))
}

#[cfg(not(unix))]
fn is_copy_of_stdout(_: &Path) -> bool {
    false
}

/// `path`, and then each path that a symbolic link at its end leads to.
fn follow_links(path: &Path) -> impl Iterator<Item = PathBuf> {
    // As many links as Linux follows.
    const MOST_LINKS: usize = 40;
    let next = |path: &PathBuf| Some(folder_of(path).join(path.read_link().ok()?));
    std::iter::successors(Some(path.to_owned()), next).take(MOST_LINKS)
}

pub fn has_extension(path: &Path, wanted: &str) -> bool {
    path.extension().is_some_and(|found| found.eq_ignore_ascii_case(wanted))
}

/// The folder that holds `path`, which is `.` for a bare name.
pub fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// The absolute path of the file that `path` leads to, through any links. It need not exist, nor its folder.
pub fn resolve(path: &Path) -> PathBuf {
    let path = follow_links(path).last().unwrap_or_default();
    let path = std::path::absolute(&path).unwrap_or(path);
    let existing =
        |start: &Path| Some(case::as_listed(start.canonicalize().ok()?).join(path.strip_prefix(start).ok()?));
    path.ancestors().find_map(existing).map_or_else(|| path.clone(), |found| simplify(&found))
}

/// Removes each `.`, and each `..` with the name before it, as a URL does: links are not followed.
pub fn simplify(path: &Path) -> PathBuf {
    let mut simple = PathBuf::new();
    for part in path.components() {
        match part {
            Component::CurDir => {}
            Component::ParentDir if simple.file_name().is_some() || simple.has_root() => _ = simple.pop(),
            _ => simple.push(part),
        }
    }
    simple
}

/// Whether `path`, through any links, lies in `folder` or below it.
pub fn is_within(path: &Path, folder: &Path) -> bool {
    resolve(path).starts_with(resolve(folder))
}

/// A file's path as given and, if that is a symbolic link, its real path. Its side files may be beside either.
pub fn locations(file: &Path) -> Vec<PathBuf> {
    [file.to_owned()].into_iter().chain(file.is_symlink().then(|| resolve(file))).collect()
}

/// Each existing file named as `file` is, with `.extension` added in lower or upper case.
pub fn beside(file: &Path, extension: &str) -> impl Iterator<Item = PathBuf> + use<> {
    let mut found = Vec::new();
    for path in locations(file) {
        let lower = path.with_added_extension(extension);
        let upper = path.with_added_extension(extension.to_ascii_uppercase());
        // A file system that ignores case has one file under both names.
        let upper = Some(upper).filter(|upper| upper.is_file() && resolve(upper) != resolve(&lower));
        found.extend(Some(lower).filter(|lower| lower.is_file()).into_iter().chain(upper));
    }
    found.into_iter()
}
