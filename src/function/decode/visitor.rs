//! Validates one operator, and says which it was, without building a `wasmparser::Operator`.

use crate::function::ir::Op;
use wasmparser::{
    BlockType, BrTable, FrameKind, FrameStack, FuncValidator, HeapType, Ieee32, Ieee64, MemArg, MemArgTarget,
    Ordering, RefType, ResumeTable, TryTable, V128, ValType, ValidatorResources, VisitOperator,
    VisitSimdOperator,
};

pub type Validator<'a> = FuncValidator<&'a ValidatorResources>;

/// The memory index of an access that goes to a GC array instead.
pub const NO_MEMORY: u32 = u32::MAX;

#[derive(Clone, Copy)]
pub struct Visited {
    pub op: Op,
    /// Its first immediate if that is an index or a depth, or the memory that it accesses.
    pub index: u32,
}

pub struct Visitor<'v, 'r> {
    pub validator: &'v mut Validator<'r>,
    pub offset: u64,
    /// Leave accesses of locals for the caller to validate.
    pub skip_locals: bool,
    /// The innermost frame, cached since the reader asks for it at every operator.
    pub frame: Option<FrameKind>,
}

pub fn innermost_frame(validator: &Validator<'_>) -> Option<FrameKind> {
    validator.get_control_frame(0).map(|frame| frame.kind)
}

trait Immediate {
    #[inline]
    fn index(&self) -> u32 {
        0
    }
}

impl Immediate for u32 {
    #[inline]
    fn index(&self) -> u32 {
        *self
    }
}

impl Immediate for MemArg {
    #[inline]
    fn index(&self) -> u32 {
        match self.target {
            MemArgTarget::Memory(memory) => memory,
            MemArgTarget::Array(_) => NO_MEMORY,
        }
    }
}

macro_rules! without_index {
    ($($ty:ty),*) => { $(impl Immediate for $ty {})* };
}
without_index!(u8, i32, i64, [u8; 16], Ieee32, Ieee64, V128, ValType, Vec<ValType>, HeapType, RefType);
without_index!(BlockType, BrTable<'_>, TryTable, ResumeTable, Ordering);

macro_rules! first_index {
    () => {
        0
    };
    ($first:ident $($rest:ident)*) => {
        $first.index()
    };
}

macro_rules! visit_with {
    ($visitor:ident; $(@$proposal:ident $op:ident $({ $($arg:ident: $ty:ty),* })? => $visit:ident ($($arity:tt)*))*) => {
        $(
            #[inline]
            fn $visit(&mut self $($(, $arg: $ty)*)?) -> Self::Output {
                let visited = Visited { op: Op::$op, index: first_index!($($($arg)*)?) };
                if !(matches!(Op::$op, Op::LocalGet | Op::LocalSet | Op::LocalTee) && self.skip_locals) {
                    self.validator.$visitor(self.offset).$visit($($($arg),*)?)?;
                }
                Ok(visited)
            }
        )*
    };
}

macro_rules! visit_scalar {
    ($($operators:tt)*) => { visit_with!(visitor; $($operators)*); };
}

macro_rules! visit_simd {
    ($($operators:tt)*) => { visit_with!(simd_visitor; $($operators)*); };
}

impl<'a> VisitOperator<'a> for Visitor<'_, '_> {
    type Output = wasmparser::Result<Visited>;

    fn simd_visitor(&mut self) -> Option<&mut dyn VisitSimdOperator<'a, Output = Self::Output>> {
        Some(self)
    }

    wasmparser::for_each_visit_operator!(visit_scalar);
}

impl VisitSimdOperator<'_> for Visitor<'_, '_> {
    wasmparser::for_each_visit_simd_operator!(visit_simd);
}

impl FrameStack for Visitor<'_, '_> {
    #[inline]
    fn current_frame(&self) -> Option<FrameKind> {
        self.frame
    }
}
