//! The bodies that run modules in an engine.

use super::editing::{self, Program};
use super::generator::{Dice, Engines};
use super::oracle::{self, Ending, Finding};
use super::{SCANS, generate, interpreters, require};
use arbitrary::{Arbitrary, Unstructured};

/// A module from wasm-smith comes out valid, proved, no larger, and the same in wasmtime.
pub fn smith(data: &[u8]) {
    let mut source = Unstructured::new(data);
    let Ok(config) = wasm_smith::Config::arbitrary(&mut source) else { return };
    // Small enough to compile and to compare quickly, and with code in it.
    let config = wasm_smith::Config {
        min_types: 1,
        max_types: config.max_types.clamp(1, 12),
        min_funcs: 1,
        max_funcs: 6,
        max_imports: config.max_imports.min(4),
        max_globals: config.max_globals.min(8),
        export_everything: true,
        max_data_segments: config.max_data_segments.min(2),
        max_element_segments: config.max_element_segments.min(2),
        max_memories: config.max_memories.min(2),
        max_tables: config.max_tables.min(2),
        max_instructions: config.max_instructions.max(100),
        allowed_instructions: wasm_smith::InstructionKinds::all(),
        max_memory32_bytes: 1 << 18,
        max_memory64_bytes: 1 << 18,
        max_table_elements: 16,
        ..config
    };
    if let Ok(module) = wasm_smith::Module::new(config, &mut source) {
        require(&module.to_bytes(), |input| {
            oracle::run_both(input, &oracle::compact(input)?, Ending::Unknown)
        });
    }
}

/// So does a module from our own generator, whichever way its slots are assigned. The interpreters run it
/// too if they can.
pub fn generated(data: &[u8]) {
    let mut dice = Dice::new(data);
    let engines = if dice.one_in(8) { Engines::Node } else { Engines::Wasmtime };
    let input = generate(&mut dice, engines);
    // Three in eight get a scan.
    let scan = data.last().and_then(|&last| SCANS.get(usize::from(last % 8))).copied();
    require(&input, |input| {
        let output = oracle::compact_with(input, scan, None)?;
        if interpreters::are_built() {
            interpreters::run_both(input, &output)?;
        }
        oracle::run_both(input, &output, Ending::Certain)
    });
}

/// A module that the interpreters can load runs the same in them. Returns how many calls each has compared.
pub fn interpreted(data: &[u8]) -> [usize; 2] {
    let input = generate(&mut Dice::new(data), Engines::Interpreters);
    require(&input, |input| interpreters::run_both(input, &oracle::compact(input)?))
}

/// A module with legacy exceptions, and a rewrite of it mutated as in [`checker`], run the same in Node.
pub fn legacy(data: &[u8]) {
    let input = generate(&mut Dice::new(data), Engines::Node);
    require(&input, |input| oracle::run_both_in_node(input, &oracle::compact(input)?));
    judge_mutants(&input, &reversed(data), oracle::run_both_in_node);
}

/// Whatever the checker still proves after mutations of a right output runs the same.
pub fn checker(data: &[u8]) {
    let input = generate(&mut Dice::new(data), Engines::Wasmtime);
    judge_mutants(&input, &reversed(data), |input, mutant| oracle::run_both(input, mutant, Ending::Certain));
}

/// The generator draws from the front of the bytes, so mutations draw from the back.
fn reversed(data: &[u8]) -> Vec<u8> {
    data.iter().rev().copied().collect()
}

/// A panic in the checker comes back as an error, but is a finding and no rejection.
fn is_proved(input: &[u8], mutant: &[u8]) -> bool {
    let Err(error) = wasm_regcompact::prove(input, mutant) else { return true };
    let panicked = error.to_string().contains("internal error");
    assert!(!panicked, "{}\nagainst\n{}\n{error}", oracle::text(input), oracle::text(mutant));
    false
}

fn judge_mutants(input: &[u8], choices: &[u8], run_both: impl Fn(&[u8], &[u8]) -> Result<(), Finding>) {
    let dice = &mut Dice::new(choices);
    let output = require(input, oracle::compact);
    // The input is a right output too, and has more locals to confuse.
    let start = if dice.one_in(4) { input.to_vec() } else { output };
    // Proving is cheap and running is not, so the mutations that pass pile up, and run once.
    let mut mutant = Program::parse(&start);
    let mut survivors = vec![mutant.to_wasm()];
    for _ in 0..48 {
        let mut next = mutant.clone();
        next.mutate(dice);
        let wasm = next.to_wasm();
        if next != mutant && is_proved(input, &wasm) {
            survivors.push(wasm);
            mutant = next;
        }
    }
    let judge = |wasm: &Vec<u8>| oracle::validate(wasm).and_then(|()| run_both(input, wasm)).err();
    if survivors.last().and_then(judge).is_some() {
        let (culprit, finding) =
            survivors.iter().enumerate().find_map(|(at, it)| Some((at, judge(it)?))).unwrap();
        let before = culprit.checked_sub(1).map_or(input, |at| &survivors[at]);
        let change = editing::changed_lines(&oracle::text(before), &oracle::text(&survivors[culprit]));
        let (input, wrong) = (oracle::text(input), oracle::text(&survivors[culprit]));
        panic!("{input}\nwas proved equal to\n{wrong}\nalthough {finding}\nThe last change was\n{change}");
    }
}
