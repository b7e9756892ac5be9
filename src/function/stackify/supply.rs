//! The ways to give a get its value without reading a local.

use super::Stackifier;
use super::motion::Time;
use super::stack::{Beginning, Ghost, GhostId, Operand, REPEAT_WINDOW};
use crate::function::body::Body;
use crate::function::code::{FrameKind, InstId, Kind, WALK_LIMIT};
use crate::function::values::{Source, Value};
use crate::function::webs::Webs;

/// The most operands and block openers that move up to make way for one value.
const MOST_HOISTED: usize = 24;

impl Stackifier {
    /// Replaces `get` by the value that its set stored, if that can be had on the stack.
    #[inline]
    pub(super) fn supply_read(&mut self, body: &mut Body, webs: &Webs, get: InstId, value: Value) -> bool {
        let Some(id) = self.stack.ghost_of[value] else { return false };
        self.stack.forget_spent_ghosts(&body.code);
        let ghost = self.stack.all_ghosts[id];
        let keeps_write = body.values[value].uses() > 1 || body.local_of(value).pinned;
        // To leave a value in place buries the ghosts above it, unless they are about to be taken too.
        let prefers_to_stay = self.is_on_top(id)
            && (self.stack.ghosts.last() == Some(&id)
                || matches!(body.code.after(get).kind, Kind::Get(next) if self.lies_above(next, id)));
        if !prefers_to_stay && self.sink(body, webs, get, ghost, keeps_write) {
            self.stack.all_ghosts[id].place = u32::MAX;
        } else if !self.leave_in_place(body, webs, get, id) {
            return false;
        }
        self.stack.ghost_of[value] = None;
        body.code.delete(get);
        body.values[value].reads -= 1;
        if keeps_write {
            body.code.rewrite_write(ghost.taken_by, Kind::Tee(value));
        } else {
            self.delete_write(body, id, value);
        }
        true
    }

    /// Replaces a get or a constant by the same value that a set just took, which makes that set a tee.
    #[inline]
    pub(super) fn supply_repeat(&mut self, body: &mut Body, webs: &Webs, id: InstId) -> bool {
        let (code, wanted) = (&body.code, &body.code[id]);

        let found = self.stack.ghosts.iter().rev().take(REPEAT_WINDOW).find_map(|&ghost| {
            let set = self.stack.all_ghosts[ghost].taken_by;
            // A value with gets of its own may have a better use for its ghost.
            let Kind::Set(stored) = code[set].kind else { return None };
            let is_same = body.values[stored].reads == 0
                && match (code.before(set).kind, wanted.kind) {
                    (Kind::Const, Kind::Const) => {
                        code.bytes(code.before(set)) == code.bytes(wanted)
                            && !body.locals.val_type(body.values[stored].local).is_reference_type()
                    }
                    (Kind::Get(made) | Kind::Tee(made), Kind::Get(value)) => {
                        made == value && body.local_of(value).ty == body.local_of(stored).ty
                    }
                    _ => false,
                };
            is_same.then_some((ghost, set, stored))
        });
        let Some((ghost, set, stored)) = found else { return false };
        if !self.leave_in_place(body, webs, id, ghost) {
            return false;
        }
        body.code.rewrite_write(set, Kind::Tee(stored));
        if let Kind::Get(value) = body.code[id].kind {
            body.values[value].reads -= 1;
            if body.values[value].uses() == 0 && !body.local_of(value).pinned {
                body.code.delete(body.code[set].prev);
                body.values[value].source = Source::Deleted;
            }
        }
        body.code.delete(id);
        true
    }

    fn is_on_top(&self, id: GhostId) -> bool {
        let time = self.stack.all_ghosts[id].taken_at;
        self.stack.is_in_place(id)
            && self.stack.arm().time < time
            && self.stack.operands.last().is_none_or(|operand| operand.time < time)
    }

    fn lies_above(&self, value: Value, ghost: GhostId) -> bool {
        self.stack.ghost_of[value].is_some_and(|other| other > ghost && self.stack.is_in_place(other))
    }

    /// Deletes the set of a value that is on the stack now and has no other use.
    fn delete_write(&mut self, body: &mut Body, id: GhostId, value: Value) {
        let ghost = self.stack.all_ghosts[id];
        let producer = body.code[ghost.taken_by].prev;
        body.code.delete(ghost.taken_by);
        body.values[value].source = Source::Deleted;
        let in_place = self.stack.is_in_place(id);
        // It is on top, or second if its consumer's operands were swapped.
        let Some(operand) =
            self.stack.operands.iter_mut().rev().take(2).find(|operand| operand.producer == ghost.taken_by)
        else {
            return;
        };
        operand.producer = producer;
        if let Some(covered) = ghost.covered.filter(|_| in_place && ghost.result_of.is_none()) {
            operand.time = ghost.operand.time;
            self.stack.ghosts[ghost.place as usize] = covered;
            self.stack.all_ghosts[covered].place = ghost.place;
        }
    }

    /// Moves the code that makes the value, with its set, down to `get`.
    fn sink(&mut self, body: &mut Body, webs: &Webs, get: InstId, ghost: Ghost, keeps_write: bool) -> bool {
        let (arm, set) = (self.stack.arm(), ghost.taken_by);
        let Some(Beginning { inst: first, .. }) = ghost.operand.beginning else { return false };
        if !self.may_sink || arm.loop_time > ghost.taken_at {
            return false;
        }
        let same_arm = arm.time == ghost.arm;
        let may_sink = |inst| self.clock.may_sink(body, webs, inst, ghost.taken_at, same_arm);
        if keeps_write && !may_sink(&body.code[set]) && !self.dominates_other_reads(body, webs, ghost) {
            return false;
        }
        let last = body.code[set].prev;
        let mut height = self.stack.operands.len() as u32;
        let mut peak = height;
        for (count, inst) in body.code.span(first, last).enumerate() {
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
        for inst in body.code.span(first, if keeps_write { set } else { last }) {
            self.clock.record(body, webs, inst, self.now);
        }
        body.code.move_before(get, first, set);
        let beginning = Some(Beginning { inst: first, time: self.now });
        self.stack.operands.push(Operand { beginning, producer: set, time: self.now });
        true
    }

    /// Whether every use of the ghost's value is a get from here to the end of this arm, so that its write
    /// can come down to here past any branch.
    fn dominates_other_reads(&self, body: &Body, webs: &Webs, ghost: Ghost) -> bool {
        let Kind::Set(value) = body.code[ghost.taken_by].kind else { return false };
        let (frame, local) = (&body.code.frames[self.stack.arm().frame], body.local_of(value));
        let arm_end = if self.stack.arm().is_first { frame.first_arm_end } else { frame.close };
        body.values[value].carried == 0
            && !local.needs_init
            && !local.is_unsplit
            && (self.stack.arm().is_first || frame.kind == FrameKind::If)
            && self.clock.is_unread_since(webs.of_value[value], ghost.taken_at)
            && body.values[value].last_read < body.code[arm_end].origin
    }

    /// Makes a ghost a real operand where it lay, and on top as far as the instruction after `user` can tell.
    fn leave_in_place(&mut self, body: &mut Body, webs: &Webs, user: InstId, id: GhostId) -> bool {
        let ghost = self.stack.all_ghosts[id];
        if !self.stack.is_in_place(id) || !self.stack.peaks.may_raise(ghost.taken_at, 1) {
            return false;
        }
        let is_later = |time: Time| time > ghost.taken_at;
        let operands = self
            .stack
            .operands
            .iter()
            .rev()
            .take(MOST_HOISTED + 1)
            .take_while(|it| is_later(it.time))
            .count();
        let arms =
            self.stack.arms.iter().rev().take(MOST_HOISTED + 1).take_while(|arm| is_later(arm.time)).count();
        let (mut beginning, producer) = match ghost.result_of {
            Some((frame, beginning)) => (beginning, body.code.frames[frame].close),
            None => (ghost.operand.beginning, ghost.taken_by),
        };
        let mut place = self.stack.operands.len();
        if operands + arms > 0 {
            let consumer = body.code[user].next;
            let mirrored = body.code[consumer].op.mirrored().filter(|_| (operands, arms) == (1, 0));
            if let Some((op, opcode)) = mirrored {
                body.code[consumer] = body.code.spell(body.code[consumer], &[opcode]);
                body.code[consumer].op = op;
                place -= 1;
            } else {
                beginning = beginning.and_then(|to| self.make_way(body, webs, ghost, to, (operands, arms)));
                if beginning.is_none() {
                    return false;
                }
            }
        }
        if let (Some((frame, _)), Kind::Set(value)) = (ghost.result_of, body.code[ghost.taken_by].kind) {
            body.code.give_result(frame, body.locals.val_type(body.values[value].local));
        }
        self.stack.operands.insert(place, Operand { beginning, producer, time: ghost.taken_at });
        self.stack.peaks.raise(ghost.taken_at, 1);
        self.stack.peaks.record(self.now, self.stack.operands.len() as u32);
        true
    }

    /// Puts what lies above a ghost under it, and returns where the ghost's code then begins.
    fn make_way(
        &mut self,
        body: &mut Body,
        webs: &Webs,
        ghost: Ghost,
        to: Beginning,
        (operands, arms): (usize, usize),
    ) -> Option<Beginning> {
        if !self.stack.peaks.may_raise(to.time, operands as u32 + 1) {
            return None;
        }
        let beginning = self.move_above_under(body, webs, ghost, to, (operands, arms))?;
        self.stack.peaks.raise(to.time, operands as u32);
        Some(beginning)
    }

    fn move_above_under(
        &mut self,
        body: &mut Body,
        webs: &Webs,
        ghost: Ghost,
        to: Beginning,
        (operands, arms): (usize, usize),
    ) -> Option<Beginning> {
        let fork = if arms == 0 { self.find_fork(body, webs, ghost, to) } else { None };
        let Some(tee) = fork else {
            return self.hoist(body, webs, ghost, to, (operands, arms)).then_some(to);
        };
        let forked = self.stack.operands.pop()?;
        let hoisted = self.hoist(body, webs, ghost, to, (operands - 1, arms));
        self.stack.operands.push(forked);
        if hoisted { self.fork(body, tee, to) } else { None }
    }

    /// The tee that the top operand starts by reading, if the ghost's code starts from that tee too.
    fn find_fork(&self, body: &Body, webs: &Webs, ghost: Ghost, to: Beginning) -> Option<InstId> {
        let (code, top) = (&body.code, self.stack.operands.last()?);
        let get = top.beginning?.inst;
        let Kind::Get(value) = code[get].kind else { return None };
        let Source::Write(tee) = body.values[value].source else { return None };
        if top.time < ghost.taken_at || ghost.result_of.is_some() || code[tee].kind != Kind::Tee(value) {
            return None;
        }
        let mut rest = code.span(get, top.producer).enumerate().skip(1);
        if body.local_of(value).pinned
            || !rest.all(|(count, inst)| count < WALK_LIMIT && self.clock.may_rise(webs, inst, to.time))
        {
            return None;
        }
        let (mut at, mut height) = (to.inst, 0);
        for _ in 0..WALK_LIMIT {
            if at == ghost.taken_by || matches!(code[at].kind, Kind::Open(_)) {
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

    /// Has the top operand start from the tee, and the ghost's code from a get after that. Returns the get.
    fn fork(&mut self, body: &mut Body, tee: InstId, to: Beginning) -> Option<Beginning> {
        let top = self.stack.operands.last_mut()?;
        let (get, resume) = (top.beginning?.inst, body.code[tee].next);
        let producer = if top.producer == get { tee } else { top.producer };
        body.code.move_before(resume, get, top.producer);
        body.code.move_before(resume, get, get);
        *top = Operand { beginning: Some(to), producer, time: to.time.just_before() };
        Some(Beginning { inst: get, time: to.time })
    }

    /// Moves the top operands, and the openers of the innermost blocks, to before `to`.
    fn hoist(
        &mut self,
        body: &mut Body,
        webs: &Webs,
        ghost: Ghost,
        to: Beginning,
        counts: (usize, usize),
    ) -> bool {
        let (operands, arms) = counts;
        if operands.max(arms) > MOST_HOISTED {
            return false;
        }
        let stack = &mut self.stack;
        let (first_operand, first_arm) = (stack.operands.len() - operands, stack.arms.len() - arms);
        let may_rise = |operand: &Operand| {
            let Some(Beginning { inst: first, .. }) = operand.beginning else { return false };
            let mut span = body.code.span(first, operand.producer).enumerate();
            span.all(|(count, inst)| count < WALK_LIMIT && self.clock.may_rise(webs, inst, to.time))
        };
        if !stack.operands[first_operand..].iter().all(may_rise) {
            return false;
        }
        if arms > 0 {
            let is_plain_block = |frame| {
                let frame = &body.code.frames[frame];
                frame.kind == FrameKind::Block && frame.params == 0
            };
            // What the blocks swallow must not be the end of another frame.
            let is_unbranched = self.clock.is_straight_since(ghost.taken_at);
            if !is_unbranched
                || !self.clock.may_enclose(to.time)
                || !stack.arms[first_arm..].iter().all(|arm| is_plain_block(arm.frame))
            {
                return false;
            }
            stack.ghosts.truncate(ghost.place as usize + 1);
        }
        let earlier = to.time.just_before();
        let mut next_operand = first_operand;
        for index in first_arm..=stack.arms.len() {
            let until = stack.arms.get(index).map_or(stack.operands.len(), |arm| arm.operands_under);
            for operand in &mut stack.operands[next_operand..until] {
                if let Some(beginning) = &mut operand.beginning {
                    body.code.move_before(to.inst, beginning.inst, operand.producer);
                    (beginning.time, operand.time) = (to.time, earlier);
                }
            }
            next_operand = until;
            if let Some(arm) = stack.arms.get_mut(index) {
                let open = body.code.frames[arm.frame].open;
                body.code.move_before(to.inst, open, open);
                (arm.beginning, arm.time) = (Some(Beginning { inst: open, time: to.time }), earlier);
            }
        }
        true
    }
}
