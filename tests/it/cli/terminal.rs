//! What differs on a terminal. `script`, of util-linux, provides one.

use super::{Folder, Run, TOOL};
use crate::support::skipped;

/// Runs a shell line in which `$TOOL` is the command. Both of its streams arrive as standard output.
fn on_terminal(folder: &Folder, line: &str) -> Option<Run> {
    if folder.command("script").arg("--version").output().is_err() {
        skipped("a test on a terminal: there is no `script`");
        return None;
    }
    let mut command = folder.command("script");
    command.args(["--quiet", "--return", "--command", line, "typescript"]);
    Some(Run::of(command.env("TOOL", TOOL).env("TERM", "xterm").env("SHELL", "/bin/sh"), b""))
}

#[test]
fn no_binary_goes_to_a_terminal() {
    if let Some(run) = on_terminal(&Folder::new(), r#""$TOOL" in.wasm -o -"#) {
        run.exits(2).prints("standard output is a terminal");
    }
}

#[test]
fn colour_is_for_terminals_that_want_it() {
    let folder = Folder::new();
    let coloured = |run: Run| run.exits(0).stdout.contains(&0x1b);
    assert!(!coloured(folder.run("in.wasm --stats")));
    assert!(coloured(folder.run("in.wasm --stats --color always")));
    for (setting, flag, expected) in [("", "", true), ("NO_COLOR=1", "", false), ("", "--color never", false)]
    {
        if let Some(run) = on_terminal(&folder, &format!(r#"{setting} "$TOOL" in.wasm --stats -q {flag}"#)) {
            assert_eq!(coloured(run), expected, "{setting}{flag}");
        }
    }
}

#[cfg(feature = "verify")]
#[test]
fn a_long_run_shows_progress_on_a_terminal_only() {
    let folder = Folder::new();
    // Each call of `spin` uses up billions of units of fuel.
    folder.write("a.wat", r#"(module (func (export "spin") (loop (br 0))) (func (export "rest")))"#);
    let arguments = "compare a.wat a.wat --invoke spin --invoke spin";
    assert_eq!(folder.run(arguments).exits(0).stderr, "");
    if let Some(run) = on_terminal(&folder, &format!(r#""$TOOL" {arguments}"#)) {
        run.exits(0).prints("running a.wat");
    }
}
