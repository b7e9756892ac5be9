//! Tests the rewriter's and the checker's tables of effects against an engine.
//!
//! The two can share a wrong belief, and then every proof passes. So this finds the pairs of operators that
//! either lets change places, through `compact` and `prove`, and runs each pair in both orders in wasmtime,
//! with imports aliased and apart.

mod engine;
mod operators;

use crate::support::{text, wasm};
use engine::{Experiment, Imports, WITHOUT_TRAPS};
use operators::{Operator, Operators, PARAMS};
use rayon::prelude::*;
use std::collections::BTreeSet;
use wasm_regcompact::{Effort, ErrorKind, Options};

/// Positions of two operators, the lower first.
type Pair = [usize; 2];

/// The second operator of a pair has parameters of its own.
fn with_other_params(code: &str) -> String {
    ["$address", "$index", "$value", "$null"]
        .iter()
        .fold(code.into(), |code: String, param| code.replace(&format!(" {param} "), &format!(" {param}2 ")))
}

fn function(code: &str) -> String {
    let params = format!("{PARAMS} {}", with_other_params(PARAMS));
    format!("(func {params} (result i32) (local $x i32) (local $y i32) {code})\n")
}

fn checker_lets_commute(first: &Operator, second: &Operator) -> bool {
    let save = |operator: &Operator, local| if operator.has_result { local } else { "" };
    let first = format!("{} {}", first.code, save(first, "local.set $x"));
    let second = format!("{} {}", with_other_params(&second.code), save(second, "local.set $y"));
    let [forward, backward] = [[&first, &second], [&second, &first]].map(|[early, late]| {
        wasm(&operators::module(&function(&format!("{early} {late} local.get $x local.get $y i32.sub"))))
    });
    let proves = |original, rewritten| match wasm_regcompact::prove(original, rewritten) {
        Ok(_) => true,
        Err(error) if error.kind() == ErrorKind::Unproved => false,
        Err(error) => panic!("{first} and {second}: {error}"),
    };
    proves(&forward, &backward) || proves(&backward, &forward)
}

/// Code that needs a local fewer if `late` runs before `early`.
fn rewarding_a_swap(early: &Operator, late: &Operator) -> Option<String> {
    let (first, second) = (&early.code, with_other_params(&late.code));
    match (early.has_result, late.has_result) {
        (true, true) => Some(format!("{first} local.set $x {second} local.get $x i32.sub")),
        (true, false) => Some(format!("{first} local.set $x {second} i32.const 100 local.get $x i32.sub")),
        // The remainder may trap, so it cannot pass the write, and the second operator has to rise.
        (false, true) => Some(format!(
            "local.get $index local.get $null i32.rem_u local.set $x {first} {second} local.get $x i32.sub"
        )),
        (false, false) => None,
    }
}

fn swapped_by_the_rewriter(all: &[Operator]) -> BTreeSet<Pair> {
    let ordered = (0..all.len()).flat_map(|early| (0..all.len()).map(move |late| [early, late]));
    let distinct = ordered.filter(|&[early, late]| all[early].name != all[late].name);
    let (pairs, functions): (Vec<_>, String) = distinct
        .filter_map(|[early, late]| {
            Some(([early, late], function(&rewarding_a_swap(&all[early], &all[late])?)))
        })
        .unzip();
    // A swap that the checker refuses is an error here. The search would keep this input, which compresses well.
    let mut options = Options::default();
    (options.strict, options.effort) = (true, Effort::Fast);
    let output =
        text(&wasm_regcompact::compact(&wasm(&operators::module(&functions)), &options).unwrap().wasm);
    let bodies: Vec<_> = output.split("\n  (func (;").skip(1).collect();
    assert_eq!(bodies.len(), pairs.len());
    let is_swapped = |(pair, body): &(Pair, &str)| {
        let [early, late] = pair.map(|operator| {
            let name = &all[operator].name;
            body.lines().position(|line| line.trim() == name).unwrap_or_else(|| panic!("no {name} in {body}"))
        });
        late < early
    };
    pairs.into_iter().zip(bodies).filter(is_swapped).map(|([a, b], _)| [a.min(b), a.max(b)]).collect()
}

/// The pairs whose order matters under some binding.
fn refuted(experiment: &Experiment, operators: &Operators, pairs: &BTreeSet<Pair>) -> Vec<String> {
    let refute = |&pair: &Pair| {
        let mut bindings = [Imports::Apart, Imports::Aliased].into_iter();
        let imports = bindings.find(|&imports| experiment.order_matters(pair, imports).unwrap())?;
        Some(format!("{} / {} / {imports:?}", operators.all[pair[0]].name, operators.all[pair[1]].name))
    };
    pairs.par_iter().filter_map(refute).collect()
}

#[test]
fn pairs_that_either_side_lets_commute_do_so_in_wasmtime() {
    let operators = Operators::new();
    let all = &operators.all;
    let pairs: Vec<Pair> =
        (0..all.len()).flat_map(|low| (low..all.len()).map(move |high| [low, high])).collect();
    let by_checker: BTreeSet<_> = pairs
        .par_iter()
        .copied()
        .filter(|&[low, high]| checker_lets_commute(&all[low], &all[high]))
        .collect();
    let by_rewriter = swapped_by_the_rewriter(all);
    let (proved, swapped) = (by_checker.len(), by_rewriter.len());
    println!("{} operators, {} pairs: {proved} proved to commute, {swapped} swapped", all.len(), pairs.len());
    assert!(proved > pairs.len() / 10 && swapped > pairs.len() / 20, "the probes no longer find the pairs");

    let commuting = &by_checker | &by_rewriter;
    assert_eq!(refuted(&Experiment::new(&operators).unwrap(), &operators, &commuting), [""; 0]);
    // One thread cannot show what another would see, so accesses to shared memory must keep their order.
    let is_shared =
        |operator: usize| ["$sa", "$sb"].iter().any(|memory| all[operator].name.ends_with(memory));
    let mut shared = commuting.iter().filter(|pair| pair.iter().copied().all(is_shared));
    assert_eq!(shared.next().map(|pair| pair.map(|operator| &all[operator].name)), None);
}

#[test]
fn the_experiment_refutes_wrong_beliefs() {
    let operators = Operators::new();
    let experiment = Experiment::new(&operators).unwrap();
    let pair = |names: &str| {
        let (first, second) = names.split_once(" / ").unwrap();
        [first, second].map(|name| operators.all.iter().position(|operator| operator.name == name).unwrap())
    };
    for names in [
        "global.set $ga / global.get $gb",
        "global.set $ga / global.set $gb",
        "global.set $ra / global.get $rb",
        "global.get $gb / call $imported",
        "i32.store / i32.load $mb",
        "i32.store $sa / i32.atomic.load $sb",
        "memory.grow / memory.size $mb",
        "table.set $ta / table.get $tb",
        "table.grow $ta / table.size $tb",
        "struct.set $derived 0 / struct.get $base 0",
        "struct.get_s $base 1 / struct.set $derived 1",
        "array.get $ints / array.fill $derived_ints",
    ] {
        let differ = |imports| experiment.orders_differ(pair(names), &[WITHOUT_TRAPS], imports).unwrap();
        assert_eq!([Imports::Apart, Imports::Aliased].map(differ), [false, true], "{names}");
    }
    let wrong = [
        "global.set $ga / global.get $gb",
        "global.get $gc / global.set $gc",
        "memory.grow $mb / i32.load $mb",
        "memory.init $bytes / data.drop $bytes",
        "data.drop $bytes / array.new_data $ints $bytes",
        // A trap comes before or after a write, or before or after another kind of trap.
        "global.set $gc / i32.load",
        "i32.load / struct.get $base 2",
        "i32.div_s / i32.div_u",
        "i32.trunc_f32_s / i32.trunc_f32_u",
    ];
    let refuted = refuted(&experiment, &operators, &wrong.map(pair).into());
    assert_eq!(refuted.len(), wrong.len(), "{refuted:#?}");
}
