//! The inner loop, which runs the commonest instructions straight from their bytes.
//!
//! It takes only encodings that are sure to be well-formed, and leaves all else to the decoder.

use super::{Machine, Validate};
use crate::decode::{Class, numeric};
use crate::model::operator::Operator;
use crate::model::trace::TrapKind;
use crate::model::value::{Casts, Context};

/// The LEB at the low end of `bytes`, and its length. None if it has more than four bytes.
#[inline(always)]
fn short_leb(bytes: u64) -> Option<(u32, usize)> {
    let bytes = bytes as u32;
    let group = |place: u32| bytes >> place & 0x7f << (7 * place);
    if bytes & 0x80 == 0 {
        Some((group(0), 1))
    } else if bytes & 0x8000 == 0 {
        Some((group(0) | group(1), 2))
    } else if bytes & 0x80_0000 == 0 {
        Some((group(0) | group(1) | group(2), 3))
    } else {
        (bytes >> 31 == 0).then(|| (group(0) | group(1) | group(2) | group(3), 4))
    }
}

#[inline(always)]
fn short_signed_leb(bytes: u64) -> Option<(i32, usize)> {
    let (bits, len) = short_leb(bytes)?;
    let unused = 32 - 7 * len;
    Some(((bits << unused) as i32 >> unused, len))
}

/// The eight bytes from `offset` on. Past the end they are 0xff, which ends no LEB and is no opcode.
#[inline(always)]
fn window(body: &[u8], offset: usize) -> u64 {
    match body.get(offset..offset + 8) {
        Some(bytes) => u64::from_le_bytes(bytes.try_into().expect("there are eight")),
        None => body[offset..].iter().rev().fold(u64::MAX, |word, &byte| word << 8 | u64::from(byte)),
    }
}

impl Machine {
    /// Runs reachable code from `offset`, and returns the offset of the first instruction that it leaves.
    #[inline(always)]
    pub(super) fn run_common(
        &mut self,
        body: &[u8],
        mut offset: usize,
        has_unshared_memory: bool,
        validator: &mut impl Validate,
    ) -> wasmparser::Result<usize> {
        loop {
            let word = window(body, offset);
            let (opcode, immediates) = (word as u8, word >> 8);
            offset += match opcode {
                0x20 => {
                    let Some((index, len)) = short_leb(immediates) else { break };
                    validator.get(offset, index)?;
                    self.get(index);
                    1 + len
                }
                0x21 => {
                    let Some((index, len)) = short_leb(immediates) else { break };
                    validator.set(offset, index)?;
                    let value = self.stack.pop();
                    self.set(index, value);
                    1 + len
                }
                0x22 => {
                    let Some((index, len)) = short_leb(immediates) else { break };
                    validator.tee(offset, index)?;
                    let value = *self.stack.top();
                    self.set(index, value);
                    1 + len
                }
                0x41 => {
                    let Some((value, len)) = short_signed_leb(immediates) else { break };
                    validator.i32_const(offset, value)?;
                    self.stack.push(self.trace.constant(value.into()));
                    1 + len
                }
                0x42 => {
                    let Some((value, len)) = short_signed_leb(immediates) else { break };
                    validator.i64_const(offset, value.into())?;
                    self.stack.push(self.trace.constant(value.into()));
                    1 + len
                }
                0x28..=0x3e => {
                    // Any bit above the alignment says that more immediates follow.
                    let flags = immediates as u8;
                    let Some((address, len)) = short_leb(immediates >> 8) else { break };
                    if flags > 0xf || !has_unshared_memory {
                        break;
                    }
                    validator.instruction(body, offset)?;
                    let operator = Operator::new(opcode, 0, address, flags.into());
                    if opcode < 0x36 {
                        self.read(TrapKind::OutOfBounds, operator, 1, offset as u32);
                    } else {
                        self.write(operator, (2, 0), offset as u32);
                    }
                    2 + len
                }
                0x6a => {
                    validator.i32_add(offset)?;
                    self.apply(Operator::plain(opcode), 2, Context::default(), false);
                    1
                }
                0xa7 => {
                    validator.instruction(body, offset)?;
                    self.cast(Casts::Wrap);
                    1
                }
                _ => {
                    let Some((Class::Pure, operands)) = numeric(opcode) else { break };
                    validator.instruction(body, offset)?;
                    self.apply(Operator::plain(opcode), operands, Context::default(), false);
                    1
                }
            };
        }
        Ok(offset)
    }
}
