//! Restates a function in the engine's terms, in which a variable has one class or one register for life.
//!
//! ```text
//! div inout %a -> %q:r1, in %b:r, clobber r2
//!
//! read a; write R1;   read R1; read b; write R1; write R2; read R1;   read R1; write q
//! └─── copies in ─┘   └───────────── the instruction ────────────┘   └─ copies out ─┘
//! ```
//!
//! An operand that its value's own variable cannot serve gets another, joined to it by a copy that the engine
//! removes where it can. So a fixed register binds no value beyond the instruction. The cost is linear.

use std::collections::BTreeMap;
use std::ops::Range;

use crate::constraints::input::Input;
use crate::constraints::order::{PhysReg, engine_class};
use crate::constraints::prepare::{OperandLiveness, edges_of, var_of};
use crate::engine::{ClassSet, LiveRange, ParallelCopy, Problem, Var, Variable};
use crate::entity::{Entity, EntityVec};
use crate::{Class, Instruction, Operand, Value};

#[derive(Clone)]
pub(super) struct CopyGroup {
    pub instruction: Instruction,
    pub is_after: bool,
    pub copies: Range<usize>,
    /// The points of its writes.
    pub writes: LiveRange,
}

#[derive(Default)]
pub(super) struct Lowered {
    pub problem: Problem,
    /// The variable that each operand of the function names. That of a reserved operand means nothing.
    pub operands: Vec<Var>,
    pub copies: Vec<(Value, ParallelCopy)>,
    /// In program order.
    pub groups: Vec<CopyGroup>,
    fixed: EntityVec<PhysReg, Option<Var>>,
    last_reader: EntityVec<Value, Option<Instruction>>,
    /// The last instruction that reads each value from its own variable.
    last_direct_reader: EntityVec<Value, Option<Instruction>>,
    /// The weight of the current block.
    weight: u64,
}

impl Lowered {
    pub fn lower(&mut self, input: &Input) {
        let function = input.function;
        self.problem.clear();
        self.copies.clear();
        self.groups.clear();
        self.fixed.reset(input.order.len(), None);
        self.operands.resize(function.operands.len(), Var::new(0));
        self.last_reader.reset(function.values.len(), None);
        self.last_direct_reader.reset(function.values.len(), None);
        for value in function.values() {
            self.problem.variables.push(home_variable(input, value));
        }
        self.problem.edges.extend(edges_of(function));
        for block in function.blocks.values() {
            self.problem.start_block();
            self.weight = block.weight.into();
            for &instruction in &block.instructions {
                if function.is_copy(instruction) {
                    self.copy(input, instruction);
                } else {
                    self.choose_variables(input, instruction);
                    self.copy_in(input, instruction);
                    self.execute(input, instruction);
                    self.copy_out(input, instruction);
                }
            }
        }
    }

    fn fixed_variable(&mut self, input: &Input, reg: PhysReg) -> Var {
        *self.fixed[reg].get_or_insert_with(|| {
            let class = engine_class(input.order.class(reg));
            let fixed = Some(input.order.engine_number(reg));
            self.problem.variables.push(Variable { fixed, ..Variable::of_class(class) })
        })
    }

    fn temporary(&mut self, class: Class) -> Var {
        self.problem
            .variables
            .push(Variable { weight: self.weight, ..Variable::of_class(engine_class(class)) })
    }

    fn choose_variables(&mut self, input: &Input, instruction: Instruction) {
        for value in input.function.operands(instruction).iter().filter_map(Operand::read) {
            self.last_reader[value] = Some(instruction);
        }
        let mut converted = BTreeMap::new();
        for (index, operand, _) in indexed_operands(input, instruction) {
            let Some(value) = operand.written.or(operand.read) else { continue };
            let class = operand_class(input, operand, value);
            let fits_home = class == input.home_class(value)
                && operand.read.is_none_or(|read| read == value)
                && !(operand.early && self.last_reader[value] == Some(instruction));
            self.operands[index] =
                match operand.constraint.register().and_then(|fixed| input.order.reg(fixed)) {
                    Some(reg) => self.fixed_variable(input, reg),
                    None if fits_home => var_of(value),
                    None if operand.written.is_some() => self.temporary(class),
                    None => *converted.entry((value, class)).or_insert_with(|| self.temporary(class)),
                };
            if operand.read.is_some() && self.operands[index] == var_of(value) {
                self.last_direct_reader[value] = Some(instruction);
            }
        }
    }

    fn copy_in(&mut self, input: &Input, instruction: Instruction) {
        let first = self.copies.len();
        for (index, operand, live) in indexed_operands(input, instruction) {
            let to = self.operands[index];
            if let Some(value) = operand.read.filter(|&value| var_of(value) != to) {
                let source_stays = live.lives_through || self.last_direct_reader[value] == Some(instruction);
                self.copies.push((value, ParallelCopy { from: var_of(value), to, source_stays }));
            }
        }
        self.close_group(instruction, false, first);
    }

    fn execute(&mut self, input: &Input, instruction: Instruction) {
        let operands = || indexed_operands(input, instruction);
        for (index, ..) in operands().filter(|(_, operand, _)| operand.early) {
            self.problem.write(self.operands[index]);
        }
        for (index, ..) in operands().filter(|(_, operand, _)| operand.read.is_some()) {
            self.problem.read(self.operands[index]);
        }
        let outputs = || operands().filter(|(_, operand, _)| operand.written.is_some());
        for (index, ..) in outputs().filter(|(_, operand, _)| !operand.early) {
            self.problem.write(self.operands[index]);
        }
        // Writing a register again that holds a fixed output changes nothing: it is taken either way.
        for reg in input.order.clobbered(input.function, instruction) {
            let var = self.fixed_variable(input, reg);
            self.problem.write(var);
        }
        // These reads keep an output that nothing needs apart from the others, and from the clobbers.
        for (index, ..) in outputs() {
            self.problem.read(self.operands[index]);
        }
    }

    fn copy_out(&mut self, input: &Input, instruction: Instruction) {
        let first = self.copies.len();
        for (index, operand, live) in indexed_operands(input, instruction) {
            let from = self.operands[index];
            let is_needed = |&value: &Value| var_of(value) != from && live.is_result_live;
            if let Some(value) = operand.written.filter(is_needed) {
                self.copies.push((value, ParallelCopy { from, to: var_of(value), source_stays: false }));
            }
        }
        self.close_group(instruction, true, first);
    }

    fn copy(&mut self, input: &Input, instruction: Instruction) {
        let first = self.copies.len();
        for (index, operand, live) in indexed_operands(input, instruction) {
            let Some((value, to)) = operand.read.zip(operand.written.map(var_of)) else { continue };
            self.operands[index] = to;
            let source_stays = live.lives_through;
            self.copies.push((value, ParallelCopy { from: var_of(value), to, source_stays }));
        }
        self.close_group(instruction, false, first);
        for (_, copy) in &self.copies[first..] {
            self.problem.read(copy.to);
        }
    }

    /// Makes the copies from `first` on happen at once.
    fn close_group(&mut self, instruction: Instruction, is_after: bool, first: usize) {
        if first == self.copies.len() {
            return;
        }
        let writes =
            self.problem.copy_at_once(self.copies[first..].iter().map(|&(_, copy)| copy), self.weight);
        self.groups.push(CopyGroup { instruction, is_after, copies: first..self.copies.len(), writes });
    }
}

/// The operands of an instruction, each with its position among all those of the function.
fn indexed_operands<'a>(
    input: &Input<'a>,
    instruction: Instruction,
) -> impl Iterator<Item = (usize, &'a Operand, &'a OperandLiveness)> + use<'a> {
    let indices = input.function.instructions[instruction].operands.clone();
    indices.zip(input.operands(instruction)).map(|(index, (operand, live))| (index, operand, live))
}

fn home_variable(input: &Input, value: Value) -> Variable {
    let home = input.home(value);
    let hint = input.function.values[value].hint.filter(|hint| hint.class() == home.class);
    let others = input.classes_of(value).iter().filter(|&&class| home.is_indifferent && class != home.class);
    Variable {
        alternatives: others.fold(ClassSet::default(), |set, &class| set.with(engine_class(class))),
        hint: hint.and_then(|hint| input.order.reg(hint)).map(|reg| input.order.engine_number(reg)),
        weight: home.weight,
        ..Variable::of_class(engine_class(home.class))
    }
}

/// The class that an operand asks for, or else one that holds both its values: at best the home of `value`.
fn operand_class(input: &Input, operand: &Operand, value: Value) -> Class {
    let home = input.home_class(value);
    let holds_both = |class: &Class| operand.values().all(|value| input.holds(*class, value));
    let shared = || [home].iter().chain(input.classes_of(value)).copied().find(holds_both);
    operand.constraint.class().or_else(shared).unwrap_or(home)
}
