//! A body reduced to what survives from one release to the next: its opcodes, and apart from them its slots.
//!
//! ```text
//! get 3  i32.const 81920  i32.gt_u  call 17    ─►    get  i32.const  i32.lt_u  call        slots: 3
//! ```
//!
//! Sibling trees are listed in an order that depends on their opcodes alone, so that a searched body has the outline
//! of the unsearched one. It takes one pass over the body, which need not be valid.

use crate::common::index::BodyOffset;
use crate::search::analysis::{AccessId, BANK_SLOTS, Forest, LOCAL_GET, TreeFinder, is_access, mirrored};
use crate::search::hash::mix;
use crate::search::shifts::{Shifts, own_order};
use wasm_regcompact_regalloc::entity::Entity;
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

#[derive(Clone, Copy)]
pub struct Access {
    pub id: AccessId,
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
    /// For each tree that may move, the rank of its last instruction and its end in the body. Sorted.
    pub(super) trees: Vec<(u32, BodyOffset)>,
    /// A hash of its opcodes, of the banks of its slots, and of its declarations in any order. No move changes it.
    pub(super) shape: u64,
    /// A hash of every immediate but the slots.
    pub(super) immediates: u64,
}

/// An instruction at its place in the body.
struct Decoded {
    end: BodyOffset,
    instruction: Instruction,
    suffix: u8,
    immediates: u64,
    access: Option<Access>,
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
        let (mut code, mut finder, mut accesses) = (Vec::new(), TreeFinder::default(), 0);
        finder.reset(false);
        while !operators.eof() {
            let start = operators.original_position() as usize - offset;
            let operator = operators.read()?;
            let end = operators.original_position() as usize - offset;
            let (opcode, mut immediates) = (body[start], hash(&body[start + 1..end]));
            let (mut is_stable, mut access) = (end - start <= MOST_STABLE_BYTES, None);
            finder.add(opcode, BodyOffset(start as u32)..BodyOffset(end as u32), 0);
            match operator {
                Operator::LocalGet { local_index }
                | Operator::LocalSet { local_index }
                | Operator::LocalTee { local_index } => {
                    let slot = local_index.try_into().unwrap_or(u16::MAX);
                    let (id, next_opcode) = (AccessId::new(accesses), body.get(end).copied().unwrap_or(0));
                    (access, accesses, immediates) =
                        (Some(Access { id, slot, next_opcode }), accesses + 1, 0);
                }
                Operator::Call { .. }
                | Operator::CallIndirect { .. }
                | Operator::Br { .. }
                | Operator::BrIf { .. } => is_stable = false,
                _ => {}
            }
            let opcode = mirrored(opcode).map_or(opcode, |mirror| mirror.min(opcode));
            let suffix = if opcode >= FIRST_PREFIX { body[start + 1] } else { 0 };
            let detail = if is_stable { (immediates >> 56) as u8 } else { suffix };
            let instruction = Instruction { opcode, detail };
            code.push(Decoded { end: BodyOffset(end as u32), instruction, suffix, immediates, access });
        }
        operators.finish()?;
        finder.finish();
        outline.list(code, &finder.forest, body.len());
        Ok(outline)
    }

    /// Lists `code` with the siblings that have effects first, and the others by their shapes. No move changes that.
    fn list(&mut self, mut code: Vec<Decoded>, forest: &Forest, body_bytes: usize) {
        let (mut order, mut shifts) = (own_order(forest), Shifts::default());
        for siblings in &forest.siblings {
            let tree = |rank: u8| &forest.trees[siblings.range()][usize::from(rank)];
            order[siblings.range()].sort_by_key(|&rank| (!tree(rank).has_effect).then_some(tree(rank).shape));
        }
        shifts.load(body_bytes, forest, &order);
        let last_byte = |end: BodyOffset| shifts.place(BodyOffset(end.0 - 1));
        code.sort_by_key(|each| last_byte(each.end));
        let rank_of = |end| code.partition_point(|each| last_byte(each.end) < last_byte(end)) as u32;
        self.trees.extend(forest.trees.iter().map(|tree| (rank_of(tree.end()), tree.end())));
        self.trees.sort_unstable();
        self.instructions.extend(code.iter().map(|each| each.instruction));
        self.accesses.extend(code.iter().filter_map(|each| each.access));
        let (mut writes, mut banks) = (0, 0u64);
        for Decoded { instruction, suffix, immediates, access, .. } in code {
            // Two gets may have changed places, so an access is placed only by the writes before it.
            if let Some(Access { slot, .. }) = access {
                writes += u64::from(instruction.opcode != LOCAL_GET);
                banks = banks.wrapping_add(mix(mix(0, writes), u64::from(slot) / BANK_SLOTS as u64));
            }
            self.shape = mix(self.shape, u16::from_le_bytes([instruction.opcode, suffix]).into());
            self.immediates = mix(self.immediates, immediates);
        }
        self.shape = mix(self.shape, banks);
    }

    /// The access that each instruction is, if it is one.
    pub(super) fn access_of_each(&self) -> impl Iterator<Item = Option<Access>> {
        let mut accesses = self.accesses.iter().copied();
        self.instructions.iter().map(move |each| is_access(each.opcode).then(|| accesses.next()).flatten())
    }

    /// A hash of the `length` instructions from each position on.
    pub(super) fn grams(&self, length: usize) -> impl Iterator<Item = u64> {
        let add = |hash, each: &Instruction| mix(hash, u16::from_le_bytes([each.opcode, each.detail]).into());
        self.instructions.windows(length).map(move |window| window.iter().fold(0, add))
    }
}
