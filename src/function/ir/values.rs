//! The SSA values of a function's locals: one for each local at the entry, each write, and each phi.

use super::{BlockId, Code, InstId, Kind, LocalId};
use crate::common::index::BodyOffset;
use std::ops::{Index, IndexMut};
use wasm_regcompact_regalloc::entity::{EntityVec, entity};

entity! {
    /// One definition of one local, in the sense of SSA.
    pub struct Value
}

entity! {
    /// The id of a [`Read`].
    pub struct ReadId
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
    /// The head of its list in [`Values::reads`].
    latest_read: Option<ReadId>,
}

impl Definition {
    #[inline]
    pub fn uses(&self) -> u32 {
        self.reads + self.implicit_uses
    }

    /// Returns the get that was the latest.
    #[inline(always)]
    fn count_read(&mut self, read: ReadId, origin: BodyOffset) -> Option<ReadId> {
        self.reads += 1;
        self.last_read = self.last_read.max(origin);
        self.latest_read.replace(read)
    }
}

/// An instruction, with the basic block that it was decoded in.
#[derive(Clone, Copy)]
pub struct Place {
    pub inst: InstId,
    pub block: BlockId,
}

/// A get, in the list of those that were given the same value.
#[derive(Clone, Copy)]
pub struct Read {
    pub place: Place,
    earlier: Option<ReadId>,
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
    pub reads: EntityVec<ReadId, Read>,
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
            latest_read: None,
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

    /// Lists and counts a new get of `value`.
    #[inline(always)]
    pub fn add_read(&mut self, value: Value, place: Place, origin: BodyOffset) {
        let earlier = self.all[value].count_read(self.reads.next_key(), origin);
        self.reads.push(Read { place, earlier });
    }

    /// The gets that were given `value`, the latest first. Those that a pass has since deleted or replaced are too.
    #[inline]
    pub fn reads_of(&self, value: Value) -> impl Iterator<Item = (ReadId, Place)> + Clone {
        std::iter::successors(self[value].latest_read, |&id| self.reads[id].earlier)
            .map(|id| (id, self.reads[id].place))
    }

    /// Leaves `value` with no gets. Each is then to be given to [`Self::move_read`].
    #[inline]
    pub fn forget_reads(&mut self, value: Value) {
        let definition = &mut self[value];
        (definition.reads, definition.latest_read, definition.last_read) = (0, None, BodyOffset(0));
    }

    /// Makes a get read `value`, or what has replaced that.
    #[inline(always)]
    pub fn move_read(&mut self, code: &mut Code, read: ReadId, value: Value) {
        let value = self.resolve(value);
        self.note_first_use(value);
        let read_at = &mut self.reads[read];
        let inst = &mut code[read_at.place.inst];
        inst.kind = Kind::Get(value);
        read_at.earlier = self.all[value].count_read(read, inst.origin);
    }

    /// Resolves every get and every operand of a live phi, and counts the uses of each value anew.
    pub fn count_uses(&mut self, code: &mut Code) {
        for value in self.all.keys() {
            self.forget_reads(value);
            self[value].implicit_uses = self[value].is_kept.into();
        }
        for read in self.reads.keys() {
            if let Kind::Get(value) = code[self.reads[read].place.inst].kind {
                self.move_read(code, read, value);
            }
        }
        self.count_phi_operands();
    }

    /// Resolves and counts the operands of the phis that have gained their first use.
    pub fn count_phi_operands(&mut self) {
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
        if (self[value].uses() == 0) & matches!(self[value].source, Source::Phi { .. }) {
            self.worklist.push(value);
        }
    }
}
