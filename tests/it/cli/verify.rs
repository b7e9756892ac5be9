//! `compare` and `--verify`.

use super::{DOUBLE, Folder, compacted, puzzles};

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
    folder.write("legacy.wat", r#"(module (func (export "f") (local i32) try catch_all end))"#);
    folder.run("compare legacy.wat legacy.wat").exits(3).says("no verdict").says("legacy exceptions");
    folder.run("legacy.wat -o out.wasm --verify").exits(3).says("legacy exceptions");
    assert_eq!(folder.names(), ["in.wasm", "legacy.wat"]);
}
