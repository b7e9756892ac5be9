//! Takes the commonest instructions straight from their bytes, with one jump for each.
//!
//! It takes only encodings that are sure to be well-formed, and leaves all else to wasmparser's reader. wasmparser
//! validates both kinds. Operators of one type validate alike, as do all constants and offsets that fit.

use super::Decoder;
use super::classify::{Decoded, kind_of};
use super::pending::{I32, I64, Integers, NONE, PendingIntegers};
use super::visitor::{Before, Context, Validator, Visited, Visitor};
use crate::common::index::{BodyOffset, LocalIndex};
use crate::function::interface::Refusal;
use crate::function::ir::binary::{END, NO_RESULTS};
use crate::function::ir::{Body, Dropped, Inst, Kind, Op};
use wasmparser::{BlockType, MemArg, MemArgTarget, VisitOperator};

/// Operators that are read and validated in the same way.
#[derive(Clone, Copy)]
enum Group {
    LocalGet,
    LocalSet,
    LocalTee,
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
    F32Binary,
    F64Binary,
    Wrap,
    Extend,
    Select,
    Drop,
    GlobalGet,
    GlobalSet,
    Call,
    Block,
    Loop,
    If,
    BrIf,
    Br,
    End,
    Rare,
}

#[derive(Clone, Copy)]
struct Opcode {
    group: Group,
    /// The logarithm of the width of a load or a store.
    max_align: u8,
    op: Op,
}

impl Opcode {
    const fn of(opcode: u8) -> Self {
        let op = match Op::numeric_or_memory(opcode) {
            Some(op) => op,
            None => Op::Nop,
        };
        let (group, max_align) = match op {
            Op::I32Load8S | Op::I32Load8U => (Group::I32Load, 0),
            Op::I32Load16S | Op::I32Load16U => (Group::I32Load, 1),
            Op::I32Load => (Group::I32Load, 2),
            Op::I64Load8S | Op::I64Load8U => (Group::I64Load, 0),
            Op::I64Load16S | Op::I64Load16U => (Group::I64Load, 1),
            Op::I64Load32S | Op::I64Load32U => (Group::I64Load, 2),
            Op::I64Load => (Group::I64Load, 3),
            Op::I32Store8 => (Group::I32Store, 0),
            Op::I32Store16 => (Group::I32Store, 1),
            Op::I32Store => (Group::I32Store, 2),
            Op::I64Store8 => (Group::I64Store, 0),
            Op::I64Store16 => (Group::I64Store, 1),
            Op::I64Store32 => (Group::I64Store, 2),
            Op::I64Store => (Group::I64Store, 3),
            _ => (Self::group_without_memory(opcode), 0),
        };
        Self { group, max_align, op }
    }

    const fn group_without_memory(opcode: u8) -> Group {
        match opcode {
            0x02 => Group::Block,
            0x03 => Group::Loop,
            0x04 => Group::If,
            0x0b => Group::End,
            0x0c => Group::Br,
            0x0d => Group::BrIf,
            0x10 => Group::Call,
            0x1a => Group::Drop,
            0x1b => Group::Select,
            0x20 => Group::LocalGet,
            0x21 => Group::LocalSet,
            0x22 => Group::LocalTee,
            0x23 => Group::GlobalGet,
            0x24 => Group::GlobalSet,
            0x41 => Group::I32Const,
            0x42 => Group::I64Const,
            0x45 | 0xc0 | 0xc1 => Group::I32Unary,
            0x46..=0x4f | 0x6a..=0x6c | 0x71..=0x78 => Group::I32Binary,
            0x50 => Group::I64Test,
            0x51..=0x5a => Group::I64Comparison,
            0x7c..=0x7e | 0x83..=0x8a => Group::I64Binary,
            0x92..=0x98 => Group::F32Binary,
            0xa0..=0xa6 => Group::F64Binary,
            0xa7 => Group::Wrap,
            0xac | 0xad => Group::Extend,
            _ => Group::Rare,
        }
    }
}

static OPCODES: [Opcode; 256] = {
    let (mut table, mut opcode) = ([Opcode::of(0); 256], 0);
    while opcode < u8::MAX {
        opcode += 1;
        table[opcode as usize] = Opcode::of(opcode);
    }
    table
};

/// A LEB of at most 28 bits, in two to five bytes.
#[derive(Clone, Copy)]
struct Leb {
    /// Its bytes, the first lowest.
    bytes: u64,
    len: usize,
}

impl Leb {
    #[inline(always)]
    fn at_start_of(window: u64) -> Option<Self> {
        let last_bytes = !window & 0x80_8080_8080;
        let bytes = window & (last_bytes ^ last_bytes.wrapping_sub(1));
        // Without a last byte, the fifth is continued.
        (bytes >> 32 == 0).then_some(Self { bytes, len: last_bytes.trailing_zeros() as usize / 8 + 1 })
    }

    #[inline(always)]
    fn value(self) -> u32 {
        let group = |rank: u32| (self.bytes >> rank) as u32 & (0x7f << (7 * rank));
        group(0) | group(1) | group(2) | group(3)
    }

    /// Its last byte, above the one before.
    #[inline(always)]
    fn ending(self) -> u16 {
        (self.bytes >> (8 * (self.len - 2))) as u16
    }

    #[inline(always)]
    fn is_padded_unsigned(self) -> bool {
        self.ending() >> 8 == 0
    }

    /// The last byte only repeats the sign of the one before.
    #[inline(always)]
    fn is_padded_signed(self) -> bool {
        matches!(self.ending() & 0xff40, 0 | 0x7f40)
    }
}

impl Visitor<'_, '_> {
    /// Takes instructions from `at` on, and returns the offset of the first that it leaves. The code must be
    /// reachable there, and the validator must know its locals.
    pub fn take_common(&mut self, at: usize) -> Result<usize, Refusal> {
        take(self.decoder, self.body, &mut self.validator, &self.context, at)
    }
}

#[inline(never)]
fn take(
    decoder: &mut Decoder,
    body: &mut Body,
    validator: &mut Validator<'_>,
    context: &Context<'_>,
    mut at: usize,
) -> Result<usize, Refusal> {
    let mut stack = PendingIntegers::new(validator);
    loop {
        let window = body.code.window(at);
        let (Opcode { group, max_align, op }, immediates) = (OPCODES[usize::from(window as u8)], window >> 8);
        let offset = BodyOffset(at as u32);

        macro_rules! validate {
            ($is_validated:expr, $visit:ident($($argument:expr),*)) => {
                if !$is_validated {
                    stack.flush().visitor(at as u64).$visit($($argument),*)?;
                }
            };
        }
        macro_rules! note_height {
            () => {
                body.code.note_height(stack.height())
            };
        }
        // Gives its number, the length of the instruction that it ends, and that length without padding.
        macro_rules! leb {
            ($op:expr, $start:literal, $is_padded:ident) => {
                match window >> (8 * $start) {
                    bytes if bytes & 0x80 == 0 => (u32::from(bytes as u8), $start + 1, $start + 1),
                    bytes => {
                        let Some(leb) = Leb::at_start_of(bytes) else { break };
                        let (index, len) = (leb.value(), $start + leb.len);
                        let shortest = match leb.$is_padded() {
                            true => decoder.shorten(body, Visited { op: $op, index }, offset, len),
                            false => len,
                        };
                        (index, len, shortest as u8)
                    }
                }
            };
        }
        macro_rules! access {
            ($op:ident, $visit:ident, |$ty:ident| $pops:expr => $pushes:expr) => {{
                let (index, len, shortest) = leb!(Op::$op, 1, is_padded_unsigned);
                let local = decoder.local(body, LocalIndex(index));
                validate!(
                    local
                        .and_then(|local| local.is_i64)
                        .map(Integers::one)
                        .is_some_and(|$ty| stack.apply($pops, $pushes)),
                    $visit(index)
                );
                decoder.long_accesses += u32::from(shortest > 2);
                let local = local.expect("the validator knows it");
                decoder.access(body, Inst::decoded(Op::$op, offset, shortest), local);
                len
            }};
        }
        macro_rules! append {
            ($kind:ident, $op:expr, $arity:expr, $len:expr) => {{
                debug_assert_eq!(
                    $op.arity().map(|(pops, pushes)| (pops.into(), pushes.into())),
                    Some($arity)
                );
                debug_assert_eq!(kind_of($op.info().effect, || false, || false), Some(Kind::$kind));
                let inst = Inst { start: offset.0, len: $len, ..Inst::new(Kind::$kind, $op, $arity, offset) };
                decoder.structure.push(body, inst);
            }};
        }
        macro_rules! constant {
            ($op:ident, $visit:ident, $ty:ident) => {{
                let (_, len, shortest) = leb!(Op::$op, 1, is_padded_signed);
                validate!(stack.apply(NONE, $ty), $visit(0));
                append!(Const, Op::$op, (0, 1), shortest);
                note_height!();
                len
            }};
        }
        macro_rules! memory_access {
            ($kind:ident, $visit:ident, $pops:expr => $pushes:expr) => {{
                // A larger number is invalid, or says that other immediates follow.
                let (align, target) = (immediates as u8, MemArgTarget::Memory(0));
                if align > max_align {
                    break;
                }
                let (_, len, shortest) = leb!(op, 2, is_padded_unsigned);
                validate!(
                    context.has_i32_addresses && stack.apply($pops, $pushes),
                    $visit(MemArg { align, max_align, offset: 0, target, ordering: None })
                );
                append!($kind, op, ($pops.count(), $pushes.count()), shortest);
                len
            }};
        }
        macro_rules! pure {
            ($op:expr, $visit:ident, $pops:expr => $pushes:expr) => {{
                validate!(stack.apply($pops, $pushes), $visit());
                append!(Pure, $op, ($pops.count(), 1), 1);
                1
            }};
        }
        macro_rules! float_binary {
            ($visit:ident) => {{
                validate!(false, $visit());
                append!(Pure, op, (2, 1), 1);
                1
            }};
        }
        macro_rules! cast {
            ($visit:ident, $from:ident => $to:ident) => {{
                body.code.casts.push(body.code.insts.next_key());
                pure!(op, $visit, $from => $to)
            }};
        }
        // The operator is a constant, so that only its own part of `add_special` is left. Of these operators only
        // the opener of a frame is read again, for its type.
        macro_rules! special {
            ($op:ident, $index:expr, $len:expr, $before:expr) => {{
                let inst = Inst::decoded(Op::$op, offset, $len);
                let decoded =
                    Decoded { inst, index: $index, bytes: &[0, NO_RESULTS], before: $before, context };
                decoder.add_special(body, stack.context(), decoded)?;
            }};
        }
        macro_rules! indexed {
            ($op:ident, $visit:ident, |$index:ident| $is_validated:expr) => {{
                let ($index, len, shortest) = leb!(Op::$op, 1, is_padded_unsigned);
                let before = Before { height: stack.height(), dropped: Dropped::Number };
                validate!($is_validated, $visit($index));
                special!($op, $index, shortest, before);
                len
            }};
        }
        macro_rules! frame {
            ($op:ident, $visit:ident) => {{
                if immediates as u8 != NO_RESULTS {
                    break;
                }
                validate!(false, $visit(BlockType::Empty));
                special!($op, 0, 2, Before::NOTHING);
                2
            }};
        }

        at += match group {
            Group::LocalGet => {
                let len = access!(LocalGet, visit_local_get, |ty| NONE => ty);
                note_height!();
                len
            }
            Group::LocalSet => access!(LocalSet, visit_local_set, |ty| ty => NONE),
            Group::LocalTee => access!(LocalTee, visit_local_tee, |ty| ty => ty),
            Group::I32Const => constant!(I32Const, visit_i32_const, I32),
            Group::I64Const => constant!(I64Const, visit_i64_const, I64),
            Group::I32Load | Group::I64Load if context.has_shared_memory => break,
            Group::I32Load => memory_access!(Load, visit_i32_load, I32 => I32),
            Group::I64Load => memory_access!(Load, visit_i64_load, I32 => I64),
            Group::I32Store => memory_access!(Ordered, visit_i32_store, I32.and(I32) => NONE),
            Group::I64Store => memory_access!(Ordered, visit_i64_store, I32.and(I64) => NONE),
            Group::I32Unary => pure!(op, visit_i32_eqz, I32 => I32),
            Group::I32Binary => pure!(op, visit_i32_add, I32.and(I32) => I32),
            Group::I64Test => pure!(op, visit_i64_eqz, I64 => I32),
            Group::I64Comparison => pure!(op, visit_i64_eq, I64.and(I64) => I32),
            Group::I64Binary => pure!(op, visit_i64_add, I64.and(I64) => I64),
            Group::F32Binary => float_binary!(visit_f32_add),
            Group::F64Binary => float_binary!(visit_f64_add),
            Group::Select => pure!(Op::Select, visit_select, I32.and(I32).and(I32) => I32),
            Group::Wrap => cast!(visit_i32_wrap_i64, I64 => I32),
            Group::Extend => cast!(visit_i64_extend_i32_u, I32 => I64),
            Group::Drop => {
                let before = Before::of(Op::Drop, stack.flush());
                validate!(false, visit_drop());
                special!(Drop, 0, 1, before);
                1
            }
            Group::GlobalGet => {
                let len = indexed!(GlobalGet, visit_global_get, |global| !context.is_shared
                    && stack.get_global(global));
                note_height!();
                len
            }
            Group::GlobalSet => {
                indexed!(GlobalSet, visit_global_set, |global| !context.is_shared && stack.set_global(global))
            }
            Group::Call => {
                let len = indexed!(Call, visit_call, |callee| !context.is_shared
                    && stack.call(callee, context.signatures));
                note_height!();
                len
            }
            Group::BrIf => indexed!(BrIf, visit_br_if, |depth| stack.branch_if(depth)),
            Group::Block => frame!(Block, visit_block),
            Group::Loop => frame!(Loop, visit_loop),
            Group::If => frame!(If, visit_if),
            Group::Br => {
                at += indexed!(Br, visit_br, |depth| false);
                // What follows is unreachable, and only an `end` can be taken there.
                if body.code.window(at) as u8 != END {
                    break;
                }
                0
            }
            Group::End => {
                validate!(false, visit_end());
                special!(End, 0, 1, Before::NOTHING);
                note_height!();
                if !decoder.structure.is_in_reachable_frame() {
                    return Ok(at + 1);
                }
                1
            }
            Group::Rare => break,
        };
    }
    stack.flush();
    Ok(at)
}
