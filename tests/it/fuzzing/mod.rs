//! The bodies of the fuzz targets. `fuzz/` feeds them from libFuzzer, and `seeded.rs` from seeds.
//!
//! Each takes any bytes, and panics with the module that shows a finding.

pub mod editing;
#[cfg(feature = "verify")]
mod executed;
pub mod generator;
#[cfg(feature = "verify")]
pub mod interpreters;
pub mod node;
pub mod oracle;
pub mod retention;
#[cfg(feature = "verify")]
mod running;
pub mod shapes;

#[cfg(feature = "verify")]
pub use executed::{checker, generated, interpreted, legacy, smith};

use editing::shrink;
use generator::{Dice, Engines};
use oracle::{Finding, Variation};
use wasm_regcompact::ErrorKind;
use wasm_regcompact::regalloc::ReuseOrder;

const SCANS: [ReuseOrder; 3] = [ReuseOrder::Lowest, ReuseOrder::Lifo, ReuseOrder::Fifo];

/// Any bytes give an error or a valid module.
pub fn bytes(data: &[u8]) {
    // Few byte strings get past the header, so the same ones are also tried as sections and as code.
    for input in [data, &[&wasm_encoder::Module::HEADER, data].concat(), &editing::module_around(data)] {
        let Err(finding) = oracle::compact(input) else { continue };
        let fair = match finding.refusal {
            None | Some(ErrorKind::Unproved | ErrorKind::OverBudget) => false,
            Some(ErrorKind::Invalid) => oracle::validate(input).is_err(),
            Some(_) => true,
        };
        assert!(fair, "{}\n{finding}", oracle::text(input));
    }
}

/// A module from our own generator passes every check but execution, which takes most of the time.
pub fn proved(data: &[u8]) {
    let mut dice = Dice::new(data);
    let engines = if dice.one_in(4) { Engines::Node } else { Engines::Wasmtime };
    let scan = Variation::Scan(dice.pick(&SCANS));
    let variation =
        dice.pick(&[Variation::SecondPass, Variation::SecondPass, scan, scan, Variation::Threads]);
    require(&generate(&mut dice, engines), |input| oracle::compact_and_vary(input, variation));
}

/// A module from our own generator.
pub fn generate(dice: &mut Dice<'_>, engines: Engines) -> Vec<u8> {
    let text = generator::module(dice, engines);
    let wasm = wat::parse_str(&text).unwrap_or_else(|error| panic!("{text}\nis malformed: {error}"));
    oracle::validate(&wasm).unwrap_or_else(|finding| panic!("{text}\nshould be valid: {finding}"));
    wasm
}

/// Panics if `check` fails, with as small a module as still fails in the same way.
fn require<T>(input: &[u8], check: impl Fn(&[u8]) -> Result<T, Finding>) -> T {
    let finding = match check(input) {
        Ok(result) => return result,
        Err(finding) => finding,
    };
    let small = shrink(input, |smaller| check(smaller).is_err_and(|other| other.fault == finding.fault));
    let finding = check(&small).err().unwrap_or(finding);
    let output = oracle::compact(&small).map(|output| format!("\nIt became\n{}", oracle::text(&output)));
    panic!("{}{}\n{finding}", oracle::text(&small), output.unwrap_or_default());
}
