//! Builds the interference graph of a body's webs, which is all that the search keeps of its analysis.
//!
//! ```text
//! set 1  set 2  get 1  set 3  get 2  get 3    ─►    1 ── 2 ── 3
//! ```
//!
//! Two webs of one class interfere if one is written where the other is live. They also interfere if one
//! is written inside a block, loop, `if` or `try` while an operand computed from the other waits on the stack
//! under that frame: in one slot that would be valid, but some interpreters would read the new value.
//!
//! It costs a step for each live slot at each write.

use super::budget::{Budget, Unsearchable};
use super::declarations::{BANK_SLOTS, Bank, Declarations, SlotSet, members};
use super::edges::Edges;
use super::scan::{AccessId, BlockId, Scan};
use super::trees::{Forest, Tree};
use super::webs::{Node, Webs, node_of};
use crate::common::index::BodyOffset;
use crate::search::Body;
use crate::search::hash::mix;
use std::ops::Range;
use wasm_regcompact_regalloc::entity::{Entity, EntityVec, entity};

entity! {
    /// A web of one body. Those of a bank are consecutive.
    pub struct WebId
}

/// Which slots of its class a web may take.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Freedom {
    Any,
    /// It reads a default value or holds references, so it takes no parameter's slot.
    NoParameter,
    /// It reads an argument, or its slot is pinned.
    Fixed,
}

#[derive(Clone, Copy)]
pub struct Web {
    /// Its slot in the unsearched body, within its bank.
    pub slot: u8,
    pub bank: Bank,
    pub freedom: Freedom,
    /// Its part of [`Graph::neighbours`] ends here.
    neighbours_end: u32,
}

/// Some of the 32 webs from `32 * word` on.
#[derive(Clone, Copy)]
pub struct WebWord {
    pub word: u32,
    pub bits: u32,
}

/// The index byte of an access.
#[derive(Clone, Copy)]
pub struct Site {
    pub at: BodyOffset,
    /// None past the last bank.
    pub web: Option<WebId>,
}

impl Site {
    /// The offset of its opcode.
    pub fn start(self) -> BodyOffset {
        BodyOffset(self.at.0 - 1)
    }
}

/// The webs of one bank.
#[derive(Clone)]
pub struct BankWebs {
    pub bank: Bank,
    pub range: Range<usize>,
    pub pinned: SlotSet,
}

impl BankWebs {
    pub fn ids(&self) -> impl Iterator<Item = WebId> + use<> {
        self.range.clone().map(WebId::new)
    }
}

/// What the search may change in one body, and what limits it.
#[derive(Clone, Default)]
pub struct Graph {
    pub declarations: Declarations,
    pub sites: EntityVec<AccessId, Site>,
    pub webs: EntityVec<WebId, Web>,
    pub banks: Vec<BankWebs>,
    pub forest: Forest,
    /// See [`Scan::shape`].
    pub shape: u64,
    neighbours: Vec<WebWord>,
}

impl Graph {
    /// The webs of each two accesses, one in each tree, of which the first is a write. They must be in different
    /// slots for as long as the trees have changed places.
    #[inline]
    pub fn conflicts(&self, [first, second]: &[Tree; 2]) -> impl Iterator<Item = [Option<WebId>; 2]> {
        let web = |tree: &Tree, rank| self.sites[tree.access(rank)].web;
        let with_writes_of = move |writer: Tree, other: Tree| {
            let pairs = move |write| {
                (0..other.accesses.into()).map(move |access| [web(&writer, write), web(&other, access)])
            };
            members(writer.writes.into()).flat_map(pairs)
        };
        with_writes_of(*first, *second).chain(with_writes_of(*second, *first))
    }

    /// The webs that interfere with `web`.
    pub fn neighbour_ids(&self, web: WebId) -> impl Iterator<Item = WebId> {
        let ids = |word: &WebWord| {
            let first = word.word as usize * 32;
            members(word.bits.into()).map(move |bit| WebId::new(first + bit))
        };
        self.neighbours(web).iter().flat_map(ids)
    }

    /// The same, as bits.
    #[inline]
    pub fn neighbours(&self, web: WebId) -> &[WebWord] {
        let start = web.index().checked_sub(1).map_or(0, |last| self.webs.values()[last].neighbours_end);
        &self.neighbours[start as usize..self.webs[web].neighbours_end as usize]
    }
}

/// Analyses bodies one after another, reusing its buffers.
#[derive(Default)]
pub struct Analyser {
    scan: Scan,
    webs: Webs,
    graph: Graph,
    web_of_root: EntityVec<Node, Option<WebId>>,
    peers: Vec<SlotSet>,
    is_live_after: Vec<bool>,
    edges: Edges,
}

impl Analyser {
    /// Returns the graph of `body`, unless it cannot be searched, and the steps that were taken.
    pub fn analyse(&mut self, body: Body<'_>) -> (Option<&Graph>, u64) {
        let mut budget = Budget::for_body(body.function.body);
        (self.build(body, &mut budget).ok().map(|()| &self.graph), budget.spent)
    }

    fn build(
        &mut self,
        body @ Body { pinned, .. }: Body<'_>,
        budget: &mut Budget,
    ) -> Result<(), Unsearchable> {
        self.scan.read(body, budget)?;
        let Self { scan, graph, .. } = self;
        graph.declarations.clone_from(&scan.declarations);
        graph.forest.clone_from(&scan.trees.forest);
        graph.shape = pinned.iter().fold(scan.shape, |shape, slot| mix(shape, slot.0.into()));
        graph.sites.clear();
        scan.accesses
            .values()
            .iter()
            .for_each(|access| _ = graph.sites.push(Site { at: access.at, web: None }));
        graph.webs.clear();
        graph.banks.clear();
        graph.neighbours.clear();
        for bank in self.scan.declarations.banks() {
            self.webs.find(&self.scan, bank, budget)?;
            self.scan.declarations.peers(bank, &[], &mut self.peers);
            self.join_waiting_operands(bank, budget)?;
            let pinned =
                pinned.iter().filter_map(|&slot| bank.place_of(slot)).fold(0, |set, slot| set | 1 << slot);
            self.number_webs(bank, pinned);
            self.separate_waiting_operands(bank);
            self.separate_live_webs(bank, budget)?;
            let Graph { webs, neighbours, .. } = &mut self.graph;
            self.edges.pack(neighbours, |web, end| webs[web].neighbours_end = end as u32);
        }
        Ok(())
    }

    /// If a frame already writes the slot of an operand that waits under it, every write of that slot since the
    /// operand joins the operand's web. An earlier write may be what makes an interpreter copy the operand in time.
    fn join_waiting_operands(&mut self, bank: Bank, budget: &mut Budget) -> Result<(), Unsearchable> {
        let accesses = &self.scan.accesses;
        for operand in &self.scan.waiting {
            let (slot, since) =
                (accesses[operand.access].slot, operand.access.index()..operand.accesses_in_frame.end);
            budget.spend(since.len())?;
            let overwrites = |&access: &AccessId| accesses[access].is_write && accesses[access].slot == slot;
            if bank.place_of(slot).is_some()
                && operand.accesses_in_frame.clone().map(AccessId::new).any(|access| overwrites(&access))
            {
                for write in since.map(AccessId::new).filter(overwrites) {
                    self.webs.nodes.join(node_of(operand.access), node_of(write));
                }
            }
        }
        Ok(())
    }

    /// A waiting operand interferes with each write of another slot inside its frame.
    fn separate_waiting_operands(&mut self, bank: Bank) {
        let (accesses, sites) = (&self.scan.accesses, &self.graph.sites);
        for operand in &self.scan.waiting {
            let Some((slot, web)) =
                bank.place_of(accesses[operand.access].slot).zip(sites[operand.access].web)
            else {
                continue;
            };
            let is_peer = |other: usize| other != slot && self.peers[slot] >> other & 1 != 0;
            for write in operand.accesses_in_frame.clone().map(AccessId::new) {
                if accesses[write].is_write && bank.place_of(accesses[write].slot).is_some_and(is_peer) {
                    self.edges.add(web, sites[write].web);
                }
            }
        }
    }

    fn number_webs(&mut self, bank: Bank, pinned: SlotSet) {
        let first = self.graph.webs.len();
        self.web_of_root.reset(self.webs.node_count, None);
        for (id, access) in self.scan.accesses.iter() {
            let Some(slot) = bank.place_of(access.slot) else { continue };
            let freedom = if pinned >> slot & 1 != 0 { Freedom::Fixed } else { Freedom::Any };
            let web = Web { slot: slot as u8, bank, freedom, neighbours_end: 0 };
            let root = self.webs.nodes.find(node_of(id));
            self.graph.sites[id].web =
                Some(*self.web_of_root[root].get_or_insert_with(|| self.graph.webs.push(web)));
        }
        self.edges.reset(first..self.graph.webs.len());
        self.graph.banks.push(BankWebs { bank, range: first..self.graph.webs.len(), pinned });
    }

    /// The web of a value that is live.
    fn web_of(&mut self, node: Node) -> WebId {
        self.web_of_root[self.webs.nodes.find(node)].expect("a live value reaches a read")
    }

    fn separate_live_webs(&mut self, bank: Bank, budget: &mut Budget) -> Result<(), Unsearchable> {
        let mut current = [WebId::new(0); BANK_SLOTS];
        let mut defined: SlotSet = 0;
        for (slot, node) in self.webs.live_in(BlockId::new(0)) {
            current[slot] = self.web_of(node);
            self.edges.add(current[slot], members(defined & self.peers[slot]).map(|other| current[other]));
            defined |= 1 << slot;
            let freedom = &mut self.graph.webs[current[slot]].freedom;
            let is_parameter = slot < self.scan.declarations.params_in(bank);
            *freedom = if is_parameter || *freedom == Freedom::Fixed {
                Freedom::Fixed
            } else {
                Freedom::NoParameter
            };
        }
        for block in self.scan.blocks() {
            let range = self.scan.accesses_of(block);
            if !self.scan.accesses.values()[range.clone()].iter().any(|access| access.is_write) {
                continue;
            }
            self.webs.live_in(block).for_each(|(slot, node)| current[slot] = self.web_of(node));
            let accesses = range.map(AccessId::new).filter_map(|id| {
                let (access, web) = (self.scan.accesses[id], self.graph.sites[id].web?);
                let slot =
                    bank.place_of(access.slot).filter(|&slot| self.webs.references >> slot & 1 == 0)?;
                Some((slot, access.is_write, web))
            });
            let mut live = self.webs.live_out(block);
            self.is_live_after.clear();
            for (slot, is_write, _) in accesses.clone().rev() {
                self.is_live_after.push(live >> slot & 1 != 0);
                live = if is_write { live & !(1 << slot) } else { live | 1 << slot };
            }
            for ((slot, is_write, web), &stays_live) in accesses.zip(self.is_live_after.iter().rev()) {
                live &= !(1 << slot);
                if is_write {
                    let live_peers = live & self.peers[slot];
                    budget.spend(live_peers.count_ones() as usize)?;
                    self.edges.add(web, members(live_peers).map(|other| current[other]));
                    current[slot] = web;
                }
                live |= SlotSet::from(stays_live) << slot;
            }
        }
        Ok(())
    }
}
