//! Keeps from the validator the integers that are pushed and popped again with nothing else in between.
//!
//! ```text
//! local.get 0  i32.const 8  i32.add  i32.load  local.set 1        the validator sees none of these
//! ```
//!
//! The operand stack is the validator's with the pending integers on top. An operator that only takes some of those,
//! and gives only integers, changes just them. Before any other, they are pushed.

use super::visitor::Validator;
use wasmparser::{BlockType, FuncType, ValType, VisitOperator, WasmModuleResources};

/// The types of a few operands that are all i32 or i64.
#[derive(Clone, Copy)]
pub struct Integers {
    count: u32,
    /// A bit for each, the last lowest.
    are_i64: u64,
}

pub const NONE: Integers = Integers { count: 0, are_i64: 0 };
pub const I32: Integers = Integers { count: 1, are_i64: 0 };
pub const I64: Integers = Integers { count: 1, are_i64: 1 };

/// The most that are pending or in a signature, so that both together have a bit each.
const MAX_COUNT: u32 = 31;

impl Integers {
    #[inline(always)]
    pub fn one(is_i64: bool) -> Self {
        Self { count: 1, are_i64: is_i64.into() }
    }

    #[inline(always)]
    pub fn count(self) -> u16 {
        self.count as u16
    }

    #[inline(always)]
    pub fn of(types: &[ValType]) -> Option<Self> {
        let all = types.iter().fold((NONE, true), |(below, are_integers), ty| {
            let (is_i32, is_i64) = (matches!(ty, ValType::I32), matches!(ty, ValType::I64));
            (below.and(Self::one(is_i64)), are_integers & (is_i32 | is_i64))
        });
        (all.1 && all.0.count <= MAX_COUNT).then_some(all.0)
    }

    #[inline(always)]
    pub const fn and(self, above: Self) -> Self {
        Self { count: self.count + above.count, are_i64: self.are_i64 << above.count | above.are_i64 }
    }
}

pub struct PendingIntegers<'v, 'r> {
    validator: &'v mut Validator<'r>,
    pending: Integers,
}

impl<'v, 'r> PendingIntegers<'v, 'r> {
    pub fn new(validator: &'v mut Validator<'r>) -> Self {
        Self { validator, pending: NONE }
    }

    /// Validates an operator from `pops` to `pushes`, if its operands are pending.
    #[inline(always)]
    pub fn apply(&mut self, pops: Integers, pushes: Integers) -> bool {
        let Integers { count, are_i64 } = self.pending;
        let applies = count >= pops.count
            && are_i64 & !(u64::MAX << pops.count) == pops.are_i64
            && (pushes.count <= pops.count || count + pushes.count <= MAX_COUNT);
        if applies {
            self.pending = Integers { count: count - pops.count, are_i64: are_i64 >> pops.count }.and(pushes);
        }
        applies
    }

    /// The same for a call by a function that is not shared.
    #[inline(always)]
    pub fn call(&mut self, function: u32, signatures: &[Option<FuncType>]) -> bool {
        let ty = self.validator.resources().type_index_of_function(function);
        let Some(Some(callee)) = ty.and_then(|ty| signatures.get(ty as usize)) else { return false };
        let types = Integers::of(callee.params()).zip(Integers::of(callee.results()));
        types.is_some_and(|(params, results)| self.apply(params, results))
    }

    /// The same for a `global.get` in a function that is not shared.
    #[inline(always)]
    pub fn get_global(&mut self, global: u32) -> bool {
        let global = self.validator.resources().global_at(global);
        global.and_then(|global| Integers::of(&[global.content_type])).is_some_and(|ty| self.apply(NONE, ty))
    }

    /// The same for a `global.set`.
    #[inline(always)]
    pub fn set_global(&mut self, global: u32) -> bool {
        let global = self.validator.resources().global_at(global).filter(|global| global.mutable);
        global.and_then(|global| Integers::of(&[global.content_type])).is_some_and(|ty| self.apply(ty, NONE))
    }

    /// The same for a `br_if`, if its label takes nothing.
    #[inline(always)]
    pub fn branch_if(&mut self, depth: u32) -> bool {
        let label = self.validator.get_control_frame(depth as usize);
        label.is_some_and(|label| matches!(label.block_type, BlockType::Empty)) && self.apply(I32, NONE)
    }

    #[inline(always)]
    pub fn height(&self) -> u32 {
        self.validator.operand_stack_height() + self.pending.count
    }

    /// The validator, with the whole stack.
    #[inline(always)]
    pub fn flush(&mut self) -> &mut Validator<'r> {
        let Integers { count, are_i64 } = std::mem::replace(&mut self.pending, NONE);
        for depth in (0..count).rev() {
            let mut visitor = self.validator.visitor(0);
            let pushed = if are_i64 >> depth & 1 == 0 {
                visitor.visit_i32_const(0)
            } else {
                visitor.visit_i64_const(0)
            };
            pushed.expect("a constant is always valid");
        }
        self.validator
    }

    /// The validator, for anything but its operands.
    #[inline(always)]
    pub fn context(&self) -> &Validator<'r> {
        self.validator
    }
}
