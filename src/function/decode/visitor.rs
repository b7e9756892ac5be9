//! Validates one operator without building a `wasmparser::Operator`.

use super::Decoder;
use crate::common::index::BodyOffset;
use crate::function::interface::Function;
use crate::function::ir::{Body, Dropped, Op};
use wasmparser::{
    BlockType, BrTable, FrameKind, FrameStack, FuncType, FuncValidator, HeapType, Ieee32, Ieee64, MemArg,
    MemArgTarget, Ordering, RefType, ResumeTable, TryTable, V128, ValType, ValidatorResources, VisitOperator,
    VisitSimdOperator, WasmModuleResources,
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

/// What holds throughout a body.
pub struct Context<'r> {
    pub signatures: &'r [Option<FuncType>],
    pub has_shared_memory: bool,
    /// Memory 0 exists, and has 32-bit addresses.
    pub has_i32_addresses: bool,
    /// Such a function may not call every other, or touch every global.
    pub is_shared: bool,
}

impl<'r> Context<'r> {
    pub fn of(Function { resources, signatures, type_index, .. }: Function<'r>) -> Self {
        Self {
            signatures,
            has_shared_memory: (0..)
                .map_while(|index| resources.memory_at(index))
                .any(|memory| memory.shared),
            has_i32_addresses: resources.memory_at(0).is_some_and(|memory| !memory.memory64),
            is_shared: resources.sub_type_at(type_index).is_none_or(|ty| ty.composite_type.shared),
        }
    }
}

/// The operand stack before an operator.
#[derive(Clone, Copy)]
pub struct Before {
    /// Its height, for a `br` or a `return`.
    pub height: u32,
    /// Its top, for a drop.
    pub dropped: Dropped,
}

impl Before {
    pub const NOTHING: Self = Self { height: 0, dropped: Dropped::Number };

    #[inline(always)]
    pub fn of(op: Op, validator: &Validator<'_>) -> Self {
        let top = (op == Op::Drop).then(|| validator.get_operand_type(0)).flatten().flatten();
        Self { height: validator.operand_stack_height(), dropped: top.map_or(Dropped::Number, Dropped::from) }
    }
}

pub struct Visitor<'v, 'r> {
    pub decoder: &'v mut Decoder,
    pub body: &'v mut Body,
    pub validator: Validator<'r>,
    pub context: Context<'r>,
    pub offset: BodyOffset,
    /// Leave accesses of locals for the caller to validate.
    pub skip_locals: bool,
    pub before: Before,
}

impl Visitor<'_, '_> {
    /// Returns whether the validator is to see the operator.
    #[inline(always)]
    fn before_validation(&mut self, op: Op) -> bool {
        match op {
            Op::Br | Op::Return | Op::Drop => self.before = Before::of(op, &self.validator),
            Op::LocalGet | Op::LocalSet | Op::LocalTee => return !self.skip_locals,
            _ => {}
        }
        true
    }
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
                let (op, index) = (Op::$op, first_index!($($($arg)*)?));
                if self.before_validation(op) {
                    self.validator.$visitor(self.offset.0.into()).$visit($($($arg),*)?)?;
                }
                Ok(Visited { op, index })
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
        self.validator.get_control_frame(0).map(|frame| frame.kind)
    }
}
