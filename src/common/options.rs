//! What the caller can choose.

use crate::common::observer::Observer;
use std::fmt;
use std::num::{NonZeroU16, NonZeroUsize};
use std::sync::Arc;
use wasm_regcompact_regalloc::ReuseOrder;

/// How to [`compact`](crate::compact). The default keeps all debug data and uses every core.
///
/// ```
/// let mut options = wasm_regcompact::Options::default();
/// options.strict = true;
/// ```
// `scripts/js-types` makes the options of the npm package from these fields and their comments.
#[derive(Clone, Debug, Default)]
#[cfg_attr(feature = "report", derive(serde::Deserialize))]
#[cfg_attr(feature = "report", serde(rename_all = "camelCase", default, deny_unknown_fields))]
#[non_exhaustive]
pub struct Options {
    /// How many threads to use. `None` uses the current rayon pool. The output does not depend on it.
    pub jobs: Option<NonZeroUsize>,
    /// Fail when a function is unproved or over budget, instead of keeping its original code.
    pub strict: bool,
    /// How long to search for the slots that compress best.
    pub effort: Effort,
    /// How many passes the search makes, from 1 to 65,535, in place of the number that `effort` gives. Its time grows
    /// in proportion. It has no effect without a search.
    pub iterations: Option<NonZeroU16>,
    /// Assign locals by linear scan with this reuse order, not by colouring. The output is a little larger.
    /// There is then no search at any `effort`, since it would undo that order.
    #[cfg_attr(feature = "report", serde(deserialize_with = "reuse_order"))]
    pub linear_scan: Option<ReuseOrder>,
    /// The modules and components of the last release. The one that is most like the input is found by its contents,
    /// and functions keep the slots that they had in it, so that the difference between the releases is small. It
    /// has no effect without a search.
    #[cfg_attr(feature = "report", serde(skip))]
    pub previous: Vec<Arc<[u8]>>,
    /// Drop DWARF, TeaVM's tables and the links to a source map and to external debug data. Names stay.
    pub strip_debug: bool,
    /// The caller will write the result over the input. Debug data that would be dropped with a warning is
    /// then an error, unless `strip_debug` is set.
    pub replaces_input: bool,
    /// Drop the `linking` and `reloc.*` sections that `wasm-ld --emit-relocs` leaves in a linked module.
    /// Object files are refused all the same.
    pub strip_relocations: bool,
    /// Drop embedded signatures, which no rewrite can keep valid.
    pub strip_signatures: bool,
    /// The contents of the input's source map. Without it, a link to one is dropped with a warning. A map
    /// in a `data:` link need not be given.
    #[cfg_attr(feature = "report", serde(skip))]
    pub source_map: Option<Vec<u8>>,
    /// Where the output says that its source map is. `None` keeps the input's link, if it has one.
    pub source_map_url: Option<String>,
    /// For a map that changes folder, the relative URL from its new folder to its old one, such as
    /// `../build`. Its relative `sources` are then made to resolve as before.
    pub source_map_base: Option<String>,
    /// The contents of the file that the input's `external_debug_info` section names.
    #[cfg_attr(feature = "report", serde(skip))]
    pub external_debug_info: Option<Vec<u8>>,
    /// Where the output says that its DWARF is. `None` keeps the input's link, if it has one.
    pub external_debug_info_url: Option<String>,
    /// Name this tool in each core module's `producers` section, at the cost of a few bytes.
    pub record_producer: bool,
    /// Told of each finished step of each function.
    #[cfg_attr(feature = "report", serde(skip))]
    pub progress: Option<ProgressCallback>,
    /// Told of each finished phase. Unstable.
    #[doc(hidden)]
    #[cfg_attr(feature = "report", serde(skip))]
    pub observer: Option<Arc<dyn Observer>>,
}

/// The allocator's crate does not depend on serde.
#[cfg(feature = "report")]
fn reuse_order<'de, D: serde::Deserializer<'de>>(input: D) -> Result<Option<ReuseOrder>, D::Error> {
    #[derive(serde::Deserialize)]
    #[serde(remote = "ReuseOrder", rename_all = "lowercase")]
    enum Order {
        Lowest,
        Lifo,
        Fifo,
    }
    Order::deserialize(input).map(Some)
}

/// How much time to spend on the size after gzip or brotli. At each effort every function is proved, and
/// the bytes are the same on every machine.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "report", derive(serde::Deserialize), serde(rename_all = "lowercase"))]
#[non_exhaustive]
pub enum Effort {
    /// No search, for edit loops. The code shrinks, but it may compress to more than the input did.
    Fast,
    /// A short search across the module.
    #[default]
    Default,
    /// A much longer search, for releases.
    Best,
}

/// How much of the input's code is done. It counts bytes of function bodies, across all core modules.
/// With a search each body is taken up several times, and each time counts for a share of its bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Progress {
    /// The bytes that are done.
    pub done: u64,
    /// The bytes in all.
    pub total: u64,
}

/// A function that receives [`Progress`]. Worker threads call it, so calls can overlap and overtake.
#[derive(Clone)]
pub struct ProgressCallback(pub(crate) Arc<dyn Fn(Progress) + Send + Sync>);

impl ProgressCallback {
    /// Wraps `callback`, which should return quickly.
    pub fn new(callback: impl Fn(Progress) + Send + Sync + 'static) -> Self {
        Self(Arc::new(callback))
    }
}

impl fmt::Debug for ProgressCallback {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("ProgressCallback")
    }
}
