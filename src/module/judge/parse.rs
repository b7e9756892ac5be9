//! Parses bytes into literals and copies, much as brotli, zstd and gzip do, and prices the result.
//!
//! ```text
//! 20 00 28 02 08  20 01 28 02 08    ─►    7 literals, then a copy of 3 bytes from 5 back
//! ```
//!
//! The sizes are some percent off, but by much the same for two versions of one file. All arithmetic is in
//! integers. It costs a few table reads for each byte outside long copies.

use crate::search::hash::{filled, log2, low_bytes, mix, word};

/// A compressor to imitate. One with `LENGTHS` lengths has that many candidates for each copy.
pub struct Compressor<const LENGTHS: usize> {
    /// It remembers where the sequences of each of these lengths were last seen.
    lengths: [usize; LENGTHS],
    window: usize,
    longest_copy: usize,
    /// It remembers every position, and puts a copy off if the next byte starts a better one.
    is_lazy: bool,
    /// A copy from the last distance is cheap.
    repeats_distances: bool,
    /// Literals are coded by the byte before them.
    has_contexts: bool,
}

/// Brotli at its best.
pub const BROTLI: Compressor<4> = Compressor {
    lengths: [4, 6, 10, 24],
    window: 16 << 20,
    longest_copy: 1 << 24,
    is_lazy: true,
    repeats_distances: true,
    has_contexts: true,
};
/// The same in less than half the time, and less exactly.
pub const QUICK_BROTLI: Compressor<2> = BROTLI.greedy([5, 12]);
/// Brotli 4 and 5 and zstd 3, with which servers compress each response.
pub const ON_THE_FLY: Compressor<2> =
    Compressor { window: 2 << 20, has_contexts: false, ..BROTLI.greedy([5, 8]) };
pub const QUICK_GZIP: Compressor<1> =
    Compressor { window: 32 << 10, longest_copy: 258, repeats_distances: false, ..ON_THE_FLY.greedy([5]) };

/// About what a literal and the code for a copy cost, in bits, before the real codes are known.
const LITERAL_BITS: usize = 5;
const COPY_BITS: usize = 10;
/// What it costs to describe the code of a symbol. Without it, contexts would seem to compress noise.
const BITS_PER_CODE: u64 = 4;
/// The last bytes are left out, so that hashing can read ahead.
const TAIL: usize = 32;

#[derive(Clone, Copy)]
pub enum Token {
    Literal,
    Copy(Match),
}

#[derive(Clone, Copy, Default)]
pub struct Match {
    pub length: usize,
    pub distance: usize,
    /// Its distance is that of the last copy, and costs nothing.
    repeats: bool,
}

impl Token {
    #[inline(always)]
    pub fn rough_bits(self) -> usize {
        match self {
            Self::Literal => LITERAL_BITS,
            Self::Copy(copy) => COPY_BITS + if copy.repeats { 0 } else { copy.distance.ilog2() as usize },
        }
    }
}

impl<const LENGTHS: usize> Compressor<LENGTHS> {
    const fn greedy<const OTHER: usize>(self, lengths: [usize; OTHER]) -> Compressor<OTHER> {
        let Self { window, longest_copy, repeats_distances, has_contexts, .. } = self;
        Compressor { lengths, window, longest_copy, is_lazy: false, repeats_distances, has_contexts }
    }

    /// The estimated size of `bytes` after compression.
    #[inline(always)]
    pub fn size(&self, bytes: &[u8]) -> u64 {
        let mut literals = vec![[0; 256]; if self.has_contexts { 256 } else { 1 }];
        // The lengths are counted by the number of literals before the copy.
        let (mut lengths, mut distances) = ([[0; 64]; 4], [0; 64]);
        let (mut literals_in_a_row, mut extra_bits) = (0, 0);
        self.parse(bytes, |at, token| match token {
            Token::Literal => {
                let context = if self.has_contexts && at > 0 { bytes[at - 1] } else { 0 };
                literals[usize::from(context)][usize::from(bytes[at])] += 1;
                literals_in_a_row += 1;
            }
            Token::Copy(Match { length, distance, repeats }) => {
                let lengths = &mut lengths[std::mem::take(&mut literals_in_a_row).min(3)];
                for (counts, value) in
                    [(lengths, length - 2), (&mut distances, if repeats { 0 } else { distance })]
                {
                    // The two highest bits make the symbol, and the others are stored as they are.
                    let extra = (value | 2).ilog2() - 1;
                    counts[2 * extra as usize + (value >> extra)] += 1;
                    extra_bits += u64::from(extra);
                }
                // For the number of literals.
                extra_bits += 2;
            }
        });
        let copies = lengths.iter().chain([&distances]).map(|counts| entropy(counts));
        let bits = literals.iter().map(|counts| entropy(counts)).chain(copies).sum::<u64>() + extra_bits;
        bits / 8 + bytes.len().min(TAIL) as u64
    }

    /// Calls `visit` with each token and its offset.
    #[inline(always)]
    pub fn parse(&self, bytes: &[u8], mut visit: impl FnMut(usize, Token)) {
        let end = bytes.len().saturating_sub(TAIL);
        let places = if self.is_lazy { 4 * end.min(self.window) } else { (end / 2).min(self.window) };
        let latest = filled(places.next_power_of_two().clamp(1 << 12, 1 << 22), 0);
        let mut finder = MatchFinder { compressor: self, bytes, latest, last_distance: 0 };
        let (mut at, mut ahead) = (0, None);
        while at < end {
            let (saving, copy) = ahead.take().unwrap_or_else(|| finder.best_match(at));
            ahead = (self.is_lazy && at + 1 < end).then(|| finder.best_match(at + 1));
            if saving == 0 || ahead.is_some_and(|(next, _)| next > saving) {
                visit(at, Token::Literal);
                at += 1;
                continue;
            }
            visit(at, Token::Copy(copy));
            for inside in (at + 2..at + copy.length).step_by(if self.is_lazy { 1 } else { 3 }) {
                finder.remember(inside);
            }
            (at, finder.last_distance, ahead) = (at + copy.length, copy.distance, None);
        }
    }
}

/// The bits that symbols with these counts take, and their codes.
fn entropy(counts: &[u32]) -> u64 {
    let total = counts.iter().sum::<u32>();
    if total == 0 {
        return 0;
    }
    let bits =
        |&count: &u32| u64::from(count) * (log2(total) - log2(count)).max(0) as u64 + 256 * BITS_PER_CODE;
    counts.iter().filter(|&&count| count > 0).map(bits).sum::<u64>() / 256
}

struct MatchFinder<'a, const LENGTHS: usize> {
    compressor: &'a Compressor<LENGTHS>,
    bytes: &'a [u8],
    /// By the hash of a sequence, where it was last seen.
    latest: Vec<u32>,
    last_distance: usize,
}

impl<const LENGTHS: usize> MatchFinder<'_, LENGTHS> {
    /// Notes the sequences that start at `at`, and returns how far back each was seen last.
    #[inline(always)]
    fn remember(&mut self, at: usize) -> [usize; LENGTHS] {
        let (bytes, shift) = (&self.bytes[at..at + TAIL], 64 - self.latest.len().ilog2());
        let mut distances = [0; LENGTHS];
        for (distance, length) in distances.iter_mut().zip(self.compressor.lengths) {
            let mut hash = 0;
            for start in (0..length.div_ceil(8)).map(|rank| 8 * rank) {
                hash = mix(hash, word(bytes, start) & low_bytes(length - start));
            }
            let latest = std::mem::replace(&mut self.latest[(hash >> shift) as usize], at as u32);
            *distance = at.wrapping_sub(latest as usize);
        }
        distances
    }

    /// The copy that saves most bits over literals, and how many. Zero if none saves any.
    #[inline(always)]
    fn best_match(&mut self, at: usize) -> (usize, Match) {
        let Compressor { window, longest_copy, repeats_distances, .. } = *self.compressor;
        let longest = longest_copy.min(self.bytes.len() - TAIL - at);
        let mut best = (0, Match::default());
        let distances = self.remember(at);
        for rank in 0..=LENGTHS {
            let distance = distances.get(rank).map_or(self.last_distance, |&distance| distance);
            if distance == 0 || distance > window || distance == best.1.distance {
                continue;
            }
            let (mut length, mut difference) = (0, 0);
            while difference == 0 && length < longest {
                difference = word(self.bytes, at + length) ^ word(self.bytes, at + length - distance);
                length += difference.trailing_zeros() as usize / 8;
            }
            let repeats = repeats_distances && distance == self.last_distance;
            let copy = Match { length: length.min(longest), distance, repeats };
            let saving = (copy.length * LITERAL_BITS).saturating_sub(Token::Copy(copy).rough_bits());
            if saving > best.0 {
                best = (saving, copy);
            }
        }
        best
    }
}
