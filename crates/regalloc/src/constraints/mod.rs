//! Turns a function with constraints into an allocation.
//!
//! ```text
//! prepare ─► demand ─► select ─┬─► biases ────────────┬─► split ─► recolour ─┬─► place
//!                              └─► lower ─► engine ───┴─► emit ──────────────┘
//! ```
//!
//! `select` picks the fewest registers that can meet the demand, and the later phases work within them. The splitter
//! walks over the code and moves values where it has to, and recolouring then removes moves from its result.
//!
//! Cheap biases steer the splitter where they are enough. Otherwise the engine makes a plan, with one register for
//! each variable. The plan is emitted as it is if it fits and no split is cheaper.

mod demand;
mod draft;
mod emit;
mod lower;
mod moves;
mod order;
mod place;
mod plan;
mod prepare;
mod recolour;
mod select;
mod split;

use std::cell::OnceCell;

use crate::entity::EntityVec;
use crate::model::cfg::Cfg;
use crate::{Allocation, Block, Class, Error, Function, Machine, Strategy, Value};
use order::AllocationOrder;
use plan::Planner;
use prepare::{Home, PrepareBuffers, Prepared, ValueLiveness};
use select::Selector;
use split::WalkBuffers;

/// The buffers of the phases.
#[derive(Default)]
pub(crate) struct Pipeline {
    liveness: ValueLiveness,
    planner: Planner,
    prepare: PrepareBuffers,
    walk: WalkBuffers,
}

impl Pipeline {
    pub fn validate(&mut self, machine: &Machine, function: &Function) -> Result<(), Error> {
        let prepared = Prepared::new(machine, function, &mut self.liveness, &mut self.prepare);
        prepared.map(drop).map_err(|fault| fault.describe(machine, function))
    }

    /// Whether a valid function has more than `limit` pairs of a block and a value that is live into it.
    #[cfg(feature = "json")]
    pub fn live_ins_exceed(&mut self, machine: &Machine, function: &Function, limit: usize) -> bool {
        function.blocks.len().saturating_mul(function.values.len()) > limit
            && Prepared::exceeds_live_ins(machine, function, &mut self.liveness, limit)
    }

    pub fn run(
        &mut self,
        machine: &Machine,
        original: &Function,
        strategy: Strategy,
    ) -> Result<Allocation, Error> {
        let prepared = Prepared::new(machine, original, &mut self.liveness, &mut self.prepare);
        let prepared = prepared.map_err(|fault| fault.describe(machine, original))?;
        let function = &*prepared.function;
        let (homes, order) = (OnceCell::new(), AllocationOrder::new(machine, function));
        let input = Input {
            machine,
            function,
            cfg: &prepared.cfg,
            liveness: &self.liveness,
            homes: &homes,
            order: &order,
        };
        let result = match Selector::new(input, &mut self.planner, &mut self.walk, strategy).run() {
            Ok(draft) => Ok(place::place(&prepared, draft)),
            Err(failure) => {
                let (place, shortage) = demand::shortage(&input, failure);
                Err(shortage.describe(prepared.original_place(place), machine, original))
            }
        };
        prepared.recycle(&mut self.prepare);
        result
    }
}

/// A prepared function, its analyses, and the registers that it may use.
#[derive(Clone, Copy)]
struct Input<'a> {
    machine: &'a Machine,
    function: &'a Function,
    cfg: &'a Cfg,
    liveness: &'a ValueLiveness,
    homes: &'a OnceCell<EntityVec<Value, Home>>,
    order: &'a AllocationOrder,
}

impl<'a> Input<'a> {
    /// The classes that can hold a value, largest first.
    fn classes_of(&self, value: Value) -> &'a [Class] {
        self.machine.classes_by_size(&self.function.values[value].ty)
    }

    fn home(&self, value: Value) -> Home {
        self.homes.get_or_init(|| prepare::choose_homes(self.machine, self.function))[value]
    }

    fn home_class(&self, value: Value) -> Class {
        if let [only] = self.classes_of(value) { *only } else { self.home(value).class }
    }

    fn holds(&self, class: Class, value: Value) -> bool {
        self.classes_of(value).contains(&class)
    }

    fn has_class_choices(&self) -> bool {
        self.machine.named_types().next().is_some()
            && self.function.values().any(|value| self.classes_of(value).len() > 1)
    }

    /// An estimate of how often an edge is taken.
    fn edge_weight(&self, from: Block, to: Block) -> u32 {
        self.function.weight(from).min(self.function.weight(to))
    }
}
