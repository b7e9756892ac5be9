//! Assigns registers in one pass in program order, treating each bundle's life as one interval.
//!
//! ```text
//! a  ████          r0
//! b    ████        r1
//! c        ████    r0 by lowest or FIFO, r1 by LIFO
//! ```
//!
//! It costs O(n log n) in bundles. A fixed register is free only once its bundle has ended.

use super::assignment::{Assignment, Location};
use super::bundles::{BundleId, Bundles, Span};
use super::problem::{ClassId, Reg};
use crate::entity::{Entity, EntityVec};
use crate::regalloc::ReuseOrder;
use std::cmp::Reverse;
use std::collections::BinaryHeap;

#[derive(Default)]
pub(crate) struct Scanner {
    pub steps: u64,
    intervals: Vec<(Span, BundleId)>,
    /// By the write at which each becomes free.
    busy: BinaryHeap<Reverse<(u32, Location)>>,
    /// For each class, by rank in the reuse order.
    free: Vec<BinaryHeap<Reverse<(u32, Reg)>>>,
    opened: EntityVec<ClassId, u32>,
}

impl Scanner {
    pub fn scan(&mut self, bundles: &Bundles, reuse: ReuseOrder, assignment: &mut Assignment) {
        assignment.reset(bundles);
        self.start(bundles);
        for (bundle, needs) in bundles.all.iter().map(|(id, bundle)| (id, bundle.needs)) {
            let hull = bundles.hull(bundle).unwrap_or(Span { start: 0, end: 0 });
            match needs.fixed {
                Some(reg) => {
                    let location = Location { class: needs.class, reg };
                    assignment.place(bundle, location);
                    self.busy.push(Reverse((hull.end, location)));
                }
                None => self.intervals.push((hull, bundle)),
            }
        }
        self.opened.clone_from(&assignment.counts);
        self.steps = self.sweep(bundles, reuse, assignment);
    }

    /// Places `rest` in registers from `first_free` upward. Returns the steps taken.
    pub(super) fn place_above(
        &mut self,
        bundles: &Bundles,
        rest: &[BundleId],
        first_free: &EntityVec<ClassId, u32>,
        assignment: &mut Assignment,
    ) -> u64 {
        self.start(bundles);
        self.intervals
            .extend(rest.iter().map(|&id| (bundles.hull(id).unwrap_or(Span { start: 0, end: 0 }), id)));
        self.opened.clone_from(first_free);
        self.sweep(bundles, ReuseOrder::Lowest, assignment)
    }

    fn start(&mut self, bundles: &Bundles) {
        self.intervals.clear();
        self.busy.clear();
        self.free.resize_with(bundles.class_count(), BinaryHeap::new);
        self.free.iter_mut().for_each(BinaryHeap::clear);
    }

    fn sweep(&mut self, bundles: &Bundles, reuse: ReuseOrder, assignment: &mut Assignment) -> u64 {
        self.intervals.sort_unstable_by_key(|&(hull, bundle)| (hull.start, bundle));
        let mut freed = 0u32;
        for &(hull, bundle) in &self.intervals {
            while let Some(&Reverse((_, location))) = self.busy.peek().filter(|busy| busy.0.0 <= hull.start) {
                self.busy.pop();
                freed += 1;
                let rank = match reuse {
                    ReuseOrder::Lowest => 0,
                    ReuseOrder::Lifo => u32::MAX - freed,
                    ReuseOrder::Fifo => freed,
                };
                self.free[location.class.index()].push(Reverse((rank, location.reg)));
            }
            let class = bundles.all[bundle].needs.class;
            let reg = self.free[class.index()].pop().map(|Reverse((_, reg))| reg).unwrap_or_else(|| {
                self.opened[class] += 1;
                Reg::new(self.opened[class] as usize - 1)
            });
            assignment.place(bundle, Location { class, reg });
            self.busy.push(Reverse((hull.end, Location { class, reg })));
        }
        self.intervals.len() as u64
    }
}
