//! Reads the text format, a line at a time.

mod body;
mod machine;

use std::collections::HashMap;

use super::tokens::{Line, Word};
use super::{Error, Position, Program, VERSION};
use crate::limits::{Limit, limit};
use crate::model::names::Scope;
use crate::{Block, Place, Register, Type, Value};
use body::{Edge, Phi};

const BYTES: Limit = limit(1 << 30, "bytes");
const STATEMENT_BYTES: Limit = limit(1 << 28, "bytes in lines that hold a statement");
const PARTS: Limit = limit(10_000_000, "classes, values, blocks, edges, phis, instructions and operands");
const LISTED: Limit = limit(1 << 25, "literals, arguments and sources of phis");

/// Parses a machine and a function. A byte order mark is accepted, and lines may end in LF, CRLF or CR.
///
/// # Errors
///
/// The first mistake of syntax, name that is not declared, or limit that is exceeded. The rest of the contract is checked when the
/// function is validated or allocated.
pub fn parse(text: &str) -> Result<Program, Error> {
    BYTES.check(text.len()).map_err(|limit| Position::START.over(limit))?;
    let lines = text.trim_start_matches('\u{feff}').lines().flat_map(|line| line.split('\r')).zip(1..);
    let mut lines = lines.map(|(text, number)| Line::new(number, text)).filter(|line| !line.is_empty());
    let Some(mut first) = lines.next() else {
        return Err(
            Position::START.error(format!("the text is empty: it should start with `regalloc {VERSION}`"))
        );
    };
    header(&mut first)?;
    let mut parser = Parser::default();
    let mut statement_bytes = 0;
    for mut line in lines {
        statement_bytes += line.len();
        STATEMENT_BYTES.check(statement_bytes).map_err(|limit| line.position.over(limit))?;
        parser.statement(&mut line)?;
        parser.check_parts(0, &line)?;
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
    scope: Scope<'a>,
    values: HashMap<&'a str, Value>,
    blocks: HashMap<&'a str, Block>,
    current: Option<Block>,
    /// Edges and phis may name blocks and values that are yet to come.
    edges: Vec<Edge<'a>>,
    phis: Vec<Phi<'a>>,
    /// How many literals, arguments and sources of phis there are so far.
    listed: usize,
}

impl<'a> Parser<'a> {
    /// `pending` are those of the current line that are not yet in the program.
    fn check_parts(&self, pending: usize, line: &Line) -> Result<(), Error> {
        // Each of the others has a position.
        let parts = self.program.positions.len() + self.edges.len() + self.phis.len() + pending;
        PARTS.check(parts).and(LISTED.check(self.listed)).map_err(|limit| line.position.over(limit))
    }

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
            // In a block these words name instructions, unless a value follows.
            "reserve" if self.current.is_none() => self.reserve(line),
            "phi" if line.at('%') => self.phi(first, line),
            "value" => self.declare_value(line),
            "block" => self.declare_block(line),
            _ => self.instruction(first, line),
        }
    }

    fn declare_value(&mut self, line: &mut Line<'a>) -> Result<(), Error> {
        let name = line.value()?;
        if self.values.contains_key(name.text) {
            return Err(name.position.error(format!("%{} is already declared or used", name.text)));
        }
        line.require(":", "`:` and the type of the value")?;
        let value = self.value(name, Some(self.ty(line)?))?;
        if line.take("hint") {
            let register = self.register(line.word("a register")?)?;
            self.program.function.set_hint(value, register);
        }
        if line.take("unset") {
            self.program.function.allow_unset(value);
        }
        Ok(())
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

    fn ty(&self, line: &mut Line<'a>) -> Result<Type, Error> {
        let word = line.word("a type or class")?;
        self.scope.types.get(word.text).copied().ok_or_else(|| word.expected("a declared type or class"))
    }

    fn register(&self, word: Word) -> Result<Register, Error> {
        let what = "a register of a declared class, such as `r3` or `i32.3`";
        let register = self.scope.register(word.text).ok_or_else(|| word.expected(what))?;
        if self.program.machine.has_register(register) {
            return Ok(register);
        }
        let size = self.program.machine.limit(register.class());
        Err(word.position.error(format!("there is no {}: the size of its class is {size}", word.text)))
    }
}
