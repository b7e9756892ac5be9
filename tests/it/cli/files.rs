//! Where results are written, and that nothing is lost on the way.

use super::{DOUBLE, Folder, TOOL, compacted, puzzles};
use crate::support::wasm;
use std::process::Stdio;

#[test]
fn a_bad_input_is_reported_and_the_others_are_done() {
    let folder = Folder::new();
    folder.write("bad.wasm", "").write("text/last.wat", DOUBLE);
    let run = folder.run("in.wasm bad.wasm text/last.wat --out-dir new/dist").exits(1);
    run.says("bad.wasm: the file is empty").says("1 of 3 inputs failed");
    assert_eq!(folder.read("new/dist/in.wasm"), compacted(&puzzles()));
    assert_eq!(folder.read("new/dist/last.wasm"), compacted(&wasm(DOUBLE)));
    assert!(!folder.path("new/dist/bad.wasm").exists());
}

#[test]
fn in_place_replaces_binaries_and_spares_text() {
    let folder = Folder::new();
    folder
        .write("source.wat", DOUBLE)
        .run("source.wat in.wasm --in-place")
        .exits(1)
        .says("source.wat: this is text");
    assert_eq!(folder.read("source.wat"), DOUBLE.as_bytes());
    assert_eq!(folder.read("in.wasm"), compacted(&puzzles()));
    assert_eq!(folder.names(), ["in.wasm", "source.wat"]);
}

#[test]
fn an_output_that_cannot_be_written_is_named() {
    let folder = Folder::new();
    folder
        .run("in.wasm -o absent/out.wasm")
        .exits(1)
        .says("cannot write absent/out.wasm: there is no folder absent");
    folder.run("in.wasm -o .").exits(1).says("use --out-dir");
    folder.run("in.wasm -o out.wasm --json absent/report.json").exits(1).says("there is no folder absent");
    assert_eq!(folder.names(), ["in.wasm"]);
}

#[test]
fn max_locals_names_the_functions_above_it_and_writes_only_reports() {
    let folder = Folder::new();
    // Each value is read twice after the other was made, so neither can wait on the stack.
    folder.write(
        "in.wat",
        r#"(module (import "" "next" (func $next (result i32))) (import "" "use" (func $use (param i32)))
             (func $lean)
             (func $_ZN4game4stepEv (local i32 i32)
               (local.set 0 (call $next)) (local.set 1 (call $next))
               (loop (call $use (local.get 0)) (call $use (local.get 1)) (br 0))))"#,
    );
    let run = folder.run("in.wat -o out.wasm --max-locals 1 --json report.json").exits(1);
    assert_eq!(
        run.stderr,
        "error: in.wat: 1 function above --max-locals 1\n  function 3 (game::step()): 2 locals\n"
    );
    assert_eq!(folder.names(), ["in.wasm", "in.wat", "report.json"]);
    folder.run("in.wat --max-locals 2").exits(0).says("2 -> 2 locals; no module written");
}

#[test]
fn a_closed_pipe_is_no_error() {
    let folder = Folder::new();
    let uses = [
        "in.wasm -o -",
        "in.wasm --stats --html -",
        "explain in.wasm -f 0",
        "completions zsh",
        "man",
        "--help",
    ];
    for arguments in uses {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let mut command = folder.command(TOOL);
        command
            .args(arguments.split(' '))
            .stdout(writer.try_clone().unwrap())
            .stderr(writer)
            .stdin(Stdio::null());
        assert_eq!(command.status().unwrap().code(), Some(0), "{arguments}");
    }
}

#[cfg(unix)]
mod unix {
    use super::*;
    use std::fs;
    use std::os::unix::fs::{FileTypeExt, PermissionsExt, symlink};

    #[test]
    fn a_replaced_file_keeps_its_mode_and_a_new_one_gets_the_usual() {
        let folder = Folder::new();
        let mode = |name| fs::metadata(folder.path(name)).unwrap().permissions().mode() & 0o777;
        folder.run("in.wasm -o new.wasm").exits(0);
        assert_eq!(mode("new.wasm"), mode("in.wasm"));
        fs::set_permissions(folder.path("in.wasm"), fs::Permissions::from_mode(0o751)).unwrap();
        folder.run("in.wasm -o in.wasm").exits(0);
        assert_eq!((mode("in.wasm"), folder.read("in.wasm")), (0o751, folder.read("new.wasm")));
    }

    #[test]
    fn a_link_is_written_through() {
        let folder = Folder::new();
        symlink("target.wasm", folder.path("link.wasm")).unwrap();
        folder.run("in.wasm -o link.wasm").exits(0);
        assert!(folder.path("link.wasm").is_symlink());
        assert_eq!(folder.read("target.wasm"), compacted(&puzzles()));
    }

    #[test]
    fn a_named_pipe_is_written_to_and_not_replaced() {
        let folder = Folder::new();
        assert!(folder.command("mkfifo").arg("pipe").status().unwrap().success());
        let pipe = folder.path("pipe");
        let reader = std::thread::spawn(|| fs::read(pipe).unwrap());
        folder.run("in.wasm -o pipe").exits(0);
        assert!(fs::metadata(folder.path("pipe")).unwrap().file_type().is_fifo());
        assert_eq!(reader.join().unwrap(), compacted(&puzzles()));
    }

    #[test]
    fn a_write_that_fails_half_way_leaves_the_old_file() {
        let folder = Folder::new();
        let script = r#"trap '' XFSZ; ulimit -f 1; exec "$0" in.wasm --in-place"#;
        folder.write(
            "in.wasm",
            wasm(&format!(r#"(module (memory 1) (func (local i32)) (data "{}"))"#, "x".repeat(5000))),
        );
        let before = folder.read("in.wasm");
        crate::cli::Run::of(folder.command("sh").args(["-c", script, TOOL]), b"")
            .exits(1)
            .says("cannot write in.wasm");
        assert_eq!((folder.read("in.wasm"), folder.names()), (before, vec!["in.wasm".to_owned()]));
    }
}
