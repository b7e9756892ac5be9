//! Runs the engine on the lowered function. Its result is the plan: one register for each variable.

use super::lower::Lowered;
use crate::constraints::input::Input;
use crate::constraints::order::PhysReg;
use crate::constraints::prepare::var_of;
use crate::engine::{Assignment, Bundles, Coalescer, Colourer, Liveness, Problem, Scanner, Var};
use crate::entity::{Entity, EntityVec};
use crate::{ReuseOrder, Strategy, Value};

/// Colouring passes over the variables once for every 64 registers up to the highest that one of them names.
const MOST_NAMED_REGISTERS: usize = 4096;

/// The engine's register for each variable, or `None` where the class has no room for it.
pub(super) type Plan = EntityVec<Var, Option<PhysReg>>;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::constraints) enum Colouring {
    Once,
    /// Other orders are tried, to come down to the pressure. That is worth its time only where no walk will follow.
    Retried,
}

#[derive(Default)]
pub(in crate::constraints) struct Planner {
    pub(super) lowered: Lowered,
    pub(super) liveness: Liveness,
    pub plan: Plan,
    coalescer: Coalescer,
    bundles: Bundles,
    colourer: Colourer,
    scanner: Scanner,
    assignment: Assignment,
}

impl Planner {
    #[inline]
    pub fn of_value(&self, value: Value) -> Option<PhysReg> {
        self.plan[var_of(value)]
    }

    /// `index` counts all the operands of the function.
    #[inline]
    pub fn of_operand(&self, index: usize) -> Option<PhysReg> {
        self.plan[self.lowered.operands[index]]
    }

    pub fn run(&mut self, input: &Input, strategy: Strategy, colouring: Colouring) {
        let Self { lowered, liveness, plan, coalescer, bundles, colourer, scanner, assignment } = self;
        lowered.lower(input);
        let problem = &lowered.problem;
        liveness.compute(problem);
        coalescer.run(problem, liveness, bundles);
        let has_hints = || problem.variables.values().iter().any(|variable| variable.hint.is_some());
        match strategy {
            Strategy::Colour | Strategy::FewestMoves if names_many_registers(input, problem) => {
                scanner.scan(bundles, ReuseOrder::Lowest, assignment)
            }
            Strategy::Scan(reuse) => scanner.scan(bundles, reuse, assignment),
            _ if colouring == Colouring::Retried && !has_hints() => colourer.colour(bundles, assignment),
            _ => colourer.follow_hints(bundles, assignment),
        }
        plan.clear();
        for var in problem.variables.keys() {
            plan.push(input.order.at(assignment.location(bundles, var)));
        }
    }
}

fn names_many_registers(input: &Input, problem: &Problem) -> bool {
    let mut counts = vec![0; input.machine.classes.len()];
    for variable in problem.variables.values() {
        if let Some(reg) = variable.fixed.or(variable.hint) {
            counts[variable.class.index()] = counts[variable.class.index()].max(reg.index() + 1);
        }
    }
    counts.iter().sum::<usize>() > MOST_NAMED_REGISTERS
}
