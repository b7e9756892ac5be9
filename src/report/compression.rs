//! The download size of a file, before and after.

use super::model::Change;
use serde::Serialize;
use std::io::Write;
use wasmparser::{Parser, Payload};

/// Above this size, brotli's best quality would take minutes.
const LARGEST_AT_BEST_QUALITY: usize = 4 << 20;
const BROTLI_WINDOW_BITS: u32 = 24;

/// How hard brotli works to measure a file. The report states the quality that was used.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Compression {
    /// Quality 11, or 9 for an input above 4 MiB.
    #[default]
    Best,
    /// Quality 5, which takes a small fraction of the time.
    Fast,
}

/// The compressed sizes of a whole file.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Compressed {
    /// At level 9.
    pub gzip_bytes: Change,
    /// At `brotli_quality`.
    pub brotli_bytes: Change,
    /// From 0 to 11.
    pub brotli_quality: u32,
}

impl Compression {
    /// The quality at which `old`, and what is made of it, are measured.
    pub fn quality(self, old: &[u8]) -> u32 {
        match self {
            Self::Fast => 5,
            Self::Best if old.len() > LARGEST_AT_BEST_QUALITY => 9,
            Self::Best => 11,
        }
    }
}

impl Compressed {
    /// Runs the four compressions in the current rayon pool. Each is one stream, so the sizes are those of
    /// real files.
    pub fn measure(old: &[u8], new: &[u8], compression: Compression) -> Self {
        Self::measure_with(old, new, compression, |file, quality| brotli(file, quality).len())
    }

    /// The same, for a caller that may already know what [`brotli()`] makes of a file at a quality.
    pub fn measure_with(
        old: &[u8],
        new: &[u8],
        compression: Compression,
        brotli_size: impl Fn(&[u8], u32) -> usize + Sync,
    ) -> Self {
        let brotli_quality = compression.quality(old);
        // Nested this way, two threads start on the two long jobs.
        let sizes =
            |file| rayon::join(|| brotli_size(file, brotli_quality) as u64, || gzip(file).len() as u64);
        let (before, after) = rayon::join(|| sizes(old), || (old != new).then(|| sizes(new)));
        let after = after.unwrap_or(before);
        Self {
            gzip_bytes: Change { before: before.1, after: after.1 },
            brotli_bytes: Change { before: before.0, after: after.0 },
            brotli_quality,
        }
    }
}

/// Whether the sections that a [`Download`](crate::Download) leaves out are enough to matter.
pub fn has_large_custom_sections(wasm: &[u8]) -> bool {
    let size = |payload| if let Payload::CustomSection(section) = payload { section.data().len() } else { 0 };
    Parser::new(0).parse_all(wasm).map_while(Result::ok).map(size).sum::<usize>() > wasm.len() / 20
}

/// Compresses a file as the report does: at level 9, with no name or date in the header.
pub fn gzip(file: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::best());
    encoder.write_all(file).and_then(|()| encoder.finish()).expect("memory can be written")
}

/// Compresses a file as the report does: with the largest window that browsers accept.
pub fn brotli(file: &[u8], quality: u32) -> Vec<u8> {
    let mut encoder = brotli::CompressorWriter::new(Vec::new(), 1 << 16, quality, BROTLI_WINDOW_BITS);
    encoder.write_all(file).expect("memory can be written");
    encoder.into_inner()
}
