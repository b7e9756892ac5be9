//! Writes a set of files together or not at all.
//!
//! Each is first written in full beside its destination. Only then are they renamed into place, and if
//! one rename fails the earlier ones are undone.

use crate::files::place::{Place, resolve};
use crate::terminal;
use anyhow::{Context, Result, ensure};
use std::fs::{self, Metadata};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use tempfile::{Builder, TempPath};

/// Whether to wait for the disk before a rename.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Durability {
    /// The files can be made again after a power cut.
    Cached,
    /// They replace the only copy of their input.
    Synced,
}

/// A complete file that is not yet in place.
struct Staged<'a> {
    place: &'a Place,
    destination: PathBuf,
    temporary: TempPath,
}

/// Writes every file, or leaves all of them as they were. An error names the file.
pub fn write_all(files: &[(&Place, &[u8])], durability: Durability) -> Result<()> {
    let (mut staged, mut streams) = (Vec::new(), Vec::new());
    for &(place, bytes) in files {
        match place.path().filter(|path| !is_stream(path)) {
            Some(path) => {
                let destination = resolve(path);
                let temporary = check(path)
                    .and_then(|()| Ok(stage(&destination, bytes, durability)?))
                    .with_context(|| cannot_write(place))?;
                staged.push(Staged { place, destination, temporary });
            }
            None => streams.push((place, bytes)),
        }
    }
    // What goes down a pipe cannot be taken back, so it goes when only the renames are left.
    for (place, bytes) in streams {
        match place.path() {
            None => terminal::write_stdout(bytes)?,
            Some(path) => {
                terminal::ignore_closed_pipe(fs::write(path, bytes)).with_context(|| cannot_write(place))?
            }
        }
    }
    rename_all(staged)
}

/// Finds the usual reasons why a file cannot be written, before any long work is done for it.
pub fn check_writable(place: &Place) -> Result<()> {
    place.path().map_or(Ok(()), check).with_context(|| cannot_write(place))
}

/// A device or a pipe, such as `/dev/null`: a rename would replace it.
pub fn is_stream(path: &Path) -> bool {
    path.metadata().is_ok_and(|found| !found.is_file() && !found.is_dir())
}

fn cannot_write(place: &Place) -> String {
    format!("cannot write {place}")
}

fn check(path: &Path) -> Result<()> {
    let ends_in_separator = path.to_string_lossy().ends_with(std::path::is_separator);
    ensure!(!path.is_dir() && !ends_in_separator, "it is a folder; name a file, or use --out-dir");
    let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    ensure!(folder.is_dir(), "there is no folder {}", folder.display());
    Ok(())
}

/// Makes a file with an unused name in the folder of `destination`, and removes it when dropped.
fn make_beside<T>(destination: &Path, make: impl FnMut(&Path) -> io::Result<T>) -> io::Result<(T, TempPath)> {
    let folder = destination.parent().unwrap_or(destination);
    Ok(Builder::new().prefix(".wasm-regcompact-").make_in(folder, make)?.into_parts())
}

fn stage(destination: &Path, bytes: &[u8], durability: Durability) -> io::Result<TempPath> {
    let (mut file, temporary) = make_beside(destination, |path| fs::File::create_new(path))?;
    if let Ok(old) = destination.metadata() {
        keep_owner(&file, &old);
        file.set_permissions(old.permissions())?;
    }
    file.write_all(bytes)?;
    if durability == Durability::Synced {
        file.sync_all()?;
    }
    Ok(temporary)
}

#[cfg(unix)]
fn keep_owner(file: &fs::File, old: &Metadata) {
    use std::os::unix::fs::{MetadataExt, fchown};
    // Only root may give a file away; for anyone else the new file is rightly their own.
    let _ = fchown(file, Some(old.uid()), Some(old.gid()));
}

#[cfg(not(unix))]
fn keep_owner(_: &fs::File, _: &Metadata) {}

fn rename_all(staged: Vec<Staged<'_>>) -> Result<()> {
    let count = staged.len();
    let mut done: Vec<(PathBuf, Option<TempPath>)> = Vec::new();
    for Staged { place, destination, temporary } in staged {
        let may_be_undone = done.len() + 1 < count && destination.exists();
        let renamed = may_be_undone.then(|| back_up(&destination)).transpose().and_then(|backup| {
            temporary.persist(&destination)?;
            Ok(backup)
        });
        match renamed {
            Ok(backup) => done.push((destination, backup)),
            Err(error) => {
                done.into_iter().for_each(|(destination, backup)| undo(&destination, backup));
                return Err(error).with_context(|| cannot_write(place));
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
    match backup.map(|backup| backup.persist(destination)) {
        Some(Ok(())) => {}
        Some(Err(mut failed)) => {
            failed.path.disable_cleanup(true);
            terminal::warn(format_args!(
                "cannot restore {name}; its old version is {}",
                failed.path.display()
            ));
        }
        None => {
            if let Err(error) = fs::remove_file(destination) {
                terminal::warn(format_args!("cannot remove {name} again: {error}"));
            }
        }
    }
}
