//! Estimates what gzip and brotli make of some code, to choose between versions of it.
//!
//! It parses the bytes into literals and copies much as those do, and prices the symbols by their entropy.
//! The sizes are some percent off, but the error is much the same for two versions of one module. It costs
//! a few table reads for each byte outside long copies.

use crate::search::hash::{log2, low_bytes, mix, word};

/// Below this size the estimates are too rough to judge by, and little is at stake.
const SMALLEST_JUDGED_BYTES: u64 = 4 << 10;

#[derive(Clone, Copy)]
pub(crate) enum Precision {
    /// A greedy parse, in less than half the time.
    Quick,
    Thorough,
}

/// The estimated bytes of some code after compression.
#[derive(Clone, Copy)]
pub(crate) struct Estimate {
    pub gzip: u64,
    pub brotli: u64,
    precision: Precision,
}

impl Estimate {
    pub fn of(code: &[u8], precision: Precision) -> Self {
        let (gzip, brotli) = rayon::join(
            || compressed_bytes(code, &GZIP, precision),
            || compressed_bytes(code, &BROTLI, precision),
        );
        Self { gzip, brotli, precision }
    }

    pub fn total(self) -> u64 {
        self.gzip + self.brotli
    }

    pub fn is_too_small_to_judge(self) -> bool {
        self.brotli < SMALLEST_JUDGED_BYTES
    }

    /// Whether neither size is more than a hundredth above that of `other`.
    pub fn is_near(self, other: Self) -> bool {
        self.gzip * 100 <= other.gzip * 101 && self.brotli * 100 <= other.brotli * 101
    }

    /// Whether both sizes are below those of `other` by more than the estimates are likely to err.
    pub fn is_below(self, other: Self) -> bool {
        let error_per_mille = match self.precision {
            Precision::Quick => 15,
            Precision::Thorough => 4,
        };
        let is_below =
            |ours: u64, theirs: u64| ours + theirs * error_per_mille / 1000 + theirs.isqrt() <= theirs;
        is_below(self.gzip, other.gzip) && is_below(self.brotli, other.brotli)
    }
}

/// What a compressor can do.
struct Format {
    window: usize,
    longest_copy: usize,
    /// A copy from the last distance is cheap, and literals are coded by the byte before them.
    has_contexts: bool,
}

const GZIP: Format = Format { window: 32 << 10, longest_copy: 258, has_contexts: false };
const BROTLI: Format = Format { window: 16 << 20, longest_copy: 1 << 24, has_contexts: true };

/// About what a literal and the code for a copy cost, in bits. They only steer the parse.
const LITERAL_BITS: i64 = 5;
const COPY_BITS: i64 = 10;
/// What it costs to describe the code of a symbol. Without it, contexts would seem to compress noise.
const BITS_PER_CODE: u64 = 4;
/// The last bytes of the code are not counted, so that hashing can read ahead.
const TAIL: usize = 32;

#[derive(Clone, Copy, Default)]
struct Match {
    length: usize,
    distance: usize,
    saving: i64,
}

/// Finds copies by the latest place of the sequences of `LENGTHS` different lengths.
struct Parser<'a, const LENGTHS: usize> {
    format: &'a Format,
    code: &'a [u8],
    lengths: [usize; LENGTHS],
    latest: Vec<u32>,
    last_distance: usize,
}

/// The symbols of a parse.
struct Symbols {
    literals: Vec<[u32; 256]>,
    /// By the number of literals before the copy.
    lengths: [[u32; 64]; 4],
    distances: [u32; 64],
    extra_bits: u64,
}

fn compressed_bytes(code: &[u8], format: &Format, precision: Precision) -> u64 {
    match precision {
        Precision::Quick if !format.has_contexts => parse(code, format, [5], false),
        Precision::Quick => parse(code, format, [5, 12], false),
        Precision::Thorough => parse(code, format, [4, 6, 10, 24], true),
    }
}

#[inline(always)]
fn parse<const LENGTHS: usize>(
    code: &[u8],
    format: &Format,
    lengths: [usize; LENGTHS],
    is_thorough: bool,
) -> u64 {
    let end = code.len().saturating_sub(TAIL);
    let places = if is_thorough { 4 * end.min(format.window) } else { (end / 2).min(format.window) };
    let latest = vec![0; places.next_power_of_two().clamp(2, 1 << 22)];
    let mut parser = Parser { format, code, lengths, latest, last_distance: 0 };
    let mut symbols =
        Symbols { literals: vec![[0; 256]; 256], lengths: [[0; 64]; 4], distances: [0; 64], extra_bits: 0 };
    let (mut at, mut literals_in_a_row, mut ahead) = (0, 0, None);
    while at < end {
        let found = ahead.take().unwrap_or_else(|| parser.best_match(at));
        ahead = (is_thorough && at + 1 < end).then(|| parser.best_match(at + 1));
        if found.saving <= 0 || ahead.is_some_and(|next| next.saving > found.saving) {
            let context = if format.has_contexts && at > 0 { code[at - 1] } else { 0 };
            symbols.literals[usize::from(context)][usize::from(code[at])] += 1;
            (at, literals_in_a_row) = (at + 1, literals_in_a_row + 1);
            continue;
        }
        let distance = if parser.repeats(found.distance) { 0 } else { found.distance };
        symbols.count_copy(literals_in_a_row, found.length, distance);
        for inside in (at + 2..at + found.length).step_by(if is_thorough { 1 } else { 3 }) {
            parser.remember(inside);
        }
        (at, literals_in_a_row, parser.last_distance, ahead) = (at + found.length, 0, found.distance, None);
    }
    symbols.bits() / 8
}

impl Symbols {
    #[inline]
    fn count_copy(&mut self, literals_before: usize, length: usize, distance: usize) {
        for (counts, value) in
            [(&mut self.lengths[literals_before.min(3)], length - 2), (&mut self.distances, distance)]
        {
            // The two highest bits make the symbol, and the others are stored as they are.
            let extra = (value | 2).ilog2() - 1;
            counts[2 * extra as usize + (value >> extra)] += 1;
            self.extra_bits += u64::from(extra);
        }
        // For the number of literals.
        self.extra_bits += 2;
    }

    fn bits(&self) -> u64 {
        let entropy = |counts: &[u32]| {
            let total = log2(counts.iter().sum::<u32>().max(1));
            let bits = |&count: &u32| u64::from(count) * (total - log2(count.max(1))).max(0) as u64;
            let symbols = counts.iter().filter(|&&count| count > 0).count() as u64;
            counts.iter().map(bits).sum::<u64>() / 256 + symbols * BITS_PER_CODE
        };
        let tables = self
            .literals
            .iter()
            .map(|counts| &counts[..])
            .chain(self.lengths.iter().map(|counts| &counts[..]));
        self.extra_bits + tables.chain([&self.distances[..]]).map(entropy).sum::<u64>()
    }
}

impl<const LENGTHS: usize> Parser<'_, LENGTHS> {
    #[inline(always)]
    fn repeats(&self, distance: usize) -> bool {
        self.format.has_contexts && distance == self.last_distance
    }

    /// Notes the sequences that start at `at`, and returns how far back each was seen last.
    #[inline(always)]
    fn remember(&mut self, at: usize) -> [usize; LENGTHS] {
        let (bytes, shift) = (&self.code[at..at + TAIL], 64 - self.latest.len().ilog2());
        let mut distances = [0; LENGTHS];
        for (distance, length) in distances.iter_mut().zip(self.lengths) {
            let mut hash = 0;
            for start in (0..length.div_ceil(8)).map(|rank| 8 * rank) {
                hash = mix(hash, word(bytes, start) & low_bytes(length - start));
            }
            *distance = at
                .wrapping_sub(
                    std::mem::replace(&mut self.latest[(hash >> shift) as usize], at as u32) as usize
                );
        }
        distances
    }

    #[inline(always)]
    fn best_match(&mut self, at: usize) -> Match {
        let longest = self.format.longest_copy.min(self.code.len() - TAIL - at);
        let mut best = Match::default();
        let distances = self.remember(at);
        for rank in 0..=LENGTHS {
            let distance = distances.get(rank).map_or(self.last_distance, |&distance| distance);
            if distance == 0 || distance > self.format.window || distance == best.distance {
                continue;
            }
            let (mut length, mut difference) = (0, 0);
            while difference == 0 && length < longest {
                difference = word(self.code, at + length) ^ word(self.code, at + length - distance);
                length += difference.trailing_zeros() as usize / 8;
            }
            let distance_bits = if self.repeats(distance) { 0 } else { distance.ilog2().into() };
            let saving = length.min(longest) as i64 * LITERAL_BITS - COPY_BITS - distance_bits;
            if saving > best.saving {
                best = Match { length: length.min(longest), distance, saving };
            }
        }
        best
    }
}
