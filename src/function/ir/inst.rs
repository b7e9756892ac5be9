//! One instruction, and the kinds that passes tell apart.

use super::{FrameId, Op, Value};
use crate::common::index::BodyOffset;
use wasm_regcompact_regalloc::entity::{Entity, entity};
use wasmparser::ValType;

entity! {
    /// The id of an [`Inst`].
    pub struct InstId
}
entity! {
    /// The targets of one `br_table`.
    pub struct TableId
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct GlobalIndex(pub u32);

/// What a drop discards. A reference that stays on the stack keeps its object alive.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dropped {
    Number,
    MaybeReference,
}

impl From<ValType> for Dropped {
    fn from(ty: ValType) -> Self {
        if ty.is_reference_type() { Self::MaybeReference } else { Self::Number }
    }
}

/// What an instruction does to locals, state and control. docs/effects.md has the state of each operator.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Get(Value),
    Set(Value),
    Tee(Value),
    Drop(Dropped),
    Const,
    /// A function of its operands that cannot trap.
    Pure,
    /// Reads a mutable global.
    GlobalGet(GlobalIndex),
    GlobalSet(GlobalIndex),
    /// Reads the size of a memory or table.
    Size,
    /// Reads memory, a table or an object, and may trap.
    Load,
    /// A function of its operands that may trap.
    Check,
    /// Keeps its place among all instructions that read, write or trap.
    Ordered,
    Call,
    Open(FrameId),
    /// `else`, `catch` or `catch_all`. In the IR every `if` has an `else`, of no bytes if it is implicit.
    Arm(FrameId),
    /// `end` or `delegate`.
    Close(FrameId),
    /// `br` or `return`.
    Br(FrameId),
    BrIf(FrameId),
    /// `br_on_null` and its relatives.
    BrOn(FrameId),
    BrTable(TableId),
    Rethrow(FrameId),
    /// Leaves without a label: `unreachable`, a throw or a tail call.
    Exit,
    Deleted,
}

impl Kind {
    /// The value of a get, set or tee.
    #[inline]
    pub fn accessed(self) -> Option<Value> {
        match self {
            Self::Get(value) | Self::Set(value) | Self::Tee(value) => Some(value),
            _ => None,
        }
    }

    /// Whether control never goes on to the next instruction.
    #[inline]
    pub fn is_terminator(self) -> bool {
        matches!(self, Self::Br(_) | Self::BrTable(_) | Self::Rethrow(_) | Self::Exit)
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Inst {
    pub kind: Kind,
    pub op: Op,
    pub pops: u16,
    pub pushes: u16,
    /// How many basic blocks start after it. Instructions that start any never change their order.
    pub opens_blocks: u8,
    /// Its encoding is the `len` bytes from `start` in [`Code::encoded`](super::Code::encoded).
    pub len: u8,
    pub start: u32,
    /// Its offset in the input, or that of the instruction that it was inserted for.
    pub origin: BodyOffset,
    pub prev: InstId,
    pub next: InstId,
}

impl Inst {
    /// An instruction with no encoding of its own, not yet in the list.
    #[inline]
    pub fn new(kind: Kind, op: Op, (pops, pushes): (u16, u16), origin: BodyOffset) -> Self {
        let unlinked = InstId::new(0);
        Self {
            kind,
            op,
            pops,
            pushes,
            opens_blocks: 0,
            len: 0,
            start: 0,
            origin,
            prev: unlinked,
            next: unlinked,
        }
    }

    /// An instruction of the input, with the arity that its operator always has, if any. Its kind is yet to be set.
    #[inline(always)]
    pub fn decoded(op: Op, at: BodyOffset, len: u8) -> Self {
        let (pops, pushes) = op.arity().unwrap_or_default();
        Self { start: at.0, len, ..Self::new(Kind::Pure, op, (pops.into(), pushes.into()), at) }
    }

    pub fn get(value: Value, origin: BodyOffset) -> Self {
        Self::new(Kind::Get(value), Op::LocalGet, (0, 1), origin)
    }

    pub fn set(value: Value, origin: BodyOffset) -> Self {
        Self::new(Kind::Set(value), Op::LocalSet, (1, 0), origin)
    }

    pub fn tee(value: Value, origin: BodyOffset) -> Self {
        Self::new(Kind::Tee(value), Op::LocalTee, (1, 1), origin)
    }

    pub fn drop(dropped: Dropped, origin: BodyOffset) -> Self {
        Self::new(Kind::Drop(dropped), Op::Drop, (1, 0), origin)
    }
}
