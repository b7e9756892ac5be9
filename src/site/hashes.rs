//! Finds the SHA-2 hashes of files in text, and replaces them in the same spelling.
//!
//! ```text
//! integrity="sha256-pqkc+YDw…12Q="     base64, whose `+` and `/` may be escaped for JSON, HTML or a URL
//! app.wasm,sha256=pqkc-YDw…12Q,3002    base64url
//! a6a91cf9…d764  app.wasm              hexadecimal, in either case
//! ```
//!
//! The text is cut into words that are long enough to hold a hash. Each position in such a word costs one
//! look-up, whatever the number of files.

use super::{numbers, splice};
use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;
use sha2::{Digest, Sha256, Sha384, Sha512};
use std::collections::BTreeMap;
use std::ops::{Range, RangeInclusive};

/// From SHA-256 in base64 to a long URL. A longer word is encoded data.
const WORD_BYTES: RangeInclusive<usize> = 43..=4096;

/// A manifest states a file's size within this many bytes of its hash.
const SIZE_DISTANCE: usize = 400;

/// The ways to write the last two digits of base64, other than as themselves. Case does not matter.
const ESCAPES: [(&str, u8); 9] = [
    (r"\u002B", b'+'),
    ("&#x2B;", b'+'),
    ("&#43;", b'+'),
    ("%2B", b'+'),
    (r"\/", b'/'),
    (r"\u002F", b'/'),
    ("&#x2F;", b'/'),
    ("&#47;", b'/'),
    ("%2F", b'/'),
];

/// The SHA-256, SHA-384 and SHA-512 of a file, and its size.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Digests {
    by_algorithm: [Vec<u8>; 3],
    size: usize,
}

impl Digests {
    /// Hashes `file`.
    pub fn of(file: &[u8]) -> Self {
        let by_algorithm =
            [Sha256::digest(file).to_vec(), Sha384::digest(file).to_vec(), Sha512::digest(file).to_vec()];
        Self { by_algorithm, size: file.len() }
    }

    fn spell(&self, algorithm: usize, digits: Digits) -> String {
        let digest = &self.by_algorithm[algorithm];
        let hex = || digest.iter().map(|byte| format!("{byte:02x}")).collect::<String>();
        match digits {
            Digits::Base64 => STANDARD_NO_PAD.encode(digest),
            Digits::LowerHex => hex(),
            Digits::UpperHex => hex().to_ascii_uppercase(),
        }
    }
}

#[derive(Clone, Copy)]
enum Digits {
    Base64,
    LowerHex,
    UpperHex,
}

/// A hash in a text.
#[derive(Clone)]
pub struct Hash {
    /// Its digits, without any padding.
    pub range: Range<usize>,
    /// The position of its file among those that the finder was given. Of equal files, it is the last.
    pub file: usize,
    algorithm: usize,
    digits: Digits,
}

/// Finds the hashes of a set of files.
pub struct HashFinder {
    /// Each spelling of each hash, by its first digits.
    spellings: BTreeMap<Prefix, (String, Hash)>,
}

/// At least 64 bits in any spelling, so no two hashes share one.
type Prefix = u128;

fn prefix(digits: &[u8]) -> Option<Prefix> {
    digits.first_chunk().copied().map(Prefix::from_be_bytes)
}

impl HashFinder {
    /// A finder for the files with these digests.
    pub fn new<'d>(files: impl IntoIterator<Item = &'d Digests>) -> Self {
        let mut spellings = BTreeMap::new();
        for (file, digests) in files.into_iter().enumerate() {
            for algorithm in 0..digests.by_algorithm.len() {
                for digits in [Digits::Base64, Digits::LowerHex, Digits::UpperHex] {
                    let spelling = digests.spell(algorithm, digits);
                    let key = prefix(spelling.as_bytes()).expect("a hash is longer than its prefix");
                    spellings.insert(key, (spelling, Hash { range: 0..0, file, algorithm, digits }));
                }
            }
        }
        Self { spellings }
    }

    /// The hashes in `text`, in order.
    pub fn find(&self, text: &[u8]) -> Vec<Hash> {
        let mut found = Vec::new();
        for word in words(text) {
            let (digits, mut starts): (Vec<_>, Vec<_>) =
                unescape(&text[word.clone()]).map(|(digit, range)| (digit, word.start + range.start)).unzip();
            starts.push(word.end);
            let mut at = 0;
            while digits.len() - at >= *WORD_BYTES.start() {
                let rest = &digits[at..];
                let known = prefix(rest).and_then(|key| self.spellings.get(&key));
                match known.filter(|(spelling, _)| rest.starts_with(spelling.as_bytes())) {
                    Some((spelling, hash)) => {
                        found.push(Hash { range: starts[at]..starts[at + spelling.len()], ..hash.clone() });
                        at += spelling.len();
                    }
                    None => at += 1,
                }
            }
        }
        found
    }
}

/// Whether `text` has a word that is as long as a hash. If not, no file need be hashed to search it.
pub fn may_hold_hash(text: &[u8]) -> bool {
    words(text).next().is_some()
}

/// `text` with each of `hashes` made true again. `change` gives the old and new digests of a hash's file.
/// If the text `is_manifest`, the size that it states near a hash follows too.
pub fn replace_hashes<'d>(
    text: &[u8],
    hashes: &[Hash],
    is_manifest: bool,
    change: impl Fn(&Hash) -> (&'d Digests, &'d Digests),
) -> Vec<u8> {
    let mut edits = Vec::new();
    for hash in hashes {
        let (old, new) = change(hash);
        edits.push((hash.range.clone(), hash.respell(text, new)));
        let size = is_manifest.then(|| hash.nearest_number(text, old.size)).flatten();
        edits.extend(size.map(|range| (range, new.size.to_string())));
    }
    edits.sort_by_key(|(range, _)| range.start);
    // Two hashes of one file may have the same size as their nearest.
    edits.dedup_by(|later, earlier| later.0.start < earlier.0.end);
    splice(text, &edits)
}

impl Hash {
    /// The same hash of another file, as this one is written in `text`.
    fn respell(&self, text: &[u8], new: &Digests) -> String {
        let spelling = new.spell(self.algorithm, self.digits);
        let Digits::Base64 = self.digits else { return spelling };
        let (before, old, after) =
            (&text[..self.range.start], &text[self.range.clone()], &text[self.range.end..]);
        let starts_with = |start: &str| starts_with_ignoring_case(after, start);
        let written = |wanted: u8| unescape(old).find(|(digit, _)| *digit == wanted).map(|(_, at)| &old[at]);
        let (plus, slash) = (written(b'+'), written(b'/'));

        // A quarter of all hashes have neither digit. Those are base64url if they lack their padding, unless
        // they follow the `sha256-` of an `integrity` attribute.
        let is_padded = match spelling.len().is_multiple_of(4) {
            // SHA-384 needs no padding. A wheel's `RECORD` marks its base64url in this way.
            true => !before.ends_with(b"sha384="),
            false => ["=", "%3D", r"\u003D", "&#"].into_iter().any(starts_with),
        };
        let is_integrity = [b"sha256-", b"sha512-"].iter().any(|name| before.ends_with(*name));
        let (usual_plus, usual_slash) = match plus.or(slash) {
            Some(b"-" | b"_") => ("-", "_"),
            Some([b'%', ..]) => ("%2B", "%2F"),
            None if starts_with("%3D") => ("%2B", "%2F"),
            None if !is_padded && !is_integrity => ("-", "_"),
            _ => ("+", "/"),
        };
        let plus = plus.map_or(usual_plus.into(), String::from_utf8_lossy);
        let slash = slash.map_or(usual_slash.into(), String::from_utf8_lossy);
        spelling.replace('/', &slash).replace('+', &plus)
    }

    fn nearest_number(&self, text: &[u8], number: usize) -> Option<Range<usize>> {
        let Range { start, end } = self.range;
        let near = start.saturating_sub(SIZE_DISTANCE)..text.len().min(end + SIZE_DISTANCE);
        // A number at a cut may go on beyond it.
        let is_cut = |at: usize| (at == near.start || at == near.end) && at != 0 && at != text.len();
        numbers(&text[near.clone()])
            .filter(|(found, _)| *found == number)
            .map(|(_, place)| near.start + place.start..near.start + place.end)
            .filter(|place| !is_cut(place.start) && !is_cut(place.end))
            .min_by_key(|place| place.start.abs_diff(end).min(place.end.abs_diff(start)))
    }
}

fn starts_with_ignoring_case(text: &[u8], start: &str) -> bool {
    text.get(..start.len()).is_some_and(|own| own.eq_ignore_ascii_case(start.as_bytes()))
}

/// The runs of digits and escapes that could hold a hash.
fn words(text: &[u8]) -> impl Iterator<Item = Range<usize>> {
    let ends_word = |&byte: &u8| !byte.is_ascii_alphanumeric() && !br"+/-_\%&#;".contains(&byte);
    let mut start = 0;
    std::iter::from_fn(move || {
        loop {
            // Looking back from where the shortest word would end skips most bytes of ordinary text.
            if let Some(last) = text.get(start..start + WORD_BYTES.start())?.iter().rposition(ends_word) {
                start += last + 1;
                continue;
            }
            let length = text[start..].iter().position(ends_word).unwrap_or(text.len() - start);
            start += length;
            if WORD_BYTES.contains(&length) {
                return Some(start - length..start);
            }
        }
    })
}

/// Each character of a word as standard base64 has it, with the bytes that spell it.
fn unescape(word: &[u8]) -> impl Iterator<Item = (u8, Range<usize>)> {
    let mut at = 0;
    std::iter::from_fn(move || {
        let (digit, length) = match *word.get(at)? {
            b'-' => (b'+', 1),
            b'_' => (b'/', 1),
            first @ (b'\\' | b'&' | b'%') => ESCAPES
                .iter()
                .find(|(escape, _)| starts_with_ignoring_case(&word[at..], escape))
                .map_or((first, 1), |(escape, digit)| (*digit, escape.len())),
            other => (other, 1),
        };
        at += length;
        Some((digit, at - length..at))
    })
}
