//! Differential execution: runs two modules in wasmtime, and compares all that they do.
//!
//! ```
//! use wasm_regcompact::verify::{Options, Verdict, compare};
//!
//! let module = |operator| {
//!     wat::parse_str(format!(
//!         r#"(module (func (export "f") (param i32) (result i32)
//!              ({operator} (local.get 0) (i32.const 2))))"#
//!     ))
//! };
//! let report = compare(&module("i32.div_s")?, &module("i32.div_u")?, &Options::default())?;
//! assert_eq!(report.verdict(), Verdict::Different);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! Imports are stubs that record their calls, so a module reaches nothing outside itself. Imports that
//! a host could bind to one object are run both ways. The cost is that of compiling both modules, and
//! then a bounded amount of work for each function and binding.

mod binding;
mod describe;
mod differential;
mod host;
mod imports;
mod instrument;
mod legacy;
mod lockstep;
mod machine;
mod options;
mod outline;
mod plan;
mod report;
mod seeded_calls;
mod seeded_heap;
mod tally;
mod values;

pub use options::{Invocation, Options, Progress};
pub use report::{Difference, Error, Invoked, Report, Side, Verdict};

use crate::common::pool::catch_panic;
use crate::module::core_modules;
use outline::Outline;
use report::{Stop, one_line};
use wasmparser::{BinaryReaderError, Parser, ValidPayload, Validator, WasmFeatures};

/// Runs two modules, or the core modules of two components, and compares all that they do.
///
/// The work is spread over the current rayon pool. The report does not depend on its size.
/// A panic in wasmtime is caught and reported, after the process's panic hook has seen it.
pub fn compare(first: &[u8], second: &[u8], options: &Options) -> Result<Report, Error> {
    let (first_modules, second_modules) =
        rayon::join(|| outline_modules(first, Side::First), || outline_modules(second, Side::Second));
    let component = Parser::is_component(first);
    let mut report = Report::default();
    match (first_modules?, second_modules?) {
        (Err(stop), _) | (_, Err(stop)) => stop.record_in(&mut report),
        _ if component != Parser::is_component(second) => {
            report.obstacles.push("one is a component and the other a core module".into());
        }
        (Ok(first), Ok(second)) if first.len() != second.len() => {
            let counts = format!("{} and {}", first.len(), second.len());
            report.obstacles.push(format!("the components hold {counts} core modules, which do not pair up"));
        }
        (Ok(first), Ok(second)) => {
            check_names(&first, options)?;
            for (position, (first, second)) in first.iter().zip(&second).enumerate() {
                let mut part = run_pair([first, second], options)?;
                if component {
                    attribute(&mut part, position);
                }
                report.absorb(part);
                if report.difference.is_some() {
                    break;
                }
            }
        }
    }
    if report.verdict() == Verdict::NothingRan && report.obstacles.is_empty() {
        report.obstacles.push(why_nothing_ran(&report).into());
    }
    Ok(report)
}

fn run_pair(outlines: [&Outline<'_>; 2], options: &Options) -> Result<Report, Error> {
    catch_panic(|| differential::run(outlines, options)).unwrap_or_else(|_| {
        let mut report = Report::default();
        Stop::Crash("execution in wasmtime crashed".into()).record_in(&mut report);
        Ok(report)
    })
}

/// Validates and outlines each core module, unless no engine would take one. A component's own sections
/// are not run, so they are not validated.
fn outline_modules(wasm: &[u8], side: Side) -> Result<Result<Vec<Outline<'_>>, Stop>, Error> {
    let invalid = |message: &str| Error::Invalid { side, message: one_line(message) };
    let mut outlines = Vec::new();
    for module in core_modules(wasm).map_err(|error| invalid(&error.to_string()))? {
        let bytes = &wasm[module.range.clone()];
        let validated = Validator::new_with_features(WasmFeatures::all()).validate_all(bytes);
        match validated.and_then(|_| Outline::new(bytes)) {
            Ok(outline) => outlines.push(outline),
            Err(error) if is_about_too_many_locals(bytes, &error) => {
                let cause = "a function has more than the 50,000 locals that engines accept";
                return Ok(Err(Stop::Obstacle(format!("the {side} module cannot be run: {cause}"))));
            }
            Err(error) => {
                let offset = module.range.start as u64 + error.offset();
                return Err(invalid(&format!("{} (at offset {offset:#x})", error.message())));
            }
        }
    }
    Ok(Ok(outlines))
}

/// Whether `error` lies in a function that has more locals than engines accept.
fn is_about_too_many_locals(wasm: &[u8], error: &BinaryReaderError) -> bool {
    const MAX_LOCALS: u64 = 50_000;
    let mut validator = Validator::new_with_features(WasmFeatures::all());
    let mut payloads =
        Parser::new(0).parse_all(wasm).map_while(|payload| validator.payload(&payload.ok()?).ok());
    payloads.any(|payload| match payload {
        ValidPayload::Func(function, body) if body.range().contains(&error.offset()) => {
            let params = function.into_validator(Default::default()).len_locals();
            let groups = body.get_locals_reader().into_iter().flatten().map_while(Result::ok);
            u64::from(params) + groups.map(|(count, _)| u64::from(count)).sum::<u64>() > MAX_LOCALS
        }
        _ => false,
    })
}

fn check_names(modules: &[Outline<'_>], options: &Options) -> Result<(), Error> {
    let exported = |name| modules.iter().any(|module| module.exported_function(name).is_some());
    match options.invocations.iter().find(|invocation| !exported(&invocation.name)) {
        Some(Invocation { name, .. }) => Err(Error::Invocation {
            name: name.clone(),
            message: "no function is exported by that name".into(),
        }),
        None => Ok(()),
    }
}

/// Says which core module of a component a report is about.
fn attribute(report: &mut Report, position: usize) {
    if let Some(difference) = &mut report.difference {
        difference.module = Some(position);
    }
    for obstacle in &mut report.obstacles {
        *obstacle = format!("core module {position}: {obstacle}");
    }
}

fn why_nothing_ran(report: &Report) -> &'static str {
    if report.undecided_calls > 0 {
        "every call ran out of fuel, stack or memory, or would block"
    } else if report.uncallable > 0 {
        "every function has a parameter for which no argument can be made"
    } else {
        "there is no function to call"
    }
}
