//! Runs the bodies of the fuzz targets on seeded bytes.
//!
//! `SEEDS=1000..2000 cargo test seeded::generated` runs other seeds than the usual few.

use crate::fuzzing::generator::{Dice, Engines};
use crate::fuzzing::shapes::Shapes;
use crate::fuzzing::{self, editing, interpreters, node, oracle, retention};
use crate::support::{files_under, fixture, skipped, wasm};
use fastrand::Rng;
use rayon::prelude::*;
use std::ops::Range;
use std::panic::{RefUnwindSafe, catch_unwind};
use std::sync::Mutex;
use wasm_regcompact::verify;

fn seeds(usual: Range<u64>) -> Range<u64> {
    let Ok(text) = std::env::var("SEEDS") else { return usual };
    let range = text.split_once("..").and_then(|(start, end)| Some(start.parse().ok()?..end.parse().ok()?));
    range.expect("SEEDS should be a range such as 0..100")
}

fn noise(seed: u64) -> Vec<u8> {
    let mut rng = Rng::with_seed(seed);
    let mut data = vec![0; 200 << rng.usize(..6)];
    rng.fill(&mut data);
    data
}

/// Stops at the first seed that fails. The body has then printed its finding.
fn run(usual: Range<u64>, input: impl Fn(u64) -> Vec<u8> + Sync, body: impl Fn(&[u8]) + RefUnwindSafe) {
    for seed in seeds(usual) {
        let data = input(seed);
        assert!(catch_unwind(|| body(&data)).is_ok(), "repeat this with SEEDS={seed}..{}", seed + 1);
    }
}

#[test]
fn generated() {
    run(0..150, noise, fuzzing::generated);
}

#[test]
fn interpreted() {
    if !interpreters::are_built() {
        return skipped(interpreters::NOT_BUILT);
    }
    let compared = Mutex::new(Vec::new());
    run(0..300, noise, |data| {
        let calls = fuzzing::interpreted(data);
        compared.lock().unwrap().push(calls);
    });
    // An engine that refused every module, or disagreed with wasmtime on every input, would find nothing.
    let compared = compared.into_inner().unwrap();
    for (rank, engine) in interpreters::ENGINES.into_iter().enumerate() {
        let calls: usize = compared.iter().map(|calls| calls[rank]).sum();
        assert!(
            calls >= 10 * compared.len(),
            "{engine} compared {calls} calls of {} modules",
            compared.len()
        );
    }
}

/// Each pair is equal by the specification, and one engine gets the second wrong.
#[test]
fn the_interpreters_show_the_faults_that_they_are_kept_for() {
    if !interpreters::are_built() {
        return skipped(interpreters::NOT_BUILT);
    }
    let count_down = "loop local.get $b i32.const 1 i32.shr_u local.tee $b br_if 0 end";
    let (first, second) = ("local.get $a i32.const 3 i32.mul", "local.get $a i32.const 100 i32.add");
    let rest = "local.get $b i32.const 7 i32.mul i32.sub i32.add";
    for (engine, plain, unusual) in [
        (
            "wasmi",
            format!("local.get $b local.set $x {count_down} local.get $x"),
            format!("local.get $b {count_down}"),
        ),
        (
            "wamr",
            format!(
                "block {first} local.set $x {second} local.set $y
                   block local.get $b br_if 0 i32.const -1 local.set $x br 1 end
                   local.get $x local.get $y {rest} local.set $x
                 end local.get $x"
            ),
            format!(
                "block (result i32) {first} {second} block local.get $b br_if 0 i32.const -1 br 1 end {rest} end"
            ),
        ),
    ] {
        let [plain, unusual] = [plain, unusual].map(|code| {
            wasm(&format!(
                r#"(module (func (export "f") (param $a i32) (param $b i32) (result i32) (local $x i32) (local $y i32) {code}))"#
            ))
        });
        wasm_regcompact::prove(&plain, &unusual).unwrap();
        let finding = interpreters::run_both(&plain, &unusual).unwrap_err().to_string();
        assert!(finding.contains(&format!("in {engine},")), "{finding}");
        assert_eq!(interpreters::run_both(&plain, &oracle::compact(&plain).unwrap()).unwrap(), [5, 5]);
    }
}

/// Proving needs no compiler, so it gets through many more modules.
#[test]
fn proved() {
    run(1000..1150, noise, fuzzing::proved);
}

#[test]
fn legacy() {
    match node::is_installed() {
        true => run(0..8, noise, fuzzing::legacy),
        false => skipped("generated legacy exceptions: Node is not installed"),
    }
}

#[test]
fn smith() {
    run(0..100, noise, fuzzing::smith);
}

#[test]
fn checker() {
    run(0..50, noise, fuzzing::checker);
}

#[test]
fn a_component_may_keep_a_section_of_an_unknown_kind() {
    let mut input = wasm("(component (core module (func (local i32))))");
    let unknown = [74, 1, 0];
    input.extend(unknown);
    let output = oracle::compact(&input).unwrap();
    assert!(output.len() < input.len() && output.ends_with(&unknown));
}

#[test]
fn bytes() {
    let modules: Vec<_> = files_under(&fixture("hazards"), ".wat").iter().flat_map(wat::parse_file).collect();
    let damaged = |seed| {
        let mut rng = Rng::with_seed(seed);
        let mut data = rng.choice(&modules).unwrap().clone();
        for _ in 0..rng.usize(1..4) {
            let at = rng.usize(..data.len());
            data[at] = if rng.bool() { rng.u8(..) } else { data[at] ^ 1 };
        }
        data.truncate(if rng.u8(..8) == 0 { rng.usize(..data.len()) } else { data.len() });
        data
    };
    run(0..2000, damaged, fuzzing::bytes);
}

/// A generator whose functions all trapped at once, or that lost a construct, would find nothing.
#[test]
fn the_generator_is_varied_and_its_code_runs_to_the_end() {
    let generate = |seed, engines| fuzzing::generate(&mut Dice::new(&noise(seed)), engines);
    let standard: Vec<_> =
        seeds(0..300).into_par_iter().map(|seed| generate(seed, Engines::Wasmtime)).collect();
    let legacy: Vec<_> = seeds(0..60).map(|seed| generate(seed, Engines::Node)).collect();
    let all: String = standard.iter().chain(&legacy).map(|module| oracle::text(module)).collect();
    let constructs = "$v300 br_table br_on_null br_on_non_null br_on_cast_fail try_table catch_all_ref throw_ref \
        delegate rethrow return_call shared i32.trunc_f32 ref.cast i64.div_s local.tee select nan:0x1234 \
        $memory_alias $table_alias $number_alias";
    for construct in constructs.split_whitespace() {
        assert!(all.contains(construct), "no module has {construct}");
    }
    let (mut functions, mut returned) = (0, 0);
    for module in &standard[..standard.len() / 8] {
        let mut options = verify::Options::default();
        options.fuel = 20_000_000;
        let report = verify::compare(module, module, &options).unwrap();
        assert_eq!((report.undecided_calls, &report.difference), (0, &None), "{}", oracle::text(module));
        functions += report.functions_run;
        returned += report.returned;
    }
    assert!(returned * 2 > functions && returned < functions, "{returned} of {functions} functions returned");
}

fn function_with(code: &str) -> Vec<u8> {
    wasm(&format!(
        "(module (func $make (result anyref) unreachable) (func $work)
           (func (param $n i32) (local $saved i32) (local $object anyref) (local $other anyref) {code}))"
    ))
}

const COUNT_DOWN: &str = "loop local.get $n i32.const 1 i32.sub local.tee $n br_if 0 end";

#[test]
fn the_oracle_sees_each_shape_that_is_not_plain() {
    let widen = "i32.const 0 ref.i31 local.get $n if (param (ref i31)) (result i31ref) nop";
    let either = |ty: &str, write: &str| {
        format!("local.get $n if {ty} i32.const 1 {write} else i32.const 2 {write} end")
    };
    for (input, output, gained) in [
        (
            "local.get $n local.set $saved block end local.get $saved drop".into(),
            "local.get $n block end drop".into(),
            "an operand waits",
        ),
        (
            either("", "local.set $n") + " local.get $n drop",
            either("(result i32)", "") + " drop",
            "a frame has gained",
        ),
        (
            "i32.const 1 local.set $n local.get $n br_table 0".into(),
            "i32.const 1 br_table 0".into(),
            "a constant",
        ),
        (
            format!("local.get $n local.tee $saved {COUNT_DOWN} drop"),
            format!("local.get $n {COUNT_DOWN} drop"),
            "a frame writes",
        ),
        ("i32.const 0 drop ".repeat(18), "i32.const 0 ".repeat(18) + "return", "the operand stack grew"),
        (format!("{widen} else end drop"), format!("{widen} end drop"), "an `if`"),
    ] {
        let [before, after] = [&input, &output].map(|code| Shapes::of(&function_with(code)).pop().unwrap());
        assert!(after.gained_over(&before).is_some_and(|shape| shape.starts_with(gained)), "{output}");
        assert_eq!([before.gained_over(&before), after.gained_over(&after)], [None; 2], "{output}");
    }
}

#[test]
fn the_oracle_sees_an_object_that_is_kept_alive() {
    let hold = "call $make local.set $object call $work";
    let clear = "ref.null any local.set $object";
    let sometimes =
        |write: &str| format!("{hold} local.get $n if call $make local.set {write} end call $work");
    for (input, output) in [
        (format!("{hold} {clear} call $work"), format!("{hold} call $work {clear}")),
        (format!("{hold} {clear} {COUNT_DOWN}"), format!("{hold} {COUNT_DOWN}")),
        ("call $make drop call $work".into(), "call $make call $work return".into()),
        (sometimes("$object"), sometimes("$other")),
        (format!("{hold} local.get $other local.set $object call $work"), format!("{hold} call $work")),
    ] {
        let [before, after] = [&input, &output].map(|code| function_with(code));
        assert_eq!(retention::first_leak(&before, &after), Some(2), "{output}");
        assert_eq!(retention::first_leak(&after, &before), None, "{input}");
    }
}

#[test]
fn shrinking_keeps_only_what_fails() {
    let input = wasm(
        "(module (func (param i32) (result i32)
           (block (br_if 0 (local.get 0)) (local.set 0 (i32.div_u (local.get 0) (i32.const 77))))
           (i32.mul (local.get 0) (i32.const 3))))",
    );
    let small = oracle::text(&editing::shrink(&input, |wasm| oracle::text(wasm).contains("i32.div_u")));
    assert!(small.contains("i32.div_u") && !small.contains("br_if") && !small.contains("i32.mul"), "{small}");
}
