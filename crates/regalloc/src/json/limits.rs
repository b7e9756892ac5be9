//! The limits of JSON that text does not have.

use crate::limits::{Limit, Limits, OF_TEXT, limit};

/// The size of the largest document, in bytes.
pub const MOST_BYTES: usize = 64 << 20;

pub(super) const BYTES: Limit = limit(MOST_BYTES as u64, "bytes");
pub(super) const FUNCTIONS: Limit = limit(100_000, "functions");
pub(super) const CLASSES: Limit = limit(64, "classes");
pub(super) const TYPES: Limit = limit(256, "types");
/// The entries of all the machine's lists of registers together.
pub(super) const LISTED_REGISTERS: Limit = limit(4096, "listed registers");
pub(super) const NAME: Limit = limit(1024, "characters in a name");
pub(super) const BLOCKS: Limit = limit(100_000, "blocks");
pub(super) const OPERANDS: Limit = limit(4096, "operands");
pub(super) const PARAMETERS: Limit = limit(4096, "parameters or phis");

pub(super) const OF_FUNCTION: Limits =
    Limits { live_ins: OF_TEXT.live_ins.lowered_to(10_000_000), ..OF_TEXT };
