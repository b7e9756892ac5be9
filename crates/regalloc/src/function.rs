//! The input: values, and blocks of instructions that read and write them.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::ops::Range;

use super::{Constraint, Operand, Register, Type};
use crate::entity::{Entity, EntityVec, entity};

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
pub(super) struct ValueData {
    pub ty: Type,
    pub hint: Option<Register>,
    pub name: Option<Box<str>>,
}

#[derive(Clone, Debug)]
pub(super) struct BlockData {
    pub instructions: Vec<Instruction>,
    pub successors: Vec<Block>,
    pub weight: u32,
    pub name: Option<Box<str>>,
}

#[derive(Clone, Debug)]
pub(super) struct InstructionData {
    pub name: Cow<'static, str>,
    pub operands: Range<usize>,
    pub clobbers: Vec<Register>,
    pub is_copy: bool,
}

/// A function over virtual registers. It need not be in SSA form.
///
/// The first block is the entry. Every block must be reachable and hold an instruction, and every value must
/// be written on each path to a read. Arguments are the outputs of a first instruction, and results the
/// inputs of a last one. [`validate`](super::validate()) checks the whole contract.
///
/// # Panics
///
/// Its methods may panic when given a handle of another function.
#[derive(Clone, Debug, Default)]
pub struct Function {
    pub(super) values: EntityVec<Value, ValueData>,
    pub(super) blocks: EntityVec<Block, BlockData>,
    pub(super) instructions: EntityVec<Instruction, InstructionData>,
    pub(super) operands: Vec<Operand>,
    pub(super) excluded: BTreeSet<Register>,
}

impl Function {
    /// A function with no blocks yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a value of a [`Type`], or of a [`Class`](super::Class).
    pub fn add_value(&mut self, ty: impl Into<Type>) -> Value {
        self.values.push(ValueData { ty: ty.into(), hint: None, name: None })
    }

    /// Adds an empty block of weight 1. The linear scan visits blocks in the order they were added.
    pub fn add_block(&mut self) -> Block {
        self.blocks.push(BlockData {
            instructions: Vec::new(),
            successors: Vec::new(),
            weight: 1,
            name: None,
        })
    }

    /// Lets control pass from the end of one block to the start of another.
    pub fn add_edge(&mut self, from: Block, to: Block) {
        self.blocks[from].successors.push(to);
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
            clobbers: Vec::new(),
            is_copy: false,
        });
        self.blocks[block].instructions.push(instruction);
        instruction
    }

    /// Appends a copy of each `(destination, source)` pair, all at once, as the arguments of a block need.
    /// The two values of a pair must have the same type.
    ///
    /// Emit nothing for the copy itself. Whatever is left of it after coalescing is in its
    /// [`moves_before`](super::Allocation::moves_before).
    pub fn add_copy(&mut self, block: Block, pairs: impl IntoIterator<Item = (Value, Value)>) -> Instruction {
        let operands = pairs.into_iter().map(|(to, from)| Operand::in_out(from, to, Constraint::Any));
        let instruction = self.add_instruction(block, "copy", operands);
        self.instructions[instruction].is_copy = true;
        instruction
    }

    /// Says that an instruction destroys these registers, as a call does. They may hold its inputs, and
    /// outputs that are fixed to them and not early, but nothing else.
    pub fn add_clobbers(&mut self, instruction: Instruction, registers: impl IntoIterator<Item = Register>) {
        self.instructions[instruction].clobbers.extend(registers);
    }

    /// Keeps the allocator away from a register throughout the function.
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

    /// The registers that an instruction destroys.
    pub fn clobbers(&self, instruction: Instruction) -> &[Register] {
        &self.instructions[instruction].clobbers
    }

    /// Whether an instruction was made by [`add_copy`](Self::add_copy).
    pub fn is_copy(&self, instruction: Instruction) -> bool {
        self.instructions[instruction].is_copy
    }
}
