//! Shortens the padded LEBs that linkers leave, in place.
//!
//! ```text
//! 10 85 80 80 80 00   call 5   ─►   10 05
//! ```

use super::visitor::Visited;
use wasm_encoder::Encode;
use wasm_encoder::reencode::{Reencode, RoundtripReencoder};
use wasmparser::{BinaryReader, Operator, OperatorsReader};

/// A padded LEB ends in a continued byte and then a byte of all zeros or all ones.
pub fn may_be_padded(instruction: &[u8]) -> bool {
    instruction[1..].windows(2).any(|pair| pair[0] >= 0x80 && matches!(pair[1], 0 | 0x7f))
}

/// Reads again an operator that has been validated, and is not one that needs an open frame.
pub fn reread(bytes: &[u8]) -> wasmparser::Result<Operator<'_>> {
    OperatorsReader::new(BinaryReader::new(bytes, 0)).read()
}

/// Writes the shortest form of one instruction over its start, and returns the length of that form.
pub fn shorten(bytes: &mut [u8], visited: Visited, scratch: &mut Vec<u8>) -> usize {
    const FIRST_PREFIX: u8 = 0xfb;
    scratch.clear();
    if visited.op.info().has_one_index && bytes[0] < FIRST_PREFIX {
        scratch.push(bytes[0]);
        visited.index.encode(scratch);
    } else if let Some(instruction) =
        reread(bytes).ok().and_then(|op| RoundtripReencoder.instruction(op).ok())
    {
        instruction.encode(scratch);
    }
    if scratch.is_empty() || scratch.len() >= bytes.len() {
        return bytes.len();
    }
    bytes[..scratch.len()].copy_from_slice(scratch);
    scratch.len()
}
