//! `prove`, `explain` and `alloc`.

use super::{DOUBLE, Folder, compacted, puzzles};
use crate::support::text;

#[test]
fn prove_accepts_a_right_rewrite() {
    let folder = Folder::new();
    folder.write("out.wasm", compacted(&puzzles()));
    folder.run("prove in.wasm out.wasm --strict").exits(0).prints("4 functions proved, 0 identical");
    assert_eq!(folder.run("-q prove in.wasm out.wasm").exits(0).text(), "");
}

#[test]
fn prove_names_the_function_and_both_offsets() {
    let folder = Folder::new();
    folder.write("old.wat", DOUBLE).write("new.wat", DOUBLE.replace("i32.add", "i32.sub"));
    let run =
        folder.run("prove old.wat new.wat").exits(1).says("cannot prove that new.wat behaves like old.wat");
    run.says("function 0 (double)").says("of the original and 0x");
}

#[test]
fn prove_names_the_file_that_is_broken() {
    let folder = Folder::new();
    folder.write("cut.wasm", &puzzles()[..500]);
    folder.run("prove in.wasm cut.wasm").exits(1).says("error: cut.wasm: ");
    folder.run("prove cut.wasm in.wasm").exits(1).says("error: cut.wasm: ");
}

#[test]
fn explain_lists_every_instruction_of_both_bodies() {
    // Each instruction's operator, in order, up to the end of the first function.
    let operators = |lines: &mut dyn Iterator<Item = &str>| -> Vec<String> {
        lines.filter_map(|line| line.split_whitespace().next()).map(str::to_owned).collect()
    };
    let first_body = |module: &[u8]| {
        let text = text(module);
        let lines =
            text.lines().skip_while(|line| !line.starts_with("  (func")).take_while(|line| *line != "  )");
        operators(&mut lines.filter(|line| !line.trim_start().starts_with('(')))
    };
    let run = Folder::new().run("explain in.wasm --function count_primes").exits(0);
    let mut rows = run.text().lines().skip_while(|line| !line.starts_with("before"));
    let middle = rows.next().unwrap().find("after").unwrap() - 2;
    assert_eq!(operators(&mut rows.clone().map(|row| &row[..middle])), first_body(&puzzles()));
    assert_eq!(operators(&mut rows.map(|row| &row[middle + 1..])), first_body(&compacted(&puzzles())));
}

#[test]
fn explain_shows_which_old_locals_share_a_slot() {
    let source = r#"(module (import "" "next" (func $next (result i32))) (import "" "use" (func $use (param i32)))
        (func $phases (local $early i32) (local $late i32)
          (local.set $early (call $next)) (loop (call $use (local.get $early)) (br_if 0 (call $next)))
          (local.set $late (call $next)) (loop (call $use (local.get $late)) (br_if 0 (call $next)))))"#;
    let run = Folder::new().write("in.wat", source).run("explain in.wat -f 2").exits(0);
    run.prints("function 2 (phases)\n")
        .prints("2 -> 1 locals (lower bound 1)")
        .prints("4  0 $early, 1 $late\n");
}

#[test]
fn explain_folds_runs_of_nameless_locals() {
    let writes: String = [0, 1, 2, 4].map(|local| format!("(local.set {local} (i32.const 1))")).concat();
    let folder = Folder::new();
    folder.write("in.wat", format!("(module (func (local i32 i32 i32 i32 i32) {writes}))"));
    folder.run("explain in.wat -f 0").exits(0).prints("Old locals that need no slot: 0-2, 4\n");
}

#[test]
fn explain_finds_a_function_by_any_of_its_names() {
    let folder = Folder::new();
    folder.write(
        "in.wat",
        "(module (func $run) (func $run_all) (func $_ZN4core3fmt5write17h0123456789abcdefE))",
    );
    let names = [("run", 0), ("$run_all", 1), ("all", 1), ("core::fmt::write", 2), ("fmt", 2), ("2", 2)];
    for (name, index) in names {
        folder.run(&format!("explain in.wat -f {name}")).exits(0).prints(&format!("function {index} ("));
    }
    folder.run("explain in.wat -f ru").exits(1).says("2 functions match").says("function 1 (run_all)");
    folder.run("explain in.wat -f 3").exits(1).says("in.wat: no function").says("from 0 to 2");
}

#[test]
fn explain_tells_the_modules_of_a_component_apart() {
    let folder = Folder::new();
    folder.write("in.wat", "(component (core module (func $first)) (core module (func $second)))");
    folder.run("explain in.wat -f 0").exits(1).says("--module");
    folder.run("explain in.wat -f 0 --module 1").exits(0).prints("core module 1, function 0 (second)");
}

#[test]
fn alloc_prints_the_allocation_or_the_place_of_a_mistake() {
    let program = "regalloc 1
class r 4
block entry
  args out %a:r0, out %b:r1
  add inout %a -> %sum:r, in %b:r
  ret in %sum:r0
";
    let folder = Folder::new();
    folder.write("add.ra", program).write("wrong.ra", program.replace("%b:r\n", "%b:q\n"));
    for flags in ["", "--fast --reuse fifo"] {
        folder.run(&format!("alloc add.ra {flags}")).exits(0).prints("add inout %a -> %sum:r0, in %b:r1\n");
    }
    folder.run("alloc wrong.ra").exits(1).says("error: wrong.ra:5:33: ");
}
