//! Turns advice into choices: the valid colouring in which most accesses have the slot that they had before.
//!
//! ```text
//! a ── b ── c        a had slot 1 at five accesses, c had slot 2 at three, and b is new
//! 1    ?    2    ─►  b takes a third slot. If there is none, it evicts c, which then takes slot 1
//! ```
//!
//! Each access votes for its old slot. Webs take their best slot in turn, those with most votes first, and evict
//! the neighbours that hold it. An evicted web is harder to evict again, so this settles. If the predecessor's own
//! colouring is still valid, no web is evicted and it comes out exactly. A step budget keeps the cost linear.

use super::{Advice, order};
use crate::common::index::SlotIndex;
use crate::search::Choices;
use crate::search::analysis::{
    AccessId, BANK_SLOTS, BankWebs, Freedom, Graph, SlotSet, WebId, members, mirrored,
};
use std::cmp::Reverse;
use std::collections::VecDeque;
use wasm_regcompact_regalloc::entity::{Entity, EntityVec};

/// How often the webs of a bank may be placed on average, before the advice for it is given up.
const PLACEMENTS_PER_WEB: usize = 30;
/// A web, or a whole body, in which fewer of the accesses get their old slot is searched afresh.
const LEAST_KEPT_PERCENT: u64 = 75;
/// A vote counts for this many evictions.
const VOTE_WEIGHT: u32 = 4;

/// The choices that follow the advice, which the search must leave alone.
pub struct Kept {
    pub webs: EntityVec<WebId, bool>,
    /// For each list of siblings.
    pub siblings: Vec<bool>,
}

impl Kept {
    pub fn is_everything(&self) -> bool {
        self.webs.values().iter().chain(&self.siblings).all(|&is_kept| is_kept)
    }
}

/// For each web, the slots that its accesses had, each with how many had it.
struct Votes(EntityVec<WebId, Vec<(u8, u32)>>);

impl Votes {
    fn of(&self, web: WebId, slot: u8) -> u32 {
        self.0[web].iter().find(|votes| votes.0 == slot).map_or(0, |votes| votes.1)
    }

    fn add(&mut self, (web, slot): (WebId, u8)) {
        match self.0[web].iter_mut().find(|votes| votes.0 == slot) {
            Some(votes) => votes.1 += 1,
            None => self.0[web].push((slot, 1)),
        }
    }
}

/// Gives the first choices, and which of them to keep. Advice that fits too badly gives none to keep.
pub fn follow(graph: &Graph, body: &[u8], advice: &Advice) -> (Choices, Option<Box<Kept>>) {
    let mut choices = Choices::unchanged(graph);
    let votes = vote(graph, body, advice, &mut choices.order);
    let groups = order_groups(graph, advice);
    let keeps_class = |webs: &BankWebs| {
        let (old, new) =
            (graph.declarations.classes_in(webs.bank), graph.declarations.classes_with(webs.bank, &groups));
        members(webs.pinned).all(|slot| old[slot] == new[slot])
    };
    if graph.banks.iter().all(keeps_class) {
        choices.groups = groups;
    }
    for webs in &graph.banks {
        let allowed = allowed_slots(graph, webs, &mut choices);
        if let Some(slots) = colour(graph, webs, &allowed, &votes) {
            choices.slots[webs.range.clone()].copy_from_slice(&slots);
        }
    }
    match kept_webs(graph, &choices, &votes) {
        Some(webs) => {
            let siblings = order::follow(graph, advice, &mut choices);
            (choices, Some(Box::new(Kept { webs, siblings })))
        }
        None => (Choices::unchanged(graph), None),
    }
}

/// Whether each web keeps its slot, or `None` if too little of the body does. Keeping a slot for a few of its
/// accesses would save the patch little, and would enlarge the first download from release to release.
fn kept_webs(graph: &Graph, choices: &Choices, votes: &Votes) -> Option<EntityVec<WebId, bool>> {
    let mut accesses = EntityVec::filled(graph.webs.len(), 0);
    graph.sites.values().iter().filter_map(|site| site.web).for_each(|web| accesses[web] += 1);
    let is_fixed = |web: WebId| graph.webs[web].freedom == Freedom::Fixed;
    let counts = |web| (u64::from(votes.of(web, choices.slot(web))), accesses[web]);
    let is_most = |(kept, all): (u64, u64)| kept * 100 >= all * LEAST_KEPT_PERCENT;
    let total = graph
        .webs
        .keys()
        .filter(|&web| !is_fixed(web))
        .map(counts)
        .fold((0, 0), |sum, each| (sum.0 + each.0, sum.1 + each.1));
    is_most(total).then(|| graph.webs.keys().map(|web| is_fixed(web) || is_most(counts(web))).collect())
}

/// Counts the votes, and decides the `order` of each two gets that are siblings.
fn vote(graph: &Graph, body: &[u8], advice: &Advice, order: &mut [u8]) -> Votes {
    let old = |access: AccessId| advice.access(access);
    // The vote of the web at `access`, if it stands for the old access at `place`.
    let ballot = |access: AccessId, place: AccessId| {
        let web = graph.sites[access].web?;
        Some((web, graph.webs[web].bank.place_of(SlotIndex(old(place)?.slot.into()))? as u8))
    };
    let forest = &graph.forest;
    let pairs = forest.siblings.iter().filter_map(|&siblings| Some((siblings, forest.two_gets(siblings)?)));
    let mut votes = Votes(EntityVec::filled(graph.webs.len(), Vec::new()));
    let mut is_paired = EntityVec::filled(graph.sites.len(), false);
    pairs.clone().flat_map(|(_, gets)| gets).for_each(|get| is_paired[get] = true);
    graph
        .sites
        .keys()
        .filter(|&access| !is_paired[access])
        .filter_map(|access| ballot(access, access))
        .for_each(|vote| votes.add(vote));

    // The two gets of a pair may have been in either order. Their webs' other accesses tell which.
    for (siblings, [first, second]) in pairs {
        let orders =
            [[ballot(first, first), ballot(second, second)], [ballot(first, second), ballot(second, first)]];
        let agrees = |&(web, slot): &(WebId, u8)| match graph.webs[web].freedom {
            Freedom::Fixed => graph.webs[web].slot == slot,
            _ => votes.of(web, slot) > 0,
        };
        let [in_order, swapped] =
            orders.map(|ballots| ballots.iter().flatten().filter(|vote| agrees(vote)).count());
        let opcode = body[forest.span(siblings).end];
        let was_mirrored = old(second)
            .is_some_and(|old| old.next_opcode != opcode && Some(old.next_opcode) == mirrored(opcode));
        let swaps =
            graph.sites[first].web != graph.sites[second].web && (swapped, was_mirrored) > (in_order, false);
        orders[usize::from(swaps)].into_iter().flatten().for_each(|vote| votes.add(vote));
        order[siblings.range()].rotate_left(swaps.into());
    }
    votes
}

/// Puts each group where the predecessor had the same, or else one of its type. The others come last.
fn order_groups(graph: &Graph, advice: &Advice) -> Box<[u8]> {
    let groups = &graph.declarations.groups;
    let mut old: Vec<_> = advice.groups.iter().take(BANK_SLOTS).map(Some).collect();
    let mut places = vec![None; groups.len()];
    // The count is the first byte of a group.
    for ignored_bytes in [0, 1] {
        for (place, group) in places.iter_mut().zip(groups).filter(|(place, _)| place.is_none()) {
            *place = old.iter().position(|old| {
                old.is_some_and(|old| old[ignored_bytes..] == group.encoded()[ignored_bytes..])
            });
            place.inspect(|&place| old[place] = None);
        }
    }
    let mut order: Box<[u8]> = (0..groups.len() as u8).collect();
    order.sort_by_key(|&rank| places[usize::from(rank)].unwrap_or(usize::MAX));
    order
}

/// The slots that each of `webs` may take under the chosen order of groups. Also moves them to a colouring that
/// is valid under it, with the nth free slot of each class in the place of the nth before.
fn allowed_slots(graph: &Graph, webs: &BankWebs, choices: &mut Choices) -> Vec<SlotSet> {
    let declarations = &graph.declarations;
    let (old, new) =
        (declarations.classes_in(webs.bank), declarations.classes_with(webs.bank, &choices.groups));
    let peers = |classes: &[_], slot: usize| {
        (0..old.len())
            .filter(|&other| classes[other] == old[slot])
            .fold(0, |set: SlotSet, other| set | 1 << other)
            & !webs.pinned
    };
    let peers: Vec<_> = (0..old.len()).map(|slot| (peers(old, slot), peers(&new, slot))).collect();
    let params = declarations.params_set(webs.bank);
    let allowed = |web: WebId| {
        let slot = graph.webs[web].slot;
        let (old_peers, new_peers) = peers[usize::from(slot)];
        if graph.webs[web].freedom == Freedom::Fixed {
            return 1 << slot;
        }
        let rank = (old_peers & ((1 << slot) - 1)).count_ones() as usize;
        choices.slots[web.index()] = members(new_peers).nth(rank).expect("a class keeps its size") as u8;
        if graph.webs[web].freedom == Freedom::NoParameter { new_peers & !params } else { new_peers }
    };
    webs.ids().map(allowed).collect()
}

/// The slot of each of `webs`, or `None` if they do not settle.
fn colour(graph: &Graph, webs: &BankWebs, allowed: &[SlotSet], votes: &Votes) -> Option<Vec<u8>> {
    let rank = |web: WebId| web.index() - webs.range.start;
    let is_fixed = |web: WebId| graph.webs[web].freedom == Freedom::Fixed;
    let mut queue: Vec<_> = webs.ids().collect();
    queue
        .sort_by_cached_key(|&web| (!is_fixed(web), Reverse(votes.0[web].iter().map(|votes| votes.1).max())));
    let mut queue = VecDeque::from(queue);
    let (mut slots, mut evictions) = (vec![None::<u8>; allowed.len()], vec![0u32; allowed.len()]);
    for _ in 0..PLACEMENTS_PER_WEB * allowed.len() {
        let Some(web) = queue.pop_front() else { break };
        let (mut free, mut costs) = (allowed[rank(web)], [0i64; BANK_SLOTS]);
        for other in graph.neighbour_ids(web) {
            let Some(slot) = slots[rank(other)] else { continue };
            free &= !(SlotSet::from(is_fixed(other)) << slot);
            costs[usize::from(slot)] +=
                i64::from(1 + VOTE_WEIGHT * votes.of(other, slot) + evictions[rank(other)]);
        }
        votes.0[web]
            .iter()
            .for_each(|&(slot, count)| costs[usize::from(slot)] -= i64::from(VOTE_WEIGHT * count));
        let slot = members(free).min_by_key(|&slot| costs[slot])? as u8;
        for other in graph.neighbour_ids(web) {
            if slots[rank(other)] == Some(slot) {
                (slots[rank(other)], evictions[rank(other)]) =
                    (None, (evictions[rank(other)] * 5 / 4 + 1).min(1 << 20));
                queue.push_front(other);
            }
        }
        slots[rank(web)] = Some(slot);
    }
    slots.into_iter().collect()
}
