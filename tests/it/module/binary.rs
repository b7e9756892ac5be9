//! Takes modules apart and puts them together, for the tests of custom sections.

use std::ops::Range;
use wasm_encoder::{CustomSection, Encode, Section};
use wasm_regcompact::{Compacted, ErrorKind, NoteKind, Options};
use wasmparser::{FunctionBody, Operator, Parser, Payload};

/// A function with room to spare: whatever the rewrite does, it comes out shorter.
pub const WASTEFUL: &str = r#"(func (export "double") (param i32) (result i32) (local i32 i32 i64)
    (local.set 1 (local.get 0))
    (local.set 2 (i32.add (local.get 1) (local.get 1)))
    (local.get 2))"#;

pub fn wasteful_module() -> Vec<u8> {
    crate::support::wasm(&format!("(module {WASTEFUL})"))
}

/// Strict options, changed by `change`.
pub fn options(change: impl FnOnce(&mut Options)) -> Options {
    let mut options = Options::default();
    options.strict = true;
    change(&mut options);
    options
}

/// Compacts strictly, and checks what holds for every output.
#[track_caller]
pub fn compact(wasm: &[u8], change: impl FnOnce(&mut Options)) -> Compacted {
    let compacted =
        wasm_regcompact::compact(wasm, &options(change)).unwrap_or_else(|error| panic!("{error}"));
    crate::support::assert_valid(&compacted.wasm);
    wasm_regcompact::prove(wasm, &compacted.wasm).unwrap();
    compacted
}

#[track_caller]
pub fn refusal(wasm: &[u8], change: impl FnOnce(&mut Options)) -> ErrorKind {
    wasm_regcompact::compact(wasm, &options(change)).map(|_| ()).unwrap_err().kind()
}

pub fn notes(compacted: &Compacted) -> Vec<(NoteKind, &str)> {
    compacted.report.notes.iter().map(|note| (note.kind, note.section.as_str())).collect()
}

pub fn payloads(wasm: &[u8]) -> impl Iterator<Item = Payload<'_>> {
    Parser::new(0).parse_all(wasm).map(Result::unwrap)
}

pub fn custom_sections(wasm: &[u8]) -> Vec<(&str, &[u8])> {
    let custom = |payload| match payload {
        Payload::CustomSection(section) => Some((section.name(), section.data())),
        _ => None,
    };
    payloads(wasm).filter_map(custom).collect()
}

pub fn custom<'a>(wasm: &'a [u8], name: &str) -> Option<&'a [u8]> {
    custom_sections(wasm).into_iter().find(|section| section.0 == name).map(|section| section.1)
}

pub fn with_custom(mut wasm: Vec<u8>, name: &str, data: &[u8]) -> Vec<u8> {
    CustomSection { name: name.into(), data: data.into() }.append_to(&mut wasm);
    wasm
}

/// A core module without the custom sections whose names start with `prefix`.
pub fn without_custom(wasm: &[u8], prefix: &str) -> Vec<u8> {
    let mut output = wasm[..8].to_vec();
    for payload in payloads(wasm) {
        let unwanted =
            matches!(&payload, Payload::CustomSection(section) if section.name().starts_with(prefix));
        if let Some((id, range)) = payload.as_section().filter(|_| !unwanted) {
            output.push(id);
            wasm[offsets(range)].encode(&mut output);
        }
    }
    output
}

/// A string or bytes, after their length.
pub fn sized(bytes: impl AsRef<[u8]>) -> Vec<u8> {
    let mut output = Vec::new();
    bytes.as_ref().encode(&mut output);
    output
}

pub fn offsets(range: Range<u64>) -> Range<usize> {
    range.start as usize..range.end as usize
}

pub fn bodies(wasm: &[u8]) -> Vec<FunctionBody<'_>> {
    let body = |payload| if let Payload::CodeSectionEntry(body) = payload { Some(body) } else { None };
    payloads(wasm).filter_map(body).collect()
}

/// Each instruction with its file offset.
pub fn instructions<'a>(body: &FunctionBody<'a>) -> Vec<(Operator<'a>, usize)> {
    let operators = body.get_operators_reader().unwrap().into_iter_with_offsets().map(Result::unwrap);
    operators.map(|(operator, offset)| (operator, offset as usize)).collect()
}

/// The file offset in `old` from which each instruction of `new` came, by its file offset there.
pub fn origins(old: &[u8], new: &[u8], options: &Options) -> Vec<(usize, usize)> {
    let mut inspector = wasm_regcompact::Inspector::new(old, options).unwrap();
    let functions: Vec<_> = inspector.functions().collect();
    let mut pairs = Vec::new();
    for ((module, index, _), body) in functions.into_iter().zip(bodies(new)) {
        let inspection = inspector.inspect(module, index).unwrap();
        assert_eq!(inspection.new_body, body.as_bytes());
        let (new_start, old_start) = (body.range().start as usize, inspection.old_body.start);
        pairs.extend(
            inspection.origins.iter().map(|at| (new_start + at.new as usize, old_start + at.old as usize)),
        );
    }
    pairs
}
