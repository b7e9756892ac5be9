//! What must hold of every rewrite, whatever the module.

use super::shapes::Shapes;
use super::{node, retention};
use std::fmt;
use std::num::NonZeroUsize;
use std::panic::catch_unwind;
use wasm_regcompact::regalloc::ReuseOrder;
use wasm_regcompact::{ErrorKind, Options};
use wasmparser::{Parser, Payload, Validator, WasmFeatures};

#[cfg(feature = "verify")]
pub use super::running::{Ending, run_both};

/// Features that a rewrite could bring in by mistake.
const OPTIONAL_FEATURES: [WasmFeatures; 5] = [
    WasmFeatures::MULTI_VALUE,
    WasmFeatures::SIGN_EXTENSION,
    WasmFeatures::REFERENCE_TYPES,
    WasmFeatures::GC,
    WasmFeatures::FUNCTION_REFERENCES,
];

/// A property that does not hold.
#[derive(Debug)]
pub struct Finding {
    /// Which one. Shrinking keeps this the same.
    pub fault: &'static str,
    /// Why the input was refused, if it was.
    pub refusal: Option<ErrorKind>,
    details: String,
}

impl Finding {
    pub(super) fn new(fault: &'static str, details: impl fmt::Display) -> Self {
        Finding { fault, refusal: None, details: details.to_string() }
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.fault, self.details)
    }
}

impl std::error::Error for Finding {}

pub(super) fn ensure(holds: bool, fault: &'static str, details: impl fmt::Display) -> Result<(), Finding> {
    if holds { Ok(()) } else { Err(Finding::new(fault, details)) }
}

pub fn text(wasm: &[u8]) -> String {
    wasmprinter::print_bytes(wasm).unwrap_or_else(|_| format!("{wasm:02x?}"))
}

pub fn validate(wasm: &[u8]) -> Result<(), Finding> {
    validate_with(WasmFeatures::all(), wasm).map_err(|error| Finding::new("it is not valid", error))
}

fn validate_with(features: WasmFeatures, wasm: &[u8]) -> wasmparser::Result<()> {
    Validator::new_with_features(features).validate_all(wasm).map(drop)
}

/// The bytes and the declared locals of each function, counted here and not taken from the report.
fn sizes(wasm: &[u8]) -> Vec<(usize, u64)> {
    let size = |payload| match payload {
        Payload::CodeSectionEntry(body) => {
            let locals = body.get_locals_reader().ok()?.into_iter().flatten();
            Some((body.as_bytes().len(), locals.map(|(count, _)| u64::from(count)).sum()))
        }
        _ => None,
    };
    Parser::new(0).parse_all(wasm).map_while(Result::ok).filter_map(size).collect()
}

/// Compacts a module. No function may fall back, grow, become less plain or keep an object alive, and
/// the output needs no new feature.
pub fn compact(input: &[u8]) -> Result<Vec<u8>, Finding> {
    compact_with(input, None, None)
}

/// A further compaction of a module.
#[derive(Clone, Copy, Debug)]
pub enum Variation {
    /// One thread reuses its buffers from function to function, where three hardly do.
    Threads,
    Scan(ReuseOrder),
    /// Of the output, whose code is shaped unlike any input's.
    SecondPass,
}

pub fn compact_and_vary(input: &[u8], variation: Variation) -> Result<(), Finding> {
    let varied = match variation {
        Variation::Threads => {
            let (one, three) = (compact_with(input, None, Some(1))?, compact_with(input, None, Some(3))?);
            ensure(one == three, "the output depends on the threads", "1 and 3")
        }
        Variation::Scan(order) => compact_with(input, Some(order), None).map(drop),
        Variation::SecondPass => compact(&compact(input)?).map(drop),
    };
    varied.map_err(|finding| Finding { details: format!("{variation:?}: {}", finding.details), ..finding })
}

/// Without `jobs` it uses the current pool, which saves starting threads for each module.
pub fn compact_with(input: &[u8], scan: Option<ReuseOrder>, jobs: Option<usize>) -> Result<Vec<u8>, Finding> {
    let mut options = Options::default();
    (options.strict, options.linear_scan, options.jobs) = (true, scan, jobs.and_then(NonZeroUsize::new));
    let compacted = catch_unwind(std::panic::AssertUnwindSafe(|| wasm_regcompact::compact(input, &options)))
        .map_err(|panic| {
            Finding::new("it panicked", panic.downcast_ref::<String>().map_or("", String::as_str))
        })?
        .map_err(|error| Finding { refusal: Some(error.kind()), ..Finding::new("it was refused", error) })?;
    let output = compacted.wasm;
    // Only the core modules of a component are judged, so the rest of it may be as invalid as it was.
    if Parser::is_component(input) && validate(input).is_err() {
        let modules =
            wasm_regcompact::core_modules(&output).map_err(|error| Finding::new("it is not valid", error))?;
        modules.into_iter().try_for_each(|module| validate(&output[module.range]))?;
        return Ok(output);
    }
    validate(&output)?;
    if output == input {
        return Ok(output);
    }
    for (position, (before, after)) in sizes(input).into_iter().zip(sizes(&output)).enumerate() {
        let details = format_args!("body {position} went from {before:?} to {after:?} bytes and locals");
        ensure(after.0 <= before.0 && after.1 <= before.1, "a function grew", details)?;
    }
    for (position, (before, after)) in Shapes::of(input).iter().zip(Shapes::of(&output)).enumerate() {
        after
            .gained_over(before)
            .map_or(Ok(()), |shape| Err(Finding::new(shape, format_args!("body {position}"))))?;
    }
    if let Some(position) = retention::first_leak(input, &output) {
        return Err(Finding::new("an object is kept alive", format_args!("body {position}")));
    }
    for feature in OPTIONAL_FEATURES {
        let needs = |wasm| validate_with(WasmFeatures::all() - feature, wasm).is_err();
        ensure(
            !needs(&output) || needs(input),
            "the output needs a new feature",
            format_args!("{feature:?}"),
        )?;
    }
    Ok(output)
}

/// Runs legacy exceptions without a translation. The caller has checked that Node is installed.
pub fn run_both_in_node(input: &[u8], output: &[u8]) -> Result<(), Finding> {
    let transcripts = node::transcripts(&[input, output]);
    let differing = transcripts[0].iter().zip(&transcripts[1]).find(|(first, second)| first != second);
    ensure(differing.is_none(), "it runs differently", format_args!("{differing:#?}"))?;
    ensure(!transcripts[0].is_empty(), "too little gave a verdict", "nothing is exported")
}
