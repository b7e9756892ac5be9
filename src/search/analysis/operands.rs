//! What the search knows of operators: how many operands they take, and which take two in either order.

use std::ops::RangeInclusive;
use wasmparser::{
    BlockType, ContType, FrameKind, FuncType, ModuleArity, Operator, RefType, SubType, ValidatorResources,
    WasmModuleResources,
};

/// The opcode that gives the same result with the two operands exchanged. Floats have none, as the
/// order of their operands can decide the bits of a NaN.
pub fn mirrored(opcode: u8) -> Option<u8> {
    match opcode {
        // lt and le of i32, then of i64. Each is two before its gt or ge.
        0x48 | 0x49 | 0x4c | 0x4d | 0x53 | 0x54 | 0x57 | 0x58 => Some(opcode + 2),
        0x4a | 0x4b | 0x4e | 0x4f | 0x55 | 0x56 | 0x59 | 0x5a => Some(opcode - 2),
        // eq, ne, add, mul, and, or and xor of i32, then of i64.
        0x46 | 0x47 | 0x6a | 0x6c | 0x71..=0x73 | 0x51 | 0x52 | 0x7c | 0x7e | 0x83..=0x85 => Some(opcode),
        _ => None,
    }
}

/// What an operator that may be part of a tree does.
#[derive(Clone, Copy)]
pub struct Signature {
    pub operands: u8,
    pub has_result: bool,
    /// It may trap, or it uses a global or a memory.
    pub has_effect: bool,
}

impl Signature {
    #[inline]
    pub fn of(opcode: u8) -> Option<Self> {
        let (operands, has_result, has_effect) = match opcode {
            // drop and local.set; local.get and constants; select.
            0x1a | 0x21 => (1, false, false),
            0x20 | 0x41..=0x44 => (0, true, false),
            0x1b => (3, true, false),
            // global.get; global.set; loads and truncations; stores; divisions and remainders.
            0x23 => (0, true, true),
            0x24 => (1, false, true),
            0x28..=0x35 | 0xa8..=0xab | 0xae..=0xb1 => (1, true, true),
            0x36..=0x3e => (2, false, true),
            0x6d..=0x70 | 0x7f..=0x82 => (2, true, true),
            // local.tee, the other unary operators and the conversions; the other binary operators.
            0x22 | 0x45 | 0x50 | 0x67..=0x69 | 0x79..=0x7b | 0x8b..=0x91 | 0x99..=0x9f => (1, true, false),
            0xa7..=0xc4 => (1, true, false),
            0x46..=0xa6 => (2, true, false),
            _ => return None,
        };
        Some(Self { operands, has_result, has_effect })
    }
}

/// Whether the results come from a call, or from a memory, table or object. Any other result counts as computed
/// from its operands, since an interpreter may fold the operator away and give an operand as the result.
pub fn has_fresh_results(operator: &Operator<'_>, opcode: u8) -> bool {
    use Operator::*;
    const LOADS: RangeInclusive<u8> = 0x28..=0x35;
    LOADS.contains(&opcode)
        || matches!(operator, Call { .. } | CallIndirect { .. } | CallRef { .. } | TableGet { .. })
        || matches!(operator, StructGet { .. } | StructGetS { .. } | StructGetU { .. })
        || matches!(operator, ArrayGet { .. } | ArrayGetS { .. } | ArrayGetU { .. })
}

/// Gives the arity of every operator that neither names a label nor handles a continuation.
pub struct Arities<'a>(pub &'a ValidatorResources);

impl ModuleArity for Arities<'_> {
    fn sub_type_at(&self, index: u32) -> Option<&SubType> {
        self.0.sub_type_at(index)
    }

    fn tag_type_arity(&self, index: u32) -> Option<(u32, u32)> {
        self.0.tag_at(index).map(|tag| (tag.params().len() as u32, tag.results().len() as u32))
    }

    fn type_index_of_function(&self, index: u32) -> Option<u32> {
        self.0.type_index_of_function(index)
    }

    fn func_type_of_cont_type(&self, _: &ContType) -> Option<&FuncType> {
        None
    }

    fn sub_type_of_ref_type(&self, _: &RefType) -> Option<&SubType> {
        None
    }

    fn control_stack_height(&self) -> u32 {
        0
    }

    fn label_block(&self, _: u32) -> Option<(BlockType, FrameKind)> {
        None
    }
}
