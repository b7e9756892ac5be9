//! One body on its way through the stages: rewritten, given the search's choices, and proved.
//!
//! A stage that fails on a valid body, even by a panic, leaves the original in place and says why in the report.

use super::feature_test::loses_a_feature;
use super::read::{Body, BodyId};
use crate::common::index::{BodyOffset, SlotIndex};
use crate::common::observer::Observer;
use crate::common::pool::guarded;
use crate::common::{Error, ErrorKind, FunctionReport, Outcome, Statistics};
use crate::function::{Compactor, ENGINE_LOCAL_LIMIT, Function, LocalCounts, Maps, Refusal, Request};
use crate::search::{self, Advice, Applier, Choices, Found};
use std::sync::Arc;
use wasm_regcompact_prove::{ProofFailure, Prover};

/// The largest body that engines accept.
const ENGINE_BODY_LIMIT: u64 = 7_654_321;

/// Which code a body starts from. One that no engine would load is always rewritten.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Version {
    Rewritten,
    /// Rewritten, but with the input's integer widths, and its allocation where that costs nothing. Both depend on
    /// all the uses of a value, so changing them makes like stretches of code differ.
    Conservative,
    /// The input's own code and locals, with shorter LEBs.
    Shortened,
    Original,
}

#[derive(Clone)]
pub(super) struct NewBody {
    pub id: BodyId,
    pub version: Version,
    pub report: FunctionReport,
    /// `None` if the original stays. Until they are proved, they may still equal it.
    pub bytes: Option<Box<[u8]>>,
    /// The length of the new bytes, once they have moved to their place in the output.
    pub placed: Option<BodyOffset>,
    /// Present with `bytes`, if they were requested.
    pub maps: Option<Box<Maps>>,
    /// What the search has made of it.
    pub choices: Option<Arc<Choices>>,
    /// What its predecessor had, until the search has used that.
    pub advice: Option<Box<Advice>>,
    pinned: Box<[SlotIndex]>,
    is_debugged: bool,
}

impl NewBody {
    /// Fails if `old` is invalid.
    pub fn rewrite(
        compactor: &mut Compactor,
        old: Body<'_>,
        request: Request<'_>,
        version: Version,
    ) -> Result<Self, Error> {
        old.check_size()?;
        let rewritten = guarded(compactor, |compactor| {
            if let Version::Shortened | Version::Original = version {
                let shortened = compactor.shorten(old.function, request)?;
                if is_loadable(old, shortened.before) {
                    return Ok((shortened, version == Version::Original));
                }
            }
            Ok((compactor.compact(old.function, request)?, false))
        });
        let kept = |counts, outcome| Self::kept(old, version, statistics(old.function.body, counts), outcome);
        let rewrite = match rewritten {
            Ok(Ok((shortened, true))) => return Ok(kept(shortened.before, Outcome::Unchanged)),
            Ok(Ok((rewrite, false))) => rewrite,
            Ok(Err(refusal)) => {
                return outcome_of(old, refusal).map(|(counts, outcome)| kept(counts, outcome));
            }
            Err(panic) => return Ok(kept(validate(compactor, old)?, unproved(old, failure_at_start(panic)))),
        };
        let kept = kept(rewrite.before, Outcome::Unchanged);
        let report = FunctionReport {
            after: statistics(&rewrite.body, rewrite.after),
            padding: rewrite.padding,
            lower_bound: rewrite.lower_bound,
            steps: rewrite.steps,
            coarse: rewrite.coarse,
            ..kept.report
        };
        Ok(Self {
            report,
            bytes: Some(rewrite.body.into()),
            maps: rewrite.maps.map(Box::new),
            pinned: rewrite.pinned,
            is_debugged: !(request.pinned.is_empty() && request.tracked.is_empty()),
            ..kept
        })
    }

    /// The same rewrite for a duplicate of its body.
    pub fn for_duplicate(&self, old: Body<'_>) -> Self {
        let mut copy = self.clone();
        (copy.id, copy.report.index) = (old.id, old.function.index);
        copy
    }

    pub fn bytes_or<'a>(&'a self, old: Body<'a>) -> &'a [u8] {
        self.bytes.as_deref().unwrap_or(old.function.body)
    }

    pub fn for_search<'a>(&'a self, old: Body<'a>) -> search::Body<'a> {
        search::Body {
            function: Function { body: self.bytes_or(old), ..old.function },
            pinned: &self.pinned,
            is_debugged: self.is_debugged,
            advice: self.advice.as_deref(),
        }
    }

    pub fn apply(
        &mut self,
        applier: &mut Applier,
        old: Body<'_>,
        found: Found,
        observer: Option<&dyn Observer>,
    ) {
        let mut maps = self.maps.take();
        match guarded(applier, |applier| {
            applier.apply(self.for_search(old), &found, maps.as_deref_mut(), observer)
        }) {
            Ok(searched) => {
                (self.advice, self.report.follows_previous) = (None, found.follows_previous());
                (self.bytes, self.maps, self.choices) = (searched.or(self.bytes.take()), maps, found.choices);

                self.report.steps += found.steps;
            }
            Err(panic) => self.give_up(old, failure_at_start(panic)),
        }
    }

    /// Moves the new bytes to their place in the output, if they fit.
    pub fn move_to(&mut self, place: &mut [u8]) {
        if let Some(bytes) = self.bytes.take_if(|bytes| bytes.len() <= place.len()) {
            place[..bytes.len()].copy_from_slice(&bytes);
            self.placed = Some(BodyOffset(bytes.len() as u32));
        }
    }

    /// Proves the new bytes, or else drops them. Fails if no engine would load the result, or if `strict` and a
    /// rewrite was given up.
    pub fn prove(
        &mut self,
        prove: impl FnOnce(&[u8]) -> Result<u64, ProofFailure>,
        old: Body<'_>,
        place: &[u8],
        strict: bool,
    ) -> Result<(), Error> {
        let new = self.placed.map_or(self.bytes_or(old), |end| &place[..end.0 as usize]);
        let FunctionReport { before, after, .. } = &self.report;
        if new == old.function.body {
            (self.bytes, self.placed, self.maps) = (None, None, None);
        } else if old.may_test_features && loses_a_feature(old.function, new) {
            *self = Self::kept(old, self.version, *before, Outcome::Unchanged);
        } else if after.bytes > before.bytes || after.locals > before.locals {
            self.give_up(old, failure_at_start("it is larger than the original".to_owned()));
        } else {
            match prove(new) {
                Ok(steps) => {
                    (self.report.outcome, self.report.steps) = (Outcome::Rewritten, self.report.steps + steps)
                }
                Err(failure) => self.give_up(old, failure),
            }
        }
        check_acceptable(old, &self.report, strict)
    }

    fn give_up(&mut self, old: Body<'_>, failure: ProofFailure) {
        *self = Self::kept(old, self.version, self.report.before, unproved(old, failure));
    }

    fn kept(old: Body<'_>, version: Version, original: Statistics, outcome: Outcome) -> Self {
        let report = FunctionReport {
            index: old.function.index,
            // Names are copied last, when the new bodies no longer take up memory.
            name: None,
            parameters: old.parameters(),
            before: original,
            after: original,
            padding: 0,
            lower_bound: original.locals.try_into().unwrap_or(u32::MAX),
            steps: 0,
            coarse: false,
            follows_previous: false,
            outcome,
        };
        Self {
            id: old.id,
            version,
            report,
            bytes: None,
            placed: None,
            maps: None,
            choices: None,
            advice: None,
            pinned: Box::default(),
            is_debugged: false,
        }
    }
}

/// Returns the steps taken.
pub(super) fn prove_for_engines(prover: &mut Prover, old: Body<'_>, new: &[u8]) -> Result<u64, ProofFailure> {
    guarded(prover, |prover| prover.prove_for_engines(old.obligation(new)))
        .map_err(failure_at_start)
        .flatten()
}

/// Validates a body, however many locals it has.
pub(super) fn validate(compactor: &mut Compactor, body: Body<'_>) -> Result<LocalCounts, Error> {
    let verdict = guarded(compactor, |compactor| compactor.validate(body.function));
    let verdict = verdict.map_err(|panic| body.error(ErrorKind::Unproved, 0, panic))?;
    verdict.or_else(|refusal| Ok(outcome_of(body, refusal)?.0))
}

/// What becomes of a body that has no rewrite.
fn outcome_of(body: Body<'_>, refusal: Refusal) -> Result<(LocalCounts, Outcome), Error> {
    match refusal {
        Refusal::Invalid { offset, message } => Err(body.error(ErrorKind::Invalid, offset.0, message)),
        Refusal::TooManyLocals { count } => Err(too_many_locals(body, count.into())),
        Refusal::Unclassified { offset, operator, counts } => {
            Ok((counts, Outcome::Unclassified { operator, offset: body.offset + offset.0 as usize }))
        }
    }
}

fn is_loadable(body: Body<'_>, counts: LocalCounts) -> bool {
    counts.locals.saturating_add(body.parameters()) <= ENGINE_LOCAL_LIMIT
        && body.function.body.len() as u64 <= ENGINE_BODY_LIMIT
}

fn statistics(body: &[u8], counts: LocalCounts) -> Statistics {
    Statistics {
        bytes: body.len() as u64,
        locals: counts.locals.into(),
        accesses: counts.accesses.into(),
        one_byte_accesses: counts.short_accesses.into(),
    }
}

pub(super) fn failure_at_start(reason: String) -> ProofFailure {
    ProofFailure { original_offset: 0, rewritten_offset: 0, reason }
}

fn unproved(body: Body<'_>, failure: ProofFailure) -> Outcome {
    if failure.is_over_budget() {
        return Outcome::OverBudget;
    }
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
