//! Finds new registers for the live-through values whose registers an instruction takes.
//!
//! Such a value stays in its class if there is room, and otherwise goes to the largest class that can hold
//! it. If all its classes are full, another value makes way by changing class, and so on: a breadth-first
//! search over the classes, which finds room whenever there is any.

use std::collections::BTreeMap;

use super::claims::Claims;
use super::guide::Site;
use crate::constraints::order::PhysReg;
use crate::{Class, Value};

/// A register that holds `value` now and that the instruction leaves alone.
pub(super) fn lasting_place(site: Site, claims: &Claims, value: Value) -> Option<PhysReg> {
    site.placement.places(value).find(|&reg| !claims.reads(value) && claims.is_untouched(reg))
}

/// Adds each value that moves and its new register to `moved`, or fails with a class that ran out.
pub(super) fn relocate(site: Site, claims: &Claims, moved: &mut Vec<(Value, PhysReg)>) -> Result<(), Class> {
    let holders = claims.touched().filter_map(|reg| site.placement.holder(reg));
    let mut displaced =
        holders.filter(|&value| !claims.reads(value) && lasting_place(site, claims, value).is_none());
    let Some(first) = displaced.next() else { return Ok(()) };
    let mut eviction = Eviction { site, claims, moved: BTreeMap::new(), arrivals: BTreeMap::new() };
    eviction.place(first)?;
    for value in displaced {
        if !eviction.moved.contains_key(&value) {
            eviction.place(value)?;
        }
    }
    moved.extend(eviction.moved);
    Ok(())
}

struct Eviction<'a> {
    site: Site<'a>,
    claims: &'a Claims,
    moved: BTreeMap<Value, PhysReg>,
    arrivals: BTreeMap<PhysReg, Value>,
}

/// A class that the search has reached, because `incoming` could go there.
struct Candidate {
    class: Class,
    incoming: Value,
    /// The register that `incoming` would leave, and the candidate that could then take it.
    frees: Option<(PhysReg, usize)>,
}

impl Eviction<'_> {
    /// The value that depends on a register which the instruction leaves alone.
    fn occupant(&self, reg: PhysReg) -> Option<Value> {
        let stays = |&holder: &Value| {
            !self.moved.contains_key(&holder) && lasting_place(self.site, self.claims, holder) == Some(reg)
        };
        self.arrivals.get(&reg).copied().or(self.site.placement.holder(reg).filter(stays))
    }

    fn free_register(&self, class: Class, value: Value) -> Option<PhysReg> {
        let Site { guide, placement, instruction, .. } = self.site;
        let is_free = |reg: PhysReg| self.claims.is_untouched(reg) && self.occupant(reg).is_none();
        let home = guide.home(value).filter(|&home| guide.input.order.class(home) == class && is_free(home));
        home.or_else(|| placement.free(class).find(|&reg| is_free(reg))).or_else(|| {
            if placement.has_duplicates() {
                return guide.input.regs(class).find(|&reg| is_free(reg));
            }
            // Only an input can have left a register, so a large class need not be searched.
            let operands = guide.input.function.operands(instruction);
            guide.input.budget.spend(operands.len());
            let left = operands.iter().filter_map(|operand| placement.places(operand.read?).next());
            left.filter(|&reg| guide.input.order.class(reg) == class && is_free(reg)).min()
        })
    }

    fn place(&mut self, value: Value) -> Result<(), Class> {
        let Site { guide, placement, .. } = self.site;
        let mut classes = guide.input.classes_of(value).to_vec();
        classes
            .sort_by_key(|&class| placement.places(value).all(|reg| guide.input.order.class(reg) != class));
        let mut candidates: Vec<_> =
            classes.iter().map(|&class| Candidate { class, incoming: value, frees: None }).collect();
        let mut next = 0;
        while let Some(&Candidate { class, incoming, .. }) = candidates.get(next) {
            if let Some(reg) = self.free_register(class, incoming) {
                let mut step = Some((reg, next));
                while let Some((reg, candidate)) = step {
                    self.moved.insert(candidates[candidate].incoming, reg);
                    self.arrivals.insert(reg, candidates[candidate].incoming);
                    step = candidates[candidate].frees;
                }
                return Ok(());
            }
            if guide.input.machine.named_types().next().is_some() {
                self.widen(&mut candidates, next);
            }
            next += 1;
        }
        Err(classes[0])
    }

    /// Adds the classes that an occupant of a full one could go to, each with the occupant that is cheapest to evict.
    fn widen(&self, candidates: &mut Vec<Candidate>, full: usize) {
        let guide = self.site.guide;
        let regs = guide.input.regs(candidates[full].class).filter(|&reg| self.claims.is_untouched(reg));
        let mut occupants: Vec<_> = regs.filter_map(|reg| Some((self.occupant(reg)?, reg))).collect();
        occupants.retain(|&(occupant, _)| guide.input.classes_of(occupant).len() > 1);
        occupants.sort_by_cached_key(|&(occupant, _)| self.site.eviction_cost(occupant));
        for (incoming, reg) in occupants {
            guide.input.budget.spend(guide.input.classes_of(incoming).len() * candidates.len());
            for &class in guide.input.classes_of(incoming) {
                if candidates.iter().all(|candidate| candidate.class != class) {
                    candidates.push(Candidate { class, incoming, frees: Some((reg, full)) });
                }
            }
        }
    }
}
