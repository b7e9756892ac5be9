//! Where each of the caller's values is live, asked of the engine before any constraint is lowered.

use super::engine::{Access, BlockId, ClassId, Liveness, Point, Problem, Var, Variable};
use super::{Block, Function, Instruction, Value};
use crate::entity::{Entity, EntityVec, Lists};

#[derive(Default)]
pub(super) struct Lives {
    problem: Problem,
    liveness: Liveness,
    /// A point past all the accesses of each instruction.
    after: EntityVec<Instruction, Point>,
    last_writer: EntityVec<Value, Option<Instruction>>,
    /// For each operand: it reads a value that later instructions still need as it is.
    survives: Vec<bool>,
}

/// The engine's variable for a value. Variables of other kinds follow those of the values.
pub(super) fn var_of(value: Value) -> Var {
    Var::new(value.index())
}

/// The function's edges, as the engine takes them.
pub(super) fn edges_of(function: &Function) -> impl Iterator<Item = (BlockId, BlockId)> {
    let id = |block: Block| BlockId::new(block.index());
    function
        .blocks()
        .flat_map(move |from| function.successors(from).iter().map(move |&to| (id(from), id(to))))
}

impl Lives {
    pub fn compute(&mut self, function: &Function) {
        let problem = &mut self.problem;
        problem.clear();
        problem.variables.reset(function.values.len(), Variable::of_class(ClassId::new(0)));
        let marker = problem.variables.push(Variable::of_class(ClassId::new(0)));
        problem.edges.extend(edges_of(function));
        self.after.reset(function.instructions.len(), Point::new(0));
        for block in function.blocks() {
            problem.start_block();
            for &instruction in function.instructions(block) {
                let operands = function.operands(instruction);
                for value in operands.iter().filter_map(|operand| operand.read) {
                    problem.read(var_of(value));
                }
                for value in operands.iter().filter_map(|operand| operand.written) {
                    problem.write(var_of(value));
                }
                self.after[instruction] = problem.write(marker);
            }
        }
        self.liveness.unbudgeted = true;
        self.liveness.compute(problem);
        self.find_survivors(function);
    }

    fn find_survivors(&mut self, function: &Function) {
        self.last_writer.reset(function.values.len(), None);
        self.survives.clear();
        for instruction in function.instructions.keys() {
            let operands = function.operands(instruction);
            for value in operands.iter().filter_map(|operand| operand.written) {
                self.last_writer[value] = Some(instruction);
            }
            for operand in operands {
                let survives = |value| {
                    self.last_writer[value] != Some(instruction) && self.is_live_after(value, instruction)
                };
                self.survives.push(operand.read.is_some_and(survives));
            }
        }
    }

    /// For each operand: whether the value that it reads is still needed, unchanged, after the instruction.
    pub fn survivors(&self, function: &Function, instruction: Instruction) -> &[bool] {
        &self.survives[function.instructions[instruction].operands.clone()]
    }

    pub fn is_live_after(&self, value: Value, instruction: Instruction) -> bool {
        self.is_live_at(value, self.after[instruction])
    }

    pub fn is_live_into(&self, value: Value, block: Block) -> bool {
        self.is_live_at(value, self.problem.block_starts[BlockId::new(block.index())])
    }

    fn is_live_at(&self, value: Value, point: Point) -> bool {
        let ranges = self.liveness.ranges(var_of(value));
        ranges
            .get(ranges.partition_point(|range| range.end <= point))
            .is_some_and(|range| range.start <= point)
    }

    /// The number of pairs of a block and a value that is live on entry to it.
    pub fn live_in_total(&self) -> usize {
        let blocks_before =
            |point: Point| self.problem.block_starts.values().partition_point(|&at| at < point);
        let ranges = self.problem.variables.keys().flat_map(|var| self.liveness.ranges(var));
        ranges.map(|range| blocks_before(range.end) - blocks_before(range.start)).sum()
    }

    pub fn reads(&self) -> Reads<'_> {
        let mut points = Lists::default();
        let accesses = self.problem.accesses.values().iter().enumerate();
        let reads = accesses.filter_map(|(point, access)| match *access {
            Access::Read(var) => Some((Value::new(var.index()), Point::new(point))),
            _ => None,
        });
        points.group(self.problem.variables.len(), reads);
        Reads { lives: self, points }
    }
}

/// The reads of each value, in program order.
pub(super) struct Reads<'a> {
    lives: &'a Lives,
    points: Lists<Value, Point>,
}

impl Reads<'_> {
    /// How far it is from an instruction of `block` to the next read of `value`, if that is in the block.
    pub fn distance(&self, value: Value, block: Block, instruction: Instruction) -> Option<usize> {
        let (points, now) = (&self.points[value], self.lives.after[instruction]);
        let next = *points.get(points.partition_point(|&point| point < now))?;
        (next < self.lives.problem.block_end(BlockId::new(block.index()))).then(|| next.index() - now.index())
    }
}
