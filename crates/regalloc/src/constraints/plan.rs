//! Runs the engine on the lowered function. Its result is the plan: one register for each variable.

use super::Input;
use super::lower::Lowered;
use super::order::PhysReg;
use crate::Strategy;
use crate::engine::{Assignment, Bundles, Coalescer, Colourer, Liveness, Scanner, Var};
use crate::entity::EntityVec;

/// The engine's register for each variable, or `None` where the class has no room for it.
pub(super) type Plan = EntityVec<Var, Option<PhysReg>>;

#[derive(Default)]
pub(super) struct Planner {
    pub lowered: Lowered,
    pub liveness: Liveness,
    pub plan: Plan,
    coalescer: Coalescer,
    bundles: Bundles,
    colourer: Colourer,
    scanner: Scanner,
    assignment: Assignment,
}

impl Planner {
    /// With `retry`, colouring tries other orders to come down to the pressure. That is worth its time only where
    /// the splitter will not follow.
    pub fn run(&mut self, input: &Input, strategy: Strategy, retry: bool) {
        let Self { lowered, liveness, plan, coalescer, bundles, colourer, scanner, assignment } = self;
        lowered.lower(input);
        let problem = &lowered.problem;
        liveness.compute(problem);
        coalescer.run(problem, liveness, bundles);
        let has_hints = || problem.variables.values().iter().any(|variable| variable.hint.is_some());
        match strategy {
            Strategy::Scan(reuse) => scanner.scan(bundles, reuse, assignment),
            _ if retry && !has_hints() => colourer.colour(bundles, assignment),
            _ => colourer.follow_hints(bundles, assignment),
        }
        plan.clear();
        for var in problem.variables.keys() {
            plan.push(input.order.at(assignment.location(bundles, var)));
        }
    }
}
