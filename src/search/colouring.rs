//! The slots of one bank's webs, and the Kempe chains along which they can change.
//!
//! ```text
//! a ── b ── c    d            To move a from slot 1 to slot 2, b must take 1 and so c must take 2.
//! 1    2    1    2            d interferes with none of them, and stays.
//! ```
//!
//! Exchanging two slots over a chain needs no free slot, and always leaves a valid colouring. Finding the
//! chain costs a step for each 32 neighbours of each member.

use super::Choices;
use super::analysis::{AccessId, Bank, BankWebs, Freedom, Graph, SlotSet, Tree, WebId};
use super::previous::Kept;
use super::shifts::reordered;
use std::ops::Range;
use wasm_regcompact_regalloc::entity::{Entity, EntityVec};

#[derive(Default)]
pub struct Colouring {
    /// The latest chain.
    pub chain: Vec<WebId>,
    /// For each slot, the slots of its class.
    peers: Vec<SlotSet>,
    /// The slots that each web can never take.
    barred: EntityVec<WebId, SlotSet>,
    /// For each slot, a bit for each web that is in it.
    holders: Vec<u32>,
    /// A bit for each web, which is set while it is in the chain being found.
    in_chain: Vec<u32>,
    /// The accesses of each web in turn.
    accesses: Vec<AccessId>,
    first_access: Vec<u32>,
    /// The further neighbours that each web has while trees have changed places. It may be longer than needed.
    conflicts: Vec<Vec<WebId>>,
}

impl Colouring {
    pub fn load(&mut self, graph: &Graph, choices: &Choices) {
        self.first_access.clear();
        self.first_access.resize(graph.webs.len() + 2, 0);
        let accesses = graph.sites.iter().filter_map(|(access, site)| Some((site.web?, access)));
        accesses.clone().for_each(|(web, _)| self.first_access[web.index() + 2] += 1);
        for web in 1..self.first_access.len() {
            self.first_access[web] += self.first_access[web - 1];
        }
        self.accesses.resize(graph.sites.len(), AccessId::new(0));
        for (web, access) in accesses {
            let next = &mut self.first_access[web.index() + 1];
            self.accesses[*next as usize] = access;
            *next += 1;
        }
        self.conflicts.resize_with(graph.webs.len().max(self.conflicts.len()), Vec::new);
        self.conflicts[..graph.webs.len()].iter_mut().for_each(Vec::clear);
        for siblings in reordered(&graph.forest, &choices.order) {
            let (trees, order) = (&graph.forest.trees[siblings.range()], &choices.order[siblings.range()]);
            for (place, &rank) in order.iter().enumerate() {
                for &passed in order[place..].iter().filter(|&&other| other < rank) {
                    self.note_exchange(graph, &[passed, rank].map(|rank| trees[usize::from(rank)]), false);
                }
            }
        }
        self.in_chain.clear();
        self.in_chain.resize(graph.webs.len().div_ceil(32), 0);
    }

    /// Prepares for moves of `webs`, but for those that are `kept`.
    pub fn select_bank(&mut self, graph: &Graph, choices: &Choices, webs: &BankWebs, kept: Option<&Kept>) {
        self.find_peers(graph, choices, webs.bank);
        self.holders.clear();
        self.holders.resize(self.peers.len() * self.in_chain.len(), 0);
        self.barred.reset(graph.webs.len(), webs.pinned);
        let params = graph.declarations.params_set(webs.bank);
        for web in webs.ids() {
            self.toggle_holder(web, choices.slot(web));
            match if kept.is_some_and(|kept| kept.webs[web]) {
                Freedom::Fixed
            } else {
                graph.webs[web].freedom
            } {
                Freedom::Any => {}
                Freedom::NoParameter => self.barred[web] |= params,
                Freedom::Fixed => {
                    self.barred[web] = SlotSet::MAX;
                    graph.neighbour_ids(web).for_each(|other| self.barred[other] |= 1 << choices.slot(web));
                }
            }
        }
    }

    /// Call this again when the order of the declarations has changed.
    pub fn find_peers(&mut self, graph: &Graph, choices: &Choices, bank: Bank) {
        graph.declarations.peers(bank, &choices.groups, &mut self.peers);
    }

    /// The number of slots in the selected bank.
    pub fn slot_count(&self) -> usize {
        self.peers.len()
    }

    #[inline]
    fn range(&self, web: WebId) -> Range<usize> {
        self.first_access[web.index()] as usize..self.first_access[web.index() + 1] as usize
    }

    #[inline]
    pub fn accesses(&self, web: WebId) -> &[AccessId] {
        &self.accesses[self.range(web)]
    }

    /// The other slots that `web` might take.
    #[inline]
    pub fn alternatives(&self, choices: &Choices, web: WebId) -> SlotSet {
        let slot = choices.slot(web);
        self.peers[usize::from(slot)] & !self.barred[web] & !(1 << slot)
    }

    #[inline]
    fn toggle_holder(&mut self, web: WebId, slot: u8) {
        self.holders[usize::from(slot) * self.in_chain.len() + web.index() / 32] ^= 1 << (web.index() % 32);
    }

    #[inline]
    pub fn assign(&mut self, choices: &mut Choices, web: WebId, slot: u8) {
        self.toggle_holder(web, std::mem::replace(&mut choices.slots[web.index()], slot));
        self.toggle_holder(web, slot);
    }

    /// Gives each web of the latest chain the other of its two slots.
    #[inline]
    pub fn exchange_along_chain(&mut self, choices: &mut Choices, slots: [u8; 2]) {
        while let Some(member) = self.chain.pop() {
            self.assign(choices, member, choices.slot(member) ^ slots[0] ^ slots[1]);
        }
    }

    /// Notes that two trees have changed places, and returns the steps that took.
    pub fn note_exchange(&mut self, graph: &Graph, trees: &[Tree; 2], restores_order: bool) -> u64 {
        let mut steps = 0;
        for (a, b) in graph.conflicts(trees).filter_map(|[a, b]| a.zip(b)) {
            for (web, other) in [(a, b), (b, a)] {
                let others = &mut self.conflicts[web.index()];
                steps += 1;
                if restores_order {
                    steps += others.len() as u64 / 4;
                    let rank = others.iter().position(|&each| each == other);
                    others.swap_remove(rank.expect("it was added when they left their order"));
                } else {
                    others.push(other);
                }
            }
        }
        steps
    }

    /// Finds the webs that must change slots if `web` takes `slot`, and returns how many accesses they
    /// have. None if that is more than `limit`, or one of them cannot change.
    #[inline]
    pub fn find_chain(
        &mut self,
        graph: &Graph,
        choices: &Choices,
        web: WebId,
        slot: u8,
        limit: usize,
        steps: &mut u64,
    ) -> Option<usize> {
        let (both, words) = (choices.slot(web) ^ slot, self.in_chain.len());
        self.chain.clear();
        self.chain.push(web);
        self.in_chain[web.index() / 32] |= 1 << (web.index() % 32);
        let (mut done, mut accesses) = (0, 0);
        while let Some(&member) = self.chain.get(done) {
            let target = usize::from(both ^ choices.slot(member));
            accesses += self.range(member).len();
            if accesses + self.chain.len() - done > limit + 1 || self.barred[member] >> target & 1 != 0 {
                break;
            }
            let (holders, neighbours) = (&self.holders[target * words..][..words], graph.neighbours(member));
            let conflicts = &self.conflicts[member.index()];
            *steps += (neighbours.len() + conflicts.len()) as u64;
            let mut add = |rank: usize, bits: u32| {
                let mut found = bits & holders[rank] & !self.in_chain[rank];
                self.in_chain[rank] |= found;
                while found != 0 {
                    self.chain.push(WebId::new(rank * 32 + found.trailing_zeros() as usize));
                    found &= found - 1;
                }
            };
            neighbours.iter().for_each(|word| add(word.word as usize, word.bits));
            conflicts.iter().for_each(|other| add(other.index() / 32, 1 << (other.index() % 32)));
            done += 1;
        }
        *steps += self.chain.len() as u64;
        self.chain.iter().for_each(|member| self.in_chain[member.index() / 32] = 0);
        (done == self.chain.len()).then_some(accesses)
    }
}
