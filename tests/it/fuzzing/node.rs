//! Runs modules in Node, which runs legacy exceptions as they are, and has a baseline compiler.

use std::io::Write;
use std::process::{Command, Stdio};

pub fn is_installed() -> bool {
    Command::new("node").arg("--version").output().is_ok_and(|output| output.status.success())
}

/// For each module, a line for each call of an export: `name(arguments) = outcome; state`.
pub fn transcripts(modules: &[&[u8]]) -> Vec<Vec<String>> {
    let mut node = Command::new("node")
        .args(["-e", include_str!("transcripts.js")])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .expect("node should start");
    node.stdin.take().unwrap().write_all(&serde_json::to_vec(modules).unwrap()).unwrap();
    let output = node.wait_with_output().unwrap();
    assert!(output.status.success(), "node failed with {}", output.status);
    serde_json::from_slice(&output.stdout).unwrap()
}

/// One line of a transcript.
#[derive(Debug)]
pub struct Call<'a> {
    pub name: &'a str,
    pub arguments: Vec<&'a str>,
    /// The results with commas between them, `undefined`, `exception`, or `trap MESSAGE`.
    pub outcome: &'a str,
}

impl<'a> Call<'a> {
    pub fn parse(line: &'a str) -> Self {
        let (name, rest) = line.split_once('(').unwrap();
        let (arguments, rest) = rest.split_once(") = ").unwrap();
        Call {
            name,
            arguments: arguments.split_terminator(',').collect(),
            outcome: rest.rsplit_once(';').unwrap().0,
        }
    }
}
