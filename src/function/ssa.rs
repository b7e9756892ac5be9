//! Finds the value that each get reads, making phis only where one is asked for.
//!
//! ```text
//! if  set x (v1)  else  set x (v2)  end  get x    ─►    get v3, where v3 = phi(v1, v2)
//! ```
//!
//! A question skips straight to its answer. Take the last write before the get, in program order. If a
//! loop holds the get and a later write but not that one, the answer is a phi at the loop's header.
//! Otherwise, if the write dominates the get it is the answer, and if not, a phi at the get's first
//! dominator after the write. Each get and each operand of a phi costs O(log n), under a step budget.

use super::body::Body;
use super::code::Kind;
use super::flow::{BlockId, Edge, Flow};
use super::locals::LocalId;
use super::values::{Read, Source, Value, Values, Write};
use wasm_regcompact_regalloc::entity::{Entity, EntityVec, Lists};

/// Blocks with one predecessor that a question walks through before it leaves a phi to remember them by.
const UNREMEMBERED_HOPS: usize = 4;
/// A phi that is still trivial after this many passes stays, which is harmless.
const PRUNING_PASSES: usize = 8;

enum Answer {
    Entry,
    Write(Value),
    PhiAt(BlockId),
}

pub(super) struct OutOfSteps;

#[derive(Default)]
pub(super) struct Ssa {
    pub steps: u64,
    /// As decoded.
    writes: Lists<LocalId, Write>,
    reads: Lists<LocalId, Read>,
    /// The phi made last in each block, for whichever local.
    latest_phi: EntityVec<BlockId, Option<Value>>,
}

impl Ssa {
    pub fn build(&mut self, body: &mut Body, open_reads: &[(LocalId, Read)]) -> Result<(), OutOfSteps> {
        let Body { code, flow, locals, values } = body;
        let insts = code.insts.len() as u64;
        let budget = (1 << 20) + (insts * 256).min((1 << 25) + insts * 16);
        self.steps = open_reads.len() as u64;
        let writes = values.all.iter().filter_map(|(value, definition)| match definition.source {
            Source::Write(inst) => Some((definition.local, Write { inst, block: definition.block, value })),
            _ => None,
        });
        self.writes.group(locals.all.len(), writes);
        self.reads.group(
            locals.all.len(),
            open_reads.iter().copied().filter(|&(id, _)| !self.writes[id].is_empty()),
        );
        self.latest_phi.reset(flow.block_count(), None);

        for (local, entry) in locals.all.iter().map(|(id, local)| (id, local.entry)) {
            let (writes, first_phi) = (&self.writes[local], values.phis.len());
            let mut value_at = |values: &mut Values, block, earlier| match ask(flow, writes, block, earlier) {
                Answer::Entry => entry,
                Answer::Write(value) => value,
                Answer::PhiAt(block) => match self.latest_phi[block] {
                    Some(phi) if values[phi].local == local => phi,
                    _ => {
                        let phi = values.define(Source::Phi { first: 0, len: 0 }, local, block);
                        values.phis.push(phi);
                        *self.latest_phi[block].insert(phi)
                    }
                },
            };
            let mut previous: Option<(BlockId, Value)> = None;
            let mut earlier = 0;
            for read in &self.reads[local] {
                let value = previous.filter(|&(block, _)| block == read.block).map(|(_, value)| value);
                let value = value.unwrap_or_else(|| {
                    earlier += writes[earlier..].iter().take_while(|write| write.inst < read.inst).count();
                    value_at(values, read.block, earlier)
                });
                previous = Some((read.block, value));
                code[read.inst].kind = Kind::Get(value);
            }
            let mut unfilled = first_phi;
            while let Some(&phi) = values.phis.get(unfilled) {
                unfilled += 1;
                let (edges, first) = (flow.edges_into(values[phi].block), values.operands.len() as u32);
                let mut previous: Option<(BlockId, usize, Value)> = None;
                for &Edge { from, .. } in edges {
                    let earlier = writes.partition_point(|write| write.block <= from);
                    // Along a row of branches to one label, the value only changes at a write.
                    let operand = match (previous, flow.edges_into(from)) {
                        (Some((block, writes, value)), [only]) if (only.from, earlier) == (block, writes) => {
                            value
                        }
                        _ => value_at(values, from, earlier),
                    };
                    values.operands.push(operand);
                    previous = Some((from, earlier, operand));
                }
                values[phi].source = Source::Phi { first, len: edges.len() as u32 };
                self.steps += edges.len() as u64;
                if self.steps > budget {
                    return Err(OutOfSteps);
                }
            }
            let Values { all, phis, .. } = values;
            phis[first_phi..].sort_unstable_by_key(|&phi| all[phi].block);
            remove_trivial_phis(values, first_phi);
        }
        values.count_uses(code);
        Ok(())
    }

    /// The value that `local` held just before a decoded instruction of the input, unless that is a phi
    /// which no get asked for.
    pub fn held(&self, body: &Body, local: LocalId, at: Read) -> Option<Value> {
        let (writes, values) = (&self.writes[local], &body.values);
        let mut value =
            match ask(&body.flow, writes, at.block, writes.partition_point(|write| write.inst < at.inst)) {
                Answer::Entry => body.locals[local].entry,
                Answer::Write(value) => value,
                Answer::PhiAt(block) => {
                    let key = |&phi: &Value| (values[phi].local, values[phi].block);
                    values.phis[values.phis.binary_search_by_key(&(local, block), key).ok()?]
                }
            };
        while let Source::Same(next) = values[value].source {
            value = next;
        }
        Some(value)
    }
}

/// What a local holds at a place in `block` that the first `earlier` of its `writes` come before.
#[inline]
fn ask(flow: &Flow, writes: &[Write], mut block: BlockId, mut earlier: usize) -> Answer {
    let mut hops = 0;
    loop {
        let (written_in, answer) = match earlier.checked_sub(1) {
            Some(last) => (writes[last].block, Answer::Write(writes[last].value)),
            None => (BlockId::new(0), Answer::Entry),
        };
        if written_in == block {
            return answer;
        }
        if let Some(next) = writes.get(earlier) {
            let header = flow.header_of_loop_spanning(block, next.block);
            if header > written_in {
                return Answer::PhiAt(header);
            }
        }
        if earlier == 0 {
            return answer;
        }
        let join = flow.dominators.highest(block, |dominator| dominator > written_in);
        block = flow.dominators.parent(join);
        if block == written_in {
            return answer;
        }
        if hops == UNREMEMBERED_HOPS || flow.edges_into(join).len() > 1 {
            return Answer::PhiAt(join);
        }
        hops += 1;
        earlier = writes[..earlier].partition_point(|write| write.block <= block);
    }
}

/// Replaces each phi from `first` on that merges only itself and one other value.
fn remove_trivial_phis(values: &mut Values, first: usize) {
    let count = values.phis.len() - first;
    for pass in 0..PRUNING_PASSES {
        let mut changed = false;
        for step in 0..count {
            // Chains of joins fall in one forward pass, and nests of loops in one backward pass.
            let phi = values.phis[first + if pass % 2 == 0 { step } else { count - 1 - step }];
            let mut only = None;
            let trivial = values.operand_range(phi).all(|index| {
                let operand = values.resolve(values.operands[index]);
                operand == phi || *only.get_or_insert(operand) == operand
            });
            if let Some(only) = only.filter(|_| trivial) {
                values[phi].source = Source::Same(only);
                changed = true;
            }
        }
        if !changed {
            break;
        }
    }
}
