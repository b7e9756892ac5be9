//! A body reduced to what survives from one release to the next: its opcodes, and apart from them its slots.
//!
//! ```text
//! get 3  i32.const 81920  i32.gt_u  call 17    ─►    get  i32.const  i32.lt_u  call        slots: 3
//! ```
//!
//! It takes one pass over the body, which need not be valid.

use crate::search::analysis::mirrored;
use crate::search::hash::mix;
use wasmparser::{BinaryReader, Operator, OperatorsReader, ValType};

/// Longer instructions hold addresses and indices, which shift between releases.
const MOST_STABLE_BYTES: usize = 3;
const FIRST_PREFIX: u8 = 0xfb;

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Instruction {
    /// Of an operator and its mirror, the lower.
    pub opcode: u8,
    /// A hash of its immediates, if they are of a kind that seldom shifts.
    pub detail: u8,
}

impl Instruction {
    pub fn is_access(self) -> bool {
        matches!(self.opcode, 0x20..=0x22)
    }
}

#[derive(Clone, Copy)]
pub struct Access {
    pub slot: u16,
    /// The opcode that follows it, which tells whether a comparison is mirrored.
    pub next_opcode: u8,
}

#[derive(Default)]
pub(crate) struct Outline {
    /// Each group of local declarations, as it is encoded.
    pub(super) groups: Vec<Box<[u8]>>,
    pub(super) instructions: Vec<Instruction>,
    pub(super) accesses: Vec<Access>,
    /// A hash of its opcodes, and of its declarations in any order.
    pub(super) shape: u64,
    /// A hash of every immediate but the slots.
    pub(super) immediates: u64,
}

impl Outline {
    /// `offset` is where the body is in its file.
    pub fn read(body: &[u8], offset: usize) -> wasmparser::Result<Self> {
        let (mut outline, mut reader) = (Self::default(), BinaryReader::new(body, offset as u64));
        let hash = |bytes: &[u8]| bytes.iter().fold(0, |hash, &byte| mix(hash, byte.into()));
        for _ in 0..reader.read_var_u32()? {
            let start = reader.current_position();
            reader.read_var_u32()?;
            reader.read::<ValType>()?;
            let group = outline.groups.push_mut(body[start..reader.current_position()].into());
            outline.shape = outline.shape.wrapping_add(hash(group));
        }
        let mut operators = OperatorsReader::new(reader);
        while !operators.eof() {
            let start = operators.original_position() as usize - offset;
            let operator = operators.read()?;
            let end = operators.original_position() as usize - offset;
            let (opcode, mut immediates) = (body[start], hash(&body[start + 1..end]));
            let mut is_stable = end - start <= MOST_STABLE_BYTES;
            match operator {
                Operator::LocalGet { local_index }
                | Operator::LocalSet { local_index }
                | Operator::LocalTee { local_index } => {
                    let slot = local_index.try_into().unwrap_or(u16::MAX);
                    outline.accesses.push(Access { slot, next_opcode: body.get(end).copied().unwrap_or(0) });
                    immediates = 0;
                }
                Operator::Call { .. }
                | Operator::CallIndirect { .. }
                | Operator::Br { .. }
                | Operator::BrIf { .. } => is_stable = false,
                _ => {}
            }
            let opcode = mirrored(opcode).map_or(opcode, |mirror| mirror.min(opcode));
            let suffix = if opcode >= FIRST_PREFIX { body[start + 1] } else { 0 };
            outline.shape = mix(outline.shape, u16::from_le_bytes([opcode, suffix]).into());
            outline.immediates = mix(outline.immediates, immediates);
            outline.instructions.push(Instruction {
                opcode,
                detail: if is_stable { (immediates >> 56) as u8 } else { suffix },
            });
        }
        operators.finish()?;
        Ok(outline)
    }

    /// A hash of the `length` instructions from each position on.
    pub(super) fn grams(&self, length: usize) -> impl Iterator<Item = u64> {
        let add = |hash, each: &Instruction| mix(hash, u16::from_le_bytes([each.opcode, each.detail]).into());
        self.instructions.windows(length).map(move |window| window.iter().fold(0, add))
    }
}
