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

mod budget;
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

use crate::limits::{self, Limit, Limits};
use crate::{Allocation, Error, Function, Machine, Strategy};
use attempt::Attempter;
use budget::Budget;
use input::Input;
use order::AllocationOrder;
use prepare::{Analysis, Preparer};

/// The buffers of the phases.
#[derive(Default)]
pub(crate) struct Pipeline {
    preparer: Preparer,
    attempter: Attempter,
}

impl Pipeline {
    pub fn validate(&mut self, machine: &Machine, function: &Function) -> Result<(), Error> {
        self.preparer
            .run(machine, function, Analysis::Pending)
            .map(drop)
            .map_err(|fault| fault.describe(machine, function))
    }

    pub fn run(
        &mut self,
        machine: &Machine,
        function: &Function,
        strategy: Strategy,
    ) -> Result<Allocation, Error> {
        self.run_with(machine, function, strategy, &Budget::new(u64::MAX, u64::MAX), Analysis::Pending)
    }

    /// The outer error is the limit that the function exceeds.
    pub fn run_within(
        &mut self,
        machine: &Machine,
        function: &Function,
        strategy: Strategy,
        limits: &Limits,
    ) -> Result<Result<Allocation, Error>, Limit> {
        let analysis = self.preparer.check_size(machine, function, limits)?;
        let budget = Budget::new(limits.steps.most, limits.moves.most);
        let result = self.run_with(machine, function, strategy, &budget, analysis);
        match &result {
            Ok(allocation) => limits::check_output(machine, function, allocation)?,
            Err(_) if budget.has_too_many_moves() => return Err(limits.moves),
            Err(_) if budget.is_exhausted() => return Err(limits.steps),
            Err(_) => {}
        }
        Ok(result)
    }

    fn run_with(
        &mut self,
        machine: &Machine,
        original: &Function,
        strategy: Strategy,
        budget: &Budget,
        analysis: Analysis,
    ) -> Result<Allocation, Error> {
        let prepared = self
            .preparer
            .run(machine, original, analysis)
            .map_err(|fault| fault.describe(machine, original))?;
        let (function, cfg, liveness) = (prepared.function, prepared.cfg, prepared.liveness);
        let (homes, order) = (&OnceCell::new(), &AllocationOrder::new(machine, function));
        let input = Input { machine, function, cfg, liveness, homes, order, budget };
        match select::select(input, &mut self.attempter, strategy) {
            Ok(draft) => Ok(place::place(&prepared, draft)),
            Err(failure) => {
                let (place, shortage) = demand::shortage(&input, failure);
                Err(shortage.describe(prepared.origins.of(place), machine, original))
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::limits::{OF_TEXT, limit};

    /// The real limits take seconds or gigabytes to reach.
    #[test]
    fn each_limit_admits_its_figure_and_refuses_one_more() {
        let text = "regalloc 1\nclass r 3\nclass s 0\ntype t: r s\nvalue %u: t unset
            block entry -> left join(%a)\nop out %a:r0, out %b:r1, out %c:r2\nop in %a:r1, in %b:r0, in %c:r
            block left -> join(%a)\nop out %u:r
            block join(%p:r)\nop in %p:r, in %b:r, in %u:r";
        let program = crate::text::parse(text).unwrap();
        type Field = fn(&mut Limits) -> &mut Limit;
        let fields: [(Field, u64); 6] = [
            (|it| &mut it.live_ins, 10),
            (|it| &mut it.live_across_edges, 8),
            (|it| &mut it.edge_copies, 2),
            (|it| &mut it.class_choices, 12),
            (|it| &mut it.implicit_definitions, 1),
            (|it| &mut it.moves, 1),
        ];
        let run = |field: Field, most| {
            let mut limits = OF_TEXT;
            *field(&mut limits) = limit(most, "under test");
            let strategy = Strategy::Scan(Default::default());
            Pipeline::default()
                .run_within(program.machine(), program.function(), strategy, &limits)
                .map(|result| drop(result.unwrap()))
        };
        for (field, figure) in fields {
            assert_eq!(
                [run(field, figure), run(field, figure - 1)],
                [Ok(()), Err(limit(figure - 1, "under test"))]
            );
        }
    }

    /// A walk would take 8 million steps or more for either, if it looked at each register each time.
    #[test]
    fn a_walk_is_linear_or_gives_way_to_the_plan() {
        let all = |line: fn(usize) -> String| (0..4000).map(line).collect::<String>();
        let run = |source: &str, steps| {
            let program = crate::text::parse(&format!("regalloc 1\n{source}")).unwrap();
            let (machine, function) = (program.machine(), program.function());
            let limits = Limits { steps: limit(steps, "under test"), ..OF_TEXT };
            let result = Pipeline::default().run_within(machine, function, Strategy::Colour, &limits);
            result.map(|allocation| crate::check(machine, function, &allocation.unwrap()).unwrap())
        };
        let duplicates = format!("class r\nblock b\nop out %a:r\n{}", all(|i| format!("op in %a:r{i}\n")));
        assert_eq!(run(&duplicates, 1000), Ok(()));

        // No plan fits a full class, so the walk cannot be left out.
        let (writes, reads) = (all(|i| format!("op out %v{i}:r\n")), all(|i| format!("op in %v{i}:r0\n")));
        let full_class = format!("class r 4000\nblock b\n{writes}{reads}{reads}");
        assert_eq!(
            [run(&full_class, 2_000_000), run(&full_class, 1000)],
            [Ok(()), Err(limit(1000, "under test"))]
        );
    }
}
