//! Finds the operands that the input leaves on the stack under a frame, and keeps them as they are.
//!
//! ```text
//! get p  i32.const 8  i32.add  block ... end  i32.store        nothing new is written to p's slot in the block
//! ```
//!
//! An interpreter may hold an operand as the name of a local, and some miss a write of that local inside a
//! frame. Which operators they see through differs, so a result counts as all its operands unless it comes
//! from a call or from the heap. No later pass edits an instruction that [`Code::waits`], and allocation keeps
//! its web live to the end of the frame. Where the input itself writes such a local, the writes stay too.
//!
//! One walk over the frames that hold such an operand, and a search for each waiting access.

use crate::function::ir::{Code, InstId, Kind, LocalId, Locals, ReachingDefs, Source, Values};
use wasm_regcompact_regalloc::entity::EntityVec;

#[derive(Default)]
pub struct WaitingOperands {
    /// The decoder removed a frame at which an engine may have saved a local that is then overwritten.
    pub is_exposed: bool,
    /// The producer of each operand.
    stack: Vec<InstId>,
    /// The height under each open frame.
    bases: Vec<usize>,
    /// A producer, and an instruction whose result may be that producer's. In the order of the latter.
    passed_on: Vec<(InstId, InstId)>,
    /// For each local, how many of its writes have been looked at.
    writes_seen: EntityVec<LocalId, usize>,
    overwrites: Vec<(InstId, InstId)>,
}

impl WaitingOperands {
    pub fn run(&mut self, code: &mut Code, values: &mut Values, locals: &mut Locals, defs: &ReachingDefs) {
        self.is_exposed = false;
        if code.has_operand_under_frame() {
            self.find(code);
            self.keep_accesses(code, values, locals, defs);
        }
    }

    fn find(&mut self, code: &mut Code) {
        let mut until = std::mem::take(&mut code.waits_until);
        until.reset(code.insts.len(), None);
        self.stack.clear();
        self.bases.clear();
        self.passed_on.clear();
        // The operands below this height have been under a frame, and the latest of those frames ended here.
        let (mut covered, mut latest_end) = (0, None);
        let (mut next, mut covering) = (code[code.function_frame().open].next, &code.covering_frames[..]);
        while covered > 0 || !covering.is_empty() {
            let (id, inst) = (next, &code[next]);
            next = inst.next;
            let (height, user, producer) = match inst.kind {
                // Nothing waits in a frame that holds no covering one, and nothing leaves it if it has no results.
                Kind::Open(frame)
                    if self.stack.len() == usize::from(inst.pops)
                        && covered == 0
                        && code.frames[frame].results == 0
                        && covering[0] > code.frames[frame].close =>
                {
                    self.stack.clear();
                    next = code[code.frames[frame].close].next;
                    continue;
                }
                Kind::Get(_) | Kind::Const => {
                    self.stack.push(id);
                    continue;
                }
                Kind::Arm(frame) => {
                    (self.bases[self.bases.len() - 1], code.frames[frame].close, code.frames[frame].open)
                }
                Kind::Close(_) => (self.bases.pop().unwrap_or(0), id, id),
                _ => (self.stack.len() - usize::from(inst.pops), id, id),
            };
            while covered > height {
                covered -= 1;
                until[self.stack[covered]] = latest_end;
            }
            if !matches!(inst.kind, Kind::Call | Kind::Load | Kind::Ordered) && code[user].pushes > 0 {
                self.stack[height..].iter().for_each(|&operand| self.passed_on.push((operand, user)));
            }
            self.stack.truncate(height);
            (0..inst.pushes).for_each(|_| self.stack.push(producer));
            match inst.kind {
                Kind::Open(_) => {
                    self.bases.push(height);
                    covered = height;
                    covering = covering.strip_prefix(&[id]).unwrap_or(covering);
                }
                Kind::Close(_) => latest_end = Some(id),
                _ => {}
            }
        }
        for &(operand, user) in self.passed_on.iter().rev() {
            until[operand] = until[operand].max(until[user]);
        }
        code.waits_until = until;
    }

    fn keep_accesses(
        &mut self,
        code: &mut Code,
        values: &mut Values,
        locals: &mut Locals,
        defs: &ReachingDefs,
    ) {
        self.writes_seen.reset(locals.all.len(), 0);
        // The last `end` of the frames that have opened so far and whose result waits.
        let mut waiting_end = None;
        let mut frames = code.frames.values().iter().filter(|frame| code.waits(frame.close)).peekable();
        for id in code.insts.keys().filter(|&id| code.waits(id)) {
            while let Some(frame) = frames.next_if(|frame| frame.open < id) {
                waiting_end = waiting_end.max(Some(frame.close));
            }
            let Some((value, end)) = code[id].kind.accessed().zip(code.waits_until[id]) else { continue };
            // That stops copies and constants from taking its place. A phi is never replaced.
            if !matches!(values[value].source, Source::Phi { .. }) {
                values.keep(value);
            }
            let local = values[value].local;
            let writes = &defs.writes[local];
            let [first, last] = [id, end].map(|place| writes.partition_point(|write| write.inst <= place));
            // The longer live range may overlap other values of the local, which then must be one web for the
            // input's own allocation to stay possible.
            locals.all[local].is_unsplit |= first < last || Some(id) < waiting_end;
            if first < last {
                self.is_exposed |= code.lost_frame_between(id, end);
                for write in writes.get(first.max(self.writes_seen[local])..last).unwrap_or_default() {
                    values.keep(write.value);
                    self.overwrites.push((write.inst, end));
                }
                self.writes_seen[local] = last.max(self.writes_seen[local]);
            }
        }
        for (write, end) in self.overwrites.drain(..) {
            code.waits_until[write] = code.waits_until[write].max(Some(end));
        }
    }
}
