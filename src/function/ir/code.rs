//! A function's reachable instructions, as a doubly linked list in one array.
//!
//! Passes unlink, insert and move instructions, and an [`InstId`] stays valid throughout. Among the
//! decoded instructions, ids rise in the input's order. An instruction that needs no re-encoding points
//! at its own bytes.

use super::frame::{Frame, FrameId};
use super::inst::{Dropped, Inst, InstId, Kind, TableId};
use super::{BlockId, Op, Place};
use crate::common::index::BodyOffset;
use std::ops::{Index, IndexMut, Range};
use wasm_regcompact_regalloc::entity::{Entity, EntityVec};
use wasmparser::{Catch, ValType};

/// How far the stack may grow past [`Code::input_peak`]. Baseline compilers give each operand a place in the frame,
/// and a deeper tree has more values than an engine has registers.
pub const MAX_HEIGHT_GROWTH: u32 = 16;

/// Spare bytes after code in [`Code::encoded`], for [`Code::window`]. They are no opcode, and end no LEB.
const SLACK: [u8; 8] = [0xff; 8];

pub struct Table {
    pub branch: Place,
    /// Its part of [`Code::targets`]. The default is last.
    pub targets: Range<u32>,
}

#[derive(Default)]
pub struct Code {
    /// The first instruction opens the function's frame, and is never encoded.
    pub insts: EntityVec<InstId, Inst>,
    /// Instructions from this one on were inserted by a pass.
    pub decoded: usize,
    /// The input's body with each instruction shortened in place, then the bytes that passes made.
    pub encoded: Vec<u8>,
    pub frames: EntityVec<FrameId, Frame>,
    pub tables: EntityVec<TableId, Table>,
    pub targets: Vec<FrameId>,
    pub catches: Vec<(Catch, FrameId)>,
    /// The drops whose operands dead code elimination has yet to look at.
    pub drops: Vec<InstId>,
    /// The input's casts between i32 and i64.
    pub casts: Vec<InstId>,
    /// The greatest height of the input's operand stack.
    pub input_peak: u32,
    /// The opener of each frame that has an operand under it, in order.
    pub covering_frames: Vec<InstId>,
    /// For each instruction that [`Self::waits`], the `end` of the last frame that it waits for. It may be empty.
    pub waits_until: EntityVec<InstId, Option<InstId>>,
    /// Where each frame that the decoder removed began and ended. Sorted if any operand waits.
    pub removed_frames: Vec<BodyOffset>,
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
        self.covering_frames.clear();
        self.waits_until.clear();
        self.removed_frames.clear();
        self.encoded.clear();
        self.encoded.extend_from_slice(body);
        self.encoded.extend_from_slice(&SLACK);
    }

    #[inline(always)]
    pub fn note_height(&mut self, height: u32) {
        self.input_peak = self.input_peak.max(height);
    }

    pub fn has_operand_under_frame(&self) -> bool {
        !self.covering_frames.is_empty()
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

    pub fn targets_of(&self, table: TableId) -> &[FrameId] {
        let targets = &self.tables[table].targets;
        &self.targets[targets.start as usize..targets.end as usize]
    }

    /// Whether an instruction computes an operand that lies on the stack under a frame, or overwrites a local that
    /// such an operand has read. It must stay as the input has it.
    #[inline]
    pub fn waits(&self, id: InstId) -> bool {
        self.waits_until.values().get(id.index()).is_some_and(Option::is_some)
    }

    /// Whether the input had a frame that began or ended between two instructions, and that is gone.
    pub fn lost_frame_between(&self, first: InstId, last: InstId) -> bool {
        let rank = |id: InstId| self.removed_frames.partition_point(|&end| end < self[id].origin);
        rank(first) < rank(last)
    }

    #[inline]
    pub fn bytes(&self, inst: &Inst) -> &[u8] {
        &self.encoded[inst.start as usize..][..usize::from(inst.len)]
    }

    /// The eight bytes from an instruction's start on, or from the end of the input, as a little-endian number.
    #[inline(always)]
    pub fn window(&self, start: usize) -> u64 {
        let start = start as u32 as usize;
        u64::from_le_bytes(self.encoded[start..start + 8].try_into().expect("there are eight"))
    }

    /// The first four bytes of an instruction, or all if it is shorter, as a little-endian number.
    #[inline(always)]
    pub fn first_bytes(&self, inst: &Inst) -> u32 {
        (self.window(inst.start as usize) & !(u64::MAX << (8 * inst.len.min(4)))) as u32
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

    /// Whether no instruction was deleted, inserted or encoded anew. An implicit `else` does not count.
    pub fn is_as_decoded(&self) -> bool {
        self.insts.len() == self.decoded
            && self.insts.values().iter().all(|inst| match inst.kind {
                Kind::Deleted => false,
                Kind::Get(_) | Kind::Set(_) | Kind::Tee(_) => (inst.op == Op::LocalSet) == (inst.pushes == 0),
                _ => inst.start == inst.origin.0 || inst.op == Op::Else,
            })
    }

    /// Returns `inst` with `bytes` as its encoding.
    pub fn with_encoding(&mut self, mut inst: Inst, bytes: &[u8]) -> Inst {
        (inst.start, inst.len) = (self.encoded.len() as u32, bytes.len() as u8);
        self.encoded.extend_from_slice(bytes);
        self.encoded.extend_from_slice(&SLACK);
        inst
    }

    pub fn insert_before(&mut self, place: InstId, inst: Inst) -> InstId {
        let id = self.insts.push(inst);
        self.link_before(place, id, id);
        id
    }

    pub fn insert_after(&mut self, place: InstId, inst: Inst) -> InstId {
        self.insert_before(self[place].next, inst)
    }

    /// Puts another instruction in the place of `id`, with the same id and origin.
    pub fn replace(&mut self, id: InstId, inst: Inst) {
        let Inst { prev, next, origin, .. } = self[id];
        self[id] = Inst { prev, next, origin, ..inst };
    }

    /// Turns a set into a tee, or the reverse.
    pub fn rewrite_write(&mut self, id: InstId, kind: Kind) {
        self[id].pushes = u16::from(matches!(kind, Kind::Tee(_)));
        self[id].kind = kind;
    }

    /// Deletes a tee, or turns a set of a `ty` into a drop and returns that.
    pub fn remove_store(&mut self, write: InstId, ty: ValType) -> Option<InstId> {
        if let Kind::Tee(_) = self[write].kind {
            self.delete(write);
            return None;
        }
        self.replace(write, Inst::drop(Dropped::from(ty), self[write].origin));
        Some(write)
    }

    #[inline]
    pub fn delete(&mut self, id: InstId) {
        self.unlink(id, id);
        self[id].kind = Kind::Deleted;
    }

    /// Moves `first..=last` to just before `place`, which lies outside it.
    pub fn move_before(&mut self, place: InstId, first: InstId, last: InstId) {
        self.unlink(first, last);
        self.link_before(place, first, last);
    }

    #[inline]
    fn unlink(&mut self, first: InstId, last: InstId) {
        let (prev, next) = (self[first].prev, self[last].next);
        self[prev].next = next;
        self[next].prev = prev;
    }

    fn link_before(&mut self, place: InstId, first: InstId, last: InstId) {
        let prev = std::mem::replace(&mut self[place].prev, last);
        self[prev].next = first;
        self[first].prev = prev;
        self[last].next = place;
    }

    /// The value of an `i32.const` or `i64.const`.
    pub fn integer(&self, inst: &Inst) -> Option<i64> {
        let is_integer = inst.kind == Kind::Const && matches!(inst.op, Op::I32Const | Op::I64Const);
        is_integer.then(|| leb128::read::signed(&mut &self.bytes(inst)[1..]).ok())?
    }

    /// Whether `inst` is the constant that a local starts with. -0.0 is not.
    #[inline]
    pub fn is_zero(&self, inst: &Inst) -> bool {
        let immediate = || &self.bytes(inst)[if inst.op == Op::V128Const { 2 } else { 1 }..];
        matches!(inst.kind, Kind::Const)
            && (inst.op == Op::RefNull || immediate().iter().all(|&byte| byte == 0))
    }

    /// Marks a division as pure if its divisor is a constant other than 0 and -1.
    #[inline]
    pub fn relax_division(&mut self, id: InstId) {
        if self[id].op.is_division() && self.integer(self.before(id)).is_some_and(|by| by != 0 && by != -1) {
            self[id].kind = Kind::Pure;
        }
    }
}
