//! Takes one body through its rewrite and its proof, and decides which version the output gets.

use super::declarations::Body;
use super::proposal::{Finished, Proposal, Version};
use crate::common::pool::catch_panic;
use crate::common::{Error, ErrorKind, FunctionReport, Outcome, Statistics};
use crate::function::{self, Compactor, ENGINE_LOCAL_LIMIT, Refusal, Request, Rewrite};
use crate::search::Follower;
use wasm_regcompact_prove::{Obligation, ProofFailure, Prover};

/// The largest body that engines accept.
const ENGINE_BODY_LIMIT: u64 = 7_654_321;
/// For a larger body the rewriter and the checker take turns with their memory, which halves the peak.
const HUGE_BODY_BYTES: usize = 128 << 10;

/// The buffers of one thread.
#[derive(Default)]
pub(super) struct Worker {
    compactor: Compactor,
    follower: Follower,
    prover: Prover,
}

impl Worker {
    /// Makes a new body, which is not proved yet. Fails if the old one is invalid.
    pub fn propose(
        &mut self,
        body: Body<'_>,
        request: Request<'_>,
        version: Version,
    ) -> Result<Proposal, Error> {
        body.check_size()?;
        let is_huge = body.function.body.len() > HUGE_BODY_BYTES;
        request.observer.inspect(|observer| observer.start());
        let mut version = version;
        let rewritten = self.guarded(|worker| {
            if is_huge {
                worker.prover = Prover::default();
            }
            if let Version::Shortened | Version::Original = version {
                let shortened = worker.compactor.shorten(body.function, request)?;
                if is_loadable(body, shortened.before) {
                    return Ok(shortened);
                }
                version = Version::Rewritten;
            }
            worker.compactor.compact(body.function, request)
        });
        if is_huge {
            self.compactor = Compactor::default();
        }
        let kept = match rewritten {
            Ok(Ok(shortened)) if version == Version::Original => {
                kept(body, shortened.before, Outcome::Unchanged)
            }
            Ok(Ok(rewrite)) => return Ok(proposal(body, rewrite)),
            Ok(Err(refusal)) => refused(body, refusal)?,
            Err(reason) => kept(body, self.validate(body)?, unproved(body, failure_at_start(reason))),
        };
        Ok(Proposal::new(kept, Box::default()))
    }

    /// Proves the proposal, or else keeps the original. Fails if no engine would load the result, or if
    /// `strict` and a rewrite was given up.
    pub fn finish(
        &mut self,
        body: Body<'_>,
        mut proposal: Proposal,
        strict: bool,
    ) -> Result<Finished, Error> {
        let proof = self.guarded(|worker| worker.prove_proposal(body, &mut proposal));
        let mut finished = proposal.unproved;
        let report = &mut finished.report;
        match proof.unwrap_or_else(|reason| Err(failure_at_start(reason))) {
            Ok(Some(steps)) => (report.outcome, report.steps) = (Outcome::Rewritten, report.steps + steps),
            Ok(None) => (finished.body, finished.maps) = (None, None),
            Err(failure) => finished = kept_with(body, report.before, unproved(body, failure)),
        }
        check_acceptable(body, &finished.report, strict)?;
        Ok(finished)
    }

    /// Validates a body, however many locals it has.
    pub fn validate(&mut self, body: Body<'_>) -> Result<function::LocalCounts, Error> {
        let verdict = self.guarded(|worker| worker.compactor.validate(body.function));
        match verdict.map_err(|reason| body.error(ErrorKind::Unproved, 0, reason))? {
            Ok(counts) | Err(Refusal::Unclassified { counts, .. } | Refusal::OverBudget { counts }) => {
                Ok(counts)
            }
            Err(Refusal::Invalid { offset, message }) => {
                Err(body.error(ErrorKind::Invalid, offset.0, message))
            }
            Err(Refusal::TooManyLocals { count }) => Err(too_many_locals(body, count.into())),
        }
    }

    /// Proves that `rewritten` behaves like the valid `body`, and returns the steps that it took.
    pub fn prove(&mut self, body: Body<'_>, rewritten: &[u8]) -> Result<u64, ProofFailure> {
        self.guarded(|worker| worker.prover.prove(obligation(body, rewritten))).map_err(failure_at_start)?
    }

    /// The lifetimes of a valid body's locals, or none if it cannot be analysed.
    pub fn lifetimes(&mut self, function: function::Function<'_>) -> Vec<function::LocalLifetime> {
        self.guarded(|worker| worker.compactor.lifetimes(function).unwrap_or_default()).unwrap_or_default()
    }

    /// Returns the steps that the proof took, or None if the body is as it was.
    fn prove_proposal(
        &mut self,
        body: Body<'_>,
        proposal: &mut Proposal,
    ) -> Result<Option<u64>, ProofFailure> {
        proposal.update_maps(body.function, &mut self.follower);
        let Some(new) = proposal.body().filter(|&new| new != body.function.body) else { return Ok(None) };
        let FunctionReport { before, after, .. } = &proposal.unproved.report;
        if after.bytes > before.bytes || after.locals > before.locals {
            return Err(failure_at_start("it is larger than the original".to_owned()));
        }
        self.prover.prove_for_engines(obligation(body, new)).map(Some)
    }

    /// A bug that one function provokes should not cost the whole module.
    fn guarded<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> Result<T, String> {
        catch_panic(|| work(self)).inspect_err(|_| *self = Self::default())
    }
}

fn obligation<'a>(body: Body<'a>, rewritten: &'a [u8]) -> Obligation<'a> {
    let function::Function { resources, imported_globals, index, type_index, body: original, .. } =
        body.function;
    Obligation { resources, imported_globals, index, type_index, original, rewritten }
}

fn is_loadable(body: Body<'_>, counts: function::LocalCounts) -> bool {
    counts.locals.saturating_add(body.parameters()) <= ENGINE_LOCAL_LIMIT
        && body.function.body.len() as u64 <= ENGINE_BODY_LIMIT
}

fn proposal(body: Body<'_>, rewrite: Rewrite) -> Proposal {
    let report = FunctionReport {
        after: statistics(&rewrite.body, rewrite.after),
        padding: rewrite.padding,
        lower_bound: rewrite.lower_bound,
        steps: rewrite.steps,
        coarse: rewrite.coarse,
        ..kept(body, rewrite.before, Outcome::Unchanged).report
    };
    Proposal::new(
        Finished { report, body: Some(rewrite.body.into()), maps: rewrite.maps.map(Box::new) },
        rewrite.pinned,
    )
}

fn refused(body: Body<'_>, refusal: Refusal) -> Result<Finished, Error> {
    match refusal {
        Refusal::Invalid { offset, message } => Err(body.error(ErrorKind::Invalid, offset.0, message)),
        Refusal::TooManyLocals { count } => Err(too_many_locals(body, count.into())),
        Refusal::OverBudget { counts } => Ok(kept(body, counts, Outcome::OverBudget)),
        Refusal::Unclassified { offset, operator, counts } => Ok(kept(
            body,
            counts,
            Outcome::Unclassified { operator, offset: body.offset + offset.0 as usize },
        )),
    }
}

fn statistics(body: &[u8], counts: function::LocalCounts) -> Statistics {
    Statistics {
        bytes: body.len() as u64,
        locals: counts.locals.into(),
        accesses: counts.accesses.into(),
        one_byte_accesses: counts.short_accesses.into(),
    }
}

fn kept(body: Body<'_>, counts: function::LocalCounts, outcome: Outcome) -> Finished {
    kept_with(body, statistics(body.function.body, counts), outcome)
}

fn kept_with(body: Body<'_>, original: Statistics, outcome: Outcome) -> Finished {
    let report = FunctionReport {
        index: body.function.index,
        // Names are copied last, when the new bodies no longer take up memory.
        name: None,
        parameters: body.parameters(),
        before: original,
        after: original,
        padding: 0,
        lower_bound: original.locals.try_into().unwrap_or(u32::MAX),
        steps: 0,
        coarse: false,
        outcome,
    };
    Finished { report, body: None, maps: None }
}

fn failure_at_start(reason: String) -> ProofFailure {
    ProofFailure { original_offset: 0, rewritten_offset: 0, reason }
}

fn unproved(body: Body<'_>, failure: ProofFailure) -> Outcome {
    Outcome::Unproved {
        offset: body.offset + failure.original_offset as usize,
        rewritten_offset: failure.rewritten_offset,
        reason: failure.reason.into(),
    }
}

fn too_many_locals(body: Body<'_>, count: u64) -> Error {
    let message =
        format!("it needs {count} locals with its parameters, and engines accept {ENGINE_LOCAL_LIMIT}");
    body.error(ErrorKind::TooManyLocals, 0, message)
}

fn check_acceptable(body: Body<'_>, report: &FunctionReport, strict: bool) -> Result<(), Error> {
    let locals = report.after.locals + u64::from(report.parameters);
    let unloadable = locals > ENGINE_LOCAL_LIMIT.into();
    let no_fallback = || {
        if unloadable {
            format!("; no engine accepts the original, with its {locals} locals")
        } else {
            String::new()
        }
    };
    match &report.outcome {
        Outcome::Unproved { offset, rewritten_offset, reason } if strict || unloadable => {
            let message = format!(
                "the rewrite is unproved at {rewritten_offset:#x} of its body: {reason}{}",
                no_fallback()
            );
            Err(body.error(ErrorKind::Unproved, 0, message).at(*offset))
        }
        Outcome::OverBudget if strict || unloadable => {
            Err(body.error(ErrorKind::OverBudget, 0, format!("{}{}", report.outcome, no_fallback())))
        }
        _ if unloadable => Err(too_many_locals(body, locals)),
        _ if report.after.bytes > ENGINE_BODY_LIMIT => {
            let message =
                format!("it needs {} bytes, and engines accept {ENGINE_BODY_LIMIT}", report.after.bytes);
            Err(body.error(ErrorKind::TooLarge, 0, message))
        }
        _ => Ok(()),
    }
}
