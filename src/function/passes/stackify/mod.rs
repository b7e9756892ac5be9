//! Passes values on the operand stack instead of through locals.
//!
//! ```text
//! stay     A  set x  S  get x                 ─►  A  S
//! tee      A  set x  S  get x  ... get x      ─►  A  tee x  S  ... get x
//! sink     A  set x  B  get x  sub            ─►  B  A  sub
//! swap     A  set x  B  get x  add            ─►  A  B  add
//! hoist    A  set x  S  get p  get x          ─►  get p  A  S
//! repeat   i32.const 0  set x  i32.const 0    ─►  i32.const 0  tee x
//! drop     A  drop  S  return                 ─►  A  S  return
//! ```
//!
//! One forward pass simulates the stack. A value that a set stores remains *available* where it lay, until
//! something under it is popped. A get can take an available value from the stack, or have the value's
//! expression tree moved down to it. No value comes to wait under a frame. Every walk over a tree is bounded, so
//! the pass is linear.

mod effects;
mod forward;
mod hoist;
mod peaks;
mod stack;

use crate::function::ir::{
    Code, FrameId, FrameKind, Inst, InstId, Kind, Local, Locals, Op, Value, Values, Webs, binary,
};
use effects::{LastEffects, Position};
use stack::{RepeatKey, Stack};
use wasmparser::BlockType;

/// What may move.
#[derive(Clone, Copy, Default)]
pub struct Motion {
    /// The imported globals come first, and may alias one another.
    pub imported_globals: u32,
    /// Whether a tree may move down, which can extend the live ranges of the locals that it reads.
    pub may_sink: bool,
}

/// The parts of the IR that this pass edits and reads.
struct Ir<'a> {
    code: &'a mut Code,
    values: &'a mut Values,
    locals: &'a Locals,
    webs: &'a Webs,
}

impl Ir<'_> {
    #[inline]
    fn local_of(&self, value: Value) -> &Local {
        self.locals.of(self.values, value)
    }
}

#[derive(Default)]
pub struct Stackifier {
    pub steps: u64,
    effects: LastEffects,
    stack: Stack,
    now: Position,
    motion: Motion,
}

impl Stackifier {
    pub fn run(
        &mut self,
        code: &mut Code,
        values: &mut Values,
        locals: &Locals,
        webs: &Webs,
        motion: Motion,
    ) {
        let ir = &mut Ir { code, values, locals, webs };
        (self.now, self.steps, self.motion) = (Position::default().next(), 0, motion);
        self.effects.reset(webs, motion.imported_globals);
        self.stack.reset(ir);
        let open = ir.code.function_frame().open;
        let (mut id, mut now) = (ir.code[open].next, self.now);
        while id != open {
            now = now.next();
            self.now = now;
            id = self.visit(ir, id, now);
        }
        self.steps += ir.code.insts.len() as u64;
    }

    /// An upper bound on the height of the operand stack.
    pub fn peak_height(&self) -> u32 {
        self.stack.peaks.overall()
    }

    /// Returns the instruction that followed `id`.
    #[inline(always)]
    fn visit(&mut self, ir: &mut Ir<'_>, id: InstId, now: Position) -> InstId {
        let inst = &ir.code[id];
        let next = inst.next;
        // The commonest kinds have arms of their own, so that each is matched once.
        match inst.kind {
            Kind::Get(value) => {
                let stored = self.stack.stored_of[value];
                let is_replaced = stored.is_some_and(|stored| self.forward_to_get(ir, id, value, stored))
                    || self.stack.may_repeat(RepeatKey::of_value(value)) && self.forward_to_repeat(ir, id);
                if !is_replaced {
                    self.effects.record_read(ir.webs.of_value[value], now);
                    self.stack.push_leaf(id, now);
                }
            }
            Kind::Const => {
                let may_repeat = self.stack.may_repeat_any()
                    && self.stack.may_repeat(RepeatKey::of_constant(ir.code, inst));
                if !(may_repeat && self.forward_to_repeat(ir, id)) {
                    self.stack.push_leaf(id, now);
                }
            }
            Kind::Pure => self.stack.apply(id, (inst.pops, inst.pushes), now),
            Kind::Load => {
                self.effects.record_trap(now);
                self.stack.apply(id, (inst.pops, inst.pushes), now);
            }
            Kind::Ordered => {
                self.effects.record_ordered(now);
                self.stack.apply(id, (inst.pops, inst.pushes), now);
            }
            Kind::Call => {
                self.effects.record(ir, inst, now);
                self.stack.apply(id, (inst.pops, inst.pushes), now);
            }
            Kind::Open(frame) => {
                self.effects.record(ir, inst, now);
                self.stack.open(ir.code, frame, now);
            }
            Kind::Close(frame) => {
                self.effects.record(ir, inst, now);
                self.stack.close(ir.code, frame, now);
                self.fix_unreachable_end(ir, frame, id);
            }
            Kind::BrIf(_) => {
                self.effects.record_control(now);
                self.stack.apply(id, (inst.pops, inst.pushes), now);
            }
            Kind::Tee(value) => {
                self.effects.record_write(ir, value, now);
                self.stack.apply(id, (1, 1), now);
            }
            Kind::Set(value) => {
                self.effects.record_write(ir, value, now);
                self.stack.store(ir, id, now);
            }
            _ => self.visit_other(ir, id),
        }
        next
    }

    #[inline(always)]
    fn visit_other(&mut self, ir: &mut Ir<'_>, id: InstId) {
        if let Kind::Check = ir.code[id].kind {
            ir.code.relax_division(id);
        }
        let inst = &ir.code[id];
        self.effects.record(ir, inst, self.now);
        match inst.kind {
            Kind::Drop(_) => self.stack.store(ir, id, self.now),
            Kind::Arm(frame) => {
                self.stack.next_arm(id, inst, self.now);
                self.fix_unreachable_end(ir, frame, id);
            }
            Kind::Br(_) | Kind::BrTable(_) | Kind::Rethrow(_) | Kind::Exit => {
                self.stack.apply(id, (inst.pops, inst.pushes), self.now);
                self.stack.delete_drops_before_branch(ir.code, self.effects.latest_call());
            }
            _ => self.stack.apply(id, (inst.pops, inst.pushes), self.now),
        }
    }

    /// After a frame whose end is unreachable, the validator still expects the results of the arm around it.
    /// The frame can be typed to give them if nothing lies under it. Otherwise an `unreachable` follows it.
    fn fix_unreachable_end(&mut self, ir: &mut Ir<'_>, outer: FrameId, arm_end: InstId) {
        let code = &mut *ir.code;
        let Kind::Close(inner) = code.before(arm_end).kind else { return };
        if !code.frames[inner].unreachable_end {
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
            let trap = code.with_encoding(trap, &[binary::UNREACHABLE]);
            code.insert_before(arm_end, trap);
        }
    }
}
