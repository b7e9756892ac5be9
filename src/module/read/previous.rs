//! Picks, among the files of an earlier release, the one that the input is a new version of.
//!
//! Names carry hashes, so it goes by content. Choosing costs one pass over the input and a fixed number of samples
//! of each file. Only the chosen file's code is read.

use super::{Code, Layout};
use crate::common::Error;
use crate::search::hash::{MULTIPLIER, word};
use crate::search::{Outline, Previous};
use rayon::prelude::*;
use std::sync::Arc;

const SAMPLES_PER_FILE: usize = 2048;
/// The size of the set of the input's words, which keeps it sparse.
const BITS_PER_WORD: usize = 16;
const MOST_BITS: usize = 1 << 28;

/// `None` if there are no files.
pub fn read(wasm: &[u8], layout: &Layout<'_>, files: &[Arc<[u8]>]) -> Result<Option<Previous>, Error> {
    let layouts = files
        .iter()
        .enumerate()
        .map(|(rank, file)| Layout::read(file).map_err(|error| error.of_previous(rank)));
    let layouts = layouts.collect::<Result<Vec<_>, _>>()?;
    let rank = match files {
        [] => return Ok(None),
        [_] => 0,
        _ => {
            let words = Words::new(&standard_sections(wasm, layout));
            let likeness = |&rank: &usize| words.likeness(&standard_sections(&files[rank], &layouts[rank]));
            (0..files.len()).rev().max_by_key(likeness).unwrap_or(0)
        }
    };
    let outlines = outlines(&files[rank], &layouts[rank]).map_err(|error| error.of_previous(rank))?;
    Ok(Some(Previous::new(outlines)))
}

fn outlines(file: &[u8], layout: &Layout<'_>) -> Result<Vec<Outline>, Error> {
    let bodies: Vec<_> = Code::read_all(file, layout)?.into_iter().flat_map(|code| code.bodies).collect();
    let outlines: Vec<_> =
        bodies.into_par_iter().map(|body| Outline::read(&file[body.clone()], body.start)).collect();
    outlines.into_iter().map(|outline| outline.map_err(Error::invalid)).collect()
}

/// Custom sections are left out, as a release may or may not have its debug data.
fn standard_sections<'a>(file: &'a [u8], layout: &Layout<'_>) -> Vec<&'a [u8]> {
    let sections = layout.modules.iter().flat_map(|module| &module.sections);
    sections.filter(|section| section.custom.is_none()).map(|section| &file[section.range()]).collect()
}

/// The sequences of eight bytes in a file, as a hashed set.
struct Words {
    bits: Vec<u64>,
    count: usize,
}

impl Words {
    fn new(sections: &[&[u8]]) -> Self {
        let count = sections.iter().map(|section| section.len()).sum::<usize>();
        let bits = count.saturating_mul(BITS_PER_WORD).clamp(1 << 16, MOST_BITS).next_power_of_two();
        let mut words = Self { bits: vec![0; bits / 64], count };
        for bytes in sections.iter().flat_map(|section| section.windows(8)) {
            let bit = words.bit_of(bytes);
            words.bits[bit / 64] |= 1 << (bit % 64);
        }
        words
    }

    fn bit_of(&self, bytes: &[u8]) -> usize {
        (word(bytes, 0).wrapping_mul(MULTIPLIER) >> (64 - (self.bits.len() * 64).ilog2())) as usize
    }

    /// The share of the larger file that both have, in millionths.
    fn likeness(&self, sections: &[&[u8]]) -> u64 {
        let count = sections.iter().map(|section| section.len()).sum::<usize>();
        let stride = count / SAMPLES_PER_FILE + 1;
        let samples = sections.iter().flat_map(|section| {
            (0..section.len().saturating_sub(7)).step_by(stride).map(|at| &section[at..])
        });
        let shared = samples
            .map(|bytes| self.bit_of(bytes))
            .filter(|bit| self.bits[bit / 64] >> (bit % 64) & 1 != 0)
            .count();
        (shared * stride).min(self.count) as u64 * 1_000_000 / count.max(self.count).max(1) as u64
    }
}
