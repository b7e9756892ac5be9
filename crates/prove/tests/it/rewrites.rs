//! Right rewrites that must be proved, each beside the nearest wrong one.

use crate::support::{assert_proved, assert_refused, prove};

const DIFFERS: &str = "may differ";

#[test]
fn a_long_constant_is_read_back_in_later_blocks_and_loops() {
    for (ty, constant, sink) in [
        ("i32", "(i32.const 0x7654321)", "call $use"),
        ("i32", "(i32.const 0x87654321)", "call $use"),
        ("i64", "(i64.const 0x123456789abcdef)", "call $use64"),
        ("f64", "(f64.const 0.1)", "i64.reinterpret_f64 call $use64"),
        ("v128", "(v128.const i64x2 1 2)", "i64x2.extract_lane 1 call $use64"),
    ] {
        // The slot is written again on the way out of the loop, so the reads in it go through a phi.
        let function = |first: &str, later: &str, reuse: &str| {
            format!(
                "(local $t {ty}) (local $zero {ty}) {first} {sink}
                 (if (call $next) (then {later} {sink}))
                 (block $out (loop $again
                   {later} {sink}
                   (if (call $next) (then (local.set $t (local.get $zero)) {reuse}))
                   (br_if $again (call $next))))"
            )
        };
        let tee = format!("(local.tee $t {constant})");
        let leaves = function(constant, constant, "(br $out)");
        assert_proved(&leaves, &function(&tee, "(local.get $t)", "(br $out)"));
        assert_refused(&function(constant, constant, ""), &function(&tee, "(local.get $t)", ""), DIFFERS);
    }
}

#[test]
fn a_repeated_expression_is_read_back_while_its_operands_are_unchanged() {
    let sum = "(i32.add (i32.mul (local.get $p) (i32.const 12)) (local.get $q))";
    let function = |first: &str, later: &str, in_loop: &str| {
        format!(
            "(param $p i32) (param $q i32) (local $t i32)
             (if (call $next) (then (local.set $p (call $next))))
             (call $use {first}) (call $use {later})
             (if (call $next) (then (call $use {later})))
             (block $out (loop $again
               (call $use {later})
               (if (call $next) (then (local.set $t (call $next)) (local.set $p (call $next)) (br $out)))
               {in_loop}
               (br_if $again (call $next))))"
        )
    };
    let tee = format!("(local.tee $t {sum})");
    assert_proved(&function(sum, sum, ""), &function(&tee, "(local.get $t)", ""));
    assert_proved(&function(&tee, "(local.get $t)", ""), &function(sum, sum, ""));
    let write = "(local.set $q (call $next))";
    assert_refused(&function(sum, sum, write), &function(&tee, "(local.get $t)", write), DIFFERS);
}

#[test]
fn an_expression_from_the_last_iteration_is_not_this_ones() {
    let function = |used: &str| {
        format!(
            "(local $i i32) (local $t i32)
             (loop $again
               (call $use {used})
               (local.set $t (i32.mul (local.get $i) (i32.const 3)))
               (br_if $again (local.tee $i (call $next))))"
        )
    };
    assert_refused(&function("(i32.mul (local.get $i) (i32.const 3))"), &function("(local.get $t)"), DIFFERS);
}

#[test]
fn a_divisor_kept_in_a_local_still_cannot_trap() {
    let function = |divisor: &str, constant: i32| {
        format!(
            "(param $p i32) (local $t i32) (local.set $t (i32.const {constant}))
             (block $out (loop $again
               (if (call $next) (then (local.set $t (call $next)) (br $out)))
               (call $use (i32.rem_u (call $next) {divisor}))
               (br $again)))"
        )
    };
    assert_proved(&function("(i32.const 1000000007)", 0), &function("(local.get $t)", 1_000_000_007));
    assert_refused(&function("(i32.const 1000000007)", 0), &function("(local.get $t)", 0), "may trap");
}

/// The table is written out by name, and every other pair of operators must be refused.
#[test]
fn operands_are_exchanged_only_under_the_mirrored_operator() {
    let mirrored = |name: &str| match name.split_at(2) {
        _ if ["eq", "ne", "add", "mul", "and", "or", "xor"].contains(&name) => Some(name.to_owned()),
        ("lt", sign) => Some(format!("gt{sign}")),
        ("gt", sign) => Some(format!("lt{sign}")),
        ("le", sign) => Some(format!("ge{sign}")),
        ("ge", sign) => Some(format!("le{sign}")),
        _ => None,
    };
    let integer =
        "eq ne lt_s lt_u gt_s gt_u le_s le_u ge_s ge_u add sub mul div_s rem_u and or xor shl shr_s rotl";
    let float = "eq ne lt gt le ge add sub mul min max copysign";
    for (ty, names) in [("i32", integer), ("i64", integer), ("f32", float), ("f64", float)] {
        let names: Vec<_> = names.split(' ').collect();
        let (comparisons, arithmetic) = names.split_at(names.iter().position(|&name| name == "add").unwrap());
        for (result, group) in [("i32", comparisons), (ty, arithmetic)] {
            let function = |name: &str, [a, b]: [u8; 2]| {
                format!("(param {ty} {ty}) (result {result}) local.get {a} local.get {b} {ty}.{name}")
            };
            for (old, new) in group.iter().flat_map(|old| group.iter().map(move |new| (old, new))) {
                let is_right = ty.starts_with('i') && mirrored(old).as_deref() == Some(new);
                let verdict = prove(&function(old, [0, 1]), &function(new, [1, 0]));
                assert_eq!(verdict.is_ok(), is_right, "{ty}.{old} as {ty}.{new}: {verdict:?}");
            }
        }
    }
}

#[test]
fn exchanged_phis_that_start_alike_are_told_apart() {
    let function = |operator: &str, [a, b]: [&str; 2]| {
        format!(
            "(local $x i32) (local $y i32)
             (loop $again
               (call $use ({operator} (local.get {a}) (local.get {b})))
               (local.set $x (i32.add (local.get $x) (i32.const 1)))
               (local.set $y (i32.add (local.get $y) (i32.const 2)))
               (br_if $again (call $next)))"
        )
    };
    assert_proved(&function("i32.xor", ["$x", "$y"]), &function("i32.xor", ["$y", "$x"]));
    assert_proved(&function("i32.lt_u", ["$x", "$y"]), &function("i32.gt_u", ["$y", "$x"]));
    assert_refused(&function("i32.xor", ["$x", "$y"]), &function("i32.xor", ["$y", "$y"]), DIFFERS);
}

#[test]
fn a_read_of_a_global_passes_only_writes_of_what_it_cannot_alias() {
    for (read, written, may_pass) in [
        ("$a", "$own", true),
        ("$own", "$a", true),
        ("$a", "$b", false),
        ("$b", "$a", false),
        ("$own", "$own", false),
    ] {
        let write = format!("i32.const 1 global.set {written}");
        let before = format!("(result i32) global.get {read} {write}");
        let after = format!("(result i32) {write} global.get {read}");
        assert_eq!(prove(&before, &after).is_ok(), may_pass, "{read} down past {written}");
        assert_eq!(prove(&after, &before).is_ok(), may_pass, "{read} up past {written}");
    }
}

#[test]
fn long_immediates_and_every_operand_are_compared() {
    let shuffle = |last: u8| format!("local.get 0 local.get 0 i8x16.shuffle {} {last}", "1 ".repeat(15));
    let lane = |lane: u8| format!("i32.const 0 local.get 0 v128.load8_lane offset=7 {lane}");
    let select = |first: u8| format!("local.get {first} local.get 0 local.get 0 v128.bitselect");
    let mask = |last: u8| format!("local.get 0 local.get 0 local.get {last} v128.bitselect");
    let constant = |high: u8| format!("v128.const i64x2 0 {high}");
    for (code, reason) in [
        (&shuffle as &dyn Fn(u8) -> String, DIFFERS),
        (&lane, "what may trap"),
        (&select, DIFFERS),
        (&mask, DIFFERS),
        (&constant, DIFFERS),
    ] {
        let function =
            |immediate, more| format!("(param v128 v128) (result v128) {more} {}", code(immediate));
        assert_proved(&function(1, ""), &function(1, "nop"));
        assert_refused(&function(1, ""), &function(0, ""), reason);
    }
}

#[test]
fn the_two_results_of_wide_arithmetic_differ() {
    let function = |taken: &str| {
        format!(
            "(param i64 i64) local.get 0 local.get 1 i64.mul_wide_u local.set 0 local.set 1 {taken} call $use64"
        )
    };
    assert_proved(&function("local.get 0"), &function("local.get 0 nop"));
    assert_refused(&function("local.get 0"), &function("local.get 1"), DIFFERS);
}
