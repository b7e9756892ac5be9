//! Rewrites on values, each of which deletes a write or makes one unused.
//!
//! ```text
//! i32.const 1  set a  get p  set b  get b  get a  i32.add    ─►    get p  i32.const 1  i32.add
//! ```
//!
//! Every rule looks at an instruction's neighbours and asks SSA at most one question for each get, so
//! the phase is O(n log n).

mod constants;
mod copies;
mod dead;
mod guards;
mod redundant;

pub(super) use constants::Constants;
pub(super) use copies::Copies;
pub(super) use dead::Sweeper;
pub(super) use guards::Guards;
pub(super) use redundant::RedundantWrites;

use super::body::Body;
use super::code::{InstId, Kind};
use super::values::{Source, Value};

/// The write that defines `value`, and the value that it copies from the instruction just before.
fn as_copy(body: &Body, value: Value) -> Option<(InstId, Value)> {
    let Source::Write(write) = body.values[value].source else { return None };
    match body.code.before(write).kind {
        Kind::Get(source) | Kind::Tee(source) => Some((write, source)),
        _ => None,
    }
}
