//! Finds the webs of one bank of slots: the accesses that must keep sharing a slot.
//!
//! ```text
//! set 1  get 1  set 1  if  set 1  end  get 1    ─►    {set, get}  {set, set, get}
//! ```
//!
//! A write is joined with the reads that it reaches, through a node for each slot that is live into each
//! block. A slot that holds references is a single web. So each write still releases the object that it
//! released, and each read of a non-nullable local still follows the write that lets it validate.
//!
//! It costs a few passes over the blocks, and a step for each live slot on each edge.

use super::budget::{Budget, Unsearchable};
use super::declarations::{BANK_SLOTS, Bank, SlotSet, members};
use super::scan::{AccessId, BlockId, Scan};
use wasm_regcompact_regalloc::entity::{Entity, EntityVec, Lists, Partition, entity};

entity! {
    /// An access, or the value of a slot at the start of a block. Accesses come first, in their own order.
    pub struct Node
}

#[derive(Clone, Copy, Default)]
struct Liveness {
    read_first: SlotSet,
    written: SlotSet,
    live_in: SlotSet,
    live_out: SlotSet,
    first_node: usize,
}

#[derive(Default)]
pub struct Webs {
    pub nodes: Partition<Node>,
    pub node_count: usize,
    /// The slots that hold references and are accessed. They count as live into the first block only.
    pub references: SlotSet,
    blocks: EntityVec<BlockId, Liveness>,
    successors: Lists<BlockId, BlockId>,
}

pub fn node_of(access: AccessId) -> Node {
    Node::new(access.index())
}

impl Webs {
    pub fn find(&mut self, scan: &Scan, bank: Bank, budget: &mut Budget) -> Result<(), Unsearchable> {
        self.successors.group(scan.blocks().len(), scan.edges.iter().copied());
        self.summarise_blocks(scan, bank);
        self.solve_liveness(scan, budget)?;
        self.blocks[BlockId::new(0)].live_in |= self.references;
        self.node_count = scan.accesses.len();
        for block in self.blocks.values_mut() {
            block.first_node = self.node_count;
            self.node_count += block.live_in.count_ones() as usize;
        }
        budget.spend(self.node_count)?;
        self.nodes.reset(self.node_count);

        let mut current = [Node::new(0); BANK_SLOTS];
        for block in scan.blocks() {
            self.live_in(block).for_each(|(slot, node)| current[slot] = node);
            for access in scan.accesses_of(block).map(AccessId::new) {
                let Some(slot) = bank.place_of(scan.accesses[access].slot) else { continue };
                if scan.accesses[access].is_write && self.references >> slot & 1 == 0 {
                    current[slot] = node_of(access);
                } else {
                    self.nodes.join(current[slot], node_of(access));
                }
            }
            for &successor in &self.successors[block] {
                budget.spend(self.blocks[successor].live_in.count_ones() as usize)?;
                for (slot, node) in self.live_in(successor) {
                    self.nodes.join(current[slot], node);
                }
            }
        }
        Ok(())
    }

    /// Each slot that is live into `block`, with the node of its value.
    pub fn live_in(&self, block: BlockId) -> impl Iterator<Item = (usize, Node)> + use<> {
        members(self.blocks[block].live_in).zip((self.blocks[block].first_node..).map(Node::new))
    }

    pub fn live_out(&self, block: BlockId) -> SlotSet {
        self.blocks[block].live_out
    }

    fn summarise_blocks(&mut self, scan: &Scan, bank: Bank) {
        let classes = scan.declarations.classes_in(bank);
        self.references = 0;
        self.blocks.clear();
        for block in scan.blocks() {
            let mut liveness = Liveness::default();
            for access in &scan.accesses.values()[scan.accesses_of(block)] {
                match bank.place_of(access.slot) {
                    None => {}
                    Some(slot) if classes[slot].is_reference() => self.references |= 1 << slot,
                    Some(slot) if access.is_write => liveness.written |= 1 << slot,
                    Some(slot) => liveness.read_first |= 1 << slot & !liveness.written,
                }
            }
            self.blocks.push(liveness);
        }
    }

    fn solve_liveness(&mut self, scan: &Scan, budget: &mut Budget) -> Result<(), Unsearchable> {
        loop {
            budget.spend(self.blocks.len() + scan.edges.len())?;
            for block in scan.blocks().rev() {
                let live_out =
                    self.successors[block].iter().fold(0, |live, &next| live | self.blocks[next].live_in);
                let block = &mut self.blocks[block];
                (block.live_out, block.live_in) = (live_out, block.read_first | live_out & !block.written);
            }
            if scan.edges.iter().all(|&(from, to)| self.blocks[to].live_in & !self.blocks[from].live_out == 0)
            {
                return Ok(());
            }
        }
    }
}
