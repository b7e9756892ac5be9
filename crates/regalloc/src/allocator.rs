//! Runs the phases.
//!
//! ```text
//! validate ─► lower ─► engine ─┬─► emit ──┬─► the cheaper
//!                              └─► split ─┘
//! ```
//!
//! The engine gives each value one register for life. That is the answer if it fits the machine and no
//! constraint leaves a move. Otherwise it is the plan from which the splitter departs where it has to.

use super::bank::{Bank, Slot};
use super::classes::{Home, choose_homes};
use super::engine::{Assignment, Bundles, Coalescer, Colourer, Liveness, Scanner, Var};
use super::error::Fault;
use super::flow::Flow;
use super::lives::Lives;
use super::lower::Lowered;
use super::{Allocation, Class, Error, Function, Machine, Value, emit, split, validate};
use crate::entity::EntityVec;

/// Splitting costs a step for each value that is live into each block. Where it is optional, it may take this
/// many steps for each operand, after the free ones.
const SPLIT_STEPS_PER_OPERAND: usize = 32;
const FREE_SPLIT_STEPS: usize = 50_000;

/// How registers are chosen.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Strategy {
    /// The busiest values choose first. It aims at the fewest registers and the cheapest moves.
    #[default]
    Colour,
    /// One pass in program order. It is faster, and may use more registers and moves.
    Scan(ReuseOrder),
}

/// Which free register the linear scan takes next.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum ReuseOrder {
    /// The first in the allocation order.
    #[default]
    Lowest,
    /// The one freed last.
    Lifo,
    /// The one freed longest ago, among those used before.
    Fifo,
}

/// Allocates functions. Keep one for each thread, as it reuses its buffers.
#[derive(Default)]
pub struct Allocator {
    strategy: Strategy,
    lives: Lives,
    lowered: Lowered,
    engine: Engine,
}

impl std::fmt::Debug for Allocator {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_struct("Allocator").field("strategy", &self.strategy).finish_non_exhaustive()
    }
}

/// A valid function, and what the phases need to know of it.
pub(super) struct Input<'a> {
    pub machine: &'a Machine,
    pub function: &'a Function,
    pub flow: Flow,
    pub lives: &'a Lives,
    pub bank: Bank,
    pub homes: EntityVec<Value, Home>,
}

impl Input<'_> {
    pub fn classes_of(&self, value: Value) -> &[Class] {
        self.machine.classes_of(&self.function.values[value].ty)
    }

    pub fn holds(&self, class: Class, value: Value) -> bool {
        self.classes_of(value).contains(&class)
    }

    /// Whether anything restricts a value to less than one whole class.
    fn is_constrained(&self) -> bool {
        let function = self.function;
        function.operands.iter().any(|operand| operand.constraint.register().is_some())
            || function.values().any(|value| self.classes_of(value).len() > 1)
    }

    fn is_cheap_to_split(&self) -> bool {
        self.lives.live_in_total()
            <= FREE_SPLIT_STEPS + SPLIT_STEPS_PER_OPERAND * self.function.operands.len()
    }
}

/// The engine's slot for each variable, or `None` where the class has no room for it.
pub(super) type Plan = EntityVec<Var, Option<Slot>>;

impl Allocator {
    /// An allocator that uses this strategy. The default one colours.
    pub fn new(strategy: Strategy) -> Self {
        Self { strategy, ..Self::default() }
    }

    /// Gives every operand of `function` a register of `machine`.
    ///
    /// # Errors
    ///
    /// Those of [`validate`](super::validate()), and [`OutOfRegisters`](super::ErrorKind::OutOfRegisters) with
    /// the instruction that needs more registers than there are.
    pub fn allocate(&mut self, machine: &Machine, function: &Function) -> Result<Allocation, Error> {
        self.run(machine, function).map_err(|fault| fault.describe(machine, function))
    }

    fn run(&mut self, machine: &Machine, function: &Function) -> Result<Allocation, Fault> {
        let flow = validate::analyse(machine, function, &mut self.lives)?;
        let (bank, homes) = (Bank::new(machine, function), choose_homes(machine, function));
        let input = Input { machine, function, flow, lives: &self.lives, bank, homes };
        self.lowered.lower(&input);
        let plan = self.engine.plan(&input, &self.lowered, self.strategy);
        let split = || split::split(&input, &self.lowered, &plan);
        let Some(whole) = emit::emit(&input, &self.lowered, &plan, &self.engine.liveness) else {
            return split();
        };
        let may_improve = self.strategy == Strategy::Colour
            && whole.move_count() > 0
            && input.is_constrained()
            && input.is_cheap_to_split();
        let better = may_improve.then(split).and_then(Result::ok);
        Ok(better.filter(|split| split.cost(function) < whole.cost(function)).unwrap_or(whole))
    }
}

#[derive(Default)]
struct Engine {
    liveness: Liveness,
    coalescer: Coalescer,
    bundles: Bundles,
    colourer: Colourer,
    scanner: Scanner,
    assignment: Assignment,
}

impl Engine {
    fn plan(&mut self, input: &Input, lowered: &Lowered, strategy: Strategy) -> Plan {
        let Self { liveness, coalescer, bundles, colourer, scanner, assignment } = self;
        let problem = &lowered.problem;
        liveness.compute(problem);
        coalescer.run(problem, liveness, bundles);
        match strategy {
            Strategy::Scan(reuse) => scanner.scan(bundles, reuse, assignment),
            Strategy::Colour if problem.variables.values().iter().any(|needs| needs.hint.is_some()) => {
                colourer.follow_hints(bundles, assignment);
            }
            Strategy::Colour => colourer.colour(bundles, assignment),
        }
        let mut plan = Plan::default();
        for var in problem.variables.keys() {
            plan.push(input.bank.at(assignment.location(bundles, var)));
        }
        plan
    }
}
