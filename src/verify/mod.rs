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
//! Imports are stand-ins that record their calls, so a module reaches nothing outside itself. The cost
//! is that of compiling both modules, and then a bounded amount of work for each function called.

mod campaign;
mod describe;
mod host;
mod lockstep;
mod machine;
mod options;
mod outline;
mod plan;
mod report;
mod terrain;
mod values;

pub use options::{Invocation, Options, Progress};
pub use report::{Difference, Error, Invoked, Report, Side, Verdict};

use outline::Outline;
use report::{Stop, printable};
use wasmparser::{BinaryReaderError, Parser, Validator, WasmFeatures};

/// Runs two modules, or the core modules of two components, and compares all that they do.
///
/// The work is spread over the current rayon pool. The report does not depend on its size.
pub fn compare(first: &[u8], second: &[u8], options: &Options) -> Result<Report, Error> {
    let (first_modules, second_modules) =
        rayon::join(|| core_modules(first, Side::First), || core_modules(second, Side::Second));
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
                let mut part = campaign::run([first, second], options)?;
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

/// Validates a module or component, and outlines its core modules unless no engine would take them.
fn core_modules(wasm: &[u8], side: Side) -> Result<Result<Vec<Outline<'_>>, Stop>, Error> {
    let invalid = |error: BinaryReaderError| Error::Invalid { side, message: printable(&error.to_string()) };
    match Validator::new_with_features(WasmFeatures::all()).validate_all(wasm) {
        Ok(_) => Outline::all(wasm).map(Ok).map_err(invalid),
        Err(error) if error.message().starts_with("too many locals") => Ok(Err(Stop::Obstacle(format!(
            "the {side} module cannot be run: a function has more than the 50,000 locals that engines accept"
        )))),
        Err(error) => Err(invalid(error)),
    }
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
