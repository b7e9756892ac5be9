//! Deletes writes that nothing reads, and then the expressions that only fed them.
//!
//! ```text
//! call $f  get b  i32.add  set unused    ─►    call $f  drop
//! ```
//!
//! Whatever can trap stays.

use crate::function::body::Body;
use crate::function::code::{Dropped, Inst, InstId, Kind};
use crate::function::operators::Op;
use crate::function::values::{Source, Value};

/// An operator with more operands could cost more in drops than it saves.
const MOST_OPERANDS: u16 = 3;

#[derive(Default)]
pub(in crate::function) struct Sweeper {
    unused: Vec<Value>,
    drops: Vec<InstId>,
}

impl Sweeper {
    /// The first sweep, which looks at the input's own drops too. Until the guards are known, it spares
    /// the writes of locals that have no default.
    pub fn sweep_input(&mut self, body: &mut Body) {
        self.drops.extend(&body.code.drops);
        self.run(body, false);
    }

    pub fn sweep(&mut self, body: &mut Body) {
        self.run(body, true);
    }

    fn run(&mut self, body: &mut Body, guards_known: bool) {
        let unused = body.values.all.iter().filter(|(_, definition)| definition.uses() == 0);
        self.unused
            .extend(unused.filter(|(_, it)| matches!(it.source, Source::Write(_))).map(|(value, _)| value));
        loop {
            if let Some(drop) = self.drops.pop() {
                self.discard(body, drop);
            } else if let Some(value) = self.unused.pop() {
                let local = body.local_of(value);
                if !local.pinned && (guards_known || !local.needs_init) {
                    self.delete_definition(body, value);
                }
            } else {
                return;
            }
        }
    }

    fn delete_definition(&mut self, body: &mut Body, value: Value) {
        match body.values[value].source {
            Source::Write(write) => self.drops.extend(unwrite(body, value, write)),
            Source::Phi { .. } => {
                for index in body.values.operand_range(value) {
                    let operand = body.values.operands[index];
                    body.values[operand].carried -= 1;
                    self.note_if_unused(body, operand);
                }
            }
            _ => return,
        }
        body.values[value].source = Source::Deleted;
    }

    fn note_if_unused(&mut self, body: &Body, value: Value) {
        if body.values[value].uses() == 0 {
            self.unused.push(value);
        }
    }

    fn discard(&mut self, body: &mut Body, drop: InstId) {
        let code = &mut body.code;
        let Some(producer) = code.producer(drop).map(|item| item.last) else { return };
        code.relax_division(producer);
        let Inst { kind, op, pops, origin, .. } = code[producer];
        match kind {
            Kind::Tee(value) => code.rewrite_write(producer, Kind::Set(value)),
            Kind::Get(value) => {
                code.delete(producer);
                body.values[value].reads -= 1;
                self.note_if_unused(body, value);
            }
            Kind::Const | Kind::Pure | Kind::GlobalGet(_) | Kind::Size if pops <= MOST_OPERANDS => {
                let dropped = if op.may_take_reference() { Dropped::MaybeReference } else { Dropped::Number };
                for _ in 0..pops {
                    self.drops.push(
                        code.insert_after(producer, Inst::new(Kind::Drop(dropped), Op::Drop, (1, 0), origin)),
                    );
                }
                code.delete(producer);
            }
            _ => return,
        }
        body.code.delete(drop);
    }
}

/// Deletes a tee, or turns a set into a drop and returns that.
pub(super) fn unwrite(body: &mut Body, value: Value, write: InstId) -> Option<InstId> {
    let (dropped, code) = (body.locals.val_type(body.values[value].local).into(), &mut body.code);
    if let Kind::Tee(_) = code[write].kind {
        code.delete(write);
        return None;
    }
    code.replace(write, Inst::new(Kind::Drop(dropped), Op::Drop, (1, 0), code[write].origin));
    Some(write)
}
