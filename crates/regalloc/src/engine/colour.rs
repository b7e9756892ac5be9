//! Gives each bundle the lowest register that is free throughout its life, heaviest bundle first.
//!
//! ```text
//! a (weight 2)  ████            r1
//! b (weight 9)    ██████        r0
//! c (weight 4)          ████    r0
//! ```
//!
//! Among the free registers, one that was chosen for similar code goes before a lower one.
//!
//! That order can need more registers than the pressure. Then the bundles that took the extra ones go
//! first and it is tried again, and last in program order, which is exact when lives nest or follow one
//! another. Registers of all classes are filled 64 at a time, as lanes of one word. After a few such
//! rounds the bundles that remain go to the linear scan, so the cost is O(spans × √writes).

use super::assignment::{Assignment, Location};
use super::bundles::{BundleId, Bundles};
use super::occupancy::Occupancy;
use super::problem::{ClassId, Reg};
use super::scan::Scanner;
use crate::entity::{Entity, EntityVec};
use std::hint::select_unpredictable;

const LANES: usize = u64::BITS as usize;
/// Rounds that may open registers.
const OPEN_ROUNDS: usize = 8;
/// Attempts in which the bundles that overflowed go first.
const RETRIES: usize = 4;

/// Lives of fewer writes than this count as about equally short.
const SHORT_LIFE: u32 = 8;
/// Entries in the table of preferred registers, for each context hash.
const PREFERENCE_ROOM: usize = 4;

/// Whether a bundle's hint counts for more than a low register.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Hints {
    Follow,
    Ignore,
}

#[derive(Default)]
pub struct Colourer {
    pub steps: u64,
    /// Weight counts for less in a long life, which would keep a low register from many short ones.
    pub favours_short_lives: bool,
    /// The sort key of each bundle, from the top: its number of alternative classes, its priority negated, and its id.
    ranks: Vec<u128>,
    later: Vec<BundleId>,
    /// The bundles with a fixed register, and all the others in the order of the next attempt.
    fixed: Vec<BundleId>,
    order: Vec<BundleId>,
    candidate: Assignment,
    fit: FirstFit,
}

impl Colourer {
    /// Aims at the fewest registers, and then at low ones for heavy bundles.
    pub fn colour(&mut self, bundles: &Bundles, best: &mut Assignment) {
        self.steps = 0;
        self.order_by_weight(bundles);
        self.steps += self.fit.run(bundles, &self.fixed, &self.order, Hints::Ignore, best);
        let is_above_pressure = |assignment: &Assignment, location: Location| {
            let floor = bundles.pressure[location.class].max(1);
            assignment.counts[location.class] > floor && location.reg.index() as u32 >= floor
        };
        let mut latest_is_best = true;
        for attempt in 0..=RETRIES {
            let overflowed = |assignment: &Assignment, bundle: BundleId| {
                is_above_pressure(assignment, assignment.locations[bundle])
            };
            let is_above = |(class, &count): (ClassId, &u32)| count > bundles.pressure[class].max(1);
            if !best.counts.iter().any(is_above) || !self.order.iter().any(|&bundle| overflowed(best, bundle))
            {
                return;
            }
            if attempt < RETRIES {
                let latest = if latest_is_best { &*best } else { &self.candidate };
                self.later.extend(self.order.extract_if(.., |bundle| !overflowed(latest, *bundle)));
                self.order.append(&mut self.later);
            } else {
                self.order.sort_by_key(|&bundle| bundles.hull(bundle).map(|hull| hull.start));
            }
            self.steps += self.fit.run(bundles, &self.fixed, &self.order, Hints::Ignore, &mut self.candidate);
            latest_is_best = self.candidate.total() < best.total();
            if latest_is_best {
                std::mem::swap(best, &mut self.candidate);
            }
        }
    }

    /// Gives each bundle its hint if that is free, heaviest first. Registers may go unused.
    pub fn follow_hints(&mut self, bundles: &Bundles, assignment: &mut Assignment) {
        self.order_by_weight(bundles);
        self.steps = self.fit.run(bundles, &self.fixed, &self.order, Hints::Follow, assignment);
    }

    fn order_by_weight(&mut self, bundles: &Bundles) {
        self.ranks.clear();
        self.fixed.clear();
        for (id, bundle) in bundles.all.iter() {
            if bundle.needs.fixed.is_some() {
                self.fixed.push(id);
                continue;
            }
            let mut priority = bundle.needs.weight;
            if self.favours_short_lives {
                let length: u32 = bundles.spans(id).iter().map(|span| span.end - span.start).sum();
                // Positive floats order as their bits do.
                priority = (priority as f32 / ((length + SHORT_LIFE) as f32).sqrt()).to_bits().into();
            }
            // A bundle with a choice of class goes last, so that it can fill a gap in any of them.
            self.ranks.push(
                (bundle.needs.alternatives.len() as u128) << 96
                    | u128::from(!priority) << 32
                    | id.index() as u128,
            );
        }
        self.ranks.sort_unstable();
        self.order.clear();
        self.order.extend(self.ranks.iter().map(|&rank| BundleId::new(rank as u32 as usize)));
    }
}

#[derive(Default)]
struct FirstFit {
    occupancy: Occupancy,
    /// The registers that exist from the start, since bundles name them or higher ones.
    named: Vec<Location>,
    /// The registers of this round.
    lanes: Vec<Location>,
    lanes_of_class: EntityVec<ClassId, u64>,
    opened: EntityVec<ClassId, u32>,
    waiting: Vec<BundleId>,
    scanner: Scanner,
    /// By context hash, the lanes that have been chosen for it.
    preferred_lanes: Vec<u64>,
}

impl FirstFit {
    /// Returns the steps taken.
    fn run(
        &mut self,
        bundles: &Bundles,
        fixed: &[BundleId],
        order: &[BundleId],
        hints: Hints,
        assignment: &mut Assignment,
    ) -> u64 {
        let named_by = |bundle: BundleId| {
            let needs = &bundles.all[bundle].needs;
            let reg = needs.fixed.or(needs.hint.filter(|_| hints == Hints::Follow))?;
            Some(Location { class: needs.class, reg })
        };
        assignment.reset(bundles);
        self.opened.reset(bundles.class_count(), 0);
        let hinted = if hints == Hints::Follow { order } else { &[] };
        for Location { class, reg } in fixed.iter().chain(hinted).filter_map(|&bundle| named_by(bundle)) {
            self.opened[class] = self.opened[class].max(reg.index() as u32 + 1);
        }
        self.named.clear();
        for (class, &count) in self.opened.iter() {
            self.named.extend((0..count as usize).map(|reg| Location { class, reg: Reg::new(reg) }));
        }
        let mut waiting = std::mem::take(&mut self.waiting);
        waiting.clear();
        waiting.extend(fixed);
        waiting.extend(order);

        let mut steps = 0;
        for round in 0..self.named.len() / LANES + OPEN_ROUNDS {
            if waiting.is_empty() {
                break;
            }
            steps += (waiting.len() + bundles.write_count()) as u64;
            self.start_round(bundles, round);
            let later = self.named.get((round + 1) * LANES).copied();
            let may_be_named = ..waiting.len().min(fixed.len() + hinted.len());
            let placed = waiting.extract_if(may_be_named, |&mut bundle| {
                let Some(lane) = named_by(bundle).and_then(|wanted| self.lane_of(wanted)) else {
                    return false;
                };
                let free = self.occupancy.free(bundles.spans(bundle), 1 << lane) != 0;
                if free {
                    self.occupy(bundles, bundle, lane, assignment);
                }
                free
            });
            placed.for_each(drop);
            waiting.retain(|&bundle| {
                let wants_later =
                    later.is_some_and(|later| named_by(bundle).is_some_and(|wanted| wanted >= later));
                let Some(lane) = (!wants_later).then(|| self.choose_lane(bundles, bundle)).flatten() else {
                    return true;
                };
                self.occupy(bundles, bundle, lane, assignment);
                false
            });
        }
        if !waiting.is_empty() {
            steps += self.scanner.place_above(bundles, &waiting, &self.opened, assignment);
        }
        self.waiting = waiting;
        steps
    }

    fn start_round(&mut self, bundles: &Bundles, round: usize) {
        self.occupancy.reset(bundles.write_count());
        self.preferred_lanes.clear();
        self.preferred_lanes
            .resize((bundles.context_hashes.total() * PREFERENCE_ROOM).next_power_of_two(), 0);
        self.lanes.clear();
        self.lanes.extend(self.named.iter().skip(round * LANES).take(LANES));
        self.lanes_of_class.reset(bundles.class_count(), 0);
        for (lane, location) in self.lanes.iter().enumerate() {
            self.lanes_of_class[location.class] |= 1 << lane;
        }
    }

    fn lane_of(&self, location: Location) -> Option<usize> {
        let lanes = self.lanes_of_class[location.class];
        let first = lanes.trailing_zeros() as usize;
        let rank = location.reg.index().checked_sub(self.lanes.get(first)?.reg.index())?;
        (self.lanes.get(first + rank) == Some(&location)).then_some(first + rank)
    }

    /// The lowest free lane of the bundle's class, or else of an alternative, or else a new one.
    #[inline]
    fn choose_lane(&mut self, bundles: &Bundles, bundle: BundleId) -> Option<usize> {
        let needs = &bundles.all[bundle].needs;
        let own = self.lanes_of_class[needs.class];
        let classes = needs.alternatives.iter().take_while(|class| class.index() < bundles.class_count());
        let acceptable = classes.fold(own, |lanes, class| lanes | self.lanes_of_class[class]);
        let free = self.occupancy.free(bundles.spans(bundle), acceptable);
        if free != 0 {
            return Some(self.most_preferred(
                bundles,
                bundle,
                if free & own != 0 { free & own } else { free },
            ));
        }
        let lane = self.lanes.len();
        if lane == LANES {
            return None;
        }
        self.lanes.push(Location { class: needs.class, reg: Reg::new(self.opened[needs.class] as usize) });
        self.opened[needs.class] += 1;
        self.lanes_of_class[needs.class] |= 1 << lane;
        Some(lane)
    }

    /// The lane of `free` that most of the bundle's context hashes have had, and of those the lowest.
    #[inline]
    fn most_preferred(&self, bundles: &Bundles, bundle: BundleId, free: u64) -> usize {
        // Bit n of `at_least[k]`: lane n has more than k votes.
        let mut at_least = [0u64; 8];
        for context in &bundles.context_hashes[bundle] {
            let mut carry =
                self.preferred_lanes[context.0 as usize & (self.preferred_lanes.len() - 1)] & free;
            for lanes in &mut at_least {
                (*lanes, carry) = (*lanes | carry, *lanes & carry);
            }
        }
        let best =
            at_least.into_iter().fold(free, |best, lanes| select_unpredictable(lanes != 0, lanes, best));
        best.trailing_zeros() as usize
    }

    #[inline]
    fn occupy(&mut self, bundles: &Bundles, bundle: BundleId, lane: usize, assignment: &mut Assignment) {
        self.occupancy.take(bundles.spans(bundle), 1 << lane);
        assignment.place(bundle, self.lanes[lane]);
        let mask = self.preferred_lanes.len() - 1;
        for context in &bundles.context_hashes[bundle] {
            self.preferred_lanes[context.0 as usize & mask] |= 1 << lane;
        }
    }
}
