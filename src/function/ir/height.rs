//! The height of the operand stack, one instruction after another.

use super::{Inst, Kind};

/// How far a function's peak height may grow. Baseline compilers give each operand a place in the frame,
/// and a deeper tree has more values than an engine has registers.
pub const MAX_HEIGHT_GROWTH: u32 = 16;

#[derive(Default)]
pub struct StackHeight {
    /// After the latest instruction.
    pub current: u32,
    /// The height under each open frame.
    bases: Vec<u32>,
}

impl StackHeight {
    pub fn reset(&mut self) {
        self.current = 0;
        self.bases.clear();
    }

    /// The height under the innermost open frame.
    pub fn base(&self) -> u32 {
        self.bases.last().copied().unwrap_or(0)
    }

    /// Takes in the next instruction, and returns how many operands it leaves untouched.
    #[inline(always)]
    pub fn step(&mut self, inst: &Inst) -> u32 {
        let untouched = match inst.kind {
            Kind::Arm(_) => self.base(),
            Kind::Close(_) => self.bases.pop().unwrap_or(0),
            _ => self.current - u32::from(inst.pops),
        };
        if let Kind::Open(_) = inst.kind {
            self.bases.push(untouched);
        }
        self.current = untouched + u32::from(inst.pushes);
        untouched
    }
}
