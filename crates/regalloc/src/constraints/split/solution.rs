//! The registers that were chosen for one instruction.

use crate::Value;
use crate::constraints::order::PhysReg;

#[derive(Default)]
pub(super) struct Solution {
    /// The register of each operand. A reserved operand has none.
    pub operands: Vec<Option<PhysReg>>,
    /// Where the values that the instruction reads must be before it.
    pub inputs: Vec<(Value, PhysReg)>,
    /// The new registers of the live-through values that it evicts.
    pub evicted: Vec<(Value, PhysReg)>,
    /// The registers that keep a live-through value whose other registers the instruction takes.
    pub lasting: Vec<PhysReg>,
}

impl Solution {
    pub fn clear(&mut self) {
        self.operands.clear();
        self.inputs.clear();
        self.evicted.clear();
        self.lasting.clear();
    }

    pub fn may_overwrite(&self, reg: PhysReg) -> bool {
        !self.lasting.contains(&reg)
            && self.inputs.iter().chain(&self.evicted).all(|&(_, other)| other != reg)
    }
}
