//! What each local holds during the run, and a log of the writes for later.

use super::cfg::BlockId;
use super::id;
use super::value::{InputId, Value};
use crate::hash::{self, HashMap};
use std::ops::Range;

id! {
    /// A local. It is the local's index, unless the body declares more locals than it has bytes.
    LocalId
}

/// The last write of one local in one block.
#[derive(Clone, Copy)]
pub(crate) struct Write {
    pub local: LocalId,
    pub block: BlockId,
    pub value: Value,
    /// The length of the log just after the local's write before this one.
    previous: u32,
}

#[derive(Clone, Copy)]
pub(crate) struct Local {
    /// What it was last seen to hold, and in which block.
    pub value: Value,
    pub seen_in: BlockId,
    /// The length of the log just after its last write.
    logged: u32,
}

#[derive(Default)]
pub(crate) struct Locals {
    parameters: u32,
    /// Indices below this are their own ids. The others are numbered as they appear.
    dense: u32,
    sparse: HashMap<u32, LocalId>,
    all: Vec<Local>,
    pub log: Vec<Write>,
    /// The length of the log when the current block started.
    logged_before_block: u32,
    /// Each local's writes in program order, gathered on demand.
    pub definitions: Vec<(BlockId, Value)>,
    gathered: Vec<Range<u32>>,
}

#[inline]
fn latest_first(log: &[Write], logged: u32) -> impl Iterator<Item = &Write> {
    let before = |logged: u32| log.get((logged as usize).wrapping_sub(1));
    std::iter::successors(before(logged), move |write| before(write.previous))
}

impl Locals {
    /// `dense` counts the parameters.
    pub fn reset(&mut self, parameters: u32, dense: u32) {
        (self.parameters, self.dense, self.logged_before_block) = (parameters, dense, 0);
        hash::reset(&mut self.sparse);
        self.all.clear();
        self.all.extend((0..parameters).map(|index| Self::unwritten(Value::of_input(InputId(index)))));
        self.all.resize(dense as usize, Self::unwritten(Value::ZERO));
        self.log.clear();
        self.definitions.clear();
        self.gathered.clear();
    }

    fn unwritten(value: Value) -> Local {
        Local { value, seen_in: BlockId::ENTRY, logged: 0 }
    }

    pub fn len(&self) -> usize {
        self.all.len()
    }

    #[inline]
    pub fn id(&mut self, index: u32) -> LocalId {
        if index < self.dense { LocalId(index) } else { self.sparse_id(index) }
    }

    #[cold]
    fn sparse_id(&mut self, index: u32) -> LocalId {
        *self.sparse.entry(index).or_insert_with(|| {
            self.all.push(Self::unwritten(Value::ZERO));
            LocalId(self.all.len() as u32 - 1)
        })
    }

    #[inline]
    pub fn get_mut(&mut self, local: LocalId) -> &mut Local {
        &mut self.all[local.index()]
    }

    pub fn initial_value(&self, local: LocalId) -> Value {
        if local.0 < self.parameters { Value::of_input(InputId(local.0)) } else { Value::ZERO }
    }

    #[inline]
    pub fn start_block(&mut self) {
        self.logged_before_block = self.log.len() as u32;
    }

    #[inline]
    pub fn write(&mut self, id: LocalId, value: Value, block: BlockId) {
        let local = &mut self.all[id.index()];
        (local.value, local.seen_in) = (value, block);
        if local.logged > self.logged_before_block {
            self.log[local.logged as usize - 1].value = value;
        } else {
            let previous = std::mem::replace(&mut local.logged, self.log.len() as u32 + 1);
            self.log.push(Write { local: id, block, value, previous });
        }
    }

    /// Where a local's writes are in `definitions`, after its initial value as a write in the entry block.
    /// The run must be over.
    #[inline]
    pub fn definitions_of(&mut self, local: LocalId) -> Range<usize> {
        match self.gathered.get(local.index()) {
            Some(range) if range.end != 0 => range.start as usize..range.end as usize,
            _ => self.gather(local),
        }
    }

    /// A local's writes so far, the latest first.
    pub fn writes_of(&self, local: LocalId) -> impl Iterator<Item = &Write> {
        latest_first(&self.log, self.all[local.index()].logged)
    }

    fn gather(&mut self, local: LocalId) -> Range<usize> {
        let first = self.definitions.len();
        for write in latest_first(&self.log, self.all[local.index()].logged) {
            self.definitions.push((write.block, write.value));
        }
        self.definitions.push((BlockId::ENTRY, self.initial_value(local)));
        self.definitions[first..].reverse();
        if self.gathered.is_empty() {
            self.gathered.resize(self.all.len(), 0..0);
        }
        self.gathered[local.index()] = first as u32..self.definitions.len() as u32;
        first..self.definitions.len()
    }
}
