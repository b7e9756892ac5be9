//! Runs each body symbolically, in a single pass over its instructions, and validates the rewrite on the way.
//!
//! ```text
//! local.get 0  i32.load  local.tee 1  local.get 1  call $f    ─►    call $f (t, t)   where t = load(input 0)
//! ```
//!
//! A get yields what its local was last seen to hold, if control must have come straight from there.
//! Otherwise it yields an alias, which [`crate::reaching`] resolves if the proof needs it. The cost is
//! linear in the body, and in the values that its calls and branches move.

mod common;
mod control;
mod groups;
mod handlers;
mod integers;
mod run;
mod stack;
mod validate;

pub(crate) use run::run;
pub(crate) use validate::Validator;

use crate::decode::{Arity, Class, Decoder, Instruction, Reader};
use crate::engines::UnusualFrame;
use crate::model::cfg::Cfg;
use crate::model::operator::Operator;
use crate::model::trace::{Effect, Trace, TrappingRead, Version};
use crate::model::value::{Alias, Application, Casts, Context, Term, Value};
use crate::reaching::reference;
use control::Control;
use stack::Stack;

/// The values that calls and branches may move in one run, which bounds its memory.
const FREE_MOVES: usize = 1 << 22;
const MOVES_PER_BYTE: usize = 16;
const MOST_MOVES: usize = Value::INDEX_LIMIT / 8;

/// A call or a label with no more values than this cannot exhaust those, and is not counted as it runs.
const FEW_VALUES: u32 = 12;

/// The version at which each kind of state may last have changed.
#[derive(Default)]
struct Changes {
    /// At a call, or at a block that control can reach from elsewhere than just before it.
    anything: Version,
    sizes: Version,
    /// By alias class. Only those in `written_globals` are ever set.
    globals: Vec<Version>,
    written_globals: Vec<u32>,
}

#[derive(Default)]
pub(crate) struct Machine {
    pub cfg: Cfg,
    pub trace: Trace,
    /// In the order of their ends.
    pub unusual_frames: Vec<UnusualFrame>,
    /// The ranks among the effects of each `br_table` that directly follows a constant.
    pub constant_tables: Vec<usize>,
    /// The offset at which the latest constant ended.
    after_constant: u32,
    /// The offset of the latest set or tee.
    latest_write: u32,
    /// The offset of the first instruction, or of the latest start or end of a frame that left the stack empty.
    empty_at: u32,
    stack: Stack,
    changes: Changes,
    control: Control,
}

impl Machine {
    /// The greatest height of the operand stack in reachable code.
    pub fn peak_height(&self) -> usize {
        self.stack.peak()
    }

    fn moves(&self) -> usize {
        let trace = &self.trace;
        trace.operands.len()
            + trace.edge_arguments.len()
            + trace.next_input.index()
            + self.control.landed_values
    }

    fn reset(&mut self, (parameters, results): Arity, locals: u32) {
        self.cfg.reset();
        self.trace.reset(parameters);
        self.trace.locals.reset(parameters, parameters + locals);
        self.stack.reset();
        self.control.reset(results);
        self.unusual_frames.clear();
        self.constant_tables.clear();
        (self.after_constant, self.latest_write) = (0, 0);
        let changes = &mut self.changes;
        changes.written_globals.drain(..).for_each(|class| changes.globals[class as usize] = Version(0));
        (changes.anything, changes.sizes) = Default::default();
    }

    /// Runs any one instruction, and returns the offset of the next. None if the operator is unknown.
    #[inline(never)]
    fn step(&mut self, decoder: &mut Decoder<'_>, body: &[u8], offset: usize) -> Option<usize> {
        let mut reader = Reader { body, position: offset };
        let (instruction, offset) = (decoder.read(&mut reader)?, offset as u32);
        if !self.control.is_reachable && self.control.skips(instruction) {
            return Some(reader.position);
        }
        match instruction {
            Instruction::Nop => {}
            Instruction::Drop => _ = self.stack.pop(),
            Instruction::Get(index) => self.get(index),
            Instruction::Set(index) => {
                let value = self.stack.pop();
                self.set(index, value, offset);
            }
            Instruction::Tee(index) => {
                let value = *self.stack.top();
                self.set(index, value, offset);
            }
            Instruction::Constant(bits) => {
                self.stack.push(self.trace.constant(bits));
                self.after_constant = reader.position as u32;
            }
            Instruction::Cast(casts) => self.cast(casts),
            Instruction::Operation(class, operator, arity) => self.operate(class, operator, arity, offset),
            Instruction::Open(kind, ty) => self.open(kind, ty, offset),
            Instruction::Else => self.else_arm(offset),
            Instruction::Catch(tag) => self.catch_arm(tag, decoder, offset),
            Instruction::End => self.close(None, decoder, body, offset),
            Instruction::Delegate(depth) => self.close(Some(depth), decoder, body, offset),
            Instruction::Br(depth) => self.jump(self.control.level(depth)),
            Instruction::Return => self.jump(0),
            Instruction::BrIf(depth, operator, test) => self.branch_if(depth, operator, test, offset),
            Instruction::BrTable => self.branch_table(body, offset),
            Instruction::Rethrow(depth) => self.rethrow(depth, offset),
        }
        Some(reader.position)
    }

    #[inline(always)]
    fn operate(&mut self, class: Class, operator: Operator, arity @ (pops, pushes): Arity, offset: u32) {
        let (context, is_nondeterministic) = match class {
            Class::Pure if pushes == 2 => return self.apply_wide(operator, pops),
            Class::Pure => (Context::default(), false),
            Class::Nondeterministic => (Context(self.cfg.open_header().0), true),
            Class::Size => (Context(self.changes.sizes.max(self.changes.anything).0), false),
            Class::GlobalGet(class) => (self.version_of_global(class), false),
            Class::Trapping | Class::Division => {
                return self.read(class == Class::Division, operator, pops, offset);
            }
            Class::Write => return self.write(operator, arity, offset),
            Class::GlobalSet(class) => return self.set_global(class, operator, offset),
            Class::Call => return self.call(operator, arity, offset),
            Class::Throw | Class::Leave => {
                self.effect(operator, arity, offset);
                if class == Class::Throw {
                    self.throw_from(self.cfg.current());
                }
                self.control.is_reachable = false;
                return;
            }
        };
        self.apply(operator, pops, context, is_nondeterministic);
    }

    #[inline(always)]
    fn version_of_global(&self, class: u32) -> Context {
        let written = self.changes.globals.get(class as usize).copied().unwrap_or_default();
        Context(written.max(self.changes.anything).0)
    }

    #[inline(always)]
    fn set_global(&mut self, class: u32, operator: Operator, offset: u32) {
        self.effect(operator, (1, 0), offset);
        let Changes { globals, written_globals, .. } = &mut self.changes;
        if globals.len() <= class as usize {
            globals.resize(class as usize + 1, Version(0));
        }
        if std::mem::replace(&mut globals[class as usize], self.trace.version()) == Version(0) {
            written_globals.push(class);
        }
    }

    /// The edge to a handler leaves before a result can be stored.
    #[inline(always)]
    fn call(&mut self, operator: Operator, arity: Arity, offset: u32) {
        self.effect(operator, arity, offset);
        self.changes.anything = self.trace.version();
        if self.throw_from(self.cfg.current()) {
            self.continue_in_new_block(offset);
        }
    }

    #[inline(always)]
    fn get(&mut self, index: u32) {
        let id = self.trace.locals.id(index);
        let local = *self.trace.locals.get_mut(id);
        if self.cfg.leads_here(local.seen_in) {
            reference::check_unchanged_during_run(&self.cfg, &self.trace.locals, id, local.seen_in);
            return self.stack.push(local.value);
        }
        let block = self.cfg.current();
        let value = self
            .trace
            .define(Term::Alias(Alias::Get { local: id, block, preceding: local.definitions }, None));
        let local = self.trace.locals.get_mut(id);
        (local.value, local.seen_in) = (value, block);
        self.stack.push(value);
    }

    #[inline(always)]
    fn set(&mut self, index: u32, value: Value, offset: u32) {
        self.latest_write = offset;
        let id = self.trace.locals.id(index);
        self.trace.locals.write(id, value, self.cfg.current());
    }

    #[inline(always)]
    fn cast(&mut self, casts: Casts) {
        let top = self.stack.top();
        *top = self.trace.define(Term::Alias(Alias::Cast(casts, *top), None));
    }

    #[inline(always)]
    fn apply(&mut self, operator: Operator, pops: u32, context: Context, is_nondeterministic: bool) {
        if pops == 0 {
            self.stack.push(Value::ZERO);
        }
        let second = match pops {
            0 | 1 => Value::ZERO,
            2 => self.stack.pop(),
            _ => self.pop_as_pairs(pops - 1),
        };
        let top = self.stack.top();
        let application = Application { operator, operands: [*top, second], context, is_nondeterministic };
        *top = self.trace.define(Term::Apply(application));
    }

    fn pop_as_pairs(&mut self, count: u32) -> Value {
        (1..count).for_each(|_| self.apply(Operator::PAIR, 2, Context::default(), false));
        self.stack.pop()
    }

    /// Wide arithmetic, which has two results.
    fn apply_wide(&mut self, operator: Operator, pops: u32) {
        let operands = self.pop_as_pairs(pops);
        for operator in [operator, operator.second_result()] {
            self.stack.push(operands);
            self.apply(operator, 1, Context::default(), false);
        }
    }

    #[inline(always)]
    fn read(&mut self, is_division: bool, operator: Operator, pops: u32, offset: u32) {
        debug_assert!(pops <= 2, "the read must be the next term");
        let (term, version) = (self.trace.next_term(), self.trace.version());
        self.trace.reads.push(TrappingRead { term, offset, version, is_division });
        self.trace.has_division |= is_division;
        self.apply(operator, pops, Context(self.trace.reads.len() as u32), false);
    }

    #[inline(always)]
    fn write(&mut self, operator: Operator, arity: Arity, offset: u32) {
        self.effect(operator, arity, offset);
        self.changes.sizes = self.trace.version();
    }

    #[inline(always)]
    fn effect(&mut self, operator: Operator, (pops, pushes): Arity, offset: u32) {
        for &value in self.stack.peek(pops) {
            self.trace.operands.push(value);
        }
        self.stack.truncate(self.stack.height() - pops as usize);
        self.trace.effects.push(Effect { operator, offset, operands_end: self.trace.operands.len() as u32 });
        for _ in 0..pushes {
            self.stack.push(self.trace.new_input());
        }
    }

    fn detail(&mut self, number: u32, offset: u32) {
        self.effect(Operator::detail(number), (0, 0), offset);
    }
}
