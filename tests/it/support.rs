//! What the tests of several topics need.

use anyhow::bail;
use std::fs;
use std::io::Write;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;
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

/// Says that a test was left out, which fails it in CI. It bypasses the harness, which hides the output of passing tests.
pub fn skipped(what: &str) {
    assert!(std::env::var_os("CI").is_none(), "CI may not skip {what}");
    std::io::stderr().write_all(format!("skipped {what}\n").as_bytes()).unwrap();
}

/// Checks every file, in parallel, and then panics with all the failures.
pub fn check_each(files: &[PathBuf], check: impl Fn(&Path) -> anyhow::Result<()> + Sync) {
    let failure = |file: &PathBuf| {
        let result = catch_unwind(AssertUnwindSafe(|| check(file))).unwrap_or_else(|_| bail!("it panicked"));
        result.err().map(|error| format!("{}: {error:#}", file.display()))
    };
    // Not rayon: a worker that waits for the library's pool would start other files on its own stack.
    let next = AtomicUsize::new(0);
    let work = || -> Vec<_> {
        std::iter::from_fn(|| files.get(next.fetch_add(1, Ordering::Relaxed))).filter_map(failure).collect()
    };
    let mut failures: Vec<_> = thread::scope(|scope| {
        let threads = thread::available_parallelism().map_or(1, usize::from);
        let workers: Vec<_> = (0..threads).map(|_| scope.spawn(work)).collect();
        workers.into_iter().flat_map(|worker| worker.join().unwrap()).collect()
    });
    failures.sort();
    assert!(
        failures.is_empty(),
        "{} of {} failed:\n\n{}",
        failures.len(),
        files.len(),
        failures.join("\n\n")
    );
}

/// Whether a valid module has legacy exceptions, which only Node can run.
pub fn has_legacy_exceptions(wasm: &[u8]) -> bool {
    Validator::new_with_features(WasmFeatures::all() - WasmFeatures::LEGACY_EXCEPTIONS)
        .validate_all(wasm)
        .is_err()
}
