//! Sees that no value of a get or tee waits on the stack under a loop that writes its slot.
//!
//! ```text
//! get p  loop ... set p ... end  i32.sub    ─►    get p  tee t  loop ... set p ... end  i32.sub
//! ```
//!
//! wasmi before 1.0.6 reads such a local late, and gets the loop's value. Where the loop writes the web
//! itself, a tee hands the value to a new web. Either web is then reserved throughout the loop, so that
//! allocation gives its slot to nothing that the loop writes.
//!
//! One walk, under a budget. It runs only if a loop may have operands under it.

use crate::function::ir::{
    BlockId, Code, FrameId, FrameKind, Inst, InstId, Kind, Locals, OutOfSteps, Source, StackHeight, Value,
    Values, Web, WebId, Webs,
};
use wasm_regcompact_regalloc::entity::EntityVec;

const FREE_STEPS: u64 = 1 << 12;
const STEPS_PER_INSTRUCTION: u64 = 16;

/// An operand that wasmi may still hold as the name of a local.
#[derive(Clone, Copy)]
struct LazyOperand {
    height: u32,
    access: InstId,
    value: Value,
    block: BlockId,
}

#[derive(Clone, Copy, Default)]
struct WebState {
    /// How many of its values are under an open loop.
    waiting: u32,
    is_overwritten: bool,
}

#[derive(Default)]
pub struct LoopOperands {
    /// Each web must be live just before its instruction. In program order.
    pub reservations: Vec<(InstId, WebId)>,
    /// A reference got a tee, whose slot would keep its object alive. The result must not be used.
    pub copied_reference: bool,
    pub steps: u64,
    height: StackHeight,
    /// From the bottom of the stack up.
    lazy: Vec<LazyOperand>,
    /// For each open loop, how many of `lazy` are under it.
    under_loops: Vec<usize>,
    /// The results of the earlier arms of open frames.
    arm_results: Vec<(FrameId, LazyOperand)>,
    webs: EntityVec<WebId, WebState>,
    waiting: Vec<(InstId, LazyOperand)>,
}

impl LoopOperands {
    pub fn reset(&mut self) {
        self.reservations.clear();
        (self.steps, self.copied_reference) = (0, false);
    }

    pub fn run(
        &mut self,
        code: &mut Code,
        values: &mut Values,
        webs: &mut Webs,
        locals: &Locals,
    ) -> Result<(), OutOfSteps> {
        self.find_waiting(code, webs)?;
        for &(place, LazyOperand { access, mut value, block, .. }) in &self.waiting {
            let web = webs.of_value[value];
            if self.webs[web].is_overwritten {
                value = match code.after(access).kind {
                    // Any other tee would have consumed the operand, so an earlier iteration inserted this one.
                    Kind::Tee(copy) => copy,
                    _ => {
                        let Web { local, ty, .. } = webs[web];
                        let copy = values.define(Source::Write(code.insts.next_key()), local, block);
                        code.insert_after(access, Inst::tee(copy, code[access].origin));
                        webs.add_derived(copy, local, ty);
                        self.copied_reference |= locals.types[ty].is_reference_type();
                        copy
                    }
                };
            }
            self.reservations.push((place, webs.of_value[value]));
        }
        Ok(())
    }

    fn find_waiting(&mut self, code: &Code, webs: &Webs) -> Result<(), OutOfSteps> {
        let budget = FREE_STEPS + STEPS_PER_INSTRUCTION * code.insts.len() as u64;
        self.height.reset();
        self.lazy.clear();
        self.under_loops.clear();
        self.arm_results.clear();
        self.waiting.clear();
        self.webs.reset(webs.all.len(), WebState::default());
        for (id, inst, block) in code.iter_with_blocks() {
            let under_loop = self.under_loops.last().copied().unwrap_or(0);
            let is_loop = |frame: FrameId| code.frames[frame].kind == FrameKind::Loop;
            // Reading the web at each of these keeps it live after every write in the loop.
            let ends_path = match inst.kind {
                Kind::Close(frame) => is_loop(frame),
                Kind::Arm(_) => true,
                kind => kind.is_terminator(),
            };
            if ends_path {
                self.waiting.extend(self.lazy[..under_loop].iter().map(|&operand| (id, operand)));
                self.steps += under_loop as u64;
            }
            self.apply(code, id, inst);
            match inst.kind {
                Kind::Open(frame) if is_loop(frame) => {
                    self.under_loops.push(self.lazy.len());
                    for operand in &self.lazy[under_loop..] {
                        self.webs[webs.of_value[operand.value]].waiting += 1;
                    }
                }
                Kind::Close(frame) if is_loop(frame) => {
                    self.under_loops.pop();
                    for operand in &self.lazy[self.under_loops.last().copied().unwrap_or(0)..under_loop] {
                        self.webs[webs.of_value[operand.value]].waiting -= 1;
                    }
                }
                Kind::Set(value) | Kind::Tee(value) => {
                    let web = &mut self.webs[webs.of_value[value]];
                    web.is_overwritten |= web.waiting > 0;
                }
                _ => {}
            }
            if let Kind::Get(value) | Kind::Tee(value) = inst.kind {
                self.lazy.push(LazyOperand { height: self.height.current - 1, access: id, value, block });
            }
            if self.steps > budget {
                return Err(OutOfSteps);
            }
        }
        Ok(())
    }

    /// Forgets the lazy operands that `inst` consumes, and keeps those that wasmi may pass through it.
    fn apply(&mut self, code: &Code, id: InstId, inst: &Inst) {
        let untouched = self.height.step(inst);
        let first = self.lazy.partition_point(|operand| operand.height < untouched);
        let passed_through = match inst.kind {
            Kind::Arm(frame) => {
                self.arm_results.extend(self.lazy[first..].iter().map(|&operand| (frame, operand)));
                self.steps += (self.lazy.len() - first) as u64;
                0
            }
            Kind::Close(frame) => {
                let of_last_arm = self.lazy.len();
                while let Some((_, operand)) = self.arm_results.pop_if(|(of, _)| *of == frame) {
                    self.lazy.push(operand);
                }
                if self.lazy.len() > of_last_arm {
                    self.steps += (self.lazy.len() - first) as u64;
                    self.lazy[first..].sort_by_key(|operand| operand.height);
                }
                inst.pushes
            }
            Kind::BrIf(_) => inst.pushes,
            _ => inst.op.operands_passed_through(code.integer(code.before(id))),
        };
        let end = self.lazy.partition_point(|operand| operand.height < untouched + u32::from(passed_through));
        self.lazy.truncate(end);
        if !matches!(inst.kind, Kind::Close(_) | Kind::BrIf(_)) {
            for operand in self.lazy.iter_mut().rev().take_while(|operand| operand.height > untouched) {
                operand.height = untouched;
                self.steps += 1;
            }
        }
    }
}
