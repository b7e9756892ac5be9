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

use crate::limits::{Limit, Limits};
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

/// Whether the preparer already has the liveness of the function that comes next.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Analysis {
    Pending,
    Done,
}

impl Preparer {
    pub fn run<'a>(
        &'a mut self,
        machine: &Machine,
        original: &'a Function,
        analysis: Analysis,
    ) -> Result<Prepared<'a>, Fault> {
        if analysis == Analysis::Pending {
            self.analyse(machine, original, u64::MAX)?;
        }
        let Self { expanded, cfg, liveness } = self;
        let unset: Vec<_> = liveness.live_into_entry().collect();
        if let Some(&value) = unset.iter().find(|&&value| !original.may_be_unset(value)) {
            let place = expanded.origins.of(unset::unwritten_read(expanded.or(original), value));
            return Err(Fault(place, ErrorKind::Undefined(value)));
        }
        if cfg.is_reachable.values().contains(&false) || !unset.is_empty() {
            unset::add_implicit_definitions(expanded, cfg, liveness, &unset);
            liveness.compute(&expanded.function, u64::MAX);
        }
        Ok(Prepared { original, function: expanded.or(original), cfg, liveness, origins: &expanded.origins })
    }

    /// Finds the liveness of a function once its edges are plain, and before any implicit definition. False if it
    /// gives up at `most_live_ins`.
    fn analyse(&mut self, machine: &Machine, original: &Function, most_live_ins: u64) -> Result<bool, Fault> {
        let copies = validate::structure(machine, original)?;
        self.expanded.expand(original, &copies, &mut self.cfg);
        Ok(self.liveness.compute(self.expanded.or(original), most_live_ins))
    }

    /// Refuses a function before any work that the limits bound. It must have no handle of another. An invalid one
    /// passes, and fails in [`run`](Self::run).
    pub fn check_size(
        &mut self,
        machine: &Machine,
        function: &Function,
        limits: &Limits,
    ) -> Result<Analysis, Limit> {
        let targets = || function.blocks().flat_map(|block| function.successors(block));
        let copies = targets().map(|&to| (function.parameters(to).len() + function.phis(to).len()) as u64);
        limits.edge_copies.check(copies.sum::<u64>())?;
        // Each class that can hold a value also gets registers for the widest instruction.
        let widest =
            function.instructions.values().iter().map(|it| it.operands.len() as u64).max().unwrap_or(0);
        let choices: u64 =
            function.values.values().iter().map(|it| machine.classes_of(&it.ty).len() as u64).sum();
        limits.class_choices.check(choices + widest * choices.min(machine.classes.len() as u64))?;

        // Preparation adds at most a block for each edge, and one before the entry.
        let most_pairs =
            (function.blocks.len() + targets().count() + 1) as u64 * function.values.len() as u64;
        let pair_limits = [limits.live_ins, limits.live_across_edges, limits.implicit_definitions];
        if pair_limits.iter().all(|limit| most_pairs <= limit.most) {
            return Ok(Analysis::Pending);
        }
        match self.analyse(machine, function, limits.live_ins.most) {
            Ok(true) => {}
            Ok(false) => return Err(limits.live_ins),
            Err(_) => return Ok(Analysis::Pending),
        }
        let Self { expanded, cfg, liveness } = self;
        let live_ins = liveness.count_live_ins();
        limits
            .live_across_edges
            .check(targets().map(|&to| live_ins[expanded.origins.block_of[to]]).sum::<u64>())?;
        let unset: Vec<_> = liveness.live_into_entry().collect();
        limits
            .implicit_definitions
            .check(unset::find_unwritten(expanded.or(function), cfg, liveness, &unset).before_join.len())?;
        Ok(Analysis::Done)
    }
}
