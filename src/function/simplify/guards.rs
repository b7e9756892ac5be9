//! Finds the writes that validation needs, though no read sees them.
//!
//! ```text
//! set r    if  set r  else  set r  end    get r        the first set guards the get
//! ```
//!
//! A local with no default may be read only while the arm that wrote it is open. Where a get's own value
//! is not written in such an arm, the latest write that is stays, and shares the value's slot.

use crate::function::body::Body;
use crate::function::code::Kind;
use crate::function::locals::LocalId;
use crate::function::values::Value;
use wasm_regcompact_regalloc::entity::EntityVec;

#[derive(Default)]
pub(in crate::function) struct Guards {
    /// A value that is read, and the write that lets it be.
    pub pairs: Vec<(Value, Value)>,
    in_scope: EntityVec<LocalId, Value>,
    /// What each write in an open arm displaced from `in_scope`.
    displaced: Vec<Value>,
    arm_starts: Vec<usize>,
}

impl Guards {
    pub fn find(&mut self, body: &mut Body) {
        self.pairs.clear();
        if !body.locals.all.values().iter().any(|local| local.needs_init) {
            return;
        }
        self.in_scope.clear();
        for local in body.locals.all.values() {
            self.in_scope.push(local.entry);
        }
        self.displaced.clear();
        self.arm_starts.clear();
        for (_, inst) in body.code.iter() {
            match inst.kind {
                Kind::Get(value) if body.local_of(value).needs_init => {
                    let guard = self.in_scope[body.values[value].local];
                    if guard != value && self.pairs.last() != Some(&(value, guard)) {
                        self.pairs.push((value, guard));
                    }
                }
                Kind::Set(value) | Kind::Tee(value) if body.local_of(value).needs_init => {
                    self.displaced
                        .push(std::mem::replace(&mut self.in_scope[body.values[value].local], value));
                }
                Kind::Open(_) => self.arm_starts.push(self.displaced.len()),
                Kind::Arm(_) | Kind::Close(_) => {
                    let start = self.arm_starts.pop().unwrap_or(0);
                    for value in self.displaced.drain(start..).rev() {
                        self.in_scope[body.values[value].local] = value;
                    }
                    if let Kind::Arm(_) = inst.kind {
                        self.arm_starts.push(start);
                    }
                }
                _ => {}
            }
        }
        for &(_, guard) in &self.pairs {
            body.values[guard].carried += 1;
        }
    }
}
