//! Reads the text format, a line at a time.

use std::collections::HashMap;

use super::tokens::{Line, Word};
use super::{Error, Position, Program, VERSION};
use crate::names::ANY;
use crate::{Block, Class, Constraint, Instruction, Operand, Place, Register, Type, Value};

/// Parses a machine and a function. A byte order mark is accepted, and lines may end in LF, CRLF or CR.
///
/// # Errors
///
/// The first mistake of syntax, or name that is not declared. The rest of the contract is checked when the
/// function is validated or allocated.
pub fn parse(text: &str) -> Result<Program, Error> {
    let lines = text.trim_start_matches('\u{feff}').lines().flat_map(|line| line.split('\r')).zip(1..);
    let mut lines = lines.map(|(text, number)| Line::new(number, text)).filter(|line| !line.is_empty());
    let Some(mut first) = lines.next() else {
        return Err(
            Position::START.error(format!("the text is empty: it should start with `regalloc {VERSION}`"))
        );
    };
    header(&mut first)?;
    let mut parser = Parser::default();
    for mut line in lines {
        parser.statement(&mut line)?;
        finish(&line)?;
    }
    parser.link_blocks()
}

fn header(line: &mut Line) -> Result<(), Error> {
    line.require("regalloc", &format!("`regalloc {VERSION}` before anything else"))?;
    let position = line.position;
    match line.number("the version of the format")? {
        VERSION => finish(line),
        other => {
            Err(position.error(format!("this release reads version {VERSION} of the format, not {other}")))
        }
    }
}

fn finish(line: &Line) -> Result<(), Error> {
    if line.is_empty() { Ok(()) } else { Err(line.expected("the end of the line")) }
}

fn declared_twice(what: &str, name: Word) -> Error {
    name.position.error(format!("{what} `{}` is already declared", name.text))
}

#[derive(Default)]
struct Parser<'a> {
    program: Program,
    classes: HashMap<&'a str, Class>,
    /// The classes too, as each is a type.
    types: HashMap<&'a str, Type>,
    values: HashMap<&'a str, Value>,
    blocks: HashMap<&'a str, Block>,
    current: Option<Block>,
    /// An edge may name a block that is yet to come.
    edges: Vec<(Block, Word<'a>)>,
}

impl<'a> Parser<'a> {
    fn statement(&mut self, line: &mut Line<'a>) -> Result<(), Error> {
        let first = line.word("a declaration or an instruction")?;
        match first.text {
            "regalloc" => {
                Err(first.position.error("a text holds one function, so `regalloc` stands only once"))
            }
            "class" => self.declare_class(line),
            "type" => self.declare_type(line),
            "order" => self.order(line),
            "cost" => {
                let register = self.register(line.word("a register")?)?;
                self.program.machine.set_index_cost(register, line.number("a cost")?);
                Ok(())
            }
            "exclude" => line.words("a register")?.into_iter().try_for_each(|word| {
                self.register(word).map(|register| self.program.function.exclude(register))
            }),
            "value" => self.declare_value(line),
            "block" => self.declare_block(line),
            _ => self.instruction(first, line),
        }
    }

    fn type_name(&self, line: &mut Line<'a>, what: &str) -> Result<Word<'a>, Error> {
        let name = line.word(what)?;
        if name.text == ANY || name.text.contains('.') {
            return Err(name.expected(&format!("{what}, which has no dot and is not `{ANY}`")));
        }
        if self.types.contains_key(name.text) {
            Err(declared_twice("a class or type", name))
        } else {
            Ok(name)
        }
    }

    fn declare_class(&mut self, line: &mut Line<'a>) -> Result<(), Error> {
        let name = self.type_name(line, "the name of a class")?;
        let class = if line.is_empty() {
            self.program.machine.add_class(name.text)
        } else {
            self.program.machine.add_bounded_class(name.text, line.number("the size of the class")?)
        };
        self.classes.insert(name.text, class);
        self.types.insert(name.text, class.into());
        self.program.positions.insert(Place::Class(class), name.position);
        Ok(())
    }

    fn declare_type(&mut self, line: &mut Line<'a>) -> Result<(), Error> {
        let name = self.type_name(line, "the name of a type")?;
        line.require(":", "`:` and the classes that can hold the type")?;
        let class = |word: Word| {
            self.classes.get(word.text).copied().ok_or_else(|| word.expected("a declared class"))
        };
        let classes = line.words("a class")?.into_iter().map(class).collect::<Result<Vec<_>, _>>()?;
        let ty = self.program.machine.add_type(name.text, classes);
        self.types.insert(name.text, ty);
        self.program.positions.insert(Place::Type(ty), name.position);
        Ok(())
    }

    fn order(&mut self, line: &mut Line<'a>) -> Result<(), Error> {
        let words = line.words("a register")?;
        let class = self.register(words[0])?.class();
        if !self.program.machine.classes[class].order.is_empty() {
            return Err(words[0].position.error("the order of this class is already given"));
        }
        let index = |word: Word| match self.register(word)? {
            register if register.class() == class => Ok(register.index()),
            _ => Err(word.expected("a register of the same class as the first")),
        };
        let indices = words.into_iter().map(index).collect::<Result<Vec<_>, _>>()?;
        self.program.machine.set_order(class, indices);
        Ok(())
    }

    fn declare_value(&mut self, line: &mut Line<'a>) -> Result<(), Error> {
        let name = line.value()?;
        if self.values.contains_key(name.text) {
            return Err(name.position.error(format!("%{} is already declared or used", name.text)));
        }
        line.require(":", "`:` and the type of the value")?;
        let word = line.word("a type or class")?;
        let ty = *self.types.get(word.text).ok_or_else(|| word.expected("a declared type or class"))?;
        let value = self.value(name, Some(ty))?;
        if line.take("hint") {
            let register = self.register(line.word("a register")?)?;
            self.program.function.set_hint(value, register);
        }
        Ok(())
    }

    fn declare_block(&mut self, line: &mut Line<'a>) -> Result<(), Error> {
        let name = line.word("the name of a block")?;
        let block = self.program.function.add_block();
        if self.blocks.insert(name.text, block).is_some() {
            return Err(declared_twice("block", name));
        }
        self.program.function.set_block_name(block, name.text);
        self.program.positions.insert(Place::Block(block), name.position);
        self.current = Some(block);
        if line.take("weight") {
            self.program.function.set_weight(block, line.number("a weight")?);
        }
        if line.take("->") {
            self.edges.extend(line.words("the name of a block")?.into_iter().map(|target| (block, target)));
        }
        Ok(())
    }

    fn link_blocks(mut self) -> Result<Program, Error> {
        for (from, target) in self.edges {
            let to = self.blocks.get(target.text).ok_or_else(|| target.expected("a declared block"))?;
            self.program.function.add_edge(from, *to);
        }
        Ok(self.program)
    }

    fn instruction(&mut self, name: Word<'a>, line: &mut Line<'a>) -> Result<(), Error> {
        let block =
            self.current.ok_or_else(|| name.expected("a declaration, or `block` before any instruction"))?;
        let (mut pairs, mut operands, mut clobbers, mut positions) = (vec![], vec![], vec![], vec![]);
        let mut more = !line.is_empty();
        while more {
            let position = line.position;
            if name.text == "copy" {
                pairs.push(self.copied_pair(line)?);
                positions.push(position);
            } else if line.take("clobber") {
                clobbers.push(self.register(line.word("a register")?)?);
                while line.at_word() {
                    clobbers.push(self.register(line.word("a register")?)?);
                }
            } else {
                operands.push(self.operand(line)?);
                positions.push(position);
            }
            more = !line.is_empty();
            if more {
                line.require(",", "`,` or the end of the line")?;
            }
        }
        let function = &mut self.program.function;
        let instruction = match name.text {
            "copy" => function.add_copy(block, pairs),
            other => function.add_instruction(block, other.to_owned(), operands),
        };
        function.add_clobbers(instruction, clobbers);
        self.record(instruction, name.position, positions);
        Ok(())
    }

    fn record(&mut self, instruction: Instruction, position: Position, operands: Vec<Position>) {
        self.program.positions.insert(Place::Instruction(instruction), position);
        let places = (0..).map(|operand| Place::Operand(instruction, operand));
        self.program.positions.extend(places.zip(operands));
    }

    fn copied_pair(&mut self, line: &mut Line<'a>) -> Result<(Value, Value), Error> {
        let to = line.value()?;
        line.require("=", "`=` and the value to copy")?;
        let from = self.value(line.value()?, None)?;
        Ok((self.value(to, Some(self.program.function.value_type(from)))?, from))
    }

    fn operand(&mut self, line: &mut Line<'a>) -> Result<Operand, Error> {
        const KINDS: &str = "`in`, `out`, `early`, `inout` or `clobber`";
        let kind = line.word(KINDS)?;
        if !["in", "out", "early", "inout"].contains(&kind.text) {
            return Err(kind.expected(KINDS));
        }
        let first = line.value()?;
        let second = if kind.text == "inout" && line.take("->") { line.value()? } else { first };
        line.require(":", "`:` and a class, a register or `any`")?;
        let constraint = self.constraint(line.word("a class, a register or `any`")?)?;
        let implied = constraint.class().map(Type::from);
        let (first, second) = (self.value(first, implied)?, self.value(second, implied)?);
        Ok(match kind.text {
            "in" => Operand::input(first, constraint),
            "out" => Operand::output(first, constraint),
            "early" => Operand::early_output(first, constraint),
            _ => Operand::in_out(first, second, constraint),
        })
    }

    /// Finds a value, or declares it with the type that its first use implies.
    fn value(&mut self, name: Word<'a>, implied: Option<Type>) -> Result<Value, Error> {
        if let Some(&value) = self.values.get(name.text) {
            return Ok(value);
        }
        let unknown =
            || format!("the type of %{0} is not known here: declare it with `value %{0}: TYPE`", name.text);
        let value = self.program.function.add_value(implied.ok_or_else(|| name.position.error(unknown()))?);
        self.program.function.set_value_name(value, name.text);
        self.program.positions.insert(Place::Value(value), name.position);
        self.values.insert(name.text, value);
        Ok(value)
    }

    fn constraint(&self, word: Word) -> Result<Constraint, Error> {
        if word.text == ANY {
            Ok(Constraint::Any)
        } else if let Some(&class) = self.classes.get(word.text) {
            Ok(class.into())
        } else if self.split_register(word).is_some() {
            self.register(word).map(Constraint::from)
        } else {
            Err(word.expected("a declared class, one of its registers, or `any`"))
        }
    }

    fn split_register(&self, word: Word) -> Option<Register> {
        let digits_start = word.text.trim_end_matches(|last: char| last.is_ascii_digit()).len();
        let (class, index) = word.text.split_once('.').unwrap_or(word.text.split_at(digits_start));
        Some(self.classes.get(class)?.register(index.parse().ok()?))
    }

    fn register(&self, word: Word) -> Result<Register, Error> {
        let what = "a register of a declared class, such as `r3` or `i32.3`";
        let register = self.split_register(word).ok_or_else(|| word.expected(what))?;
        if self.program.machine.has_register(register) {
            return Ok(register);
        }
        let size = self.program.machine.limit(register.class());
        Err(word.position.error(format!("there is no {}: the size of its class is {size}", word.text)))
    }
}
