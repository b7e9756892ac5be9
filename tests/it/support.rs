//! What the tests of several topics need.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use wasmparser::{Validator, WasmFeatures};

/// The path of a file or folder under `fixtures/`.
pub fn fixture(path: impl AsRef<Path>) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures").join(path)
}

/// Every file under `folder`, at any depth, whose name ends in `suffix`. Sorted, and never empty.
pub fn files_under(folder: &Path, suffix: &str) -> Vec<PathBuf> {
    let (mut files, mut folders) = (Vec::new(), vec![folder.to_owned()]);
    while let Some(folder) = folders.pop() {
        for entry in fs::read_dir(&folder).unwrap_or_else(|error| panic!("{}: {error}", folder.display())) {
            let path = entry.unwrap().path();
            if path.is_dir() {
                folders.push(path);
            } else if path.to_string_lossy().ends_with(suffix) {
                files.push(path);
            }
        }
    }
    assert!(!files.is_empty(), "{} holds no {suffix} file", folder.display());
    files.sort();
    files
}

/// Assembles the text format.
#[track_caller]
pub fn wasm(text: &str) -> Vec<u8> {
    wat::parse_str(text).unwrap_or_else(|error| panic!("{error}"))
}

/// Prints a binary in the text format.
#[track_caller]
pub fn text(wasm: &[u8]) -> String {
    wasmprinter::print_bytes(wasm).unwrap()
}

/// Panics unless the module or component is valid with every feature on.
#[track_caller]
pub fn assert_valid(wasm: &[u8]) {
    if let Err(error) = Validator::new_with_features(WasmFeatures::all()).validate_all(wasm) {
        panic!("not valid: {error}");
    }
}

/// Says that something was left out. It bypasses the harness, which hides the output of passing tests.
pub fn skipped(what: &str) {
    writeln!(std::io::stderr(), "skipped {what}").unwrap();
}
