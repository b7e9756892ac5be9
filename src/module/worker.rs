//! Takes one body through its rewrite and its proof, and decides which version the output gets.

use super::declarations::Body;
use crate::common::pool::catch_panic;
use crate::common::{Error, ErrorKind, FunctionReport, Outcome, Statistics};
use crate::function::{self, Compactor, ENGINE_LOCAL_LIMIT, Maps, Refusal, Request, Rewrite};
use wasm_regcompact_prove::{Obligation, ProofFailure, Prover};

/// The largest body that engines accept.
const ENGINE_BODY_LIMIT: u64 = 7_654_321;
/// For a larger body the rewriter and the checker take turns with their memory, which halves the peak.
const HUGE_BODY_BYTES: usize = 128 << 10;

/// The buffers of one thread.
#[derive(Default)]
pub(super) struct Worker {
    compactor: Compactor,
    prover: Prover,
}

/// What became of a body.
pub(super) struct Finished {
    pub report: FunctionReport,
    /// `None` if the original stays.
    pub body: Option<Box<[u8]>>,
    /// Present if they were requested, and a rewrite was made and not discarded.
    pub maps: Option<Box<Maps>>,
}

impl Worker {
    /// Fails if the body is invalid, if no engine would load the result, or if `strict` and a rewrite
    /// was given up.
    pub fn compact(&mut self, body: Body<'_>, request: Request<'_>, strict: bool) -> Result<Finished, Error> {
        body.check_size()?;
        let is_huge = body.function.body.len() > HUGE_BODY_BYTES;
        request.observer.inspect(|observer| observer.start());
        let rewritten = self.guarded(|worker| {
            if is_huge {
                worker.prover = Prover::default();
            }
            worker.compactor.compact(body.function, request)
        });
        if is_huge {
            self.compactor = Compactor::default();
        }
        let finished = match rewritten {
            Ok(Ok(rewrite)) => self.prove_rewrite(body, rewrite),
            Ok(Err(refusal)) => refused(body, refusal)?,
            Err(reason) => kept(body, self.validate(body)?, unproved(body, failure_at_start(reason))),
        };
        request.observer.inspect(|observer| observer.finish("prove", None));
        check_acceptable(body, &finished.report, strict)?;
        Ok(finished)
    }

    /// Validates a body, however many locals it has.
    pub fn validate(&mut self, body: Body<'_>) -> Result<function::Figures, Error> {
        let verdict = self.guarded(|worker| worker.compactor.validate(body.function));
        match verdict.map_err(|reason| body.error(ErrorKind::Unproved, 0, reason))? {
            Ok(figures) | Err(Refusal::Unclassified { figures, .. } | Refusal::OverBudget { figures }) => {
                Ok(figures)
            }
            Err(Refusal::Invalid { offset, message }) => {
                Err(body.error(ErrorKind::Invalid, offset.0, message))
            }
            Err(Refusal::TooManyLocals { count }) => Err(too_many_locals(body, count.into())),
        }
    }

    /// Proves that `rewritten` behaves like the valid `body`, and returns the steps that it took.
    pub fn prove(&mut self, body: Body<'_>, rewritten: &[u8]) -> Result<u64, ProofFailure> {
        let function::Function { resources, imported_globals, index, type_index, body: original, .. } =
            body.function;
        let obligation = Obligation { resources, imported_globals, index, type_index, original, rewritten };
        self.guarded(|worker| worker.prover.prove(obligation)).map_err(failure_at_start)?
    }

    /// The lifetimes of a valid body's locals, or none if it cannot be analysed.
    pub fn lifetimes(&mut self, function: function::Function<'_>) -> Vec<function::LocalLifetime> {
        self.guarded(|worker| worker.compactor.lifetimes(function).unwrap_or_default()).unwrap_or_default()
    }

    fn prove_rewrite(&mut self, body: Body<'_>, rewrite: Rewrite) -> Finished {
        let changed = rewrite.body != body.function.body;
        let proof = if !changed {
            Ok(0)
        } else if rewrite.body.len() > body.function.body.len()
            || rewrite.after.locals > rewrite.before.locals
        {
            Err(failure_at_start("it is larger than the original".to_owned()))
        } else {
            self.prove(body, &rewrite.body)
        };
        let proof_steps = match proof {
            Ok(steps) => steps,
            Err(failure) => return kept(body, rewrite.before, unproved(body, failure)),
        };
        let outcome = if changed { Outcome::Rewritten } else { Outcome::Unchanged };
        let report = FunctionReport {
            after: statistics(&rewrite.body, rewrite.after),
            padding: rewrite.padding,
            lower_bound: rewrite.lower_bound,
            steps: rewrite.steps + proof_steps,
            coarse: rewrite.coarse,
            ..kept(body, rewrite.before, outcome).report
        };
        Finished { report, body: changed.then(|| rewrite.body.into()), maps: rewrite.maps.map(Box::new) }
    }

    /// A bug that one function provokes should not cost the whole module.
    fn guarded<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> Result<T, String> {
        catch_panic(|| work(self)).inspect_err(|_| *self = Self::default())
    }
}

fn refused(body: Body<'_>, refusal: Refusal) -> Result<Finished, Error> {
    match refusal {
        Refusal::Invalid { offset, message } => Err(body.error(ErrorKind::Invalid, offset.0, message)),
        Refusal::TooManyLocals { count } => Err(too_many_locals(body, count.into())),
        Refusal::OverBudget { figures } => Ok(kept(body, figures, Outcome::OverBudget)),
        Refusal::Unclassified { offset, operator, figures } => Ok(kept(
            body,
            figures,
            Outcome::Unclassified { operator, offset: body.offset + offset.0 as usize },
        )),
    }
}

fn statistics(body: &[u8], counts: function::Figures) -> Statistics {
    Statistics {
        bytes: body.len() as u64,
        locals: counts.locals.into(),
        accesses: counts.accesses.into(),
        one_byte_accesses: counts.short_accesses.into(),
    }
}

fn kept(body: Body<'_>, figures: function::Figures, outcome: Outcome) -> Finished {
    let original = statistics(body.function.body, figures);
    let report = FunctionReport {
        index: body.function.index,
        // Names are copied last, when the new bodies no longer take up memory.
        name: None,
        parameters: body.parameters(),
        before: original,
        after: original,
        padding: 0,
        lower_bound: figures.locals,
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
