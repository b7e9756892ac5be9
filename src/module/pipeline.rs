//! The stages of a run, in their order. Each works on all of its bodies in parallel.
//!
//! A body is proved once, on its final bytes, however many versions of the code the judge asks for.

use super::duplicates::Duplicates;
use super::judge::{Judge, Trial};
use super::new_body::{NewBody, Version, prove_for_engines};
use super::progress::Meter;
use super::read::{BodyId, Input};
use super::report::Download;
use super::write::Draft;
use crate::common::{Effort, Error, ErrorKind, pool};
use crate::function::Request;
use crate::search::{self, Applier, Choices, Found, Outline};
use rayon::prelude::*;
use std::ops::Range;
use std::sync::Arc;
use wasm_regcompact_regalloc::entity::Entity;

/// If more than one in this many of the bodies that seem changed match once they are conservative, the last release
/// had that version, and the changed bodies get it too.
const CONSERVATIVE_SHARE: usize = 10;

/// What a run is for.
#[derive(Clone, Copy, Default)]
pub(super) struct Task<'a> {
    /// Only this body is wanted, and with all of its maps.
    pub inspected: Option<BodyId>,
    /// What an earlier run on the same input decided for that body. Nothing is then searched or judged.
    pub decision: Option<&'a Decision>,
}

/// All that one body's new code owes to the other bodies.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Decision {
    pub(super) version: Version,
    choices: Option<Arc<Choices>>,
    follows_previous: bool,
    /// The work on the body before its proof.
    steps: u64,
}

/// The decision for each body of a file, or none if there was no search.
pub(crate) type Decisions = Arc<[Decision]>;

/// The result of a run, ready to be written.
#[derive(Default)]
pub(super) struct Proved {
    /// The bodies that the task wants.
    pub bodies: Vec<NewBody>,
    /// It has their bytes, unless one is inspected.
    pub draft: Draft,
    pub decisions: Decisions,
    pub download: Option<Download>,
}

pub(super) fn run<T>(
    input: &Input<'_>,
    task: Task<'_>,
    write: impl FnOnce(Proved) -> Result<T, Error>,
) -> Result<T, Error> {
    let stages = Stages::new(input, task);
    let mut judge = Judge::new(input, task.decision);
    let mut draft = if task.inspected.is_none() { Draft::new(input) } else { Draft::default() };
    while let Some(trial) = judge.next_trial() {
        // With no search the bytes are final, and need no memory of their own.
        let places = if input.schedule.is_none() { &mut draft } else { &mut Draft::default() };
        let mut bodies = stages.rewrite(stages.ids.clone().map(BodyId::new), trial, places)?;
        stages.find_predecessors(&mut bodies, trial)?;
        stages.search(&mut bodies, trial)?;
        judge.consider(trial, bodies);
    }
    let (bodies, download) = judge.into_winner();
    write(Proved { download, ..stages.prove(bodies, draft)? })
}

struct Stages<'a> {
    input: &'a Input<'a>,
    task: Task<'a>,
    meter: Meter<'a>,
    /// The bodies to rewrite.
    ids: Range<usize>,
    duplicates: Duplicates,
}

impl<'a> Stages<'a> {
    fn new(input: &'a Input<'a>, task: Task<'a>) -> Self {
        let schedule = input.schedule.as_ref().filter(|_| task.decision.is_none());
        let ids = match task.inspected {
            Some(id) if schedule.is_none() => id.index()..id.index() + 1,
            _ => 0..input.body_count(),
        };
        let code_bytes = ids.clone().map(|id| input.size(BodyId::new(id))).sum();
        let rounds =
            1 + schedule.map_or(0, |schedule| schedule.passes) + usize::from(task.inspected.is_none());
        // An observer or an inspection must see each body's own rewrite.
        let is_watched = task.inspected.is_some() || input.options.observer.is_some();
        let duplicates = if is_watched { Duplicates::default() } else { Duplicates::find(input) };
        Self { input, task, meter: Meter::new(input.options, code_bytes, rounds), ids, duplicates }
    }

    /// Only the first trial was foreseen, so only that counts as progress.
    fn advance(&self, trial: Trial, id: BodyId) {
        if trial.is_first {
            self.meter.advance(self.input.size(id));
        }
    }

    fn rewrite(
        &self,
        ids: impl Iterator<Item = BodyId>,
        trial: Trial,
        draft: &mut Draft,
    ) -> Result<Vec<NewBody>, Error> {
        let (input, options, rewrites) = (self.input, self.input.options, self.duplicates.share::<NewBody>());
        pool::largest_first(
            ids.zip(draft.places(input)),
            |&(id, _)| input.size(id),
            |compactor, (id, place)| {
                let (need, is_inspected) = (input.need(id), self.task.inspected == Some(id));
                let request = Request {
                    scan: options.linear_scan,
                    fast: options.effort == Effort::Fast || trial.version == Version::Conservative,
                    keeps_widths: trial.version == Version::Conservative,
                    keeps_allocation: trial.version == Version::Conservative,
                    maps: is_inspected || need.maps(),
                    pinned: need.pinned,
                    tracked: need.tracked,
                    observer: options.observer.as_deref(),
                };
                input.start_phase();
                let mut new = match rewrites.get(id) {
                    Some(shared) => shared.for_duplicate(input.body(id)),
                    None => NewBody::rewrite(compactor, input.body(id), request, trial.version)?,
                };
                new.maps.iter_mut().filter(|_| !is_inspected).for_each(|maps| need.trim(maps));
                // The report of a body that is skipped has an offset in the file.
                if !new.report.outcome.is_skipped() {
                    rewrites.offer(id, || new.clone());
                }
                new.move_to(place);
                self.advance(trial, id);
                Ok(new)
            },
        )
    }

    /// Gives each body the advice of its predecessor. The last release may have had another version of its code,
    /// so a body whose shape that release lacks is tried in the others.
    fn find_predecessors(&self, bodies: &mut [NewBody], trial: Trial) -> Result<(), Error> {
        let input = self.input;
        let Some(previous) = input.previous.as_ref().filter(|_| trial.follows_previous) else {
            return Ok(());
        };
        let outline = |new: &NewBody| Outline::read(new.bytes_or(input.body(new.id)), 0).unwrap_or_default();
        let mut outlines: Vec<_> = bodies.par_iter().map(outline).collect();
        for version in [Version::Conservative, Version::Shortened] {
            let changed =
                bodies.iter().map(|new| new.id).filter(|id| !previous.has_shape_of(&outlines[id.index()]));
            let others =
                self.rewrite(changed, Trial { version, is_first: false, ..trial }, &mut Draft::default())?;
            let others: Vec<_> = others.into_par_iter().map(|new| (outline(&new), new)).collect();
            let matches = others.iter().filter(|(outline, _)| previous.has_shape_of(outline)).count();
            let suits_all = version == Version::Conservative && matches * CONSERVATIVE_SHARE > others.len();
            for (outline, new) in
                others.into_iter().filter(|(outline, _)| suits_all || previous.has_shape_of(outline))
            {
                let rank = new.id.index();
                (outlines[rank], bodies[rank]) = (outline, new);
            }
        }
        input.start_phase();
        bodies
            .iter_mut()
            .zip(previous.advise(&outlines))
            .for_each(|(new, advice)| new.advice = advice.map(Box::new));
        input.finish_phase("previous");
        Ok(())
    }

    /// Finds choices for the bodies, or takes them from the task, and applies them.
    fn search(&self, bodies: &mut [NewBody], trial: Trial) -> Result<(), Error> {
        let input = self.input;
        let Some(schedule) = &trial.search else { return Ok(()) };
        input.start_phase();
        let (searched, kept): (Vec<_>, Vec<_>) = bodies.iter_mut().partition(|new| new.bytes.is_some());
        for new in kept {
            (0..schedule.passes).for_each(|_| self.advance(trial, new.id));
        }
        let found = match self.task.decision {
            Some(decision) => vec![Found::from(decision.choices.clone())],
            None => {
                let bodies: Vec<_> = searched.iter().map(|new| new.for_search(input.body(new.id))).collect();
                let progress = |rank: usize| self.advance(trial, searched[rank].id);
                pool::catch_panic(|| search::search(&bodies, schedule, &progress)).map_err(|reason| {
                    Error::new(ErrorKind::Unproved, format!("the search failed: {reason}"))
                })?
            }
        };
        let apply = |applier: &mut Applier, (new, found): (&mut NewBody, Found)| {
            new.apply(applier, input.body(new.id), found, input.options.observer.as_deref());
            Ok(())
        };
        pool::largest_first(searched.into_iter().zip(found), |(new, _)| input.size(new.id), apply).map(drop)
    }

    fn prove(&self, bodies: Vec<NewBody>, draft: Draft) -> Result<Proved, Error> {
        let (input, mut proved) = (self.input, Proved { bodies, draft, ..Proved::default() });
        if let Some(decision) = self.task.decision {
            let report = &mut proved.bodies[0].report;
            (report.steps, report.follows_previous) = (decision.steps, decision.follows_previous);
        } else if input.schedule.is_some() {
            let decision = |new: &mut NewBody| Decision {
                version: new.version,
                choices: new.choices.take(),
                follows_previous: new.report.follows_previous,
                steps: new.report.steps,
            };
            proved.decisions = proved.bodies.iter_mut().map(decision).collect();
        }
        proved.bodies.retain(|new| self.task.inspected.is_none_or(|id| id == new.id));
        let proofs = self.duplicates.share::<(Box<[u8]>, u64)>();
        let prove = |prover: &mut _, (new, place): (&mut NewBody, &mut [u8])| {
            input.start_phase();
            new.move_to(place);
            let old = input.body(new.id);
            // After a search, duplicates may have different bytes.
            let prove = |bytes: &[u8]| match proofs.get(old.id) {
                Some((proved, steps)) if **proved == *bytes => Ok(*steps),
                _ => prove_for_engines(prover, old, bytes)
                    .inspect(|&steps| proofs.offer(old.id, || (bytes.into(), steps))),
            };
            new.prove(prove, old, place, input.options.strict)?;
            input.finish_phase("prove");
            if self.task.inspected.is_none() {
                self.meter.advance(input.size(new.id));
            }
            Ok(())
        };
        let jobs = proved.bodies.iter_mut().zip(proved.draft.places(input));
        pool::largest_first(jobs, |(new, _)| input.size(new.id), prove)?;
        Ok(proved)
    }
}
