//! Parses the language straight into the allocator's input, with a fresh value for every result.

use std::collections::HashMap;
use std::iter::Peekable;

use anyhow::{Context, Result, ensure};
use wasm_encoder::{BlockType, Instruction as Wasm};
use wasm_regcompact::regalloc::{Block, Class, Function, Instruction, Operand, Value};

/// From the loosest binding to the tightest.
const OPERATORS: [&[(&str, Wasm)]; 3] = [
    &[("<", Wasm::I32LtS)],
    &[("+", Wasm::I32Add), ("-", Wasm::I32Sub)],
    &[("*", Wasm::I32Mul), ("/", Wasm::I32DivS), ("%", Wasm::I32RemS)],
];

/// One function of the program. Its first values are its parameters.
pub struct Routine {
    pub name: String,
    pub parameters: u32,
    pub function: Function,
    /// In the order of the output: each instruction, and what it does between its reads and its writes.
    pub code: Vec<(Instruction, Vec<Wasm<'static>>)>,
}

pub fn parse(source: &str, class: Class) -> Result<Vec<Routine>> {
    let spaced: String =
        source.chars().map(|c| if c.is_alphanumeric() { c.into() } else { format!(" {c} ") }).collect();
    let words: Vec<_> = spaced.split_whitespace().collect();
    let names: Vec<_> = words.windows(2).filter(|pair| pair[0] == "fn").map(|pair| pair[1]).collect();
    let mut tokens = words.into_iter().peekable();
    let mut routines = Vec::new();
    while tokens.peek().is_some() {
        let mut function = Function::new();
        let block = function.add_block();
        let routine = Routine { name: String::new(), parameters: 0, function, code: Vec::new() };
        let parser = Parser {
            tokens: &mut tokens,
            names: &names,
            class,
            routine,
            block,
            weight: 1,
            variables: HashMap::new(),
        };
        routines.push(parser.routine()?);
    }
    Ok(routines)
}

struct Parser<'a, 'b> {
    tokens: &'b mut Peekable<std::vec::IntoIter<&'a str>>,
    names: &'b [&'a str],
    class: Class,
    routine: Routine,
    block: Block,
    /// Ten times more for each loop around the code in hand.
    weight: u32,
    variables: HashMap<&'a str, Value>,
}

impl<'a> Parser<'a, '_> {
    fn next(&mut self) -> Result<&'a str> {
        self.tokens.next().context("the program ends early")
    }

    fn take(&mut self, token: &str) -> bool {
        self.tokens.next_if_eq(&token).is_some()
    }

    fn expect(&mut self, token: &str) -> Result<()> {
        ensure!(self.take(token), "expected `{token}`, found {:?}", self.tokens.peek());
        Ok(())
    }

    fn list(&mut self, mut item: impl FnMut(&mut Self) -> Result<Value>) -> Result<Vec<Value>> {
        let mut items = Vec::new();
        while !self.take(")") {
            items.push(item(self)?);
            self.take(",");
        }
        Ok(items)
    }

    fn variable(&mut self, name: &'a str) -> Value {
        *self.variables.entry(name).or_insert_with(|| self.routine.function.add_value(self.class))
    }

    fn emit(&mut self, inputs: &[Value], code: impl Into<Vec<Wasm<'static>>>, output: Option<Value>) {
        let inputs = inputs.iter().map(|&value| Operand::input(value, self.class));
        let operands = inputs.chain(output.map(|value| Operand::output(value, self.class)));
        let instruction = self.routine.function.add_instruction(self.block, "op", operands);
        self.routine.code.push((instruction, code.into()));
    }

    fn compute(&mut self, inputs: &[Value], operator: Wasm<'static>) -> Value {
        let result = self.routine.function.add_value(self.class);
        self.emit(inputs, [operator], Some(result));
        result
    }

    fn start_block(&mut self, predecessors: &[Block]) -> Block {
        self.block = self.routine.function.add_block();
        self.routine.function.set_weight(self.block, self.weight);
        predecessors.iter().for_each(|&from| self.routine.function.add_edge(from, self.block));
        self.block
    }

    fn routine(mut self) -> Result<Routine> {
        self.expect("fn")?;
        self.routine.name = self.next()?.to_owned();
        self.expect("(")?;
        let parameters = self.list(|parser| parser.next().map(|name| parser.variable(name)))?;
        self.routine.parameters = parameters.len().try_into()?;
        // Parameter i arrives in local i, which is free again after its last read.
        let arrivals =
            parameters.into_iter().zip(0..).map(|(value, i)| Operand::output(value, self.class.register(i)));
        self.routine.function.add_instruction(self.block, "parameters", arrivals);
        self.expect("{")?;
        self.statements_until("return")?;
        let result = self.expression(0)?;
        self.emit(&[result], [Wasm::End], None);
        self.expect(";")?;
        self.expect("}")?;
        Ok(self.routine)
    }

    fn statements_until(&mut self, end: &str) -> Result<()> {
        while !self.take(end) {
            match self.next()? {
                "while" => self.while_loop()?,
                "if" => self.if_else()?,
                name => {
                    self.expect("=")?;
                    let pair = (self.variable(name), self.expression(0)?);
                    self.routine.code.push((self.routine.function.add_copy(self.block, [pair]), Vec::new()));
                    self.expect(";")?;
                }
            }
        }
        Ok(())
    }

    /// Parses `{ ... }` as the code that follows `from`, closed by `ending`. Returns its last block.
    fn arm(&mut self, from: Block, ending: impl Into<Vec<Wasm<'static>>>) -> Result<Block> {
        self.start_block(&[from]);
        self.expect("{")?;
        self.statements_until("}")?;
        self.emit(&[], ending, None);
        Ok(self.block)
    }

    fn while_loop(&mut self) -> Result<()> {
        self.emit(&[], [Wasm::Block(BlockType::Empty), Wasm::Loop(BlockType::Empty)], None);
        let outside = self.weight;
        self.weight = outside.saturating_mul(10);
        let head = self.start_block(&[self.block]);
        let condition = self.expression(0)?;
        self.emit(&[condition], [Wasm::I32Eqz, Wasm::BrIf(1)], None);
        let latch = self.arm(head, [Wasm::Br(0), Wasm::End, Wasm::End])?;
        self.routine.function.add_edge(latch, head);
        self.weight = outside;
        self.start_block(&[head]);
        Ok(())
    }

    fn if_else(&mut self) -> Result<()> {
        let condition = self.expression(0)?;
        self.emit(&[condition], [Wasm::If(BlockType::Empty)], None);
        let fork = self.block;
        let then = self.arm(fork, [Wasm::Else])?;
        self.expect("else")?;
        let otherwise = self.arm(fork, [Wasm::End])?;
        self.start_block(&[then, otherwise]);
        Ok(())
    }

    fn expression(&mut self, level: usize) -> Result<Value> {
        let Some(operators) = OPERATORS.get(level) else { return self.atom() };
        let mut left = self.expression(level + 1)?;
        while let Some((_, operator)) = operators.iter().find(|(sign, _)| self.take(sign)) {
            let right = self.expression(level + 1)?;
            left = self.compute(&[left, right], operator.clone());
        }
        Ok(left)
    }

    fn atom(&mut self) -> Result<Value> {
        let word = self.next()?;
        if let Ok(number) = word.parse() {
            Ok(self.compute(&[], Wasm::I32Const(number)))
        } else if word == "(" {
            let inner = self.expression(0)?;
            self.expect(")").map(|()| inner)
        } else if self.take("(") {
            let callee = self
                .names
                .iter()
                .position(|&name| name == word)
                .with_context(|| format!("no function `{word}`"))?;
            let arguments = self.list(|parser| parser.expression(0))?;
            Ok(self.compute(&arguments, Wasm::Call(callee.try_into()?)))
        } else {
            Ok(self.variable(word))
        }
    }
}
