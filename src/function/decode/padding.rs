//! Shortens the padded LEBs that linkers leave, in place.
//!
//! ```text
//! 10 85 80 80 80 00   call 5   ─►   10 05
//! ```

use super::visitor::Visited;
use crate::function::ir::OpInfo;
use wasm_encoder::Encode;
use wasm_encoder::reencode::{Reencode, RoundtripReencoder};
use wasmparser::{BinaryReader, Operator, OperatorsReader};

/// A padded LEB ends in a continued byte and then a byte of all zeros or all ones. `bytes` starts with an
/// instruction of `len` bytes. Up to eight are tested at once, since a branch on the length is often mispredicted.
#[inline]
pub fn may_be_padded(bytes: &[u8], len: usize) -> bool {
    const ONES: u64 = u64::MAX / 0xff;
    let (Some(&window), ..=8) = (bytes.first_chunk(), len) else {
        return bytes[1..len].windows(2).any(|pair| pair[0] >= 0x80 && matches!(pair[1], 0 | 0x7f));
    };
    let immediates = (u64::from_le_bytes(window) >> 8) & ((1 << (8 * (len - 1))) - 1);
    // The top bit of each byte says whether it is 0 or 0x7f.
    let is_filler = !(((((immediates & (0x7f * ONES)) + ONES) & (0x7e * ONES)) + 0x7f * ONES) | immediates);
    (immediates << 8) & is_filler & (0x80 * ONES) & ((1 << (8 * (len - 1))) - 1) != 0
}

/// Reads again an operator that has been validated, and is not one that needs an open frame.
pub fn reread(bytes: &[u8]) -> wasmparser::Result<Operator<'_>> {
    OperatorsReader::new(BinaryReader::new(bytes, 0)).read()
}

/// Writes the shortest form of one instruction over its start, and returns the length of that form.
pub fn shorten(bytes: &mut [u8], visited: Visited, info: &OpInfo, scratch: &mut Vec<u8>) -> usize {
    const FIRST_PREFIX: u8 = 0xfb;
    scratch.clear();
    if info.has_one_index && bytes[0] < FIRST_PREFIX {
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

#[cfg(test)]
mod tests {
    use super::may_be_padded;

    #[test]
    fn the_test_of_eight_bytes_agrees_with_the_plain_one() {
        let mut random = fastrand::Rng::with_seed(0);
        for _ in 0..20_000 {
            let bytes = [(); 8].map(|()| [0, 1, 0x7e, 0x7f, 0x80, 0x81, 0xfe, 0xff][random.usize(..8)]);
            let len = random.usize(1..8);
            assert_eq!(may_be_padded(&bytes, len), may_be_padded(&bytes[..len], len), "{bytes:x?} {len}");
        }
    }
}
