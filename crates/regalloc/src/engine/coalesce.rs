//! Merges variables that a copy relates, heaviest copy first, so that the copy costs nothing.
//!
//! ```text
//! write a; copy a to b; read a; read b      one bundle: while both live, they hold the same value
//! write a; copy a to b; write a; read b     two bundles
//! ```
//!
//! Two groups conflict only where one is written while the other is live, and the write is no copy
//! from either. A test costs a search in the larger group for each range of the smaller, and a look at
//! the points that they share. Past a step budget the remaining copies stay.

use super::bundles::{BundleId, Bundles};
use super::liveness::{LiveRange, Liveness, merge_sorted};
use super::problem::{Access, Affinity, ClassId, Problem, Reg, Var, Variable};
use crate::entity::{Entity, EntityVec, Partition};
use std::cmp::Reverse;

const STEPS_PER_POINT: u64 = 64;
const FREE_STEPS: u64 = 50_000;

/// The combined constraints of merged variables. Only the entry of the group's representative is current.
#[derive(Clone, Copy)]
struct Group {
    needs: Variable,
    /// Its ranges in `merged`, if it has more than one member.
    merged: Option<u32>,
}

#[derive(Default)]
pub struct Coalescer {
    pub steps: u64,
    partition: Partition<Var>,
    groups: EntityVec<Var, Group>,
    /// Only the first `merged_in_use` belong to this problem; the rest keep their allocations.
    merged: Vec<Vec<LiveRange>>,
    merged_in_use: usize,
    affinities: Vec<Affinity>,
    fixed: Vec<(ClassId, Reg, Var)>,
    small_ranges: Vec<LiveRange>,
}

impl Coalescer {
    /// Fills `bundles`. Variables fixed to one register always form one bundle, so another joins them
    /// only if the register is free throughout its life.
    pub fn run(&mut self, problem: &Problem, liveness: &Liveness, bundles: &mut Bundles) {
        self.steps = 0;
        self.merged_in_use = 0;
        self.partition.reset(problem.variables.len());
        self.groups.refill(problem.variables.values().iter().map(|&needs| Group { needs, merged: None }));
        self.merge_fixed(problem, liveness);
        self.merge_copies(problem, liveness);

        bundles.start(problem);
        for var in problem.variables.keys() {
            let name = self.partition.find(var);
            let bundle: BundleId = match name == var {
                true => bundles.add(self.groups[var].needs, self.ranges(var, liveness)),
                false => bundles.of_var[name],
            };
            bundles.of_var.push(bundle);
        }
        bundles.finish(problem);
    }

    fn merge_fixed(&mut self, problem: &Problem, liveness: &Liveness) {
        let mut fixed = std::mem::take(&mut self.fixed);
        fixed.clear();
        fixed.extend(
            problem.variables.iter().filter_map(|(var, needs)| Some((needs.class, needs.fixed?, var))),
        );
        fixed.sort_unstable();
        for sharers in fixed.chunk_by(|a, b| (a.0, a.1) == (b.0, b.1)).filter(|sharers| sharers.len() > 1) {
            let name = sharers[0].2;
            let list = self.own_list(name, liveness);
            for &(_, _, var) in &sharers[1..] {
                self.partition.join(name, var);
                self.groups[name].needs.weight += problem.variables[var].weight;
                self.merged[list].extend(liveness.ranges(var));
            }
            self.merged[list].sort_unstable_by_key(|range| range.start);
            merge_sorted(&mut self.merged[list]);
        }
        self.fixed = fixed;
    }

    fn merge_copies(&mut self, problem: &Problem, liveness: &Liveness) {
        let mut affinities = std::mem::take(&mut self.affinities);
        affinities.clear();
        affinities.extend(
            problem
                .affinities
                .iter()
                .map(|&Affinity { vars: [a, b], weight }| Affinity { vars: [a.min(b), a.max(b)], weight }),
        );
        affinities.sort_unstable_by_key(|affinity| affinity.vars);
        affinities.dedup_by(|next, kept| {
            let same = next.vars == kept.vars;
            if same {
                kept.weight = kept.weight.saturating_add(next.weight);
            }
            same
        });
        affinities.sort_unstable_by_key(|affinity| (Reverse(affinity.weight), affinity.vars));

        let budget = FREE_STEPS + STEPS_PER_POINT * problem.accesses.len() as u64;
        for affinity in &affinities {
            if self.steps > budget {
                break;
            }
            let [mut small, mut large] = affinity.vars.map(|var| self.partition.find(var));
            if small == large {
                continue;
            }
            let Some(needs) = needs_together(self.groups[small].needs, self.groups[large].needs) else {
                continue;
            };
            if self.ranges(small, liveness).len() > self.ranges(large, liveness).len() {
                std::mem::swap(&mut small, &mut large);
            }
            let mut small_ranges = std::mem::take(&mut self.small_ranges);
            small_ranges.clear();
            small_ranges.extend(self.ranges(small, liveness));
            if !small_ranges.iter().any(|&range| self.conflicts(problem, liveness, range, [small, large])) {
                let list = self.own_list(large, liveness);
                self.steps += insert_ranges(&mut self.merged[list], &small_ranges);
                let name = self.partition.join(small, large);
                self.groups[name] = Group { needs, merged: Some(list as u32) };
            }
            self.small_ranges = small_ranges;
        }
        self.affinities = affinities;
    }

    /// Whether either group is written, other than by a copy from one of them, where `range` of the first
    /// overlaps the second.
    fn conflicts(
        &mut self,
        problem: &Problem,
        liveness: &Liveness,
        range: LiveRange,
        pair: [Var; 2],
    ) -> bool {
        let others = match self.groups[pair[1]].merged {
            Some(list) => &self.merged[list as usize],
            None => liveness.ranges(pair[1]),
        };
        let others = &others[others.partition_point(|other| other.end <= range.start)..];
        self.steps += 1;
        for other in others.iter().take_while(|other| other.start < range.end) {
            let shared = range.start.max(other.start).index()..range.end.min(other.end).index();
            for access in &problem.accesses.values()[shared] {
                self.steps += 1;
                let mut belongs = |var| pair.contains(&self.partition.find(var));
                if let Access::Write { var, copy_of } = *access
                    && belongs(var)
                    && !copy_of.is_some_and(belongs)
                {
                    return true;
                }
            }
        }
        false
    }

    fn ranges<'a>(&'a self, name: Var, liveness: &'a Liveness) -> &'a [LiveRange] {
        self.groups[name].merged.map_or(liveness.ranges(name), |list| &self.merged[list as usize])
    }

    /// The group's list in `merged`, which it gets now if it had none.
    fn own_list(&mut self, name: Var, liveness: &Liveness) -> usize {
        *self.groups[name].merged.get_or_insert_with(|| {
            if self.merged.len() == self.merged_in_use {
                self.merged.push(Vec::new());
            }
            self.merged[self.merged_in_use].clear();
            self.merged[self.merged_in_use].extend(liveness.ranges(name));
            self.merged_in_use += 1;
            self.merged_in_use as u32 - 1
        }) as usize
    }
}

/// What one register must satisfy to hold both, if any can.
fn needs_together(a: Variable, b: Variable) -> Option<Variable> {
    let may_follow = |follower: Variable, leader: Variable| {
        follower.class == leader.class
            || follower.fixed.is_none() && follower.alternatives.contains(leader.class)
    };
    let (leader, follower) = if a.weight >= b.weight { (a, b) } else { (b, a) };
    let (leader, follower) = [(leader, follower), (follower, leader)]
        .into_iter()
        .find(|&(leader, follower)| may_follow(follower, leader))?;
    (leader.fixed.is_none() || follower.fixed.is_none()).then(|| Variable {
        class: leader.class,
        alternatives: leader.alternatives.intersection(follower.alternatives),
        fixed: leader.fixed.or(follower.fixed),
        hint: leader.hint.or(follower.hint.filter(|_| follower.class == leader.class)),
        weight: leader.weight.saturating_add(follower.weight),
    })
}

/// Adds sorted `ranges` to a sorted list, touching only the stretch that they fall in. Returns its cost.
fn insert_ranges(list: &mut Vec<LiveRange>, ranges: &[LiveRange]) -> u64 {
    let (Some(first), Some(last)) = (ranges.first(), ranges.last()) else { return 0 };
    let from = list.partition_point(|range| range.end < first.start);
    let to = list.partition_point(|range| range.start <= last.end);
    let mut stretch = [&list[from..to], ranges].concat();
    stretch.sort_by_key(|range| range.start);
    merge_sorted(&mut stretch);
    // Shifting the tail is a block move, far cheaper for each range than a step elsewhere.
    let cost = stretch.len() + (list.len() - to) / 64;
    list.splice(from..to, stretch);
    cost as u64
}
