//! The operand stack as the stackifier sees it: real operands, and the ghosts of those that were stored.

use super::motion::Time;
use super::peaks::Peaks;
use crate::function::body::Body;
use crate::function::code::{Code, Dropped, FrameId, FrameKind, Inst, InstId, Kind};
use crate::function::heights::MAX_HEIGHT_GROWTH;
use crate::function::values::Value;
use wasm_regcompact_regalloc::entity::{Entity, EntityVec, entity};
use wasmparser::BlockType;

/// How many of the latest ghosts are searched for a value that is about to be made again.
pub(super) const REPEAT_WINDOW: usize = 3;

entity! {
    /// The name of a [`Ghost`].
    pub(super) struct GhostId
}

/// Where the code that makes one operand begins. From there on it needs nothing from the stack.
#[derive(Clone, Copy)]
pub(super) struct Beginning {
    pub inst: InstId,
    pub time: Time,
}

#[derive(Clone, Copy)]
pub(super) struct Operand {
    /// None if it lies on something that the same code made.
    pub beginning: Option<Beginning>,
    pub producer: InstId,
    /// It lies above the ghosts that are no later than this.
    pub time: Time,
}

/// A value that a set or a drop took off the stack.
#[derive(Clone, Copy)]
pub(super) struct Ghost {
    pub taken_by: InstId,
    pub taken_at: Time,
    pub operand: Operand,
    /// When the arm that holds `taken_by` began.
    pub arm: Time,
    /// Its place in [`Stack::ghosts`], for as long as it could still be left where it lay.
    pub place: u32,
    /// The ghost of the set just before, which is on top again if this one's set goes.
    pub covered: Option<GhostId>,
    /// It is a constant or a copy, and no get awaits it.
    is_repeatable: bool,
    /// The closed frame that it would be the result of, and where that begins.
    pub result_of: Option<(FrameId, Option<Beginning>)>,
}

#[derive(Clone, Copy)]
pub(super) struct OpenArm {
    pub frame: FrameId,
    pub beginning: Option<Beginning>,
    pub time: Time,
    pub operands_under: usize,
    pub is_first: bool,
    /// When the innermost loop around it began.
    pub loop_time: Time,
}

#[derive(Default)]
pub(super) struct Stack {
    pub operands: Vec<Operand>,
    pub arms: Vec<OpenArm>,
    /// Those that nothing has been popped from under, oldest first.
    pub ghosts: Vec<GhostId>,
    pub all_ghosts: EntityVec<GhostId, Ghost>,
    pub ghost_of: EntityVec<Value, Option<GhostId>>,
    /// How many operands the arm that ended last had at its end.
    pub left_in_last_arm: usize,
    pub peaks: Peaks,
}

impl Stack {
    pub fn reset(&mut self, body: &Body) {
        self.peaks.reset(body.code.input_peak + MAX_HEIGHT_GROWTH);
        self.operands.clear();
        self.ghosts.clear();
        self.all_ghosts.clear();
        self.ghost_of.reset(body.values.all.len(), None);
        self.arms.clear();

        let never = Time::default();
        self.arms.push(OpenArm {
            frame: FrameId::new(0),
            beginning: None,
            time: never,
            operands_under: 0,
            is_first: true,
            loop_time: never,
        });
    }

    #[inline]
    pub fn arm(&self) -> &OpenArm {
        &self.arms[self.arms.len() - 1]
    }

    #[inline]
    pub fn is_in_place(&self, ghost: GhostId) -> bool {
        self.ghosts.get(self.all_ghosts[ghost].place as usize) == Some(&ghost)
    }

    /// Whether one of the top ghosts could stand in for a constant or a get.
    #[inline]
    pub fn may_repeat(&self) -> bool {
        let is_repeatable = |ghost: &GhostId| self.all_ghosts[*ghost].is_repeatable;
        self.ghosts.iter().rev().take(REPEAT_WINDOW).any(is_repeatable)
    }

    /// Uncovers the top ghost that is still a set or a drop.
    #[inline]
    pub fn forget_spent_ghosts(&mut self, code: &Code) {
        let is_spent = |ghost: &Ghost| !matches!(code[ghost.taken_by].kind, Kind::Set(_) | Kind::Drop(_));
        while self.ghosts.pop_if(|&mut ghost| is_spent(&self.all_ghosts[ghost])).is_some() {}
    }

    #[inline]
    fn forget_ghosts_after(&mut self, time: Time) {
        while self.ghosts.pop_if(|&mut ghost| self.all_ghosts[ghost].taken_at >= time).is_some() {}
    }

    /// Pops the operands of `id`, and returns where the code that leads up to it begins.
    #[inline(always)]
    fn pop(&mut self, id: InstId, count: u16, now: Time) -> Option<Beginning> {
        if count == 0 {
            return Some(Beginning { inst: id, time: now });
        }
        let height = self.operands.len() - usize::from(count);
        let lowest = self.operands[height];
        self.operands.truncate(height);
        self.forget_ghosts_after(lowest.time);
        lowest.beginning
    }

    #[inline(always)]
    fn push(&mut self, producer: InstId, count: u16, beginning: Option<Beginning>, time: Time) {
        if count > 0 {
            self.operands.push(Operand { beginning, producer, time });
            if count > 1 {
                let above = Operand { beginning: None, producer, time };
                self.operands.extend(std::iter::repeat_n(above, usize::from(count) - 1));
            }
            self.peaks.record(time, self.operands.len() as u32);
        }
    }

    #[inline]
    pub fn push_leaf(&mut self, id: InstId, now: Time) {
        self.push(id, 1, Some(Beginning { inst: id, time: now }), now);
    }

    #[inline(always)]
    pub fn apply(&mut self, id: InstId, inst: &Inst, now: Time) {
        let beginning = self.pop(id, inst.pops, now);
        self.push(id, inst.pushes, beginning, now);
    }

    #[inline]
    pub fn leave_ghost(&mut self, body: &Body, id: InstId, now: Time) {
        let code = &body.code;
        let operand = self.operands[self.operands.len() - 1];
        let covered = self.ghosts.last().copied().filter(|&ghost| {
            let ghost = &self.all_ghosts[ghost];
            ghost.taken_by == code[id].prev && ghost.operand.time == operand.time
        });
        self.pop(id, 1, now);
        let (arm, place) = (self.arm().time, self.ghosts.len() as u32);
        let ghost = self.all_ghosts.push(Ghost {
            taken_by: id,
            taken_at: now,
            operand,
            arm,
            place,
            covered,
            result_of: None,
            is_repeatable: false,
        });
        self.ghosts.push(ghost);
        if let Kind::Set(value) = code[id].kind {
            self.ghost_of[value] = Some(ghost);
            self.all_ghosts[ghost].is_repeatable = body.values[value].reads == 0
                && matches!(code.before(id).kind, Kind::Const | Kind::Get(_) | Kind::Tee(_));
        }
    }

    pub fn open(&mut self, code: &Code, frame: FrameId, now: Time) {
        let id = code.frames[frame].open;
        let inst = &code[id];
        let beginning = self.pop(id, inst.pops, now);
        let is_loop = code.frames[frame].kind == FrameKind::Loop;
        let loop_time = if is_loop { now } else { self.arm().loop_time };
        self.arms.push(OpenArm {
            frame,
            beginning,
            time: now,
            operands_under: self.operands.len(),
            is_first: true,
            loop_time,
        });
        self.push(id, inst.pushes, None, now);
    }

    fn end_arm(&mut self) -> OpenArm {
        let arm = *self.arm();
        self.arms.pop();
        self.left_in_last_arm = self.operands.len() - arm.operands_under;
        self.operands.truncate(arm.operands_under);
        self.forget_ghosts_after(arm.time);
        arm
    }

    pub fn next_arm(&mut self, id: InstId, inst: &Inst, now: Time) {
        let arm = self.end_arm();
        self.arms.push(OpenArm { time: now, is_first: false, ..arm });
        self.push(id, inst.pushes, None, now);
    }

    pub fn close(&mut self, body: &Body, id: FrameId, now: Time) {
        let frame = &body.code.frames[id];
        // Control leaves such a frame only by falling out, so it can have a result for nothing.
        let could_have_result =
            frame.kind == FrameKind::Loop && frame.ty == BlockType::Empty && !frame.dead_end;
        let inside =
            self.ghosts.iter().rev().take_while(|&&ghost| self.all_ghosts[ghost].taken_at > self.arm().time);
        let survivor = inside.take_while(|_| could_have_result).copied().find(|&ghost| {
            let Ghost { taken_by, result_of, .. } = self.all_ghosts[ghost];
            result_of.is_none()
                && matches!(body.code[taken_by].kind, Kind::Set(value) if body.values[value].reads > 0)
        });
        let arm = self.end_arm();
        self.push(frame.close, frame.results, arm.beginning, now);
        if let Some(ghost) = survivor {
            self.all_ghosts[ghost].place = self.ghosts.len() as u32;
            self.all_ghosts[ghost].result_of = Some((id, arm.beginning));
            self.ghosts.push(ghost);
        }
    }

    /// A branch that does not come back discards the stack, so the drops before it can go. The drop of a
    /// reference stays if a call or a loop follows, during which its object can be freed.
    pub fn abandon_drops(&mut self, code: &mut Code, latest_call_or_loop: Time) {
        let arm = self.arm().time;
        while let Some(ghost) = self.ghosts.pop_if(|&mut ghost| self.all_ghosts[ghost].taken_at > arm) {
            let Ghost { taken_by, taken_at, .. } = self.all_ghosts[ghost];
            if let Kind::Drop(dropped) = code[taken_by].kind
                && (dropped == Dropped::Number || latest_call_or_loop < taken_at)
                && self.peaks.may_raise(taken_at, 1)
            {
                self.peaks.raise(taken_at, 1);
                code.delete(taken_by);
            }
        }
    }
}
