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

#[derive(Clone, Copy)]
struct Limits {
    bytes: Limit,
    statement_bytes: Limit,
    parts: Limit,
    listed: Limit,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            bytes: limit(1 << 30, "bytes"),
            statement_bytes: limit(1 << 28, "bytes in lines that hold a statement"),
            parts: limit(10_000_000, "classes, values, blocks, edges, phis, instructions and operands"),
            listed: limit(1 << 25, "literals, arguments and sources of phis"),
        }
    }
}

/// Parses a machine and a function. A byte order mark is accepted, and lines may end in LF, CRLF or CR.
///
/// # Errors
///
/// The first mistake of syntax, name that is not declared, or limit that is exceeded. The rest of the contract is checked when the
/// function is validated or allocated.
pub fn parse(text: &str) -> Result<Program, Error> {
    parse_within(text, Limits::default())
}

fn parse_within(text: &str, limits: Limits) -> Result<Program, Error> {
    limits.bytes.check(text.len()).map_err(|limit| Position::START.over(limit))?;
    let lines = text.trim_start_matches('\u{feff}').lines().flat_map(|line| line.split('\r')).zip(1..);
    let mut lines = lines.map(|(text, number)| Line::new(number, text)).filter(|line| !line.is_empty());
    let Some(mut first) = lines.next() else {
        return Err(
            Position::START.error(format!("the text is empty: it should start with `regalloc {VERSION}`"))
        );
    };
    header(&mut first)?;
    let mut parser = Parser { limits, ..Parser::default() };
    let mut statement_bytes = 0;
    for mut line in lines {
        statement_bytes += line.len();
        limits.statement_bytes.check(statement_bytes).map_err(|limit| line.position.over(limit))?;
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
    limits: Limits,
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
        self.limits
            .parts
            .check(parts)
            .and(self.limits.listed.check(self.listed))
            .map_err(|limit| line.position.over(limit))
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

#[cfg(test)]
mod tests {
    use super::*;

    /// The real limits take gigabytes to reach.
    #[test]
    fn each_limit_admits_its_figure_and_refuses_one_more() {
        let text = "regalloc 1\n# a remark\nclass r\nblock a -> b(%x)\nop out %x:r, \"7\"\nblock b(%p:r)\nphi %q:r = a %x\n";
        type Field = fn(&mut Limits) -> &mut Limit;
        // Each has the line on which one less is exceeded.
        let fields: [(Field, usize, usize); 4] = [
            (|it| &mut it.bytes, text.len(), 1),
            (|it| &mut it.statement_bytes, text.lines().skip(2).map(str::len).sum(), 7),
            // A class, three values, two blocks, an edge, a phi, an instruction and its operand.
            (|it| &mut it.parts, 10, 7),
            // An argument, a literal and a source.
            (|it| &mut it.listed, 3, 7),
        ];
        let run = |field: Field, most: usize| {
            let mut limits = Limits::default();
            *field(&mut limits) = limit(most as u64, "under test");
            parse_within(text, limits).map(drop).map_err(|error| (error.line(), error.message))
        };
        for (field, figure, line) in fields {
            let refusal = format!("more than {} under test, which is the limit", figure - 1);
            assert_eq!([run(field, figure), run(field, figure - 1)], [Ok(()), Err((line, refusal))]);
        }
    }

    /// Otherwise one long line could take any amount of memory.
    #[test]
    fn a_line_is_refused_where_it_passes_a_limit() {
        let limits = Limits { parts: limit(9, "parts"), listed: limit(9, "listed"), ..Limits::default() };
        for (start, item, what) in [
            ("op ", "in %x:r, ", "parts"),
            ("copy ", "%x = %x, ", "parts"),
            ("block b -> ", "a, ", "parts"),
            ("op ", "\"7\", ", "listed"),
            ("block b -> a(", "%x, ", "listed"),
            ("phi %p:r = ", "a %x, ", "listed"),
        ] {
            // It ends in a mistake, which is never reached.
            let text = format!("regalloc 1\nclass r\nvalue %x: r\nblock a\n{start}{}?", item.repeat(20));
            let error = parse_within(&text, limits).unwrap_err();
            assert_eq!(error.message, format!("more than 9 {what}, which is the limit"), "{start}");
        }
    }
}
