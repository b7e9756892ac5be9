//! Legacy exceptions run in wasmtime after a translation. Node runs them as they are, and must agree.

use super::{NULLARY, difference};
use crate::fuzzing::generator::{Dice, Engines};
use crate::fuzzing::{generate, node, oracle};
use crate::support::{skipped, wasm};
use fastrand::Rng;
use wasm_regcompact::verify::{Invocation, Options, compare};

/// Bodies that return an `i32`, and what they return.
const CASES: [(&str, i32); 11] = [
    ("try (result i32) i32.const 1 catch_all i32.const 2 end", 1),
    ("try (result i32) i32.const 5 throw $a catch $b i32.const 1 catch $a catch_all i32.const 3 end", 5),
    ("i32.const 6 try (param i32) (result i32) throw $a catch $a i32.const 1 i32.add end", 7),
    // An arm lies outside its own `try`.
    ("try (result i32) try i32.const 8 throw $a catch $a throw $b catch $b end i32.const 0 catch $b i32.const 9 end", 9),
    // The rethrow names the outer of two caught exceptions.
    (
        "try (result i32) try i32.const 10 throw $a catch_all try i32.const 11 throw $a catch_all rethrow 1 end end
         i32.const 0 catch $a end",
        10,
    ),
    // The delegate skips a `try`, a `try` that delegates, nothing, and a `try` whose arm it is in.
    ("try (result i32) try try i32.const 12 throw $a delegate 1 catch_all end i32.const 0 catch $a end", 12),
    (
        "try (result i32) try try try i32.const 13 throw $a delegate 1 delegate 1 catch_all end i32.const 1
         catch $a end",
        1,
    ),
    ("try (result i32) block try i32.const 14 throw $a delegate 0 end i32.const 0 catch $a end", 14),
    (
        "try (result i32) try throw $b catch $b try i32.const 15 throw $a delegate 0 catch_all end i32.const 0
         catch $a end",
        15,
    ),
    // Branches leave through the blocks that the translation adds.
    ("block (result i32) try throw $b catch $a drop catch $b i32.const 16 br 1 end i32.const 0 end", 16),
    ("block try i32.const 1 br_table 0 1 catch_all end i32.const 0 return end i32.const 17", 17),
];

fn module(code: &str) -> Vec<u8> {
    wasm(&format!("(module (tag $a (param i32)) (tag $b) {})", NULLARY.replace("CODE", code)))
}

/// The outcome of each call, on one instance.
fn in_wasmtime(module: &[u8], calls: Vec<Invocation>) -> Vec<String> {
    let mut options = Options::default();
    (options.calls_per_function, options.invocations) = (0, calls);
    compare(module, module, &options).unwrap().invoked.into_iter().map(|call| call.outcome).collect()
}

#[test]
fn each_construct_gives_its_value() {
    // Node 20 has no `try_table`, so this one is not among the cases.
    let skips_try_table =
        "try (result i32) block try_table (catch_all 0) try i32.const 18 throw $a delegate 2 end end
        i32.const 0 catch $a end";
    for (code, value) in CASES.into_iter().chain([(skips_try_table, 18)]) {
        let outcomes = in_wasmtime(&module(code), vec![Invocation::new("f", [""; 0])]);
        assert_eq!(outcomes, [format!("returned {value}")], "{code}");
    }
}

#[test]
fn a_difference_inside_an_arm_is_found() {
    let fields = r#"(tag) (func (export "f") (result i32) try (result i32) throw 0 catch 0 CODE end)"#;
    assert_eq!(difference(fields, super::ONE_OR_TWO).second, "returned 2");
}

#[test]
fn node_gives_the_same_values() {
    if !node::is_installed() {
        return skipped("legacy exceptions in Node: it is not installed");
    }
    let generated = (0..120).map(|seed| {
        let mut data = vec![0; 1500];
        Rng::with_seed(seed).fill(&mut data);
        generate(&mut Dice::new(&data), Engines::Node)
    });
    // The two hosts give different answers to this import.
    let generated = generated.filter(|module| !oracle::text(module).contains("call $ask"));
    let modules: Vec<_> = CASES.iter().map(|(code, _)| module(code)).chain(generated).collect();
    let transcripts = node::transcripts(&modules.iter().map(Vec::as_slice).collect::<Vec<_>>());
    let mut thrown = 0;
    for (module, transcript) in modules.iter().zip(transcripts) {
        // Node makes a new instance for each export. The last one calls the others.
        let lines: Vec<_> = transcript.iter().map(|line| node::Call::parse(line)).collect();
        let lines: Vec<_> = lines.iter().filter(|call| call.name == lines[lines.len() - 1].name).collect();
        let calls = lines.iter().map(|call| Invocation::new(call.name, call.arguments.clone())).collect();
        let outcomes = in_wasmtime(module, calls);
        assert_eq!(outcomes.len(), lines.len());
        for (outcome, call) in outcomes.iter().zip(lines) {
            let agrees = match call.outcome {
                "exception" => outcome.starts_with("threw "),
                "undefined" => outcome == "returned",
                trap if trap.starts_with("trap ") => outcome.starts_with("wasm trap"),
                values => *outcome == format!("returned {}", values.replace(',', ", ")),
            };
            assert!(agrees, "{}\n{call:?} in Node, but {outcome}", oracle::text(module));
            thrown += usize::from(call.outcome == "exception");
        }
    }
    assert!(thrown > 0 && modules.len() > 60, "{thrown} exceptions from {} modules", modules.len());
}
