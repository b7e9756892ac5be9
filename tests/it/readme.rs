//! Runs the README's commands and checks its links. Its Rust examples are doctests.

use crate::cli::{Folder, Run, TOOL, puzzles};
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

/// Whether `text` is `pattern`, in which `...` stands for anything and any run of spaces for any other.
fn matches(pattern: &str, text: &str) -> bool {
    let squeeze = |text: &str| Vec::from_iter(text.split_whitespace()).join(" ");
    let (pattern, text) = (squeeze(pattern), squeeze(text));
    let mut parts = pattern.split("...").map(str::trim);
    let start = text.strip_prefix(parts.next().unwrap());
    let rest = start.and_then(|rest| parts.try_fold(rest, |rest, part| Some(rest.split_once(part)?.1)));
    rest.is_some_and(|rest| rest.is_empty() || pattern.ends_with("..."))
}

#[test]
fn its_commands_work_and_print_what_it_shows() {
    let folder = Folder::new();
    folder.write("fixtures/compiled/puzzles.wasm", puzzles());
    let run = |line: &str| {
        let line = line.split(" #").next().unwrap().trim();
        let prefixes = ["wasm-regcompact ", "cargo run --release -- "];
        let Some(arguments) = prefixes.iter().find_map(|prefix| line.strip_prefix(prefix)) else {
            // This very test, and the one in `install`.
            assert!(
                ["cargo test", "cargo install --locked --path ."].contains(&line),
                "no test runs `{line}`"
            );
            return None;
        };
        let runnable = cfg!(feature = "verify") || !line.contains("--verify");
        runnable.then(|| Run::of(folder.command(TOOL).args(arguments.split_whitespace()), b"").exits(0))
    };
    assert!(blocks("sh").flat_map(str::lines).filter_map(run).count() > 0);

    let sessions: Vec<_> = blocks("console").flat_map(|block| block[2..].split("\n$ ")).collect();
    assert!(!sessions.is_empty());
    for session in sessions {
        let (line, shown) = session.split_once('\n').unwrap();
        let Some(run) = run(line) else { continue };
        let printed = format!("{}{}", run.text(), run.stderr);
        assert!(matches(shown, &printed), "`{line}` now prints:\n{printed}");
    }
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
