//! Where each of the caller's values is live. The engine computes it, before any constraint is lowered.

use crate::engine::{Access, BlockId, ClassId, LiveRange, Liveness, Point, Problem, Var, Variable};
use crate::entity::{Entity, EntityVec, Lists};
use crate::{Block, Function, Instruction, Value};

#[derive(Clone, Copy, Default)]
pub(crate) struct OperandLiveness {
    /// The value that it reads is still needed, unchanged, after the instruction.
    pub lives_through: bool,
    /// The value that it writes is read later.
    pub is_result_live: bool,
}

#[derive(Default)]
pub(crate) struct ValueLiveness {
    problem: Problem,
    liveness: Liveness,
    /// The last point of each instruction.
    last_point: EntityVec<Instruction, Point>,
    pub of_operands: Vec<OperandLiveness>,
    /// Whether each access is a last read, or a write that nothing reads.
    ends_range: EntityVec<Point, bool>,
    killed_by: EntityVec<Value, Option<Instruction>>,
}

/// The engine's variable for a value. Variables of other kinds follow those of the values.
pub(crate) fn var_of(value: Value) -> Var {
    Var::new(value.index())
}

/// The function's edges, as the engine takes them.
pub(crate) fn edges_of(function: &Function) -> impl Iterator<Item = (BlockId, BlockId)> {
    let id = |block: Block| BlockId::new(block.index());
    function
        .blocks()
        .flat_map(move |from| function.successors(from).iter().map(move |&to| (id(from), id(to))))
}

impl ValueLiveness {
    /// False, and then of no use, if there are more than `most_live_ins` pairs of a block and a value that is live into it.
    pub fn compute(&mut self, function: &Function, most_live_ins: u64) -> bool {
        let problem = &mut self.problem;
        problem.clear();
        problem.variables.reset(function.values.len(), Variable::of_class(ClassId::new(0)));
        let marker = problem.variables.push(Variable::of_class(ClassId::new(0)));
        problem.edges.extend(edges_of(function));
        self.last_point.reset(function.instructions.len(), Point::new(0));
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
                self.last_point[instruction] = Point::new(problem.accesses.len() - 1);
            }
            // With this point, a last write that is live out has a longer range than one that is dead.
            problem.write(marker);
        }
        self.liveness.most_live_ins = Some(most_live_ins);
        self.liveness.compute(problem);
        self.mark_operands(function);
        !self.liveness.coarse
    }

    fn mark_operands(&mut self, function: &Function) {
        let accesses = self.problem.accesses.values();
        self.ends_range.reset(accesses.len(), false);
        for var in function.values().map(var_of) {
            for range in self.liveness.ranges(var) {
                if matches!(accesses.get(range.end.index()), Some(&Access::Read(read)) if read == var) {
                    self.ends_range[range.end] = true;
                } else if range.end.index() == range.start.index() + 1 {
                    self.ends_range[range.start] = true;
                }
            }
        }
        self.killed_by.reset(function.values.len(), None);
        self.of_operands.resize(function.operands.len(), OperandLiveness::default());
        for (instruction, data) in function.instructions.iter() {
            let (operands, marks) =
                (function.operands(instruction), &mut self.of_operands[data.operands.clone()]);
            let mut ends = self.ends_range.values()[..=self.last_point[instruction].index()].iter().rev();
            for (operand, live) in operands.iter().zip(&mut *marks).rev() {
                live.is_result_live = operand.written.is_some() && ends.next() == Some(&false);
            }
            for (operand, live) in operands.iter().zip(marks).rev() {
                live.lives_through = operand.read.is_some_and(|value| {
                    if ends.next() == Some(&true) {
                        self.killed_by[value] = Some(instruction);
                    }
                    self.killed_by[value] != Some(instruction)
                });
            }
        }
    }

    /// How many of the values that `counts` accepts are live after each instruction.
    pub fn count_live_after(&self, counts: impl Fn(Value) -> bool) -> EntityVec<Instruction, i32> {
        let mut live = EntityVec::<Point, i32>::filled(self.problem.accesses.len() + 1, 0);
        for value in self.killed_by.keys().filter(|&value| counts(value)) {
            for range in self.liveness.ranges(var_of(value)) {
                let is_dead_write = self.ends_range[range.start];
                live[range.start] += i32::from(!is_dead_write);
                live[range.end] -= i32::from(!is_dead_write);
            }
        }
        let mut total = 0;
        for change in live.values_mut() {
            total += *change;
            *change = total;
        }
        self.last_point.values().iter().map(|&point| live[point]).collect()
    }

    pub fn is_live_after(&self, value: Value, instruction: Instruction) -> bool {
        let point = self.last_point[instruction];
        let is_written =
            matches!(self.problem.accesses[point], Access::Write { var, .. } if var == var_of(value));
        self.is_live_at(value, point) && !(is_written && self.ends_range[point])
    }

    /// Calls `visit` with each value that lives through one of `instructions`. It is only for preferences: of
    /// several results of such an instruction, all but the last count too.
    pub fn for_each_live_through(
        &self,
        instructions: impl Iterator<Item = Instruction>,
        mut visit: impl FnMut(Value),
    ) {
        let mut passed = EntityVec::<Point, u32>::filled(self.problem.accesses.len() + 1, 0);
        instructions.for_each(|instruction| passed[self.last_point[instruction]] = 1);
        let mut total = 0;
        for count in passed.values_mut() {
            (*count, total) = (total, total + *count);
        }
        for value in self.killed_by.keys() {
            let spans_one =
                |range: &LiveRange| passed[range.end] > passed[Point::new(range.start.index() + 1)];
            if self.liveness.ranges(var_of(value)).iter().any(spans_one) {
                visit(value);
            }
        }
    }

    pub fn live_into_entry(&self) -> impl Iterator<Item = Value> {
        let starts_at_entry = |range: &LiveRange| range.start.index() == 0;
        self.killed_by
            .keys()
            .filter(move |&value| self.liveness.ranges(var_of(value)).first().is_some_and(starts_at_entry))
    }

    #[inline]
    pub fn is_live_into(&self, value: Value, block: Block) -> bool {
        self.is_live_at(value, self.problem.block_starts[BlockId::new(block.index())])
    }

    #[inline]
    fn is_live_at(&self, value: Value, point: Point) -> bool {
        let ranges = self.liveness.ranges(var_of(value));
        ranges
            .get(ranges.partition_point(|range| range.end <= point))
            .is_some_and(|range| range.start <= point)
    }

    /// Whether there are more than `limit` pairs of a block and a value that is live on entry to it.
    pub fn live_ins_exceed(&self, limit: usize) -> bool {
        self.problem.block_starts.len().saturating_mul(self.killed_by.len()) > limit
            && self.count_live_ins().values().iter().sum::<u64>() > limit as u64
    }

    /// How many values are live on entry to each block.
    pub fn count_live_ins(&self) -> EntityVec<Block, u64> {
        let starts = self.problem.block_starts.values();
        let mut changes = vec![0i64; starts.len() + 1];
        for range in self.killed_by.keys().flat_map(|value| self.liveness.ranges(var_of(value))) {
            changes[starts.partition_point(|&start| start < range.start)] += 1;
            changes[starts.partition_point(|&start| start < range.end)] -= 1;
        }
        let mut live = 0;
        changes[..starts.len()]
            .iter()
            .map(|change| {
                live += change;
                live as u64
            })
            .collect()
    }

    pub fn reads(&self) -> Reads {
        let mut points = Lists::default();
        let accesses = self.problem.accesses.values().iter().enumerate();
        let reads = accesses.filter_map(|(point, access)| match *access {
            Access::Read(var) => Some((Value::new(var.index()), Point::new(point))),
            _ => None,
        });
        points.group(self.problem.variables.len(), reads);
        Reads { points }
    }
}

/// The reads of each value, in program order.
pub(crate) struct Reads {
    points: Lists<Value, Point>,
}

impl Reads {
    /// How far it is from an instruction of `block` to the next read of `value`, if that is in the block.
    pub fn distance(
        &self,
        liveness: &ValueLiveness,
        value: Value,
        block: Block,
        instruction: Instruction,
    ) -> Option<usize> {
        let (points, now) = (&self.points[value], liveness.last_point[instruction]);
        let next = *points.get(points.partition_point(|&point| point <= now))?;
        (next < liveness.problem.block_end(BlockId::new(block.index()))).then(|| next.index() - now.index())
    }
}
