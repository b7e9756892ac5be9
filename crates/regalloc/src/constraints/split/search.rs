//! Finds registers for the needs of one instruction, by backtracking.
//!
//! Once the fixed needs are placed, two registers of a class whose halves are claimed alike are interchangeable,
//! so a need has only a few choices that differ. A short search tries the cheapest first. If that fails, a long
//! one tries first those that leave the most room. Its first attempt is the best there is unless a value has a
//! choice of class.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::claims::{Before, Claim, Claims, Need, Role, list_needs};
use super::eviction;
use super::guide::{EvictionCost, Site};
use super::solution::Solution;
use crate::constraints::order::PhysReg;
use crate::{Class, Value};

/// The value that is cheapest to evict is sought among this many registers of a class.
const MOST_CANDIDATES: usize = 256;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Aim {
    FewMoves,
    MostRoom,
}

impl Aim {
    /// How many choices the search may take back.
    fn budget(self) -> usize {
        match self {
            Self::FewMoves => 64,
            Self::MostRoom => 20_000,
        }
    }
}

#[derive(Default)]
pub(super) struct SearchBuffers {
    pub claims: Claims,
    needs: Vec<Need>,
    chosen: Vec<(PhysReg, Claim, Choices)>,
}

/// Fills `solution`, or fails with a class that ran out.
pub(super) fn solve(site: Site, buffers: &mut SearchBuffers, solution: &mut Solution) -> Result<(), Class> {
    let SearchBuffers { claims, needs, chosen } = buffers;
    list_needs(site, claims, needs);
    let mut search = |aim| {
        claims.start(site);
        chosen.clear();
        Search { site, needs, aim, claims, chosen }.run(solution)
    };
    search(Aim::FewMoves).or_else(|_| search(Aim::MostRoom))
}

/// The registers left to try for one need, best last. `None` if only the obvious choice has been tried.
type Choices = Option<Vec<PhysReg>>;

struct Search<'a> {
    site: Site<'a>,
    needs: &'a [Need],
    aim: Aim,
    claims: &'a mut Claims,
    /// For the first needs: the register, its claim before, and the other choices.
    chosen: &'a mut Vec<(PhysReg, Claim, Choices)>,
}

impl Search<'_> {
    fn run(mut self, solution: &mut Solution) -> Result<(), Class> {
        let mut first_shortage = None;
        let mut resumed = None;
        for _ in 0..self.aim.budget() {
            let shortage = match self.descend(resumed.take()).and_then(|()| self.finish(solution)) {
                Ok(()) => return Ok(()),
                Err(class) => *first_shortage.get_or_insert(class),
            };
            self.site.guide.input.budget.spend(self.needs.len());
            self.site.guide.input.check_budget()?;
            let (reg, old, choices) = self.chosen.pop().ok_or(shortage)?;
            self.claims.put_back(reg, old);
            resumed = Some(choices.unwrap_or_else(|| self.all_choices(&self.needs[self.chosen.len()])));
        }
        Err(first_shortage.expect("the budget allows at least one attempt"))
    }

    /// Gives each remaining need its best choice.
    fn descend(&mut self, mut resumed: Choices) -> Result<(), Class> {
        while let Some(need) = self.needs.get(self.chosen.len()) {
            self.site.guide.input.check_budget()?;
            let mut choices = resumed.take();
            let reg = match need.constraint.register() {
                Some(_) if choices.is_some() => None,
                Some(fixed) => {
                    choices = Some(Vec::new());
                    self.site.guide.input.order.reg(fixed)
                }
                None => {
                    let is_first_try = choices.is_none() && self.aim == Aim::FewMoves;
                    let obvious = is_first_try.then(|| self.obvious_choice(need)).flatten();
                    obvious.or_else(|| choices.get_or_insert_with(|| self.all_choices(need)).pop())
                }
            };
            let first_class =
                || self.classes(need).next().expect("the validator found a class for each operand");
            let reg = reg.ok_or_else(first_class)?;
            let old = self.claims.take(need, reg);
            self.chosen.push((reg, old, choices));
        }
        Ok(())
    }

    fn finish(&self, solution: &mut Solution) -> Result<(), Class> {
        let Site { guide, placement, instruction, .. } = self.site;
        solution.clear();
        eviction::relocate(self.site, self.claims, &mut solution.evicted)?;
        solution.operands.resize(guide.input.function.operands(instruction).len(), None);
        for (need, &(reg, ..)) in self.needs.iter().zip(&*self.chosen) {
            need.position.into_iter().for_each(|position| solution.operands[position] = Some(reg));
            solution.inputs.extend(need.read().map(|value| (value, reg)));
        }
        let holders = self.claims.touched().filter_map(|reg| placement.holder(reg));
        solution
            .lasting
            .extend(holders.filter_map(|value| eviction::lasting_place(self.site, self.claims, value)));
        Ok(())
    }

    /// The classes that a need allows, largest first.
    fn classes(&self, need: &Need) -> impl Iterator<Item = Class> {
        self.site.guide.input.classes_of(need.value).iter().copied().filter(|&class| self.allows(need, class))
    }

    fn allows(&self, need: &Need, class: Class) -> bool {
        let input = self.site.guide.input;
        let holds_both = || input.holds(class, need.value) && input.holds(class, need.result);
        need.constraint.class().map_or_else(holds_both, |asked| asked == class)
    }

    /// The best of the registers that are likely to evict nothing, found without a pass over the class.
    fn obvious_choice(&self, need: &Need) -> Option<PhysReg> {
        let Site { guide, placement, .. } = self.site;
        let has_room = |reg| self.claims.has_room(need, reg);
        let mut best: Option<Cost> = None;
        let mut consider = |reg: PhysReg| {
            if best.is_none_or(|best| best.reg != reg)
                && has_room(reg)
                && self.allows(need, guide.input.order.class(reg))
                && self.evicted(need, reg).is_none()
            {
                let cost = self.cost(need, reg);
                best = Some(best.map_or(cost, |best| best.min(cost)));
            }
            best.is_some_and(|best| best.moves == 0)
        };
        let mut needs_no_move = false;
        for reg in [need.planned, guide.home(need.result)].into_iter().flatten() {
            needs_no_move = consider(reg);
        }
        if let Some(value) = need.read() {
            for reg in placement.places(value) {
                needs_no_move = consider(reg);
            }
            for earlier in std::iter::successors(need.earlier_read, |&it| self.needs[it].earlier_read) {
                guide.input.budget.spend(1);
                needs_no_move = consider(self.chosen[earlier].0);
            }
        }
        // To read a value from any other register takes a move.
        if !needs_no_move || need.read().is_none() {
            for class in self.classes(need) {
                if let Some(reg) =
                    guide.best_of(need.result, placement.free(class).filter(|&reg| has_room(reg)))
                {
                    consider(reg);
                }
            }
        }
        best.map(|cost| cost.reg)
    }

    /// The whole of a small class. Of a large one, the first few and all that can be special to the need.
    fn candidates(&self, need: &Need, class: Class) -> impl Iterator<Item = PhysReg> {
        let Site { guide, placement, .. } = self.site;
        let is_untouched = |reg: &PhysReg| self.claims.is_untouched(*reg);
        let claimed = self.claims.touched().inspect(|_| guide.input.budget.spend(1));
        let special =
            claimed.chain(placement.places(need.value)).chain(need.planned).chain(guide.home(need.result));
        let special = special.filter(move |&reg| guide.input.order.class(reg) == class);
        let first = guide.input.regs(class).filter(is_untouched).take(MOST_CANDIDATES);
        first.chain(placement.free(class).find(is_untouched)).chain(special)
    }

    /// The cheapest register of each kind, best last.
    fn all_choices(&self, need: &Need) -> Vec<PhysReg> {
        let mut best = BTreeMap::new();
        for (rank, class) in self.classes(need).enumerate() {
            for reg in self.candidates(need, class).filter(|&reg| self.claims.has_room(need, reg)) {
                let claim = self.claims.on(reg);
                // A half that is taken already cannot be wasted.
                let kind = (claim.before == Before::Free, !claim.after, rank);
                let cost = self.cost(need, reg);
                best.entry(kind).and_modify(|best| *best = cost.min(*best)).or_insert(cost);
            }
        }
        let mut costs: Vec<_> = best.into_values().collect();
        if self.aim == Aim::FewMoves {
            costs.sort_unstable();
        }
        costs.into_iter().rev().map(|cost| cost.reg).collect()
    }

    /// The value that would have to move if `need` took `register`.
    fn evicted(&self, need: &Need, reg: PhysReg) -> Option<Value> {
        let holder = self.site.placement.holder(reg).filter(|&holder| Some(holder) != need.read())?;
        let mut others = self.site.placement.places(holder).filter(|&place| place != reg);
        let is_safe = others.any(|place| self.claims.is_untouched(place));
        // Outputs choose last, when every input has its register.
        let is_done = need.role == Role::Output && self.claims.reads(holder);
        (!is_safe && !is_done && self.claims.is_untouched(reg)).then_some(holder)
    }

    fn cost(&self, need: &Need, reg: PhysReg) -> Cost {
        let Site { guide, placement, .. } = self.site;
        let is_there = |value| {
            placement.holder(reg) == Some(value) || self.claims.on(reg).before == Before::Holds(value)
        };
        let evicted = self.evicted(need, reg);
        let class = guide.input.order.class(reg);
        Cost {
            moves: u8::from(!need.read().is_none_or(is_there)) + u8::from(evicted.is_some()),
            eviction: evicted.map(|value| self.site.eviction_cost(value)),
            leaves_plan: [need.planned != Some(reg), guide.home(need.result) != Some(reg)],
            leaves_class: class != guide.input.home_class(need.result),
            class_size: Reverse(guide.input.machine.limit(class)),
            reg,
        }
    }
}

/// Compared field by field.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Cost {
    moves: u8,
    eviction: Option<EvictionCost>,
    leaves_plan: [bool; 2],
    leaves_class: bool,
    class_size: Reverse<u32>,
    reg: PhysReg,
}
