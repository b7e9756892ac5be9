//! The oracle that needs wasmtime.

use super::oracle::{Finding, ensure};
use wasm_regcompact::verify::{self, Verdict};

/// Which calls of a module are known to end soon.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Ending {
    /// All, so a call without a verdict is a finding: the rewrite may have made a loop endless.
    Certain,
    /// Some call of every function, and there is one.
    Sometimes,
    Unknown,
}

pub fn run_both(input: &[u8], output: &[u8], ending: Ending) -> Result<(), Finding> {
    let mut options = verify::Options::default();
    match ending {
        Ending::Certain => (options.fuel, options.calls_per_function) = (20_000_000, 16),
        Ending::Sometimes => options.calls_per_function = 32,
        Ending::Unknown => (options.fuel, options.memory_limit) = (5_000, 1 << 20),
    }
    let report =
        verify::compare(input, output, &options).map_err(|error| Finding::new("it cannot run", error))?;
    if let Some(difference) = &report.difference {
        return Err(Finding::new("it runs differently", difference));
    }
    let ran = report.verdict() == Verdict::Same && report.obstacles.is_empty();
    let enough = match ending {
        Ending::Certain => ran && report.undecided_calls == 0,
        Ending::Sometimes => ran && report.no_verdict == 0,
        Ending::Unknown => true,
    };
    ensure(enough, "too little gave a verdict", format_args!("{report:?}"))
}
