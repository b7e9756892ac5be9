//! The simulated operand stack: its operands, and the stored values that could have stayed on it.

use super::Ir;
use super::effects::Position;
use super::peaks::Peaks;
use crate::function::ir::{Code, Dropped, FrameId, FrameKind, Inst, InstId, Kind, MAX_HEIGHT_GROWTH, Value};
use wasm_regcompact_regalloc::entity::{Entity, EntityVec, entity};

/// How many of the latest stored values are searched for a constant or a get that is about to be repeated.
pub const REPEAT_WINDOW: usize = 3;

entity! {
    /// The id of a [`Stored`].
    pub struct StoredId
}

/// The first instruction of an operand's expression tree. From there on the code pops nothing older.
#[derive(Clone, Copy)]
pub struct TreeStart {
    pub inst: InstId,
    pub position: Position,
}

#[derive(Clone, Copy)]
pub struct Operand {
    /// None if the operand is not the lowest result of its producer.
    pub start: Option<TreeStart>,
    pub producer: InstId,
    /// The operand lies above the values that were stored no later than this.
    pub position: Position,
}

/// A value that a set or a drop popped.
#[derive(Clone, Copy)]
pub struct Stored {
    pub popped_by: InstId,
    pub popped_at: Position,
    pub operand: Operand,
    /// Where the arm that holds `popped_by` began.
    pub arm: Position,
    /// Its index in [`Stack::available`], for as long as it is there.
    pub place: u32,
    /// The value that the previous instruction stored. It is on top again if this set is deleted.
    pub covered: Option<StoredId>,
    /// If it is a constant or a copy, and no get reads it: the key of what made it.
    repeat_key: Option<RepeatKey>,
}

#[derive(Clone, Copy)]
pub struct OpenArm {
    pub frame: FrameId,
    pub start: Option<TreeStart>,
    pub position: Position,
    pub operands_under: usize,
    pub is_first: bool,
    /// Where the innermost loop around the arm began.
    pub loop_start: Position,
}

/// A number that is the same for two constants or accesses that give the same value.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct RepeatKey(u32);

impl RepeatKey {
    #[inline(always)]
    pub fn of_constant(code: &Code, constant: &Inst) -> Self {
        Self(code.first_bytes(constant))
    }

    #[inline(always)]
    pub fn of_value(value: Value) -> Self {
        Self(value.index() as u32)
    }

    #[inline(always)]
    fn of(code: &Code, inst: &Inst) -> Option<Self> {
        match inst.kind {
            Kind::Const => Some(Self::of_constant(code, inst)),
            Kind::Get(value) | Kind::Tee(value) => Some(Self::of_value(value)),
            _ => None,
        }
    }

    #[inline(always)]
    fn filter_bit(self) -> u64 {
        1 << (self.0.wrapping_mul(0x9e37_79b1) >> (u32::BITS - u64::BITS.ilog2()))
    }
}

#[derive(Default)]
pub struct Stack {
    pub operands: Vec<Operand>,
    pub arms: Vec<OpenArm>,
    /// The stored values that nothing has been popped from under, oldest first.
    pub available: Vec<StoredId>,
    pub stored: EntityVec<StoredId, Stored>,
    pub stored_of: EntityVec<Value, Option<StoredId>>,
    /// How many operands the arm that ended last had at its end.
    pub left_in_last_arm: usize,
    pub peaks: Peaks,
    /// No value of `available` was stored later than this.
    latest_store: Position,
    /// Where the latest frame ended.
    latest_end: Position,
    /// One bit for the `repeat_key` of each value that was stored since then. No other value can be left in place.
    repeat_filter: u64,
}

impl Stack {
    pub(super) fn reset(&mut self, ir: &Ir<'_>) {
        self.peaks.reset(ir.code.input_peak + MAX_HEIGHT_GROWTH);
        (self.latest_end, self.latest_store, self.repeat_filter) = Default::default();
        self.operands.clear();
        self.available.clear();
        self.stored.clear();
        self.stored_of.reset(ir.values.all.len(), None);
        self.arms.clear();

        let never = Position::default();
        self.arms.push(OpenArm {
            frame: FrameId::new(0),
            start: None,
            position: never,
            operands_under: 0,
            is_first: true,
            loop_start: never,
        });
    }

    #[inline]
    pub fn arm(&self) -> &OpenArm {
        &self.arms[self.arms.len() - 1]
    }

    #[inline]
    pub fn is_available(&self, stored: StoredId) -> bool {
        self.available.get(self.stored[stored].place as usize) == Some(&stored)
    }

    /// Whether one of the latest stored values could replace a constant or a get.
    #[inline(always)]
    pub fn may_repeat(&self, key: RepeatKey) -> bool {
        self.repeat_filter & key.filter_bit() != 0
            && self
                .available
                .iter()
                .rev()
                .take(REPEAT_WINDOW)
                .any(|&it| self.stored[it].repeat_key == Some(key))
    }

    /// Whether [`Self::may_repeat`] holds for anything.
    #[inline(always)]
    pub fn may_repeat_any(&self) -> bool {
        self.repeat_filter != 0
    }

    /// Removes from the top the values whose set has become a tee or has been deleted.
    #[inline]
    pub fn forget_forwarded(&mut self, code: &Code) {
        let is_forwarded =
            |stored: &Stored| !matches!(code[stored.popped_by].kind, Kind::Set(_) | Kind::Drop(_));
        while self.available.pop_if(|&mut stored| is_forwarded(&self.stored[stored])).is_some() {}
    }

    #[inline(always)]
    fn forget_stored_after(&mut self, position: Position) {
        if self.latest_store >= position {
            while self.available.pop_if(|&mut stored| self.stored[stored].popped_at >= position).is_some() {}
            self.latest_store =
                self.available.last().map_or(Position::default(), |&top| self.stored[top].popped_at);
        }
    }

    /// Pops the operands of `id`, and returns the start of its expression tree.
    #[inline(always)]
    fn pop(&mut self, id: InstId, count: u16, now: Position) -> Option<TreeStart> {
        if count == 0 {
            return Some(TreeStart { inst: id, position: now });
        }
        let height = self.operands.len() - usize::from(count);
        let lowest = self.operands[height];
        self.operands.truncate(height);
        self.forget_stored_after(lowest.position);
        lowest.start
    }

    #[inline(always)]
    fn push(&mut self, producer: InstId, count: u16, start: Option<TreeStart>, position: Position) {
        if count > 0 {
            self.operands.push(Operand { start, producer, position });
            if count > 1 {
                let above = Operand { start: None, producer, position };
                self.operands.extend(std::iter::repeat_n(above, usize::from(count) - 1));
            }
        }
    }

    #[inline(always)]
    fn record_height(&mut self, now: Position) {
        self.peaks.record(now, self.operands.len() as u32);
    }

    /// Whether `count` more operands may lie under everything from `since` on, which must hold no whole frame.
    #[inline]
    pub fn may_wait(&self, since: Position, count: u32) -> bool {
        self.latest_end < since && self.peaks.may_raise(since, count)
    }

    #[inline(always)]
    pub fn push_leaf(&mut self, id: InstId, now: Position) {
        self.push(id, 1, Some(TreeStart { inst: id, position: now }), now);
        self.record_height(now);
    }

    #[inline(always)]
    pub fn apply(&mut self, id: InstId, (pops, pushes): (u16, u16), now: Position) {
        if pops > 0 && pushes <= 1 {
            // The result takes the place of the lowest operand, and has the same start.
            let height = self.operands.len() - usize::from(pops);
            let lowest = &mut self.operands[height];
            let position = std::mem::replace(&mut lowest.position, now);
            lowest.producer = id;
            self.operands.truncate(height + usize::from(pushes));
            return self.forget_stored_after(position);
        }
        let start = self.pop(id, pops, now);
        self.push(id, pushes, start, now);
        if pushes > pops {
            self.record_height(now);
        }
    }

    #[inline(always)]
    pub(super) fn store(&mut self, ir: &Ir<'_>, id: InstId, now: Position) {
        let code = &*ir.code;
        let operand = self.operands[self.operands.len() - 1];
        let covered = self.available.last().copied().filter(|&stored| {
            let stored = &self.stored[stored];
            stored.popped_by == code[id].prev && stored.operand.position == operand.position
        });
        self.pop(id, 1, now);
        let (arm, place) = (self.arm().position, self.available.len() as u32);
        let written = code[id].kind.accessed();
        let is_unread = written.is_some_and(|value| ir.values[value].reads == 0);
        let repeat_key = is_unread.then(|| RepeatKey::of(code, code.before(id))).flatten();
        let stored = Stored { popped_by: id, popped_at: now, operand, arm, place, covered, repeat_key };
        let stored = self.stored.push(stored);
        self.repeat_filter |= repeat_key.map_or(0, RepeatKey::filter_bit);
        self.available.push(stored);
        self.latest_store = now;
        if let Some(value) = written {
            self.stored_of[value] = Some(stored);
        }
    }

    pub fn open(&mut self, code: &Code, frame: FrameId, now: Position) {
        let id = code.frames[frame].open;
        let inst = &code[id];
        let start = self.pop(id, inst.pops, now);
        let is_loop = code.frames[frame].kind == FrameKind::Loop;
        let loop_start = if is_loop { now } else { self.arm().loop_start };
        self.arms.push(OpenArm {
            frame,
            start,
            position: now,
            operands_under: self.operands.len(),
            is_first: true,
            loop_start,
        });
        self.push(id, inst.pushes, None, now);
    }

    fn end_arm(&mut self) -> OpenArm {
        let arm = *self.arm();
        self.arms.pop();
        self.left_in_last_arm = self.operands.len() - arm.operands_under;
        self.operands.truncate(arm.operands_under);
        self.forget_stored_after(arm.position);
        arm
    }

    pub fn next_arm(&mut self, id: InstId, inst: &Inst, now: Position) {
        let arm = self.end_arm();
        self.arms.push(OpenArm { position: now, is_first: false, ..arm });
        self.push(id, inst.pushes, None, now);
        self.record_height(now);
    }

    pub fn close(&mut self, code: &Code, id: FrameId, now: Position) {
        let arm = self.end_arm();
        self.push(code.frames[id].close, code.frames[id].results, arm.start, now);
        self.record_height(now);
        (self.latest_end, self.repeat_filter) = (now, 0);
    }

    /// A branch that does not come back discards the stack, so the drops before it can go. The drop of a
    /// reference stays if a call follows, during which its object can be freed.
    pub fn delete_drops_before_branch(&mut self, code: &mut Code, latest_call: Position) {
        let arm = self.arm().position;
        while let Some(stored) = self.available.pop_if(|&mut stored| self.stored[stored].popped_at > arm) {
            let Stored { popped_by, popped_at, .. } = self.stored[stored];
            if let Kind::Drop(dropped) = code[popped_by].kind
                && (dropped == Dropped::Number || latest_call < popped_at)
                && self.may_wait(popped_at, 1)
            {
                self.peaks.raise(popped_at, 1);
                code.delete(popped_by);
            }
        }
    }
}
