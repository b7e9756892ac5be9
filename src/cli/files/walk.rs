//! Lists the files of a folder's tree.

use super::compression::{original_of, plain_path};
use super::input::is_script;
use super::place::{has_extension, resolve};
use anyhow::{Context, Result};
use std::path::{Path, PathBuf};

/// The path from `root` of each entry under it that is no folder, sorted. It enters no symbolic link, and not
/// the folder whose real path is `excluded`.
pub fn entries_under(root: &Path, excluded: Option<&Path>) -> Result<Vec<PathBuf>> {
    let (mut found, mut pending) = (Vec::new(), vec![PathBuf::new()]);
    while let Some(folder) = pending.pop() {
        let path = root.join(&folder);
        let entries = path.read_dir().and_then(Iterator::collect::<Result<Vec<_>, _>>);
        for entry in entries.with_context(|| format!("cannot read {}", path.display()))? {
            let relative = folder.join(entry.file_name());
            if !entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                found.push(relative);
            } else if excluded.is_none_or(|excluded| resolve(&entry.path()) != excluded) {
                pending.push(relative);
            }
        }
    }
    found.sort();
    Ok(found)
}

/// Those of them that are files, with the name of a module or a script. The compressed copy of another is left out.
pub fn modules_and_scripts_under(root: &Path, excluded: Option<&Path>) -> Result<Vec<PathBuf>> {
    let mut entries = entries_under(root, excluded)?;
    entries.retain(|relative| {
        let path = root.join(relative);
        (is_script(&path) || has_extension(&plain_path(&path), "wasm"))
            && path.is_file()
            && original_of(&path).is_none()
    });
    Ok(entries)
}

/// The entries of one folder, sorted. There are none if it cannot be read.
pub fn entries_in(folder: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<_> =
        folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path()).collect();
    paths.sort();
    paths
}
