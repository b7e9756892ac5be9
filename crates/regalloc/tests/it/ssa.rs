//! Generates functions in SSA form, as a compiler would from structured code. The benchmark uses it too.
//!
//! Blocks take arguments and end in a terminator, and no edge is critical, so that regalloc2 accepts them as they are.

use fastrand::Rng;
use wasm_regcompact_regalloc::{Block, Class, Constraint, Function, Operand, Value};

/// How much heavier a loop is than the code around it.
const LOOP_WEIGHT: u32 = 4;
const MOST_DEPTH: u32 = 3;

#[derive(Clone, Copy)]
pub struct Shape {
    pub statements: usize,
    /// The source program's variables, which bound the pressure.
    pub variables: usize,
    pub control: Control,
    /// With a calling convention, arguments and results are fixed, and calls clobber this many registers.
    pub caller_saved: Option<u32>,
    /// Whether some operations overwrite an input.
    pub has_tied_operands: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Control {
    Straight,
    /// The blocks are the entry, the loop's header, its body and the exit.
    OneLoop,
    Nested,
}

pub fn generate(class: Class, shape: Shape, seed: u64) -> Function {
    let mut function = Function::new();
    let block = function.add_block();
    let mut generator =
        Generator { class, shape, random: Rng::with_seed(seed), function, block, variables: Vec::new() };
    generator.body();
    generator.function
}

struct Generator {
    class: Class,
    shape: Shape,
    random: Rng,
    function: Function,
    block: Block,
    /// The current value of each variable.
    variables: Vec<Value>,
}

impl Generator {
    fn body(&mut self) {
        self.variables = (0..self.shape.variables).map(|_| self.function.add_value(self.class)).collect();
        let (arguments, constants) = self.variables.split_at(self.shape.variables.min(2));
        let operands =
            arguments.iter().zip(0..).map(|(&value, index)| Operand::output(value, self.convention(index)));
        let operands: Vec<_> = operands.collect();
        self.function.add_instruction(self.block, "args", operands);
        for &value in constants {
            self.function.add_instruction(self.block, "constant", [Operand::output(value, self.class)]);
        }
        let statements = self.shape.statements;
        if self.shape.control == Control::OneLoop {
            self.statements(statements / 4, 0);
            self.repeat(statements / 2, 0);
            self.statements(statements / 4, 0);
        } else {
            self.statements(statements, 0);
        }
        let result = Operand::input(self.read(), self.convention(0));
        self.function.add_instruction(self.block, "ret", [result]);
    }

    fn convention(&self, index: u32) -> Constraint {
        self.shape.caller_saved.map_or(self.class.into(), |_| self.class.register(index).into())
    }

    fn variable(&mut self) -> usize {
        self.random.usize(..self.variables.len())
    }

    fn read(&mut self) -> Value {
        let variable = self.variable();
        self.variables[variable]
    }

    fn write(&mut self, variable: usize) -> Value {
        self.variables[variable] = self.function.add_value(self.class);
        self.variables[variable]
    }

    fn statements(&mut self, mut count: usize, depth: u32) {
        while count > 0 {
            let may_nest = self.shape.control == Control::Nested && depth < MOST_DEPTH && count > 2;
            let inner = self.random.usize(1..=count.min(60 >> depth));
            count -= match (self.random.u8(..20), self.shape.caller_saved) {
                (0, _) if may_nest => self.repeat(inner, depth),
                (1 | 2, _) if may_nest => self.choose(inner, depth),
                (3 | 4, Some(caller_saved)) => self.call(caller_saved),
                (5 | 6, _) => self.assign(),
                _ => self.operation(),
            };
        }
    }

    fn assign(&mut self) -> usize {
        let variable = self.variable();
        self.variables[variable] = self.read();
        1
    }

    fn operation(&mut self) -> usize {
        let (class, target, second) = (self.class, self.variable(), self.read());
        let first = if self.random.bool() { self.variables[target] } else { self.read() };
        let result = self.write(target);
        let mut operands = match self.shape.has_tied_operands && self.random.u8(..3) == 0 {
            true => vec![Operand::in_out(first, result, class)],
            false => vec![Operand::output(result, class), Operand::input(first, class)],
        };
        operands.extend(self.random.bool().then(|| Operand::input(second, class)));
        self.function.add_instruction(self.block, "op", operands);
        1
    }

    fn call(&mut self, caller_saved: u32) -> usize {
        let class = self.class;
        let arguments = 0..self.random.u32(1..=caller_saved.min(3));
        let mut operands: Vec<_> =
            arguments.map(|index| Operand::input(self.read(), class.register(index))).collect();
        let target = self.variable();
        operands.push(Operand::output(self.write(target), class.register(0)));
        let call = self.function.add_instruction(self.block, "call", operands);
        self.function.add_clobbers(call, (1..caller_saved).map(|index| class.register(index)));
        1
    }

    fn add_block(&mut self, weight: u32) -> Block {
        let block = self.function.add_block();
        self.function.set_weight(block, weight);
        block
    }

    fn branch(&mut self) -> Block {
        let condition = Operand::input(self.read(), self.class);
        self.function.add_instruction(self.block, "branch", [condition]);
        self.block
    }

    fn enter(&mut self, from: Block, weight: u32) {
        self.block = self.add_block(weight);
        self.function.add_edge(from, self.block);
    }

    fn jump(&mut self, from: Block, to: Block, variables: &[Value], passed: &[usize]) {
        self.function.add_instruction(from, "jump", []);
        self.function.add_edge_with_arguments(from, to, passed.iter().map(|&variable| variables[variable]));
    }

    fn join(&mut self, block: Block, passed: &[usize]) {
        self.block = block;
        for &variable in passed {
            let parameter = self.write(variable);
            self.function.add_parameter(block, parameter);
        }
    }

    /// A `while` loop that carries up to four variables. The others are local to its body.
    fn repeat(&mut self, count: usize, depth: u32) -> usize {
        let (outer, most) = (self.function.weight(self.block), self.variables.len().min(4));
        let amount = self.random.usize(most.div_ceil(2)..=most);
        let carried = self.random.choose_multiple(0..self.variables.len(), amount);
        let header = self.add_block(outer * LOOP_WEIGHT);
        self.jump(self.block, header, &self.variables.clone(), &carried);
        self.join(header, &carried);
        self.branch();
        let at_header = self.variables.clone();
        self.enter(header, outer * LOOP_WEIGHT);
        self.statements(count, depth + 1);
        let at_latch = std::mem::replace(&mut self.variables, at_header);
        self.jump(self.block, header, &at_latch, &carried);
        self.enter(header, outer);
        count
    }

    /// An `if` and its `else`. Up to four of the variables that they change are passed on.
    fn choose(&mut self, count: usize, depth: u32) -> usize {
        let (weight, fork, before) =
            (self.function.weight(self.block), self.branch(), self.variables.clone());
        let arms = [count - count / 3, count / 3].map(|count| {
            self.enter(fork, weight);
            self.statements(count, depth + 1);
            (self.block, std::mem::replace(&mut self.variables, before.clone()))
        });
        let changed = (0..before.len()).filter(|&variable| arms[0].1[variable] != arms[1].1[variable]);
        let (passed, join) = (self.random.choose_multiple(changed, 4), self.add_block(weight));
        for (end, variables) in &arms {
            self.jump(*end, join, variables, &passed);
        }
        self.join(join, &passed);
        count
    }
}
