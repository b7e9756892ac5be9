//! Chooses the code of one core module by its size after compression.
//!
//! An edit that saves a byte can break a long sequence that repeats thousands of times. So these versions
//! are tried in turn, and the first that compresses to less than the input is taken:
//!
//! 1. the rewritten code, searched, if a quick estimate shows a clear gain;
//! 2. if that was close, the smaller of it and the same with every integer width kept;
//! 3. at the best effort, the input's own code and allocation, with shorter LEBs, searched;
//! 4. the same without the search;
//! 5. the input as it is.
//!
//! Nearly every module stops at the first, for the cost of estimating it and the input.

use super::input::Input;
use super::progress::Meter;
use super::proposal::{Proposal, Version};
use crate::common::{self, Effort, Error, ErrorKind, pool};
use crate::search::{self, Care, Download, Schedule};
use std::borrow::Cow;
use std::cell::OnceCell;
use wasm_encoder::Encode;

/// The unproved bodies of a module.
pub(super) struct Searched {
    pub version: Version,
    pub proposals: Vec<Proposal>,
    pub download: common::Download,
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
    let rewritten = make(input, module, Version::Rewritten, Some(schedule), meter)?;
    let of = |searched: Option<&Searched>, care| estimate(input, module, searched, care);
    let (original, download) = rayon::join(|| of(None, Care::Quick), || of(Some(&rewritten), Care::Quick));
    if original.is_too_small_to_judge() || download.is_below(original) {
        return Ok(Searched { download: sizes(original, download), ..rewritten });
    }

    // The report counts the work on the first version, whichever is taken.
    let spent: Vec<_> = rewritten.proposals.iter().map(|proposal| proposal.unproved.report.steps).collect();
    let make = |version, schedule| {
        let mut searched = make(input, module, version, schedule, &Meter::silent())?;
        for (proposal, steps) in searched.proposals.iter_mut().zip(&spent) {
            proposal.unproved.report.steps += steps;
        }
        Ok(searched)
    };
    let thorough_original = OnceCell::new();
    let gain = |searched: Searched| {
        let original = *thorough_original.get_or_init(|| of(None, Care::Thorough));
        let download = of(Some(&searched), Care::Thorough);
        download
            .is_below(original)
            .then_some((download.total(), Searched { download: sizes(original, download), ..searched }))
    };
    let is_padded = rewritten.proposals.iter().any(|proposal| proposal.unproved.report.padding > 0);
    if download.is_near(original) {
        // Whether a width can change depends on all uses of a value, so only some like code gets that edit.
        let rewrites = [gain(rewritten), gain(make(Version::WidthsKept, Some(schedule))?)];
        if let Some((_, smallest)) = rewrites.into_iter().flatten().min_by_key(|&(bytes, _)| bytes) {
            return Ok(smallest);
        }
    }
    let is_best = input.options.effort == Effort::Best;
    for (schedule, is_tried) in [(Some(schedule), is_best), (None, is_padded)] {
        if is_tried && let Some((_, shortened)) = gain(make(Version::Shortened, schedule)?) {
            return Ok(shortened);
        }
    }
    Ok(Searched { download: sizes(original, original), ..make(Version::Original, None)? })
}

fn sizes(before: Download, after: Download) -> common::Download {
    common::Download { before: before.size(), after: after.size() }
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
    let Some(schedule) = schedule else {
        return Ok(Searched { version, proposals, download: Default::default() });
    };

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
    Ok(Searched { version, proposals, download: Default::default() })
}

/// The download of a version of the module's code, or else of the input's.
fn estimate(input: &Input<'_>, module: usize, searched: Option<&Searched>, care: Care) -> Download {
    let observer = input.options.observer.as_deref();
    observer.inspect(|observer| observer.start());
    let mut code = Cow::Borrowed(input.modules[module].code_layout.bytes());
    if let Some(Searched { proposals, .. }) = searched {
        let mut new = Vec::with_capacity(code.len());
        proposals.len().encode(&mut new);
        for (position, proposal) in proposals.iter().enumerate() {
            proposal.body().unwrap_or(input.body(module, position).function.body).encode(&mut new);
        }
        code = Cow::Owned(new);
    }
    let download = Download::of(&code, care);
    observer.inspect(|observer| observer.finish("download", None));
    download
}
