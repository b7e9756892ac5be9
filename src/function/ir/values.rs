//! The SSA values of a function's locals: one for each local at the entry, each write, and each phi.

use super::{BlockId, Code, InstId, Kind, LocalId};
use crate::common::index::BodyOffset;
use std::ops::{Index, IndexMut};
use wasm_regcompact_regalloc::entity::{EntityVec, entity};

entity! {
    /// One definition of one local, in the sense of SSA.
    pub struct Value
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Source {
    /// The argument, or the default zero.
    Entry,
    Write(InstId),
    /// `len` values from `first` in [`Values::operands`], one for each edge into the block. A phi of a pinned
    /// local may have none.
    Phi {
        first: u32,
        len: u32,
    },
    /// It was found equal to this other value of the same local, which replaces it.
    Alias(Value),
    Deleted,
}

#[derive(Clone, Copy, Debug)]
pub struct Definition {
    pub source: Source,
    pub local: LocalId,
    pub block: BlockId,
    /// How many gets read it.
    pub reads: u32,
    /// Uses other than gets: as an operand of a live phi, to initialise a non-nullable local, or `is_kept`.
    pub implicit_uses: u32,
    /// It stays in its local although no get may read it there.
    pub is_kept: bool,
    /// Its write may overwrite an object, so it passes no call and no branch.
    pub releases: bool,
    /// The input offset of its last get, or a later one.
    pub last_read: BodyOffset,
}

impl Definition {
    #[inline]
    pub fn uses(&self) -> u32 {
        self.reads + self.implicit_uses
    }
}

/// An instruction, with the basic block that it was decoded in.
#[derive(Clone, Copy)]
pub struct Place {
    pub inst: InstId,
    pub block: BlockId,
}

/// A set or a tee, with its basic block and the value that it defines.
#[derive(Clone, Copy)]
pub struct Write {
    pub inst: InstId,
    pub block: BlockId,
    pub value: Value,
}

#[derive(Default)]
pub struct Values {
    pub all: EntityVec<Value, Definition>,
    pub operands: Vec<Value>,
    /// Every get up to stackification. Some have since been deleted or replaced.
    pub reads: Vec<Place>,
    /// The sets and tees of the input, in order.
    pub writes: Vec<(LocalId, Write)>,
    /// Every phi that SSA construction made, sorted by local and then by block. Some are dead or replaced.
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
        self.writes.clear();
        self.phis.clear();
    }

    #[inline]
    pub fn define(&mut self, source: Source, local: LocalId, block: BlockId) -> Value {
        self.all.push(Definition {
            source,
            local,
            block,
            reads: 0,
            implicit_uses: 0,
            is_kept: false,
            releases: false,
            last_read: BodyOffset(0),
        })
    }

    /// Makes a write or an entry value stay in its local, whatever becomes of its gets.
    pub fn keep(&mut self, value: Value) {
        let definition = &mut self[value];
        definition.implicit_uses += u32::from(!std::mem::replace(&mut definition.is_kept, true));
    }

    /// If `value` is a copy, its write and the value that the instruction before that reads or tees.
    #[inline]
    pub fn as_copy(&self, code: &Code, value: Value) -> Option<(InstId, Value)> {
        let Source::Write(write) = self[value].source else { return None };
        match code.before(write).kind {
            Kind::Get(source) | Kind::Tee(source) => Some((write, source)),
            _ => None,
        }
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

    /// The end of the chain of [`Source::Alias`] from `value`.
    #[inline]
    pub fn resolve(&mut self, mut value: Value) -> Value {
        while let Source::Alias(next) = self[value].source {
            if let Source::Alias(_) = self[next].source {
                self[value].source = self[next].source;
            }
            value = next;
        }
        value
    }

    /// Resolves every get and every operand of a live phi, and counts the uses of each value anew.
    pub fn count_uses(&mut self, code: &mut Code) {
        for definition in self.all.values_mut() {
            (definition.reads, definition.implicit_uses) = (0, definition.is_kept.into());
        }
        for index in 0..self.reads.len() {
            let inst = &mut code[self.reads[index].inst];
            if let Kind::Get(value) = &mut inst.kind {
                if !matches!(self[*value].source, Source::Write(_) | Source::Entry) {
                    *value = self.resolve(*value);
                    self.note_first_use(*value);
                }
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
                self[operand].implicit_uses += 1;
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
