//! What an allocation aims at.

use crate::ReuseOrder;

/// How registers are chosen.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Strategy {
    /// The busiest values choose first. It aims at the fewest registers, and then at the cheapest moves.
    #[default]
    Colour,
    /// As [`Colour`](Self::Colour), but it takes more registers where that makes the moves cheaper.
    FewestMoves,
    /// One pass in program order. It is faster, and may use more registers and moves.
    Scan(ReuseOrder),
}
