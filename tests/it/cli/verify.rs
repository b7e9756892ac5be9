//! `compare` and `--verify`.

use super::{DOUBLE, Folder, compacted, puzzles};
use crate::support::fixture;
use std::fs;

#[test]
fn verify_says_what_ran_and_keeps_standard_output_for_the_module() {
    let run =
        Folder::new().run("in.wasm -o - --verify --seed 7 --invoke count_queens 6 --invoke count_primes 100");
    let run = run.exits(0).says("count_queens(6): returned 4\n").says("count_primes(100): returned 25\n");
    assert_eq!(run.says("4 functions ran").says("(--seed 7)").stdout, compacted(&puzzles()));
}

#[test]
fn compare_shows_the_call_that_differs() {
    let folder = Folder::new();
    folder.write("a.wat", DOUBLE).write("b.wat", DOUBLE.replace("i32.add", "i32.mul"));
    folder.run("compare a.wat a.wat").exits(0).prints("agree: 1 function ran, 0 gave no verdict");
    let run = folder
        .run("compare a.wat b.wat --invoke double 3")
        .exits(1)
        .says("a.wat and b.wat behave differently");
    run.says("double(3)").says("returned 6").says("returned 9");
}

#[test]
fn negative_arguments_are_not_flags() {
    let folder = Folder::new();
    folder.write("a.wat", r#"(module (func (export "f") (param i32 f64 i64) (result i32) (local.get 0)))"#);
    let run = folder.run("compare a.wat a.wat --invoke f -7 -inf -0x10 -q").exits(0);
    assert_eq!(run.text(), "f(-7, -inf, -16): returned -7\n");
    folder.run("compare a.wat a.wat --invoke g").exits(1).says("a.wat: cannot invoke \"g\"");
}

#[test]
fn running_nothing_is_exit_3_and_writes_nothing() {
    let folder = Folder::new();
    folder.write("endless.wat", r#"(module (func (export "f") (local i32) (loop (br 0))))"#);
    folder.run("compare endless.wat endless.wat").exits(3).says("no verdict").says("out of fuel");
    folder.run("endless.wat -o out.wasm --verify").exits(3).says("out of fuel");
    assert_eq!(folder.names(), ["endless.wat", "in.wasm"]);
}

/// A folder that also holds these files of `fixtures/linked/`.
fn with_linked(names: [&str; 2]) -> Folder {
    let folder = Folder::new();
    for name in names {
        folder.write(name, fs::read(fixture("linked").join(name)).unwrap());
    }
    folder
}

#[test]
fn compare_says_which_binding_showed_a_difference() {
    let folder = with_linked(["globals.wat", "globals.wrong.wat"]);
    folder.run("compare globals.wat globals.wat").exits(0).prints("under 2 bindings of the imports");
    folder
        .run("compare globals.wat globals.wrong.wat")
        .exits(1)
        .says("imports: host.a and host.b are one global");
}

#[test]
fn a_panic_in_the_engine_is_a_message() {
    let folder = with_linked(["empty-else.wat", "missing-else.wat"]);
    let crashing = String::from_utf8(folder.read("empty-else.wat")).unwrap().replace("(else)", "");
    folder.write("crashing.wat", crashing);
    for (arguments, code, message) in [
        ("missing-else.wat -o out.wasm --verify", 3, "wasmtime crashed while it compiled the first module"),
        (
            "compare crashing.wat empty-else.wat -j 1",
            3,
            "wasmtime crashed while it compiled the first module",
        ),
        ("compare empty-else.wat crashing.wat", 1, "second: crashed wasmtime"),
    ] {
        let run = folder.run(arguments).exits(code).says(message);
        assert!(!run.stderr.contains("panicked") && !run.stderr.contains("BACKTRACE"), "{}", run.stderr);
    }
    assert!(!folder.path("out.wasm").exists());
}
