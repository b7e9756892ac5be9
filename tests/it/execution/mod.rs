//! `verify::compare`: what it sees, what it leaves undecided, and what it says it cannot run.

mod bindings;
mod commuting;
mod legacy;
mod linked;
mod references;

use crate::support::wasm;
use std::sync::{Arc, Mutex};
use wasm_regcompact::verify::{
    Difference, Error, Invocation, Options, Progress, Report, Side, Verdict, compare,
};

/// Two modules from one text, in which `CODE` is replaced by each of `code`.
fn pair(fields: &str, code: [&str; 2]) -> [Vec<u8>; 2] {
    code.map(|code| wasm(&format!("(module {})", fields.replace("CODE", code))))
}

fn run_with(fields: &str, code: [&str; 2], options: &Options) -> Result<Report, Error> {
    let [first, second] = pair(fields, code);
    compare(&first, &second, options)
}

fn run(fields: &str, code: [&str; 2]) -> Report {
    run_with(fields, code, &Options::default()).unwrap()
}

/// Also checks that the first module agrees with itself, so the difference is the code's.
#[track_caller]
fn difference(fields: &str, code: [&str; 2]) -> Difference {
    let control = run(fields, [code[0], &format!("nop {}", code[0])]);
    assert_eq!(control.verdict(), Verdict::Same, "{control:?}");
    run(fields, code).difference.expect("they should differ")
}

#[track_caller]
fn obstacle(report: &Report) -> &str {
    assert_eq!(report.verdict(), Verdict::NothingRan, "{report:?}");
    &report.obstacles[0]
}

fn invoking(calls: &[(&str, &[&str])]) -> Options {
    let mut options = Options::default();
    options.calls_per_function = 0;
    options.invocations =
        calls.iter().map(|&(name, arguments)| Invocation::new(name, arguments.to_vec())).collect();
    options
}

const NULLARY: &str = r#"(func (export "f") (result i32) CODE)"#;
const UNARY: &str = r#"(func (export "f") (param i32) (result i32) CODE)"#;
const ONE_OR_TWO: [&str; 2] = ["(i32.const 1)", "(i32.const 2)"];

#[test]
fn results_and_trap_kinds_are_compared() {
    let found = difference(NULLARY, ONE_OR_TWO);
    assert_eq!(
        found.to_string(),
        "the outcome differs after f()\n  first:  returned 1\n  second: returned 2"
    );
    let found = difference(NULLARY, ["unreachable", "(i32.div_u (i32.const 1) (i32.const 0))"]);
    assert_eq!(found.second, "wasm trap: integer divide by zero");
}

#[test]
fn the_constants_of_the_code_are_tried_as_arguments() {
    let mut options = Options::default();
    options.calls_per_function = 100;
    let report = run_with(UNARY, ["(i32.eq (local.get 0) (i32.const 987654))", "(i32.const 0)"], &options);
    assert_eq!(report.unwrap().difference.unwrap().call, "f(987654)");
}

#[test]
fn pointer_arguments_lead_to_more_pointers() {
    let fields = format!("(memory 1) {UNARY}");
    let mut options = Options::default();
    options.calls_per_function = 32;
    let chase = ["(i32.load (i32.load (local.get 0)))", "(i32.load offset=4 (i32.load (local.get 0)))"];
    let found = run_with(&fields, chase, &options).unwrap().difference.unwrap();
    assert!(
        found.first.starts_with("returned")
            && found.earlier_calls.iter().any(|it| it.contains("seeded data"))
    );
}

#[test]
fn a_stack_pointer_that_no_runtime_has_set_gets_a_stack() {
    let fields = format!("(memory 16) (global (mut i32) (i32.const 0)) {UNARY}");
    let push = "(i32.store (i32.sub (global.get 0) (i32.const 8)) (local.get 0)) (i32.const 0)";
    assert_eq!(run(&fields, [push; 2]).returned, 1);
}

#[test]
fn state_is_compared_even_where_it_is_not_exported() {
    let subject = |declarations: &str, write: &str| {
        let code = ONE_OR_TWO.map(|value| write.replace("VALUE", value));
        difference(&format!(r#"{declarations} (func (export "f") CODE unreachable)"#), [&code[0], &code[1]])
            .subject
    };
    assert_eq!(subject("(global (mut i32) (i32.const 0))", "(global.set 0 VALUE)"), "global 0");
    assert_eq!(subject("(memory 1)", "(i32.store (i32.const 32) VALUE)"), "memory 0 at 0x20");
    assert_eq!(subject("(memory 0) (memory i64 1)", "(i32.store 1 (i64.const 8) VALUE)"), "memory 1 at 0x8");
    assert_eq!(subject("(memory 1 1 shared)", "(i32.atomic.store (i32.const 4) VALUE)"), "memory 0 at 0x4");
    assert_eq!(subject("(memory 1)", "(drop (memory.grow VALUE))"), "the size of memory 0");
    let table = "(table 3 funcref) (elem (i32.const 1) $a $b) (func $a) (func $b)";
    assert_eq!(subject(table, "(table.set (i32.const 0) (table.get VALUE))"), "table 0 at 0");
    let object = "(type $s (struct (field (mut i32)))) (global (ref $s) (struct.new_default $s))";
    assert_eq!(subject(object, "(struct.set $s 0 (global.get 0) VALUE)"), "global 0");
}

#[test]
fn a_write_to_a_large_memory_is_traced_to_its_call() {
    let fields = r#"(memory 600) (func (export "a")) (func (export "b") (i32.store (i32.const 30000000) CODE))
        (func (export "c"))"#;
    let found = difference(fields, ONE_OR_TWO);
    assert_eq!((&*found.call, &*found.subject), ("b()", "memory 0 at 0x1c9c380"));
    assert!(found.earlier_calls.is_empty(), "{found}");
}

#[test]
fn host_calls_are_compared_with_their_arguments_and_order() {
    let fields =
        r#"(import "env" "a" (func $a (param i32))) (import "env" "b" (func $b)) (func (export "f") CODE)"#;
    let found =
        difference(fields, ["(call $b) (call $a (i32.const 1))", "(call $b) (call $a (i32.const 2))"]);
    assert!(found.subject == "host call 2" && found.second.starts_with("env.a(2)"), "{found}");
    let found =
        difference(fields, ["(call $b) (call $a (i32.const 1))", "(call $a (i32.const 1)) (call $b)"]);
    assert_eq!(found.subject, "host call 1");
    assert_eq!(difference(fields, ["(call $b)", ""]).second, "none");
}

#[test]
fn exceptions_are_compared_by_tag_and_payload() {
    let fields = r#"(import "env" "t" (tag $a (param i32))) (tag $b (param i32)) (func (export "f") CODE)"#;
    let found = difference(fields, ["(throw $a (i32.const 1))", "(throw $b (i32.const 1))"]);
    assert_eq!(found.second, "threw #0 where #0 = tag 1(1)");
    difference(fields, ["(throw $a (i32.const 1))", "(throw $a (i32.const 2))"]);
}

#[test]
fn objects_are_compared_by_shape_and_sharing() {
    let fields = r#"(type $s (struct (field (mut (ref null $s)))))
        (func (export "f") (param $p (ref $s)) (result (ref $s)) CODE)"#;
    let cycle = "(struct.set $s 0 (local.get $p) (local.get $p)) (local.get $p)";
    let found = difference(fields, [cycle, "(struct.new $s (local.get $p))"]);
    assert_eq!(found.first, "returned #0 where #0 = struct(#0)");
    let fields = r#"(type $a (array (mut i8))) (func (export "f") (param (ref $a)) (array.set $a (local.get 0) (i32.const 0) CODE))"#;
    assert_eq!(difference(fields, ONE_OR_TWO).subject, "an argument");
}

#[test]
fn every_kind_of_import_gets_a_stub() {
    let fields = r#"(type $s (struct (field i8) (field (ref $f)))) (type $unused (struct))
        (import "e" "memory" (memory 1 2 shared)) (import "e" "wide" (memory i64 1))
        (import "e" "table" (table 2 funcref)) (import "e" "table64" (table i64 1 (ref extern)))
        (import "e" "base" (global $base i32)) (import "e" "sp" (global (mut i64))) (import "e" "v" (global v128))
        (import "e" "object" (global (ref $s))) (import "e" "string" (global (ref extern)))
        (import "e" "tag" (tag (param f64)))
        (import "e" "make" (func $make (result (ref $s) (ref array) (ref exn) (ref func) (ref eq) f32)))
        (elem (global.get $base) $make)
        (func (export "f") (result i32) (call $make) CODE return)"#;
    let report = run(&format!("(type $f (func (result i32))) {fields}"), ["(i32.const 1)"; 2]);
    assert_eq!(
        (report.verdict(), report.returned, report.undecided_calls),
        (Verdict::Same, 1, 0),
        "{report:?}"
    );
}

#[test]
fn inner_functions_that_differ_are_called() {
    let fields = "(func $same) (func $inner (result i32) CODE)";
    assert_eq!(difference(fields, ONE_OR_TWO).call, r#"function 1 "inner"()"#);
    assert_eq!(run(fields, ["(i32.const 1)", "nop (i32.const 1)"]).functions_run, 1);
    let mut options = Options::default();
    options.inner_functions = false;
    assert_eq!(obstacle(&run_with(fields, ONE_OR_TWO, &options).unwrap()), "there is no function to call");
}

#[test]
fn modules_with_other_declarations_are_paired_by_name() {
    let (a, b) = (r#"(import "e" "a" (func $a (result i32)))"#, r#"(import "e" "b" (global $b i32))"#);
    let f = r#"(memory (export "m") 1) (func (export "f") (result i32) (i32.add (call $a) (global.get $b)))"#;
    let other = |fields: String| run("CODE", [&format!("{a} {b} {f}"), &fields]);
    assert_eq!(other(format!("{b} {a} (func unreachable) {f}")).verdict(), Verdict::Same);
    let subject = |fields| other(fields).difference.unwrap().subject;
    assert_eq!(subject(format!(r#"{a} {b} {f} (func (export "g"))"#)), r#"the export "g""#);
    assert_eq!(subject(format!(r#"{a} {b} {f} (data (i32.const 3) "x")"#)), r#"memory "m" at 0x3"#);
    assert_eq!(subject(format!("{a} {b} {}", f.replace("(result", "(param i32) (result"))), "the type of f");
}

#[test]
fn start_functions_and_initialisers_run_first() {
    let global = "(global (mut i32) (i32.const 0))";
    let found =
        difference(&format!("{global} (func $s (global.set 0 CODE) unreachable) (start $s)"), ONE_OR_TWO);
    assert_eq!(found.call, "the start function()");
    let fields = format!(r#"{global} (func (export "_initialize") (global.set 0 (i32.const 7))) {NULLARY}"#);
    let report = run_with(&fields, ["(global.get 0)"; 2], &invoking(&[("f", &[])])).unwrap();
    assert_eq!(report.invoked[0].outcome, "returned 7");
}

#[test]
fn a_start_function_that_never_ends_is_reported() {
    let mut options = Options::default();
    options.fuel = 1000;
    let report = run_with("(func $s CODE (loop (br 0))) (start $s)", ["", "nop"], &options).unwrap();
    assert!(obstacle(&report).starts_with("the start function gave no verdict: out of fuel"), "{report:?}");
}

#[test]
fn a_constant_expression_cannot_fill_gigabytes() {
    let fields =
        format!("(type $a (array i64)) (global (ref $a) (array.new $a (i64.const 1) CODE)) {NULLARY}");
    let mut options = Options::default();
    options.fuel = 1000;
    let report = run_with(&fields, ["(i32.const 300000000)", "(i32.const 1)"], &options).unwrap();
    assert!(obstacle(&report).contains("fuel"), "{report:?}");
}

#[test]
fn exhaustion_and_waiting_give_no_verdict() {
    let wait = "(memory.atomic.wait32 (i32.const 0) (i32.const 0) (i64.const -1))";
    let spin = "(loop (drop (call $host)) (br 0)) unreachable";
    let fill = "(loop (memory.fill (i32.const 0) (i32.const 1) (i32.const 65536)) (br 0)) unreachable";
    let hoard = "(array.len (array.new_default $bytes (i32.const 100000000)))";
    let fields = format!(
        r#"(type $bytes (array i8)) (import "e" "h" (func $host (result i32))) (memory 1 9999 shared) {NULLARY}"#
    );
    for code in
        ["(loop (br 0)) unreachable", "(call 1)", "(memory.grow (i32.const 9000))", wait, spin, fill, hoard]
    {
        for sides in [[code, "(i32.const 1)"], ["(i32.const 1)", code]] {
            let report = run(&fields, sides);
            assert!(obstacle(&report).starts_with("every call ran out"), "{code}");
            assert_eq!((report.functions_run, report.no_verdict), (1, 1));
        }
    }
}

#[test]
fn a_call_without_a_verdict_leaves_no_trace() {
    let fields = r#"(global (mut i32) (i32.const 0))
        (func (export "count") (result i32) (global.set 0 (i32.add (global.get 0) (i32.const 1))) (global.get 0))
        (func (export "spin") (loop CODE (global.set 0 (i32.add (global.get 0) (i32.const 1))) (br 0)))"#;
    let mut options = invoking(&[("count", &[]), ("spin", &[]), ("count", &[])]);
    options.fuel = 100;
    let report = run_with(fields, ["", "(drop (i32.const 0))"], &options).unwrap();
    let outcomes: Vec<_> = report.invoked.iter().map(|call| (&*call.outcome, call.decided)).collect();
    assert_eq!(outcomes, [("returned 1", true), ("no verdict: out of fuel", false), ("returned 2", true)]);
}

#[test]
fn computed_nans_are_canonical_and_relaxed_simd_is_deterministic() {
    let fields = r#"(func (export "f") (result f32) CODE)"#;
    let nans = ["(f32.add (f32.const -nan:0x1234) (f32.const 1))", "(f32.const nan)"];
    assert_eq!(run(fields, nans).verdict(), Verdict::Same);
    let truncate = |how| format!("(i32x4.extract_lane 0 (i32x4.{how} (f32x4.splat (f32.const nan))))");
    let sides = [truncate("relaxed_trunc_f32x4_s"), truncate("trunc_sat_f32x4_s")];
    assert_eq!(run(NULLARY, [&sides[0], &sides[1]]).verdict(), Verdict::Same);
}

#[test]
fn what_cannot_run_is_said() {
    let unsupported = run(&format!("(global (shared i32) (i32.const 0)) {NULLARY}"), ONE_OR_TWO);
    assert!(obstacle(&unsupported).starts_with("wasmtime cannot run the first module"));
    let crowded = run(NULLARY, [&format!("(local {}) i32.const 1", "i32 ".repeat(50_001)), "i32.const 1"]);
    assert!(
        obstacle(&crowded).starts_with("the first module cannot be run: a function has more than the 50,000")
    );
    let params = format!(r#"(func (export "f") (param i32) (local {}) CODE)"#, "i32 ".repeat(49_999));
    assert!(obstacle(&run(&params, ["(local i32)", ""])).contains("more than the 50,000"));
    assert!(run_with(&params, ["drop", ""], &Options::default()).is_err());
    let overflowing = run(&format!(r#"(memory 0) (data (i32.const 0) "x") {NULLARY}"#), ONE_OR_TWO);
    assert!(obstacle(&overflowing).starts_with("the first module cannot be instantiated"));
    assert!(obstacle(&run(&format!("(memory i64 0x1000000) {NULLARY}"), ONE_OR_TWO)).contains("more memory"));
    let uncallable =
        run(r#"(type $s (struct (field (ref $s)))) (func (export "f") (param (ref $s)))"#, [""; 2]);
    assert_eq!((uncallable.uncallable, uncallable.functions_run), (1, 0));
    assert!(obstacle(&uncallable).contains("no argument can be made"));
    let invalid = run_with(NULLARY, ["(i32.const 1)", "(f32.const 1)"], &Options::default());
    assert!(matches!(invalid, Err(Error::Invalid { side: Side::Second, .. })));
}

#[test]
fn the_core_modules_of_components_are_paired_in_order() {
    let component = |code: &str| {
        let (unsupported, nested) = ("(global (shared i32) (i32.const 0))", NULLARY.replace("CODE", code));
        wasm(&format!("(component (core module {unsupported}) (component (core module {nested})))"))
    };
    let [one, two] = ONE_OR_TWO.map(component);
    let report = compare(&one, &one, &invoking(&[("f", &[])])).unwrap();
    assert!(
        report.verdict() == Verdict::Same && report.obstacles[0].starts_with("core module 0: "),
        "{report:?}"
    );
    assert_eq!(compare(&one, &two, &Options::default()).unwrap().difference.unwrap().module, Some(1));
    assert!(obstacle(&compare(&one, &wasm("(component)"), &Options::default()).unwrap()).contains("2 and 0"));
    assert!(
        obstacle(&compare(&one, &wasm("(module)"), &Options::default()).unwrap()).contains("a core module")
    );
}

#[test]
fn invocations_read_their_arguments_by_type() {
    let fields = r#"(func (export "f") (param i32 i64 f32 f64 v128 externref))"#;
    let call = |name, arguments| run_with(fields, [""; 2], &invoking(&[(name, arguments)]));
    let report = call("f", &["0xffffffff", "-9223372036854775808", "nan", "-1.5", "0x10", "null"]).unwrap();
    let vector = "0x00000000000000000000000000000010";
    assert_eq!(report.invoked[0].call, format!("f(-1, -9223372036854775808, nan, -1.5, {vector}, null)"));
    let error = |name, arguments| call(name, arguments).unwrap_err().to_string();
    assert_eq!(error("g", &[]), r#"cannot invoke "g": no function is exported by that name"#);
    assert!(error("f", &["1"]).contains("it takes (i32, i64, f32, f64, v128, "));
    assert!(error("f", &["4294967296", "0", "0", "0", "0", "null"]).ends_with("is not a value of type i32"));
}

#[test]
fn a_seed_repeats_a_run_on_any_number_of_threads() {
    let fields = "(func (param i64) (result i64) CODE)".repeat(20);
    let with = |seed, threads| {
        let mut options = Options::default();
        options.seed = seed;
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        pool.install(|| {
            run_with(&fields, ["(i64.shr_u (local.get 0) (i64.const 7))", "(i64.const 0)"], &options)
        })
    };
    assert_eq!(with(1, 1), with(1, 4));
    assert!((2..6).any(|seed| with(seed, 1) != with(1, 1)));
}

#[test]
fn progress_reaches_the_total() {
    let (seen, mut options) = (Arc::new(Mutex::new(Vec::new())), Options::default());
    let log = Arc::clone(&seen);
    options.on_progress(move |progress| log.lock().unwrap().push(progress));
    run_with("(func CODE) (func CODE)", ["", "nop"], &options).unwrap();
    let running = (0..=2).map(|done| Progress::Running { done, total: 2 });
    assert_eq!(*seen.lock().unwrap(), [Progress::Compiling].into_iter().chain(running).collect::<Vec<_>>());
}

#[test]
fn names_from_a_module_are_escaped() {
    let fields =
        r#"(import "\1b[2J" "\07" (func $host (param i32))) (func (export "a\0a\1b") (call $host CODE))"#;
    let found = difference(fields, ONE_OR_TWO);
    assert_eq!(found.call, r"a\n\u{1b}()");
    assert!(found.first.starts_with(r"\u{1b}[2J.\u{7}(1)"), "{found}");
    assert_eq!(difference("(func $\"नमस्ते\" (result i32) CODE)", ONE_OR_TWO).call, "function 0 \"नमस्ते\"()");
}
