//! An object that the input releases before a call is freed during that call in the output too.

use crate::fuzzing::{node, oracle};
use crate::support::{skipped, wasm};
use std::process::Command;

const USE_TWICE: &str =
    "(local.set $big (call $make)) (call $use (local.get $big)) (call $use (local.get $big))";

/// Ways to let go of the object before `$work`.
fn releases() -> [String; 6] {
    let clear = "(local.set $big (ref.null extern))";
    [
        format!("{USE_TWICE} {clear} (call $work)"),
        format!("{USE_TWICE} {clear} (loop (call $work) (br_if 0 (local.get $again)))"),
        format!("{USE_TWICE} (local.set $big (local.get $never_written)) (call $work)"),
        format!("{USE_TWICE} (call $use (local.tee $big (call $small))) (call $work)"),
        format!(
            "{USE_TWICE} (local.set $big (local.tee $other (call $small))) (call $work) (call $use (local.get $big))"
        ),
        "(drop (call $make)) (call $work) (return)".into(),
    ]
}

fn module(code: &str) -> Vec<u8> {
    wasm(&format!(
        r#"(module
          (import "host" "make" (func $make (result externref)))
          (import "host" "small" (func $small (result externref)))
          (import "host" "use" (func $use (param externref)))
          (import "host" "work" (func $work))
          (func (export "run") (param $again i32)
            (local $big externref) (local $other externref) (local $never_written externref) {code}))"#
    ))
}

/// Whether the object survives a collection during `$work`.
fn kept_in_node(wasm: &[u8]) -> bool {
    const SCRIPT: &str = "const module = new WebAssembly.Module(new Uint8Array(JSON.parse(process.argv[1])));
        const work = () => { gc(); console.log(process.memoryUsage().heapUsed > 30e6) };
        new WebAssembly.Instance(module, { host: { make: () => Array(1e7).fill(0.5), small: () => ({}), use() {}, work } }).exports.run(0)";
    let output =
        Command::new("node").args(["--expose-gc", "-e", SCRIPT, &format!("{wasm:?}")]).output().unwrap();
    serde_json::from_slice(&output.stdout).unwrap_or_else(|_| panic!("{output:?}"))
}

/// V8's baseline compiler roots every local and operand, so the release itself is what counts. wasmtime cannot
/// tell, as it roots only values that are used again.
#[test]
fn node_frees_a_released_object() {
    if !node::is_installed() {
        return skipped("released objects in Node: it is not installed");
    }
    assert!(kept_in_node(&module(&format!("{USE_TWICE} (call $work)"))));
    assert!(kept_in_node(&module("(call $make) (call $work) (return)")));
    for code in releases() {
        assert!(!kept_in_node(&oracle::compact(&module(&code)).unwrap()), "{code}");
    }
}
