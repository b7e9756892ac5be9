//! Finds the value that each get reads, and makes a phi only where a get needs one.
//!
//! ```text
//! if  set x (v1)  else  set x (v2)  end  get x    ─►    get v3, where v3 = phi(v1, v2)
//! ```
//!
//! Each get and each operand of a phi costs one query for a reaching definition, under a step budget.

use crate::function::ir::{
    BlockId, Cfg, Code, Edge, Kind, LocalId, Locals, OutOfSteps, Place, ReachingDef, ReachingDefs, Source,
    Value, Values, reaching_def,
};
use wasm_regcompact_regalloc::entity::{EntityVec, Lists};

/// A phi that is still trivial after this many passes stays, which is harmless.
const PRUNING_PASSES: usize = 8;

#[derive(Default)]
pub struct Ssa {
    pub steps: u64,
    reads: Lists<LocalId, Place>,
    /// The phi made last in each block, for whichever local.
    latest_phi: EntityVec<BlockId, Option<Value>>,
}

impl Ssa {
    pub fn run(
        &mut self,
        code: &mut Code,
        values: &mut Values,
        locals: &Locals,
        cfg: &Cfg,
        defs: &ReachingDefs,
        unresolved_reads: &[(LocalId, Place)],
    ) -> Result<(), OutOfSteps> {
        let insts = code.insts.len() as u64;
        let budget = (1 << 20) + (insts * 256).min((1 << 25) + insts * 16);
        self.steps = unresolved_reads.len() as u64;
        let of_written_locals =
            unresolved_reads.iter().copied().filter(|&(id, _)| !defs.writes[id].is_empty());
        self.reads.group(locals.all.len(), of_written_locals);
        self.latest_phi.reset(cfg.block_count(), None);

        for (local, entry) in locals.all.iter().map(|(id, local)| (id, local.entry)) {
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
            for read in &self.reads[local] {
                let value = previous.filter(|&(block, _)| block == read.block).map(|(_, value)| value);
                let value = value.unwrap_or_else(|| {
                    preceding +=
                        writes[preceding..].iter().take_while(|write| write.inst < read.inst).count();
                    value_at(values, read.block, preceding)
                });
                previous = Some((read.block, value));
                code[read.inst].kind = Kind::Get(value);
            }
            let mut unfilled = first_phi;
            while let Some(&phi) = values.phis.get(unfilled) {
                unfilled += 1;
                let (edges, first) = (cfg.edges_into(values[phi].block), values.operands.len() as u32);
                let mut previous: Option<(BlockId, usize, Value)> = None;
                for &Edge { from, .. } in edges {
                    let preceding = writes.partition_point(|write| write.block <= from);
                    // Along a row of branches to one label, the value only changes at a write.
                    let operand = match (previous, cfg.edges_into(from)) {
                        (Some((block, writes, value)), [only])
                            if (only.from, preceding) == (block, writes) =>
                        {
                            value
                        }
                        _ => value_at(values, from, preceding),
                    };
                    values.operands.push(operand);
                    previous = Some((from, preceding, operand));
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
