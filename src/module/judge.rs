//! Chooses among versions of the code by their size after compression.
//!
//! An edit that saves a byte can break a long sequence that repeats thousands of times. So these versions
//! are tried in turn, and the first that compresses to less than the input wins:
//!
//! 1. the rewritten code, searched, if a quick estimate shows a clear gain;
//! 2. if that was close, the smaller of it and the same with every integer width kept;
//! 3. at the best effort, the input's own code and allocation, with shorter LEBs, searched;
//! 4. the same without the search;
//! 5. the input as it is.
//!
//! Nearly every module stops at the first, for the cost of estimating it and the input.

use super::new_body::{NewBody, Version};
use super::pipeline::Decision;
use super::read::{BodyId, Input};
use super::report::Download;
use crate::common::Effort;
use crate::search::{Estimate, Precision};
use std::collections::VecDeque;
use std::ops::Range;
use wasm_encoder::Encode;
use wasm_regcompact_regalloc::entity::Entity;

/// A version of the code to make.
#[derive(Clone, Copy)]
pub(super) struct Trial {
    pub version: Version,
    pub is_searched: bool,
    pub is_first: bool,
}

pub(super) struct Judge<'a> {
    input: &'a Input<'a>,
    ids: Range<usize>,
    has_choice: bool,
    trials: VecDeque<Trial>,
    /// The estimate of the input, at the latest precision.
    original: Option<Estimate>,
    winner: Option<(Vec<NewBody>, Option<Estimate>)>,
    /// The work on each body in the first trial, which is what the report counts whichever wins.
    steps: Vec<u64>,
}

impl<'a> Judge<'a> {
    /// With an earlier `decision`, or without a search, the first trial is the only one.
    pub fn new(input: &'a Input<'a>, ids: Range<usize>, decision: Option<&Decision>) -> Self {
        let version = decision.map_or(Version::Rewritten, |decision| decision.version);
        Self {
            input,
            has_choice: input.schedule.is_some() && decision.is_none() && !ids.is_empty(),
            trials: [Trial { version, is_searched: true, is_first: true }].into(),
            original: None,
            winner: None,
            steps: Vec::new(),
            ids,
        }
    }

    pub fn next_trial(&mut self) -> Option<Trial> {
        self.trials.pop_front().filter(|trial| self.winner.is_none() || trial.version == Version::WidthsKept)
    }

    pub fn consider(&mut self, trial: Trial, bodies: Vec<NewBody>) {
        if trial.is_first {
            self.steps = bodies.iter().map(|new| new.report.steps).collect();
        }
        if !self.has_choice || trial.version == Version::Original {
            self.winner = Some((bodies, self.original));
            return;
        }
        if trial.is_first {
            let (original, new) = rayon::join(
                || self.estimate(None, Precision::Quick),
                || self.estimate(Some(&bodies), Precision::Quick),
            );
            if original.is_too_small_to_judge() || new.is_below(original) {
                (self.original, self.winner) = (Some(original), Some((bodies, Some(new))));
                return;
            }
            let trials = [
                // Whether a width can change depends on all uses of a value, so only some like code gets that edit.
                (Version::WidthsKept, true, new.is_near(original)),
                (Version::Shortened, true, self.input.options.effort == Effort::Best),
                (Version::Shortened, false, bodies.iter().any(|new| new.report.padding > 0)),
                (Version::Original, false, true),
            ];
            let wanted = trials.into_iter().filter(|&(.., is_wanted)| is_wanted);
            self.trials = wanted
                .map(|(version, is_searched, _)| Trial { version, is_searched, is_first: false })
                .collect();
            self.original = Some(self.estimate(None, Precision::Thorough));
            if !new.is_near(original) {
                return;
            }
        }
        let new = self.estimate(Some(&bodies), Precision::Thorough);
        let best = self.winner.as_ref().and_then(|winner| winner.1);
        if self.original.is_some_and(|original| new.is_below(original))
            && best.is_none_or(|best| new.total() < best.total())
        {
            self.winner = Some((bodies, Some(new)));
        }
    }

    pub fn into_winner(self) -> (Vec<NewBody>, Option<Download>) {
        let (mut bodies, after) = self.winner.expect("the last trial always wins");
        bodies.iter_mut().zip(self.steps).for_each(|(new, steps)| new.report.steps = steps);
        let size =
            |estimate: Estimate| super::CompressedSize { gzip: estimate.gzip, brotli: estimate.brotli };
        (
            bodies,
            self.original
                .zip(after)
                .map(|(before, after)| Download { before: size(before), after: size(after) }),
        )
    }

    /// The download of new bodies, or else of the input's.
    fn estimate(&self, bodies: Option<&[NewBody]>, precision: Precision) -> Estimate {
        self.input.start_phase();
        let original = self.input.module_of(BodyId::new(self.ids.start)).code_layout.bytes();
        let mut code = Vec::new();
        if let Some(bodies) = bodies {
            code.reserve(original.len());
            bodies.len().encode(&mut code);
            bodies.iter().for_each(|new| new.bytes_or(self.input.body(new.id)).encode(&mut code));
        }
        let estimate = Estimate::of(bodies.map_or(original, |_| &code), precision);
        self.input.finish_phase("download");
        estimate
    }
}
