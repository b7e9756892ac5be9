//! Chooses the code of one core module by its size after compression.
//!
//! An edit that saves a byte can break a long sequence that repeats thousands of times. So these versions
//! are tried in turn, and the first that compresses to less than the input is taken:
//!
//! 1. the rewritten code, searched;
//! 2. the input's own code and allocation, with shorter LEBs, searched;
//! 3. the same without the search;
//! 4. the input as it is.
//!
//! Nearly every module stops at the first, for the cost of estimating it and the input.

use super::input::Input;
use super::progress::Meter;
use super::proposal::{Proposal, Version};
use crate::common::{Error, ErrorKind, pool};
use crate::search::{self, Care, Download, Schedule};
use wasm_encoder::Encode;

/// The unproved bodies of a module.
pub(super) struct Searched {
    pub version: Version,
    pub proposals: Vec<Proposal>,
}

/// How many times [`choose`] reports progress through the module's code.
pub(super) fn rounds(schedule: &Schedule) -> usize {
    1 + schedule.passes
}

pub(super) fn choose(
    input: &Input<'_>,
    module: usize,
    schedule: &Schedule,
    meter: &Meter<'_>,
) -> Result<Searched, Error> {
    let make = |version, schedule, meter| make(input, module, version, schedule, meter);
    let rewritten = make(Version::Rewritten, Some(schedule), meter)?;
    let mut judge = Judge { input, module, of_input: [None; 2] };
    if judge.accepts(&rewritten) {
        return Ok(rewritten);
    }
    drop(rewritten);
    let silent = Meter::silent();
    for schedule in [Some(schedule), None] {
        let shortened = make(Version::Shortened, schedule, &silent)?;
        if judge.accepts(&shortened) {
            return Ok(shortened);
        }
    }
    make(Version::Original, None, &silent)
}

fn make(
    input: &Input<'_>,
    module: usize,
    version: Version,
    schedule: Option<&Schedule>,
    meter: &Meter<'_>,
) -> Result<Searched, Error> {
    let sizes: Vec<_> = input.modules[module].code.bodies.iter().map(|body| body.len()).enumerate().collect();
    let mut proposals = pool::largest_first(
        &sizes,
        |&(_, size)| size,
        |worker, &(position, size)| {
            input.propose(worker, module, position, version, false).inspect(|_| meter.advance(size))
        },
    )?;
    let Some(schedule) = schedule else { return Ok(Searched { version, proposals }) };

    let observer = input.options.observer.as_deref();
    observer.inspect(|observer| observer.start());
    let mut subjects = Vec::with_capacity(proposals.len());
    for ((position, size), proposal) in sizes.into_iter().zip(&mut proposals) {
        match proposal.subject(input.body(module, position).function) {
            Some(subject) => subjects.push(subject),
            None => meter.advance(size * schedule.passes),
        }
    }
    pool::catch_panic(|| search::search(&mut subjects, schedule, &|bytes| meter.advance(bytes)))
        .map_err(|reason| Error::new(ErrorKind::Unproved, format!("the search failed: {reason}")))?;
    observer.inspect(|observer| observer.finish("search", None));
    Ok(Searched { version, proposals })
}

/// Compares versions of a module's code with the input.
struct Judge<'a> {
    input: &'a Input<'a>,
    module: usize,
    /// The quick estimate and the thorough one, once they are known.
    of_input: [Option<Download>; 2],
}

impl Judge<'_> {
    fn accepts(&mut self, searched: &Searched) -> bool {
        let observer = self.input.options.observer.as_deref();
        observer.inspect(|observer| observer.start());
        let original = self.input.modules[self.module].code_layout.bytes();
        let mut code = Vec::with_capacity(original.len());
        searched.proposals.len().encode(&mut code);
        for (position, proposal) in searched.proposals.iter().enumerate() {
            proposal.body().unwrap_or(self.input.body(self.module, position).function.body).encode(&mut code);
        }
        let is_accepted =
            [Care::Quick, Care::Thorough].into_iter().zip(&mut self.of_input).any(|(care, known)| {
                let of_input = || *known.get_or_insert_with(|| Download::of(original, care));
                let (before, after) = rayon::join(of_input, || Download::of(&code, care));
                before.is_too_small_to_judge() || after.is_below(before)
            });
        observer.inspect(|observer| observer.finish("download", None));
        is_accepted
    }
}
