//! The download size of a file, before and after.

use super::model::Change;
use serde::Serialize;
use std::io::Write;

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

impl Compressed {
    /// Runs the four compressions in the current rayon pool. Each is one stream, so the sizes are those of
    /// real files.
    pub fn measure(old: &[u8], new: &[u8], compression: Compression) -> Self {
        let brotli_quality = match compression {
            Compression::Fast => 5,
            Compression::Best if old.len() > LARGEST_AT_BEST_QUALITY => 9,
            Compression::Best => 11,
        };
        let sizes = |compress: &(dyn Fn(&[u8]) -> Vec<u8> + Sync)| {
            let size = |file| compress(file).len() as u64;
            let (before, after) = rayon::join(|| size(old), || (old != new).then(|| size(new)));
            Change { before, after: after.unwrap_or(before) }
        };
        let (brotli_bytes, gzip_bytes) =
            rayon::join(|| sizes(&|file| brotli(file, brotli_quality)), || sizes(&gzip));
        Self { gzip_bytes, brotli_bytes, brotli_quality }
    }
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
