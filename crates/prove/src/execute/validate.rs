//! Validation with wasmparser, one instruction ahead of the symbolic run.
//!
//! Most instructions only take and give integers. wasmparser is not shown those whose operands are *pending*: pushed
//! by other such instructions, since the last one that it was shown. That is sound because the operand stack is always
//! wasmparser's with the pending integers on top. They are pushed there before it sees anything, so they lie within the
//! innermost frame. An instruction that finds its operand types among those, is right in its immediates, and changes no
//! frame and no local's initialisation is therefore valid, and changes only them.

use super::integers::Integers;
use wasmparser::{
    BinaryReader, BlockType, FuncType, FuncValidator, MemArg, MemArgTarget, Result, ValType,
    ValidatorResources, VisitOperator, WasmModuleResources,
};

/// A common instruction that the run has read already, so that wasmparser need not read it again.
#[derive(Clone, Copy)]
pub(crate) enum Common<'a> {
    Get(u32),
    Set(u32),
    Tee(u32),
    GlobalGet(u32),
    GlobalSet(u32),
    I32Const(i32),
    I64Const(i64),
    Load(Access),
    Store(Access),
    /// Numeric operators of one type validate alike.
    I32Unary,
    I32Binary,
    I64Test,
    I64Comparison,
    I64Binary,
    Wrap,
    Extend,
    Drop,
    Select,
    /// With the callee's type.
    Call(u32, &'a FuncType),
    /// With no parameters and no results.
    Block,
    Loop,
    If,
    End,
    Br(u32),
    BrIf(u32),
}

/// A scalar load or store in memory 0.
#[derive(Clone, Copy)]
pub(crate) struct Access {
    pub opcode: u8,
    pub align: u8,
    pub offset: u32,
}

impl Access {
    const FIRST_OPCODE: u8 = 0x28;

    /// The logarithm of its width.
    #[inline(always)]
    fn max_align(self) -> u8 {
        [2, 3, 2, 3, 0, 0, 1, 1, 0, 0, 1, 1, 2, 2, 2, 3, 2, 3, 0, 1, 0, 1, 2]
            [usize::from(self.opcode - Self::FIRST_OPCODE)]
    }

    #[inline(always)]
    fn value_type(self) -> ValType {
        use ValType::*;
        const TYPES: [ValType; 23] = [
            I32, I64, F32, F64, I32, I32, I32, I32, I64, I64, I64, I64, I64, I64, I32, I64, F32, F64, I32,
            I32, I64, I64, I64,
        ];
        TYPES[usize::from(self.opcode - Self::FIRST_OPCODE)]
    }

    #[inline(always)]
    fn memarg(self) -> MemArg {
        let (max_align, target) = (self.max_align(), MemArgTarget::Memory(0));
        MemArg { align: self.align, max_align, offset: self.offset.into(), target, ordering: None }
    }
}

pub(crate) trait Validate {
    fn local_declarations(&mut self, body: &[u8]) -> Result<()>;
    fn instruction(&mut self, body: &[u8], offset: usize) -> Result<()>;
    fn common(&mut self, instruction: Common<'_>, offset: usize) -> Result<()>;
    /// Nothing may follow the final `end`, which comes just before `offset`.
    fn finish(&mut self, body: &[u8], offset: usize) -> Result<()>;
}

/// For a body that has been validated already.
pub(crate) struct KnownValid;

impl Validate for KnownValid {
    fn local_declarations(&mut self, _: &[u8]) -> Result<()> {
        Ok(())
    }

    fn instruction(&mut self, _: &[u8], _: usize) -> Result<()> {
        Ok(())
    }

    fn common(&mut self, _: Common<'_>, _: usize) -> Result<()> {
        Ok(())
    }

    fn finish(&mut self, _: &[u8], _: usize) -> Result<()> {
        Ok(())
    }
}

fn reader_at(body: &[u8], offset: usize) -> BinaryReader<'_> {
    BinaryReader::new(&body[offset..], offset as u64)
}

pub(crate) struct Validator<'a> {
    pub inner: FuncValidator<&'a ValidatorResources>,
    pending: Integers,
    /// Memory 0 exists and has 32-bit addresses.
    has_i32_addresses: bool,
    /// A shared function may not call every other.
    is_shared: bool,
}

impl<'a> Validator<'a> {
    pub fn new(inner: FuncValidator<&'a ValidatorResources>, type_index: u32) -> Self {
        let resources = inner.resources();
        Self {
            pending: Integers::NONE,
            has_i32_addresses: resources.memory_at(0).is_some_and(|memory| !memory.memory64),
            is_shared: resources.sub_type_at(type_index).is_none_or(|ty| ty.composite_type.shared),
            inner,
        }
    }

    /// The integers that an instruction pops and pushes, if it is valid wherever it has those, and types nothing else.
    #[inline(always)]
    fn integer_type(&self, instruction: Common<'_>) -> Option<(Integers, Integers)> {
        const NONE: Integers = Integers::NONE;
        const I32: Integers = Integers::I32;
        const I64: Integers = Integers::I64;
        let local = |index| Integers::one(self.inner.get_local_type(index)?);
        // A shared function may not touch every global.
        let global = |index| self.inner.resources().global_at(index).filter(|_| !self.is_shared);
        Some(match instruction {
            Common::Get(index) => (NONE, local(index)?),
            Common::Set(index) => (local(index)?, NONE),
            Common::Tee(index) => local(index).map(|ty| (ty, ty))?,
            Common::GlobalGet(index) => (NONE, Integers::one(global(index)?.content_type)?),
            Common::GlobalSet(index) => {
                (Integers::one(global(index).filter(|global| global.mutable)?.content_type)?, NONE)
            }
            Common::I32Const(_) => (NONE, I32),
            Common::I64Const(_) => (NONE, I64),
            Common::I32Unary => (I32, I32),
            Common::I32Binary => (I32.then(I32), I32),
            Common::I64Test | Common::Wrap => (I64, I32),
            Common::I64Comparison => (I64.then(I64), I32),
            Common::I64Binary => (I64.then(I64), I64),
            Common::Extend => (I32, I64),
            Common::Drop => (self.pending.top()?, NONE),
            Common::Select => (I32.then(I32).then(I32), I32),
            Common::Load(access) if self.is_right(access) => (I32, Integers::one(access.value_type())?),
            Common::Store(access) if self.is_right(access) => {
                (I32.then(Integers::one(access.value_type())?), NONE)
            }
            Common::BrIf(depth) => {
                matches!(self.inner.get_control_frame(depth as usize)?.block_type, BlockType::Empty)
                    .then_some((I32, NONE))?
            }
            Common::Call(_, callee) if !self.is_shared => {
                (Integers::of(callee.params())?, Integers::of(callee.results())?)
            }
            _ => return None,
        })
    }

    #[inline(always)]
    fn is_right(&self, access: Access) -> bool {
        self.has_i32_addresses && access.align <= access.max_align()
    }

    #[inline(always)]
    fn push_pending(&mut self, offset: usize) -> Result<()> {
        std::mem::replace(&mut self.pending, Integers::NONE).deepest_first().try_for_each(|ty| {
            let mut visitor = self.inner.visitor(offset as u64);
            if ty == Integers::I32 { visitor.visit_i32_const(0) } else { visitor.visit_i64_const(0) }
        })
    }
}

impl Validate for Validator<'_> {
    fn local_declarations(&mut self, body: &[u8]) -> Result<()> {
        self.inner.read_locals(&mut reader_at(body, 0))
    }

    #[inline]
    fn instruction(&mut self, body: &[u8], offset: usize) -> Result<()> {
        self.push_pending(offset)?;
        reader_at(body, offset).visit_operator(&mut self.inner.visitor(offset as u64))?
    }

    #[inline(always)]
    fn common(&mut self, instruction: Common<'_>, offset: usize) -> Result<()> {
        if let Some((pops, pushes)) = self.integer_type(instruction)
            && let Some(pending) = self.pending.replace_top(pops, pushes)
        {
            self.pending = pending;
            return Ok(());
        }
        self.push_pending(offset)?;
        let mut visitor = self.inner.visitor(offset as u64);
        match instruction {
            Common::Get(index) => visitor.visit_local_get(index),
            Common::Set(index) => visitor.visit_local_set(index),
            Common::Tee(index) => visitor.visit_local_tee(index),
            Common::GlobalGet(index) => visitor.visit_global_get(index),
            Common::GlobalSet(index) => visitor.visit_global_set(index),
            Common::I32Const(value) => visitor.visit_i32_const(value),
            Common::I64Const(value) => visitor.visit_i64_const(value),
            Common::Load(access) => match access.value_type() {
                ValType::I32 => visitor.visit_i32_load(access.memarg()),
                ValType::I64 => visitor.visit_i64_load(access.memarg()),
                ValType::F32 => visitor.visit_f32_load(access.memarg()),
                _ => visitor.visit_f64_load(access.memarg()),
            },
            Common::Store(access) => match access.value_type() {
                ValType::I32 => visitor.visit_i32_store(access.memarg()),
                ValType::I64 => visitor.visit_i64_store(access.memarg()),
                ValType::F32 => visitor.visit_f32_store(access.memarg()),
                _ => visitor.visit_f64_store(access.memarg()),
            },
            Common::I32Unary => visitor.visit_i32_eqz(),
            Common::I32Binary => visitor.visit_i32_add(),
            Common::I64Test => visitor.visit_i64_eqz(),
            Common::I64Comparison => visitor.visit_i64_eq(),
            Common::I64Binary => visitor.visit_i64_add(),
            Common::Wrap => visitor.visit_i32_wrap_i64(),
            Common::Extend => visitor.visit_i64_extend_i32_u(),
            Common::Drop => visitor.visit_drop(),
            Common::Select => visitor.visit_select(),
            Common::Call(function, _) => visitor.visit_call(function),
            Common::Block => visitor.visit_block(BlockType::Empty),
            Common::Loop => visitor.visit_loop(BlockType::Empty),
            Common::If => visitor.visit_if(BlockType::Empty),
            Common::End => visitor.visit_end(),
            Common::Br(depth) => visitor.visit_br(depth),
            Common::BrIf(depth) => visitor.visit_br_if(depth),
        }
    }

    fn finish(&mut self, body: &[u8], offset: usize) -> Result<()> {
        reader_at(body, offset).finish_expression(&self.inner.visitor(offset as u64))
    }
}
