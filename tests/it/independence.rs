//! The checker shares no code with the rewriter, so that one mistake cannot be made on both sides.

use crate::support::files_under;
use std::fs;
use std::path::Path;

/// The first way in which a file, `depth` modules below `prove`, reaches outside it.
fn escape(source: &str, depth: usize) -> Option<String> {
    let lines = source.lines().map(|line| line.split("//").next().unwrap_or_default());
    let code: String = lines.flat_map(str::split_whitespace).collect();
    let code = code.replace("crate::prove::", "");
    // Inline tests are one module deeper.
    let (code, tests) = code.split_once("#[cfg(test)]modtests{").unwrap_or((&code, ""));
    let ways = |depth: usize| {
        let fixed = ["crate::", "crateas", "wasm_regcompact", "#[path", "include!", "super::{super"];
        fixed.map(String::from).into_iter().chain(["super::".repeat(depth + 1)])
    };
    ways(depth).find(|way| code.contains(way)).or_else(|| ways(depth + 1).find(|way| tests.contains(way)))
}

#[test]
fn the_checker_imports_nothing_from_the_rest_of_the_crate() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src/prove");
    for file in files_under(&root, ".rs") {
        let depth =
            file.strip_prefix(&root).unwrap().components().count() - usize::from(file.ends_with("mod.rs"));
        assert_eq!(escape(&fs::read_to_string(&file).unwrap(), depth), None, "in {}", file.display());
    }
}

#[test]
fn ways_out_are_noticed() {
    assert!(escape("use crate :: function::Compactor;", 1).is_some());
    assert_eq!(escape("use crate::prove::Doubt;", 2), None);
    assert!(escape("use super::function;", 0).is_some());
    assert!(escape("let table = super::super::function::table();", 1).is_some());
    assert!(escape("#[path = \"../function/operators.rs\"] mod operators;", 0).is_some());
    assert_eq!(escape("pub(crate) use super::Doubt; // unlike crate::function", 1), None);
}
