//! Reads one instruction of a valid body, and says what it means to the proof.
//!
//! The table goes by opcode, where the rewriter's goes by name, so a slip in one is not a slip in both. An
//! opcode that it does not list stops the proof.

use super::Obstacle;
use super::trace::{Cast, Sign, TrapKind};
use wasmparser::{
    BinaryReader, BlockType, ContType, FrameKind, FuncType, ModuleArity, Operator, OperatorsReader, RefType,
    SubType, TryTable, ValidatorResources, WasmModuleResources,
};

/// How many values are popped, and how many pushed.
pub(super) type Arity = (u32, u32);

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Structure {
    Block,
    Loop,
    If,
    Try,
    TryTable,
}

/// What a conditional branch does with the operand that it tests.
#[derive(Clone, Copy)]
pub(super) struct Test {
    pub carries_it: bool,
    pub keeps_it: bool,
}

#[derive(Clone, Copy)]
pub(super) enum Instruction {
    Nop,
    Drop,
    Get(u32),
    Set(u32),
    Tee(u32),
    Bits(i64),
    Cast(Cast),
    Pure(Arity),
    /// Pure but for a choice of the engine's, such as the bits of a NaN.
    Choice(Arity),
    /// May trap, and may read what a write or a call changes.
    Hazard(TrapKind, u32),
    /// Of an unshared memory or table.
    Size,
    GlobalGet(u32),
    GlobalSet(u32),
    Write(Arity),
    Call(Arity),
    Open(Structure, Arity),
    Else,
    Catch(Option<u32>),
    End,
    Delegate(u32),
    Br(u32),
    Return,
    BrIf(u32, Test),
    BrTable,
    Throw(u32),
    Rethrow(u32),
    /// A trap or a tail call, which no handler of this function sees.
    Leave(u32),
}

/// The module's declarations, as wasmparser needs them to count operands.
#[derive(Clone, Copy)]
pub(super) struct Module<'a>(pub &'a ValidatorResources);

impl ModuleArity for Module<'_> {
    fn sub_type_at(&self, index: u32) -> Option<&SubType> {
        self.0.sub_type_at(index)
    }
    fn tag_type_arity(&self, tag: u32) -> Option<Arity> {
        self.0.tag_at(tag).map(|ty| (ty.params().len() as u32, ty.results().len() as u32))
    }
    fn type_index_of_function(&self, function: u32) -> Option<u32> {
        self.0.type_index_of_function(function)
    }
    fn func_type_of_cont_type(&self, _: &ContType) -> Option<&FuncType> {
        None
    }
    fn sub_type_of_ref_type(&self, _: &RefType) -> Option<&SubType> {
        None
    }
    fn control_stack_height(&self) -> u32 {
        0
    }
    fn label_block(&self, _: u32) -> Option<(BlockType, FrameKind)> {
        None
    }
}

fn unknown(reader: &BinaryReader<'_>) -> Obstacle {
    Obstacle {
        offset: reader.current_position() as u32,
        reason: "the proof does not know this operator".into(),
    }
}

impl Module<'_> {
    pub fn signature(&self, type_index: u32) -> Arity {
        self.sub_type_at(type_index).and_then(|ty| self.sub_type_arity(ty)).unwrap_or_default()
    }

    #[inline(always)]
    pub fn read(&self, reader: &mut BinaryReader<'_>, body: &[u8]) -> Result<Instruction, Obstacle> {
        use Instruction::*;
        let start = reader.current_position();
        Ok(match reader.read_u8()? {
            0x00 => Leave(0),
            0x01 => Nop,
            opcode @ (0x02..=0x04 | 0x06) if body.get(start + 1) == Some(&0x40) => {
                reader.read_u8()?;
                Open(structure(opcode), (0, 0))
            }
            0x05 => Else,
            0x07 => Catch(Some(reader.read_var_u32()?)),
            0x09 => Rethrow(reader.read_var_u32()?),
            0x0b => End,
            0x0c => Br(reader.read_var_u32()?),
            0x0d => BrIf(reader.read_var_u32()?, Test { carries_it: false, keeps_it: false }),
            0x0f => Return,
            0x10 => {
                Call(self.signature(self.type_index_of_function(reader.read_var_u32()?).unwrap_or_default()))
            }
            0x18 => Delegate(reader.read_var_u32()?),
            0x19 => Catch(None),
            0x1a => Drop,
            0x1b => Pure((3, 1)),
            0x20 => Get(reader.read_var_u32()?),
            0x21 => Set(reader.read_var_u32()?),
            0x22 => Tee(reader.read_var_u32()?),
            0x23 => {
                let index = reader.read_var_u32()?;
                match self.0.global_at(index) {
                    Some(global) if !global.mutable => Pure((0, 1)),
                    Some(global) if !global.shared => GlobalGet(index),
                    _ => Write((0, 1)),
                }
            }
            0x24 => GlobalSet(reader.read_var_u32()?),
            0x28..=0x35 => self.load(read_memarg(reader)?, 1),
            0x36..=0x3e => read_memarg(reader).map(|_| Write((2, 0)))?,
            0x41 => Bits(reader.read_var_i32()?.into()),
            0x42 => Bits(reader.read_var_i64()?),
            0x43 => Bits(reader.read_f32()?.bits().into()),
            0x44 => Bits(reader.read_f64()?.bits() as i64),
            0x6d..=0x70 | 0x7f..=0x82 => Hazard(TrapKind::Division, 2),
            0xa8..=0xab | 0xae..=0xb1 => Hazard(TrapKind::Other, 1),
            0x8d..=0x91 | 0x9b..=0x9f | 0xb6 | 0xbb => Choice((1, 1)),
            0x92..=0x97 | 0xa0..=0xa5 => Choice((2, 1)),
            0xa7 => Cast(self::Cast::Wrap),
            0xac => Cast(self::Cast::Extend(Sign::Signed)),
            0xad => Cast(self::Cast::Extend(Sign::Unsigned)),
            0x45 | 0x50 | 0x67..=0x69 | 0x79..=0x7b | 0x8b | 0x8c | 0x99 | 0x9a => Pure((1, 1)),
            0xb2..=0xb5 | 0xb7..=0xba | 0xbc..=0xc4 | 0xd1 => Pure((1, 1)),
            0x46..=0x4f | 0x51..=0x66 | 0x6a..=0x6c | 0x71..=0x78 | 0x7c..=0x7e => Pure((2, 1)),
            0x83..=0x8a | 0x98 | 0xa6 | 0xd3 => Pure((2, 1)),
            0xd4 => Hazard(TrapKind::Null, 1),
            0xd5 => BrIf(reader.read_var_u32()?, Test { carries_it: false, keeps_it: true }),
            0xd6 => BrIf(reader.read_var_u32()?, Test { carries_it: true, keeps_it: false }),
            _ => {
                let (instruction, len) = self
                    .read_rare(BinaryReader::new(&body[start..], start as u64))
                    .map_err(|obstacle| Obstacle { offset: start as u32, ..obstacle })?;
                reader.read_bytes(len - 1)?;
                instruction
            }
        })
    }

    #[inline]
    fn load(&self, memory: u32, operands: u32) -> Instruction {
        match self.0.memory_at(memory) {
            Some(memory) if !memory.shared => Instruction::Hazard(TrapKind::OutOfBounds, operands),
            _ => Instruction::Write((operands, 1)),
        }
    }

    /// Has wasmparser find the length and the operands. Returns the length too.
    fn read_rare(&self, mut reader: BinaryReader<'_>) -> Result<(Instruction, usize), Obstacle> {
        use Instruction::*;
        let mut operators = OperatorsReader::new(reader.clone());
        let operator = operators.read()?;
        let len = operators.get_binary_reader().current_position();
        let opcode = reader.read_u8()?;
        let minor = if opcode >= 0xfb { reader.read_var_u32()? } else { 0 };
        let arity = operator.operator_arity(self).unwrap_or_default();
        let unless_shared =
            |shared: Option<bool>, read| if shared == Some(false) { read } else { Write(arity) };
        let shared_table = |index| self.0.table_at(index).map(|table| table.shared);
        let shared_type = |index| self.sub_type_at(index).map(|ty| ty.composite_type.shared);
        let instruction = match (opcode, minor, operator) {
            (.., Operator::Block { blockty: ty } | Operator::Loop { blockty: ty })
            | (.., Operator::If { blockty: ty } | Operator::Try { blockty: ty })
            | (.., Operator::TryTable { try_table: TryTable { ty, .. } }) => {
                Open(structure(opcode), self.block_type_arity(ty).unwrap_or_default())
            }
            (
                ..,
                Operator::BrOnCast { relative_depth, .. } | Operator::BrOnCastFail { relative_depth, .. },
            ) => BrIf(relative_depth, Test { carries_it: true, keeps_it: true }),
            (.., Operator::V128Const { value }) if value.i128() == 0 => Bits(0),
            (0x08 | 0x0a, ..) => Throw(arity.0),
            (0x0e, ..) => BrTable,
            (0x11 | 0x14, ..) => Call(arity),
            (0x12 | 0x13 | 0x15, ..) => Leave(arity.0),
            (0x1c | 0xd2, ..) => Pure(arity),
            (0x25, ..) => unless_shared(shared_table(reader.read_var_u32()?), Hazard(TrapKind::Other, 1)),
            (0x26 | 0x40, ..) => Write(arity),
            (0x3f, ..) => {
                unless_shared(self.0.memory_at(reader.read_var_u32()?).map(|memory| memory.shared), Size)
            }
            (0xd0, ..) => Bits(0),
            (0xfb, 2..=4, _) => unless_shared(shared_type(reader.read_var_u32()?), Hazard(TrapKind::Null, 1)),
            (0xfb, 11..=13, _) => {
                unless_shared(shared_type(reader.read_var_u32()?), Hazard(TrapKind::Other, 2))
            }
            (0xfb, 15 | 29 | 30, _) => Hazard(TrapKind::Null, 1),
            (0xfb, 22 | 23, _) => Hazard(TrapKind::Other, 1),
            (0xfb, 20 | 21 | 26..=28, _) | (0xfc, 0..=7 | 19..=22, _) => Pure(arity),
            (0xfc, 16, _) => unless_shared(shared_table(reader.read_var_u32()?), Size),
            (0xfb, 0..=19, _) | (0xfc, 8..=17, _) | (0xfd, 11 | 88..=91, _) | (0xfe, 0..=0x4e, _) => {
                Write(arity)
            }
            (0xfd, 0..=10 | 84..=87 | 92 | 93, _) => self.load(read_memarg(&mut reader)?, arity.0),
            (0xfd, 94 | 95 | 103..=106 | 116 | 117 | 122 | 148 | 227..=233 | 239..=245 | 256..=275, _) => {
                Choice(arity)
            }
            (0xfd, 12..=255, _) => Pure(arity),
            _ => return Err(unknown(&reader)),
        };
        Ok((instruction, len))
    }
}

fn structure(opcode: u8) -> Structure {
    match opcode {
        0x02 => Structure::Block,
        0x03 => Structure::Loop,
        0x04 => Structure::If,
        0x06 => Structure::Try,
        _ => Structure::TryTable,
    }
}

/// Returns the index of the memory.
#[inline(always)]
fn read_memarg(reader: &mut BinaryReader<'_>) -> Result<u32, Obstacle> {
    const NAMES_MEMORY: u32 = 1 << 6;
    const ALIGNMENT: u32 = 0xf;
    let flags = reader.read_var_u32()?;
    if flags & !(NAMES_MEMORY | ALIGNMENT) != 0 {
        return Err(unknown(reader));
    }
    let memory = if flags & NAMES_MEMORY == 0 { 0 } else { reader.read_var_u32()? };
    reader.read_var_u64()?;
    Ok(memory)
}

/// The opcode that gives the same result with the operands exchanged, for integers and `ref.eq`.
#[inline]
pub(super) fn exchanged(opcode: u8) -> Option<u8> {
    match opcode {
        0x46 | 0x47 | 0x51 | 0x52 | 0x6a | 0x6c | 0x71..=0x73 | 0x7c | 0x7e | 0x83..=0x85 | 0xd3 => {
            Some(opcode)
        }
        // lt and le lie two before gt and ge.
        0x48 | 0x49 | 0x4c | 0x4d | 0x53 | 0x54 | 0x57 | 0x58 => Some(opcode + 2),
        0x4a | 0x4b | 0x4e | 0x4f | 0x55 | 0x56 | 0x59 | 0x5a => Some(opcode - 2),
        _ => None,
    }
}
