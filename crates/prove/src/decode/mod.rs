//! Reads one instruction of a valid body, and says what it means to the proof.
//!
//! This is the checker's copy of the table in docs/effects.md. It goes by opcode, where the rewriter's goes
//! by name. An opcode that it does not list stops the proof.

mod prefixed;
mod reader;
#[cfg(test)]
mod tests;

pub(crate) use reader::Reader;

use crate::hash::{self, HashMap};
use crate::model::operator::Operator;
use crate::model::value::Casts;
use wasmparser::{CompositeInnerType, FuncType, SubType, ValidatorResources, WasmModuleResources};

/// How many values are popped, and how many pushed.
pub(crate) type Arity = (u32, u32);

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum FrameKind {
    Block,
    Loop,
    If,
    Try,
    TryTable,
}

#[derive(Clone, Copy)]
pub(crate) struct FrameType {
    pub arity: Arity,
    /// Its parameters and its results are the same types.
    pub is_identity: bool,
}

/// What a conditional branch does with the operand that it tests.
#[derive(Clone, Copy)]
pub(crate) struct Test {
    pub carries_it: bool,
    pub keeps_it: bool,
}

/// What an operator that is no instruction of control reads and writes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Class {
    Pure,
    /// Pure but for a choice of the engine's, such as the bits of a NaN.
    Nondeterministic,
    /// May trap, and may read what a write or a call changes.
    Trapping,
    /// May trap, unless its divisor is a constant other than 0 and -1.
    Division,
    /// Reads the size of an unshared memory or table.
    Size,
    /// Reads a mutable, unshared global of this alias class.
    GlobalGet(u32),
    GlobalSet(u32),
    /// Writes anything but a global, allocates, or reads what another thread may write.
    Write,
    Call,
    Throw,
    /// A trap or a tail call, which no handler of this function sees.
    Leave,
}

#[derive(Clone, Copy)]
pub(crate) enum Instruction {
    Nop,
    Drop,
    Get(u32),
    Set(u32),
    Tee(u32),
    /// A scalar of any type, with an i32 sign-extended. Zero is also the zero vector and null.
    Constant(i64),
    Cast(Casts),
    Operation(Class, Operator, Arity),
    Open(FrameKind, FrameType),
    Else,
    Catch(Option<u32>),
    End,
    Delegate(u32),
    Br(u32),
    Return,
    BrIf(u32, Operator, Test),
    BrTable,
    Rethrow(u32),
}

/// The buffers of a [`Decoder`].
#[derive(Default)]
pub(crate) struct DecoderTables {
    /// Numbers the immediates that do not fit in an [`Operator`], alike in both bodies.
    interned: HashMap<[u64; 4], u32>,
    /// Of the operators after the prefixes 0xfc to 0xfe, as far as they have been met.
    arities: Vec<Option<Arity>>,
}

pub(crate) struct Decoder<'a> {
    resources: &'a ValidatorResources,
    imported_globals: u32,
    tables: &'a mut DecoderTables,
    /// Whether memory 0 exists and is not shared.
    pub has_unshared_memory: bool,
}

/// The class and operand count of a numeric operator that has no immediate and is no cast.
#[inline(always)]
pub(crate) fn numeric(opcode: u8) -> Option<(Class, u32)> {
    Some(match opcode {
        0x45 | 0x50 | 0x67..=0x69 | 0x79..=0x7b | 0x8b | 0x8c | 0x99 | 0x9a => (Class::Pure, 1),
        0xb2..=0xb5 | 0xb7..=0xba | 0xbc..=0xc4 => (Class::Pure, 1),
        0x46..=0x4f | 0x51..=0x66 | 0x6a..=0x6c | 0x71..=0x78 | 0x7c..=0x7e => (Class::Pure, 2),
        0x83..=0x8a | 0x98 | 0xa6 => (Class::Pure, 2),
        0x8d..=0x91 | 0x9b..=0x9f | 0xb6 | 0xbb => (Class::Nondeterministic, 1),
        0x92..=0x97 | 0xa0..=0xa5 => (Class::Nondeterministic, 2),
        0x6d..=0x70 | 0x7f..=0x82 => (Class::Division, 2),
        0xa8..=0xab | 0xae..=0xb1 => (Class::Trapping, 1),
        _ => return None,
    })
}

fn function_type(ty: &SubType) -> Option<&FuncType> {
    match &ty.composite_type.inner {
        CompositeInnerType::Func(function) => Some(function),
        _ => None,
    }
}

pub(crate) fn arity_of(ty: &FuncType) -> Arity {
    (ty.params().len() as u32, ty.results().len() as u32)
}

/// `class`, unless another thread may write what the operator reads.
fn unless_shared(is_shared: bool, class: Class) -> Class {
    if is_shared { Class::Write } else { class }
}

impl<'a> Decoder<'a> {
    pub fn new(
        resources: &'a ValidatorResources,
        imported_globals: u32,
        tables: &'a mut DecoderTables,
    ) -> Self {
        hash::reset(&mut tables.interned);
        let has_unshared_memory = resources.memory_at(0).is_some_and(|memory| !memory.shared);
        Self { resources, imported_globals, tables, has_unshared_memory }
    }

    pub fn signature(&self, type_index: u32) -> Option<Arity> {
        function_type(self.resources.sub_type_at(type_index)?).map(arity_of)
    }

    #[inline]
    pub fn function_type(&self, function: u32) -> Option<&'a FuncType> {
        function_type(self.resources.sub_type_at_id(self.resources.type_id_of_function(function)?))
    }

    #[inline]
    pub fn global_get(&self, index: u32) -> Option<Class> {
        let global = self.resources.global_at(index)?;
        let read = unless_shared(global.shared, Class::GlobalGet(self.alias_class(index)));
        Some(if global.mutable { read } else { Class::Pure })
    }

    /// How many values an exception with this tag holds.
    pub fn payload(&self, tag: u32) -> u32 {
        self.resources.tag_at(tag).map_or(0, |ty| arity_of(ty).0)
    }

    /// None if the proof does not know the operator.
    #[inline(always)]
    pub fn read(&mut self, reader: &mut Reader<'_>) -> Option<Instruction> {
        use Instruction::*;
        let opcode = reader.byte();
        let plain = |class, arity| Operation(class, Operator::plain(opcode), arity);
        let indexed = |class, index, arity| Operation(class, Operator::new(opcode, 0, index, 0), arity);
        let br_if =
            |depth, carries_it, keeps_it| BrIf(depth, Operator::plain(opcode), Test { carries_it, keeps_it });
        Some(match opcode {
            0x00 => plain(Class::Leave, (0, 0)),
            0x01 => Nop,
            0x02 => Open(FrameKind::Block, self.frame_type(reader)?),
            0x03 => Open(FrameKind::Loop, self.frame_type(reader)?),
            0x04 => Open(FrameKind::If, self.frame_type(reader)?),
            0x05 => Else,
            0x06 => Open(FrameKind::Try, self.frame_type(reader)?),
            0x07 => Catch(Some(reader.u32())),
            0x08 => {
                let tag = reader.u32();
                indexed(Class::Throw, tag, (self.payload(tag), 0))
            }
            0x09 => Rethrow(reader.u32()),
            0x0a => plain(Class::Throw, (1, 0)),
            0x0b => End,
            0x0c => Br(reader.u32()),
            0x0d => br_if(reader.u32(), false, false),
            0x0e => {
                (0..=reader.u32()).for_each(|_| _ = reader.u32());
                BrTable
            }
            0x0f => Return,
            0x10 | 0x12 => {
                let function = reader.u32();
                let (pops, pushes) = arity_of(self.function_type(function)?);
                match opcode {
                    0x10 => indexed(Class::Call, function, (pops, pushes)),
                    _ => indexed(Class::Leave, function, (pops, 0)),
                }
            }
            0x11 | 0x13..=0x15 => {
                let (ty, table) = (reader.u32(), if opcode < 0x14 { reader.u32() } else { 0 });
                let (pops, pushes) = self.signature(ty)?;
                let operator = self.operator(opcode, 0, [ty.into(), table.into(), 0, 0]);
                match opcode {
                    0x11 | 0x14 => Operation(Class::Call, operator, (pops + 1, pushes)),
                    _ => Operation(Class::Leave, operator, (pops + 1, 0)),
                }
            }
            0x18 => Delegate(reader.u32()),
            0x19 => Catch(None),
            0x1a => Drop,
            0x1b | 0x1c => {
                // The type of a `select` matters only to validation.
                if opcode == 0x1c {
                    (0..reader.u32()).for_each(|_| reader.skip_value_type());
                }
                Operation(Class::Pure, Operator::plain(0x1b), (3, 1))
            }
            0x1f => {
                let ty = self.frame_type(reader)?;
                (0..reader.u32()).for_each(|_| _ = reader.catch_clause());
                Open(FrameKind::TryTable, ty)
            }
            0x20 => Get(reader.u32()),
            0x21 => Set(reader.u32()),
            0x22 => Tee(reader.u32()),
            0x23 => {
                let index = reader.u32();
                indexed(self.global_get(index)?, index, (0, 1))
            }
            0x24 => {
                let index = reader.u32();
                indexed(Class::GlobalSet(self.alias_class(index)), index, (1, 0))
            }
            0x25 => {
                let table = reader.u32();
                let is_shared = self.resources.table_at(table)?.shared;
                indexed(unless_shared(is_shared, Class::Trapping), table, (1, 1))
            }
            0x26 => indexed(Class::Write, reader.u32(), (2, 0)),
            0x28..=0x35 => self.access(reader, opcode, 0, true, (1, 1))?,
            0x36..=0x3e => self.access(reader, opcode, 0, false, (2, 0))?,
            0x3f => {
                let memory = reader.u32();
                indexed(unless_shared(self.resources.memory_at(memory)?.shared, Class::Size), memory, (0, 1))
            }
            0x40 => indexed(Class::Write, reader.u32(), (1, 1)),
            0x41 | 0x42 => Constant(reader.signed()),
            0x43 => Constant(reader.fixed(4) as i64),
            0x44 => Constant(reader.fixed(8) as i64),
            0xa7 => Cast(Casts::Wrap),
            0xac => Cast(Casts::ExtendSigned),
            0xad => Cast(Casts::ExtendUnsigned),
            0xd0 => {
                reader.heap_type();
                Constant(0)
            }
            0xd1 => plain(Class::Pure, (1, 1)),
            0xd2 => indexed(Class::Pure, reader.u32(), (0, 1)),
            0xd3 => plain(Class::Pure, (2, 1)),
            0xd4 => plain(Class::Trapping, (1, 1)),
            0xd5 => br_if(reader.u32(), false, true),
            0xd6 => br_if(reader.u32(), true, false),
            0xfb => self.read_gc(reader)?,
            0xfc..=0xfe => self.read_prefixed(reader, opcode)?,
            _ => numeric(opcode).map(|(class, operands)| plain(class, (operands, 1)))?,
        })
    }

    /// Any two imported globals may be one object, so the first stands for all.
    pub fn alias_class(&self, global: u32) -> u32 {
        if global < self.imported_globals { 0 } else { global }
    }

    #[inline]
    pub fn frame_type(&self, reader: &mut Reader<'_>) -> Option<FrameType> {
        match reader.body[reader.position] {
            0x40 => {
                reader.byte();
                Some(FrameType { arity: (0, 0), is_identity: true })
            }
            0x41..=0x7f => {
                reader.skip_value_type();
                Some(FrameType { arity: (0, 1), is_identity: false })
            }
            _ => {
                let ty = function_type(self.resources.sub_type_at(reader.u32())?)?;
                Some(FrameType { arity: arity_of(ty), is_identity: ty.params() == ty.results() })
            }
        }
    }

    /// An operator with a memory argument, and a lane if its opcode is one of those.
    fn access(
        &mut self,
        reader: &mut Reader<'_>,
        opcode: u8,
        minor: u32,
        is_plain_load: bool,
        arity: Arity,
    ) -> Option<Instruction> {
        let access = reader.memory_access()?;
        let lane = if let (0xfd, 84..=91) = (opcode, minor) { reader.byte() } else { 0 };
        let detail = u64::from(access.flags) | u64::from(lane) << 8;
        let operator = self.operator(
            opcode,
            minor,
            [access.offset, detail, access.memory.into(), access.ordering.into()],
        );
        let is_ordered = !is_plain_load || self.resources.memory_at(access.memory)?.shared;
        Some(Instruction::Operation(unless_shared(is_ordered, Class::Trapping), operator, arity))
    }

    #[inline]
    fn operator(&mut self, opcode: u8, minor: u32, immediates: [u64; 4]) -> Operator {
        if let [long @ ..=0xffff_ffff, short, 0, 0] = immediates
            && short < Operator::INTERNED.into()
        {
            return Operator::new(opcode, minor, long as u32, short as u32);
        }
        Operator::new(opcode, minor, self.intern(immediates), Operator::INTERNED)
    }

    fn intern(&mut self, immediates: [u64; 4]) -> u32 {
        let next = self.tables.interned.len() as u32;
        *self.tables.interned.entry(immediates).or_insert(next)
    }
}
