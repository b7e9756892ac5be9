//! The download size of a file, before and after.

use super::model::Change;
use rayon::prelude::*;
use serde::Serialize;
use std::io::Write;

/// Above this size, brotli's best quality would take minutes, so a quicker one measures both files.
const LARGEST_AT_BEST_QUALITY: usize = 4 << 20;
const BROTLI_WINDOW_BITS: u32 = 24;

#[derive(Serialize)]
pub struct Compressed {
    pub gzip_bytes: Change,
    pub brotli_bytes: Change,
    pub brotli_quality: u32,
}

pub fn measure(old: &[u8], new: &[u8]) -> Compressed {
    let brotli_quality = if old.len() <= LARGEST_AT_BEST_QUALITY { 11 } else { 9 };
    let sizes: Vec<_> =
        [old, new].par_iter().map(|file| (gzip_size(file), brotli_size(file, brotli_quality))).collect();
    Compressed {
        gzip_bytes: Change { before: sizes[0].0, after: sizes[1].0 },
        brotli_bytes: Change { before: sizes[0].1, after: sizes[1].1 },
        brotli_quality,
    }
}

fn gzip_size(file: &[u8]) -> u64 {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::best());
    encoder.write_all(file).and_then(|()| encoder.finish()).expect("memory can be written").len() as u64
}

fn brotli_size(file: &[u8], quality: u32) -> u64 {
    let mut encoder = brotli::CompressorWriter::new(Vec::new(), 1 << 16, quality, BROTLI_WINDOW_BITS);
    encoder.write_all(file).expect("memory can be written");
    encoder.into_inner().len() as u64
}
