//! A register allocator for machines that never spill. It knows no WebAssembly.

pub(crate) mod engine;

/// Which free register the linear scan takes next.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum ReuseOrder {
    /// The first in the allocation order.
    #[default]
    Lowest,
    /// The one freed last.
    Lifo,
    /// The one freed longest ago.
    Fifo,
}
