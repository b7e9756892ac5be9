//! What each local holds during the run, and a log of the writes for later.

use super::cfg::BlockId;
use super::id;
use super::value::{InputId, Value};
use crate::hash::{self, HashMap};
use std::num::NonZeroU32;
use std::ops::Range;

/// Rows of phis may have this many places for each write in the log, and this many in all. So clearing
/// them costs less than the hashing that they save.
const ROW_PLACES_PER_WRITE: usize = 64;
const MOST_ROW_PLACES: usize = 1 << 17;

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
    /// One for its initial value, and one for each write in the log.
    pub definitions: u32,
}

/// Where the facts about one local are, once the run is over.
#[derive(Clone, Copy, Default)]
struct Gathered {
    /// In `Locals::definitions`, if they are there yet.
    definitions: Option<NonZeroU32>,
    /// Its row in `Locals::phi_rows`, if it has one.
    phi_row: Option<NonZeroU32>,
    /// What it holds at the end of a block that was asked about before.
    remembered: Option<(BlockId, Value)>,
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
    gathered: Vec<Gathered>,
    /// The phis made so far. The first locals to need one get a row with a place for each block.
    phi_rows: Vec<Option<Value>>,
    other_phis: HashMap<(LocalId, BlockId), Option<Value>>,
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
        self.phi_rows.clear();
        hash::reset(&mut self.other_phis);
    }

    fn unwritten(value: Value) -> Local {
        Local { value, seen_in: BlockId::ENTRY, logged: 0, definitions: 1 }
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

    #[inline(always)]
    pub fn write(&mut self, id: LocalId, value: Value, block: BlockId) {
        let local = &mut self.all[id.index()];
        (local.value, local.seen_in) = (value, block);
        if local.logged > self.logged_before_block {
            self.log[local.logged as usize - 1].value = value;
        } else {
            let previous = std::mem::replace(&mut local.logged, self.log.len() as u32 + 1);
            local.definitions += 1;
            self.log.push(Write { local: id, block, value, previous });
        }
    }

    /// A local's writes so far, the latest first.
    pub fn writes_of(&self, local: LocalId) -> impl Iterator<Item = &Write> {
        latest_first(&self.log, self.all[local.index()].logged)
    }

    /// Where a local's writes are in `definitions`, after its initial value as a write in the entry block.
    /// The run must be over.
    #[inline(always)]
    pub fn definitions_of(&mut self, local: LocalId) -> Range<usize> {
        let end = match self.gathered.get(local.index()).and_then(|gathered| gathered.definitions) {
            Some(end) => end.get() as usize,
            None => self.gather(local),
        };
        end - self.all[local.index()].definitions as usize..end
    }

    #[inline(never)]
    fn gather(&mut self, id: LocalId) -> usize {
        let (first, local) = (self.definitions.len(), self.all[id.index()]);
        self.definitions.resize(first + local.definitions as usize, (BlockId::ENTRY, self.initial_value(id)));
        for (place, write) in
            self.definitions[first..].iter_mut().rev().zip(latest_first(&self.log, local.logged))
        {
            *place = (write.block, write.value);
        }
        self.gathered.resize(self.all.len(), Gathered::default());
        self.gathered[id.index()].definitions = NonZeroU32::new(self.definitions.len() as u32);
        self.definitions.len()
    }

    /// The last answer that was kept about a gathered local.
    #[inline(always)]
    pub fn remembered(&mut self, local: LocalId) -> &mut Option<(BlockId, Value)> {
        &mut self.gathered[local.index()].remembered
    }

    /// The place for the phi of a gathered local at one of `blocks` blocks.
    #[inline(always)]
    pub fn phi(&mut self, local: LocalId, join: BlockId, blocks: usize) -> &mut Option<Value> {
        match self.gathered[local.index()].phi_row {
            Some(end) => &mut self.phi_rows[end.get() as usize - blocks + join.index()],
            None => self.phi_without_row(local, join, blocks),
        }
    }

    #[inline(never)]
    fn phi_without_row(&mut self, local: LocalId, join: BlockId, blocks: usize) -> &mut Option<Value> {
        let first = self.phi_rows.len();
        if first + blocks > MOST_ROW_PLACES.min(ROW_PLACES_PER_WRITE * self.log.len()) {
            return self.other_phis.entry((local, join)).or_default();
        }
        self.phi_rows.resize(first + blocks, None);
        self.gathered[local.index()].phi_row = NonZeroU32::new(self.phi_rows.len() as u32);
        &mut self.phi_rows[first + join.index()]
    }
}
