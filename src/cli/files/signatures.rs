//! Detached signatures, which fit only the bytes that were signed.

use super::copies;
use super::place::beside;
use crate::failure::Failure;
use std::path::Path;

const EXTENSIONS: [&str; 6] = ["sig", "asc", "minisig", "p7s", "sigstore", "sigstore.json"];

/// Fails if `file`, or a compressed copy of it, has a signature. Copying a folder changes the order of its
/// files' dates, so no date shows that a signature is from an earlier build.
pub fn check_unsigned(file: &Path) -> Result<(), Failure> {
    let files = std::iter::once(file.to_owned()).chain(copies::paths(file));
    let mut signatures =
        files.flat_map(|file| EXTENSIONS.iter().flat_map(move |extension| beside(&file, extension)));
    let Some(signature) = signatures.next() else { return Ok(()) };
    Err(Failure::new(format!("any change would break the signature {}", signature.display()))
        .with_help("sign after this step; --strip-signatures gives up the old signature"))
}
