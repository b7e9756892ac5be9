//! The new contents of one file, and the files that store them: the file itself, and its compressed copies.

use super::compression::Compression;
use super::place::Place;
use super::transaction::{Durability, Transaction};
use super::{copies, input};
use anyhow::{Context, Result};
use rayon::prelude::*;
use std::path::{Path, PathBuf};

/// What is at an output's place before the run.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Replaces {
    /// Nothing, or the result of an earlier build.
    Nothing,
    /// The same bytes as in the file that it is made from.
    CopyOfSource,
    /// That file itself.
    Source,
}

pub struct Output {
    pub place: Place,
    pub replaces: Replaces,
    /// The file that it is made from.
    source: Option<PathBuf>,
    /// It may have source text, so it is no more readable than its source.
    is_side_file: bool,
    contents: Vec<u8>,
    /// Each file to write, with its bytes unless they are `contents`.
    stored: Vec<(Place, Option<Vec<u8>>)>,
}

impl Output {
    /// An output that writes nothing until it is given contents.
    pub fn new(place: Place, source: Option<&Path>, replaces: Replaces, is_side_file: bool) -> Self {
        let source = source.map(Path::to_owned);
        Self { place, replaces, source, is_side_file, contents: Vec::new(), stored: Vec::new() }
    }

    pub fn contents(&self) -> &[u8] {
        &self.contents
    }

    /// Compresses them for each file that needs it. In place, a file that has them already is left alone.
    pub fn set_contents(&mut self, contents: Vec<u8>) -> Result<()> {
        let copies = self.place.file().map(copies::find).transpose()?.unwrap_or_default();
        let places: Vec<_> = copies.into_iter().map(Place::File).chain([self.place.clone()]).collect();
        let is_current = |place: &Place| {
            self.replaces == Replaces::Source && input::read(place).is_ok_and(|old| old == contents)
        };
        let store = |place: Place| {
            let format = place.file().and_then(|path| self.compression_of(path));
            let compressed = format.map(|format| format.compress(&contents)).transpose();
            let compressed = compressed.with_context(|| format!("cannot compress {place}"))?;
            Ok((place, compressed))
        };
        // Most outputs are one plain file, which is not worth starting threads for.
        self.stored = match places.len() {
            1 => places.into_iter().filter(|place| !is_current(place)).map(store).collect::<Result<_>>()?,
            _ => {
                places.into_par_iter().filter(|place| !is_current(place)).map(store).collect::<Result<_>>()?
            }
        };
        self.contents = contents;
        Ok(())
    }

    /// Whether brotli has to run to write it.
    pub fn is_stored_with_brotli(&self) -> bool {
        let is_brotli =
            |path: PathBuf| matches!(self.compression_of(&path), Some(Compression::Brotli { .. }));
        self.place.file().is_some_and(|file| copies::paths(file).chain([file.to_owned()]).any(is_brotli))
    }

    /// A file takes its header from its source if the two have one extension, and else keeps its own.
    fn compression_of(&self, path: &Path) -> Option<Compression> {
        let source = self.source.as_deref().filter(|source| source.extension() == path.extension());
        Compression::of(source.unwrap_or(path))
    }

    /// Each file to write, with its bytes.
    pub fn files(&self) -> impl Iterator<Item = (&Place, &[u8])> {
        self.stored.iter().map(|(place, bytes)| (place, bytes.as_deref().unwrap_or(&self.contents)))
    }

    pub fn stage(&self, files: &mut Transaction) -> Result<()> {
        let durability =
            if self.replaces == Replaces::Source { Durability::Synced } else { Durability::Cached };
        let readers =
            self.source.as_deref().filter(|_| self.is_side_file && self.replaces != Replaces::Source);
        self.files().try_for_each(|(place, bytes)| files.add(place, bytes, durability, readers))
    }
}
