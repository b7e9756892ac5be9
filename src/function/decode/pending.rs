//! Keeps from the validator the i32s that are pushed and popped again with nothing else in between.
//!
//! ```text
//! local.get 0  i32.const 8  i32.add  i32.load  local.set 1        the validator sees none of these
//! ```
//!
//! The operand stack is the validator's with `count` i32s on top. An operator that only takes some of those, and gives
//! only i32s, changes just that count. Before any other, they are pushed.

use super::visitor::Validator;
use wasmparser::{BlockType, FuncType, ValType, VisitOperator, WasmModuleResources};

pub struct PendingI32s<'v, 'r> {
    validator: &'v mut Validator<'r>,
    count: u32,
}

impl<'v, 'r> PendingI32s<'v, 'r> {
    pub fn new(validator: &'v mut Validator<'r>) -> Self {
        Self { validator, count: 0 }
    }

    /// Validates an operator from `pops` i32s to `pushes` i32s, if that many are pending.
    #[inline(always)]
    pub fn apply(&mut self, pops: u32, pushes: u32) -> bool {
        self.count.checked_sub(pops).map(|rest| self.count = rest + pushes).is_some()
    }

    /// The same for a call by a function that is not shared.
    #[inline(always)]
    pub fn call(&mut self, function: u32, signatures: &[Option<FuncType>]) -> bool {
        let ty = self.validator.resources().type_index_of_function(function);
        let Some(Some(callee)) = ty.and_then(|ty| signatures.get(ty as usize)) else { return false };
        let are_i32 = |types: &[ValType]| types.iter().all(|ty| matches!(ty, ValType::I32));
        are_i32(callee.params())
            && are_i32(callee.results())
            && self.apply(callee.params().len() as u32, callee.results().len() as u32)
    }

    /// The same for a `br_if`, if its label takes nothing.
    #[inline(always)]
    pub fn branch_if(&mut self, depth: u32) -> bool {
        let label = self.validator.get_control_frame(depth as usize);
        label.is_some_and(|label| matches!(label.block_type, BlockType::Empty)) && self.apply(1, 0)
    }

    #[inline(always)]
    pub fn height(&self) -> u32 {
        self.validator.operand_stack_height() + self.count
    }

    /// The validator, with the whole stack.
    #[inline(always)]
    pub fn flush(&mut self) -> &mut Validator<'r> {
        for _ in 0..std::mem::take(&mut self.count) {
            self.validator.visitor(0).visit_i32_const(0).expect("a constant is always valid");
        }
        self.validator
    }

    /// The validator, for anything but its operands.
    #[inline(always)]
    pub fn context(&self) -> &Validator<'r> {
        self.validator
    }
}
