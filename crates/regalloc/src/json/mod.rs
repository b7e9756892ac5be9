//! The JSON form: a machine and any number of functions in, and an allocation or an error for each function out.
//!
//! ```
//! use wasm_regcompact_regalloc::{Allocator, json};
//!
//! let response = json::allocate(
//!     r#"{"version": 1,
//!         "machine": {"classes": [{"name": "x", "registers": ["a0", "a1"]}]},
//!         "functions": [{"name": "f", "blocks": [{"name": "entry", "instructions": [
//!             {"op": "li", "operands": [{"out": "a"}, {"text": "42"}]},
//!             {"op": "ret", "operands": [{"in": "a", "at": "a1"}]}]}]}]}"#,
//!     &mut Allocator::default(),
//! );
//! assert!(response.errors().is_empty());
//! assert!(response.json().contains(r#""op":"li","operands":["a1","42"]"#));
//! ```
//!
//! `docs/allocator-formats.md` describes both documents. Each allocation passes [`check`] before it is returned.

mod function;
mod input;
mod limits;
mod machine;
mod output;
mod problem;
mod shapes;

use crate::{Allocator, check};
use function::Source;
pub use limits::MOST_BYTES;
use machine::Target;
use problem::{Problem, Result, TextPosition, quoted};
use shapes::{Object, Whole};

/// The version of both documents.
const VERSION: u32 = 1;

/// The JSON Schema of the input.
pub const INPUT_SCHEMA: &str = include_str!("../../schema/input.json");
/// The JSON Schema of the output.
pub const OUTPUT_SCHEMA: &str = include_str!("../../schema/output.json");

/// The output document, and the errors in it as text.
#[derive(Clone, Debug)]
pub struct Response {
    json: String,
    errors: Vec<String>,
}

impl Response {
    /// The response to a document that could not be read as text, with the reason.
    pub fn unreadable(reason: &str) -> Self {
        Self::refusal(&Problem::new("unreadable", reason.to_owned()))
    }

    /// The response to a document of more than [`MOST_BYTES`], for a caller that has stopped reading it.
    pub fn too_large() -> Self {
        Self::refusal(&Box::<Problem>::from(limits::BYTES))
    }

    fn refusal(problem: &Problem) -> Self {
        let mut json = format!("{{\"version\":{VERSION},\"error\":").into_bytes();
        append(&mut json, problem);
        Self { json: finish(json, "}\n"), errors: vec![problem.message.clone()] }
    }

    /// The output document. Each function is on a line of its own.
    pub fn json(&self) -> &str {
        &self.json
    }

    /// One message for each function that failed, or one for a document that was refused as a whole.
    pub fn errors(&self) -> &[String] {
        &self.errors
    }
}

/// Allocates every function of a document. A function that fails does not stop the others. A byte order mark is
/// accepted.
pub fn allocate(document: &str, allocator: &mut Allocator) -> Response {
    run(document.trim_start_matches('\u{feff}'), allocator)
        .unwrap_or_else(|problem| Response::refusal(&problem))
}

fn append(json: &mut Vec<u8>, value: &impl serde::Serialize) {
    serde_json::to_writer(json, value).expect("the output has only strings as keys");
}

fn finish(mut json: Vec<u8>, end: &str) -> String {
    json.extend(end.bytes());
    String::from_utf8(json).expect("serde writes UTF-8")
}

fn parse_document(text: &str) -> Result<Object<input::Document<'_>>> {
    limits::BYTES.check(text.len())?;
    let document = serde_json::from_str::<Object<input::Document>>(text);
    // Another version may have another shape, so its number is the error to report.
    let version = match &document {
        Ok(document) => Some(document.version),
        Err(_) => serde_json::from_str(text).ok().map(|input::Versioned { version }| version),
    };
    match version {
        Some(Whole(version)) if version != VERSION => Err(Problem::new(
            "version",
            format!("this release reads version {VERSION} of the format, not {version}"),
        )),
        _ => document.map_err(|error| Problem::syntax(&error, TextPosition::START)),
    }
}

fn run(text: &str, allocator: &mut Allocator) -> Result<Response> {
    let document = parse_document(text)?;
    limits::FUNCTIONS.check(document.functions.len())?;
    let target = Target::new(&document.machine).map_err(|mut problem| {
        problem.message.insert_str(0, "machine: ");
        problem
    })?;
    let (mut json, mut errors) =
        (format!("{{\"version\":{VERSION},\"functions\":[").into_bytes(), Vec::new());
    let (mut position, mut offset) = (TextPosition::START, 0);
    for (index, function) in document.functions.iter().map(|raw| raw.get()).enumerate() {
        let start = function.as_ptr().addr() - text.as_ptr().addr();
        (position, offset) = (position.after(&text[offset..start]), start);
        json.extend(if index == 0 { "\n" } else { ",\n" }.bytes());
        if let Err(problem) = allocate_function(&target, function, position, allocator, &mut json) {
            let name = serde_json::from_str(function).ok().map(|input::Named { name }| name);
            let label = name.as_deref().map_or_else(|| index.to_string(), quoted);
            errors.push(format!("function {label}: {}", problem.message));
            append(&mut json, &output::Failed { name: name.as_deref(), error: &problem });
        }
        crate::limits::OUTPUT_BYTES.check(json.len())?;
    }
    Ok(Response { json: finish(json, "\n]}\n"), errors })
}

fn allocate_function(
    target: &Target,
    text: &str,
    start: TextPosition,
    allocator: &mut Allocator,
    json: &mut Vec<u8>,
) -> Result<()> {
    let input: Object<input::Function> =
        serde_json::from_str(text).map_err(|error| Problem::syntax(&error, start))?;
    let source = Source::new(target, &input)?;
    let (machine, function) = (&target.machine, &source.function);
    let allocation = allocator
        .allocate_within(machine, function, &limits::OF_FUNCTION)?
        .map_err(|error| source.problem(&error))?;
    check(machine, function, &allocation)
        .map_err(|error| Problem::new("internal", format!("the allocation failed its check: {error}")))?;
    append(json, &source.allocated(input.name.as_deref(), &allocation));
    Ok(())
}
