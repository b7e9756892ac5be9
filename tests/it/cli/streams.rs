//! Redirected streams, limits, signals and a second run. These use Linux's `/dev/fd`.

use super::side_files::with_map;
use super::{Folder, Run, TOOL, compacted, puzzles};
use std::fs::File;
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Stdio};

/// Runs a line of the shell in which `$0` is the command.
fn shell(folder: &Folder, line: &str) -> Run {
    Run::of(folder.command("sh").args(["-c", line, TOOL]), b"")
}

/// Starts a run, and returns once it has staged this many files.
fn start_and_wait_for_staging(folder: &Folder, arguments: &str, files: usize) -> Child {
    let mut child = folder.command(TOOL).args(arguments.split(' ')).stderr(Stdio::piped()).spawn().unwrap();
    while folder.names().iter().filter(|name| name.starts_with(".wasm-regcompact-")).count() < files {
        assert_eq!(child.try_wait().unwrap(), None);
        std::thread::sleep(std::time::Duration::from_millis(5));
    }
    child
}

/// A folder with a module, its map and a pipe called `pipe`. A report to the pipe waits for a reader.
fn with_pipe() -> Folder {
    let folder = with_map();
    shell(&folder, "mkfifo pipe").exits(0);
    folder
}

#[test]
fn a_descriptor_is_written_to_and_its_file_is_not_replaced() {
    let folder = Folder::new();
    for redirection in
        ["/dev/fd/1 >>log", "/dev/fd/2 2>>log", "/dev/fd/3 3>>log", "/dev/fd/3 >>log 3>&1", "alias >>log"]
    {
        folder.write("log", "before");
        shell(&folder, &format!(r#"ln -sf /dev/fd/1 alias; "$0" in.wasm -o {redirection}"#)).exits(0);
        assert_eq!(folder.read("log"), [b"before", &compacted(&puzzles())[..]].concat(), "{redirection}");
    }
    assert_eq!(folder.run("in.wasm -o /dev/fd/1 --stats").exits(0).stdout, compacted(&puzzles()));
    folder.run("in.wasm -o - --json /dev/fd/1").exits(2);
}

#[test]
fn a_pipe_cannot_be_replaced() {
    with_pipe().refuses("pipe --in-place").says("cannot be replaced");
    shell(&Folder::new(), r#"cat in.wasm | "$0" /dev/fd/0 --in-place"#).exits(1).says("cannot be replaced");
}

#[test]
fn standard_input_that_is_also_the_output_counts_as_in_place() {
    let folder = with_map();
    std::fs::remove_file(folder.path("in.wasm.map")).unwrap();
    shell(&folder, r#""$0" - -o in.wasm <in.wasm"#).exits(1).says("not at hand");
}

#[test]
fn endless_input_is_refused_by_its_limit_in_little_memory() {
    shell(&Folder::new(), r#"ulimit -d 500000; "$0" - -o out.wasm </dev/zero"#)
        .exits(1)
        .says("limit of 2 GiB");
}

#[test]
fn a_report_that_cannot_be_written_leaves_the_modules_unwritten() {
    let folder = with_map();
    let before = folder.snapshot();
    for line in [
        r#"ulimit -f 12; "$0" in.wasm --in-place --html page.html"#,
        r#""$0" in.wasm --in-place --json /dev/fd/1 >/dev/full"#,
        r#""$0" in.wasm --in-place --stats >/dev/full"#,
    ] {
        shell(&folder, line).exits(1).says("cannot write");
        assert!(folder.snapshot() == before, "{line}");
    }
}

#[test]
fn a_signal_leaves_the_old_files_and_no_temporary_one() {
    let folder = with_pipe();
    let before = folder.snapshot();
    let mut child = start_and_wait_for_staging(&folder, "in.wasm --in-place --json pipe", 2);
    shell(&folder, &format!("kill -TERM {}", child.id())).exits(0);
    assert_eq!(child.wait().unwrap().signal(), Some(15));
    assert!(folder.snapshot() == before);
}

#[test]
fn a_run_whose_input_another_has_replaced_writes_nothing() {
    let folder = with_pipe();
    let first = start_and_wait_for_staging(&folder, "in.wasm --in-place --json pipe", 2);
    folder.run("in.wasm --in-place --record-producer").exits(0);
    let second = [folder.read("in.wasm"), folder.read("in.wasm.map")];
    folder.read("pipe");
    let first = first.wait_with_output().unwrap();
    assert!(
        !first.status.success()
            && String::from_utf8_lossy(&first.stderr).contains("another process changed it")
    );
    assert_eq!([folder.read("in.wasm"), folder.read("in.wasm.map")], second);
    assert_eq!(folder.names(), ["in.wasm", "in.wasm.map", "pipe"]);
}

#[test]
fn renames_wait_for_a_run_that_is_reading_the_folder() {
    let folder = with_map();
    let (before, reader) = (folder.read("in.wasm"), File::open(folder.path(".")).unwrap());
    reader.lock_shared().unwrap();
    let mut child = start_and_wait_for_staging(&folder, "in.wasm --in-place", 2);
    std::thread::sleep(std::time::Duration::from_millis(200));
    assert_eq!(folder.read("in.wasm"), before);
    reader.unlock().unwrap();
    assert!(child.wait().unwrap().success());
    assert_ne!(folder.read("in.wasm"), before);
}
