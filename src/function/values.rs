//! The values that a function's locals take: one for each write, each start of a local, and each merge.

use super::code::{Code, InstId, Kind};
use super::flow::BlockId;
use super::locals::LocalId;
use crate::index::BodyOffset;
use std::ops::{Index, IndexMut};
use wasm_regcompact_regalloc::entity::{EntityVec, entity};

entity! {
    /// One definition of one local, in the sense of SSA.
    pub(super) struct Value
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Source {
    /// The argument, or the default zero.
    Entry,
    Write(InstId),
    /// `len` values from `first` in [`Values::operands`], one for each edge into the block.
    Phi {
        first: u32,
        len: u32,
    },
    /// It turned out to be this other value of the same local.
    Same(Value),
    Deleted,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Definition {
    pub source: Source,
    pub local: LocalId,
    pub block: BlockId,
    /// The gets of it.
    pub reads: u32,
    /// The reasons for it to be in its local even so: operands of live phis, and validation.
    pub carried: u32,
    /// It stays in its local although no get may read it there.
    pub is_kept: bool,
    /// No get of it comes later in the input.
    pub last_read: BodyOffset,
}

impl Definition {
    #[inline]
    pub fn uses(&self) -> u32 {
        self.reads + self.carried
    }
}

/// A get, with the basic block that it was decoded in.
#[derive(Clone, Copy)]
pub(super) struct Read {
    pub inst: InstId,
    pub block: BlockId,
}

/// A set or a tee, with a basic block: its user says whether that is where it was decoded or is now.
#[derive(Clone, Copy)]
pub(super) struct Write {
    pub inst: InstId,
    pub block: BlockId,
    pub value: Value,
}

#[derive(Default)]
pub(super) struct Values {
    pub all: EntityVec<Value, Definition>,
    pub operands: Vec<Value>,
    /// Every get that there has been. Some have since become other instructions.
    pub reads: Vec<Read>,
    /// Every phi that there has been, by local and then by block.
    pub phis: Vec<Value>,
    worklist: Vec<Value>,
}

impl Index<Value> for Values {
    type Output = Definition;

    #[inline]
    fn index(&self, value: Value) -> &Definition {
        &self.all[value]
    }
}

impl IndexMut<Value> for Values {
    #[inline]
    fn index_mut(&mut self, value: Value) -> &mut Definition {
        &mut self.all[value]
    }
}

impl Values {
    pub fn clear(&mut self) {
        self.all.clear();
        self.operands.clear();
        self.reads.clear();
        self.phis.clear();
    }

    #[inline]
    pub fn define(&mut self, source: Source, local: LocalId, block: BlockId) -> Value {
        self.all.push(Definition {
            source,
            local,
            block,
            reads: 0,
            carried: 0,
            is_kept: false,
            last_read: BodyOffset(0),
        })
    }

    /// Makes a write or an entry value stay in its local, whatever becomes of its gets.
    pub fn keep(&mut self, value: Value) {
        let definition = &mut self[value];
        definition.carried += u32::from(!std::mem::replace(&mut definition.is_kept, true));
    }

    /// Empty unless `value` is a phi.
    #[inline]
    pub fn operands_of(&self, value: Value) -> &[Value] {
        &self.operands[self.operand_range(value)]
    }

    #[inline]
    pub fn operand_range(&self, value: Value) -> std::ops::Range<usize> {
        match self[value].source {
            Source::Phi { first, len } => first as usize..(first + len) as usize,
            _ => 0..0,
        }
    }

    /// The end of the chain of [`Source::Same`] from `value`.
    #[inline]
    pub fn resolve(&mut self, mut value: Value) -> Value {
        while let Source::Same(next) = self[value].source {
            if let Source::Same(_) = self[next].source {
                self[value].source = self[next].source;
            }
            value = next;
        }
        value
    }

    /// Resolves every get and every operand of a live phi, and counts the uses of each value anew.
    pub fn count_uses(&mut self, code: &mut Code) {
        for definition in self.all.values_mut() {
            (definition.reads, definition.carried) = (0, definition.is_kept.into());
        }
        for index in 0..self.reads.len() {
            let inst = &mut code[self.reads[index].inst];
            if let Kind::Get(value) = &mut inst.kind {
                *value = self.resolve(*value);
                self.note_first_use(*value);
                let definition = &mut self[*value];
                definition.reads += 1;
                definition.last_read = definition.last_read.max(inst.origin);
            }
        }
        while let Some(phi) = self.worklist.pop() {
            for index in self.operand_range(phi) {
                let operand = self.resolve(self.operands[index]);
                self.operands[index] = operand;
                self.note_first_use(operand);
                self[operand].carried += 1;
            }
        }
    }

    #[inline]
    fn note_first_use(&mut self, value: Value) {
        if self[value].uses() == 0 && matches!(self[value].source, Source::Phi { .. }) {
            self.worklist.push(value);
        }
    }
}
