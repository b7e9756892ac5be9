//! Runs with compatible imports bound to one object.

use super::{difference, invoking, run, run_with};
use wasm_regcompact::verify::{Options, Verdict};

/// The binding that tells a read before a write from a read after it, if one does.
fn telling_binding(imports: &str, read: &str, write: &str) -> Option<String> {
    let fields = format!(r#"{imports} (elem declare func $f) (func $f (export "f") (result i32) CODE)"#);
    let report = run(&fields, [&format!("{read} {write}"), &format!("{write} {read}")]);
    assert!(report.calls > 0 && report.obstacles.is_empty(), "{report:?}");
    report.difference.map(|difference| difference.binding.unwrap())
}

fn imports(first: &str, second: &str) -> String {
    format!(r#"(import "e" "a" ({first})) (import "e" "b" ({second}))"#)
}

const GLOBALS: [&str; 2] = ["(global.get 1)", "(global.set 0 (i32.const 7))"];

#[test]
fn each_kind_of_compatible_import_is_aliased() {
    let one = |noun| Some(format!("e.a and e.b are one {noun}"));
    let globals = imports("global (mut i32)", "global (mut i32)");
    assert_eq!(telling_binding(&globals, GLOBALS[0], GLOBALS[1]), one("global"));
    let memories = imports("memory 1 40", "memory 2");
    let (load, store) = ("(i32.load 1 (i32.const 0))", "(i32.store 0 (i32.const 0) (i32.const 7))");
    assert_eq!(telling_binding(&memories, load, store), one("memory"));
    let tables = imports("table 1 funcref", "table 2 9 funcref");
    let (get, set) =
        ("(ref.is_null (table.get 1 (i32.const 0)))", "(table.set 0 (i32.const 0) (ref.func $f))");
    assert_eq!(telling_binding(&tables, get, set), one("table"));

    let types =
        "(type $base (sub (struct (field (mut i32))))) (type $sub (sub $base (struct (field (mut i32)))))";
    let objects = format!("{types} {}", imports("global (ref $sub)", "global (ref $base)"));
    let (get, set) =
        ("(struct.get $base 0 (global.get 1))", "(struct.set $sub 0 (global.get 0) (i32.const 77))");
    assert_eq!(telling_binding(&objects, get, set), one("global"));

    let tags = format!(r#"{} (func (export "f") (block (try_table CODE (throw 0))))"#, imports("tag", "tag"));
    assert_eq!(run(&tags, ["(catch 1 0)", ""]).difference.unwrap().binding, one("tag"));
}

#[test]
fn equal_types_under_different_indices_are_compatible() {
    let globals = imports("global (mut (ref null $x))", "global (mut (ref null $y))");
    let fields = format!("(type $x (struct (field i32))) (type $y (struct (field i32))) {globals}");
    let read = "(struct.get $y 0 (global.get 1))";
    assert!(telling_binding(&fields, read, "(global.set 0 (struct.new $x (i32.const 77)))").is_some());
}

#[test]
fn a_name_that_is_imported_twice_is_aliased() {
    let twice = r#"(import "e" "a" (global (mut i32)))"#.repeat(2);
    assert_eq!(telling_binding(&twice, GLOBALS[0], GLOBALS[1]).unwrap(), "e.a and e.a are one global");
}

#[test]
fn imports_that_no_host_can_alias_stay_apart() {
    for (first, second) in [
        ("global (mut i32)", "global (mut i64)"),
        ("global (mut i32)", "global i32"),
        ("global (mut eqref)", "global (mut anyref)"),
        ("memory 1 1", "memory 2 2"),
        ("memory 1 1", "memory 1 1 shared"),
        ("memory 1", "memory i64 1"),
        ("table 1 funcref", "table 1 externref"),
        ("tag", "tag (param i32)"),
    ] {
        let report = run(&format!(r#"{} (func (export "f"))"#, imports(first, second)), [""; 2]);
        assert_eq!((report.bindings, report.verdict()), (1, Verdict::Same), "{first} and {second}");
    }
}

#[test]
fn a_pair_is_aliased_alone_where_a_third_import_would_hide_it() {
    let three = imports("global (mut i32)", "global (mut i32)") + r#"(import "e" "c" (global (mut i32)))"#;
    let fields = format!(r#"{three} (func (export "f") CODE (global.set 2 (i32.const 3)))"#);
    let writes = ["(global.set 0 (i32.const 1))", "(global.set 1 (i32.const 2))"];
    let found = difference(&fields, [&writes.concat(), &format!("{} {}", writes[1], writes[0])]);
    assert_eq!(found.binding.unwrap(), "e.a and e.b are one global");
}

#[test]
fn a_difference_names_its_binding() {
    let globals = r#"(import "e" "g" (global (mut i32)))"#.repeat(9);
    let fields = format!(r#"{globals} (func (export "f") (result i32) CODE)"#);
    let apart = difference(&fields, super::ONE_OR_TWO).to_string();
    assert!(apart.ends_with("\n  imports: each is an object of its own"), "{apart}");

    let orders = [GLOBALS.concat(), format!("{} {}", GLOBALS[1], GLOBALS[0])];
    let report = run_with(&fields, [&orders[0], &orders[1]], &invoking(&[("f", &[])])).unwrap();
    let aliased = report.difference.unwrap().to_string();
    assert!(aliased.ends_with("e.g and 5 more are one global"), "{aliased}");
    assert_eq!((report.invoked.len(), report.bindings), (1, 2));

    let mut options = Options::default();
    options.alias_imports = false;
    assert_eq!(run_with(&fields, [&orders[0], &orders[1]], &options).unwrap().verdict(), Verdict::Same);
}
