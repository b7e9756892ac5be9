//! Builds one function of a document.

use std::collections::HashMap;

use super::input;
use super::limits;
use super::machine::Target;
use super::problem::{Location, Problem, Result, quoted};
use super::shapes::Text;
use crate::{Block, Constraint, Function, Operand, Type, Value};

/// A function, with the machine that it is for.
pub(super) struct Source<'a> {
    pub target: &'a Target<'a>,
    pub function: Function,
    values: HashMap<&'a str, Value>,
    blocks: HashMap<&'a str, Block>,
}

fn in_block(block: &input::Block) -> Location {
    Location { block: Some(block.name.to_string()), ..Location::default() }
}

impl<'a> Source<'a> {
    pub fn new(target: &'a Target<'a>, input: &'a input::Function) -> Result<Self> {
        limits::BLOCKS.check(input.blocks.len())?;
        let blocks = HashMap::with_capacity(input.blocks.len());
        let mut source = Self { target, function: Function::new(), values: HashMap::new(), blocks };
        for name in &input.exclude {
            source.function.exclude(target.register(name)?);
        }
        input.values.iter().try_for_each(|value| source.declare_value(value))?;
        input.blocks.iter().try_for_each(|block| source.declare_block(block))?;
        for (block, input) in source.function.blocks().zip(&input.blocks) {
            for (position, instruction) in input.instructions.iter().enumerate() {
                source.instruction(block, instruction).map_err(|problem| {
                    let operand = problem.location.operand;
                    problem.at(Location { instruction: Some(position), operand, ..in_block(input) })
                })?;
            }
            source.block_inputs(block, input).map_err(|problem| problem.at(in_block(input)))?;
            for (position, successor) in input.successors.iter().enumerate() {
                let location = || Location { successor: Some(position), ..in_block(input) };
                source.edge(block, successor).map_err(|problem| problem.at(location()))?;
            }
        }
        Ok(source)
    }

    pub fn value_name(&self, value: Value) -> &str {
        self.function.values[value].name.as_deref().unwrap_or_default()
    }

    pub fn block_name(&self, block: Block) -> &str {
        self.function.blocks[block].name.as_deref().unwrap_or_default()
    }

    fn declare_value(&mut self, input: &'a input::Value) -> Result<()> {
        if self.values.contains_key(&*input.name) {
            return Err(Problem::duplicate(&input.name));
        }
        let ty = self
            .target
            .scope
            .types
            .get(&*input.ty)
            .ok_or_else(|| Problem::unknown("type or class", &input.ty))?;
        let value = self.value(&input.name, Some(*ty))?;
        if let Some(hint) = &input.hint {
            self.function.set_hint(value, self.target.register(hint)?);
        }
        if input.unset {
            self.function.allow_unset(value);
        }
        Ok(())
    }

    /// Also declares the values to which an operand of the block gives a class, as other blocks may use them first.
    fn declare_block(&mut self, input: &'a input::Block) -> Result<()> {
        limits::NAME.check(input.name.chars().count())?;
        let block = self.function.add_block();
        if self.blocks.insert(&input.name, block).is_some() {
            return Err(Problem::duplicate(&input.name));
        }
        self.function.set_block_name(block, &input.name);
        self.function.set_weight(block, input.weight.map_or(1, |weight| weight.0));
        for operand in input.instructions.iter().flat_map(|instruction| &instruction.operands) {
            if let Some(class) = operand.at.as_ref().and_then(|at| self.target.scope.constraint(at)?.class())
            {
                for name in [&operand.read, &operand.out, &operand.early].into_iter().flatten() {
                    self.value(name, Some(class.into()))?;
                }
            }
        }
        Ok(())
    }

    /// Finds a value, or declares it with the type that its use implies, or with the machine's only class.
    fn value(&mut self, name: &'a str, implied: Option<Type>) -> Result<Value> {
        if let Some(&value) = self.values.get(name) {
            return Ok(value);
        }
        limits::NAME.check(name.chars().count())?;
        let mut classes = self.target.machine.classes();
        let only_class = classes.next().filter(|_| classes.len() == 0).map(Type::from);
        let unknown = || format!("the type of value {} is not known: list it in `values`", quoted(name));
        let value = self
            .function
            .add_value(implied.or(only_class).ok_or_else(|| Problem::new("unknown_name", unknown()))?);
        self.function.set_value_name(value, name);
        self.values.insert(name, value);
        Ok(value)
    }

    fn block(&self, name: &str) -> Result<Block> {
        self.blocks.get(name).copied().ok_or_else(|| Problem::unknown("block", name))
    }

    fn block_inputs(&mut self, block: Block, input: &'a input::Block) -> Result<()> {
        limits::PARAMETERS.check(input.parameters.len().max(input.phis.len()))?;
        for name in &input.parameters {
            let parameter = self.value(name, None)?;
            self.function.add_parameter(block, parameter);
        }
        for phi in &input.phis {
            let known = phi.incoming.iter().find_map(|incoming| self.values.get(&*incoming.value));
            let value = self.value(&phi.value, known.map(|&source| self.function.value_type(source)))?;
            let ty = Some(self.function.value_type(value));
            let incoming =
                phi.incoming.iter().map(|it| Ok((self.block(&it.block)?, self.value(&it.value, ty)?)));
            let incoming = incoming.collect::<Result<Vec<_>>>()?;
            self.function.add_phi(block, value, incoming);
        }
        Ok(())
    }

    fn edge(&mut self, from: Block, input: &'a input::Successor) -> Result<()> {
        let arguments =
            input.arguments.iter().map(|name| self.value(name, None)).collect::<Result<Vec<_>>>()?;
        self.function.add_edge_with_arguments(from, self.block(&input.block)?, arguments);
        Ok(())
    }

    fn instruction(&mut self, block: Block, input: &'a input::Instruction) -> Result<()> {
        let pair_count = input.copy.as_ref().map_or(0, |pairs| pairs.len());
        limits::OPERANDS.check(input.operands.len() + pair_count)?;
        match (&input.op, &input.copy) {
            (Some(op), None) => self.operation(block, op, input),
            (None, Some(pairs)) if input.operands.is_empty() && input.clobbers.is_empty() => {
                let pairs = pairs.iter().map(|pair| {
                    let from = self.value(&pair.from, None)?;
                    Ok((self.value(&pair.to, Some(self.function.value_type(from)))?, from))
                });
                let pairs = pairs.collect::<Result<Vec<_>>>()?;
                self.function.add_copy(block, pairs);
                Ok(())
            }
            _ => Err(Problem::new("invalid", "an instruction has `op`, or else only `copy`".to_owned())),
        }
    }

    fn operation(&mut self, block: Block, op: &str, input: &'a input::Instruction) -> Result<()> {
        let (mut operands, mut literals) = (Vec::new(), Vec::new());
        for (position, operand) in input.operands.iter().enumerate() {
            match self.operand(operand) {
                Ok(Some(operand)) => operands.push(operand),
                Ok(None) => literals.extend(operand.text.as_ref().map(|text| (operands.len(), text))),
                Err(mut problem) => {
                    problem.location.operand = Some(position);
                    return Err(problem);
                }
            }
        }
        let clobbers =
            input.clobbers.iter().map(|name| self.target.register(name)).collect::<Result<Vec<_>>>()?;
        let instruction = self.function.add_instruction(block, op.to_owned(), operands);
        self.function.add_clobbers(instruction, clobbers);
        literals
            .into_iter()
            .for_each(|(position, text)| self.function.add_literal(instruction, position, text));
        Ok(())
    }

    /// `None` for a literal.
    fn operand(&mut self, input: &'a input::Operand) -> Result<Option<Operand>> {
        let input::Operand { read, out, early, at, reserved, text } = input;
        let unknown = |name| Problem::unknown("class or register", name);
        let at = at
            .as_ref()
            .map(|name| self.target.scope.constraint(name).ok_or_else(|| unknown(name)))
            .transpose()?;
        let constraint = at.unwrap_or(Constraint::Any);
        let mut value = |name: &'a Text| self.value(name, None);
        Ok(Some(match (read, out, early, reserved, text) {
            (Some(read), None, None, None, None) => Operand::input(value(read)?, constraint),
            (None, Some(out), None, None, None) => Operand::output(value(out)?, constraint),
            (Some(read), Some(out), None, None, None) => {
                Operand::in_out(value(read)?, value(out)?, constraint)
            }
            (None, None, Some(early), None, None) => Operand::early_output(value(early)?, constraint),
            (None, None, None, Some(name), None) if at.is_none() => {
                Operand::reserved(self.target.register(name)?)
            }
            (None, None, None, None, Some(_)) if at.is_none() => return Ok(None),
            _ => {
                let rule = "an operand has `in`, `out`, both, or `early`, and perhaps `at`; or only `reserved`; or only `text`";
                return Err(Problem::new("invalid", rule.to_owned()));
            }
        }))
    }
}
