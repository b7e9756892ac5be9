//! Copies a function, with its arguments and phis as parallel copies and without the edges of unreachable blocks.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::mem::take;

use crate::entity::{Entity, EntityVec};
use crate::model::cfg::Cfg;
use crate::model::edges::EdgeCopies;
use crate::model::function::{BlockData, InstructionData, ValueData};
use crate::{Block, Function, Instruction, Place};

/// How the parts of the prepared function correspond to those of the caller's.
#[derive(Default)]
pub(crate) struct Origins {
    /// The prepared block for each of the caller's.
    pub block_of: EntityVec<Block, Block>,
    blocks: EntityVec<Block, Place>,
    first_added: usize,
    pub(super) added_instructions: Vec<Place>,
}

impl Origins {
    pub fn is_original(&self, instruction: Instruction) -> bool {
        instruction.index() < self.first_added
    }

    /// The place in the caller's function for one in the prepared function.
    pub fn of(&self, place: Place) -> Place {
        match place {
            Place::Instruction(added) | Place::Operand(added, _) if !self.is_original(added) => {
                self.added_instructions[added.index() - self.first_added]
            }
            Place::Block(block) => self.blocks[block],
            _ => place,
        }
    }
}

#[derive(Default)]
pub(super) struct Expanded {
    /// It has no blocks if the caller's function needs no change.
    pub function: Function,
    pub origins: Origins,
    /// Empty blocks, kept for their memory.
    unused_blocks: Vec<BlockData>,
}

enum Target {
    Original(Block),
    Added(Block),
}

impl Expanded {
    pub fn or<'a>(&'a self, original: &'a Function) -> &'a Function {
        if self.function.blocks.len() == 0 { original } else { &self.function }
    }

    /// Leaves the graph of the result in `cfg`.
    pub fn expand(&mut self, original: &Function, copies: &EdgeCopies, cfg: &mut Cfg) {
        self.clear(original);
        cfg.compute(original);
        let has_unset = original.values().any(|value| original.may_be_unset(value));
        let has_unreachable = cfg.reverse_postorder.len() < original.blocks.len();
        if has_unset || has_unreachable || copies.pair_count() > 0 {
            self.copy_instructions(original);
            self.copy_blocks(original, copies, cfg, has_unset);
            if has_unreachable || self.function.blocks.len() > original.blocks.len() {
                cfg.compute(&self.function);
            }
        } else {
            for block in original.blocks() {
                self.origins.block_of.push(self.origins.blocks.push(Place::Block(block)));
            }
        }
    }

    fn clear(&mut self, original: &Function) {
        for block in self.function.blocks.values_mut().iter_mut().rev() {
            block.instructions.clear();
            block.successors.clear();
            self.unused_blocks.push(take(block));
        }
        self.function.blocks.clear();
        self.origins.block_of.clear();
        self.origins.blocks.clear();
        self.origins.added_instructions.clear();
        self.origins.first_added = original.instructions.len();
    }

    /// Leaves out the names and literals, which only listings need.
    fn copy_instructions(&mut self, original: &Function) {
        let function = &mut self.function;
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
            function.instructions.push(InstructionData {
                name: Cow::Borrowed(""),
                operands,
                clobbers,
                ..*data
            });
        }
    }

    fn add_block(&mut self, weight: u32, origin: Place) -> Block {
        self.origins.blocks.push(origin);
        self.function.blocks.push(BlockData { weight, ..self.unused_blocks.pop().unwrap_or_default() })
    }

    /// With `has_unset`, there is a block for an implicit definition on every edge into a join, and before the entry.
    fn copy_blocks(&mut self, original: &Function, copies: &EdgeCopies, cfg: &Cfg, has_unset: bool) {
        let mut edges = Vec::with_capacity(copies.edge_count());
        if has_unset {
            edges.push((self.add_block(0, Place::Function), Target::Original(Block::new(0))));
        }
        let mut edge_blocks = BTreeMap::new();
        for (from, data) in original.blocks.iter() {
            let block = self.add_block(data.weight, Place::Block(from));
            self.origins.block_of.push(block);
            self.function.blocks[block].instructions.extend_from_slice(&data.instructions);
            for (position, &to) in data.successors.iter().enumerate().filter(|_| cfg.is_reachable[from]) {
                let (pairs, origin) = (copies.on(from, position), Place::Edge(from, position));
                let is_join = cfg.predecessors[to].len() > 1 || to.index() == 0;
                let mut holder = block;
                if data.successors.len() > 1 && (!pairs.is_empty() || has_unset && is_join) {
                    // Repeated edges with the same arguments share a block.
                    let next = self.function.blocks.next_key();
                    holder = *edge_blocks.entry((from, to, pairs)).or_insert(next);
                    edges.push((block, Target::Added(holder)));
                    if holder != next {
                        continue;
                    }
                    self.add_block(data.weight.min(original.weight(to)), origin);
                }
                edges.push((holder, Target::Original(to)));
                if !pairs.is_empty() {
                    self.function.add_copy(holder, pairs.iter().copied());
                    self.origins.added_instructions.push(origin);
                }
            }
        }
        for (from, target) in edges {
            let to = match target {
                Target::Original(to) => self.origins.block_of[to],
                Target::Added(to) => to,
            };
            self.function.add_edge(from, to);
        }
    }
}
