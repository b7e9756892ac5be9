//! Hashes the code around each access, so that code which repeats can get the same slots again.
//!
//! ```text
//! i32.const 8  i32.add  tee _  i32.load  get _        one hash, whichever locals these are
//! ```
//!
//! Inlining and unrolling repeat a stretch of code with fresh locals. If the copies take the same slots
//! they are the same bytes, and gzip or brotli stores them once. The hash depends on the body alone, so
//! similar functions stay similar too. Constant time for each instruction.

use crate::function::ir::{Code, Inst, Kind};
use std::hint::select_unpredictable;
use wasm_regcompact_regalloc::engine::{ContextHash, Var};

/// How many instructions on each side of an access are hashed.
const REACH: usize = 2;
/// The bits of the window that each instruction has.
const BITS: usize = u64::BITS as usize / (2 * REACH + 1);

#[derive(Default)]
pub struct Window {
    hashes: u64,
    /// What the latest instructions access, oldest first.
    accessed: [Option<Var>; REACH],
}

impl Window {
    /// Takes in the next instruction, and returns the context hash of the access that is now in the middle.
    #[inline(always)]
    pub fn slide(&mut self, code: &Code, inst: &Inst, accessed: Option<Var>) -> Option<(Var, ContextHash)> {
        // Labels and locals are written anew, so their old bytes say nothing.
        let is_copied = matches!(
            inst.kind,
            Kind::Const
                | Kind::Load
                | Kind::Check
                | Kind::Ordered
                | Kind::Call
                | Kind::GlobalGet(_)
                | Kind::GlobalSet(_)
        );
        let arity = u32::from(inst.pops) << 1 | u32::from(inst.pushes);
        let encoding = if accessed.is_some() {
            arity
        } else {
            select_unpredictable(is_copied, code.first_bytes(inst), inst.op as u32 + 4)
        };
        self.hashes = self.hashes << BITS
            | u64::from(encoding.wrapping_mul(0x9e37_79b1) >> (u32::BITS as usize - BITS));
        let middle = self.accessed[0];
        self.accessed = [self.accessed[1], accessed];
        let window = self.hashes << (u64::BITS as usize - BITS * (2 * REACH + 1));
        middle.map(|var| (var, ContextHash((window.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 40) as u32)))
    }
}
