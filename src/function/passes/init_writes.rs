//! Finds the writes that validation needs, though no read sees them.
//!
//! ```text
//! set r    if  set r  else  set r  end    get r        the first set initialises r for the get
//! ```
//!
//! A non-nullable local may be read only while an arm that wrote it is open. The latest write in such an arm
//! initialises the local for a get. It is counted as used, and later shares a web with the value read. Linear.

use crate::function::ir::{Code, Kind, LocalId, Locals, Value, Values};
use wasm_regcompact_regalloc::entity::EntityVec;

#[derive(Default)]
pub struct InitWrites {
    /// Each is a value that a get reads, and the other write that initialises its local there.
    pub pairs: Vec<(Value, Value)>,
    in_scope: EntityVec<LocalId, Value>,
    /// What each write in an open arm displaced from `in_scope`.
    displaced: Vec<Value>,
    arm_starts: Vec<usize>,
}

impl InitWrites {
    pub fn run(&mut self, values: &mut Values, code: &Code, locals: &Locals) {
        self.pairs.clear();
        if !locals.all.values().iter().any(|local| local.needs_init) {
            return;
        }
        self.in_scope.clear();
        for local in locals.all.values() {
            self.in_scope.push(local.entry);
        }
        self.displaced.clear();
        self.arm_starts.clear();
        for (_, inst) in code.iter() {
            match inst.kind {
                Kind::Get(value) if locals.of(values, value).needs_init => {
                    let init = self.in_scope[values[value].local];
                    if init != value && self.pairs.last() != Some(&(value, init)) {
                        self.pairs.push((value, init));
                    }
                }
                Kind::Set(value) | Kind::Tee(value) if locals.of(values, value).needs_init => {
                    self.displaced.push(std::mem::replace(&mut self.in_scope[values[value].local], value));
                }
                Kind::Open(_) => self.arm_starts.push(self.displaced.len()),
                Kind::Arm(_) | Kind::Close(_) => {
                    let start = self.arm_starts.pop().unwrap_or(0);
                    for value in self.displaced.drain(start..).rev() {
                        self.in_scope[values[value].local] = value;
                    }
                    if let Kind::Arm(_) = inst.kind {
                        self.arm_starts.push(start);
                    }
                }
                _ => {}
            }
        }
        for &(_, init) in &self.pairs {
            values[init].implicit_uses += 1;
        }
    }
}
