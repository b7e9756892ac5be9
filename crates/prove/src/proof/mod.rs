//! Compares the traces of two bodies: first their effects and graphs, then their trapping reads,
//! and then their values.

mod check;
mod fingerprint;
mod guess;
mod rules;
mod search;
mod skeleton;
mod traps;

use crate::ProofFailure;
use crate::budget::{Budget, OutOfSteps};
use crate::execute::Machine;
use crate::model::cfg::Cfg;
use crate::model::trace::Trace;
use crate::model::value::{CastValue, Casts, TermId, Value};
use crate::reaching::Resolver;
use check::{CheckError, Checker, Strategy};
use search::Search;
use traps::Divisors;

/// The steps of one attempt at guessing, after which the next strategy takes over.
const FREE_GUESSING_STEPS: u64 = 1 << 14;
const GUESSING_STEPS_PER_BYTE: u64 = 4;
const DENSE_OPERANDS_PER_BYTE: u64 = 8;

/// Guessing seldom fails, so with debug assertions the search proves small bodies too, to be tested.
const MOST_BYTES_PROVED_TWICE: u64 = 1 << 10;

/// 0 for the original, and 1 for the rewrite.
type Side = usize;
const SIDES: [Side; 2] = [0, 1];

enum Stop {
    Failed(ProofFailure),
    OutOfSteps,
}

impl From<OutOfSteps> for Stop {
    fn from(_: OutOfSteps) -> Self {
        Self::OutOfSteps
    }
}

/// Two bodies with the same effects and the same graph.
struct Bodies<'a> {
    cfg: &'a Cfg,
    own_cfgs: [&'a Cfg; 2],
    traces: [&'a mut Trace; 2],
    chain: &'a mut Vec<(TermId, Casts)>,
    budget: Budget,
    has_phi_divisor: bool,
}

impl Bodies<'_> {
    #[inline(always)]
    fn resolver(&mut self, side: Side) -> (Resolver<'_>, &mut Budget) {
        let own_cfg = self.own_cfgs[side];
        (Resolver { cfg: self.cfg, own_cfg, trace: self.traces[side], chain: self.chain }, &mut self.budget)
    }

    #[inline(always)]
    fn resolve(&mut self, side: Side, value: Value) -> CastValue {
        let (mut resolver, budget) = self.resolver(side);
        resolver.resolve(value, budget)
    }

    /// The trapping reads of this rank in both bodies.
    fn reads(&self, rank: usize) -> [Value; 2] {
        SIDES.map(|side| Value::of_term(self.traces[side].reads[rank].term))
    }
}

/// The buffers of a comparison.
#[derive(Default)]
pub(crate) struct Comparer {
    chain: Vec<(TermId, Casts)>,
    checker: Checker,
}

impl Comparer {
    /// `bytes` is the size of both bodies together. Returns the steps taken.
    pub fn compare(&mut self, machines: &mut [Machine; 2], bytes: u64) -> Result<u64, ProofFailure> {
        skeleton::compare(machines)?;
        // A proof that panicked may have left aliases of its own bodies here.
        self.chain.clear();
        let [a, b] = machines;
        a.cfg.index_regions();
        let mut bodies = Bodies {
            cfg: &a.cfg,
            own_cfgs: [&a.cfg, &b.cfg],
            traces: [&mut a.trace, &mut b.trace],
            chain: &mut self.chain,
            budget: Budget::new(bytes),
            has_phi_divisor: false,
        };
        let mut attempt = |bodies: &mut Bodies<'_>, divisors| {
            bodies.pair_reads(divisors)?;
            prove_values(bodies, &mut self.checker, bytes)
        };
        let mut verdict = attempt(&mut bodies, Divisors::Direct);
        if bodies.has_phi_divisor && matches!(verdict, Err(Stop::Failed(_))) {
            verdict = attempt(&mut bodies, Divisors::ThroughPhis);
        }
        match verdict {
            Ok(()) => Ok(bodies.budget.spent),
            Err(Stop::Failed(failure)) => Err(failure),
            Err(Stop::OutOfSteps) => Err(ProofFailure::new([0, 0], OutOfSteps::REASON)),
        }
    }
}

fn prove_values(bodies: &mut Bodies<'_>, checker: &mut Checker, bytes: u64) -> Result<(), Stop> {
    // A phi can cost an operand for each local on each edge. Where that is very many, do not wait long for it.
    let is_dense =
        (bodies.traces[1].locals.len() * bodies.cfg.len()) as u64 > DENSE_OPERANDS_PER_BYTE * bytes;
    let mut guess = |strategy, steps: u64| {
        let limit = bodies.budget.limit;
        bodies.budget.limit = limit.min(bodies.budget.spent + FREE_GUESSING_STEPS + steps);
        let guessed = checker.check(bodies, strategy);
        bodies.budget.limit = limit;
        guessed
    };
    let steps = GUESSING_STEPS_PER_BYTE * bytes;
    let steps_by_edges = if is_dense { steps / 4 } else { steps };
    let mut guessed = guess(Strategy::GuessQuickly, steps_by_edges);
    if let Err(CheckError::False | CheckError::PairedTwice) = guessed {
        guessed = guess(Strategy::GuessByEdges, steps_by_edges);
    }
    if let Err(CheckError::OutOfSteps) = guessed {
        guessed = guess(Strategy::GuessByWrites, steps);
    }
    if guessed.is_err() {
        return prove_by_search(bodies, checker);
    }
    if cfg!(debug_assertions) && bytes <= MOST_BYTES_PROVED_TWICE {
        let spent = bodies.budget.spent;
        let searched = prove_by_search(bodies, checker);
        assert!(!matches!(searched, Err(Stop::Failed(_))), "the search missed a proof that guessing found");
        bodies.budget.spent = spent;
    }
    Ok(())
}

#[cold]
fn prove_by_search(bodies: &mut Bodies<'_>, checker: &mut Checker) -> Result<(), Stop> {
    let mut search = Search::run(bodies)?;
    let mut checked = checker.check(bodies, Strategy::Found(&search));
    if let Err(CheckError::PairedTwice) = checked {
        search.match_evaluations(bodies)?;
        checked = checker.check(bodies, Strategy::Found(&search));
    }
    checked.map_err(|error| match error {
        CheckError::OutOfSteps => Stop::OutOfSteps,
        _ => Stop::Failed(ProofFailure::new([0, 0], "the proof that the search found does not check")),
    })
}
