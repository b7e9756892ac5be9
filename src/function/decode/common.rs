//! The decoder's inner loop, which reads the commonest instructions straight from their bytes.
//!
//! It takes reachable code of an ordinary function, and only encodings that are sure to be well-formed. All
//! else goes the general way. The validator still sees every instruction.

use super::classify::{Decoded, add_simple};
use super::opcodes::{Group, OPCODES, Opcode};
use super::structure::Opening;
use super::visitor::Validator;
use super::{Decoder, Shortened};
use crate::common::index::{BodyOffset, LocalIndex};
use crate::function::interface::{Function, Refusal};
use crate::function::ir::{Body, Dropped, FrameKind, Inst, Kind, Op, Trap, binary};
use wasm_encoder::Encode;
use wasmparser::{BlockType, MemArg, MemArgTarget, VisitOperator, WasmModuleResources};

/// A LEB of up to five bytes.
#[derive(Clone, Copy)]
struct Leb {
    bits: u64,
    len: usize,
}

impl Leb {
    #[inline(always)]
    fn read(bytes: &[u8], at: usize) -> Option<Self> {
        let mut bits = 0;
        for len in 1..=5 {
            let byte = *bytes.get(at + len - 1)?;
            bits |= u64::from(byte & 0x7f) << (7 * (len - 1));
            if byte < 0x80 {
                return Some(Self { bits, len });
            }
        }
        None
    }

    #[inline(always)]
    fn unsigned(self) -> Option<u32> {
        self.bits.try_into().ok()
    }

    #[inline(always)]
    fn signed(self) -> i64 {
        let unused = 64 - 7 * self.len;
        (self.bits << unused) as i64 >> unused
    }

    #[inline(always)]
    fn is_padded(self) -> bool {
        self.len > 1 && self.bits >> (7 * (self.len - 1)) == 0
    }

    #[inline(always)]
    fn is_padded_if_signed(self) -> bool {
        self.len > 1 && matches!(self.signed() >> (7 * (self.len - 1) - 1), 0 | -1)
    }
}

impl Decoder {
    /// Reads from `at` on, and returns the offset of the first instruction that it leaves.
    #[inline(never)]
    pub(super) fn read_common(
        &mut self,
        function: Function<'_>,
        mut at: usize,
        validator: &mut Validator<'_>,
        body: &mut Body,
    ) -> Result<usize, Refusal> {
        let bytes = function.body;
        while let Some(&opcode) = bytes.get(at) {
            let Opcode { group, op } = OPCODES[usize::from(opcode)];
            let offset = BodyOffset(at as u32);
            let inst = |kind, op, arity, len: usize| Inst {
                start: offset.0,
                len: len as u8,
                ..Inst::new(kind, op, arity, offset)
            };
            macro_rules! validate {
                ($visit:ident $(, $immediate:expr)?) => {
                    validator.visitor(at as u64).$visit($($immediate)?)?
                };
            }
            // The index at `at + $skip`, the instruction's length, and its length once it is shortened.
            macro_rules! index {
                ($skip:literal) => {{
                    let Some(leb) = Leb::read(bytes, at + $skip) else { break };
                    let Some(index) = leb.unsigned() else { break };
                    let len = $skip + leb.len;
                    (
                        index,
                        len,
                        if leb.is_padded() { self.shorten(body, at, $skip, len, index) } else { len },
                    )
                }};
            }
            macro_rules! access {
                ($visit:ident, $op:ident, $arity:expr) => {{
                    let (index, len, short_len) = index!(1);
                    validate!($visit, index);
                    self.access(body, inst(Kind::Pure, Op::$op, $arity, short_len), LocalIndex(index));
                    len
                }};
            }
            macro_rules! constant {
                ($visit:ident, $op:ident, $ty:ty) => {{
                    let Some(leb) = Leb::read(bytes, at + 1) else { break };
                    let Some(value) = <$ty>::try_from(leb.signed()).ok() else { break };
                    validate!($visit, value);
                    let len = 1 + leb.len;
                    let short_len =
                        if leb.is_padded_if_signed() { self.shorten(body, at, 1, len, value) } else { len };
                    self.structure.push(body, inst(Kind::Const, Op::$op, (0, 1), short_len));
                    len
                }};
            }
            macro_rules! memory {
                ($visit:ident, $kind:expr, $arity:expr) => {{
                    // Any bit above the alignment says that other immediates follow.
                    let Some(&align @ 0..0x10) = bytes.get(at + 1) else { break };
                    let (address, len, short_len) = index!(2);
                    let (max_align, target) = (Opcode::natural_alignment(opcode), MemArgTarget::Memory(0));
                    validate!(
                        $visit,
                        MemArg { align, max_align, offset: address.into(), target, ordering: None }
                    );
                    self.structure.push(body, inst($kind, op, $arity, short_len));
                    len
                }};
            }
            macro_rules! pure {
                ($visit:ident, $pops:literal) => {{
                    validate!($visit);
                    self.structure.push(body, inst(Kind::Pure, op, ($pops, 1), 1));
                    1
                }};
            }
            macro_rules! open {
                ($visit:ident, $kind:ident) => {{
                    let Some(&binary::NO_RESULTS) = bytes.get(at + 1) else { break };
                    let (kind, ty) = (FrameKind::$kind, BlockType::Empty);
                    validate!($visit, ty);
                    let opening = Opening {
                        kind,
                        ty,
                        arity: (0, 0),
                        height: validator.operand_stack_height(),
                        catches: &[],
                    };
                    self.structure.open(body, inst(Kind::Pure, op, (0, 0), 2), opening);
                    2
                }};
            }
            macro_rules! simple {
                ($op:ident, $arity:expr, $index:expr, $len:expr, $dropped:expr) => {{
                    let inst = inst(Kind::Pure, Op::$op, $arity, $len);
                    let decoded = Decoded { inst, index: $index, bytes: &[], height: 0, dropped: $dropped };
                    add_simple(&mut self.structure, body, validator, decoded)?
                }};
            }
            const LOAD: Kind = Kind::Read(Trap::OutOfBounds);
            at += match group {
                Group::Get => access!(visit_local_get, LocalGet, (0, 1)),
                Group::Set => access!(visit_local_set, LocalSet, (1, 0)),
                Group::Tee => access!(visit_local_tee, LocalTee, (1, 1)),
                Group::I32Const => constant!(visit_i32_const, I32Const, i32),
                Group::I64Const => constant!(visit_i64_const, I64Const, i64),
                Group::I32Load => memory!(visit_i32_load, LOAD, (1, 1)),
                Group::I64Load => memory!(visit_i64_load, LOAD, (1, 1)),
                Group::I32Store => memory!(visit_i32_store, Kind::Ordered, (2, 0)),
                Group::I64Store => memory!(visit_i64_store, Kind::Ordered, (2, 0)),
                Group::I32Unary => pure!(visit_i32_eqz, 1),
                Group::I32Binary => pure!(visit_i32_add, 2),
                Group::I64Test => pure!(visit_i64_eqz, 1),
                Group::I64Comparison => pure!(visit_i64_eq, 2),
                Group::I64Binary => pure!(visit_i64_add, 2),
                Group::Cast => {
                    body.code.casts.push(body.code.insts.next_key());
                    if op == Op::I32WrapI64 {
                        pure!(visit_i32_wrap_i64, 1)
                    } else {
                        pure!(visit_i64_extend_i32_u, 1)
                    }
                }
                Group::Drop => {
                    let dropped =
                        validator.get_operand_type(0).flatten().map_or(Dropped::Number, Dropped::from);
                    validate!(visit_drop);
                    simple!(Drop, (1, 0), 0, 1, dropped);
                    1
                }
                Group::GlobalGet => {
                    let (index, len, short_len) = index!(1);
                    validate!(visit_global_get, index);
                    simple!(GlobalGet, (0, 1), index, short_len, Dropped::Number);
                    len
                }
                Group::GlobalSet => {
                    let (index, len, short_len) = index!(1);
                    validate!(visit_global_set, index);
                    simple!(GlobalSet, (1, 0), index, short_len, Dropped::Number);
                    len
                }
                Group::Call => {
                    let (index, len, short_len) = index!(1);
                    validate!(visit_call, index);
                    let ty = function.resources.type_index_of_function(index);
                    let signature = ty.and_then(|ty| function.signatures[ty as usize].as_ref());
                    let signature = signature.expect("a valid call has a function type");
                    let arity = (signature.params().len() as u16, signature.results().len() as u16);
                    simple!(Call, arity, index, short_len, Dropped::Number);
                    len
                }
                Group::Block => open!(visit_block, Block),
                Group::Loop => open!(visit_loop, Loop),
                Group::If => open!(visit_if, If),
                Group::BrIf => {
                    let (depth, len, short_len) = index!(1);
                    validate!(visit_br_if, depth);
                    let carried = body.code.frames[self.structure.frame_at(depth)].label_arity();
                    simple!(BrIf, (carried + 1, carried), depth, short_len, Dropped::Number);
                    len
                }
                Group::End if self.structure.function_depth() > 0 => {
                    validate!(visit_end);
                    self.structure.close(body, inst(Kind::Pure, Op::End, (0, 0), 1), None);
                    self.note_height(body, validator, Op::End);
                    if !self.structure.reachable {
                        return Ok(at + 1);
                    }
                    1
                }
                Group::End | Group::Other => break,
            };
            body.code.input_peak = body.code.input_peak.max(validator.operand_stack_height());
        }
        Ok(at)
    }

    /// Writes `immediate` anew, after the first `skip` of an instruction's `len` bytes. Returns the new length.
    #[inline(never)]
    fn shorten(
        &mut self,
        body: &mut Body,
        at: usize,
        skip: usize,
        len: usize,
        immediate: impl Encode,
    ) -> usize {
        self.scratch.clear();
        immediate.encode(&mut self.scratch);
        let new_len = skip + self.scratch.len();
        body.code.encoded[at + skip..at + new_len].copy_from_slice(&self.scratch);
        self.shortened.push(Shortened {
            at: BodyOffset(at as u32),
            old_len: len as u32,
            new_len: new_len as u32,
        });
        new_len
    }
}
