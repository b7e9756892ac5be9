//! The inner loop, which runs the commonest instructions straight from their bytes.
//!
//! It takes only encodings that are sure to be well-formed, and leaves all else to the decoder.

use super::groups::Group;
use super::run::Window;
use super::validate::{Access, Common, Validate};
use super::{FEW_VALUES, Machine};
use crate::decode::{Class, Decoder, FrameKind, FrameType, Test, arity_of, numeric};
use crate::model::operator::Operator;
use crate::model::value::{Casts, Context};

const EMPTY_BLOCK_TYPE: u8 = 0x40;
const EMPTY_FRAME: FrameType = FrameType { arity: (0, 0), is_identity: true };
const END: u8 = 0x0b;

/// The LEB at the low end of `bytes`, and its length. None unless it is a number below 2^31.
#[inline(always)]
fn leb(bytes: u64) -> Option<(u32, usize)> {
    let group = |place: u32| (bytes >> place) as u32 & 0x7f << (7 * place);
    if bytes & 0x80 == 0 {
        Some((group(0), 1))
    } else if bytes & 0x8000 == 0 {
        Some((group(0) | group(1), 2))
    } else if bytes & 0x80_0000 == 0 {
        Some((group(0) | group(1) | group(2), 3))
    } else if bytes & 0x8000_0000 == 0 {
        Some((group(0) | group(1) | group(2) | group(3), 4))
    } else {
        (bytes & 0xf8_0000_0000 == 0).then(|| (group(0) | group(1) | group(2) | group(3) | group(4), 5))
    }
}

#[inline(always)]
fn signed_leb(bytes: u64) -> Option<(i32, usize)> {
    if bytes & 0x80 == 0 {
        return Some((((bytes << 1) as i8 >> 1).into(), 1));
    }
    let (bits, len) = leb(bytes)?;
    let unused = 32usize.saturating_sub(7 * len);
    Some(((bits << unused) as i32 >> unused, len))
}

/// The alignment and the offset of a load or a store in memory 0, and their length.
#[inline(always)]
fn memory_argument(bytes: u64) -> Option<(u8, u32, usize)> {
    // Any bit above the alignment says that other immediates follow.
    leb(bytes >> 8).filter(|_| bytes & 0xf0 == 0).map(|(offset, len)| (bytes as u8, offset, 1 + len))
}

impl Machine {
    /// Runs the reachable instruction at `next` if it is common, and moves `next` past it. Returns false if the
    /// decoder must take over there. No instruction that it runs moves more than a few values, provided that no
    /// label has more.
    #[inline(always)]
    pub(super) fn run_common(
        &mut self,
        decoder: &Decoder<'_>,
        body: &[u8],
        next: &mut usize,
        window: Window,
        validator: &mut impl Validate,
    ) -> wasmparser::Result<bool> {
        let (opcode, immediates, offset, at) = (window.opcode(), window.immediates(), *next, *next as u32);
        macro_rules! pure {
            ($common:ident, $operands:literal) => {{
                debug_assert_eq!(numeric(opcode), Some((Class::Pure, $operands)));
                validator.common(Common::$common, offset)?;
                self.apply(Operator::plain(opcode), $operands, Context::default(), false);
                0
            }};
        }
        let immediate_bytes = match window.group() {
            Group::Get => {
                let Some((index, len)) = leb(immediates) else { return Ok(false) };
                validator.common(Common::Get(index), offset)?;
                self.get(index);
                len
            }
            Group::Set => {
                let Some((index, len)) = leb(immediates) else { return Ok(false) };
                validator.common(Common::Set(index), offset)?;
                let value = self.stack.pop();
                self.set(index, value, at);
                len
            }
            Group::Tee => {
                let Some((index, len)) = leb(immediates) else { return Ok(false) };
                validator.common(Common::Tee(index), offset)?;
                let value = *self.stack.top();
                self.set(index, value, at);
                len
            }
            Group::I32Const => {
                let Some((value, len)) = signed_leb(immediates) else { return Ok(false) };
                validator.common(Common::I32Const(value), offset)?;
                self.after_constant = at + 1 + len as u32;
                self.stack.push(self.trace.constant(value.into()));
                len
            }
            Group::I64Const => {
                let Some((value, len)) = signed_leb(immediates) else { return Ok(false) };
                validator.common(Common::I64Const(value.into()), offset)?;
                self.stack.push(self.trace.constant(value.into()));
                len
            }
            Group::Load => {
                let Some((align, address, len)) = memory_argument(immediates) else { return Ok(false) };
                validator.common(Common::Load(Access { opcode, align, offset: address }), offset)?;
                let operator = Operator::new(opcode, 0, address, align.into());
                if decoder.has_unshared_memory {
                    self.read(false, operator, 1, at);
                } else {
                    self.write(operator, (1, 1), at);
                }
                len
            }
            Group::Store => {
                let Some((align, address, len)) = memory_argument(immediates) else { return Ok(false) };
                validator.common(Common::Store(Access { opcode, align, offset: address }), offset)?;
                self.write(Operator::new(opcode, 0, address, align.into()), (2, 0), at);
                len
            }
            Group::I32Unary => pure!(I32Unary, 1),
            Group::I32Binary => pure!(I32Binary, 2),
            Group::I64Test => pure!(I64Test, 1),
            Group::I64Comparison => pure!(I64Comparison, 2),
            Group::I64Binary => pure!(I64Binary, 2),
            Group::Select => {
                validator.common(Common::Select, offset)?;
                self.apply(Operator::plain(opcode), 3, Context::default(), false);
                0
            }
            Group::Wrap => {
                validator.common(Common::Wrap, offset)?;
                self.cast(Casts::Wrap);
                0
            }
            Group::Extend => {
                validator.common(Common::Extend, offset)?;
                self.cast(if opcode == 0xac { Casts::ExtendSigned } else { Casts::ExtendUnsigned });
                0
            }
            Group::Drop => {
                validator.common(Common::Drop, offset)?;
                self.stack.pop();
                0
            }
            Group::GlobalGet => {
                let Some((index, len)) = leb(immediates) else { return Ok(false) };
                let operator = Operator::new(opcode, 0, index, 0);
                let context = match decoder.global_get(index) {
                    Some(Class::GlobalGet(class)) => self.version_of_global(class),
                    Some(Class::Pure) => Context::default(),
                    _ => return Ok(false),
                };
                validator.common(Common::GlobalGet(index), offset)?;
                self.apply(operator, 0, context, false);
                len
            }
            Group::GlobalSet => {
                let Some((index, len)) = leb(immediates) else { return Ok(false) };
                validator.common(Common::GlobalSet(index), offset)?;
                self.set_global(decoder.alias_class(index), Operator::new(opcode, 0, index, 0), at);
                len
            }
            Group::Call => {
                let Some((function, len)) = leb(immediates) else { return Ok(false) };
                let Some(callee) = decoder.function_type(function) else { return Ok(false) };
                let arity @ (pops, pushes) = arity_of(callee);
                if pops + pushes > FEW_VALUES {
                    return Ok(false);
                }
                validator.common(Common::Call(function, callee), offset)?;
                self.call(Operator::new(opcode, 0, function, 0), arity, at);
                len
            }
            Group::Block if immediates as u8 == EMPTY_BLOCK_TYPE => {
                validator.common(Common::Block, offset)?;
                self.open(FrameKind::Block, EMPTY_FRAME, at);
                1
            }
            Group::Loop if immediates as u8 == EMPTY_BLOCK_TYPE => {
                validator.common(Common::Loop, offset)?;
                self.open(FrameKind::Loop, EMPTY_FRAME, at);
                1
            }
            Group::If if immediates as u8 == EMPTY_BLOCK_TYPE => {
                validator.common(Common::If, offset)?;
                self.open(FrameKind::If, EMPTY_FRAME, at);
                1
            }
            Group::BrIf => {
                let Some((depth, len)) = leb(immediates) else { return Ok(false) };
                validator.common(Common::BrIf(depth), offset)?;
                let test = Test { carries_it: false, keeps_it: false };
                self.branch_if(depth, Operator::plain(opcode), test, at);
                len
            }
            Group::Br => {
                let Some((depth, len)) = leb(immediates) else { return Ok(false) };
                validator.common(Common::Br(depth), offset)?;
                self.jump(self.control.level(depth));
                *next += 1 + len;
                // What follows is unreachable, and only an `end` can be run here.
                return Ok(
                    (immediates >> (8 * len)) as u8 == END && self.run_end(decoder, body, next, validator)?
                );
            }
            Group::End => return self.run_end(decoder, body, next, validator),
            _ => return Ok(false),
        };
        *next += 1 + immediate_bytes;
        Ok(true)
    }

    #[inline(always)]
    fn run_end(
        &mut self,
        decoder: &Decoder<'_>,
        body: &[u8],
        next: &mut usize,
        validator: &mut impl Validate,
    ) -> wasmparser::Result<bool> {
        if self.control.level(0) == 0 {
            return Ok(false);
        }
        validator.common(Common::End, *next)?;
        self.close(None, decoder, body, *next as u32);
        *next += 1;
        Ok(self.control.is_reachable)
    }
}
