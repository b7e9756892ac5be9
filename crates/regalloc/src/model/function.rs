//! The input: values, and blocks of instructions that read and write them.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use super::edges::Phi;
use crate::entity::{Entity, EntityVec, entity};
use crate::{Constraint, Machine, Operand, Register, Type};

entity! {
    /// A virtual register. It may be written any number of times.
    pub struct Value
}

entity! {
    /// A run of instructions that control enters at the top and leaves at the bottom.
    pub struct Block
}

entity! {
    /// One instruction of a [`Function`].
    pub struct Instruction
}

macro_rules! numbered {
    ($($handle:ident)*) => {$(
        impl $handle {
            /// How many of its kind were added to the function before it: a key for your own tables.
            pub fn index(self) -> usize {
                Entity::index(self)
            }
        }
    )*};
}
numbered!(Value Block Instruction);

#[derive(Clone, Debug)]
pub(crate) struct ValueData {
    pub ty: Type,
    pub hint: Option<Register>,
    pub may_be_unset: bool,
    pub name: Option<Box<str>>,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct BlockData {
    pub instructions: Vec<Instruction>,
    pub successors: Vec<Block>,
    /// The arguments for each successor. Trailing successors without arguments may have no entry.
    pub arguments: Vec<Vec<Value>>,
    pub parameters: Vec<Value>,
    pub phis: Vec<Phi>,
    pub weight: u32,
    pub name: Option<Box<str>>,
}

#[derive(Clone, Debug)]
pub(crate) struct InstructionData {
    pub name: Cow<'static, str>,
    pub operands: Range<usize>,
    pub clobbers: Range<usize>,
    pub is_copy: bool,
}

/// A function over virtual registers. It need not be in SSA form.
///
/// The first block is the entry. Every value must be written on each path to a read, unless it is
/// [allowed to be unset](Self::allow_unset). Arguments are the outputs of a first instruction, and results the
/// inputs of a last one. [`validate`](crate::validate()) checks the whole contract.
///
/// Blocks may be empty or unreachable. The operands of an unreachable block get registers that obey their
/// constraints, but no values arrive in them.
///
/// # Panics
///
/// Its methods may panic when given a handle of another function.
#[derive(Clone, Debug, Default)]
pub struct Function {
    pub(crate) values: EntityVec<Value, ValueData>,
    pub(crate) blocks: EntityVec<Block, BlockData>,
    pub(crate) instructions: EntityVec<Instruction, InstructionData>,
    pub(crate) operands: Vec<Operand>,
    pub(crate) clobbers: Vec<Register>,
    /// Each with the number of operands that come before it.
    pub(crate) literals: BTreeMap<Instruction, Vec<(usize, Box<str>)>>,
    pub(crate) excluded: BTreeSet<Register>,
}

impl Function {
    /// A function with no blocks yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a value of a [`Type`], or of a [`Class`](crate::Class).
    pub fn add_value(&mut self, ty: impl Into<Type>) -> Value {
        self.values.push(ValueData { ty: ty.into(), hint: None, may_be_unset: false, name: None })
    }

    /// Adds an empty block of weight 1. The linear scan visits blocks in the order they were added.
    pub fn add_block(&mut self) -> Block {
        self.blocks.push(BlockData { weight: 1, ..BlockData::default() })
    }

    /// Appends an instruction to a block. Its name is only for messages and the text format.
    pub fn add_instruction(
        &mut self,
        block: Block,
        name: impl Into<Cow<'static, str>>,
        operands: impl IntoIterator<Item = Operand>,
    ) -> Instruction {
        let start = self.operands.len();
        self.operands.extend(operands);
        let instruction = self.instructions.push(InstructionData {
            name: name.into(),
            operands: start..self.operands.len(),
            clobbers: 0..0,
            is_copy: false,
        });
        self.blocks[block].instructions.push(instruction);
        instruction
    }

    /// Appends a copy of each `(destination, source)` pair, all at once.
    /// The two values of a pair must have the same type.
    ///
    /// Emit nothing for the copy itself. Whatever is left of it after coalescing is in its
    /// [`moves_before`](crate::Allocation::moves_before).
    pub fn add_copy(&mut self, block: Block, pairs: impl IntoIterator<Item = (Value, Value)>) -> Instruction {
        let operands = pairs.into_iter().map(|(to, from)| Operand::in_out(from, to, Constraint::Any));
        let instruction = self.add_instruction(block, "copy", operands);
        self.instructions[instruction].is_copy = true;
        instruction
    }

    /// Adds an immediate, a symbol or other text that only listings show. It stands before the operand at
    /// `position`, or last if there is no such operand, and after any literal already there.
    ///
    /// # Panics
    ///
    /// If the instruction is a copy.
    pub fn add_literal(&mut self, instruction: Instruction, position: usize, text: &str) {
        let data = &self.instructions[instruction];
        assert!(!data.is_copy, "a copy is not emitted, so it cannot have a literal");
        let position = position.min(data.operands.len());
        let literals = self.literals.entry(instruction).or_default();
        let index = literals.partition_point(|&(other, _)| other <= position);
        literals.insert(index, (position, text.into()));
    }

    /// Lets a value be read on paths that have not written it. Such a read finds arbitrary contents, and the
    /// value takes no register where no path has written it yet.
    pub fn allow_unset(&mut self, value: Value) {
        self.values[value].may_be_unset = true;
    }

    /// Says that an instruction destroys these registers, as a call does. They may hold its inputs, and
    /// outputs that are fixed to them and not early, but nothing else.
    pub fn add_clobbers(&mut self, instruction: Instruction, registers: impl IntoIterator<Item = Register>) {
        let range = &mut self.instructions[instruction].clobbers;
        let start = self.clobbers.len() - if range.end == self.clobbers.len() { range.len() } else { 0 };
        if range.end != self.clobbers.len() {
            self.clobbers.extend_from_within(range.clone());
        }
        self.clobbers.extend(registers);
        *range = start..self.clobbers.len();
    }

    /// Keeps every value out of a register throughout this function, as [`Machine::reserve`] does for all.
    pub fn exclude(&mut self, register: Register) {
        self.excluded.insert(register);
    }

    /// Says how often a block runs, relative to the others. Values used in heavy blocks get cheap
    /// registers, and moves go to light blocks.
    pub fn set_weight(&mut self, block: Block, weight: u32) {
        self.blocks[block].weight = weight;
    }

    /// Asks for a value to be in `register` if that is free. Unlike a constraint, a hint may be ignored.
    pub fn set_hint(&mut self, value: Value, register: Register) {
        self.values[value].hint = Some(register);
    }

    /// Names a value, for messages and the text format.
    pub fn set_value_name(&mut self, value: Value, name: &str) {
        self.values[value].name = Some(name.into());
    }

    /// Names a block, for messages and the text format.
    pub fn set_block_name(&mut self, block: Block, name: &str) {
        self.blocks[block].name = Some(name.into());
    }

    /// The values, in the order they were added.
    pub fn values(&self) -> impl ExactSizeIterator<Item = Value> + use<> {
        self.values.keys()
    }

    /// The type that a value was given.
    pub fn value_type(&self, value: Value) -> Type {
        self.values[value].ty
    }

    /// Whether a value may be read before it is written.
    pub fn may_be_unset(&self, value: Value) -> bool {
        self.values[value].may_be_unset
    }

    /// How often a block runs, relative to the others.
    pub fn weight(&self, block: Block) -> u32 {
        self.blocks[block].weight
    }

    /// The blocks, in the order they were added.
    pub fn blocks(&self) -> impl ExactSizeIterator<Item = Block> + use<> {
        self.blocks.keys()
    }

    /// The blocks that control may pass to from `block`.
    pub fn successors(&self, block: Block) -> &[Block] {
        &self.blocks[block].successors
    }

    /// The instructions of a block, in order.
    pub fn instructions(&self, block: Block) -> &[Instruction] {
        &self.blocks[block].instructions
    }

    /// The operands of an instruction. A copy has one in-out operand for each pair.
    pub fn operands(&self, instruction: Instruction) -> &[Operand] {
        &self.operands[self.instructions[instruction].operands.clone()]
    }

    /// The literals of an instruction, in order, each with the number of operands that come before it.
    pub fn literals(&self, instruction: Instruction) -> impl ExactSizeIterator<Item = (usize, &str)> {
        let literals = self.literals.get(&instruction).map_or(&[][..], Vec::as_slice);
        literals.iter().map(|(position, text)| (*position, &**text))
    }

    /// The texts of the operands of an instruction, with its literals in their places among them.
    pub(crate) fn with_literals<'a, T>(
        &'a self,
        instruction: Instruction,
        operands: impl Iterator<Item = T>,
        literal: impl Fn(&'a str) -> T,
    ) -> Vec<T> {
        let (mut literals, mut parts) = (self.literals(instruction).peekable(), Vec::new());
        for (position, operand) in operands.enumerate() {
            while let Some((_, text)) = literals.next_if(|&(before, _)| before == position) {
                parts.push(literal(text));
            }
            parts.push(operand);
        }
        parts.extend(literals.map(|(_, text)| literal(text)));
        parts
    }

    /// Whether no value may be in a register.
    pub(crate) fn excludes(&self, machine: &Machine, register: Register) -> bool {
        self.excluded.contains(&register) || machine.reserved.contains(&register)
    }

    /// The registers that an instruction destroys.
    pub fn clobbers(&self, instruction: Instruction) -> &[Register] {
        &self.clobbers[self.instructions[instruction].clobbers.clone()]
    }

    /// Whether an instruction was made by [`add_copy`](Self::add_copy).
    pub fn is_copy(&self, instruction: Instruction) -> bool {
        self.instructions[instruction].is_copy
    }
}
