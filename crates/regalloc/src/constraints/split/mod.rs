//! Lets a value change its register during its life.
//!
//! ```text
//! cmp out %a:c                           cmp out %a:c0
//! cmp out %b:c       one register        move c0 -> r0         %a waits in the largest class that holds it
//! use in %b:c           in `c`           cmp out %b:c0;  use in %b:c0
//! use in %a:c                            move r0 -> c0;  use in %a:c0
//! ```
//!
//! A walk over the blocks keeps each value where it is until an instruction needs it elsewhere, or needs its
//! register. New values go where the plan or the biases would have them. Any value may move before any
//! instruction, so the walk fails only at an instruction that no arrangement satisfies, whatever was coalesced.
//!
//! A walk costs a step for each operand, and for each value that is live into each block. An instruction
//! that finds a class full costs a step for each of its registers. The walk fails when its budget of such steps ends.

mod biases;
mod claims;
mod eviction;
mod guide;
mod in_place;
mod placement;
mod reg_set;
mod regions;
mod search;
mod solution;
mod walk;

pub(super) use biases::Biases;
pub(super) use guide::{Guide, Source};
pub(super) use regions::EntryPreferences;
pub(super) use walk::{Walk, WalkBuffers};
