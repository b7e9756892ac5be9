//! Runs one valid body symbolically, in a single pass over its reachable instructions.
//!
//! ```text
//! local.get 0  i32.load  local.tee 1  local.get 1  call $f    ─►    anchor: call $f (t, t)   where t = load(parameter 0)
//! ```

mod control;
mod runs;

use super::instruction::{Arity, Instruction, Module};
use super::locals::{self, Locals};
use super::trace::{Anchor, Context, Form, Hazard, Moment, Operands, TermId, Text, Trace};
use super::{Budget, Obligation, Obstacle};
use control::Control;
use wasmparser::{BinaryReader, ValType};

/// The terms and operands that a pass may make, which bounds its memory.
const FREE_ENTRIES: usize = 1 << 22;
const ENTRIES_PER_BYTE: usize = 16;

/// The last moment at which each kind of state may have changed.
#[derive(Default)]
struct Changes {
    now: Moment,
    /// A call, or a block that control can reach from elsewhere than just before it.
    anything: Moment,
    sizes: Moment,
    /// By index. Only those in `written_globals` are ever set.
    globals: Vec<Moment>,
    written_globals: Vec<u32>,
}

#[derive(Default)]
pub(super) struct Machine {
    imported_globals: u32,
    stack: Vec<TermId>,
    locals: Locals,
    changes: Changes,
    control: Control,
}

/// One instruction, and what a step needs to know around it.
#[derive(Clone, Copy)]
struct Step<'a> {
    module: Module<'a>,
    body: &'a [u8],
    text: Text,
}

impl Machine {
    pub fn run(
        &mut self,
        obligation: &Obligation<'_>,
        body: &[u8],
        trace: &mut Trace,
        budget: &mut Budget,
    ) -> Result<(), Obstacle> {
        let (module, type_index) = (Module(obligation.resources), obligation.type_index);
        self.imported_globals = obligation.imported_globals;
        self.control.unlooped.clear();
        self.pass(module, module.signature(type_index), body, trace, budget)?;
        if !self.control.unlooped.is_empty() {
            // A loop that nothing branches back to is a block, and must not count as a join.
            self.control.unlooped.sort_unstable();
            self.pass(module, module.signature(type_index), body, trace, budget)?;
        }
        self.locals.resolve(trace, budget)?;
        locals::remove_empty_phis(trace, budget)?;
        trace.cancel_casts();
        runs::divide(trace, budget)
    }

    fn pass(
        &mut self,
        module: Module<'_>,
        (parameters, results): Arity,
        body: &[u8],
        trace: &mut Trace,
        budget: &mut Budget,
    ) -> Result<(), Obstacle> {
        trace.reset(parameters);
        self.stack.clear();
        self.locals.reset(parameters);
        self.control.reset(results);
        let changes = &mut self.changes;
        changes
            .written_globals
            .drain(..)
            .for_each(|index| changes.globals[index as usize] = Moment::default());
        (changes.now, changes.anything, changes.sizes) = Default::default();

        let room = FREE_ENTRIES + ENTRIES_PER_BYTE * body.len();
        let mut reader = BinaryReader::new(body, 0);
        for _ in 0..reader.read_var_u32()? {
            reader.read_var_u32()?;
            reader.read::<ValType>()?;
        }
        while !reader.eof() {
            let start = reader.current_position();
            let instruction = module.read(&mut reader, body)?;
            let text = Text { offset: start as u32, len: (reader.current_position() - start) as u8 };
            if !(self.control.reachable && self.step(instruction, text, trace)) {
                self.control_step(instruction, Step { module, body, text }, trace, budget)?;
                // Only calls and branches can move a thousand values in a few bytes.
                if trace.terms.len() + trace.operands.len() > room {
                    return Err(Obstacle { offset: text.offset, reason: Budget::EXHAUSTED.into() });
                }
            }
        }
        budget.require(trace.terms.len() + trace.anchors.len())
    }

    /// Returns false for an instruction of control, which it leaves undone.
    #[inline(always)]
    fn step(&mut self, instruction: Instruction, text: Text, trace: &mut Trace) -> bool {
        match instruction {
            Instruction::Nop => {}
            Instruction::Drop => _ = self.pop(),
            Instruction::Get(index) => self.stack.push(self.locals.get(index, trace)),
            Instruction::Set(index) => {
                let value = self.pop();
                self.locals.set(index, value, trace);
            }
            Instruction::Tee(index) => self.locals.set(index, self.stack[self.stack.len() - 1], trace),
            Instruction::Bits(bits) => self.stack.push(trace.define(Form::Bits(bits))),
            Instruction::Cast(cast) => {
                let value = self.pop();
                self.stack.push(trace.define(Form::Cast(cast, value)));
            }
            Instruction::Pure(arity) => self.apply(text, arity, Context::Nothing, trace),
            Instruction::Choice(arity) => {
                self.apply(text, arity, Context::Choice(trace.graph.open_header()), trace)
            }
            Instruction::Hazard(kind, operands) => {
                let term = TermId(trace.terms.len() as u32);
                trace.hazards.push(Hazard { term, kind, moment: self.changes.now, offset: text.offset });
                self.apply(text, (operands, 1), Context::Nothing, trace);
            }
            Instruction::Size => {
                self.apply(
                    text,
                    (0, 1),
                    Context::State(self.changes.sizes.max(self.changes.anything)),
                    trace,
                );
            }
            Instruction::GlobalGet(index) => {
                let index = self.alias_class(index);
                let written = self.changes.globals.get(index as usize).copied().unwrap_or_default();
                self.apply(text, (0, 1), Context::State(written.max(self.changes.anything)), trace);
            }
            Instruction::GlobalSet(index) => {
                let index = self.alias_class(index);
                self.anchor(text, (1, 0), trace);
                let changes = &mut self.changes;
                changes.globals.resize(changes.globals.len().max(index as usize + 1), Moment::default());
                changes.globals[index as usize] = changes.now;
                changes.written_globals.push(index);
            }
            Instruction::Write(arity) => {
                self.anchor(text, arity, trace);
                self.changes.sizes = self.changes.now;
            }
            _ => return false,
        }
        true
    }

    /// Any two imported globals may be one object, so the first stands for all.
    fn alias_class(&self, global: u32) -> u32 {
        if global < self.imported_globals { 0 } else { global }
    }

    #[inline]
    fn pop(&mut self) -> TermId {
        self.stack.pop().expect("a valid body has its operands")
    }

    #[inline(always)]
    fn take(&mut self, count: u32, trace: &mut Trace) -> Operands {
        let height = self.stack.len() - count as usize;
        let operands = trace.store(&self.stack[height..]);
        self.stack.truncate(height);
        operands
    }

    #[inline(always)]
    fn apply(&mut self, text: Text, (pops, pushes): Arity, context: Context, trace: &mut Trace) {
        let operands = self.take(pops, trace);
        self.stack.push(trace.define(Form::Apply { text, result: 0, operands, context }));
        if pushes > 1 {
            // Wide arithmetic.
            self.stack.push(trace.define(Form::Apply { text, result: 1, operands, context }));
        }
    }

    /// Its details are whatever has been added to the trace's since the anchor before.
    #[inline]
    fn anchor(&mut self, text: Text, (pops, pushes): Arity, trace: &mut Trace) {
        let (anchor, operands) = (trace.anchors.len() as u32, self.take(pops, trace));
        let details = trace.anchors.last().map_or(0, |last| last.details.end)..trace.details.len() as u32;
        trace.anchors.push(Anchor { text, block: trace.graph.current(), operands, details });
        self.changes.now.0 += 1;
        for index in 0..pushes {
            self.stack.push(trace.define(Form::Outcome { anchor, index }));
        }
    }
}
