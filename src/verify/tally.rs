//! Counts the verdicts of calls, by call and by function.

use super::Report;
use super::lockstep::Lockstep;
use super::machine::{Call, Ending, Observation};
use super::report::Stop;
use std::collections::BTreeMap;

/// The best ending of each function's calls so far, by its indices. Better ones sort first.
type Endings = BTreeMap<[Option<u32>; 2], Ending>;

/// The calls that one part of a run made.
#[derive(Default)]
pub(super) struct Tally {
    endings: Endings,
    pub report: Report,
}

impl Tally {
    pub fn call<'a>(&mut self, lockstep: &mut Lockstep<'a>, call: Call<'a>) -> Result<Observation, Stop> {
        let functions = call.target.functions;
        let result = lockstep.call(call);
        // A call that shows a difference has given its verdict.
        let ending = match &result {
            Ok(observation) => observation.ending,
            Err(Stop::Differs(_)) => Ending::Failed,
            Err(Stop::Obstacle(_) | Stop::Crash(_)) => Ending::Undecided,
        };
        self.report.calls += usize::from(ending.is_verdict());
        self.report.undecided_calls += usize::from(ending == Ending::Undecided);
        self.note(functions, ending);
        result
    }

    fn note(&mut self, functions: [Option<u32>; 2], ending: Ending) {
        let best = self.endings.entry(functions).or_insert(ending);
        *best = ending.min(*best);
    }

    pub fn absorb(&mut self, later: Tally) {
        later.endings.into_iter().for_each(|(functions, ending)| self.note(functions, ending));
        self.report.absorb(later.report);
    }

    pub fn into_report(self) -> Report {
        let count = |ending| self.endings.values().filter(|&&best| best == ending).count();
        Report {
            functions_run: self.endings.len() - count(Ending::NotCalled),
            no_verdict: count(Ending::Undecided),
            returned: count(Ending::Returned),
            uncallable: count(Ending::NotCalled),
            ..self.report
        }
    }
}
