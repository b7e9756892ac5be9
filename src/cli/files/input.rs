//! Reads inputs, assembles the text format, and says what a file is when it is not WebAssembly.

use crate::failure::Failure;
use crate::files::place::Place;
use crate::terminal::text::shorten;
use anyhow::{Context, Result, bail, ensure};
use std::borrow::Cow;
use std::fs::File;
use std::io::{self, Read};

const MAGIC: &[u8] = b"\0asm";

/// Twice what engines accept. It also ends the reading of an endless stream.
const LARGEST_INPUT: u64 = 2 << 30;

/// The parser quotes no line whose mistake is further to the right than this.
const LONGEST_QUOTE: usize = 520;

const NATIVE: &str = "a native executable or object file; compile for a wasm target";

/// Files that get mistaken for modules, by their first bytes in lower case.
const LOOKALIKES: &[(&[u8], &str)] = &[
    (b"\x1f\x8b", "gzip data; decompress it first, and compress the result"),
    (b"\x28\xb5\x2f\xfd", "zstd data; decompress it first, and compress the result"),
    (b"\xfd7zxz", "xz data; decompress it first, and compress the result"),
    (b"bzh", "bzip2 data; decompress it first, and compress the result"),
    (b"pk\x03\x04", "a zip archive; extract the module first"),
    (b"!<arch>", "a static library; run this after linking"),
    (b"bc\xc0\xde", "LLVM bitcode; run this after linking"),
    (b"\x7felf", NATIVE),
    (b"\xcf\xfa\xed\xfe", NATIVE),
    (b"\xca\xfe\xba\xbe", NATIVE),
    (b"mz", NATIVE),
    (b"version https://git-lfs", "a Git LFS pointer; fetch the real file with `git lfs pull`"),
    (b"<", "an HTML or XML page; a download may have failed"),
    (b"{", "JSON; a source map goes after --input-source-map"),
    (b"agfzbq", "a module in base64; decode it first"),
];

/// A module or component in the binary format.
pub struct Input {
    pub wasm: Vec<u8>,
    /// It was assembled from the text format.
    pub was_text: bool,
}

/// Reads a module or component in either format. An error names the file.
pub fn read_wasm(place: &Place) -> Result<Input> {
    let bytes = read(place)?;
    if bytes.starts_with(MAGIC) {
        return Ok(Input { wasm: bytes, was_text: false });
    }
    let wasm = assemble(place, &bytes).with_context(|| place.input_name())?;
    Ok(Input { wasm, was_text: true })
}

/// Reads two modules or components.
pub fn read_pair(first: &Place, second: &Place) -> Result<(Vec<u8>, Vec<u8>)> {
    if (first, second) == (&Place::Standard, &Place::Standard) {
        return Err(Failure::usage("only one of the two files can be standard input").into());
    }
    Ok((read_wasm(first)?.wasm, read_wasm(second)?.wasm))
}

/// Whether a file starts as a JSON object does.
pub fn is_json(bytes: &[u8]) -> bool {
    decode(bytes).is_some_and(|text| text.trim_start().starts_with('{'))
}

/// Reads a text file. An error names the file.
pub fn read_text(place: &Place) -> Result<String> {
    let bytes = read(place)?;
    Ok(decode(&bytes).with_context(|| format!("{}: not UTF-8 text", place.input_name()))?.into_owned())
}

/// Reads any file. An error names the file.
pub fn read(place: &Place) -> Result<Vec<u8>> {
    let bytes = match place.path() {
        None => read_all(io::stdin().lock(), 0),
        Some(path) if path.is_dir() => bail!("{place}: this is a folder; name the files in it"),
        Some(path) => File::open(path).map_err(Into::into).and_then(|file| {
            let size = file.metadata()?.len();
            read_all(file, size)
        }),
    };
    bytes.with_context(|| format!("cannot read {}", place.input_name()))
}

fn read_all(source: impl Read, expected: u64) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    if expected <= LARGEST_INPUT {
        bytes.reserve_exact(expected as usize);
        source.take(LARGEST_INPUT + 1).read_to_end(&mut bytes)?;
    }
    ensure!(expected.max(bytes.len() as u64) <= LARGEST_INPUT, "it is larger than the limit of 2 GiB");
    Ok(bytes)
}

/// UTF-8, or the encoding that a byte order mark names.
fn decode(bytes: &[u8]) -> Option<Cow<'_, str>> {
    let (text, _, malformed) = encoding_rs::UTF_8.decode(bytes);
    (!malformed).then_some(text)
}

fn assemble(place: &Place, bytes: &[u8]) -> Result<Vec<u8>> {
    let text = decode(bytes);
    let content = text.as_deref().map_or(bytes, str::as_bytes).trim_ascii_start();
    ensure!(!content.is_empty(), "the file is empty");
    ensure!(!MAGIC.starts_with(bytes), "the file is truncated: it ends inside the header");
    let starts_with =
        |start: &[u8]| content.get(..start.len()).is_some_and(|s| s.eq_ignore_ascii_case(start));
    if let Some((_, what)) = LOOKALIKES.iter().find(|(start, _)| starts_with(start)) {
        bail!("not WebAssembly but {what}");
    }
    // Brotli has no signature.
    ensure!(!place.has_extension("br"), "not WebAssembly but brotli data; decompress it first");
    ensure!(
        starts_with(b"(") || starts_with(b";;"),
        "not WebAssembly: a binary starts with \\0asm, and the text format with a parenthesis"
    );
    let text = text.as_deref().context("the text format must be in UTF-8, and this file is not")?;
    wat::Parser::new().parse_str(Some(place.input_name().as_ref()), text).map_err(|error| {
        let error = error.to_string();
        // It quotes a line of the file, which may be all of it.
        let mut lines = error.lines().map(|line| shorten(line, LONGEST_QUOTE));
        Failure::new(lines.next().unwrap_or_default()).with_details(lines).into()
    })
}
