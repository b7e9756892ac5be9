//! Validation with wasmparser, one instruction ahead of the symbolic run.

use wasmparser::{
    BinaryReader, BlockType, FuncValidator, MemArg, MemArgTarget, Result, ValidatorResources, VisitOperator,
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

impl Validate for FuncValidator<&ValidatorResources> {
    fn local_declarations(&mut self, body: &[u8]) -> Result<()> {
        self.read_locals(&mut reader_at(body, 0))
    }

    #[inline]
    fn instruction(&mut self, body: &[u8], offset: usize) -> Result<()> {
        reader_at(body, offset).visit_operator(&mut self.visitor(offset as u64))?
    }

    #[inline(always)]
    fn common(&mut self, instruction: Common, offset: usize) -> Result<()> {
        let mut visitor = self.visitor(offset as u64);
        match instruction {
            Common::Get(index) => visitor.visit_local_get(index),
            Common::Set(index) => visitor.visit_local_set(index),
            Common::Tee(index) => visitor.visit_local_tee(index),
            Common::GlobalGet(index) => visitor.visit_global_get(index),
            Common::GlobalSet(index) => visitor.visit_global_set(index),
            Common::I32Const(value) => visitor.visit_i32_const(value),
            Common::I64Const(value) => visitor.visit_i64_const(value),
            Common::Access { opcode, align, offset } => {
                /// The logarithm of the width of each load and store.
                const WIDTHS: [u8; 23] =
                    [2, 3, 2, 3, 0, 0, 1, 1, 0, 0, 1, 1, 2, 2, 2, 3, 2, 3, 0, 1, 0, 1, 2];
                let (max_align, target) = (WIDTHS[usize::from(opcode - 0x28)], MemArgTarget::Memory(0));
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
        reader_at(body, offset).finish_expression(&self.visitor(offset as u64))
    }
}
