//! Finds new slots for the live values that an instruction does not read but whose slots it takes.
//!
//! Such a value stays in its class if there is room, and otherwise goes to the largest class that can hold
//! it. If all its classes are full, another value makes way by changing class, and so on: a breadth-first
//! search over the classes, which finds room whenever there is any.

use std::collections::{BTreeMap, BTreeSet};

use super::Site;
use super::claims::Claims;
use crate::bank::Slot;
use crate::{Class, Value};

/// A slot that holds `value` now and that the instruction leaves alone.
pub(super) fn lasting_place(site: Site, claims: &Claims, value: Value) -> Option<Slot> {
    let mut places = site.placement.places(value).iter().copied();
    places.find(|&slot| !claims.reads(value) && claims.is_untouched(slot))
}

/// Returns each value that moves and its new slot, or a class that ran out.
pub(super) fn relocate(site: Site, claims: &Claims) -> Result<Vec<(Value, Slot)>, Class> {
    let holders = claims.touched().filter_map(|slot| site.placement.holder(slot));
    let homeless: BTreeSet<_> = holders
        .filter(|&value| !claims.reads(value) && lasting_place(site, claims, value).is_none())
        .collect();
    let mut shelter = Shelter { site, claims, moved: BTreeMap::new(), arrivals: BTreeMap::new() };
    homeless.into_iter().try_for_each(|value| shelter.house(value))?;
    Ok(shelter.moved.into_iter().collect())
}

struct Shelter<'a> {
    site: Site<'a>,
    claims: &'a Claims,
    moved: BTreeMap<Value, Slot>,
    arrivals: BTreeMap<Slot, Value>,
}

/// A class that the search has reached, because `entrant` could go there.
struct Opening {
    class: Class,
    entrant: Value,
    /// The slot that the entrant would leave, and the opening that could then take it.
    frees: Option<(Slot, usize)>,
}

impl Shelter<'_> {
    /// The value that depends on a slot which the instruction leaves alone.
    fn tenant(&self, slot: Slot) -> Option<Value> {
        let stays = |&holder: &Value| {
            !self.moved.contains_key(&holder) && lasting_place(self.site, self.claims, holder) == Some(slot)
        };
        self.arrivals.get(&slot).copied().or(self.site.placement.holder(slot).filter(stays))
    }

    fn vacancy(&self, class: Class, value: Value) -> Option<Slot> {
        let Site { guide, placement, .. } = self.site;
        let is_vacant = |slot: Slot| self.claims.is_untouched(slot) && self.tenant(slot).is_none();
        let home = guide.home(value).filter(|&home| guide.input.bank.class(home) == class && is_vacant(home));
        home.or_else(|| placement.first_free(class, is_vacant))
            .or_else(|| guide.input.bank.slots(class).find(|&slot| is_vacant(slot)))
    }

    fn house(&mut self, value: Value) -> Result<(), Class> {
        let Site { guide, placement, .. } = self.site;
        let mut classes = guide.classes_by_size(value);
        classes.sort_by_key(|&class| {
            placement.places(value).iter().all(|&slot| guide.input.bank.class(slot) != class)
        });
        let mut openings: Vec<_> =
            classes.iter().map(|&class| Opening { class, entrant: value, frees: None }).collect();
        let mut next = 0;
        while let Some(&Opening { class, entrant, .. }) = openings.get(next) {
            if let Some(slot) = self.vacancy(class, entrant) {
                let mut step = Some((slot, next));
                while let Some((slot, opening)) = step {
                    self.moved.insert(openings[opening].entrant, slot);
                    self.arrivals.insert(slot, openings[opening].entrant);
                    step = openings[opening].frees;
                }
                return Ok(());
            }
            self.widen(&mut openings, next);
            next += 1;
        }
        Err(classes[0])
    }

    /// Adds the classes that a tenant of a full one could go to, each with the tenant that is best to disturb.
    fn widen(&self, openings: &mut Vec<Opening>, full: usize) {
        let guide = self.site.guide;
        let slots =
            guide.input.bank.slots(openings[full].class).filter(|&slot| self.claims.is_untouched(slot));
        let mut tenants: Vec<_> = slots.filter_map(|slot| Some((self.tenant(slot)?, slot))).collect();
        tenants.retain(|&(tenant, _)| guide.input.classes_of(tenant).len() > 1);
        tenants.sort_by_cached_key(|&(tenant, _)| self.site.urgency(tenant));
        for (entrant, slot) in tenants {
            for class in guide.classes_by_size(entrant) {
                if openings.iter().all(|opening| opening.class != class) {
                    openings.push(Opening { class, entrant, frees: Some((slot, full)) });
                }
            }
        }
    }
}
