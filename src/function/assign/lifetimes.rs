//! The live ranges of the locals of an unedited body, for the reports.

use super::lower::lower_edges;
use crate::common::index::BodyOffset;
use crate::function::interface::LocalLifetime;
use crate::function::ir::Body;
use wasm_regcompact_regalloc::engine::{ClassId, Liveness, Point, Problem, Var, Variable};
use wasm_regcompact_regalloc::entity::{Entity, EntityVec};

pub fn of(body: &Body, first_instruction: BodyOffset) -> Vec<LocalLifetime> {
    let mut problem = Problem::default();
    let mut offsets = EntityVec::<Point, BodyOffset>::default();
    problem.start_block();
    for _ in body.locals.all.keys() {
        let var = problem.variables.push(Variable::of_class(ClassId::new(0)));
        problem.write(var);
    }
    // The entry is just before the first instruction. With one more point there, an entry value that
    // nothing reads gets an empty range.
    let spacer = problem.variables.push(Variable::of_class(ClassId::new(0)));
    problem.write(spacer);
    offsets.reset(problem.accesses.len(), BodyOffset(first_instruction.0 - 1));
    for (_, inst) in body.code.iter() {
        if let Some(value) = inst.kind.accessed() {
            let var = Var::new(body.values[value].local.index());
            problem.variables[var].weight += 1;
            if inst.pops == 0 {
                problem.read(var)
            } else {
                problem.write(var)
            };
            offsets.push(inst.origin);
        }
        for _ in 0..inst.opens_blocks {
            problem.start_block();
            offsets.push(inst.origin);
        }
    }
    offsets.push(body.code[body.code.function_frame().close].origin);
    lower_edges(&body.cfg, &mut problem);
    let mut liveness = Liveness::default();
    liveness.compute(&problem);

    let lifetime = |(id, var): (_, Var)| {
        let ranges = liveness.ranges(var).iter().map(|range| offsets[range.start]..offsets[range.end]);
        LocalLifetime {
            local: body.locals[id].index,
            ty: body.locals.val_type(id),
            accesses: problem.variables[var].weight as u32,
            ranges: ranges.filter(|range| !range.is_empty()).collect(),
        }
    };
    let all = body.locals.all.keys().zip(problem.variables.keys()).map(lifetime);
    let mut lifetimes: Vec<_> = all.filter(|lifetime| lifetime.accesses > 0).collect();
    lifetimes.sort_unstable_by_key(|lifetime| lifetime.local);
    lifetimes
}
