//! The limits on a document. They bound the time and memory that any input can take.

use super::problem::{Problem, Result};

/// The size of the largest document, in bytes.
pub const MOST_BYTES: usize = 64 << 20;
/// The schema itself nests nine deep.
const MOST_NESTING: usize = 16;
pub(super) const MOST_FUNCTIONS: usize = 100_000;
pub(super) const MOST_CLASSES: usize = 64;
pub(super) const MOST_TYPES: usize = 256;
/// The entries of all the machine's lists of registers together.
pub(super) const MOST_LISTED_REGISTERS: usize = 4096;
pub(super) const MOST_NAME_BYTES: usize = 1024;
pub(super) const MOST_BLOCKS: usize = 100_000;
pub(super) const MOST_OPERANDS: usize = 4096;
/// Pairs of a block and a value that is live into it, in one function.
pub(super) const MOST_LIVE_INS: usize = 10_000_000;

pub(super) fn exceeded(what: &str, most: usize) -> Box<Problem> {
    Problem::new("limit", format!("more than {most} {what}, which is the limit"))
}

pub(super) fn require(count: usize, most: usize, what: &str) -> Result<()> {
    if count > most { Err(exceeded(what, most)) } else { Ok(()) }
}

/// Checks the size and the nesting before any parsing.
pub(super) fn check_text(text: &str) -> Result<()> {
    require(text.len(), MOST_BYTES, "bytes")?;
    let (mut depth, mut is_in_string, mut bytes) = (0_usize, false, text.bytes());
    while let Some(byte) = bytes.next() {
        match byte {
            b'"' => is_in_string = !is_in_string,
            b'\\' if is_in_string => drop(bytes.next()),
            b'[' | b'{' if !is_in_string => {
                depth += 1;
                require(depth, MOST_NESTING, "levels of nesting")?;
            }
            b']' | b'}' if !is_in_string => depth = depth.saturating_sub(1),
            _ => {}
        }
    }
    Ok(())
}
