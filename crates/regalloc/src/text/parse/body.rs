//! The statements that make up the code: blocks, phis and instructions.

use super::{Parser, declared_twice};
use crate::model::names::OPERAND_KEYWORDS;
use crate::text::tokens::{Line, Word};
use crate::text::{Error, Position, Program};
use crate::{Block, Constraint, Instruction, Operand, Place, Type, Value};

pub(super) struct Edge<'a> {
    from: Block,
    target: Word<'a>,
    arguments: Vec<Word<'a>>,
}

pub(super) struct Phi<'a> {
    block: Block,
    value: Value,
    /// Each predecessor and its value.
    incoming: Vec<(Word<'a>, Word<'a>)>,
}

impl<'a> Parser<'a> {
    pub(super) fn declare_block(&mut self, line: &mut Line<'a>) -> Result<(), Error> {
        let name = line.word("the name of a block")?;
        let block = self.program.function.add_block();
        if self.blocks.insert(name.text, block).is_some() {
            return Err(declared_twice("block", name));
        }
        self.program.function.set_block_name(block, name.text);
        self.program.positions.insert(Place::Block(block), name.position);
        self.current = Some(block);
        for parameter in line.list(|line| self.typed_value(line))? {
            self.program.function.add_parameter(block, parameter);
        }
        if line.take("weight") {
            self.program.function.set_weight(block, line.number("a weight")?);
        }
        let mut has_more = line.take("->");
        while has_more {
            self.check_parts(0, line)?;
            let target = line.word("the name of a block")?;
            let arguments = line.list(|line| self.listed_value(line))?;
            self.edges.push(Edge { from: block, target, arguments });
            has_more = line.take(",") || !line.is_empty();
        }
        Ok(())
    }

    /// The value that a parameter or a phi writes: `%name:TYPE`, or `%name` alone if its type is known.
    fn typed_value(&mut self, line: &mut Line<'a>) -> Result<Value, Error> {
        self.check_parts(0, line)?;
        let name = line.value()?;
        let ty = line.take(":").then(|| self.ty(line)).transpose()?;
        let value = self.value(name, ty)?;
        if ty.is_some_and(|ty| ty != self.program.function.value_type(value)) {
            return Err(name.position.error(format!("%{} already has another type", name.text)));
        }
        Ok(value)
    }

    /// An argument, or a source of a phi.
    fn listed_value(&mut self, line: &mut Line<'a>) -> Result<Word<'a>, Error> {
        self.listed += 1;
        self.check_parts(0, line)?;
        line.value()
    }

    fn current_block(&self, first: Word) -> Result<Block, Error> {
        self.current.ok_or_else(|| first.expected("a declaration, or `block` before any instruction"))
    }

    pub(super) fn phi(&mut self, keyword: Word, line: &mut Line<'a>) -> Result<(), Error> {
        let block = self.current_block(keyword)?;
        if !self.program.function.instructions(block).is_empty() {
            return Err(keyword.position.error("a phi must come before the instructions of its block"));
        }
        let (value, mut incoming) = (self.typed_value(line)?, Vec::new());
        line.require("=", "`=` and each predecessor with its value")?;
        let mut has_more = !line.is_empty();
        while has_more {
            incoming.push((line.word("the name of a block")?, self.listed_value(line)?));
            has_more = line.take(",");
        }
        self.phis.push(Phi { block, value, incoming });
        Ok(())
    }

    fn block(&self, name: Word) -> Result<Block, Error> {
        self.blocks.get(name.text).copied().ok_or_else(|| name.expected("a declared block"))
    }

    pub(super) fn link_blocks(mut self) -> Result<Program, Error> {
        for Edge { from, target, arguments } in std::mem::take(&mut self.edges) {
            let (to, position) = (self.block(target)?, self.program.function.successors(from).len());
            let arguments =
                arguments.into_iter().map(|name| self.value(name, None)).collect::<Result<Vec<_>, _>>()?;
            self.program.function.add_edge_with_arguments(from, to, arguments);
            self.program.positions.insert(Place::Edge(from, position), target.position);
        }
        for Phi { block, value, incoming } in std::mem::take(&mut self.phis) {
            let ty = Some(self.program.function.value_type(value));
            let incoming =
                incoming.into_iter().map(|(from, name)| Ok((self.block(from)?, self.value(name, ty)?)));
            let incoming = incoming.collect::<Result<Vec<_>, Error>>()?;
            self.program.function.add_phi(block, value, incoming);
        }
        Ok(self.program)
    }

    pub(super) fn instruction(&mut self, name: Word<'a>, line: &mut Line<'a>) -> Result<(), Error> {
        let block = self.current_block(name)?;
        let mut literals = Vec::new();
        let (mut pairs, mut operands, mut clobbers, mut positions) = (vec![], vec![], vec![], vec![]);
        let mut more = !line.is_empty();
        while more {
            self.check_parts(positions.len(), line)?;
            let position = line.position;
            if name.text == "copy" {
                pairs.push(self.copied_pair(line)?);
                positions.push(position);
            } else if let Some(text) = line.literal()? {
                self.listed += 1;
                literals.push((operands.len(), text));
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
        literals.into_iter().for_each(|(position, text)| function.add_literal(instruction, position, &text));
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
        const KINDS: &str = "`in`, `out`, `early`, `inout`, `clobber`, a reserved register or a literal";
        let kind = line.word(KINDS)?;
        if !OPERAND_KEYWORDS.contains(&kind.text) {
            self.scope.register(kind.text).ok_or_else(|| kind.expected(KINDS))?;
            return self.register(kind).map(Operand::reserved);
        }
        if self.scope.register(line.next_word()).is_some() {
            return Err(line
                .expected(&format!("a value such as `%x`, or a reserved register without `{}`", kind.text)));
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

    fn constraint(&self, word: Word) -> Result<Constraint, Error> {
        match self.scope.constraint(word.text) {
            Some(Constraint::Register(_)) => self.register(word).map(Constraint::from),
            other => other.ok_or_else(|| word.expected("a declared class, one of its registers, or `any`")),
        }
    }
}
