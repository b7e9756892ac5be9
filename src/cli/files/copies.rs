//! The compressed copies that a web server sends in place of a file, such as `app.wasm.gz`.

use super::compression::COPY_EXTENSIONS;
use super::place::beside;
use super::url::is_in_folder_of;
use crate::failure::Failure;
use std::path::{Path, PathBuf};

/// Every compressed copy of `file`, which itself need not exist.
pub fn paths(file: &Path) -> impl Iterator<Item = PathBuf> {
    COPY_EXTENSIONS.iter().flat_map(move |extension| beside(file, extension))
}

/// The same, for a file that is written. Fails if one of them cannot be refreshed.
pub fn find(file: &Path) -> Result<Vec<PathBuf>, Failure> {
    let copies: Vec<_> = paths(file).collect();
    let Some(outside) = copies.iter().find(|copy| !is_in_folder_of(file, copy)) else { return Ok(copies) };
    let message = format!(
        "{} would keep the old contents, as it is a symbolic link out of its folder",
        outside.display()
    );
    Err(Failure::new(message).with_help("delete it, and compress after this step"))
}
