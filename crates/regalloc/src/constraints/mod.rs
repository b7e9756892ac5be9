//! Turns a function with constraints into an allocation.
//!
//! ```text
//! prepare ─► demand ─► select ─┬─► biases ─┬─► split ─► recolour ─┬─► place
//!                              └─► plan ───┴──────────────────────┘
//! ```
//!
//! `select` picks the fewest registers that can meet the demand, and makes an `attempt` within them. There `split`
//! walks over the code and moves values where it has to, and `recolour` then removes moves from its result.
//!
//! Cheap biases guide the walk where they are enough. Otherwise the engine makes a plan, with one register for each
//! variable. The plan is emitted as it is if it fits and no split is cheaper.
//!
//! Each module imports only from those listed before it.

mod order;
mod prepare;

mod input;

mod moves;

mod draft;

mod demand;
mod plan;
mod table;

mod recolour;
mod split;

mod attempt;

mod place;
mod select;

use std::cell::OnceCell;

use crate::{Allocation, Error, Function, Machine, Strategy};
use attempt::Attempter;
use input::Input;
use order::AllocationOrder;
use prepare::Preparer;

/// The buffers of the phases.
#[derive(Default)]
pub(crate) struct Pipeline {
    preparer: Preparer,
    attempter: Attempter,
}

impl Pipeline {
    pub fn validate(&mut self, machine: &Machine, function: &Function) -> Result<(), Error> {
        self.preparer.run(machine, function).map(drop).map_err(|fault| fault.describe(machine, function))
    }

    /// Whether a valid function has more than `limit` pairs of a block and a value that is live into it.
    #[cfg(feature = "json")]
    pub fn live_ins_exceed(&mut self, machine: &Machine, function: &Function, limit: usize) -> bool {
        function.blocks.len().saturating_mul(function.values.len()) > limit
            && self.preparer.liveness_of(machine, function).is_ok_and(|it| it.live_ins_exceed(limit))
    }

    pub fn run(
        &mut self,
        machine: &Machine,
        original: &Function,
        strategy: Strategy,
    ) -> Result<Allocation, Error> {
        let prepared =
            self.preparer.run(machine, original).map_err(|fault| fault.describe(machine, original))?;
        let (function, cfg, liveness) = (prepared.function, prepared.cfg, prepared.liveness);
        let (homes, order) = (&OnceCell::new(), &AllocationOrder::new(machine, function));
        let input = Input { machine, function, cfg, liveness, homes, order };
        match select::select(input, &mut self.attempter, strategy) {
            Ok(draft) => Ok(place::place(&prepared, draft)),
            Err(failure) => {
                let (place, shortage) = demand::shortage(&input, failure);
                Err(shortage.describe(prepared.origins.of(place), machine, original))
            }
        }
    }
}
