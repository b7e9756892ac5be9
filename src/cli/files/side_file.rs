//! The files that describe a module's code from outside it: a source map, and external DWARF.

use crate::args::SectionArgs;
use crate::failure::Failure;
use crate::files::output::is_stream;
use crate::files::place::Place;
use anyhow::Result;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_encode};
use std::path::{Component, Path, PathBuf};

/// What must be escaped in one segment of a URL's path.
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

pub struct SideFile {
    pub input: Place,
    pub output: Option<Place>,
    /// The URL that leads from the new module to `output`.
    pub default_url: Option<String>,
}

impl SideFile {
    /// The source map that the flags name, or else the one beside the input.
    pub fn source_map(args: &SectionArgs, input: &Place, output: Option<&Place>) -> Result<Option<Self>> {
        if args.strip_debug {
            return Ok(None);
        }
        let Some(old) = args.input_source_map.clone().or_else(|| map_beside(input)) else {
            if args.output_source_map.is_none() && args.output_source_map_url.is_none() {
                return Ok(None);
            }
            let failure = Failure::new(format!("{}: no source map lies beside it", input.input_name()));
            return Err(failure.with_help("name one with --input-source-map").into());
        };
        let module = output.and_then(Place::path).filter(|path| !is_stream(path));
        let new = args.output_source_map.clone().or_else(|| module.map(map_path));
        // The module goes down a pipe and its map has nowhere to go, so the link will be dropped.
        let homeless = output.is_some() && new.is_none();
        Ok((!homeless).then(|| Self::new(old, new, output)))
    }

    pub fn debug_file(args: &SectionArgs, output: Option<&Place>) -> Option<Self> {
        args.input_debug_file.clone().map(|old| Self::new(old, args.output_debug_file.clone(), output))
    }

    fn new(old: PathBuf, new: Option<PathBuf>, module: Option<&Place>) -> Self {
        let module = module.and_then(Place::path);
        let default_url = new.as_deref().map(|new| relative_url(module.unwrap_or(new), new));
        Self { input: Place::File(old), output: new.map(Place::File), default_url }
    }
}

/// `MODULE.map`, if there is such a file.
pub fn map_beside(module: &Place) -> Option<PathBuf> {
    module.path().map(map_path).filter(|path| path.is_file())
}

fn map_path(module: &Path) -> PathBuf {
    module.with_added_extension("map")
}

/// The URL of the file `to`, relative to the file `from`. As in a browser, links are not followed.
fn relative_url(from: &Path, to: &Path) -> String {
    let (from, to) = (normalise(from), normalise(to));
    let folder = from.parent().unwrap_or(&from);
    let shared = folder.iter().zip(&to).take_while(|(left, right)| left == right).count();
    let up = folder.iter().skip(shared).map(|_| "..".to_owned());
    let down =
        to.iter().skip(shared).map(|name| percent_encode(name.as_encoded_bytes(), ESCAPED).to_string());
    up.chain(down).collect::<Vec<_>>().join("/")
}

fn normalise(path: &Path) -> PathBuf {
    let mut normal = PathBuf::new();
    for part in std::path::absolute(path).as_deref().unwrap_or(path).components() {
        if part == Component::ParentDir {
            normal.pop();
        } else {
            normal.push(part);
        }
    }
    normal
}
