//! Validation with wasmparser, one instruction ahead of the symbolic run.

use wasmparser::{BinaryReader, FuncValidator, Result, ValidatorResources, VisitOperator};

/// Each method takes the offset of an instruction. The commonest have their own, with the immediate that
/// the run has read already.
pub(crate) trait Validate {
    fn local_declarations(&mut self, body: &[u8]) -> Result<()>;
    fn instruction(&mut self, body: &[u8], offset: usize) -> Result<()>;
    fn get(&mut self, offset: usize, index: u32) -> Result<()>;
    fn set(&mut self, offset: usize, index: u32) -> Result<()>;
    fn tee(&mut self, offset: usize, index: u32) -> Result<()>;
    fn i32_const(&mut self, offset: usize, value: i32) -> Result<()>;
    fn i64_const(&mut self, offset: usize, value: i64) -> Result<()>;
    fn i32_add(&mut self, offset: usize) -> Result<()>;
    /// Nothing may follow the final `end`, which comes just before `offset`.
    fn finish(&mut self, body: &[u8], offset: usize) -> Result<()>;
}

/// For a body that has been validated already.
pub(crate) struct KnownValid;

macro_rules! accept {
    ($($method:ident($($ty:ty),*))*) => {
        $(#[inline(always)] fn $method(&mut self, $(_: $ty),*) -> Result<()> { Ok(()) })*
    };
}

impl Validate for KnownValid {
    accept! {
        local_declarations(&[u8]) instruction(&[u8], usize) finish(&[u8], usize)
        get(usize, u32) set(usize, u32) tee(usize, u32)
        i32_const(usize, i32) i64_const(usize, i64) i32_add(usize)
    }
}

#[inline(always)]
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
    fn get(&mut self, offset: usize, index: u32) -> Result<()> {
        self.visitor(offset as u64).visit_local_get(index)
    }

    #[inline(always)]
    fn set(&mut self, offset: usize, index: u32) -> Result<()> {
        self.visitor(offset as u64).visit_local_set(index)
    }

    #[inline(always)]
    fn tee(&mut self, offset: usize, index: u32) -> Result<()> {
        self.visitor(offset as u64).visit_local_tee(index)
    }

    #[inline(always)]
    fn i32_const(&mut self, offset: usize, value: i32) -> Result<()> {
        self.visitor(offset as u64).visit_i32_const(value)
    }

    #[inline(always)]
    fn i64_const(&mut self, offset: usize, value: i64) -> Result<()> {
        self.visitor(offset as u64).visit_i64_const(value)
    }

    #[inline(always)]
    fn i32_add(&mut self, offset: usize) -> Result<()> {
        self.visitor(offset as u64).visit_i32_add()
    }

    fn finish(&mut self, body: &[u8], offset: usize) -> Result<()> {
        reader_at(body, offset).finish_expression(&self.visitor(offset as u64))
    }
}
