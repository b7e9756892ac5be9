//! The size of a download under the compressors that servers use, and when one is surely below another.
//!
//! Deflate is run, as miniz_oxide gives the same bytes on every machine. The brotli crate does not, since it takes
//! logarithms from the platform's maths library, and zstd needs C. So those two are estimated.

use super::parse::{BROTLI, ON_THE_FLY, QUICK_BROTLI, QUICK_GZIP};
use crate::module::CompressedSize;

/// The level that servers use. Two files differ by nearly the same at level 9, which takes several times as long.
const DEFLATE_LEVEL: u8 = 6;
const GZIP_FRAMING_BYTES: u64 = 18;

/// How far each measure of a change may be from the truth.
const GZIP_ERROR: Margin = Margin { parts_in_10_000: 5, half_roots: 1 };
const BROTLI_ERROR: Margin = Margin { parts_in_10_000: 30, half_roots: 2 };
const ON_THE_FLY_ERROR: Margin = Margin { parts_in_10_000: 0, half_roots: 2 };
const QUICK_ERROR: Margin = Margin { parts_in_10_000: 150, half_roots: 4 };
/// How much brotli's two ways of coding literals may differ, in thousandths of the compressed file.
const TEXT_MODE_ERROR: u64 = 20;

/// A file after each compressor.
#[derive(Clone, Copy, Debug)]
pub struct Sizes {
    pub gzip: u64,
    pub brotli: u64,
    pub on_the_fly: u64,
    text_share: u64,
}

impl Sizes {
    pub fn of(file: &[u8]) -> Self {
        let gzip =
            || miniz_oxide::deflate::compress_to_vec(file, DEFLATE_LEVEL).len() as u64 + GZIP_FRAMING_BYTES;
        let (gzip, (brotli, on_the_fly)) = rayon::join(gzip, || (BROTLI.size(file), ON_THE_FLY.size(file)));
        Self { gzip, brotli, on_the_fly, text_share: text_share(text_bytes(file), file.len()) }
    }

    pub fn total(self) -> u64 {
        self.gzip + self.brotli + self.on_the_fly
    }

    /// Whether every size is below that of `old` by more than its likely error. That grows with `code`, the
    /// compressed size of the part that has changed.
    pub fn is_below(self, old: Self, code: u64) -> bool {
        let text_mode = text_mode_error([self.text_share, old.text_share], old.brotli);
        self.gzip + GZIP_ERROR.of(code) <= old.gzip
            && self.brotli + BROTLI_ERROR.of(code) + text_mode <= old.brotli
            && self.on_the_fly + ON_THE_FLY_ERROR.of(code) <= old.on_the_fly
    }
}

impl From<Sizes> for CompressedSize {
    fn from(Sizes { gzip, brotli, .. }: Sizes) -> Self {
        Self { gzip, brotli }
    }
}

/// Rough sizes of part of a file, in a fifth of the time.
#[derive(Clone, Copy)]
pub struct QuickSizes {
    pub gzip: u64,
    pub brotli: u64,
    text_bytes: usize,
    bytes: usize,
}

impl QuickSizes {
    pub fn of(part: &[u8]) -> Self {
        let (gzip, brotli) = rayon::join(|| QUICK_GZIP.size(part), || QUICK_BROTLI.size(part));
        Self { gzip, brotli, text_bytes: text_bytes(part), bytes: part.len() }
    }

    /// Whether this code gains so much over `old` that no closer look is needed, in a file that also has `rest`.
    pub fn is_clearly_below(self, old: Self, rest: Self) -> bool {
        let shares =
            [self, old].map(|code| text_share(code.text_bytes + rest.text_bytes, code.bytes + rest.bytes));
        let text_mode = text_mode_error(shares, old.brotli + rest.brotli);
        self.gzip + QUICK_ERROR.of(old.gzip) <= old.gzip
            && self.brotli + QUICK_ERROR.of(old.brotli) + text_mode <= old.brotli
    }

    /// The size of the file that consists of this and `rest`.
    pub fn with(self, rest: Self) -> CompressedSize {
        CompressedSize { gzip: self.gzip + rest.gzip, brotli: self.brotli + rest.brotli }
    }
}

/// A share of the compressed code, for an estimate's bias, and a multiple of its square root, for chance: a
/// compressor's choices differ between any two files.
struct Margin {
    parts_in_10_000: u64,
    half_roots: u64,
}

impl Margin {
    fn of(&self, code: u64) -> u64 {
        code * self.parts_in_10_000 / 10_000 + code.isqrt() * self.half_roots / 2
    }
}

/// The bytes that brotli takes for text: UTF-8, but no zero. Characters of four bytes are too rare to count.
fn text_bytes(bytes: &[u8]) -> usize {
    let continues = |byte: u8| byte & 0xc0 == 0x80;
    // Without branches, the compiler makes vector code of it.
    let character = |&[first, second, third]: &[u8; 3]| {
        let two = (0xc2..0xe0).contains(&first) & continues(second);
        let three = (0xe1..0xf0).contains(&first) & continues(second) & continues(third);
        u32::from((1..0x80).contains(&first)) + 2 * u32::from(two) + 3 * u32::from(three)
    };
    bytes.array_windows().map(character).sum::<u32>() as usize
}

/// The share of text in a file, in thousandths.
fn text_share(text_bytes: usize, bytes: usize) -> u64 {
    text_bytes as u64 * 1000 / bytes.max(1) as u64
}

/// The margin for a change of brotli's mode between two files with these shares of text. Above three quarters,
/// brotli 10 and 11 code literals another way. Slot 0 is a zero, so a search can cross that line.
fn text_mode_error(shares: [u64; 2], brotli: u64) -> u64 {
    let is_same_mode = shares.iter().all(|&share| share < 749) || shares.iter().all(|&share| share > 750);
    if is_same_mode { 0 } else { brotli * TEXT_MODE_ERROR / 1000 }
}

/// The command's feature brings in the real compressors.
#[cfg(all(test, feature = "cli"))]
mod tests {
    use super::*;
    use crate::report::{brotli, gzip};
    use crate::{Effort, Options, compact};

    const FIXTURES: [&str; 3] = ["debug/ledger-O0-dwarf5", "debug/ledger-O2-dwarf5", "compiled/puzzles"];

    /// A compiled fixture's code, and that code with no search and with the longest.
    fn versions(name: &str) -> [Vec<u8>; 3] {
        let input = std::fs::read(format!("{}/fixtures/{name}.wasm", env!("CARGO_MANIFEST_DIR"))).unwrap();
        let at =
            |effort| compact(&input, &Options { effort, strip_debug: true, ..Options::default() }).unwrap();
        let (fast, best) = (at(Effort::Fast), at(Effort::Best));
        let [old, fast_code, best_code] = [
            &fast.report.modules[0].input_code,
            &fast.report.modules[0].output_code,
            &best.report.modules[0].output_code,
        ];
        [&input[old.clone()], &fast.wasm[fast_code.clone()], &best.wasm[best_code.clone()]].map(Vec::from)
    }

    #[test]
    fn the_measures_follow_the_real_compressors() {
        let mut verdicts = [0, 0];
        for name in FIXTURES {
            let versions = versions(name).map(|code| {
                let zstd = zstd::bulk::compress(&code, 3).unwrap();
                let real = [gzip(&code), brotli(&code, 11), brotli(&code, 5), brotli(&code, 4), zstd];
                (Sizes::of(&code), QuickSizes::of(&code), real.map(|bytes| bytes.len() as f64))
            });
            for ((old, old_quick, old_real), (new, new_quick, new_real)) in
                versions.iter().flat_map(|old| versions.iter().map(move |new| (old, new)))
            {
                let measures = |sizes: &Sizes| {
                    [sizes.gzip, sizes.brotli, sizes.on_the_fly, sizes.on_the_fly, sizes.on_the_fly]
                };
                let is_below = new.is_below(*old, old_quick.brotli)
                    || new_quick.is_clearly_below(*old_quick, QuickSizes::of(&[]));
                verdicts[usize::from(is_below)] += 1;
                for kind in 0..5 {
                    let (measured, real) = (
                        measures(new)[kind] as f64 / measures(old)[kind] as f64,
                        new_real[kind] / old_real[kind],
                    );
                    let allowed = 0.02 + (real - 1.0).abs() / 3.0;
                    assert!(
                        (measured - real).abs() < allowed,
                        "{name}, compressor {kind}: {measured} for {real}"
                    );
                    assert!(!is_below || real < 1.0, "{name}, compressor {kind}: {real}");
                }
            }
        }
        assert!(verdicts.iter().all(|&count| count >= FIXTURES.len()), "{verdicts:?}");
    }

    #[test]
    fn crossing_the_line_between_text_and_binary_takes_a_larger_gain() {
        assert_eq!(
            Sizes::of(&[&[0xff; 98][..], "aé€\0".repeat(100).as_bytes(), &[0; 202]].concat()).text_share,
            600
        );
        let sizes = |size, text_share| Sizes { gzip: size, brotli: size, on_the_fly: size, text_share };
        let verdicts = [sizes(99_000, 755), sizes(99_000, 745), sizes(97_000, 745)]
            .map(|new| new.is_below(sizes(100_000, 760), 100_000));
        assert_eq!(verdicts, [true, false, true]);
    }
}
