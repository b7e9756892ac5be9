//! On random functions, no variable shows a wrong value at any instruction, moved ones included.

use super::debugger::{Values, watch};
use super::synthetic::{VARIABLES, described};
use crate::module::binary::{compact, options, origins};
use crate::support::{text, wasm};
use fastrand::Rng;
use std::collections::BTreeMap;
use wasmparser::Operator;

const DEPTH: u32 = 3;

fn value(random: &mut Rng, depth: u32) -> String {
    let local = random.u32(..VARIABLES);
    match random.u32(..if depth == 0 { 4 } else { 8 }) {
        0 => format!("(i32.const {})", [0, 1, 7, 1000][random.usize(..4)]),
        1..=3 => format!("(local.get {local})"),
        4 => format!("(local.tee {local} {})", value(random, depth - 1)),
        _ => {
            let operator = ["add", "sub", "xor", "mul"][random.usize(..4)];
            format!("(i32.{operator} {} {})", value(random, depth - 1), value(random, depth - 1))
        }
    }
}

fn statements(random: &mut Rng, depth: u32) -> String {
    (0..random.u32(1..6)).map(|_| statement(random, depth)).collect()
}

fn statement(random: &mut Rng, depth: u32) -> String {
    let value = value(random, 2);
    let kind = random.u32(..if depth == 0 { 6 } else { 10 });
    let (local, counter) = (random.u32(..VARIABLES), VARIABLES + depth);
    let mut inner = || statements(random, depth - 1);
    match kind {
        0..=3 => format!("(local.set {local} {value})"),
        4 | 5 => format!("(call $observe (i32.const -2) (i64.extend_i32_u {value}))"),
        6 => format!("(if (i32.and {value} (i32.const 1)) (then {}))", inner()),
        7 => format!("(if (i32.and {value} (i32.const 1)) (then {}) (else {}))", inner(), inner()),
        8 => format!("(block {} (br_if 0 (i32.and {value} (i32.const 2))) {})", inner(), inner()),
        _ => format!(
            "(local.set {counter} (i32.const 3))
             (loop {} (br_if 0 (local.tee {counter} (i32.sub (local.get {counter}) (i32.const 1)))))",
            inner()
        ),
    }
}

/// The variables before each execution of each instruction, by its file offset.
fn visits(wasm: &[u8]) -> BTreeMap<usize, Vec<Values>> {
    // Whether control passes through an `end` or `else` depends on how the blocks are laid out.
    let is_executed = |operator: &Operator<'_>| !matches!(operator, Operator::End | Operator::Else);
    let mut visits = BTreeMap::<_, Vec<_>>::new();
    watch(wasm, (11, 26), is_executed)
        .into_iter()
        .for_each(|(offset, values)| visits.entry(offset).or_default().push(values));
    visits
}

#[test]
fn variables_are_true_at_every_instruction() {
    let mut compared = 0;
    // In seed 185, an instruction rises past a copy that allocation then deletes.
    for seed in (0..40).chain([185]) {
        let random = &mut Rng::with_seed(seed);
        let input = described(wasm(&format!(
            r#"(module (import "env" "observe" (func $observe (param i32 i64))) (memory (export "memory") 0)
                (func (export "run") (param i32 i32) (result i32) (local{}) {} {}))"#,
            " i32".repeat((VARIABLES + DEPTH - 1) as usize),
            statements(random, DEPTH),
            value(random, 2),
        )));
        let output = compact(&input, |_| {}).wasm;
        let (before, after) = (visits(&input), visits(&output));
        for (new, old) in origins(&input, &output, &options(|_| {})) {
            let (Some(before), Some(after)) = (before.get(&old), after.get(&new)) else { continue };
            // Executions can be paired only if there are as many.
            for (before, after) in before.iter().zip(after).filter(|_| before.len() == after.len()) {
                for (variable, value) in after {
                    let context =
                        || format!("seed {seed}, {old:#x} to {new:#x}\n{}\n{}", text(&input), text(&output));
                    assert_eq!(*value, before[variable], "{variable:?}, {}", context());
                    compared += 1;
                }
            }
        }
    }
    assert!(compared > 5_000, "only {compared} values were shown");
}
