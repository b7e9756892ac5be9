//! An object that the input releases before a call is freed during that call in the output too.

use crate::fuzzing::{node, oracle};
use crate::support::{skipped, wasm};
use std::process::Command;
use std::sync::Arc;
use wasmtime::{Caller, Config, Engine, ExternRef, Linker, Module, Rooted, Store, WasmFeatures};

const USE_TWICE: &str =
    "(local.set $big (call $make)) (call $use (local.get $big)) (call $use (local.get $big))";

/// Ways to let go of the object before `$work`.
fn releases() -> [String; 4] {
    let clear = "(local.set $big (ref.null extern))";
    [
        format!("{USE_TWICE} {clear} (call $work)"),
        format!("{USE_TWICE} {clear} (loop (call $work) (br_if 0 (local.get $again)))"),
        format!("{USE_TWICE} (local.set $big (local.get $never_written)) (call $work)"),
        "(drop (call $make)) (call $work) (return)".into(),
    ]
}

fn module(code: &str) -> Vec<u8> {
    wasm(&format!(
        r#"(module
          (import "host" "make" (func $make (result externref)))
          (import "host" "use" (func $use (param externref)))
          (import "host" "work" (func $work))
          (func (export "run") (param $again i32) (local $big externref) (local $never_written externref) {code}))"#
    ))
}

/// Whether the object survives a collection during `$work`.
fn kept_in_wasmtime(wasm: &[u8]) -> wasmtime::Result<bool> {
    /// The object holds a second reference to `token`.
    struct Host {
        token: Arc<()>,
        kept: Option<bool>,
    }
    let engine = Engine::new(Config::new().wasm_features(WasmFeatures::WASM3, true))?;
    let mut linker = Linker::new(&engine);
    linker.func_wrap("host", "make", |caller: Caller<'_, Host>| {
        let token = Arc::clone(&caller.data().token);
        ExternRef::new(caller, token).map(Some)
    })?;
    linker.func_wrap("host", "use", |_: Option<Rooted<ExternRef>>| {})?;
    linker.func_wrap("host", "work", |mut caller: Caller<'_, Host>| {
        caller.gc(None)?;
        caller.data_mut().kept = Some(Arc::strong_count(&caller.data().token) > 1);
        Ok(())
    })?;
    let mut store = Store::new(&engine, Host { token: Arc::new(()), kept: None });
    let instance = linker.instantiate(&mut store, &Module::new(&engine, wasm)?)?;
    instance.get_typed_func::<i32, ()>(&mut store, "run")?.call(&mut store, 0)?;
    Ok(store.data().kept.expect("`work` is called"))
}

fn kept_in_node(wasm: &[u8]) -> bool {
    const SCRIPT: &str = "const module = new WebAssembly.Module(new Uint8Array(JSON.parse(process.argv[1])));
        const work = () => { gc(); console.log(process.memoryUsage().heapUsed > 30e6) };
        new WebAssembly.Instance(module, { host: { make: () => Array(1e7).fill(0.5), use() {}, work } }).exports.run(0)";
    let output =
        Command::new("node").args(["--expose-gc", "-e", SCRIPT, &format!("{wasm:?}")]).output().unwrap();
    serde_json::from_slice(&output.stdout).unwrap_or_else(|_| panic!("{output:?}"))
}

/// Cranelift roots only values that are used again, so here it takes a later use to keep the object.
#[test]
fn wasmtime_frees_a_released_object() {
    let used_later = module(&format!("{USE_TWICE} (call $work) (call $use (local.get $big))"));
    assert!(kept_in_wasmtime(&used_later).unwrap());
    for code in releases() {
        assert!(!kept_in_wasmtime(&oracle::compact(&module(&code)).unwrap()).unwrap(), "{code}");
    }
}

/// V8's baseline compiler roots every local and operand, so here the release itself is what counts.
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
