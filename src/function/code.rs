//! A function's reachable instructions, as a doubly linked list in one array.
//!
//! The phases unlink, insert and move instructions, and an [`InstId`] stays valid throughout. Among the
//! decoded instructions, ids rise in the input's order. An instruction that needs no re-encoding points
//! at its own bytes.

use super::flow::BlockId;
use super::operators::Op;
use super::values::Value;
use crate::index::{BodyOffset, LabelIndex};
use std::ops::{Index, IndexMut, Range};
use wasm_regcompact_regalloc::entity::{Entity, EntityVec, entity};
use wasmparser::{BlockType, Catch, ValType};

entity! {
    /// The name of an [`Inst`].
    pub(super) struct InstId
}
entity! {
    /// The name of a [`Frame`]. The function's own is the first.
    pub(super) struct FrameId
}
entity! {
    /// The targets of one `br_table`.
    pub(super) struct TableId
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct GlobalIndex(pub u32);

/// Reads that can only trap alike may pass one another.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Trap {
    OutOfBounds,
    Null,
    /// Like no other, not even a second one of its own operator.
    Distinct,
}

/// What a drop discards. A reference that stays on the stack keeps its object alive.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Dropped {
    Number,
    MaybeReference,
}

impl From<ValType> for Dropped {
    fn from(ty: ValType) -> Self {
        if ty.is_reference_type() { Self::MaybeReference } else { Self::Number }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    Get(Value),
    Set(Value),
    Tee(Value),
    Drop(Dropped),
    Const,
    Pure,
    /// Reads a mutable global.
    GlobalGet(GlobalIndex),
    GlobalSet(GlobalIndex),
    /// Reads the size of a memory or table.
    Size,
    /// May read state and may trap, but changes nothing.
    Read(Trap),
    /// Keeps its place among all that read, write or trap.
    Ordered,
    Call,
    Open(FrameId),
    /// `else`, `catch` or `catch_all`. Every `if` has an `else` here.
    Arm(FrameId),
    /// `end` or `delegate`.
    Close(FrameId),
    /// `return` too.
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

#[derive(Clone, Copy, Debug)]
pub(super) struct Inst {
    pub kind: Kind,
    pub op: Op,
    pub pops: u16,
    pub pushes: u16,
    /// How many basic blocks start after it. Such instructions never change their order.
    pub opens_blocks: u8,
    /// Its bytes are `len` from `text`, in [`Code::text`].
    pub len: u8,
    pub text: u32,
    pub origin: BodyOffset,
    pub prev: InstId,
    pub next: InstId,
}

impl Inst {
    /// An instruction with no bytes of its own, not yet in the list.
    #[inline]
    pub fn new(kind: Kind, op: Op, (pops, pushes): (u16, u16), origin: BodyOffset) -> Self {
        let nowhere = InstId::new(0);
        Self {
            kind,
            op,
            pops,
            pushes,
            opens_blocks: 0,
            len: 0,
            text: 0,
            origin,
            prev: nowhere,
            next: nowhere,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum FrameKind {
    Function,
    Block,
    Loop,
    If,
    Try,
    TryTable,
}

/// A function body, or a structured instruction in it.
#[derive(Clone, Debug)]
pub(super) struct Frame {
    pub kind: FrameKind,
    /// For the function, its results alone, where a block type can say them.
    pub ty: BlockType,
    pub params: u16,
    pub results: u16,
    pub open: InstId,
    /// The first `else` or `catch`, or else `close`.
    pub first_arm_end: InstId,
    pub close: InstId,
    pub label: LabelIndex,
    /// The basic block that starts at its end, if a branch or an arm goes there.
    pub join: Option<BlockId>,
    /// Control never leaves by its end.
    pub dead_end: bool,
    /// It has a dead end, and is written with the results of the frame around it.
    pub inherits_type: bool,
    /// A `try_table`'s clauses, in [`Code::catches`].
    pub catches: Range<u32>,
    pub delegate: Option<FrameId>,
}

impl Frame {
    pub fn end_arm_at(&mut self, end: InstId) {
        if self.first_arm_end == self.open {
            self.first_arm_end = end;
        }
    }

    /// How many values a branch to it carries.
    pub fn label_arity(&self) -> u16 {
        if self.kind == FrameKind::Loop { self.params } else { self.results }
    }
}

/// An instruction, or a whole nested frame, with its net effect on the stack.
#[derive(Clone, Copy)]
pub(super) struct Item {
    pub first: InstId,
    pub last: InstId,
    pub pops: u32,
    pub pushes: u32,
}

/// Bytes after each text, so that a whole word can be read at any instruction.
const SLACK: usize = 3;

/// How far a walk for a producer or a consumer may go. It keeps each phase linear.
pub(super) const WALK_LIMIT: usize = 96;

#[derive(Default)]
pub(super) struct Code {
    /// The first opens the function's frame, and is never written.
    pub insts: EntityVec<InstId, Inst>,
    /// Instructions from this one on were inserted by a phase.
    pub decoded: usize,
    /// The input's body with each instruction shortened in place, then the bytes that phases made.
    pub text: Vec<u8>,
    pub frames: EntityVec<FrameId, Frame>,
    /// Into `targets`; the default is last.
    pub tables: EntityVec<TableId, Range<u32>>,
    pub targets: Vec<FrameId>,
    pub catches: Vec<(Catch, FrameId)>,
    /// The drops that the first sweep is to look at.
    pub drops: Vec<InstId>,
    /// The input's casts between i32 and i64.
    pub casts: Vec<InstId>,
    /// The greatest height of the input's operand stack.
    pub input_peak: u32,
}

impl Index<InstId> for Code {
    type Output = Inst;

    #[inline]
    fn index(&self, id: InstId) -> &Inst {
        &self.insts[id]
    }
}

impl IndexMut<InstId> for Code {
    #[inline]
    fn index_mut(&mut self, id: InstId) -> &mut Inst {
        &mut self.insts[id]
    }
}

impl Code {
    pub fn reset(&mut self, body: &[u8]) {
        self.insts.clear();
        self.frames.clear();
        self.tables.clear();
        self.targets.clear();
        self.catches.clear();
        self.drops.clear();
        self.casts.clear();
        self.input_peak = 0;
        self.text.clear();
        self.text.extend_from_slice(body);
        self.text.extend([0; SLACK]);
    }

    pub fn function_frame(&self) -> &Frame {
        &self.frames[FrameId::new(0)]
    }

    /// The instructions in their present order, the final `end` included.
    #[inline]
    pub fn iter(&self) -> impl Iterator<Item = (InstId, &Inst)> {
        let (mut at, end) = (self.function_frame().open, self.function_frame().close);
        let mut next = self[at].next;
        std::iter::from_fn(move || {
            (at != end).then(|| {
                at = next;
                let inst = &self[at];
                next = inst.next;
                (at, inst)
            })
        })
    }

    /// The same, each with the basic block that is open after it.
    #[inline]
    pub fn iter_with_blocks(&self) -> impl Iterator<Item = (InstId, &Inst, BlockId)> {
        let mut blocks = 0;
        self.iter().map(move |(id, inst)| {
            blocks += usize::from(inst.opens_blocks);
            (id, inst, BlockId::new(blocks))
        })
    }

    /// From `first` to `last`, both included.
    #[inline]
    pub fn span(&self, first: InstId, last: InstId) -> impl Iterator<Item = &Inst> {
        std::iter::successors(Some(first), move |&at| (at != last).then(|| self[at].next)).map(|at| &self[at])
    }

    #[inline]
    pub fn bytes(&self, inst: &Inst) -> &[u8] {
        &self.text[inst.text as usize..][..usize::from(inst.len)]
    }

    /// Up to four, as one number.
    #[inline]
    pub fn first_bytes(&self, inst: &Inst) -> u32 {
        let word = self.text[inst.text as usize..].first_chunk().map_or(0, |&word| u32::from_le_bytes(word));
        word & (u32::MAX.checked_shr(32 - 8 * u32::from(inst.len.min(4))).unwrap_or(0))
    }

    #[inline]
    pub fn before(&self, id: InstId) -> &Inst {
        &self[self[id].prev]
    }

    #[inline]
    pub fn after(&self, id: InstId) -> &Inst {
        &self[self[id].next]
    }

    pub fn was_inserted(&self, id: InstId) -> bool {
        id.index() >= self.decoded
    }

    /// Whether nothing was deleted, inserted or respelt. An `else` that only the list has does not count.
    pub fn is_as_decoded(&self) -> bool {
        self.insts.len() == self.decoded
            && self.insts.values().iter().all(|inst| match inst.kind {
                Kind::Deleted => false,
                Kind::Get(_) | Kind::Set(_) | Kind::Tee(_) => (inst.op == Op::LocalSet) == (inst.pushes == 0),
                _ => inst.text == inst.origin.0 || inst.op == Op::Else,
            })
    }

    /// Gives `inst` new bytes.
    pub fn spell(&mut self, mut inst: Inst, bytes: &[u8]) -> Inst {
        (inst.text, inst.len) = (self.text.len() as u32, bytes.len() as u8);
        self.text.extend_from_slice(bytes);
        self.text.extend([0; SLACK]);
        inst
    }

    pub fn insert_before(&mut self, anchor: InstId, inst: Inst) -> InstId {
        let id = self.insts.push(inst);
        self.link_before(anchor, id, id);
        id
    }

    pub fn insert_after(&mut self, anchor: InstId, inst: Inst) -> InstId {
        self.insert_before(self[anchor].next, inst)
    }

    /// Puts another instruction in the place of `id`, under its name and with its origin.
    pub fn replace(&mut self, id: InstId, inst: Inst) {
        let Inst { prev, next, origin, .. } = self[id];
        self[id] = Inst { prev, next, origin, ..inst };
    }

    /// Makes a frame that had no results have one, and returns its end. An arm always takes its frame's
    /// results, whatever its `pops` say.
    pub fn give_result(&mut self, id: FrameId, ty: ValType) -> InstId {
        let frame = &mut self.frames[id];
        (frame.ty, frame.results) = (BlockType::Type(ty), 1);
        let close = &mut self.insts[frame.close];
        (close.pops, close.pushes) = (1, 1);
        frame.close
    }

    /// Turns a set into a tee, or the reverse.
    pub fn rewrite_write(&mut self, id: InstId, kind: Kind) {
        self[id].pushes = u16::from(matches!(kind, Kind::Tee(_)));
        self[id].kind = kind;
    }

    #[inline]
    pub fn delete(&mut self, id: InstId) {
        self.unlink(id, id);
        self[id].kind = Kind::Deleted;
    }

    /// Moves `first..=last` to just before `anchor`, which lies outside it.
    pub fn move_before(&mut self, anchor: InstId, first: InstId, last: InstId) {
        self.unlink(first, last);
        self.link_before(anchor, first, last);
    }

    #[inline]
    fn unlink(&mut self, first: InstId, last: InstId) {
        let (prev, next) = (self[first].prev, self[last].next);
        self[prev].next = next;
        self[next].prev = prev;
    }

    fn link_before(&mut self, anchor: InstId, first: InstId, last: InstId) {
        let prev = std::mem::replace(&mut self[anchor].prev, last);
        self[prev].next = first;
        self[first].prev = prev;
        self[last].next = anchor;
    }

    /// The items before `id`, nearest first, to the start of its arm or to [`WALK_LIMIT`].
    #[inline]
    pub fn items_before(&self, mut id: InstId) -> impl Iterator<Item = Item> {
        let items = std::iter::from_fn(move || {
            let last = self[id].prev;
            id = match self[last].kind {
                Kind::Open(_) | Kind::Arm(_) => return None,
                Kind::Close(frame) => self.frames[frame].open,
                _ => last,
            };
            Some(Item { first: id, last, pops: self[id].pops.into(), pushes: self[last].pushes.into() })
        });
        items.take(WALK_LIMIT)
    }

    /// The item that pushed the top operand of `id`, if it pushed nothing else.
    pub fn producer(&self, id: InstId) -> Option<Item> {
        let mut above = 0;
        for item in self.items_before(id) {
            if item.pushes > above {
                return (item.pushes == 1).then_some(item);
            }
            above = above - item.pushes + item.pops;
        }
        None
    }

    /// The instruction that takes the value that `id` leaves on top, and how many operands lie above it.
    pub fn consumer(&self, id: InstId) -> Option<(InstId, u32)> {
        let (mut at, mut above) = (self[id].next, 0);
        for _ in 0..WALK_LIMIT {
            if u32::from(self[at].pops) > above {
                return Some((at, above));
            }
            above -= u32::from(self[at].pops);
            at = match self[at].kind {
                Kind::Open(frame) => self.frames[frame].close,
                Kind::Arm(_) | Kind::Close(_) => return None,
                _ => at,
            };
            above += u32::from(self[at].pushes);
            at = self[at].next;
        }
        None
    }

    /// The value of an `i32.const` or `i64.const`.
    pub fn integer(&self, inst: &Inst) -> Option<i64> {
        let is_integer = inst.kind == Kind::Const && matches!(inst.op, Op::I32Const | Op::I64Const);
        is_integer.then(|| leb128::read::signed(&mut &self.bytes(inst)[1..]).ok())?
    }

    /// Whether it is the constant that a local starts with. -0.0 is not.
    pub fn is_zero(&self, inst: &Inst) -> bool {
        let opcode_len = if inst.op == Op::V128Const { 2 } else { 1 };
        inst.kind == Kind::Const
            && (inst.op == Op::RefNull || self.bytes(inst)[opcode_len..].iter().all(|&byte| byte == 0))
    }

    /// Notes that a division cannot trap, if its divisor is a constant that rules that out.
    #[inline]
    pub fn relax_division(&mut self, id: InstId) {
        if self[id].op.is_division() && self.integer(self.before(id)).is_some_and(|by| by != 0 && by != -1) {
            self[id].kind = Kind::Pure;
        }
    }
}
