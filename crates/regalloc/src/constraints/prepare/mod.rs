//! Validates a function, and reduces it to plain instructions and edges for the later phases.
//!
//! ```text
//! block a -> b(%x) c              block a -> e c
//!   branch                          branch
//! block b(%p)            ─►       block e -> b
//!                                   copy %p = %x
//!                                 block b
//! ```
//!
//! Arguments and phis become a parallel copy: after the last instruction of a block with one way out, and otherwise
//! in a new block on the edge. Unreachable blocks lose their edges. Values that may be unset get implicit
//! definitions. Instructions and operands keep their numbers, and new ones follow them. The cost is linear, and a
//! function that needs none of this is not copied.

mod classes;
mod liveness;
mod unset;

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::mem::take;

use crate::entity::{Entity, EntityVec};
use crate::model::cfg::Cfg;
use crate::model::edges::EdgeCopies;
use crate::model::error::Fault;
use crate::model::function::{BlockData, InstructionData, ValueData};
use crate::model::validate;
use crate::{Block, ErrorKind, Function, Instruction, Machine, Place};
pub(super) use classes::{Home, choose_homes};
pub(super) use liveness::{Reads, ValueLiveness, edges_of, var_of};

pub(super) struct Prepared<'a> {
    pub original: &'a Function,
    /// The successors of a block keep their positions.
    pub function: Cow<'a, Function>,
    pub cfg: Cfg,
    /// The block of `function` for each block of `original`.
    pub block_of: EntityVec<Block, Block>,
    /// The place in `original` of each block of `function`.
    block_origins: EntityVec<Block, Place>,
    /// The place in `original` of each added instruction.
    instruction_origins: Vec<Place>,
}

/// The memory of the last [`Prepared`], for the next.
#[derive(Default)]
pub(super) struct PrepareBuffers {
    function: Function,
    /// Blocks without instructions or successors.
    blocks: Vec<BlockData>,
    cfg: Cfg,
    block_of: EntityVec<Block, Block>,
    block_origins: EntityVec<Block, Place>,
    instruction_origins: Vec<Place>,
}

impl<'a> Prepared<'a> {
    pub fn recycle(self, buffers: &mut PrepareBuffers) {
        if let Cow::Owned(mut function) = self.function {
            for block in function.blocks.values_mut().iter_mut().rev() {
                block.instructions.clear();
                block.successors.clear();
                buffers.blocks.push(take(block));
            }
            function.blocks.clear();
            buffers.function = function;
        }
        (buffers.cfg, buffers.block_of) = (self.cfg, self.block_of);
        (buffers.block_origins, buffers.instruction_origins) = (self.block_origins, self.instruction_origins);
    }

    /// Leaves the liveness of the prepared function in `liveness`.
    pub fn new(
        machine: &Machine,
        original: &'a Function,
        liveness: &mut ValueLiveness,
        buffers: &mut PrepareBuffers,
    ) -> Result<Self, Fault> {
        let mut prepared = Self::with_plain_edges(machine, original, buffers)?;
        liveness.compute(&prepared.function);

        let unset: Vec<_> = liveness.live_into_entry().collect();
        if let Some(&value) = unset.iter().find(|&&value| !original.may_be_unset(value)) {
            let place = prepared.original_place(unset::unwritten_read(&prepared.function, value));
            return Err(Fault(place, ErrorKind::Undefined(value)));
        }
        if prepared.cfg.is_reachable.values().contains(&false) || !unset.is_empty() {
            prepared.add_implicit_definitions(&unset, liveness);
            liveness.compute(&prepared.function);
        }
        Ok(prepared)
    }

    #[cfg(feature = "json")]
    pub fn exceeds_live_ins(
        machine: &Machine,
        original: &'a Function,
        liveness: &mut ValueLiveness,
        limit: usize,
    ) -> bool {
        Self::with_plain_edges(machine, original, &mut PrepareBuffers::default()).is_ok_and(|prepared| {
            liveness.compute(&prepared.function);
            liveness.live_ins_exceed(limit)
        })
    }

    fn with_plain_edges(
        machine: &Machine,
        original: &'a Function,
        buffers: &mut PrepareBuffers,
    ) -> Result<Self, Fault> {
        let copies = validate::structure(machine, original)?;
        let mut prepared = Self {
            original,
            function: Cow::Borrowed(original),
            cfg: take(&mut buffers.cfg),
            block_of: take(&mut buffers.block_of),
            block_origins: take(&mut buffers.block_origins),
            instruction_origins: take(&mut buffers.instruction_origins),
        };
        prepared.cfg.compute(original);
        prepared.block_of.clear();
        prepared.block_origins.clear();
        prepared.instruction_origins.clear();
        let has_unset = original.values().any(|value| original.may_be_unset(value));
        let has_unreachable = prepared.cfg.reverse_postorder.len() < original.blocks.len();
        if has_unset || has_unreachable || copies.pair_count() > 0 {
            prepared.expand_edges(&copies, has_unset, buffers);
        } else {
            for block in original.blocks() {
                prepared.block_of.push(block);
                prepared.block_origins.push(Place::Block(block));
            }
        }
        Ok(prepared)
    }

    pub fn is_original(&self, instruction: Instruction) -> bool {
        instruction.index() < self.original.instructions.len()
    }

    pub fn original_place(&self, place: Place) -> Place {
        match place {
            Place::Instruction(added) | Place::Operand(added, _) if !self.is_original(added) => {
                self.instruction_origins[added.index() - self.original.instructions.len()]
            }
            Place::Block(block) => self.block_origins[block],
            _ => place,
        }
    }

    /// With `split_critical`, there is a block for an implicit definition on every edge into a join, and before the
    /// entry.
    fn expand_edges(&mut self, copies: &EdgeCopies, split_critical: bool, buffers: &mut PrepareBuffers) {
        let original = self.original;
        let mut function = take(&mut buffers.function);
        copy_without_blocks(original, &mut function);
        function.operands.reserve(copies.pair_count());
        let mut add_block = |function: &mut Function, weight: u32, origin: Place| {
            let block = function.blocks.push(buffers.blocks.pop().unwrap_or_default());
            function.set_weight(block, weight);
            self.block_origins.push(origin);
            block
        };
        // Each edge's source in `function`, and its target in `original` unless it has been added already.
        let mut edges = Vec::with_capacity(copies.edge_count());
        self.instruction_origins.reserve(copies.edge_count());
        if split_critical {
            edges.push((add_block(&mut function, 0, Place::Function), Err(Block::new(0))));
        }
        let mut edge_blocks = BTreeMap::new();
        for (from, data) in original.blocks.iter() {
            let block = add_block(&mut function, data.weight, Place::Block(from));
            self.block_of.push(block);
            function.blocks[block].instructions.reserve(data.instructions.len() + 1);
            function.blocks[block].instructions.extend_from_slice(&data.instructions);
            for (position, &to) in data.successors.iter().enumerate().filter(|_| self.cfg.is_reachable[from])
            {
                let (pairs, origin) = (copies.on(from, position), Place::Edge(from, position));
                let is_join = self.cfg.predecessors[to].len() > 1 || to.index() == 0;
                let needs_block =
                    data.successors.len() > 1 && (!pairs.is_empty() || split_critical && is_join);
                let mut holder = block;
                if needs_block {
                    let weight = data.weight.min(original.weight(to));
                    let next = function.blocks.next_key();
                    holder = *edge_blocks.entry((from, to, pairs)).or_insert(next);
                    edges.push((block, Ok(holder)));
                    if holder != next {
                        continue;
                    }
                    add_block(&mut function, weight, origin);
                }
                edges.push((holder, Err(to)));
                if !pairs.is_empty() {
                    function.add_copy(holder, pairs.iter().copied());
                    self.instruction_origins.push(origin);
                }
            }
        }
        for (from, to) in edges {
            function.add_edge(from, to.unwrap_or_else(|original| self.block_of[original]));
        }
        if function.blocks.len() > original.blocks.len() || self.cfg.is_reachable.values().contains(&false) {
            self.cfg.compute(&function);
        }
        self.function = Cow::Owned(function);
    }
}

/// Copies the values and instructions of a function, less the names and literals that only listings need.
fn copy_without_blocks(original: &Function, function: &mut Function) {
    function.values.clear();
    for data in original.values.values() {
        function.values.push(ValueData { name: None, ..*data });
    }
    function.operands.clone_from(&original.operands);
    function.clobbers.clone_from(&original.clobbers);
    function.excluded.clone_from(&original.excluded);
    function.instructions.clear();
    for data in original.instructions.values() {
        let (operands, clobbers) = (data.operands.clone(), data.clobbers.clone());
        function.instructions.push(InstructionData { name: Cow::Borrowed(""), operands, clobbers, ..*data });
    }
}
