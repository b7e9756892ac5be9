//! Finds the value that each get reads, and makes a phi only where a get needs one.
//!
//! ```text
//! if  set x (v1)  else  set x (v2)  end  get x    ─►    get v3, where v3 = phi(v1, v2)
//! ```
//!
//! Each get and each operand of a phi costs one query for a reaching definition. A phi has an operand for
//! each edge, so thousands of locals written among thousands of edges to one join would be quadratic. Past a
//! budget such a local is pinned instead: it keeps its writes and a slot, and its phis need no operands.

use crate::function::ir::{
    BlockId, Cfg, Code, Locals, Place, ReachingDef, ReachingDefs, ReadId, Source, Value, Values, Write,
    reaching_def,
};
use wasm_regcompact_regalloc::entity::EntityVec;

/// The phi operands that all locals together may have. A huge function gets fewer for each instruction.
fn shared_budget(instructions: usize) -> usize {
    (1 << 18) + (32 * instructions).min((1 << 19) + 4 * instructions)
}

/// What each local may have besides, so that one which needs few is never pinned.
const OPERANDS_PER_ACCESS: usize = 16;
/// A phi that is still trivial after this many passes stays, which is harmless.
const PRUNING_PASSES: usize = 8;

#[derive(Default)]
pub struct Ssa {
    pub steps: u64,
    /// A local was pinned for lack of budget.
    pub ran_out: bool,
    /// The gets of one local that no write in their own block precedes, the latest first, with their values.
    reads: Vec<(ReadId, Place, Value)>,
    /// The phi made last in each block, for whichever local.
    latest_phi: EntityVec<BlockId, Option<Value>>,
}

impl Ssa {
    pub fn run(
        &mut self,
        code: &mut Code,
        values: &mut Values,
        locals: &mut Locals,
        cfg: &Cfg,
        defs: &ReachingDefs,
    ) {
        let mut shared_budget = shared_budget(code.insts.len());
        self.steps = 0;
        self.ran_out = false;
        self.latest_phi.reset(cfg.block_count(), None);

        for local in locals.all.keys() {
            let entry = locals[local].entry;
            self.steps += u64::from(values[entry].reads);
            if values[entry].reads == 0 || defs.writes[local].is_empty() {
                continue;
            }
            self.reads.clear();
            self.reads.extend(values.reads_of(entry).map(|(id, place)| (id, place, entry)));
            values.forget_reads(entry);
            let (writes, first_phi) = (&defs.writes[local], values.phis.len());
            let mut value_at =
                |values: &mut Values, block, preceding| match reaching_def(cfg, writes, block, preceding) {
                    ReachingDef::Entry => entry,
                    ReachingDef::Write(value) => value,
                    ReachingDef::PhiAt(block) => match self.latest_phi[block] {
                        Some(phi) if values[phi].local == local => phi,
                        _ => {
                            let phi = values.define(Source::Phi { first: 0, len: 0 }, local, block);
                            values.phis.push(phi);
                            *self.latest_phi[block].insert(phi)
                        }
                    },
                };
            let mut previous: Option<(BlockId, Value)> = None;
            let mut preceding = 0;
            for (_, read, found) in self.reads.iter_mut().rev() {
                let value = previous.filter(|&(block, _)| block == read.block).map(|(_, value)| value);
                let value = value.unwrap_or_else(|| {
                    preceding +=
                        writes[preceding..].iter().take_while(|write| write.inst < read.inst).count();
                    value_at(values, read.block, preceding)
                });
                previous = Some((read.block, value));
                *found = value;
            }
            let mut budget = shared_budget + OPERANDS_PER_ACCESS * (writes.len() + self.reads.len());
            let mut unfilled = first_phi;
            while let Some(&phi) = values.phis.get(unfilled) {
                unfilled += 1;
                let (edges, first) = (cfg.edges_into(values[phi].block), values.operands.len() as u32);
                let Some(left) = budget.checked_sub(edges.len()) else {
                    locals.pin(locals[local].index, values);
                    self.ran_out = true;
                    break;
                };
                budget = left;
                let mut previous: Option<(BlockId, usize, Value)> = None;
                for &from in edges {
                    // The edges are in program order, and few writes lie between two of a long row.
                    let passed = previous.map_or(0, |(_, passed, _)| passed);
                    let is_before = |write: &Write| write.block <= from;
                    let preceding = passed
                        + match writes.get(passed + 1) {
                            Some(second) if is_before(second) => writes[passed..].partition_point(is_before),
                            _ => usize::from(writes.get(passed).is_some_and(is_before)),
                        };
                    // Along a row of branches to one label, the value only changes at a write.
                    let operand = match (previous, cfg.edges_into(from)) {
                        (Some((block, writes, value)), &[only]) if (only, preceding) == (block, writes) => {
                            value
                        }
                        _ => value_at(values, from, preceding),
                    };
                    values.operands.push(operand);
                    previous = Some((from, preceding, operand));
                }
                values[phi].source = Source::Phi { first, len: edges.len() as u32 };
                self.steps += edges.len() as u64;
            }
            shared_budget = shared_budget.min(budget);
            let Values { all, phis, .. } = values;
            phis[first_phi..].sort_unstable_by_key(|&phi| all[phi].block);
            remove_trivial_phis(values, first_phi);
            self.reads.iter().for_each(|&(read, _, value)| values.move_read(code, read, value));
        }
        values.count_phi_operands();
    }
}

/// Replaces each phi from `first` on that merges only itself and one other value.
fn remove_trivial_phis(values: &mut Values, first: usize) {
    let count = values.phis.len() - first;
    for pass in 0..PRUNING_PASSES {
        let mut changed = false;
        for step in 0..count {
            // One forward pass removes a chain of joins, and one backward pass a nest of loops.
            let phi = values.phis[first + if pass % 2 == 0 { step } else { count - 1 - step }];
            let mut only = None;
            let trivial = values.operand_range(phi).all(|index| {
                let operand = values.resolve(values.operands[index]);
                operand == phi || *only.get_or_insert(operand) == operand
            });
            if let Some(only) = only.filter(|_| trivial) {
                values[phi].source = Source::Alias(only);
                changed = true;
            }
        }
        if !changed {
            break;
        }
    }
}
