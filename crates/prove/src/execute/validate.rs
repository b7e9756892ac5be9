//! Validation with wasmparser, one instruction ahead of the symbolic run.
//!
//! Most instructions only take and give i32s. wasmparser is not shown those whose operands are *pending*: pushed by
//! other such instructions, since the last one that it was shown. That is sound because the operand stack is always
//! wasmparser's with the pending i32s on top. They are pushed there before it sees anything, so they lie within the
//! innermost frame. An instruction that pops no more than those, is right in its immediates, and changes no frame and no
//! local's initialisation is therefore valid, and changes only their count.

use wasmparser::{
    BinaryReader, BlockType, CompositeInnerType, FuncValidator, MemArg, MemArgTarget, Result, ValType,
    ValidatorResources, VisitOperator, WasmModuleResources,
};

/// A common instruction that the run has read already, so that wasmparser need not read it again.
#[derive(Clone, Copy)]
pub(crate) enum Common {
    Get(u32),
    Set(u32),
    Tee(u32),
    GlobalGet(u32),
    GlobalSet(u32),
    I32Const(i32),
    I64Const(i64),
    /// A scalar load or store in memory 0.
    Access {
        opcode: u8,
        align: u8,
        offset: u32,
    },
    /// Numeric operators of one type validate alike.
    I32Unary,
    I32Binary,
    I64Test,
    I64Comparison,
    I64Binary,
    Wrap,
    Extend,
    Drop,
    Call(u32),
    /// With no parameters and no results.
    Block,
    If,
    End,
    Br(u32),
    BrIf(u32),
}

pub(crate) trait Validate {
    fn local_declarations(&mut self, body: &[u8]) -> Result<()>;
    fn instruction(&mut self, body: &[u8], offset: usize) -> Result<()>;
    fn common(&mut self, instruction: Common, offset: usize) -> Result<()>;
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

    fn common(&mut self, _: Common, _: usize) -> Result<()> {
        Ok(())
    }

    fn finish(&mut self, _: &[u8], _: usize) -> Result<()> {
        Ok(())
    }
}

fn reader_at(body: &[u8], offset: usize) -> BinaryReader<'_> {
    BinaryReader::new(&body[offset..], offset as u64)
}

/// The logarithm of the width of a scalar load or store.
#[inline(always)]
fn max_align(opcode: u8) -> u8 {
    [2, 3, 2, 3, 0, 0, 1, 1, 0, 0, 1, 1, 2, 2, 2, 3, 2, 3, 0, 1, 0, 1, 2][usize::from(opcode - 0x28)]
}

pub(crate) struct Validator<'a> {
    pub inner: FuncValidator<&'a ValidatorResources>,
    pending: u32,
    /// Memory 0 exists and has 32-bit addresses.
    has_i32_addresses: bool,
    /// A shared function may not call every other.
    is_shared: bool,
}

impl<'a> Validator<'a> {
    pub fn new(inner: FuncValidator<&'a ValidatorResources>, type_index: u32) -> Self {
        let resources = inner.resources();
        Self {
            pending: 0,
            has_i32_addresses: resources.memory_at(0).is_some_and(|memory| !memory.memory64),
            is_shared: resources.sub_type_at(type_index).is_none_or(|ty| ty.composite_type.shared),
            inner,
        }
    }

    /// How many i32s an instruction pops and pushes, if it is valid wherever it has those, and types nothing else.
    #[inline(always)]
    fn i32_arity(&self, instruction: Common) -> Option<(u32, u32)> {
        let is_i32 = |ty: &ValType| matches!(ty, ValType::I32);
        let local = |index| self.inner.get_local_type(index).filter(is_i32);
        match instruction {
            Common::Get(index) => local(index).and(Some((0, 1))),
            Common::Set(index) => local(index).and(Some((1, 0))),
            Common::Tee(index) => local(index).and(Some((1, 1))),
            Common::I32Const(_) => Some((0, 1)),
            Common::I32Unary => Some((1, 1)),
            Common::I32Binary => Some((2, 1)),
            Common::Drop => Some((1, 0)),
            Common::Access { opcode, align, .. } if self.has_i32_addresses && align <= max_align(opcode) => {
                match opcode {
                    0x28 | 0x2c..=0x2f => Some((1, 1)),
                    0x36 | 0x3a | 0x3b => Some((2, 0)),
                    _ => None,
                }
            }
            Common::BrIf(depth) => {
                matches!(self.inner.get_control_frame(depth as usize)?.block_type, BlockType::Empty)
                    .then_some((1, 0))
            }
            Common::Call(function) if !self.is_shared => {
                let resources = self.inner.resources();
                let ty = resources.sub_type_at(resources.type_index_of_function(function)?)?;
                let CompositeInnerType::Func(callee) = &ty.composite_type.inner else { return None };
                let (params, results) = (callee.params(), callee.results());
                (params.iter().all(is_i32) && results.iter().all(is_i32))
                    .then_some((params.len() as u32, results.len() as u32))
            }
            _ => None,
        }
    }

    #[inline(always)]
    fn push_pending(&mut self, offset: usize) -> Result<()> {
        (0..std::mem::take(&mut self.pending))
            .try_for_each(|_| self.inner.visitor(offset as u64).visit_i32_const(0))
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
    fn common(&mut self, instruction: Common, offset: usize) -> Result<()> {
        if let Some((pops, pushes)) = self.i32_arity(instruction)
            && pops <= self.pending
        {
            self.pending = self.pending - pops + pushes;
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
            Common::Access { opcode, align, offset } => {
                let (max_align, target) = (max_align(opcode), MemArgTarget::Memory(0));
                let memarg = MemArg { align, max_align, offset: offset.into(), target, ordering: None };
                match opcode {
                    0x28 | 0x2c..=0x2f => visitor.visit_i32_load(memarg),
                    0x29 | 0x30..=0x35 => visitor.visit_i64_load(memarg),
                    0x2a => visitor.visit_f32_load(memarg),
                    0x2b => visitor.visit_f64_load(memarg),
                    0x36 | 0x3a | 0x3b => visitor.visit_i32_store(memarg),
                    0x38 => visitor.visit_f32_store(memarg),
                    0x39 => visitor.visit_f64_store(memarg),
                    _ => visitor.visit_i64_store(memarg),
                }
            }
            Common::I32Unary => visitor.visit_i32_eqz(),
            Common::I32Binary => visitor.visit_i32_add(),
            Common::I64Test => visitor.visit_i64_eqz(),
            Common::I64Comparison => visitor.visit_i64_eq(),
            Common::I64Binary => visitor.visit_i64_add(),
            Common::Wrap => visitor.visit_i32_wrap_i64(),
            Common::Extend => visitor.visit_i64_extend_i32_u(),
            Common::Drop => visitor.visit_drop(),
            Common::Call(function) => visitor.visit_call(function),
            Common::Block => visitor.visit_block(BlockType::Empty),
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
