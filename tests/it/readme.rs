//! Runs the README's commands and checks its links. Its Rust examples are doctests.

use crate::cli::{Folder, Run, TOOL, compacted, puzzles};
use std::path::Path;

const README: &str = include_str!("../../README.md");

/// The lines of the README's fenced blocks in this language.
fn blocks(language: &str) -> impl Iterator<Item = &str> {
    README
        .split("```")
        .skip(1)
        .step_by(2)
        .filter_map(move |block| block.strip_prefix(language)?.strip_prefix('\n'))
}

fn first_command() -> &'static str {
    blocks("sh").flat_map(str::lines).next().unwrap()
}

#[test]
fn its_commands_work() {
    let folder = Folder::new();
    folder.write("fixtures/compiled/puzzles.wasm", puzzles());
    let run = |line: &str| {
        let line = line.split(" #").next().unwrap().trim();
        let Some(arguments) = line.strip_prefix("wasm-regcompact ") else {
            // This very test, the next, the one in `install`, and those in npm/test.
            let elsewhere =
                ["scripts/test", "cargo install --locked --path .", "scripts/package dist", "scripts/page"];
            assert!(elsewhere.contains(&line) || line == first_command(), "no test runs `{line}`");
            return None;
        };
        let runnable = cfg!(feature = "verify") || !line.contains("--verify");
        runnable.then(|| Run::of(folder.command(TOOL).args(arguments.split_whitespace()), b"").exits(0))
    };
    assert!(blocks("sh").flat_map(str::lines).filter_map(run).count() > 0);
    wasm_regcompact::prove(&puzzles(), &folder.read("small.wasm")).unwrap();
    assert!(folder.read("report.html").starts_with(b"<!DOCTYPE html>"));
}

#[test]
#[ignore = "it builds the command again"]
fn its_first_command_works() {
    let (folder, line) = (Folder::new(), first_command());
    let mut words = line.strip_suffix(" small.wasm").unwrap().split(' ');
    let mut command = folder.command(words.next().unwrap());
    command.current_dir(env!("CARGO_MANIFEST_DIR")).args(words).arg(folder.path("small.wasm"));
    Run::of(&mut command, b"").exits(0);
    assert_eq!(folder.read("small.wasm"), compacted(&puzzles()));
}

#[test]
fn it_links_to_every_page_and_to_nothing_that_is_missing() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let links: Vec<_> = README.split("](").skip(1).filter_map(|rest| rest.split([')', '#']).next()).collect();
    for link in &links {
        assert!(root.join(link).exists(), "{link} is missing");
    }
    for page in crate::support::files_under(&root.join("docs"), ".md") {
        assert!(links.iter().any(|link| root.join(link) == page), "no link to {}", page.display());
    }
}
