//! All that may be hashed of one file: its bytes, those of its compressed copies, and the modules and scripts
//! inside it.

use crate::files::output::{Output, Replaces};
use crate::files::place::Place;
use crate::files::{compression, copies, input};
use std::path::{Path, PathBuf};
use std::{fmt, fs};
use wasm_regcompact::site::{self, Digests};

/// Some bytes that a run replaces.
pub struct Change {
    pub file: PathBuf,
    /// They are a module or a script inside the file.
    pub is_part: bool,
    pub old: Digests,
    pub new: Digests,
    pub old_size: u64,
}

impl fmt::Display for Change {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}{}", if self.is_part { "a part of " } else { "" }, self.file.display())
    }
}

/// The modules in a script, and the scripts in a page. A run changes neither their number nor their order.
fn parts(file: &Path, contents: &[u8]) -> Vec<Vec<u8>> {
    if !input::is_script(file) {
        return Vec::new();
    }
    let modules = site::embedded_modules(contents).into_iter().map(|module| module.wasm);
    // A browser hashes a script after it has turned each CRLF into LF.
    let as_parsed = |script| String::from_utf8_lossy(script).replace("\r\n", "\n").into_bytes();
    let scripts = site::inline_scripts(contents).into_iter().map(as_parsed);
    modules.chain(scripts).filter(|part| !part.is_empty()).collect()
}

/// The digests of all that a new version of `file` can change.
pub fn old_digests(file: &Path) -> Vec<Digests> {
    let contents = input::read(&Place::File(file.to_owned())).unwrap_or_default();
    let compressed = copies::paths(file).chain(compression::is_compressed(file).then(|| file.to_owned()));
    let others = compressed.filter_map(|path| fs::read(path).ok()).chain(parts(file, &contents));
    others.chain([contents]).map(|bytes| Digests::of(&bytes)).collect()
}

/// What writing `output` changes.
pub fn of(output: &Output) -> Vec<Change> {
    let is_replacement = output.replaces != Replaces::Nothing && output.files().next().is_some();
    let Some(file) = output.place.file().filter(|_| is_replacement) else { return Vec::new() };
    let mut changes = Vec::new();
    let mut add = |file: &Path, is_part, old: &[u8], new: &[u8]| {
        changes.extend((old != new && !old.is_empty()).then(|| Change {
            file: file.to_owned(),
            is_part,
            old: Digests::of(old),
            new: Digests::of(new),
            old_size: old.len() as u64,
        }));
    };
    let (old, new) = (input::read(&output.place).unwrap_or_default(), output.contents());
    add(file, false, &old, new);
    parts(file, &old).iter().zip(parts(file, new)).for_each(|(old, new)| add(file, true, old, &new));
    for (path, new) in output.files().filter_map(|(place, bytes)| Some((place.file()?, bytes))) {
        if compression::is_compressed(path) {
            add(path, false, &fs::read(path).unwrap_or_default(), new);
        }
    }
    changes
}
