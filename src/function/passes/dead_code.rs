//! Deletes writes that nothing reads, and then the expressions that only fed them.
//!
//! ```text
//! call $f  get b  i32.add  set unused    ─►    call $f  drop
//! ```
//!
//! Whatever can trap stays. One worklist, and a bounded walk for each drop.

use crate::function::ir::{Code, Dropped, Inst, InstId, Kind, Locals, Source, Value, Values};

/// Deleting an operator with more operands could cost more in drops than it saves.
const MAX_OPERANDS: u16 = 3;

#[inline]
fn is_unused_write(values: &Values, value: Value) -> bool {
    (values[value].uses() == 0) & matches!(values[value].source, Source::Write(_))
}

#[derive(Default)]
pub struct DeadCode {
    unused: Vec<Value>,
    drops: Vec<InstId>,
    spared: Vec<Value>,
}

impl DeadCode {
    /// Looks at the input's own drops too. It spares the writes of non-nullable locals, as it is not yet
    /// known which of them validation needs.
    pub fn run_early(&mut self, code: &mut Code, values: &mut Values, locals: &Locals) {
        self.drops.extend(&code.drops);
        self.spared.clear();
        self.unused.extend(values.all.keys().filter(|&value| is_unused_write(values, value)));
        self.run(code, values, locals, false);
    }

    /// Looks at the values that were spared, and at those that have lost their reads since.
    pub fn run_late(
        &mut self,
        code: &mut Code,
        values: &mut Values,
        locals: &Locals,
        unread: impl Iterator<Item = Value>,
    ) {
        self.unused
            .extend(self.spared.drain(..).chain(unread).filter(|&value| is_unused_write(values, value)));
        self.unused.sort();
        self.run(code, values, locals, true);
    }

    fn run(&mut self, code: &mut Code, values: &mut Values, locals: &Locals, init_writes_known: bool) {
        loop {
            if let Some(drop) = self.drops.pop() {
                self.delete_producer(code, values, drop);
            } else if let Some(value) = self.unused.pop() {
                let local = locals.of(values, value);
                if !local.pinned && (init_writes_known || !local.needs_init) {
                    self.delete_definition(code, values, locals, value);
                } else if !local.pinned {
                    self.spared.push(value);
                }
            } else {
                return;
            }
        }
    }

    fn delete_definition(&mut self, code: &mut Code, values: &mut Values, locals: &Locals, value: Value) {
        match values[value].source {
            Source::Write(write) => {
                self.drops.extend(code.remove_store(write, locals.val_type(values[value].local)))
            }
            Source::Phi { .. } => {
                for index in values.operand_range(value) {
                    let operand = values.operands[index];
                    values[operand].implicit_uses -= 1;
                    self.note_if_unused(values, operand);
                }
            }
            _ => return,
        }
        values[value].source = Source::Deleted;
    }

    fn note_if_unused(&mut self, values: &Values, value: Value) {
        if values[value].uses() == 0 {
            self.unused.push(value);
        }
    }

    /// Deletes `drop` with the instruction that makes its operand, if that has no effect.
    fn delete_producer(&mut self, code: &mut Code, values: &mut Values, drop: InstId) {
        let Some(producer) = code.producer(drop) else { return };
        code.relax_division(producer);
        let Inst { kind, op, pops, origin, .. } = code[producer];
        match kind {
            Kind::Tee(value) => code.rewrite_write(producer, Kind::Set(value)),
            Kind::Get(value) => {
                code.delete(producer);
                values[value].reads -= 1;
                self.note_if_unused(values, value);
            }
            Kind::Const | Kind::Pure | Kind::GlobalGet(_) | Kind::Size if pops <= MAX_OPERANDS => {
                let dropped = if op.may_take_reference() { Dropped::MaybeReference } else { Dropped::Number };
                for _ in 0..pops {
                    self.drops.push(code.insert_after(producer, Inst::drop(dropped, origin)));
                }
                code.delete(producer);
            }
            _ => return,
        }
        code.delete(drop);
    }
}
