//! Checks each shortcut about locals against the definition of a reaching write: walk back along every
//! edge, and see what is met. It knows nothing of program order, regions or loops.
//!
//! A walk costs the size of the graph, so it runs only with debug assertions, as in tests and fuzzing, and
//! on small graphs. A wrong answer is a panic.

use crate::model::cfg::{BlockId, Cfg};
use crate::model::locals::{LocalId, Locals};
use crate::model::value::Value;
use std::collections::BTreeSet;
use std::ops::Range;

const MOST_BLOCKS: usize = 200;

#[inline(always)]
fn is_on(cfg: &Cfg) -> bool {
    cfg!(debug_assertions) && cfg.len() <= MOST_BLOCKS
}

/// The blocks that may run between the last run of `dominator` and the start of `block`. Panics if `block`
/// can be reached without `dominator`.
fn between(cfg: &Cfg, dominator: BlockId, block: BlockId) -> BTreeSet<BlockId> {
    let (mut passed, mut pending) = (BTreeSet::new(), vec![block]);
    while let Some(next) = pending.pop() {
        assert!(next != BlockId::ENTRY, "{dominator:?} does not dominate {block:?}");
        let continued = cfg.edges(next).is_empty().then(|| BlockId(next.0 - 1));
        let sources = cfg.edges(next).iter().map(|edge| edge.from).chain(continued);
        pending.extend(sources.filter(|&from| from != dominator && passed.insert(from)));
    }
    passed
}

/// A place: a block, and the same block for its start or the next for its end.
type Place = (BlockId, BlockId);

/// The blocks that may run from the end of `dominator` to a place.
fn run_since(cfg: &Cfg, dominator: BlockId, (block, limit): Place) -> BTreeSet<BlockId> {
    if dominator == block {
        return BTreeSet::new();
    }
    let mut passed = between(cfg, dominator, block);
    passed.extend((limit > block).then_some(block));
    passed
}

fn assert_unwritten(writes: &[(BlockId, Value)], blocks: &BTreeSet<BlockId>) {
    let missed = writes.iter().find(|write| blocks.contains(&write.0));
    assert!(missed.is_none(), "the search missed the write {missed:?}");
}

/// On every path to `place`, the last write is that of `value` in `writer`.
#[inline(always)]
pub(super) fn check_write(
    cfg: &Cfg,
    writes: &[(BlockId, Value)],
    place: Place,
    writer: BlockId,
    value: Value,
) {
    if is_on(cfg) {
        assert!(writer < place.1, "a write cannot reach the start of its own block on every path");
        assert_eq!(writes.iter().rfind(|write| write.0 == writer), Some(&(writer, value)));
        assert_unwritten(writes, &run_since(cfg, writer, place));
    }
}

/// At `place` the local holds what it held at the start of `join`.
#[inline(always)]
pub(super) fn check_phi(cfg: &Cfg, writes: &[(BlockId, Value)], place: Place, join: BlockId) {
    if is_on(cfg) && place != (join, join) {
        let mut passed = run_since(cfg, join, place);
        passed.insert(join);
        assert_unwritten(writes, &passed);
    }
}

/// No write of `local` comes between the end of `seen_in` and the current block. The edges that close the
/// open loops are still missing, so the walk must not reach one of their headers.
#[inline(always)]
pub(crate) fn check_unchanged_during_run(cfg: &Cfg, locals: &Locals, local: LocalId, seen_in: BlockId) {
    if is_on(cfg) && seen_in != cfg.current() {
        let passed = run_since(cfg, seen_in, (cfg.current(), BlockId::END));
        assert!(!passed.contains(&cfg.open_header()), "{local:?} was passed into an open loop");
        let missed = locals.writes_of(local).any(|write| passed.contains(&write.block));
        assert!(!missed, "the run missed a write of {local:?}");
    }
}

/// Only the blocks in `allowed` run between the end of `dominator` and the start of `block`.
#[inline(always)]
pub(crate) fn check_approach(cfg: &Cfg, dominator: BlockId, block: BlockId, allowed: Range<BlockId>) {
    if is_on(cfg) && dominator != block {
        let passed = between(cfg, dominator, block);
        assert!(passed.iter().all(|block| allowed.contains(block)), "{passed:?} is not within {allowed:?}");
    }
}

#[cfg(all(test, debug_assertions))]
mod tests {
    use super::*;
    use crate::model::cfg::{Edge, Port};

    const WRITES: [(BlockId, Value); 2] = [(BlockId(0), Value::ZERO), (BlockId(1), Value::ZERO)];
    const JOIN: Place = (BlockId(2), BlockId(2));

    /// Block 0 branches round block 1, which writes the local, to block 2. Block 3 follows.
    fn triangle() -> Cfg {
        let mut cfg = Cfg::default();
        cfg.reset();
        cfg.start_next();
        cfg.start(
            [1, 0].map(|from| Edge { from: BlockId(from), port: Port(from), first_argument: 0 }).into_iter(),
        );
        cfg.start_next();
        cfg
    }

    #[test]
    #[should_panic(expected = "does not dominate")]
    fn a_write_on_one_path_is_a_wrong_answer() {
        check_write(&triangle(), &WRITES, JOIN, BlockId(1), Value::ZERO);
    }

    #[test]
    #[should_panic(expected = "missed the write")]
    fn an_overwritten_write_is_a_wrong_answer() {
        check_write(&triangle(), &WRITES, JOIN, BlockId(0), Value::ZERO);
    }

    #[test]
    #[should_panic(expected = "missed the write")]
    fn a_phi_before_a_write_is_a_wrong_answer() {
        let writes = [WRITES[0], (BlockId(2), Value::ZERO)];
        check_phi(&triangle(), &writes, (BlockId(3), BlockId(3)), BlockId(2));
    }
}
