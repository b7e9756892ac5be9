//! The operators after the prefixes 0xfb (GC), 0xfc (bulk and numeric), 0xfd (SIMD) and 0xfe (atomic).

use super::{Arity, Class, Decoder, Instruction, Reader, Test, unless_shared};
use wasmparser::{
    BinaryReader, BlockType, CompositeInnerType, ContType, FrameKind, FuncType, ModuleArity, OperatorsReader,
    RefType, SubType, WasmModuleResources,
};

/// No known operator has a larger opcode after its prefix.
const MINOR_LIMIT: usize = 276;
/// Those of `v128.const`. No other operator needs more when its immediates are zero.
const MOST_IMMEDIATE_BYTES: usize = 16;

impl Decoder<'_> {
    pub(super) fn read_gc(&mut self, reader: &mut Reader<'_>) -> Option<Instruction> {
        let minor = reader.u32();
        let immediates = match minor {
            0 | 1 | 6 | 7 | 11..=14 | 16 => [reader.u32().into(), 0],
            2..=5 | 8..=10 | 17..=19 => [reader.u32().into(), reader.u32().into()],
            20..=23 => [reader.heap_type(), 0],
            24 | 25 => {
                let (flags, depth) = (reader.byte(), reader.u32());
                let immediates = [reader.heap_type(), reader.heap_type(), flags.into(), 0];
                let test = Test { carries_it: true, keeps_it: true };
                return Some(Instruction::BrIf(depth, self.operator(0xfb, minor, immediates), test));
            }
            15 | 26..=30 => [0, 0],
            _ => return None,
        };
        let ty = || self.resources.sub_type_at(immediates[0] as u32).map(|ty| &ty.composite_type);
        let (class, arity) = match minor {
            0 => match &ty()?.inner {
                CompositeInnerType::Struct(ty) => (Class::Write, (ty.fields.len() as u32, 1)),
                _ => return None,
            },
            1 => (Class::Write, (0, 1)),
            2..=4 => (unless_shared(ty()?.shared, Class::Trapping), (1, 1)),
            5 => (Class::Write, (2, 0)),
            6 | 9 | 10 => (Class::Write, (2, 1)),
            7 => (Class::Write, (1, 1)),
            8 => (Class::Write, (immediates[1] as u32, 1)),
            11..=13 => (unless_shared(ty()?.shared, Class::Trapping), (2, 1)),
            14 => (Class::Write, (3, 0)),
            16 | 18 | 19 => (Class::Write, (4, 0)),
            17 => (Class::Write, (5, 0)),
            15 | 29 | 30 => (Class::Trapping, (1, 1)),
            22 | 23 => (Class::Trapping, (1, 1)),
            _ => (Class::Pure, (1, 1)),
        };
        let operator = self.operator(0xfb, minor, [immediates[0], immediates[1], 0, 0]);
        Some(Instruction::Operation(class, operator, arity))
    }

    pub(super) fn read_prefixed(&mut self, reader: &mut Reader<'_>, prefix: u8) -> Option<Instruction> {
        let minor = reader.u32();
        let arity = self.fixed_arity(prefix, minor)?;
        let (class, [first, second]) = match (prefix, minor) {
            (0xfc, 0..=7 | 19..=22) => (Class::Pure, [0, 0]),
            (0xfc, 8 | 10 | 12 | 14) => (Class::Write, [reader.u32().into(), reader.u32().into()]),
            (0xfc, 9 | 11 | 13 | 15 | 17) => (Class::Write, [reader.u32().into(), 0]),
            (0xfc, 16) => {
                let table = reader.u32();
                (unless_shared(self.resources.table_at(table)?.shared, Class::Size), [table.into(), 0])
            }
            (0xfd, 0..=10 | 84..=87 | 92 | 93) => return self.access(reader, prefix, minor, true, arity),
            (0xfd, 11 | 88..=91) | (0xfe, 0..=2 | 0x10..=0x4e) => {
                return self.access(reader, prefix, minor, false, arity);
            }
            (0xfd, 12 | 13) => match [reader.fixed(8), reader.fixed(8)] {
                [0, 0] if minor == 12 => return Some(Instruction::Constant(0)),
                halves => (Class::Pure, halves),
            },
            (0xfd, 21..=34) => (Class::Pure, [reader.byte().into(), 0]),
            (0xfd, 94 | 95 | 103..=106 | 116 | 117 | 122 | 148 | 227..=233 | 239..=245 | 256..=275) => {
                (Class::Nondeterministic, [0, 0])
            }
            (0xfd, ..=255) => (Class::Pure, [0, 0]),
            (0xfe, 3) => (Class::Write, [reader.byte().into(), 0]),
            _ => return None,
        };
        Some(Instruction::Operation(class, self.operator(prefix, minor, [first, second, 0, 0]), arity))
    }

    /// Asks wasmparser, once for each opcode. None if the arity depends on the module.
    ///
    /// The answer is kept for later functions, so it is asked with zeros for immediates and not with those
    /// of a body: an access to an array has the opcode of an access to memory, and one more operand.
    #[inline]
    fn fixed_arity(&mut self, prefix: u8, minor: u32) -> Option<Arity> {
        if minor as usize >= MINOR_LIMIT {
            return None;
        }
        self.tables.arities.resize(3 * MINOR_LIMIT, None);
        let known = &mut self.tables.arities[usize::from(prefix - 0xfc) * MINOR_LIMIT + minor as usize];
        if known.is_none() {
            let mut bytes = [0; 3 + MOST_IMMEDIATE_BYTES];
            bytes[..3].copy_from_slice(&[prefix, minor as u8 | 0x80, (minor >> 7) as u8]);
            *known =
                OperatorsReader::new(BinaryReader::new(&bytes, 0)).read().ok()?.operator_arity(&NoModule);
        }
        *known
    }
}

struct NoModule;

impl ModuleArity for NoModule {
    fn sub_type_at(&self, _: u32) -> Option<&SubType> {
        None
    }
    fn tag_type_arity(&self, _: u32) -> Option<Arity> {
        None
    }
    fn type_index_of_function(&self, _: u32) -> Option<u32> {
        None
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
