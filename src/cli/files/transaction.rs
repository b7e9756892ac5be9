//! Writes a set of files together or not at all.
//!
//! Each is first written in full beside its destination. Only then are they renamed into place, and if
//! one rename fails the earlier ones are undone.

use super::cleanup::defer_signals;
use super::lock::{Access, Stamp, lock_folders};
use super::permissions;
use super::place::{Place, Stream, folder_of, resolve};
use crate::terminal;
use anyhow::{Context, Result, ensure};
use std::collections::BTreeSet;
use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use tempfile::{Builder, TempPath};

/// Whether to wait for the disk before a rename.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Durability {
    /// The file can be made again after a power cut.
    Cached,
    /// It replaces the only copy of its input.
    Synced,
}

/// Files that are ready to be put in place. Dropping it discards them.
#[derive(Default)]
pub struct Transaction {
    staged: Vec<Staged>,
    destinations: BTreeSet<PathBuf>,
    streams: Vec<(Place, Vec<u8>)>,
    inputs: Vec<Stamp>,
}

/// A complete file that is not yet in place.
struct Staged {
    place: Place,
    destination: PathBuf,
    temporary: TempPath,
}

impl Transaction {
    /// Adds a file, and makes its folder if need be. Nobody may read it who may not read `readers`. Modules that
    /// share a file each add it, and the first counts.
    pub fn add(
        &mut self,
        place: &Place,
        bytes: &[u8],
        durability: Durability,
        readers: Option<&Path>,
    ) -> Result<()> {
        let Some(path) = place.file() else {
            self.streams.push((place.clone(), bytes.to_vec()));
            return Ok(());
        };
        let destination = resolve(path);
        if !self.destinations.insert(destination.clone()) {
            return Ok(());
        }
        let temporary = check_not_folder(path)
            .and_then(|()| Ok(stage(&destination, bytes, durability, readers)?))
            .with_context(|| cannot_write(place))?;
        self.staged.push(Staged { place: place.clone(), destination, temporary });
        Ok(())
    }

    /// Makes the commit fail if one of these inputs has changed by then.
    pub fn require_unchanged(&mut self, inputs: Vec<Stamp>) {
        self.inputs.extend(inputs);
    }

    pub fn append(&mut self, other: Self) {
        self.staged.extend(other.staged);
        self.destinations.extend(other.destinations);
        self.streams.extend(other.streams);
        self.inputs.extend(other.inputs);
    }

    /// Writes every file, or leaves all of them as they were. An error names the file.
    pub fn commit(self) -> Result<()> {
        // Bytes sent to a stream cannot be taken back, so they go when only the renames are left.
        for (place, bytes) in &self.streams {
            write_stream(place, bytes)?;
        }
        let _locks = lock_folders(self.staged.iter().map(|staged| &*staged.destination), Access::Replace)?;
        self.inputs.iter().try_for_each(Stamp::check_unchanged)?;
        let _deferred = defer_signals()?;
        rename_all(self.staged)
    }
}

/// Finds the usual reasons why a file that the user named cannot be written, before any long work.
pub fn check_writable(place: &Place) -> Result<()> {
    let check = |path: &Path| {
        check_not_folder(path)?;
        ensure!(folder_of(path).is_dir(), "there is no folder {}", folder_of(path).display());
        Ok(())
    };
    place.file().map_or(Ok(()), check).with_context(|| cannot_write(place))
}

fn check_not_folder(path: &Path) -> Result<()> {
    let ends_in_separator = path.to_string_lossy().ends_with(std::path::is_separator);
    ensure!(!path.is_dir() && !ends_in_separator, "it is a folder; name a file, or use --out-dir");
    Ok(())
}

fn cannot_write(place: &Place) -> String {
    format!("cannot write {place}")
}

fn write_stream(place: &Place, bytes: &[u8]) -> Result<()> {
    let written = match (place.stream(), place.path()) {
        (Some(Stream::Stdout), _) | (_, None) => return terminal::write_stdout(bytes),
        (Some(Stream::Stderr), _) => io::stderr().write_all(bytes),
        // To append keeps what a descriptor's file holds already.
        (_, Some(path)) => {
            fs::File::options().append(true).open(path).and_then(|mut file| file.write_all(bytes))
        }
    };
    terminal::ignore_closed_pipe(written).with_context(|| cannot_write(place))
}

/// Makes a file with an unused name in the folder of `destination`, and removes it when dropped.
fn make_beside<T>(destination: &Path, make: impl FnMut(&Path) -> io::Result<T>) -> io::Result<(T, TempPath)> {
    Ok(Builder::new().prefix(".wasm-regcompact-").make_in(folder_of(destination), make)?.into_parts())
}

fn stage(
    destination: &Path,
    bytes: &[u8],
    durability: Durability,
    readers: Option<&Path>,
) -> io::Result<TempPath> {
    let mut leftovers = defer_signals()?;
    leftovers.make_folder(folder_of(destination))?;
    let (mut file, temporary) =
        make_beside(destination, |path| permissions::create(path, destination, readers))?;
    leftovers.add_file(&temporary);
    drop(leftovers);

    file.write_all(bytes)?;
    if durability == Durability::Synced {
        file.sync_all()?;
    }
    Ok(temporary)
}

/// tempfile's own `persist` would reset the file's attributes on Windows, and fail if the old file is open.
fn persist(temporary: &mut TempPath, destination: &Path) -> io::Result<()> {
    permissions::rename(temporary, destination)?;
    temporary.disable_cleanup(true);
    Ok(())
}

fn rename_all(staged: Vec<Staged>) -> Result<()> {
    let count = staged.len();
    let mut done: Vec<(PathBuf, Option<TempPath>)> = Vec::new();
    for Staged { place, destination, mut temporary } in staged {
        let may_be_undone = done.len() + 1 < count && destination.exists();
        let renamed = may_be_undone.then(|| back_up(&destination)).transpose().and_then(|backup| {
            persist(&mut temporary, &destination)?;
            Ok(backup)
        });
        match renamed {
            Ok(backup) => done.push((destination, backup)),
            Err(error) => {
                done.into_iter().for_each(|(destination, backup)| undo(&destination, backup));
                return Err(error).with_context(|| cannot_write(&place));
            }
        }
    }
    Ok(())
}

fn back_up(file: &Path) -> io::Result<TempPath> {
    let link_or_copy = |backup: &Path| match fs::hard_link(file, backup) {
        Err(error) if error.kind() != io::ErrorKind::AlreadyExists => fs::copy(file, backup).map(drop),
        linked => linked,
    };
    Ok(make_beside(file, link_or_copy)?.1)
}

fn undo(destination: &Path, backup: Option<TempPath>) {
    let name = destination.display();
    match backup {
        Some(mut backup) => {
            backup.disable_cleanup(true);
            if permissions::rename(&backup, destination).is_err() {
                terminal::warn(format_args!(
                    "cannot restore {name}; its old version is {}",
                    backup.display()
                ));
            }
        }
        None => {
            if let Err(error) = fs::remove_file(destination) {
                terminal::warn(format_args!("cannot remove {name} again: {error}"));
            }
        }
    }
}
