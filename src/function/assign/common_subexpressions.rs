//! Keeps a long constant, or a pure integer expression, in a free slot if it is needed again.
//!
//! ```text
//! f64.const 0.5  ...  f64.const 0.5    ─►    f64.const 0.5  tee t  ...  get t
//! ```
//!
//! It runs after assignment, so it never costs a local. Floats are never computed here, as two evaluations
//! of one float operator may give different NaNs. O(n log n), and a look at up to 128 slots for each value.

use super::Assigner;
use super::free_slots::FreeSlots;
use crate::function::ir::binary::ACCESS_LEN;
use crate::function::ir::{
    BlockId, Cfg, Code, Inst, InstId, Kind, LocalId, Locals, Source, Values, Webs, Write,
};
use std::cmp::Reverse;
use wasm_regcompact_regalloc::engine::{self, LiveRange, Point};
use wasm_regcompact_regalloc::entity::Entity;
use wasmparser::ValType;

/// Below this length, or this total gain in bytes, sharing makes the compressed module larger.
const MIN_TREE_LEN: i32 = 9;
const MIN_GAIN: i64 = 12;
/// A longer tree is not considered, which keeps comparing trees linear.
const MAX_TREE_LEN: i32 = 64;

/// Adjacent instructions that compute one value from constants and locals alone.
#[derive(Clone, Copy)]
struct Tree {
    hash: u64,
    first: InstId,
    last: InstId,
    /// Its bytes.
    len: i32,
}

#[derive(Clone, Copy)]
struct Occurrence {
    tree: Tree,
    ty: ValType,
    block: BlockId,
    /// Its rank in program order.
    position: u32,
}

#[derive(Default)]
pub struct CommonSubexpressions {
    pub steps: u64,
    /// The tees that were inserted.
    pub writes: Vec<Write>,
    /// The trees that end just before the current instruction, one after another.
    adjacent: Vec<Tree>,
    occurrences: Vec<Occurrence>,
    reuses: Vec<(Tree, Point)>,
    free_slots: FreeSlots,
}

impl CommonSubexpressions {
    pub fn reset(&mut self) {
        self.steps = 0;
        self.writes.clear();
    }

    /// The assignment must have noted its points.
    pub fn run(
        &mut self,
        code: &mut Code,
        values: &mut Values,
        webs: &mut Webs,
        locals: &mut Locals,
        cfg: &Cfg,
        assigner: &Assigner,
    ) {
        self.find_trees(code);
        // The longest first, since replacing a tree deletes the trees inside it.
        self.occurrences.sort_unstable_by_key(|it| (Reverse(it.tree.len), it.tree.hash, it.position));
        let point_before = &assigner.lowering.point_before;
        let mut computed_free_slots = false;
        for equal in self.occurrences.chunk_by(|a, b| a.tree.hash == b.tree.hash) {
            let mut rest = equal;
            while let [first, later @ ..] = rest {
                rest = later;
                let is_intact = |code: &Code, tree: Tree| code[tree.first].kind != Kind::Deleted;
                if !pays(first.tree, later.len()) || !is_intact(code, first.tree) {
                    continue;
                }
                if !std::mem::replace(&mut computed_free_slots, true) {
                    self.free_slots.compute(webs, locals, assigner);
                }
                self.steps += self.free_slots.count() as u64;
                let start = point_before[first.tree.last];
                let Some((slot, free_until)) = self.free_slots.longest_free(first.ty, start) else {
                    continue;
                };
                self.reuses.clear();
                for next in later {
                    self.steps += 1;
                    // A loop that is entered after the first evaluation needs the value on every trip.
                    let last_needed = match cfg.outermost_loop_after(first.block, next.block) {
                        Some(around) => {
                            let end = assigner
                                .lowering
                                .problem
                                .block_end(engine::BlockId::new(around.last.index()));
                            Point::new(end.index() - 1)
                        }
                        None => point_before[next.tree.last],
                    };
                    if last_needed >= free_until || !cfg.dominates(first.block, next.block) {
                        break;
                    }
                    rest = &rest[1..];
                    if is_intact(code, next.tree) && repeats(code, first.tree, next.tree) {
                        self.reuses.push((next.tree, last_needed));
                    }
                }
                let Some(&(_, last_needed)) =
                    self.reuses.last().filter(|_| pays(first.tree, self.reuses.len()))
                else {
                    continue;
                };
                self.free_slots.take(slot, LiveRange { start, end: Point::new(last_needed.index() + 1) });
                // A derived web may name any local, and there is one since there is a slot.
                let local = LocalId::new(0);
                let shared = values.define(Source::Write(code.insts.next_key()), local, first.block);
                let inst =
                    code.insert_after(first.tree.last, Inst::tee(shared, code[first.tree.last].origin));
                self.writes.push(Write { inst, block: first.block, value: shared });
                webs.add_derived(shared, local, locals.type_id(first.ty));
                webs.all[webs.of_value[shared]].slot = Some(slot);
                for &(tree, _) in &self.reuses {
                    replace(code, tree, Inst::get(shared, code[tree.last].origin));
                }
            }
        }
    }

    fn find_trees(&mut self, code: &Code) {
        self.adjacent.clear();
        self.occurrences.clear();
        for ((id, inst, block), position) in code.iter_with_blocks().zip(0..) {
            let leaf = |hash, len| Tree { hash, first: id, last: id, len };
            match inst.kind {
                Kind::Get(value) => self.adjacent.push(leaf(mix(1, value.index() as u64), ACCESS_LEN)),
                Kind::Tee(value) => {
                    self.adjacent.clear();
                    self.adjacent.push(leaf(mix(1, value.index() as u64), ACCESS_LEN));
                }
                Kind::Const | Kind::Pure => {
                    let lowest = self.adjacent.len().checked_sub(inst.pops.into());
                    let Some((ty, lowest)) = inst.op.info().exact_result.zip(lowest) else {
                        self.adjacent.clear();
                        continue;
                    };
                    let own = code.bytes(inst).iter().fold(2, |hash, &byte| mix(hash, byte.into()));
                    let tree = self.adjacent.drain(lowest..).rev().fold(
                        leaf(own, inst.len.into()),
                        |tree, operand| Tree {
                            hash: mix(tree.hash, operand.hash),
                            first: operand.first,
                            len: tree.len.saturating_add(operand.len),
                            ..tree
                        },
                    );
                    self.adjacent.push(tree);
                    if (MIN_TREE_LEN..=MAX_TREE_LEN).contains(&tree.len) && !code.waits(id) {
                        self.occurrences.push(Occurrence { tree, ty, block, position });
                    }
                }
                _ => self.adjacent.clear(),
            }
        }
    }
}

fn mix(hash: u64, next: u64) -> u64 {
    (hash.rotate_left(23) ^ next).wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(29)
}

fn pays(tree: Tree, reuses: usize) -> bool {
    reuses as i64 * i64::from(tree.len - ACCESS_LEN) - i64::from(ACCESS_LEN) >= MIN_GAIN
}

/// Whether `later` computes what `first` does, and writes nothing. Hashes can collide.
fn repeats(code: &Code, first: Tree, later: Tree) -> bool {
    let mut earlier = code.span(first.first, first.last);
    let same = code.span(later.first, later.last).all(|inst| {
        earlier.next().is_some_and(|other| match inst.kind {
            Kind::Get(value) => other.kind.accessed() == Some(value),
            Kind::Tee(_) => false,
            _ => other.kind.accessed().is_none() && code.bytes(inst) == code.bytes(other),
        })
    });
    same && earlier.next().is_none()
}

fn replace(code: &mut Code, tree: Tree, get: Inst) {
    let end = code.insert_after(tree.last, get);
    let mut id = tree.first;
    while id != end {
        code.delete(id);
        id = code[id].next;
    }
}
