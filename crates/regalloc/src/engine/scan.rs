//! Assigns registers in one pass in program order, treating each bundle's life as one interval.
//!
//! ```text
//! a  ████          r0
//! b    ████        r1
//! c        ████    r0 by lowest or FIFO, r1 by LIFO
//! ```
//!
//! A bundle takes its hint if that is free. A fixed bundle holds its register only during its spans, and
//! intervals that fit between them may borrow it. The cost is O(n log n) in bundles and fixed spans.

use super::assignment::{Assignment, Location};
use super::bundles::{BundleId, Bundles, Span};
use super::problem::{ClassId, Reg};
use crate::entity::{Entity, EntityVec};
use std::cmp::Reverse;
use std::collections::{BTreeSet, BinaryHeap};

/// How many registers an interval tries to borrow from fixed bundles before it gives up.
const BORROW_ATTEMPTS: usize = 64;
const NEVER_WRITTEN: Span = Span { start: 0, end: 0 };

/// Which free register the linear scan takes next.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum ReuseOrder {
    /// The first in the allocation order.
    #[default]
    Lowest,
    /// The one freed last.
    Lifo,
    /// The one freed longest ago, among those used before.
    Fifo,
}

/// A free register's place in the reuse order. The lowest goes first.
type Rank = u32;

#[derive(Clone, Copy, Default)]
struct RegState {
    /// Set while it is free.
    rank: Option<Rank>,
    /// The fixed bundle that it belongs to, until that has ended.
    owner: Option<BundleId>,
}

/// The registers of one class.
#[derive(Default)]
struct Pool {
    /// The lowest register that the scan may assign.
    first: usize,
    states: Vec<RegState>,
    free: BTreeSet<(Rank, Reg)>,
    /// Registers of fixed bundles that are free until the next span of that bundle.
    between_fixed_uses: BTreeSet<(Rank, Reg)>,
}

impl Pool {
    fn reset(&mut self, first: usize) {
        self.first = first;
        self.states.clear();
        self.free.clear();
        self.between_fixed_uses.clear();
    }

    fn state(&mut self, reg: Reg) -> &mut RegState {
        &mut self.states[reg.index() - self.first]
    }

    /// Makes `reg` exist, and those below it.
    fn open_up_to(&mut self, reg: Reg, reuse: ReuseOrder) {
        let unused = if reuse == ReuseOrder::Lowest { 0 } else { Rank::MAX };
        for new in (self.first + self.states.len()..=reg.index()).map(Reg::new) {
            self.states.push(RegState::default());
            self.release(new, unused);
        }
    }

    fn open_next(&mut self) -> Reg {
        self.states.push(RegState::default());
        Reg::new(self.first + self.states.len() - 1)
    }

    fn list_of(&mut self, reg: Reg) -> &mut BTreeSet<(Rank, Reg)> {
        if self.state(reg).owner.is_some() { &mut self.between_fixed_uses } else { &mut self.free }
    }

    fn release(&mut self, reg: Reg, rank: Rank) {
        self.state(reg).rank = Some(rank);
        self.list_of(reg).insert((rank, reg));
    }

    fn take(&mut self, reg: Reg) {
        if let Some(rank) = self.state(reg).rank.take() {
            self.list_of(reg).remove(&(rank, reg));
        }
    }

    fn is_free_during(&self, reg: Reg, hull: Span, bundles: &Bundles) -> bool {
        let state = self.states[reg.index() - self.first];
        let spans = state.owner.map_or(&[][..], |owner| bundles.spans(owner));
        let next = spans.get(spans.partition_point(|span| span.end <= hull.start));
        state.rank.is_some() && next.is_none_or(|span| span.start >= hull.end)
    }

    fn best_free(&self, hull: Span, bundles: &Bundles) -> Option<Reg> {
        let mut candidates = self.between_fixed_uses.iter().take(BORROW_ATTEMPTS);
        let borrowed = candidates.find(|&&(_, reg)| self.is_free_during(reg, hull, bundles));
        self.free.first().into_iter().chain(borrowed).min().map(|&(_, reg)| reg)
    }
}

#[derive(Default)]
pub struct Scanner {
    pub steps: u64,
    /// The hull of each bundle, but each span of one that is fixed.
    intervals: Vec<(Span, BundleId)>,
    /// By the write at which each becomes free.
    busy: BinaryHeap<Reverse<(u32, Location)>>,
    pools: Vec<Pool>,
}

impl Scanner {
    pub fn scan(&mut self, bundles: &Bundles, reuse: ReuseOrder, assignment: &mut Assignment) {
        assignment.reset(bundles);
        self.start(assignment.counts.values());
        for (bundle, needs) in bundles.all.iter().map(|(id, bundle)| (id, bundle.needs)) {
            let Some(reg) = needs.fixed else {
                self.intervals.push((bundles.hull(bundle).unwrap_or(NEVER_WRITTEN), bundle));
                continue;
            };
            assignment.place(bundle, Location { class: needs.class, reg });
            let pool = &mut self.pools[needs.class.index()];
            pool.open_up_to(reg, reuse);
            if let (Some(rank), Some(_)) = (pool.state(reg).rank, bundles.hull(bundle)) {
                pool.take(reg);
                pool.state(reg).owner = Some(bundle);
                pool.release(reg, rank);
            }
            self.intervals.extend(bundles.spans(bundle).iter().map(|&span| (span, bundle)));
        }
        self.steps = self.sweep(bundles, reuse, true, assignment);
    }

    /// Places `rest` in registers from `first_free` upward. Returns the steps taken.
    pub(super) fn place_above(
        &mut self,
        bundles: &Bundles,
        rest: &[BundleId],
        first_free: &EntityVec<ClassId, u32>,
        assignment: &mut Assignment,
    ) -> u64 {
        self.start(first_free.values());
        self.intervals.extend(rest.iter().map(|&id| (bundles.hull(id).unwrap_or(NEVER_WRITTEN), id)));
        self.sweep(bundles, ReuseOrder::Lowest, false, assignment)
    }

    fn start(&mut self, first_free: &[u32]) {
        self.intervals.clear();
        self.busy.clear();
        self.pools.resize_with(first_free.len(), Pool::default);
        self.pools.iter_mut().zip(first_free).for_each(|(pool, &first)| pool.reset(first as usize));
    }

    fn sweep(
        &mut self,
        bundles: &Bundles,
        reuse: ReuseOrder,
        hints: bool,
        assignment: &mut Assignment,
    ) -> u64 {
        self.intervals.sort_unstable_by_key(|&(interval, bundle)| (interval.start, bundle));
        let mut freed = 0;
        for &(interval, bundle) in &self.intervals {
            while let Some(&Reverse((_, location))) =
                self.busy.peek().filter(|busy| busy.0.0 <= interval.start)
            {
                self.busy.pop();
                freed += 1;
                let rank = match reuse {
                    ReuseOrder::Lowest => 0,
                    ReuseOrder::Lifo => Rank::MAX - freed,
                    ReuseOrder::Fifo => freed,
                };
                self.pools[location.class.index()].release(location.reg, rank);
            }
            let needs = &bundles.all[bundle].needs;
            let pool = &mut self.pools[needs.class.index()];
            let hint = needs.hint.filter(|_| hints && needs.fixed.is_none()).filter(|&hint| {
                pool.open_up_to(hint, reuse);
                pool.is_free_during(hint, interval, bundles)
            });
            let reg = needs
                .fixed
                .or(hint)
                .or_else(|| pool.best_free(interval, bundles))
                .unwrap_or_else(|| pool.open_next());
            pool.take(reg);
            if needs.fixed.is_some() && bundles.spans(bundle).last() == Some(&interval) {
                pool.state(reg).owner = None;
            }
            let location = Location { class: needs.class, reg };
            assignment.place(bundle, location);
            self.busy.push(Reverse((interval.end, location)));
        }
        self.intervals.len() as u64
    }
}
