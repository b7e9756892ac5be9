//! Reads what the search needs from an encoded body: accesses, blocks, trees, and operands that wait under frames.
//!
//! ```text
//! get 0  get 1  i32.lt_s  if  get 1  set 0  end    ─►    4 accesses, 3 blocks, 2 sibling trees
//! ```
//!
//! One pass over the body, which must be valid.

use super::budget::{Budget, Unsearchable};
use super::control::{Control, Walk};
use super::declarations::Declarations;
use super::operands::Arities;
use super::trees::TreeFinder;
use crate::common::index::{BodyOffset, SlotIndex};
use crate::search::Body;
use crate::search::hash::mix;
use std::ops::Range;
use wasm_regcompact_regalloc::entity::{Entity, EntityVec, entity};
use wasmparser::{BinaryReader, BlockType, Operator, OperatorsReader};

entity! {
    /// The rank of a get, set or tee in its body.
    pub struct AccessId
}
entity! {
    /// A basic block. They are numbered in the order of the code.
    pub struct BlockId
}

#[derive(Clone, Copy)]
pub struct Access {
    /// The first byte of its index.
    pub at: BodyOffset,
    pub slot: SlotIndex,
    pub is_write: bool,
}

/// A get or tee whose value, or one computed from it, stays on the operand stack while a frame runs.
pub struct WaitingOperand {
    pub access: AccessId,
    pub accesses_in_frame: Range<usize>,
}

/// Where a block starts.
#[derive(Clone, Copy, Default)]
pub struct BlockStart {
    pub at: BodyOffset,
    pub first_access: u32,
}

/// The result of reading one body, in buffers that the next body reuses.
#[derive(Default)]
pub struct Scan {
    pub declarations: Declarations,
    pub accesses: EntityVec<AccessId, Access>,
    pub edges: Vec<(BlockId, BlockId)>,
    pub waiting: Vec<WaitingOperand>,
    pub trees: TreeFinder,
    /// Equal for bodies that differ only in immediates which no renaming depends on.
    pub shape: u64,
    pub(super) starts: EntityVec<BlockId, BlockStart>,
    control: Control,
}

impl Scan {
    pub fn read(&mut self, body: Body<'_>, budget: &mut Budget) -> Result<(), Unsearchable> {
        let function = body.function;
        budget.spend(function.body.len())?;
        let mut reader = BinaryReader::new(function.body, 0);
        self.declarations.read(function, &mut reader)?;
        self.accesses.clear();
        self.edges.clear();
        self.waiting.clear();
        self.trees.reset(body.is_debugged);
        self.starts.reset(1, BlockStart::default());
        let mut control = std::mem::take(&mut self.control);
        control.reset();
        let mut shape = self.declarations.fingerprint;
        let mut walk = Walk {
            scan: self,
            control: &mut control,
            arities: Arities(function.resources),
            budget,
            next: BodyOffset(0),
        };
        walk.open(BlockType::Empty)?;

        let mut operators = OperatorsReader::new(reader);
        while !operators.eof() {
            let start = operators.original_position() as usize;
            let (operator, opcode) = (operators.read()?, function.body[start]);
            walk.next = BodyOffset(operators.original_position() as u32);
            shape = mix(shape, opcode.into());
            walk.scan.trees.add(opcode, BodyOffset(start as u32)..walk.next, walk.control.height());
            let is_get = matches!(operator, Operator::LocalGet { .. });
            let (Operator::LocalGet { local_index }
            | Operator::LocalSet { local_index }
            | Operator::LocalTee { local_index }) = operator
            else {
                walk.other(&operator, opcode)?;
                continue;
            };
            shape = mix(shape, local_index.into());
            let access =
                Access { at: BodyOffset(start as u32 + 1), slot: SlotIndex(local_index), is_write: !is_get };
            walk.access(access, !matches!(operator, Operator::LocalSet { .. }));
        }
        self.edges.extend(control.jumps());
        self.control = control;
        self.trees.finish();
        let edges = self.edges.iter().map(|(from, to)| (from.index(), to.index()));
        let waiting = self.waiting.iter().map(|each| (each.access.index(), each.accesses_in_frame.end));
        let trees =
            self.trees.forest.trees.iter().map(|tree| (tree.access(0).index(), tree.context as usize));
        self.shape = edges
            .chain(waiting)
            .chain(trees)
            .fold(shape, |shape, (a, b)| mix(mix(shape, a as u64), b as u64));
        Ok(())
    }

    pub fn blocks(&self) -> impl DoubleEndedIterator<Item = BlockId> + ExactSizeIterator + use<> {
        self.starts.keys()
    }

    pub fn start_of(&self, block: BlockId) -> BodyOffset {
        self.starts[block].at
    }

    pub fn accesses_of(&self, block: BlockId) -> Range<usize> {
        let next = self.starts.values().get(block.index() + 1);
        self.starts[block].first_access as usize
            ..next.map_or(self.accesses.len(), |next| next.first_access as usize)
    }
}
