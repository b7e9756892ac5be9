//! The rules for the files around a module, which the command and the bundler plugins share. Unstable.
//!
//! ```text
//! index.html ──holds the hash of──► app.js ──holds in base64──► a module
//!                                     ╰──links to──► app.js.map
//! ```
//!
//! Everything here works on bytes, in time linear in their length.

mod embedded;
mod hashes;
mod script;

pub use crate::metadata::{is_source_map, move_source_map};
pub use embedded::{EmbeddedModule, Obstacle, embedded_modules};
pub use hashes::{Digests, Hash, HashFinder, may_hold_hash, replace_hashes};
pub use script::{NewScript, inline_scripts, replace_modules, script_map_url};

use std::ops::Range;

/// `text` with each range replaced. The ranges are sorted, and do not overlap.
fn splice(text: &[u8], edits: &[(Range<usize>, String)]) -> Vec<u8> {
    let (mut new, mut copied) = (Vec::with_capacity(text.len()), 0);
    for (range, replacement) in edits {
        new.extend(&text[copied..range.start]);
        new.extend(replacement.as_bytes());
        copied = range.end;
    }
    new.extend(&text[copied..]);
    new
}

/// Each whole number that stands in `text` in decimal, and not as a part of a longer word, with its place.
fn numbers(text: &[u8]) -> impl Iterator<Item = (usize, Range<usize>)> {
    let words = text.split(|&byte| !byte.is_ascii_alphanumeric() && byte != b'.');
    words.filter(|word| matches!(word, [b'1'..=b'9', ..])).filter_map(|word| {
        let start = word.as_ptr().addr() - text.as_ptr().addr();
        Some((str::from_utf8(word).ok()?.parse().ok()?, start..start + word.len()))
    })
}
