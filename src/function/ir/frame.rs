//! Control frames: the function's body, and each structured instruction in it.

use super::InstId;
use crate::common::index::LabelIndex;
use std::ops::Range;
use wasm_regcompact_regalloc::entity::entity;
use wasmparser::BlockType;

entity! {
    /// The id of a [`Frame`]. The function's own frame is the first.
    pub struct FrameId
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FrameKind {
    Function,
    Block,
    Loop,
    If,
    Try,
    TryTable,
}

#[derive(Clone, Debug)]
pub struct Frame {
    pub kind: FrameKind,
    /// The function's frame has the type of its result if it has just one, and is otherwise `Empty`.
    pub ty: BlockType,
    pub params: u16,
    pub results: u16,
    pub open: InstId,
    /// The first `else` or `catch`, or `close` if it has none.
    pub first_arm_end: InstId,
    pub close: InstId,
    pub label: LabelIndex,
    /// Control never leaves by its end.
    pub unreachable_end: bool,
    /// Its end is unreachable, and it is encoded with the type of the frame around it.
    pub inherits_type: bool,
    /// A `try_table`'s clauses, in [`Code::catches`](super::Code::catches).
    pub catches: Range<u32>,
    pub delegate: Option<FrameId>,
}

impl Frame {
    pub fn end_arm_at(&mut self, end: InstId) {
        if self.first_arm_end == self.open {
            self.first_arm_end = end;
        }
    }

    /// How many values a branch to this frame carries.
    pub fn label_arity(&self) -> u16 {
        if self.kind == FrameKind::Loop { self.params } else { self.results }
    }
}
