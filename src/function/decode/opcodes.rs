//! Sorts the opcodes that the inner loop takes. Those of one group have the same type, and validate alike.

use crate::function::ir::Op;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Group {
    Get,
    Set,
    Tee,
    I32Const,
    I64Const,
    I32Load,
    I64Load,
    I32Store,
    I64Store,
    I32Unary,
    I32Binary,
    I64Test,
    I64Comparison,
    I64Binary,
    Cast,
    Drop,
    GlobalGet,
    GlobalSet,
    Call,
    Block,
    Loop,
    If,
    BrIf,
    End,
    Other,
}

#[derive(Clone, Copy)]
pub struct Opcode {
    pub group: Group,
    /// It means nothing in [`Group::Other`].
    pub op: Op,
}

const FIRST_LOAD: u8 = 0x28;
const FIRST_NUMERIC: u8 = 0x45;

impl Opcode {
    /// The logarithm of the bytes that a load or a store moves.
    #[inline]
    pub fn natural_alignment(opcode: u8) -> u8 {
        [2, 3, 2, 3, 0, 0, 1, 1, 0, 0, 1, 1, 2, 2, 2, 3, 2, 3, 0, 1, 0, 1, 2]
            [usize::from(opcode - FIRST_LOAD)]
    }

    const fn of(opcode: u8) -> Self {
        // wasmparser lists these two rows of operators in the order of their opcodes.
        let in_row = match opcode {
            FIRST_LOAD..=0x3e => Op::I32Load.plus(opcode - FIRST_LOAD),
            FIRST_NUMERIC..=0xad => Op::I32Eqz.plus(opcode - FIRST_NUMERIC),
            _ => Op::Nop,
        };
        let (group, op) = match opcode {
            0x02 => (Group::Block, Op::Block),
            0x03 => (Group::Loop, Op::Loop),
            0x04 => (Group::If, Op::If),
            0x0b => (Group::End, Op::End),
            0x0d => (Group::BrIf, Op::BrIf),
            0x10 => (Group::Call, Op::Call),
            0x1a => (Group::Drop, Op::Drop),
            0x20 => (Group::Get, Op::LocalGet),
            0x21 => (Group::Set, Op::LocalSet),
            0x22 => (Group::Tee, Op::LocalTee),
            0x23 => (Group::GlobalGet, Op::GlobalGet),
            0x24 => (Group::GlobalSet, Op::GlobalSet),
            0x28 | 0x2c..=0x2f => (Group::I32Load, in_row),
            0x29 | 0x30..=0x35 => (Group::I64Load, in_row),
            0x36 | 0x3a | 0x3b => (Group::I32Store, in_row),
            0x37 | 0x3c..=0x3e => (Group::I64Store, in_row),
            0x41 => (Group::I32Const, Op::I32Const),
            0x42 => (Group::I64Const, Op::I64Const),
            0x45 | 0x67..=0x69 => (Group::I32Unary, in_row),
            // Divisions can trap, and are left out.
            0x46..=0x4f | 0x6a..=0x6c | 0x71..=0x78 => (Group::I32Binary, in_row),
            0x50 => (Group::I64Test, in_row),
            0x51..=0x5a => (Group::I64Comparison, in_row),
            0x7c..=0x7e | 0x83..=0x8a => (Group::I64Binary, in_row),
            0xa7 | 0xac | 0xad => (Group::Cast, in_row),
            _ => (Group::Other, Op::Nop),
        };
        Self { group, op }
    }
}

pub static OPCODES: [Opcode; 256] = {
    let (mut all, mut opcode) = ([Opcode::of(0); 256], 0);
    while opcode < all.len() {
        all[opcode] = Opcode::of(opcode as u8);
        opcode += 1;
    }
    all
};

#[cfg(test)]
mod tests {
    use super::*;
    use crate::function::ir::{Effect, OP_INFO};
    use wasmparser::{BinaryReader, OperatorsReader};

    #[test]
    fn each_opcode_is_what_wasmparser_reads() {
        for (opcode, &Opcode { group, op }) in
            (0..=u8::MAX).zip(&OPCODES).filter(|(_, it)| it.group != Group::Other)
        {
            let read = OperatorsReader::new(BinaryReader::new(&[opcode, 0, 0], 0))
                .read()
                .map(|it| format!("{it:?}"));
            let read = read.unwrap();
            assert_eq!(read.split(' ').next(), Some(op.name()));
            let (ty, effect, pops) = match group {
                Group::I32Load => ("I32", Effect::Load, 1),
                Group::I64Load => ("I64", Effect::Load, 1),
                Group::I32Store => ("I32", Effect::Ordered, 2),
                Group::I64Store => ("I64", Effect::Ordered, 2),
                Group::I32Unary => ("I32", Effect::Pure, 1),
                Group::I32Binary => ("I32", Effect::Pure, 2),
                Group::I64Test => ("I64", Effect::Pure, 1),
                Group::I64Comparison | Group::I64Binary => ("I64", Effect::Pure, 2),
                _ => continue,
            };
            let info = &OP_INFO[op as usize];
            assert_eq!((&op.name()[..3], info.effect, info.arity.unwrap().0), (ty, effect, pops), "{read}");
            if effect == Effect::Pure {
                assert_eq!(
                    info.exact_result == Some(wasmparser::ValType::I64),
                    group == Group::I64Binary,
                    "{read}"
                );
            } else {
                assert!(
                    read.contains(&format!("max_align: {}", Opcode::natural_alignment(opcode))),
                    "{read}"
                );
            }
        }
    }
}
