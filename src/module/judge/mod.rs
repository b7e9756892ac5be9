//! Chooses among versions of a file's code by the size of the download.
//!
//! An edit that saves a byte can break a long sequence that repeats thousands of times. Nearly always the rewritten
//! and searched code gains clearly, and a quick estimate of it is all that is needed. Otherwise these are measured:
//!
//! 1. that code;
//! 2. the same with the input's integer widths, its allocation where that costs nothing, and a cool search;
//! 3. at the best effort or if the code is small, each of those with the other's search, and the input's own code, searched;
//! 4. the input's own code with shorter LEBs;
//! 5. each of the first three, in which every group of like functions that it harms has the fourth.
//!
//! The smallest wins if it is surely below the input under every compressor. Failing that, the input stays as it is.
//! Where small code gets a longer search than by default, the first is the smaller result of the two searches.
//! Code that follows the last release is tried before all of these, and wins as soon as it is below the input.
//! A file is measured without its custom sections, so that names do not affect the code.

mod groups;
mod parse;
mod sizes;

use super::new_body::{NewBody, Version};
use super::pipeline::Decision;
use super::read::{HEADER_BYTES, Input, Part};
use super::report::Download;
use crate::common::Effort;
use crate::search::Schedule;
use sizes::{QuickSizes, Sizes};
use wasm_encoder::{Encode, SectionId};

/// A file that gzip makes smaller than this is one packet in any version, and gets the first.
const SMALLEST_JUDGED_BYTES: u64 = 1000;
/// Up to this much code, a search takes no time that anyone would notice.
const SMALL_CODE_BYTES: usize = 64 << 10;
/// Up to this much code, chance can make a longer search end above a shorter one, and another try costs little.
const CHANCY_CODE_BYTES: usize = 512 << 10;

/// A version of the code to make.
#[derive(Clone, Copy)]
pub(super) struct Trial {
    pub version: Version,
    pub search: Option<Schedule>,
    pub is_first: bool,
    pub follows_previous: bool,
}

struct Candidate {
    bodies: Vec<NewBody>,
    sizes: Sizes,
}

pub(super) struct Judge<'a> {
    input: &'a Input<'a>,
    has_choice: bool,
    /// Otherwise it stops as soon as a version from the second on leaves one that is below the input.
    tries_everything: bool,
    /// The first version after the search of the default effort, until the longer search has ended.
    of_default_effort: Option<Vec<NewBody>>,
    /// Those still to make, the next one last.
    trials: Vec<Trial>,
    /// The sizes of the input, and the compressed size of its code, once the first trial has not settled it.
    original: Option<(Sizes, u64)>,
    candidates: Vec<Candidate>,
    winner: Option<(Vec<NewBody>, Option<Download>)>,
    /// The work on each body in the first trial, which is what the report counts whichever wins.
    steps: Vec<u64>,
}

impl<'a> Judge<'a> {
    /// With an earlier `decision`, or without a search, the first trial is the only one.
    pub fn new(input: &'a Input<'a>, decision: Option<&Decision>) -> Self {
        let (code_bytes, own) = (input.layout.code_bytes(), input.schedule);
        let tries_everything = input.options.effort == Effort::Best || code_bytes <= SMALL_CODE_BYTES;
        let later =
            |version, search| Some(Trial { version, search, is_first: false, follows_previous: false });
        let follows_previous = input.previous.is_some() && decision.is_none();
        let version = decision.map_or(Version::Rewritten, |decision| decision.version);
        let first = Trial { version, search: own, is_first: true, follows_previous };
        let (has_choice, default) =
            (own.is_some() && decision.is_none(), Schedule::of_default_effort(code_bytes));
        let may_lose_to_default = has_choice
            && code_bytes <= CHANCY_CODE_BYTES
            && own.is_some_and(|own| own.passes > default.passes);
        let may_search_again = tries_everything || code_bytes <= CHANCY_CODE_BYTES;
        let trials = [
            may_lose_to_default.then_some(Trial { search: Some(default), is_first: false, ..first }),
            Some(first),
            later(Version::Rewritten, own).filter(|_| follows_previous),
            later(Version::Conservative, Some(Schedule::cool())),
            later(Version::Conservative, own).filter(|_| may_search_again),
            later(Version::Rewritten, Some(Schedule::cool())).filter(|_| may_search_again),
            later(Version::Shortened, own).filter(|_| may_search_again),
            later(Version::Shortened, None),
            later(Version::Original, None),
        ];
        Self {
            input,
            has_choice,
            of_default_effort: None,
            tries_everything,
            trials: trials.into_iter().flatten().rev().collect(),
            original: None,
            candidates: Vec::new(),
            winner: None,
            steps: Vec::new(),
        }
    }

    pub fn next_trial(&mut self) -> Option<Trial> {
        self.trials.pop().filter(|_| self.winner.is_none())
    }

    pub fn consider(&mut self, trial: Trial, bodies: Vec<NewBody>) {
        if trial.is_first {
            self.steps = bodies.iter().map(|new| new.report.steps).collect();
        }
        self.input.start_phase();
        match self.original {
            None if !trial.is_first => self.of_default_effort = Some(bodies),
            None if self.has_choice => {
                let bodies = self.no_worse_than_default(bodies);
                self.consider_first(bodies)
            }
            None => return self.winner = Some((bodies, None)),
            Some((original, _)) if trial.version == Version::Original => {
                self.choose(bodies, original, original)
            }
            Some((original, code)) if trial.search.is_some() => {
                self.add_candidate(bodies);
                if !self.tries_everything {
                    self.choose_smallest(original, code);
                }
            }
            Some((original, code)) => self.consider_last(bodies, original, code),
        }
        self.input.finish_phase("download");
    }

    pub fn into_winner(self) -> (Vec<NewBody>, Option<Download>) {
        let (mut bodies, download) = self.winner.expect("the last trial always wins");
        bodies.iter_mut().zip(self.steps).for_each(|(new, steps)| new.report.steps = steps);
        (bodies, download)
    }

    fn no_worse_than_default(&mut self, bodies: Vec<NewBody>) -> Vec<NewBody> {
        let Some(others) = self.of_default_effort.take() else { return bodies };
        let (own, other) = rayon::join(|| self.measure(Some(&bodies)), || self.measure(Some(&others)));
        if own.total() <= other.total() { bodies } else { others }
    }

    fn consider_first(&mut self, bodies: Vec<NewBody>) {
        let quick = |bodies, wanted| QuickSizes::of(&self.sections(bodies, wanted));
        let ((old, rest), new) = rayon::join(
            || (quick(None, Sections::Code), quick(None, Sections::Others)),
            || quick(Some(&bodies), Sections::Code),
        );
        if new.is_clearly_below(old, rest) {
            return self.winner =
                Some((bodies, Some(Download { before: old.with(rest), after: new.with(rest) })));
        }
        let (original, sizes) = rayon::join(|| self.measure(None), || self.measure(Some(&bodies)));
        let keeps_release = self.input.previous.is_some() && sizes.is_below(original, old.brotli);
        if keeps_release || original.gzip < SMALLEST_JUDGED_BYTES || bodies.is_empty() {
            return self.choose(bodies, original, sizes);
        }
        self.original = Some((original, old.brotli));
        self.candidates.push(Candidate { bodies, sizes });
    }

    fn add_candidate(&mut self, bodies: Vec<NewBody>) {
        self.candidates.push(Candidate { sizes: self.measure(Some(&bodies)), bodies });
    }

    /// `own` is the input's code with shorter LEBs.
    fn consider_last(&mut self, own: Vec<NewBody>, original: Sizes, code: u64) {
        for rank in 0..self.candidates.len() {
            let (searched, bytes) = (&self.candidates[rank].bodies, |new| self.bytes_of(new));
            let harmed = groups::harmed(own.iter().map(bytes), searched.iter().map(bytes));
            let pick = |((own, searched), is_harmed): ((&NewBody, _), _)| {
                if is_harmed { own } else { searched }.clone()
            };
            self.add_candidate(own.iter().zip(searched).zip(harmed).map(pick).collect());
        }
        if own.iter().any(|new| new.report.padding > 0) {
            self.add_candidate(own);
        }
        self.choose_smallest(original, code);
    }

    fn choose_smallest(&mut self, original: Sizes, code: u64) {
        let below = self.candidates.extract_if(.., |candidate| candidate.sizes.is_below(original, code));
        if let Some(Candidate { bodies, sizes }) = below.min_by_key(|candidate| candidate.sizes.total()) {
            self.choose(bodies, original, sizes);
        }
    }

    fn choose(&mut self, bodies: Vec<NewBody>, before: Sizes, after: Sizes) {
        self.winner = Some((bodies, Some(Download { before: before.into(), after: after.into() })));
    }

    fn measure(&self, bodies: Option<&[NewBody]>) -> Sizes {
        Sizes::of(&self.sections(bodies, Sections::All))
    }

    fn bytes_of<'b>(&'b self, new: &'b NewBody) -> &'b [u8] {
        new.bytes_or(self.input.body(new.id))
    }

    /// Standard sections of the file one after another, with new `bodies` or else the input's.
    fn sections(&self, bodies: Option<&[NewBody]>, wanted: Sections) -> Vec<u8> {
        let Input { wasm, layout, modules, .. } = self.input;
        let mut bytes = wasm[..HEADER_BYTES].to_vec();
        let mut modules = modules.iter().zip(&layout.modules);
        for part in layout.parts() {
            let (sections, ids) = match part {
                Part::Section(section) => (std::slice::from_ref(section), None),
                Part::Module if let Some((module, layout)) = modules.next() => {
                    (&layout.sections[..], Some(module.ids()))
                }
                _ => continue,
            };
            for section in sections.iter().filter(|section| section.custom.is_none()) {
                let ids = ids.clone().filter(|_| section.id == SectionId::Code as u8);
                match (wanted, ids.is_some(), bodies.zip(ids)) {
                    (Sections::Code, false, _) | (Sections::Others, true, _) => {}
                    (.., None) => bytes.extend_from_slice(&wasm[section.range()]),
                    (.., Some((bodies, ids))) => {
                        bytes.extend_from_slice(&wasm[section.start..section.contents.start]);
                        ids.len().encode(&mut bytes);
                        bodies[ids].iter().for_each(|new| self.bytes_of(new).encode(&mut bytes));
                    }
                }
            }
        }
        bytes
    }
}

#[derive(Clone, Copy)]
enum Sections {
    All,
    Code,
    Others,
}
