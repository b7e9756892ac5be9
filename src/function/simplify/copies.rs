//! Makes the reads of a copy read its source, where all of them can, so that the copy is unused.
//!
//! ```text
//! get a  set b  ...  get b  get b    ─►    get a  set b  ...  get a  get a
//! ```
//!
//! A copy that feeds a phi is left to the allocator's coalescing.

use super::as_copy;
use crate::function::body::Body;
use crate::function::code::{InstId, Kind};
use crate::function::ssa::Ssa;
use crate::function::values::{Read, Source, Value};
use wasm_regcompact_regalloc::entity::Lists;

#[derive(Default)]
pub(in crate::function) struct Copies {
    candidates: Vec<(Value, Read)>,
    reads: Lists<Value, Read>,
}

impl Copies {
    pub fn propagate(&mut self, body: &mut Body, ssa: &Ssa) {
        let is_candidate = |value| body.values[value].carried == 0 && as_copy(body, value).is_some();
        self.candidates.clear();
        self.candidates.extend(body.values.reads.iter().filter_map(
            |&read| match body.code[read.inst].kind {
                Kind::Get(value) if is_candidate(value) => Some((value, read)),
                _ => None,
            },
        ));
        if self.candidates.is_empty() {
            return;
        }
        self.reads.group(body.values.all.len(), self.candidates.iter().copied());
        // Later copies gain no reads, since a source is always defined before its copy.
        for copy in body.values.all.keys().filter(|&copy| !self.reads[copy].is_empty()) {
            let Some((write, source)) = as_copy(body, copy) else { continue };
            let reads = &self.reads[copy];
            if !can_read_source(body, ssa, write, source, reads) {
                continue;
            }
            for read in reads {
                body.code[read.inst].kind = Kind::Get(source);
            }
            body.values[source].reads += reads.len() as u32;
            body.values[source].last_read = body.values[source].last_read.max(body.values[copy].last_read);
            body.values[copy].reads = 0;
            let local = body.local_of(copy);
            if body.code[write].kind == Kind::Tee(copy) && !local.needs_init && !local.pinned {
                // Now, so that a copy of this copy sees the source.
                body.code.delete(write);
                body.values[copy].source = Source::Deleted;
            }
        }
    }
}

fn can_read_source(body: &Body, ssa: &Ssa, copy: InstId, source: Value, reads: &[Read]) -> bool {
    let (definition, local) = (body.values[source], body.local_of(source));
    if local.needs_init && !reads.iter().all(|read| is_in_scope(body, copy, read.inst)) {
        return false;
    }
    // Such a value gets a web to itself, which nothing else writes.
    let is_alone = definition.carried == 0
        && !matches!(definition.source, Source::Phi { .. })
        && !local.needs_init
        && !local.is_unsplit;
    is_alone || reads.iter().all(|&read| ssa.held(body, definition.local, read) == Some(source))
}

/// Whether `read` comes before the end of the arm that holds `write`. False if that is far to seek.
fn is_in_scope(body: &Body, write: InstId, read: InstId) -> bool {
    let mut at = write;
    for _ in 0..4 * crate::function::code::WALK_LIMIT {
        at = match body.code[at].kind {
            _ if at >= read => return true,
            Kind::Arm(_) | Kind::Close(_) => return false,
            Kind::Open(frame) if body.code.frames[frame].close > read => return true,
            Kind::Open(frame) => body.code[body.code.frames[frame].close].next,
            _ => body.code[at].next,
        };
    }
    false
}
