//! Finds the runs of instructions that may change places: the two operands of an operator, or adjacent statements.
//!
//! ```text
//! [get 0] [get 1  i32.load] i32.add        [i32.const 0  set 2] [get 0  get 1  i32.store] [get 0  set 3]
//! ```
//!
//! A tree is an instruction and all that computes its operands, with nothing else in between. It holds no call, no
//! control and no prefixed operator, so its opcodes alone tell its extent, and moving it passes no handler and
//! keeps no object alive during a call. It costs a step for each instruction.

use super::operands::{Signature, mirrored};
use super::scan::AccessId;
use crate::common::index::BodyOffset;
use crate::search::hash::{low_bytes, mix, word};
use std::ops::Range;
use wasm_regcompact_regalloc::entity::Entity;

/// So that each access of a tree has a bit in [`Tree::writes`].
const MOST_INSTRUCTIONS: u8 = u32::BITS as u8;
/// A longer run of statements is cut into lists of this many.
const MOST_STATEMENTS: usize = 16;
/// Plain code lets any body's operand stack reach this height.
const MOST_HEIGHT: u32 = 16;
/// The opcodes on each side of a tree that make its context.
const CONTEXT_OPCODES: usize = 4;

#[derive(Clone, Copy)]
pub struct Tree {
    pub start: BodyOffset,
    first_access: AccessId,
    /// A bit for each of its accesses, which is set for a set or tee.
    pub writes: u32,
    /// A hash of its shape and the opcodes around it.
    pub context: u32,
    /// A hash of its opcodes, whichever way round its own operands are.
    pub shape: u16,
    pub bytes: u16,
    pub accesses: u8,
    /// It may trap, or it uses state other than locals. Two such trees keep their order.
    pub has_effect: bool,
    is_get: bool,
}

impl Tree {
    #[inline]
    pub fn end(&self) -> BodyOffset {
        BodyOffset(self.start.0 + u32::from(self.bytes))
    }

    #[inline]
    pub fn offsets(&self) -> Range<usize> {
        self.start.0 as usize..self.end().0 as usize
    }

    #[inline]
    pub fn access(&self, rank: usize) -> AccessId {
        AccessId::new(self.first_access.index() + rank)
    }

    /// Whether the two may change places, as far as their opcodes tell. Trees of one shape may not, since a later
    /// release could not tell which was which. Only two gets can be told apart, by their webs.
    #[inline]
    pub fn may_pass(&self, other: &Self) -> bool {
        !(self.has_effect && other.has_effect) && (self.shape != other.shape || self.is_get && other.is_get)
    }
}

/// Adjacent trees whose order may change.
#[derive(Clone, Copy)]
pub struct Siblings {
    first: u32,
    count: u8,
    /// They are the operands of the operator after them, which must be mirrored if they are exchanged.
    are_operands: bool,
}

impl Siblings {
    /// Their part of [`Forest::trees`].
    #[inline]
    pub fn range(self) -> Range<usize> {
        self.first as usize..self.first as usize + usize::from(self.count)
    }
}

#[derive(Clone, Default)]
pub struct Forest {
    pub trees: Vec<Tree>,
    /// Those inside a tree come before those that have the tree.
    pub siblings: Vec<Siblings>,
}

impl Forest {
    /// The offsets that the trees cover together.
    pub fn span(&self, siblings: Siblings) -> Range<usize> {
        let trees = siblings.range();
        self.trees[trees.start].offsets().start..self.trees[trees.end - 1].offsets().end
    }

    /// Where their operator is, if they are operands.
    #[inline]
    pub fn operator(&self, siblings: Siblings) -> Option<BodyOffset> {
        siblings.are_operands.then(|| self.trees[siblings.range().end - 1].end())
    }

    /// Their accesses, if they are just two gets.
    pub fn two_gets(&self, siblings: Siblings) -> Option<[AccessId; 2]> {
        match &self.trees[siblings.range()] {
            [first, second] if first.is_get && second.is_get => Some([first.access(0), second.access(0)]),
            _ => None,
        }
    }
}

/// A tree that may yet become part of a larger one.
#[derive(Clone, Copy)]
struct Subtree {
    tree: Tree,
    first_instruction: u32,
    instructions: u8,
    /// The most operands that it has on the stack at once, in any order.
    height: u8,
    is_constant: bool,
}

/// Takes the instructions of a body one at a time. The body need not be valid.
#[derive(Default)]
pub struct TreeFinder {
    pub forest: Forest,
    keeps_writes_in_place: bool,
    /// The top of the operand stack, as far as it is known.
    operands: Vec<Subtree>,
    statements: Vec<Subtree>,
    accesses: usize,
    /// Every opcode so far, after a margin.
    opcodes: Vec<u8>,
    /// The part of `opcodes` of each tree in the forest.
    extents: Vec<Range<u32>>,
}

impl TreeFinder {
    /// With `keeps_writes_in_place`, it finds only operands that write no local.
    pub fn reset(&mut self, keeps_writes_in_place: bool) {
        (self.keeps_writes_in_place, self.accesses) = (keeps_writes_in_place, 0);
        self.forest.trees.clear();
        self.forest.siblings.clear();
        self.operands.clear();
        self.statements.clear();
        self.extents.clear();
        self.opcodes.clear();
        self.opcodes.resize(CONTEXT_OPCODES, 0);
    }

    /// `stack_height` counts the operands on the stack before the instruction.
    #[inline]
    pub fn add(&mut self, opcode: u8, at: Range<BodyOffset>, stack_height: u32) {
        if self.grow(opcode, at, stack_height).is_none() {
            self.operands.clear();
        }
        self.accesses += usize::from(is_access(opcode));
        self.opcodes.push(opcode);
    }

    /// Call this after the last instruction.
    pub fn finish(&mut self) {
        self.end_statements();
        self.opcodes.extend([0; 8]);
        let opcodes = |start: usize| word(&self.opcodes, start) & low_bytes(CONTEXT_OPCODES);
        for (tree, extent) in self.forest.trees.iter_mut().zip(&self.extents) {
            let around =
                opcodes(extent.start as usize - CONTEXT_OPCODES) << 32 | opcodes(extent.end as usize);
            tree.context = (mix(mix(0, around), tree.shape.into()) >> 32) as u32;
        }
    }

    /// Makes a tree of the instruction and its operands, if they are one.
    #[inline]
    fn grow(&mut self, opcode: u8, at: Range<BodyOffset>, stack_height: u32) -> Option<()> {
        let Signature { operands: count, has_result, has_effect } = Signature::of(opcode)?;
        let first = self.operands.len().checked_sub(count.into())?;
        let (operands, mirror) = (&self.operands[first..], mirrored(opcode));
        let (start, first_access, first_instruction) = match operands.first() {
            Some(first) => (first.tree.start, first.tree.first_access, first.first_instruction),
            None => (at.start, AccessId::new(self.accesses), self.opcodes.len() as u32),
        };
        let instructions = 1 + operands.iter().map(|operand| operand.instructions).sum::<u8>();
        let is_whole = self.opcodes.len() + 1 == first_instruction as usize + usize::from(instructions);
        if !is_whole || instructions > MOST_INSTRUCTIONS {
            return None;
        }
        let (mut shape, mut writes, mut accesses, mut height, mut has_effect) = (0u64, 0, 0, 1, has_effect);
        for (rank, operand) in (0..).zip(operands) {
            let under: u8 = if mirror.is_some() { 1 } else { rank };
            shape = shape.wrapping_add(mix(mix(under.into(), operand.tree.shape.into()), 0));
            writes |= operand.tree.writes << accesses;
            accesses += operand.tree.accesses;
            height = height.max(under + operand.height);
            has_effect |= operand.tree.has_effect;
        }
        let tree = Tree {
            start,
            first_access,
            writes: writes | u32::from(is_access(opcode) && opcode != LOCAL_GET) << accesses,
            context: 0,
            shape: (mix(shape, mirror.map_or(opcode, |mirror| mirror.min(opcode)).into()) >> 48) as u16,
            bytes: (at.end.0 - start.0) as u16,
            accesses: accesses + u8::from(is_access(opcode)),
            has_effect,
            is_get: opcode == LOCAL_GET,
        };
        // Compilers always put a constant second, and engines fold it into the operator only there.
        if let (Some(_), &[left, right]) = (mirror, operands)
            && !(left.is_constant || right.is_constant)
            && left.tree.may_pass(&right.tree)
            && stack_height + u32::from(height) <= MOST_HEIGHT + 2
            && (writes == 0 || !self.keeps_writes_in_place)
        {
            self.add_siblings(&[left, right], true);
        }
        self.operands.truncate(first);
        let is_constant = matches!(opcode, I32_CONST | I64_CONST);
        let subtree = Subtree { tree, first_instruction, instructions, height, is_constant };
        if has_result {
            self.operands.push(subtree);
        } else if !self.keeps_writes_in_place {
            let follows = self.statements.last().is_some_and(|last| last.tree.end() == start);
            if !follows || self.statements.len() == MOST_STATEMENTS {
                self.end_statements();
            }
            self.statements.push(subtree);
        }
        Some(())
    }

    fn end_statements(&mut self) {
        let mut statements = std::mem::take(&mut self.statements);
        if statements.array_windows().any(|[first, second]| first.tree.may_pass(&second.tree)) {
            self.add_siblings(&statements, false);
        }
        statements.clear();
        self.statements = statements;
    }

    fn add_siblings(&mut self, subtrees: &[Subtree], are_operands: bool) {
        let (first, count) = (self.forest.trees.len() as u32, subtrees.len() as u8);
        self.forest.siblings.push(Siblings { first, count, are_operands });
        for &Subtree { tree, first_instruction, instructions, .. } in subtrees {
            self.forest.trees.push(tree);
            self.extents.push(first_instruction..first_instruction + u32::from(instructions));
        }
    }
}

pub const LOCAL_GET: u8 = 0x20;
const I32_CONST: u8 = 0x41;
const I64_CONST: u8 = 0x42;

/// Whether it is a get, set or tee.
#[inline]
pub fn is_access(opcode: u8) -> bool {
    matches!(opcode, LOCAL_GET..=0x22)
}
