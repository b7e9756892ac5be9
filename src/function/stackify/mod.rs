//! Passes values on the operand stack instead of through locals.
//!
//! ```text
//! stay     A  set x  S  get x             ─►  A  S
//! tee      A  set x  S  get x  ... get x  ─►  A  tee x  S  ... get x
//! sink     A  set x  B  get x  sub        ─►  B  A  sub
//! swap     A  set x  B  get x  add        ─►  A  B  add
//! hoist    A  set x  S  get p  get x      ─►  get p  A  S
//! repeat   i32.const 0  set x  i32.const 0    ─►  i32.const 0  tee x
//! abandon  A  drop  S  return             ─►  A  S  return
//! ```
//!
//! One forward pass mimics the stack. Each set leaves a *ghost* of its value where that lay, and the
//! ghost lasts until something under it is popped. A get whose ghost is on top can take the value from
//! there. Every walk over a tree is bounded, so the pass is linear.

mod motion;
mod peaks;
mod stack;
mod supply;

use super::body::Body;
use super::code::{FrameId, FrameKind, Inst, InstId, Kind};
use super::operators::Op;
use super::webs::Webs;
use super::wire;
use motion::{Clock, Time};
use stack::Stack;
use wasmparser::BlockType;

#[derive(Default)]
pub(super) struct Stackifier {
    pub steps: u64,
    clock: Clock,
    stack: Stack,
    now: Time,
    /// Whether a tree may move down, which can keep the locals that it reads alive for longer.
    may_sink: bool,
}

impl Stackifier {
    pub fn run(&mut self, body: &mut Body, webs: &Webs, imported_globals: u32, may_sink: bool) {
        (self.now, self.steps, self.may_sink) = (Time::default().next(), 0, may_sink);
        self.clock.reset(webs, imported_globals);
        self.stack.reset(body);
        let (open, end) = (body.code.function_frame().open, body.code.function_frame().close);
        let mut next = body.code[open].next;
        loop {
            let id = next;
            next = body.code[id].next;
            self.now = self.now.next();
            self.visit(body, webs, id);
            if id == end {
                break;
            }
        }
        self.steps += body.code.insts.len() as u64;
    }

    #[inline]
    fn visit(&mut self, body: &mut Body, webs: &Webs, id: InstId) {
        let kind = body.code[id].kind;
        // The commonest kinds have arms of their own, so that each is told apart once.
        match kind {
            Kind::Get(value) if self.supply_read(body, webs, id, value) => {}
            Kind::Get(_) | Kind::Const if self.stack.may_repeat() && self.supply_repeat(body, webs, id) => {}
            Kind::Get(value) => {
                self.clock.record_read(webs.of_value[value], self.now);
                self.stack.push_leaf(id, self.now);
            }
            Kind::Const => self.stack.push_leaf(id, self.now),
            Kind::Pure => self.stack.apply(id, &body.code[id], self.now),
            _ => self.visit_effect(body, webs, id),
        }
    }

    #[inline]
    fn visit_effect(&mut self, body: &mut Body, webs: &Webs, id: InstId) {
        body.code.relax_division(id);
        let inst = &body.code[id];
        self.clock.record(body, webs, inst, self.now);
        match inst.kind {
            Kind::Set(_) | Kind::Drop(_) => self.stack.leave_ghost(body, id, self.now),
            Kind::Open(frame) => self.stack.open(&body.code, frame, self.now),
            Kind::Arm(frame) => {
                self.stack.next_arm(id, inst, self.now);
                self.seal_dead_end(body, frame, id);
            }
            Kind::Close(frame) => {
                self.stack.close(body, frame, self.now);
                self.seal_dead_end(body, frame, id);
            }
            Kind::Br(_) | Kind::BrTable(_) | Kind::Rethrow(_) | Kind::Exit => {
                self.stack.apply(id, inst, self.now);
                self.stack.abandon_drops(&mut body.code, self.clock.latest_call_or_loop());
            }
            _ => self.stack.apply(id, inst, self.now),
        }
    }

    /// After a frame that control never leaves, the validator still expects the results of the arm around
    /// it. That frame can claim to have them, if nothing lies under it; otherwise `unreachable` follows.
    fn seal_dead_end(&mut self, body: &mut Body, outer: FrameId, arm_end: InstId) {
        let code = &mut body.code;
        let Kind::Close(inner) = code.before(arm_end).kind else { return };
        if !code.frames[inner].dead_end {
            return;
        }
        let (outer, frame) = (&code.frames[outer], &code.frames[inner]);
        let has_simple_type = match outer.ty {
            _ if outer.kind == FrameKind::Function => outer.results <= 1,
            BlockType::FuncType(_) => false,
            BlockType::Empty | BlockType::Type(_) => true,
        };
        if has_simple_type && frame.params == 0 && self.stack.left_in_last_arm == usize::from(frame.results) {
            code.frames[inner].inherits_type = true;
        } else {
            let trap = Inst::new(Kind::Exit, Op::Unreachable, (0, 0), code[arm_end].origin);
            let trap = code.spell(trap, &[wire::UNREACHABLE]);
            code.insert_before(arm_end, trap);
        }
    }
}
