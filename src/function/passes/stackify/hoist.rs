//! Clears the stack above a stored value, by moving what lies there to before the value's tree.

use super::stack::{Operand, Stored, TreeStart};
use super::{Ir, Stackifier};
use crate::function::ir::{FrameKind, InstId, Kind, Source, WALK_LIMIT};

/// The most operands, and the most block openers, that are hoisted for one value.
pub const MAX_HOISTED: usize = 24;

impl Stackifier {
    /// Moves the operands and block openers above a stored value to under it. Returns its tree's new start.
    pub(super) fn clear_above(
        &mut self,
        ir: &mut Ir<'_>,
        stored: Stored,
        to: TreeStart,
        (operands, arms): (usize, usize),
    ) -> Option<TreeStart> {
        if operands > 0 && !self.stack.may_wait(to.position, operands as u32 + 1) {
            return None;
        }
        let start = self.hoist_or_fork(ir, stored, to, (operands, arms))?;
        self.stack.peaks.raise(to.position, operands as u32);
        Some(start)
    }

    fn hoist_or_fork(
        &mut self,
        ir: &mut Ir<'_>,
        stored: Stored,
        to: TreeStart,
        (operands, arms): (usize, usize),
    ) -> Option<TreeStart> {
        let fork = if arms == 0 { self.find_fork(ir, stored, to) } else { None };
        let Some(tee) = fork else {
            return self.hoist(ir, stored, to, (operands, arms)).then_some(to);
        };
        let forked = self.stack.operands.pop()?;
        let hoisted = self.hoist(ir, stored, to, (operands - 1, arms));
        self.stack.operands.push(forked);
        if hoisted { self.fork(ir, tee, to) } else { None }
    }

    /// The tee that the top operand's tree starts by reading, if the stored value's tree starts from it too.
    fn find_fork(&self, ir: &Ir<'_>, stored: Stored, to: TreeStart) -> Option<InstId> {
        let (code, top) = (&*ir.code, self.stack.operands.last()?);
        let get = top.start?.inst;
        let Kind::Get(value) = code[get].kind else { return None };
        let Source::Write(tee) = ir.values[value].source else { return None };
        if top.position < stored.popped_at || code.waits(get) || code[tee].kind != Kind::Tee(value) {
            return None;
        }
        let mut rest = code.span(get, top.producer).enumerate().skip(1);
        if ir.local_of(value).pinned
            || !rest.all(|(count, inst)| count < WALK_LIMIT && self.effects.may_hoist(ir, inst, to.position))
        {
            return None;
        }
        let (mut at, mut height) = (to.inst, 0);
        for _ in 0..WALK_LIMIT {
            if at == stored.popped_by || matches!(code[at].kind, Kind::Open(_)) {
                break;
            }
            height += i32::from(code[at].pushes) - i32::from(code[at].pops);
            if at == tee {
                return (height == 1).then_some(tee);
            }
            at = code[at].next;
        }
        None
    }

    /// Makes the top operand's tree start from the tee, and the stored value's tree from a get. Returns that get.
    fn fork(&mut self, ir: &mut Ir<'_>, tee: InstId, to: TreeStart) -> Option<TreeStart> {
        let top = self.stack.operands.last_mut()?;
        let (get, resume) = (top.start?.inst, ir.code[tee].next);
        let producer = if top.producer == get { tee } else { top.producer };
        ir.code.move_before(resume, get, top.producer);
        ir.code.move_before(resume, get, get);
        *top = Operand { start: Some(to), producer, position: to.position.just_before() };
        Some(TreeStart { inst: get, position: to.position })
    }

    /// Moves the top operands, and the openers of the innermost blocks, to before `to`.
    fn hoist(&mut self, ir: &mut Ir<'_>, stored: Stored, to: TreeStart, counts: (usize, usize)) -> bool {
        let (operands, arms) = counts;
        if operands.max(arms) > MAX_HOISTED {
            return false;
        }
        let stack = &mut self.stack;
        let (first_operand, first_arm) = (stack.operands.len() - operands, stack.arms.len() - arms);
        let may_hoist = |operand: &Operand| {
            let Some(TreeStart { inst: first, .. }) = operand.start else { return false };
            let mut span = ir.code.span(first, operand.producer).enumerate();
            span.all(|(count, inst)| count < WALK_LIMIT && self.effects.may_hoist(ir, inst, to.position))
        };
        if !stack.operands[first_operand..].iter().all(may_hoist) {
            return false;
        }
        if arms > 0 {
            let is_plain_block = |frame| {
                let frame = &ir.code.frames[frame];
                frame.kind == FrameKind::Block && frame.params == 0
            };
            // The blocks must not come to enclose a branch or the end of another frame.
            let is_unbranched = self.effects.is_straight_since(stored.popped_at);
            let covers_operands = stack.arm().operands_under > stack.arms[first_arm - 1].operands_under;
            if !is_unbranched
                || covers_operands
                || !self.effects.may_enclose(to.position)
                || !stack.arms[first_arm..].iter().all(|arm| is_plain_block(arm.frame))
            {
                return false;
            }
            stack.available.truncate(stored.place as usize + 1);
        }
        let earlier = to.position.just_before();
        for arm in &mut stack.arms[first_arm..] {
            let open = ir.code.frames[arm.frame].open;
            ir.code.move_before(to.inst, open, open);
            (arm.start, arm.position) = (Some(TreeStart { inst: open, position: to.position }), earlier);
        }
        for operand in &mut stack.operands[first_operand..] {
            if let Some(start) = &mut operand.start {
                ir.code.move_before(to.inst, start.inst, operand.producer);
                (start.position, operand.position) = (to.position, earlier);
            }
        }
        true
    }
}
