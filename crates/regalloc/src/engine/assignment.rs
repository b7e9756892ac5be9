//! The engine's output: a register for each bundle.

use super::bundles::{BundleId, Bundles};
use super::problem::{ClassId, Reg, Var};
use crate::entity::{Entity, EntityVec};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Location {
    /// The variable's class, or one of its alternatives.
    pub class: ClassId,
    pub reg: Reg,
}

#[derive(Debug, Default)]
pub struct Assignment {
    pub(super) locations: EntityVec<BundleId, Location>,
    /// One more than the highest register in use, for each class.
    pub counts: EntityVec<ClassId, u32>,
}

impl Assignment {
    #[inline]
    pub fn location(&self, bundles: &Bundles, var: Var) -> Location {
        self.locations[bundles.of_var[var]]
    }

    #[inline]
    pub fn of_bundle(&self, bundle: BundleId) -> Location {
        self.locations[bundle]
    }

    pub fn total(&self) -> u32 {
        self.counts.values().iter().sum()
    }

    pub(super) fn reset(&mut self, bundles: &Bundles) {
        self.locations.reset(bundles.all.len(), Location { class: ClassId::new(0), reg: Reg::new(0) });
        self.counts.reset(bundles.class_count(), 0);
    }

    #[inline]
    pub(super) fn place(&mut self, bundle: BundleId, location: Location) {
        self.locations[bundle] = location;
        let count = &mut self.counts[location.class];
        *count = (*count).max(location.reg.index() as u32 + 1);
    }
}
