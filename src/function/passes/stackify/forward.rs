//! Forwards a stored value to its get on the stack: by leaving it where it lay, or by sinking its tree.

use super::effects::Position;
use super::hoist::MAX_HOISTED;
use super::stack::{Operand, REPEAT_WINDOW, Stored, StoredId, TreeStart};
use super::{Ir, Stackifier};
use crate::function::ir::{FrameKind, Inst, InstId, Kind, Source, Value, WALK_LIMIT};

impl Stackifier {
    /// Replaces `get` by the value that its set stored, if that can be had on the stack.
    #[inline]
    pub(super) fn forward_to_get(
        &mut self,
        ir: &mut Ir<'_>,
        get: InstId,
        value: Value,
        id: StoredId,
    ) -> bool {
        if ir.code.waits(get) {
            return false;
        }
        self.stack.forget_forwarded(ir.code);
        let stored = self.stack.stored[id];
        let keeps_write = ir.values[value].uses() > 1 || ir.local_of(value).pinned;
        // A value left in place makes those stored after it unavailable, unless they are forwarded next.
        let prefers_to_stay = self.is_on_top(id)
            && (self.stack.available.last() == Some(&id)
                || matches!(ir.code.after(get).kind, Kind::Get(next) if self.lies_above(next, id)));
        if !prefers_to_stay && self.sink(ir, get, stored, keeps_write) {
            self.stack.stored[id].place = u32::MAX;
        } else if !self.leave_in_place(ir, get, id) {
            return false;
        }
        self.stack.stored_of[value] = None;
        ir.code.delete(get);
        ir.values[value].reads -= 1;
        if keeps_write {
            ir.code.rewrite_write(stored.popped_by, Kind::Tee(value));
        } else {
            self.delete_write(ir, id, value);
        }
        true
    }

    /// Replaces a get or a constant by the same value that a set just took, which makes that set a tee.
    #[inline]
    pub(super) fn forward_to_repeat(&mut self, ir: &mut Ir<'_>, id: InstId) -> bool {
        let (code, wanted) = (&*ir.code, &ir.code[id]);
        let found = self.stack.available.iter().rev().take(REPEAT_WINDOW).find_map(|&stored| {
            let set = self.stack.stored[stored].popped_by;
            // A value that has gets of its own is better kept for those.
            let Kind::Set(written) = code[set].kind else { return None };
            let is_same = ir.values[written].reads == 0
                && match (code.before(set).kind, wanted.kind) {
                    (Kind::Const, Kind::Const) => {
                        code.bytes(code.before(set)) == code.bytes(wanted)
                            && !ir.locals.val_type(ir.values[written].local).is_reference_type()
                    }
                    (Kind::Get(made) | Kind::Tee(made), Kind::Get(value)) => {
                        made == value && ir.local_of(value).ty == ir.local_of(written).ty
                    }
                    _ => false,
                };
            is_same.then_some((stored, set, written))
        });
        let Some((stored, set, written)) = found.filter(|_| !code.waits(id)) else { return false };
        if !self.leave_in_place(ir, id, stored) {
            return false;
        }
        ir.code.rewrite_write(set, Kind::Tee(written));
        if let Kind::Get(value) = ir.code[id].kind {
            ir.values[value].reads -= 1;
            if ir.values[value].uses() == 0 && !ir.local_of(value).pinned {
                ir.code.delete(ir.code[set].prev);
                ir.values[value].source = Source::Deleted;
            }
        }
        ir.code.delete(id);
        true
    }

    fn is_on_top(&self, id: StoredId) -> bool {
        let position = self.stack.stored[id].popped_at;
        self.stack.is_available(id)
            && self.stack.arm().position < position
            && self.stack.operands.last().is_none_or(|operand| operand.position < position)
    }

    fn lies_above(&self, value: Value, stored: StoredId) -> bool {
        self.stack.stored_of[value].is_some_and(|other| other > stored && self.stack.is_available(other))
    }

    /// Deletes the set of a value that is on the stack now and has no other use.
    fn delete_write(&mut self, ir: &mut Ir<'_>, id: StoredId, value: Value) {
        let stored = self.stack.stored[id];
        let producer = ir.code[stored.popped_by].prev;
        ir.code.delete(stored.popped_by);
        ir.values[value].source = Source::Deleted;
        let in_place = self.stack.is_available(id);
        // It is on top, or second if its consumer's operands were swapped.
        let Some(operand) =
            self.stack.operands.iter_mut().rev().take(2).find(|operand| operand.producer == stored.popped_by)
        else {
            return;
        };
        operand.producer = producer;
        if let Some(covered) = stored.covered.filter(|_| in_place) {
            operand.position = stored.operand.position;
            self.stack.available[stored.place as usize] = covered;
            self.stack.stored[covered].place = stored.place;
        }
    }

    /// Moves the value's expression tree, with its set, down to `get`.
    fn sink(&mut self, ir: &mut Ir<'_>, get: InstId, stored: Stored, keeps_write: bool) -> bool {
        let (arm, set) = (self.stack.arm(), stored.popped_by);
        let Some(TreeStart { inst: first, .. }) = stored.operand.start else { return false };
        if !self.motion.may_sink || arm.loop_start > stored.popped_at {
            return false;
        }
        let same_arm = arm.position == stored.arm;
        // No write enters a frame that has operands under it.
        let may_write = same_arm || arm.operands_under == 0;
        let may_sink = |inst: &Inst| {
            (may_write || !matches!(inst.kind, Kind::Set(_) | Kind::Tee(_)))
                && self.effects.may_sink(ir, inst, stored.popped_at, same_arm)
        };
        if keeps_write && !may_sink(&ir.code[set]) && !(may_write && self.dominates_other_reads(ir, stored)) {
            return false;
        }
        let last = ir.code[set].prev;
        let mut height = self.stack.operands.len() as u32;
        let mut peak = height;
        for (count, inst) in ir.code.span(first, last).enumerate() {
            self.steps += 1;
            if count == WALK_LIMIT || !may_sink(inst) {
                return false;
            }
            height = height - u32::from(inst.pops) + u32::from(inst.pushes);
            peak = peak.max(height);
        }
        if !self.stack.peaks.allows(peak) {
            return false;
        }
        self.stack.peaks.record(self.now, peak);
        for inst in ir.code.span(first, if keeps_write { set } else { last }) {
            self.effects.record(ir, inst, self.now);
        }
        ir.code.move_before(get, first, set);
        let start = Some(TreeStart { inst: first, position: self.now });
        self.stack.operands.push(Operand { start, producer: set, position: self.now });
        true
    }

    /// Whether every use of the value is a get between here and the end of this arm. Its write can then sink to
    /// here past any branch.
    fn dominates_other_reads(&self, ir: &Ir<'_>, stored: Stored) -> bool {
        let Kind::Set(value) = ir.code[stored.popped_by].kind else { return false };
        let (frame, local) = (&ir.code.frames[self.stack.arm().frame], ir.local_of(value));
        let arm_end = if self.stack.arm().is_first { frame.first_arm_end } else { frame.close };
        ir.values[value].implicit_uses == 0
            && !ir.values[value].releases
            && !local.needs_init
            && !local.is_unsplit
            && (self.stack.arm().is_first || frame.kind == FrameKind::If)
            && self.effects.is_unread_since(ir.webs.of_value[value], stored.popped_at)
            && ir.values[value].last_read < ir.code[arm_end].origin
    }

    /// Makes a stored value an operand where it lay, and brings it to the top for the instruction after `user`.
    fn leave_in_place(&mut self, ir: &mut Ir<'_>, user: InstId, id: StoredId) -> bool {
        let stored = self.stack.stored[id];
        if !self.stack.is_available(id) || !self.stack.may_wait(stored.popped_at, 1) {
            return false;
        }
        let is_later = |position: Position| position > stored.popped_at;
        let operands = self
            .stack
            .operands
            .iter()
            .rev()
            .take(MAX_HOISTED + 1)
            .take_while(|it| is_later(it.position))
            .count();
        let arms = self
            .stack
            .arms
            .iter()
            .rev()
            .take(MAX_HOISTED + 1)
            .take_while(|arm| is_later(arm.position))
            .count();
        let (mut start, producer) = (stored.operand.start, stored.popped_by);
        let mut place = self.stack.operands.len();
        if operands + arms > 0 {
            let consumer = ir.code[user].next;
            let mirrored = ir.code[consumer].op.mirrored().filter(|_| (operands, arms) == (1, 0));
            if let Some((op, opcode)) = mirrored {
                ir.code[consumer] = ir.code.with_encoding(ir.code[consumer], &[opcode]);
                ir.code[consumer].op = op;
                place -= 1;
            } else {
                start = start.and_then(|to| self.clear_above(ir, stored, to, (operands, arms)));
                if start.is_none() {
                    return false;
                }
            }
        }
        self.stack.operands.insert(place, Operand { start, producer, position: stored.popped_at });
        self.stack.peaks.raise(stored.popped_at, 1);
        self.stack.peaks.record(self.now, self.stack.operands.len() as u32);
        true
    }
}
