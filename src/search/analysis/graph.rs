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
use super::declarations::{Declarations, PAGE_SLOTS, Page, SlotSet, members};
use super::edges::Edges;
use super::scan::{AccessId, BlockId, Scan};
use super::webs::{Node, Webs, node_of};
use crate::common::index::{BodyOffset, SlotIndex};
use crate::function::Function;
use crate::search::hash::mix;
use std::ops::Range;
use wasm_regcompact_regalloc::entity::{Entity, EntityVec, entity};

entity! {
    /// A web of one body. Those of a page are consecutive.
    pub struct WebId
}

/// Which slots of its class a web may take.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Freedom {
    Any,
    /// It reads a default value or holds references, so it takes no parameter's slot.
    Declared,
    /// It reads an argument, or its slot is pinned.
    Fixed,
}

#[derive(Clone, Copy)]
pub struct Web {
    /// The place of its slot in its page.
    pub slot: u8,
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
    /// None past the last page.
    pub web: Option<WebId>,
}

/// The webs of one page.
#[derive(Clone)]
pub struct PageWebs {
    pub page: Page,
    pub range: Range<usize>,
    pub pinned: SlotSet,
}

impl PageWebs {
    pub fn webs(&self) -> impl Iterator<Item = WebId> + use<> {
        self.range.clone().map(WebId::new)
    }
}

#[derive(Clone, Default)]
pub struct Graph {
    pub declarations: Declarations,
    pub sites: EntityVec<AccessId, Site>,
    pub webs: EntityVec<WebId, Web>,
    pub pages: Vec<PageWebs>,
    pub operand_pairs: Vec<AccessId>,
    /// See [`Scan::shape`].
    pub shape: u64,
    neighbours: Vec<WebWord>,
}

impl Graph {
    /// The opcode that follows an operand pair.
    pub fn operator_of(&self, pair: AccessId) -> BodyOffset {
        BodyOffset(self.sites[pair].at.0 + 3)
    }

    /// Turns the graph of an unsearched body into that of `searched`, with the same numbers for its webs.
    pub fn catch_up(&mut self, searched: Function<'_>, swapped: &[bool]) {
        let reader = &mut wasmparser::BinaryReader::new(searched.body, 0);
        self.declarations.read(searched, reader).expect("the search keeps a body valid");
        for (&first, _) in self.operand_pairs.iter().zip(swapped).filter(|(_, is_swapped)| **is_swapped) {
            let second = AccessId::new(first.index() + 1);
            (self.sites[first].web, self.sites[second].web) = (self.sites[second].web, self.sites[first].web);
        }
        for &Site { at, web } in self.sites.values() {
            web.into_iter().for_each(|web| self.webs[web].slot = searched.body[at.0 as usize] & 0x7f);
        }
    }

    /// The offset of each byte that a move may change.
    pub fn variable_bytes(&self) -> impl Iterator<Item = usize> {
        let operators = self.operand_pairs.iter().map(|&pair| self.operator_of(pair));
        let in_code = self.sites.values().iter().map(|site| site.at).chain(operators);
        (0..self.declarations.first_instruction.0).chain(in_code.map(|at| at.0)).map(|at| at as usize)
    }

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
    pub graph: Graph,
    web_of_root: EntityVec<Node, Option<WebId>>,
    peers: Vec<SlotSet>,
    is_live_after: Vec<bool>,
    edges: Edges,
}

impl Analyser {
    /// Leaves the graph of `function` in [`Self::graph`].
    pub fn analyse(
        &mut self,
        function: Function<'_>,
        pinned: &[SlotIndex],
        budget: &mut Budget,
    ) -> Result<(), Unsearchable> {
        self.scan.read(function, budget)?;
        let Self { scan, graph, .. } = self;
        graph.declarations.clone_from(&scan.declarations);
        graph.operand_pairs.clone_from(&scan.operand_pairs);
        graph.shape = pinned.iter().fold(scan.shape, |shape, slot| mix(shape, slot.0.into()));
        graph.sites.clear();
        scan.accesses
            .values()
            .iter()
            .for_each(|access| _ = graph.sites.push(Site { at: access.at, web: None }));
        graph.webs.clear();
        graph.pages.clear();
        graph.neighbours.clear();
        for page in self.scan.declarations.pages() {
            self.webs.find(&self.scan, page, budget)?;
            self.scan.declarations.peers(page, &mut self.peers);
            self.join_waiting_operands(page, budget)?;
            let pinned =
                pinned.iter().filter_map(|&slot| page.place_of(slot)).fold(0, |set, slot| set | 1 << slot);
            self.number_webs(page, pinned);
            self.separate_waiting_operands(page);
            self.separate_live_webs(page, budget)?;
            let Graph { webs, neighbours, .. } = &mut self.graph;
            self.edges.pack(neighbours, |web, end| webs[web].neighbours_end = end as u32);
        }
        Ok(())
    }

    /// Where a frame already writes the slot of a waiting operand, all writes of the slot since that operand
    /// stay with it, so that the shape is neither added to nor exposed.
    fn join_waiting_operands(&mut self, page: Page, budget: &mut Budget) -> Result<(), Unsearchable> {
        let accesses = &self.scan.accesses;
        for operand in &self.scan.waiting {
            let (slot, since) =
                (accesses[operand.access].slot, operand.access.index()..operand.accesses_in_frame.end);
            budget.spend(since.len())?;
            let overwrites = |&access: &AccessId| accesses[access].is_write && accesses[access].slot == slot;
            if page.place_of(slot).is_some()
                && operand.accesses_in_frame.clone().map(AccessId::new).any(|access| overwrites(&access))
            {
                for write in since.map(AccessId::new).filter(overwrites) {
                    self.webs.nodes.join(node_of(operand.access), node_of(write));
                }
            }
        }
        Ok(())
    }

    fn separate_waiting_operands(&mut self, page: Page) {
        let (accesses, sites) = (&self.scan.accesses, &self.graph.sites);
        for operand in &self.scan.waiting {
            let Some((slot, web)) =
                page.place_of(accesses[operand.access].slot).zip(sites[operand.access].web)
            else {
                continue;
            };
            let is_rival = |other: usize| other != slot && self.peers[slot] >> other & 1 != 0;
            for write in operand.accesses_in_frame.clone().map(AccessId::new) {
                if accesses[write].is_write && page.place_of(accesses[write].slot).is_some_and(is_rival) {
                    self.edges.add(web, sites[write].web);
                }
            }
        }
    }

    fn number_webs(&mut self, page: Page, pinned: SlotSet) {
        let first = self.graph.webs.len();
        self.web_of_root.reset(self.webs.node_count, None);
        for (id, access) in self.scan.accesses.iter() {
            let Some(slot) = page.place_of(access.slot) else { continue };
            let freedom = if pinned >> slot & 1 != 0 { Freedom::Fixed } else { Freedom::Any };
            let web = Web { slot: slot as u8, freedom, neighbours_end: 0 };
            let root = self.webs.nodes.find(node_of(id));
            self.graph.sites[id].web =
                Some(*self.web_of_root[root].get_or_insert_with(|| self.graph.webs.push(web)));
        }
        self.edges.reset(first..self.graph.webs.len());
        self.graph.pages.push(PageWebs { page, range: first..self.graph.webs.len(), pinned });
    }

    /// The web of a value that is live.
    fn web_of(&mut self, node: Node) -> WebId {
        self.web_of_root[self.webs.nodes.find(node)].expect("a live value reaches a read")
    }

    fn separate_live_webs(&mut self, page: Page, budget: &mut Budget) -> Result<(), Unsearchable> {
        let mut current = [WebId::new(0); PAGE_SLOTS];
        let mut defined: SlotSet = 0;
        for (slot, node) in self.webs.live_in(BlockId::new(0)) {
            current[slot] = self.web_of(node);
            self.edges.add(current[slot], members(defined & self.peers[slot]).map(|other| current[other]));
            defined |= 1 << slot;
            let freedom = &mut self.graph.webs[current[slot]].freedom;
            let is_parameter = slot < self.scan.declarations.params_in(page);
            *freedom =
                if is_parameter || *freedom == Freedom::Fixed { Freedom::Fixed } else { Freedom::Declared };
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
                    page.place_of(access.slot).filter(|&slot| self.webs.references >> slot & 1 == 0)?;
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
                    let rivals = live & self.peers[slot];
                    budget.spend(rivals.count_ones() as usize)?;
                    self.edges.add(web, members(rivals).map(|other| current[other]));
                    current[slot] = web;
                }
                live |= SlotSet::from(stays_live) << slot;
            }
        }
        Ok(())
    }
}
