//! Deletes the copies whose source and destination got one slot.
//!
//! ```text
//! get a  set b    ─►    nothing, if a and b share a slot
//! ```
//!
//! Linear in the copies.

use crate::function::ir::{Code, InstId, Kind, Locals, Webs};

pub fn run(code: &mut Code, webs: &Webs, locals: &Locals, copies: &[InstId]) {
    for &write in copies {
        let source = code[write].prev;
        let (Kind::Get(from) | Kind::Tee(from), Kind::Set(to) | Kind::Tee(to)) =
            (code[source].kind, code[write].kind)
        else {
            continue;
        };
        // The proof of a pinned local relies on each of its writes.
        if webs.slot(from) != webs.slot(to) || webs[webs.of_value[to]].is_pinned(locals) {
            continue;
        }
        match (code[source].kind, code[write].kind) {
            (Kind::Get(_), Kind::Set(_)) => code.delete(source),
            (Kind::Tee(_), Kind::Set(_)) => code.rewrite_write(source, Kind::Set(from)),
            _ => {}
        }
        code.delete(write);
    }
}
