//! Reads inputs, assembles the text format, and says what a file is when it is not WebAssembly.

use crate::failure::Failure;
use crate::files::compression::{Compression, plain_path};
use crate::files::place::{Place, has_extension};
use crate::terminal::text::shorten;
use anyhow::{Context, Result, bail, ensure};
use std::borrow::Cow;
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

pub(super) const MAGIC: &[u8] = b"\0asm";

/// Twice what engines accept. It also ends the reading of an endless stream.
const LARGEST_INPUT: u64 = 2 << 30;

/// The start of a file that is read to tell its kind.
pub(super) const SNIFFED_BYTES: u64 = 4096;

/// The parser quotes no line whose mistake is further to the right than this.
const LONGEST_QUOTE: usize = 520;

/// The files that may hold a module in base64.
const SCRIPT_EXTENSIONS: [&str; 10] = ["js", "mjs", "cjs", "jsx", "ts", "mts", "cts", "tsx", "html", "htm"];

/// A module or component in the binary format.
pub struct Input {
    pub wasm: Vec<u8>,
    /// It was assembled from the text format.
    pub was_text: bool,
}

/// Reads a module or component in either format. An error names the file.
pub fn read_wasm(place: &Place) -> Result<Input> {
    let bytes = read_if(place, may_be_wasm)?;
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

/// Reads a script or a page that holds a module. An error names the file.
pub fn read_script(place: &Place) -> Result<Vec<u8>> {
    let script = read(place)?;
    ensure!(
        !wasm_regcompact::site::embedded_modules(&script).is_empty(),
        "{place}: not WebAssembly but a script or an HTML page, which holds no module in base64"
    );
    Ok(script)
}

/// Whether its name is that of a script or a page, compressed or not.
pub fn is_script(path: &Path) -> bool {
    let path = plain_path(path);
    SCRIPT_EXTENSIONS.iter().any(|extension| has_extension(&path, extension))
}

/// Whether a file starts as a source map does, or cannot be read.
pub fn may_be_source_map(path: &Path) -> bool {
    read_start(path).map_or(true, |start| wasm_regcompact::site::is_source_map(&start))
}

/// Enough of a file to tell its kind. A pipe or a device gives nothing, as its bytes can be read only once.
pub(super) fn read_start(path: &Path) -> io::Result<Vec<u8>> {
    let mut start = Vec::new();
    if path.metadata()?.is_file() {
        File::open(path)?.take(SNIFFED_BYTES).read_to_end(&mut start)?;
    }
    Ok(start)
}

/// Reads a text file. An error names the file.
pub fn read_text(place: &Place) -> Result<String> {
    let bytes = read(place)?;
    Ok(decode(&bytes).with_context(|| format!("{}: not UTF-8 text", place.input_name()))?.into_owned())
}

/// Reads any file, and decompresses it if its name says so. An error names the file.
pub fn read(place: &Place) -> Result<Vec<u8>> {
    read_if(place, |_| true)
}

/// Keeps only the start of a file if `is_wanted` rejects that start.
fn read_if(place: &Place, is_wanted: fn(&[u8]) -> bool) -> Result<Vec<u8>> {
    let bytes = match place.path() {
        None => read_all(io::stdin().lock(), 0, is_wanted),
        Some(path) if path.is_dir() => bail!("{place}: this is a folder; name a file in it"),
        Some(path) => File::open(path).map_err(Into::into).and_then(|file| {
            let size = file.metadata()?.len();
            let Some(format) = Compression::of(path) else { return read_all(file, size, is_wanted) };
            let contents = read_all(format.decoder(file)?, 0, is_wanted);
            contents.with_context(|| format!("in the {} data", format.name()))
        }),
    };
    bytes.with_context(|| format!("cannot read {}", place.input_name()))
}

/// A stream that is not kept is still read to its end, so that an endless one is refused for its size.
fn read_all(source: impl Read, expected: u64, is_wanted: fn(&[u8]) -> bool) -> Result<Vec<u8>> {
    const TOO_LARGE: &str = "it is larger than the limit of 2 GiB";
    ensure!(expected <= LARGEST_INPUT, TOO_LARGE);
    let (mut source, mut bytes) = (source.take(LARGEST_INPUT + 1), Vec::new());
    source.by_ref().take(SNIFFED_BYTES).read_to_end(&mut bytes)?;

    let mut out_of_memory = false;
    let mut has_more = bytes.len() as u64 == SNIFFED_BYTES && is_wanted(&bytes);
    while has_more {
        // One byte past the expected end shows that there is no more.
        let room = (expected + 1).checked_sub(bytes.len() as u64).filter(|&room| room > 0);
        let room = room.unwrap_or(bytes.len() as u64).min(source.limit());
        out_of_memory = bytes.try_reserve_exact(room as usize).is_err();
        has_more =
            !out_of_memory && room > 0 && source.by_ref().take(room).read_to_end(&mut bytes)? as u64 == room;
    }
    if bytes.len() as u64 >= SNIFFED_BYTES {
        io::copy(&mut source, &mut io::sink())?;
    }
    ensure!(source.limit() > 0, TOO_LARGE);
    ensure!(!out_of_memory, "there is not enough memory");
    Ok(bytes)
}

/// Whether a file that starts with these bytes could be WebAssembly in either format.
fn may_be_wasm(start: &[u8]) -> bool {
    let (text, ..) = encoding_rs::UTF_8.decode(start);
    start.starts_with(MAGIC) || matches!(text.trim_start().chars().next(), None | Some('(' | ';'))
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
    ensure!(
        !content.starts_with(b"{"),
        "not WebAssembly but JSON; a source map goes after --input-source-map"
    );
    if let Some(what) = wasm_regcompact::lookalike(content) {
        bail!("not WebAssembly but {what}");
    }
    ensure!(
        content.starts_with(b"(") || content.starts_with(b";;"),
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
