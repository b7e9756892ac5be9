//! Makes the reads of a copy read its source, where all of them can, so that the copy is unused.
//!
//! ```text
//! get a  set b  ...  get b  get b    ─►    get a  set b  ...  get a  get a
//! ```
//!
//! A copy that feeds a phi is left to the allocator's coalescing. At most one query for a reaching definition
//! for each get.

use crate::function::ir::{
    Cfg, Code, InstId, Kind, Locals, Place, ReachingDefs, ReadId, Source, Value, Values, WALK_LIMIT,
};

#[derive(Default)]
pub struct CopyPropagation {
    reads: Vec<(ReadId, Place)>,
}

impl CopyPropagation {
    pub fn run(
        &mut self,
        code: &mut Code,
        values: &mut Values,
        locals: &Locals,
        cfg: &Cfg,
        defs: &ReachingDefs,
    ) {
        // Later copies gain no reads, since a source is always defined before its copy.
        for copy in values.all.keys() {
            let Some((write, source)) = values.as_copy(code, copy) else { continue };
            if values[copy].implicit_uses > 0 || values[copy].reads == 0 {
                continue;
            }
            self.reads.clear();
            self.reads.extend(values.reads_of(copy));
            if !can_read_source(code, values, locals, cfg, defs, (write, source), &self.reads) {
                continue;
            }
            values.forget_reads(copy);
            self.reads.iter().for_each(|&(read, _)| values.move_read(code, read, source));
            let local = locals.of(values, copy);
            if code[write].kind == Kind::Tee(copy) && !local.needs_init && !local.pinned {
                // The tee goes now, so that a copy of this copy sees the source.
                code.delete(write);
                values[copy].source = Source::Deleted;
            }
        }
    }
}

fn can_read_source(
    code: &Code,
    values: &Values,
    locals: &Locals,
    cfg: &Cfg,
    defs: &ReachingDefs,
    (copy, source): (InstId, Value),
    reads: &[(ReadId, Place)],
) -> bool {
    let (definition, local) = (values[source], locals.of(values, source));
    if local.needs_init && !reads.iter().all(|(_, read)| is_in_scope(code, copy, read.inst)) {
        return false;
    }
    // Nothing else writes the web of such a value, so it can be read anywhere that it dominates.
    let has_own_web = definition.implicit_uses == 0
        && !matches!(definition.source, Source::Phi { .. })
        && !local.needs_init
        && !local.is_unsplit;
    has_own_web || reads.iter().all(|&(_, read)| defs.at(cfg, values, definition.local, read) == Some(source))
}

/// Whether `read` comes before the end of the arm that holds `write`. False if the walk is too long.
fn is_in_scope(code: &Code, write: InstId, read: InstId) -> bool {
    let mut at = write;
    for _ in 0..4 * WALK_LIMIT {
        at = match code[at].kind {
            _ if at >= read => return true,
            Kind::Arm(_) | Kind::Close(_) => return false,
            Kind::Open(frame) if code.frames[frame].close > read => return true,
            Kind::Open(frame) => code[code.frames[frame].close].next,
            _ => code[at].next,
        };
    }
    false
}
