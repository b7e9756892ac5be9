//! Validates one operator without building a `wasmparser::Operator`, and appends it if that needs no more than the
//! operator itself, as most do. The decoder's loop takes the rest.

use super::Decoder;
use crate::common::index::{BodyOffset, LocalIndex};
use crate::function::ir::{Body, Dropped, Inst, Kind, Op, OpInfo};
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
    /// It is the last instruction of the list, but for its length.
    pub is_appended: bool,
}

pub struct Visitor<'v, 'r> {
    pub decoder: &'v mut Decoder,
    pub body: &'v mut Body,
    pub validator: Validator<'r>,
    pub op_info: &'static [OpInfo],
    pub offset: BodyOffset,
    /// Leave accesses of locals for the caller to validate.
    pub skip_locals: bool,
    pub has_shared_memory: bool,
    /// The code is reachable, and the validator knows its locals.
    pub may_append: bool,
    /// The innermost frame, cached since the reader asks for it at every operator.
    pub frame: Option<FrameKind>,
    /// The height of the stack before the latest branch, and what the latest drop discarded.
    pub height: u32,
    pub dropped: Dropped,
}

impl Visitor<'_, '_> {
    /// To be called after each operator that was not appended.
    pub fn update(&mut self) {
        self.frame = self.validator.get_control_frame(0).map(|frame| frame.kind);
        self.may_append = self.decoder.structure.reachable && !self.skip_locals;
    }

    /// Returns whether the validator is to see the operator.
    #[inline(always)]
    fn before_validation(&mut self, op: Op) -> bool {
        match op {
            Op::Br | Op::Return => self.height = self.validator.operand_stack_height(),
            Op::Drop => {
                self.dropped =
                    self.validator.get_operand_type(0).flatten().map_or(Dropped::Number, Dropped::from)
            }
            Op::LocalGet | Op::LocalSet | Op::LocalTee => return !self.skip_locals,
            _ => {}
        }
        true
    }

    #[inline(always)]
    fn append(&mut self, op: Op, index: u32) -> bool {
        let Some((pops, pushes)) = op.arity().filter(|_| self.may_append) else { return false };
        let inst = |kind| Inst {
            start: self.offset.0,
            ..Inst::new(kind, op, (pops.into(), pushes.into()), self.offset)
        };
        match (op, self.op_info[op as usize].usual_kind) {
            (Op::LocalGet | Op::LocalSet | Op::LocalTee, _) => {
                self.decoder.access(self.body, inst(Kind::Pure), LocalIndex(index));
            }
            (_, Some(Kind::Load)) if self.has_shared_memory => return false,
            (_, Some(kind)) if index != NO_MEMORY => _ = self.decoder.structure.push(self.body, inst(kind)),
            _ => return false,
        }
        if pushes > pops {
            self.body.code.input_peak = self.body.code.input_peak.max(self.validator.operand_stack_height());
        }
        true
    }

    /// One copy of the code serves all the rarer operators.
    #[inline(never)]
    fn append_rare(&mut self, op: Op, index: u32) -> bool {
        self.append(op, index)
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

macro_rules! append {
    (mvp, $visitor:ident, $op:ident, $index:ident) => {
        $visitor.append($op, $index)
    };
    ($proposal:ident, $visitor:ident, $op:ident, $index:ident) => {
        $visitor.append_rare($op, $index)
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
                Ok(Visited { op, index, is_appended: append!($proposal, self, op, index) })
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
