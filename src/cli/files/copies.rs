//! The compressed copies that a web server sends in place of a file, such as `app.wasm.gz`.

use super::place::beside;
use super::url::is_in_folder_of;
use crate::failure::Failure;
use std::path::{Path, PathBuf};
use wasm_regcompact::report::{brotli, gzip};

type Compressor = fn(&[u8]) -> Vec<u8>;

/// Each format by its extension, with its compressor at top quality if there is one here.
const FORMATS: [(&str, Option<Compressor>); 3] =
    [("gz", Some(gzip)), ("br", Some(|file| brotli(file, 11))), ("zst", None)];

pub struct CompressedCopy {
    pub path: PathBuf,
    pub compress: Compressor,
}

/// Every compressed copy of `file`, which itself need not exist.
pub fn paths(file: &Path) -> impl Iterator<Item = PathBuf> {
    FORMATS.iter().flat_map(move |(extension, _)| beside(file, extension))
}

/// The copies that exist beside `file`. Fails if one of them cannot be refreshed.
pub fn find(file: &Path) -> Result<Vec<CompressedCopy>, Failure> {
    let mut copies = Vec::new();
    for (extension, compress) in FORMATS {
        for path in beside(file, extension) {
            let refuse = |why| {
                let failure =
                    Failure::new(format!("{} would keep the old contents, as {why}", path.display()));
                failure.with_help("delete it, and compress after this step")
            };
            let compress = compress.ok_or_else(|| refuse("only gzip and brotli are refreshed"))?;
            if !is_in_folder_of(file, &path) {
                return Err(refuse("it is a symbolic link out of its folder"));
            }
            copies.push(CompressedCopy { path, compress });
        }
    }
    Ok(copies)
}
