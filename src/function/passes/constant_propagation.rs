//! Puts a constant in the place of its reads, where that is no longer than keeping it in a local.
//!
//! ```text
//! i32.const 5  set a  ...  get a  get a    ─►    i32.const 5  set a  ...  i32.const 5  i32.const 5
//! ```
//!
//! Linear.

use crate::common::index::BodyOffset;
use crate::function::ir::binary::{self, ACCESS_LEN};
use crate::function::ir::{Code, Inst, Kind, Locals, Op, Source, Value, Values};

#[derive(Default)]
pub struct ConstantPropagation {
    constants: Vec<(Value, Inst)>,
}

impl ConstantPropagation {
    pub fn run(&mut self, code: &mut Code, values: &mut Values, locals: &Locals) {
        self.constants.clear();
        for value in values.all.keys() {
            if let Some(constant) = constant_to_propagate(code, values, locals, value) {
                self.constants.push((value, constant));
            }
        }
        for &(value, constant) in &self.constants {
            for (_, read) in values.reads_of(value) {
                if code[read.inst].kind == Kind::Get(value) {
                    code.replace(read.inst, constant);
                }
            }
            values[value].reads = 0;
        }
    }

    /// The values that lost their reads in the last run.
    pub fn replaced(&self) -> impl Iterator<Item = Value> {
        self.constants.iter().map(|&(value, _)| value)
    }
}

#[inline]
fn constant_to_propagate(code: &mut Code, values: &Values, locals: &Locals, value: Value) -> Option<Inst> {
    let definition = values[value];
    if (definition.reads == 0) | (definition.implicit_uses > 0) {
        return None;
    }
    match definition.source {
        Source::Entry if !locals.is_param(definition.local) => {
            let bytes = binary::short_zero(locals.val_type(definition.local))?;
            let op = match bytes[0] {
                binary::I32_CONST => Op::I32Const,
                binary::I64_CONST => Op::I64Const,
                _ => Op::RefNull,
            };
            Some(code.with_encoding(Inst::new(Kind::Const, op, (0, 1), BodyOffset(0)), &bytes))
        }
        Source::Write(write)
            if matches!(code.before(write).kind, Kind::Const) && !locals.of(values, value).pinned =>
        {
            let constant = *code.before(write);
            // A set would become a tee at its first read, so either way one use costs the constant itself.
            let later_reads = i64::from(definition.reads) - i64::from(code[write].kind == Kind::Set(value));
            (later_reads * i64::from(constant.len) <= (later_reads + 1) * i64::from(ACCESS_LEN))
                .then_some(constant)
        }
        _ => None,
    }
}
