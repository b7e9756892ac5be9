//! Finds the modules that a script holds as string literals in base64.
//!
//! ```js
//! const wasm = decode("AGFzbQEAAAAB…");
//! const url = "data:application/octet-stream;base64,AGFzbQEAAAAB…";
//! ```
//!
//! The script is not parsed: a module's first bytes in base64, after a quote, are evidence enough.

use super::numbers;
use crate::metadata::BASE64;
use crate::module::may_test_features;
use base64::Engine;
use std::cell::LazyCell;
use std::collections::BTreeSet;
use std::fmt;
use std::ops::Range;
use wasmparser::Parser;

/// `\0asm` in base64.
const MAGIC: &str = "AGFzbQ";
const QUOTES: &[u8] = b"\"'`";

/// A smaller number may stand in a script for any reason.
const SMALLEST_STATED_LENGTH: usize = 1025;
const LONGEST_MEDIA_TYPE: usize = 100;

/// A module or component in a script.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct EmbeddedModule {
    /// Its base64 in the script, with any padding. Empty if it is not in base64.
    pub range: Range<usize>,
    /// Its bytes. Empty if it is [`Obstacle::Partial`].
    pub wasm: Vec<u8>,
    /// Why it must stay as it is.
    pub obstacle: Option<Obstacle>,
    lacks_padding: bool,
}

/// Why a module in a script cannot be replaced.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Obstacle {
    /// It is only there for an engine to validate. Without its dead code, every engine would pass the test.
    FeatureTest,
    /// The literal has only its start, has escapes, or is not in base64.
    Partial,
    /// The script has its length as a number, and may rely on that.
    Length,
}

impl fmt::Display for Obstacle {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::FeatureTest => "it is a test for a feature of the engine",
            Self::Partial => "it is not one whole literal in plain base64",
            Self::Length => "the script states its length",
        })
    }
}

impl EmbeddedModule {
    /// The text that puts `wasm` in this module's place.
    pub fn literal(&self, wasm: &[u8]) -> String {
        let text = BASE64.encode(wasm);
        if self.lacks_padding { text.trim_end_matches('=').to_owned() } else { text }
    }
}

/// Each string literal in `script` that starts a module, in order.
pub fn embedded_modules(script: &[u8]) -> Vec<EmbeddedModule> {
    let lengths: LazyCell<BTreeSet<_>, _> = LazyCell::new(|| {
        numbers(script).map(|(number, _)| number).filter(|&number| number >= SMALLEST_STATED_LENGTH).collect()
    });
    let starts = memchr::memmem::find_iter(script, MAGIC);
    let in_base64 =
        starts.filter_map(|start| Some(read(script, start, opening_quote(&script[..start])?, &lengths)));
    let mut modules: Vec<_> = in_base64.chain(binary_literals(script)).collect();
    modules.sort_by_key(|module| module.range.start);
    modules
}

/// The literals with a character for each byte of a module, as Emscripten can write. They are only named.
fn binary_literals(script: &[u8]) -> impl Iterator<Item = EmbeddedModule> {
    const ZEROS: [&[u8]; 4] = [b"\0", br"\0", br"\x00", br"\u0000"];
    const ONES: [&[u8]; 3] = [b"\x01", br"\x01", br"\u0001"];
    // A script that only compares a file's header with a literal closes it sooner.
    const SHORTEST: usize = 32;

    memchr::memmem::find_iter(script, "asm").filter_map(|at| {
        let before = ZEROS.iter().find_map(|zero| script[..at].strip_suffix(*zero))?;
        let after = ONES.iter().find_map(|one| script[at + "asm".len()..].strip_prefix(*one))?;
        let quote = before.last().filter(|last| QUOTES.contains(last))?;
        let (range, obstacle) = (before.len()..before.len(), Some(Obstacle::Partial));
        (!after.get(..SHORTEST)?.contains(quote)).then(|| EmbeddedModule {
            range,
            wasm: Vec::new(),
            obstacle,
            lacks_padding: false,
        })
    })
}

/// The quote at the end of `before`, or before the start of a `data:` URL there.
fn opening_quote(before: &[u8]) -> Option<u8> {
    let Some(url) = before.strip_suffix(b";base64,") else {
        return before.last().copied().filter(|last| QUOTES.contains(last));
    };
    let url = &url[url.len().saturating_sub(LONGEST_MEDIA_TYPE)..];
    url.iter().copied().rfind(|byte| QUOTES.contains(byte))
}

/// `lengths` has the numbers in the script.
fn read(script: &[u8], start: usize, quote: u8, lengths: &BTreeSet<usize>) -> EmbeddedModule {
    let is_digit = |byte: &&u8| byte.is_ascii_alphanumeric() || b"+/=".contains(byte);
    let (digits, after) = script[start..].split_at(script[start..].iter().take_while(is_digit).count());
    // In a script that is itself inside a string, as for a worker, the quotes are escaped.
    let after = after.strip_prefix(b"\\").unwrap_or(after).strip_prefix(&[quote]);
    let is_whole = after.is_some_and(|after| !after.trim_ascii_start().starts_with(b"+"));
    let wasm = is_whole.then(|| BASE64.decode(digits).ok()).flatten().unwrap_or_default();

    let is_stated = [wasm.len(), digits.len()].iter().any(|length| lengths.contains(length));
    let obstacle = if !Parser::new(0).parse_all(&wasm).all(|payload| payload.is_ok()) {
        Some(Obstacle::Partial)
    } else if may_test_features(&wasm) {
        Some(Obstacle::FeatureTest)
    } else {
        is_stated.then_some(Obstacle::Length)
    };
    EmbeddedModule {
        range: start..start + digits.len(),
        wasm: if obstacle == Some(Obstacle::Partial) { Vec::new() } else { wasm },
        obstacle,
        lacks_padding: !digits.len().is_multiple_of(4),
    }
}
