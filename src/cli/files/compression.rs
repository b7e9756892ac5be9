//! The formats in which a site stores a file compressed. A file's name says which it has.

use super::input::{MAGIC, read_start};
use super::place::has_extension;
use std::collections::BTreeMap;
use std::io::{self, BufReader, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock};
use wasm_regcompact::report::brotli;
use wasm_regcompact::site::Digests;

/// The extensions of the copies that a web server sends in place of a file.
pub const COPY_EXTENSIONS: [&str; 3] = ["gz", "br", "zst"];

/// Unity's name for gzip or brotli that its loader decompresses. The loader tells which by their comments.
const UNITY_EXTENSION: &str = "unityweb";

pub const BEST_BROTLI: u32 = 11;
const BROTLI_WINDOW_BITS: u32 = 24;

/// A format, with what a loader may read from its header.
pub enum Compression {
    Gzip { name: Option<Vec<u8>>, comment: Option<Vec<u8>> },
    Brotli { comment: Option<Vec<u8>> },
    Zstd,
}

pub fn is_compressed(path: &Path) -> bool {
    COPY_EXTENSIONS.iter().chain([&UNITY_EXTENSION]).any(|extension| has_extension(path, extension))
}

/// `app.wasm` for `app.wasm.gz`, and for itself.
pub fn plain_path(path: &Path) -> PathBuf {
    if is_compressed(path) { path.with_extension("") } else { path.to_owned() }
}

/// The file that `path` is a compressed copy of, if that exists.
pub fn original_of(path: &Path) -> Option<PathBuf> {
    let is_copy = COPY_EXTENSIONS.iter().any(|extension| has_extension(path, extension));
    is_copy.then(|| plain_path(path)).filter(|original| original.is_file())
}

impl Compression {
    /// The format of a file, which need not exist. A module that a browser has decompressed on the way to the
    /// disk keeps its name, and has none.
    pub fn of(path: &Path) -> Option<Self> {
        let start = is_compressed(path).then(|| read_start(path).unwrap_or_default())?;
        let decoder = flate2::bufread::GzDecoder::new(&start[..]);
        let (gzip, is_unity) = (decoder.header(), has_extension(path, UNITY_EXTENSION));
        if start.starts_with(MAGIC) {
            None
        } else if has_extension(path, "zst") {
            Some(Self::Zstd)
        } else if has_extension(path, "br") || is_unity && gzip.is_none() {
            Some(Self::Brotli { comment: brotli_comment(&start).map(Vec::from) })
        } else {
            let name = gzip.and_then(|header| header.filename()).map(Vec::from);
            Some(Self::Gzip { name, comment: gzip.and_then(|header| header.comment()).map(Vec::from) })
        }
    }

    pub fn name(&self) -> &'static str {
        match self {
            Self::Gzip { .. } => "gzip",
            Self::Brotli { .. } => "brotli",
            Self::Zstd => "zstd",
        }
    }

    pub fn decoder<'r>(&self, stored: impl Read + 'r) -> io::Result<Box<dyn Read + 'r>> {
        Ok(match self {
            Self::Gzip { .. } => Box::new(flate2::bufread::MultiGzDecoder::new(BufReader::new(stored))),
            Self::Brotli { .. } => Box::new(brotli::Decompressor::new(stored, 1 << 16)),
            Self::Zstd => Box::new(zstd::Decoder::new(stored)?),
        })
    }

    /// Compresses as far as browsers can follow: above level 19, zstd needs a window that they refuse.
    pub fn compress(&self, contents: &[u8]) -> io::Result<Vec<u8>> {
        match self {
            Self::Gzip { name, comment } => {
                let builder =
                    name.iter().cloned().fold(flate2::GzBuilder::new(), flate2::GzBuilder::filename);
                let builder = comment.iter().cloned().fold(builder, flate2::GzBuilder::comment);
                let mut encoder = builder.write(Vec::new(), flate2::Compression::best());
                encoder.write_all(contents)?;
                encoder.finish()
            }
            Self::Brotli { comment: None } => Ok(brotli_once(contents, BEST_BROTLI)),
            Self::Brotli { comment: Some(comment) } => brotli_with_comment(contents, comment),
            Self::Zstd => zstd::bulk::compress(contents, 19),
        }
    }
}

/// The best quality takes over a second for each megabyte, so reports and copies share its results.
pub fn brotli_once(contents: &[u8], quality: u32) -> Vec<u8> {
    static RESULTS: Mutex<BTreeMap<Digests, Arc<OnceLock<Vec<u8>>>>> = Mutex::new(BTreeMap::new());
    if quality != BEST_BROTLI {
        return brotli(contents, quality);
    }
    let key = Digests::of(contents);
    let result = RESULTS.lock().expect("no holder panics").entry(key).or_default().clone();
    result.get_or_init(|| brotli(contents, quality)).clone()
}

// A brotli stream starts with 1, 4 or 7 bits for the size of its window. A comment is a block of metadata
// after those (RFC 7932, section 9.2): four bits that mark it, two for the bytes of its length, the length
// less one, and padding to a whole byte.
const METADATA_MARK: u64 = 0b0110;

fn brotli_comment(start: &[u8]) -> Option<&[u8]> {
    let bits = u64::from_le_bytes(*start.first_chunk()?);
    let window_bits = match bits & 0b1111 {
        first if first & 1 == 0 => 1,
        1 => 7,
        _ => 4,
    };
    let block = bits >> window_bits;
    let length_bits = 8 * (block >> 4 & 0b11) as usize;
    if block & 0b1111 != METADATA_MARK || length_bits == 0 {
        return None;
    }
    let length = (block >> 6 & ((1 << length_bits) - 1)) as usize + 1;
    start[(window_bits + 6 + length_bits).div_ceil(8)..].get(..length)
}

fn brotli_with_comment(contents: &[u8], comment: &[u8]) -> io::Result<Vec<u8>> {
    // A flush before any data writes the window's size and an empty block of metadata, to be replaced.
    let mut encoder = brotli::CompressorWriter::new(Vec::new(), 1 << 16, BEST_BROTLI, BROTLI_WINDOW_BITS);
    encoder.flush()?;
    let empty_header = encoder.get_ref().len();
    encoder.write_all(contents)?;

    let window = u64::from(BROTLI_WINDOW_BITS - 17) << 1 | 1;
    let length = comment.len() as u64 - 1;
    let length_bytes = (length | 1).ilog2() as usize / 8 + 1;
    let header = (window | (METADATA_MARK | (length_bytes as u64) << 4 | length << 6) << 4).to_le_bytes();
    Ok([&header[..2 + length_bytes], comment, &encoder.into_inner()[empty_header..]].concat())
}
