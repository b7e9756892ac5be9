//! Finds slots for the needs of one instruction, by backtracking.
//!
//! Once the fixed needs are placed, two slots of a class whose halves are claimed alike are interchangeable,
//! so a need has only a few choices that differ. A short search tries the cheapest first. If that fails, a long
//! one tries first those that leave the most room. Its first attempt is the best there is unless a value has a
//! choice of class.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use super::claims::{Before, Claim, Claims, Need, Role, needs};
use super::{Site, bystanders};
use crate::bank::Slot;
use crate::{Class, Value};

pub(super) struct Solution {
    /// The slot of each operand.
    pub operands: Vec<Slot>,
    /// Where the values that the instruction reads must be before it.
    pub needed: Vec<(Value, Slot)>,
    /// The new slots of values that were only in its way.
    pub displaced: Vec<(Value, Slot)>,
    /// The slots in which a value waits for the instruction, or outlasts it for want of another.
    pinned: BTreeSet<Slot>,
}

impl Solution {
    pub fn may_overwrite(&self, slot: Slot) -> bool {
        !self.pinned.contains(&slot)
    }
}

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

/// Fails with a class that ran out.
pub(super) fn solve(site: Site) -> Result<Solution, Class> {
    let needs = needs(site);
    let search = |aim| {
        Search { site, needs: &needs, aim, claims: Claims::new(site, &needs), chosen: Vec::new() }.run()
    };
    search(Aim::FewMoves).or_else(|_| search(Aim::MostRoom))
}

/// The slots left to try for one need, best last.
struct Choices {
    slots: Vec<Slot>,
    /// Every kind of slot has been offered, not only the obvious ones.
    is_complete: bool,
}

struct Search<'a> {
    site: Site<'a>,
    needs: &'a [Need],
    aim: Aim,
    claims: Claims,
    /// For the first needs: the slot, its claim before, and the other choices.
    chosen: Vec<(Slot, Claim, Choices)>,
}

impl Search<'_> {
    fn run(mut self) -> Result<Solution, Class> {
        let mut first_shortage = None;
        let mut resumed = None;
        for _ in 0..self.aim.budget() {
            let shortage = match self.descend(resumed.take()).and_then(|()| self.finish()) {
                Ok(solution) => return Ok(solution),
                Err(class) => *first_shortage.get_or_insert(class),
            };
            let (slot, old, choices) = self.chosen.pop().ok_or(shortage)?;
            self.claims.put_back(slot, old);
            resumed = Some(choices);
        }
        Err(first_shortage.expect("the budget allows at least one attempt"))
    }

    /// Gives each remaining need its best choice.
    fn descend(&mut self, mut resumed: Option<Choices>) -> Result<(), Class> {
        while let Some(need) = self.needs.get(self.chosen.len()) {
            let mut choices = resumed.take().unwrap_or_else(|| self.first_choices(need));
            if choices.slots.is_empty() && !choices.is_complete {
                choices = self.all_choices(need);
            }
            let slot = choices.slots.pop().ok_or_else(|| self.classes(need)[0])?;
            let old = self.claims.take(need, slot);
            self.chosen.push((slot, old, choices));
        }
        Ok(())
    }

    fn finish(&self) -> Result<Solution, Class> {
        let displaced = bystanders::relocate(self.site, &self.claims)?;
        let placed = || self.needs.iter().zip(self.chosen.iter().map(|&(slot, ..)| slot));
        let mut operands: Vec<_> = placed().filter_map(|(need, slot)| Some((need.position?, slot))).collect();
        operands.sort_unstable();
        let needed: Vec<_> = placed().filter_map(|(need, slot)| Some((need.read()?, slot))).collect();
        let lasting = self.claims.touched().filter_map(|slot| {
            bystanders::lasting_place(self.site, &self.claims, self.site.placement.holder(slot)?)
        });
        let pinned = needed.iter().chain(&displaced).map(|&(_, slot)| slot).chain(lasting).collect();
        Ok(Solution {
            operands: operands.into_iter().map(|(_, slot)| slot).collect(),
            needed,
            displaced,
            pinned,
        })
    }

    /// The classes that a need allows, largest first. The validator has seen that there is one.
    fn classes(&self, need: &Need) -> Vec<Class> {
        let mut classes = self.site.guide.classes_by_size(need.value);
        classes.retain(|&class| {
            need.constraint.class().is_none_or(|asked| asked == class)
                && self.site.guide.input.holds(class, need.result)
        });
        classes
    }

    /// The slots that are likely to disturb nothing, found without a pass over the class.
    fn first_choices(&self, need: &Need) -> Choices {
        let Site { guide, placement, .. } = self.site;
        let bank = &guide.input.bank;
        if let Some(fixed) = need.constraint.register() {
            return Choices { slots: bank.slot(fixed).into_iter().collect(), is_complete: true };
        }
        if self.aim == Aim::MostRoom {
            return self.all_choices(need);
        }
        let classes = self.classes(need);
        let is_usable = |slot: Slot| classes.contains(&bank.class(slot)) && self.claims.has_room(need, slot);
        let mut slots: Vec<_> = need.planned.into_iter().chain(guide.home(need.result)).collect();
        if let Some(value) = need.read() {
            slots.extend(placement.places(value));
            let earlier =
                self.needs.iter().zip(&self.chosen).filter(|(other, _)| other.read() == Some(value));
            slots.extend(earlier.map(|(_, &(slot, ..))| slot));
        }
        slots.extend(classes.iter().filter_map(|&class| placement.first_free(class, is_usable)));
        slots.retain(|&slot| is_usable(slot) && self.evicted(need, slot).is_none());
        slots.sort_by_cached_key(|&slot| Reverse(self.cost(need, slot)));
        slots.dedup();
        Choices { slots, is_complete: false }
    }

    /// The cheapest slot of each kind.
    fn all_choices(&self, need: &Need) -> Choices {
        let mut best = BTreeMap::new();
        for (rank, class) in self.classes(need).into_iter().enumerate() {
            for slot in
                self.site.guide.input.bank.slots(class).filter(|&slot| self.claims.has_room(need, slot))
            {
                let claim = self.claims.on(slot);
                // A half that is taken already cannot be wasted.
                let kind = (claim.before == Before::Free, !claim.after, rank);
                let cost = self.cost(need, slot);
                best.entry(kind).and_modify(|best| *best = cost.min(*best)).or_insert(cost);
            }
        }
        let mut costs: Vec<_> = best.into_values().collect();
        if self.aim == Aim::FewMoves {
            costs.sort_unstable();
        }
        Choices { slots: costs.into_iter().rev().map(|cost| cost.slot).collect(), is_complete: true }
    }

    /// The value that would have to move if `need` took `slot`.
    fn evicted(&self, need: &Need, slot: Slot) -> Option<Value> {
        let holder = self.site.placement.holder(slot).filter(|&holder| Some(holder) != need.read())?;
        let others = self.site.placement.places(holder).iter().filter(|&&place| place != slot);
        let is_safe = others.copied().any(|place| self.claims.is_untouched(place));
        // Outputs choose last, when every input has its slot.
        let is_done = need.role == Role::Output && self.claims.reads(holder);
        (!is_safe && !is_done && self.claims.is_untouched(slot)).then_some(holder)
    }

    fn cost(&self, need: &Need, slot: Slot) -> Cost {
        let Site { guide, placement, .. } = self.site;
        let is_there = |value| {
            placement.holder(slot) == Some(value) || self.claims.on(slot).before == Before::Holds(value)
        };
        let evicted = self.evicted(need, slot);
        let class = guide.input.bank.class(slot);
        Cost {
            moves: u8::from(!need.read().is_none_or(is_there)) + u8::from(evicted.is_some()),
            urgency: evicted.map(|value| self.site.urgency(value)),
            leaves_plan: [need.planned != Some(slot), guide.home(need.result) != Some(slot)],
            leaves_class: class != guide.input.homes[need.result].class,
            class_size: Reverse(guide.input.machine.limit(class)),
            slot,
        }
    }
}

/// Compared field by field.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Cost {
    moves: u8,
    urgency: Option<super::Urgency>,
    leaves_plan: [bool; 2],
    leaves_class: bool,
    class_size: Reverse<u32>,
    slot: Slot,
}
