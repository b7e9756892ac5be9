//! Puts a constant in the place of its reads, where that is no longer than keeping it in a local.
//!
//! ```text
//! i32.const 5  set a  ...  get a  get a    ─►    i32.const 5  set a  ...  i32.const 5  i32.const 5
//! ```

use crate::function::body::Body;
use crate::function::code::{Inst, Kind};
use crate::function::operators::Op;
use crate::function::values::{Source, Value};
use crate::function::wire::{self, ACCESS_LEN};
use crate::index::BodyOffset;
use wasm_regcompact_regalloc::entity::EntityVec;

#[derive(Default)]
pub(in crate::function) struct Constants {
    forwarded: EntityVec<Value, Option<Inst>>,
}

impl Constants {
    pub fn forward(&mut self, body: &mut Body) {
        self.forwarded.clear();
        let mut any = false;
        for value in body.values.all.keys() {
            let constant = worth_forwarding(body, value);
            any |= constant.is_some();
            self.forwarded.push(constant);
        }
        for read in body.values.reads.iter().take_while(|_| any) {
            if let Kind::Get(value) = body.code[read.inst].kind
                && let Some(constant) = self.forwarded[value]
            {
                body.code.replace(read.inst, constant);
                body.values.all[value].reads -= 1;
            }
        }
    }
}

#[inline]
fn worth_forwarding(body: &mut Body, value: Value) -> Option<Inst> {
    let definition = body.values[value];
    if definition.reads == 0 || definition.carried > 0 {
        return None;
    }
    match definition.source {
        Source::Entry if !body.locals.is_param(definition.local) => {
            let bytes = wire::short_zero(body.locals.val_type(definition.local))?;
            let op = match bytes[0] {
                wire::I32_CONST => Op::I32Const,
                wire::I64_CONST => Op::I64Const,
                _ => Op::RefNull,
            };
            Some(body.code.spell(Inst::new(Kind::Const, op, (0, 1), BodyOffset(0)), &bytes))
        }
        Source::Write(write)
            if body.code.before(write).kind == Kind::Const && !body.local_of(value).pinned =>
        {
            let constant = *body.code.before(write);
            // A set would become a tee at its first read, so either way one use costs the constant itself.
            let later_reads =
                i64::from(definition.reads) - i64::from(body.code[write].kind == Kind::Set(value));
            (later_reads * i64::from(constant.len) <= (later_reads + 1) * i64::from(ACCESS_LEN))
                .then_some(constant)
        }
        _ => None,
    }
}
