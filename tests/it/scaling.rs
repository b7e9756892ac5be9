//! Hard shapes cost steps in proportion to their size. Steps, unlike seconds, are the same on every run.
//!
//! The steps of the report are those that budgets count. Besides those, each pass is measured by the items of the IR
//! that it visits, which only a build with debug assertions counts.

use crate::support::{assert_valid, wasm};
use std::cell::Cell;
use std::collections::BTreeMap;
use std::fmt::Display;
use std::num::NonZeroUsize;
use std::sync::{Arc, Mutex};
use wasm_regcompact::{Effort, Observer, Options, Outcome, Totals, compact};
use wasm_regcompact_regalloc::entity::items_visited;

/// Ten times the size may cost this many times the steps, which leaves room for a logarithm.
const GROWTH: u64 = 15;

/// A module around the code of one function with an `i32` parameter, `$sum`, and `locals` more `i32`s
/// that are numbered from 2.
fn module(locals: usize, code: &str) -> Vec<u8> {
    wasm(&format!(
        r#"(module
             (import "host" "next" (func $next (param i32) (result i32)))
             (tag $stop (param i32))
             (memory 1)
             (func (export "run") (param $flag i32) (result i32) (local $sum i32) (local {})
               {code} local.get $sum))"#,
        "i32 ".repeat(locals)
    ))
}

fn each(count: usize, code: impl Fn(usize) -> String) -> String {
    (2..count + 2).map(|local| code(local) + "\n").collect()
}

fn define(local: usize) -> String {
    format!("local.get $sum call $next local.set {local}")
}

fn read(local: usize) -> String {
    format!("local.get $sum i32.const 31 i32.mul local.get {local} i32.add local.set $sum")
}

/// `code` runs while `count` locals are live.
fn while_live(count: usize, code: &str) -> String {
    [&each(count, define), code, &each(count, read)].join("\n")
}

/// Steps, by the name of the pass that took them.
type Work = BTreeMap<&'static str, u64>;

/// The most items that each pass has visited in one run.
#[derive(Default)]
struct Visits(Mutex<Work>);

thread_local! {
    static VISITED_BEFORE: Cell<u64> = const { Cell::new(0) };
}

impl Observer for Visits {
    fn start(&self) {
        VISITED_BEFORE.set(items_visited());
    }

    fn finish(&self, phase: &'static str, ir: Option<(u32, &dyn Display)>) {
        let visited = items_visited() - VISITED_BEFORE.replace(items_visited());
        if ir.is_some() {
            let mut passes = self.0.lock().unwrap();
            let most = passes.entry(phase).or_default();
            *most = visited.max(*most);
        }
    }
}

/// Without the search, which may prefer the input's code and so leave nothing to prove.
fn totals(input: &[u8]) -> Totals {
    measure(Effort::Fast, input).0
}

/// Also the work of each pass, and the steps of the report under the name `budgets`.
fn measure(effort: Effort, input: &[u8]) -> (Totals, Work) {
    let (mut options, visits) = (Options::default(), Arc::new(Visits::default()));
    // The same number of passes at every size.
    (options.effort, options.iterations) = (effort, std::num::NonZeroU16::new(2));
    options.observer = Some(visits.clone());
    (options.strict, options.jobs) = (true, Some(NonZeroUsize::MIN));
    let compacted = compact(input, &options).unwrap_or_else(|error| panic!("{error}"));
    assert_valid(&compacted.wasm);
    for function in compacted.report.functions() {
        assert!(matches!(function.outcome, Outcome::Rewritten | Outcome::Unchanged), "{}", function.outcome);
    }
    let (totals, mut work) = (compacted.report.totals(), visits.0.lock().unwrap().clone());
    work.insert("budgets", totals.steps);
    (totals, work)
}

#[track_caller]
fn assert_growth(effort: Effort, size: usize, [small, large]: [Work; 2], allowed: impl Fn(u64) -> u64) {
    for part in ["budgets", "decode", "stackify"] {
        assert!(small[part] >= size as u64, "{effort:?}: {small:?} cannot have covered a size of {size}");
    }
    for (part, large) in large {
        // A pass may have had next to nothing to do in the small function.
        let small = small.get(part).map_or(0, |&steps| steps).max(size as u64);
        assert!(large <= allowed(small), "{effort:?}, {part}: {small} steps became {large}");
    }
}

#[track_caller]
fn assert_near_linear(size: usize, shape: impl Fn(usize) -> Vec<u8>) {
    let inputs = [shape(size), shape(10 * size)];
    for effort in [Effort::Fast, Effort::Default] {
        let mut work = inputs.each_ref().map(|input| measure(effort, input).1);
        // Liveness and coalescing may be quadratic below their budgets, whose steps are counted.
        work[1].remove("assign");
        assert_growth(effort, size, work, |small| GROWTH * small);
    }
}

/// For shapes whose exact liveness is quadratic, if with a small factor, until its budget takes over. From
/// there twice the size costs about twice the steps, and not four times.
#[track_caller]
fn assert_linear_past_the_budget(shape: impl Fn(usize) -> Vec<u8>) {
    let work = [10_000, 20_000].map(|size| measure(Effort::Fast, &shape(size)).1);
    assert_growth(Effort::Fast, 10_000, work, |small| 5 * small / 2);
}

#[test]
fn a_chain_of_temporaries() {
    let link = |local| format!("local.get {} i32.const {local} i32.xor local.set {local}", local - 1);
    assert_near_linear(500, |n| module(n, &(each(n, link) + &read(n + 1))));
}

#[test]
fn a_chain_of_copies() {
    let link = |local| format!("local.get {} local.set {local} {}", local - 1, read(local));
    assert_near_linear(500, |n| module(n, &each(n, link)));
}

#[test]
fn everything_live_at_once() {
    assert_near_linear(500, |n| module(n, &while_live(n, "")));
}

#[test]
fn pure_values_far_from_their_reads() {
    let define = |local| format!("local.get $flag i32.const {local} i32.mul local.set {local}");
    assert_near_linear(500, |n| module(n, &(each(n, define) + &each(n, read))));
}

#[test]
fn a_deep_operand_stack() {
    let push = |local| format!("{} local.get {local}", define(local));
    assert_near_linear(500, |n| module(n, &(each(n, push) + &"i32.sub ".repeat(n - 1) + "local.set $sum")));
}

#[test]
fn many_locals_live_across_many_blocks() {
    let update = |local| format!("local.get $flag if local.get {local} call $next local.set {local} end");
    assert_linear_past_the_budget(|n| module(n, &while_live(n, &each(n, update))));
}

#[test]
fn nested_blocks_with_a_local_each() {
    let open = |local| format!("{} block local.get {local} br_if 0", define(local));
    assert_linear_past_the_budget(|n| {
        module(n, &(each(n, open) + &each(n, |it| format!("end {}", read(n + 3 - it)))))
    });
}

#[test]
fn nested_loops_with_a_local_each() {
    let open = |local| format!("{} loop {}", define(local), read(local));
    assert_linear_past_the_budget(|n| {
        module(n, &(each(n, open) + &"local.get $sum call $next br_if 0 end ".repeat(n)))
    });
}

#[test]
fn an_interpreter_loop() {
    const REGISTERS: usize = 50;
    assert_near_linear(300, |n| {
        let targets: String = (0..=n).map(|depth| format!("{depth} ")).collect();
        let case = |it: usize| {
            let (from, to) = (2 + it * 7 % REGISTERS, 2 + it % REGISTERS);
            format!("end local.get {from} call $next local.set {to} br $dispatch")
        };
        let (blocks, cases) = ("block ".repeat(n + 1), each(n, case));
        let code =
            format!("loop $dispatch {blocks} local.get $flag call $next br_table {targets} {cases} end end");
        module(REGISTERS, &while_live(REGISTERS, &code))
    });
}

#[test]
fn diamonds_in_a_row() {
    let diamond = |local: usize| {
        let last = local - 1;
        format!(
            "local.get {last} if {} else local.get {last} local.set {local} end {}",
            define(local),
            read(local)
        )
    };
    assert_near_linear(500, |n| module(n, &each(n, diamond)));
}

#[test]
fn many_calls_under_one_handler() {
    let code = |n| format!("block try_table (catch_all 0) {} end end {}", each(n, define), each(n, read));
    assert_near_linear(1_000, |n| module(n, &code(n)));
}

#[test]
fn nested_legacy_handlers() {
    let (open, close) =
        (|local| format!("try {}", define(local)), |local| format!("catch $stop drop {} end", read(local)));
    assert_near_linear(1_000, |n| module(n, &(each(n, open) + &each(n, close))));
}

#[test]
fn nested_try_tables_whose_results_are_read_after_them() {
    let open = |local| format!("block try_table (catch_all 0) {}", define(local));
    assert_near_linear(1_000, |n| module(n, &(each(n, open) + &"end end ".repeat(n) + &each(n, read))));
}

#[test]
fn many_handlers_in_a_row() {
    let guarded =
        |local| format!("{0} block try_table (catch_all 0) {0} end end {1}", define(local), read(local));
    assert_near_linear(500, |n| module(n, &each(n, guarded)));
}

#[test]
fn many_early_exits_to_one_label() {
    let exit = |local| format!("{} local.get $flag br_if 0", define(local));
    assert_near_linear(1_000, |n| module(n, &format!("block {} end {}", each(n, exit), each(n, read))));
}

/// A `br_table` into `count` cases, each of which follows its `end`.
fn switch(count: usize, case: impl Fn(usize) -> String) -> String {
    let (labels, cases) =
        (each(count, |it| (it - 2).to_string()), each(count, |it| format!("end {}", case(it))));
    format!("{} local.get $sum br_table {labels} {cases}", "block ".repeat(count))
}

#[test]
fn cases_that_fall_through_and_each_write_a_local() {
    assert_near_linear(1_000, |n| module(n, &(switch(n, define) + &each(n, read))));
}

#[test]
fn a_state_machine_with_a_local_for_each_state() {
    let state = |local| {
        format!("{} {} local.get $flag br_if $again local.get $sum return", read(local - 1), define(local))
    };
    assert_near_linear(1_000, |n| module(n, &format!("loop $again {} end", switch(n, state))));
}

#[test]
fn a_loop_of_sums_whose_operands_are_worth_exchanging() {
    assert_near_linear(300, |n| {
        let sum = |temporary: usize| {
            let mut random = fastrand::Rng::with_seed(temporary as u64);
            let [p, q, r, target] = [(); 4].map(|()| n + 2 + random.usize(..4));
            format!(
                "(local.set {temporary} (i32.add (local.get {p}) (local.get {q})))
                 (local.set {target} (i32.add (i32.add (local.get {target}) (local.get {r})) (local.get {temporary})))"
            )
        };
        module(
            n + 4,
            &format!("{} loop {} local.get $flag br_if 0 end {}", define(n + 2), each(n, sum), read(n + 2)),
        )
    });
}

#[test]
fn divisions_among_phis() {
    let divide = |constant| {
        format!(
            "(if (local.get $flag) (then (local.set 2 (i32.const {constant}))))
             (local.set $sum (i32.div_u (call $next (local.get $sum)) (local.get 2)))"
        )
    };
    assert_near_linear(500, |n| module(2, &format!("(local.set 2 (i32.const 3)) {}", each(n, divide))));
}

#[test]
fn unused_loads_of_loads_that_are_read_in_reverse() {
    assert_near_linear(300, |n| {
        let probe = |first: usize| {
            let second = first + n;
            format!(
                "(local.set {first} (i32.load offset={first} (local.get $flag)))
                 (local.set {second} (i32.load offset={first} (i32.const 0)))
                 (drop (i32.load (i32.sub (local.get {second}) (local.get {first}))))"
            )
        };
        module(2 * n, &each(n, probe))
    });
}

#[test]
fn many_operands_under_many_frames() {
    assert_near_linear(300, |n| {
        let frame = |it: usize| format!("local.get $flag if {} end", define(2 + it % 20));
        let operands = each(n, |it| format!("local.get {}", 2 + it % 20));
        module(
            20,
            &while_live(20, &(operands + &each(n, frame) + &"i32.sub ".repeat(n - 1) + "local.set $sum")),
        )
    });
}

#[test]
fn results_of_nested_frames_under_a_frame() {
    assert_near_linear(300, |n| {
        let arms = each(n, |it| format!("else local.get {} end", 2 + it % 20));
        let nest = format!("{} local.get $sum {arms}", "local.get $flag if (result i32) ".repeat(n));
        module(20, &while_live(20, &format!("{nest} local.get $flag if {} end local.set $sum", define(2))))
    });
}

#[test]
fn references_that_are_overwritten_between_calls() {
    assert_near_linear(300, |n| {
        let step = |it: usize| {
            let (to, from) = (it % 7, it * 3 % 7);
            format!("(if (local.get 7) (then (local.set {to} (call $next (local.get {from})))))")
        };
        wasm(&format!(
            r#"(module (import "host" "next" (func $next (param externref) (result externref)))
                 (func (param {} i32) (local i64) (loop {} (br_if 0 (local.get 7)))))"#,
            "externref ".repeat(7),
            each(n, step)
        ))
    });
}

#[test]
fn casts_constants_and_tables_that_repeat() {
    assert_near_linear(300, |n| {
        let step = |local| {
            let widened = "local.get $sum i64.extend_i32_u ".repeat(4);
            format!(
                "i32.const 0 local.set {local} block local.get {local} br_table 0 0 end
                 local.get $flag {widened} i64.mul i64.mul i64.mul i64.const 0x123456789abcdef i64.xor i64.store"
            )
        };
        module(n, &each(n, step))
    });
}

#[test]
fn one_long_cycle_of_copies() {
    assert_near_linear(500, |n| {
        let shift = each(n - 1, |local| format!("local.get {} local.set {local}", local + 1));
        let code = format!("loop local.get 2 {shift} local.set {} local.get 2 call $next br_if 0 end", n + 1);
        module(n, &while_live(n, &code))
    });
}

/// Tests run on threads with Rust's default stack of 2 MiB, and so do the library's workers.
#[test]
fn a_hundred_thousand_nested_blocks_need_no_deep_stack() {
    const DEPTH: usize = 100_000;
    let open =
        |it: usize| ["block local.get $flag br_if 0", "local.get $flag if", "loop", "block"][it % 4].into();
    let code = format!("{} {} {} {}", each(DEPTH, open), define(2), "end ".repeat(DEPTH), read(2));
    let totals = totals(&module(2, &code));
    assert!(totals.after.locals < totals.before.locals, "{totals:?}");
}

#[test]
fn a_tree_a_hundred_thousand_deep_needs_no_deep_stack() {
    let code = "local.get $sum local.get $flag i32.rotl local.set $sum ".repeat(100_000);
    let totals = totals(&module(0, &format!("local.get $flag local.set $sum {code}")));
    assert!(totals.after.bytes < totals.before.bytes, "{totals:?}");
}

/// Each call moves a thousand values in two bytes, which the proof must not keep without bound.
#[test]
fn a_proof_that_would_be_huge_is_given_up() {
    let wide = "i32 ".repeat(1000);
    let input = wasm(&format!(
        r#"(module
             (import "host" "make" (func $make (result {wide})))
             (import "host" "pass" (func $pass (param {wide}) (result {wide})))
             (func (export "run") (result {wide}) (local i32) call $make {}))"#,
        "call $pass ".repeat(3000)
    ));
    let compacted = compact(&input, &Options::default()).unwrap();
    let outcome = &compacted.report.functions().next().unwrap().outcome;
    assert!(outcome.to_string().contains("ran out of steps"), "{outcome}");
    assert!(compacted.wasm == input);
}

/// Each sum is swapped, and its operands look alike to the checker, which so tries the wrong way first.
#[test]
fn a_chain_of_swapped_sums_is_proved() {
    let round = "(local.set 2 (i32.mul (local.get $sum) (local.get 3)))
                 (local.set $sum (i32.add (i32.mul (local.get $sum) (local.get 4)) (local.get 2)))";
    let repeat = format!("{} {} local.get $flag br_if 0", define(3), define(4));
    let totals = totals(&module(3, &format!("loop {} {repeat} end", round.repeat(100))));
    assert_eq!(totals.rewritten, 1);
}
