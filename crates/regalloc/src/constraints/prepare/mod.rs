//! Validates a function, and reduces it to plain instructions and edges for the later phases.
//!
//! ```text
//! block a -> b(%x) c              block a -> e c
//!   branch                          branch
//! block b(%p)            ─►       block e -> b
//!                                   copy %p = %x
//!                                 block b
//! ```
//!
//! Arguments and phis become a parallel copy: after the last instruction of a block with one way out, and otherwise
//! in a new block on the edge. Unreachable blocks lose their edges. Values that may be unset get implicit
//! definitions. Instructions and operands keep their numbers, and new ones follow them. The cost is linear, and a
//! function that needs none of this is not copied.

mod classes;
mod edges;
mod liveness;
mod unset;

use crate::model::cfg::Cfg;
use crate::model::error::Fault;
use crate::model::validate;
use crate::{ErrorKind, Function, Machine};
pub(super) use classes::{Home, choose_homes};
use edges::{Expanded, Origins};
pub(super) use liveness::{OperandLiveness, Reads, ValueLiveness, edges_of, var_of};

pub(super) struct Prepared<'a> {
    pub original: &'a Function,
    /// The successors of a block keep their positions.
    pub function: &'a Function,
    pub cfg: &'a Cfg,
    pub liveness: &'a ValueLiveness,
    pub origins: &'a Origins,
}

#[derive(Default)]
pub(super) struct Preparer {
    expanded: Expanded,
    cfg: Cfg,
    liveness: ValueLiveness,
}

impl Preparer {
    pub fn run<'a>(&'a mut self, machine: &Machine, original: &'a Function) -> Result<Prepared<'a>, Fault> {
        self.liveness_of(machine, original)?;
        let Self { expanded, cfg, liveness } = self;
        let unset: Vec<_> = liveness.live_into_entry().collect();
        if let Some(&value) = unset.iter().find(|&&value| !original.may_be_unset(value)) {
            let place = expanded.origins.of(unset::unwritten_read(expanded.or(original), value));
            return Err(Fault(place, ErrorKind::Undefined(value)));
        }
        if cfg.is_reachable.values().contains(&false) || !unset.is_empty() {
            unset::add_implicit_definitions(expanded, cfg, liveness, &unset);
            liveness.compute(&expanded.function);
        }
        Ok(Prepared { original, function: expanded.or(original), cfg, liveness, origins: &expanded.origins })
    }

    /// The liveness of a function once its edges are plain, and before any implicit definition.
    pub fn liveness_of(&mut self, machine: &Machine, original: &Function) -> Result<&ValueLiveness, Fault> {
        let copies = validate::structure(machine, original)?;
        self.expanded.expand(original, &copies, &mut self.cfg);
        self.liveness.compute(self.expanded.or(original));
        Ok(&self.liveness)
    }
}
