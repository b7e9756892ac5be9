//! The command, run as a user would run it.

mod builds;
mod compressed;
mod files;
mod hashes;
mod inputs;
mod links;
mod previous;
mod scripts;
mod side_files;
#[cfg(target_os = "linux")]
mod streams;
mod subcommands;
#[cfg(target_os = "linux")]
mod terminal;
mod usage;
#[cfg(feature = "verify")]
mod verify;

use crate::support::fixture;
use std::fs;
use std::io::Write;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use tempfile::TempDir;

pub const TOOL: &str = env!("CARGO_BIN_EXE_wasm-regcompact");

/// A module whose one function needs none of its two locals.
pub const DOUBLE: &str = r#"(module
  (func $double (export "double") (param $x i32) (result i32) (local $copy i32) (local $sum i32)
    (local.set $copy (local.get $x))
    (local.set $sum (i32.add (local.get $copy) (local.get $copy)))
    (local.get $sum)))"#;

/// A compiler's output.
pub fn puzzles() -> Vec<u8> {
    fs::read(fixture("compiled/puzzles.wasm")).unwrap()
}

/// What the library makes of a module.
pub fn compacted(wasm: &[u8]) -> Vec<u8> {
    wasm_regcompact::compact(wasm, &Default::default()).unwrap().wasm
}

/// A folder to run the command in. It starts with [`puzzles`] as `in.wasm`.
pub struct Folder(PathBuf, #[expect(dead_code, reason = "it is removed when dropped")] TempDir);

impl Folder {
    pub fn new() -> Self {
        // The command looks into the folder above, which must not be one that others use.
        let above = TempDir::new().unwrap();
        let folder = Self(above.path().join("work"), above);
        folder.write("in.wasm", puzzles());
        folder
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> &Self {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), contents).unwrap();
        self
    }

    #[track_caller]
    pub fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap()
    }

    /// The names in it, hidden ones too, sorted.
    pub fn names(&self) -> Vec<String> {
        let entries = fs::read_dir(&self.0).unwrap();
        let mut names: Vec<_> =
            entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }

    /// The contents of every file in it, at any depth.
    pub fn snapshot(&self) -> Vec<(PathBuf, Vec<u8>)> {
        let files = crate::support::files_under(&self.0, "").into_iter().filter(|path| path.is_file());
        files.map(|path| (path.clone(), fs::read(path).unwrap())).collect()
    }

    /// Runs the command, which must exit 1 and change no file.
    #[track_caller]
    pub fn refuses(&self, arguments: &str) -> Run {
        let before = self.snapshot();
        let run = self.run(arguments).exits(1);
        assert!(self.snapshot() == before, "`{arguments}` changed a file");
        run
    }

    /// A program that runs in this folder, whatever the caller's settings for colour.
    pub fn command(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        let mut command = Command::new(program);
        command
            .current_dir(&self.0)
            .env_remove("NO_COLOR")
            .env_remove("CLICOLOR")
            .env_remove("CLICOLOR_FORCE");
        command
    }

    /// Runs the command with these arguments, which are split at spaces.
    pub fn run(&self, arguments: &str) -> Run {
        Run::of(self.command(TOOL).args(arguments.split_whitespace()), b"")
    }
}

/// A finished process.
#[derive(Debug)]
pub struct Run {
    pub code: Option<i32>,
    pub stdout: Vec<u8>,
    pub stderr: String,
}

impl Run {
    pub fn of(command: &mut Command, stdin: &[u8]) -> Self {
        let mut child =
            command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        child.stdin.take().unwrap().write_all(stdin).unwrap();
        let output = child.wait_with_output().unwrap();
        Self {
            code: output.status.code(),
            stdout: output.stdout,
            stderr: String::from_utf8(output.stderr).unwrap(),
        }
    }

    pub fn text(&self) -> &str {
        str::from_utf8(&self.stdout).unwrap()
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "{}{}", String::from_utf8_lossy(&self.stdout), self.stderr);
        self
    }

    /// Standard error has this text.
    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(self.stderr.contains(text), "no {text:?} in:\n{}", self.stderr);
        self
    }

    /// Standard output has this text.
    #[track_caller]
    pub fn prints(self, text: &str) -> Self {
        assert!(self.text().contains(text), "no {text:?} in:\n{}", self.text());
        self
    }
}
