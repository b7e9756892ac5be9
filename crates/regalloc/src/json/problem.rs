//! Errors as data.

use serde::Serialize;

use super::function::Source;
use crate::limits::Limit;
use crate::text::escape_controls;
use crate::{Error, ErrorKind, Place};

/// How much of a name, or of serde's message, an error repeats.
const QUOTED_CHARACTERS: usize = 60;
const SYNTAX_CHARACTERS: usize = 300;

pub(super) type Result<T> = std::result::Result<T, Box<Problem>>;

/// The `error` object of the output. A field that does not apply is left out.
#[derive(Default, Serialize)]
pub(super) struct Problem {
    kind: &'static str,
    pub message: String,
    #[serde(flatten)]
    pub location: Location,
    #[serde(flatten)]
    details: Details,
}

/// Positions count from 0, in the arrays of the input.
#[derive(Clone, Default, Serialize)]
pub(super) struct Location {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub block: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub instruction: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub operand: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub successor: Option<usize>,
}

#[derive(Default, Serialize)]
struct Details {
    #[serde(skip_serializing_if = "Option::is_none")]
    value: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    register: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    class: Option<String>,
    #[serde(flatten)]
    shortage: Option<Shortage>,
    #[serde(flatten)]
    position: Option<TextPosition>,
}

#[derive(Serialize)]
struct Shortage {
    needed: u32,
    available: u32,
    live: Vec<String>,
    live_through: Vec<String>,
}

/// Both count from 1, and the column counts bytes.
#[derive(Clone, Copy, Serialize)]
pub(super) struct TextPosition {
    pub line: usize,
    pub column: usize,
}

impl TextPosition {
    pub const START: Self = Self { line: 1, column: 1 };

    /// The position after `text`, which starts here.
    pub fn after(self, text: &str) -> Self {
        match text.rfind('\n') {
            Some(last) => Self { line: self.line + text.matches('\n').count(), column: text.len() - last },
            None => Self { column: self.column + text.len(), ..self },
        }
    }
}

pub(super) fn quoted(name: &str) -> String {
    format!("`{}`", escape_controls(&name.chars().take(QUOTED_CHARACTERS).collect::<String>()))
}

impl From<Limit> for Box<Problem> {
    fn from(limit: Limit) -> Self {
        Problem::new("limit", limit.to_string())
    }
}

impl Problem {
    pub fn new(kind: &'static str, message: String) -> Box<Self> {
        Box::new(Self { kind, message, ..Self::default() })
    }

    /// `start` is where the text that was parsed stands in the document.
    pub fn syntax(error: &serde_json::Error, start: TextPosition) -> Box<Self> {
        let column = if error.line() > 1 { error.column() } else { start.column - 1 + error.column() }.max(1);
        let line = start.line + error.line().saturating_sub(1);
        let (text, suffix) =
            (error.to_string(), format!(" at line {} column {}", error.line(), error.column()));
        let cause: String = text.trim_end_matches(&suffix).chars().take(SYNTAX_CHARACTERS).collect();
        let mut problem =
            Self::new("syntax", format!("line {line}, column {column}: {}", escape_controls(&cause)));
        problem.details.position = Some(TextPosition { line, column });
        problem
    }

    pub fn unknown(what: &str, name: &str) -> Box<Self> {
        Self::new("unknown_name", format!("there is no {what} {}", quoted(name)))
    }

    pub fn duplicate(name: &str) -> Box<Self> {
        Self::new("duplicate_name", format!("{} is declared twice", quoted(name)))
    }

    /// Sets the location of an error in the input's names or shape, and starts the message with it.
    pub fn at(mut self: Box<Self>, location: Location) -> Box<Self> {
        let positions = [
            ("instruction", location.instruction),
            ("operand", location.operand),
            ("successor", location.successor),
        ];
        let mut context = format!("block {}", quoted(location.block.as_deref().unwrap_or_default()));
        for (what, position) in positions.into_iter().filter_map(|(what, position)| Some((what, position?))) {
            context += &format!(", {what} {position}");
        }
        self.message = format!("{context}: {}", self.message);
        self.location = location;
        self
    }
}

impl Source<'_> {
    pub fn problem(&self, error: &Error) -> Box<Problem> {
        use ErrorKind::*;
        let (kind, value, register, class) = match error.kind() {
            NoSuchRegister(register) => ("no_such_register", None, Some(register), None),
            NoBlocks => ("no_blocks", None, None, None),
            EntryParameters => ("entry_parameters", None, None, None),
            ArgumentCount(_) => ("argument_count", None, None, None),
            PhiSource(value, _) => ("phi_source", Some(value), None, None),
            Undefined(value) => ("undefined", Some(value), None, None),
            WrittenTwice(value) => ("written_twice", Some(value), None, None),
            WrongClass(value, class) => ("wrong_class", Some(value), None, Some(class)),
            CopyChangesType(value, _) => ("type_mismatch", Some(value), None, None),
            Excluded(register) => ("excluded", None, Some(register), None),
            NotReserved(register) => ("not_reserved", None, Some(register), None),
            Conflict(register) => ("conflict", None, Some(register), None),
            OutOfRegisters(class) => ("out_of_registers", None, None, Some(class)),
            // The reader cannot produce the first three, and the checker finds the others only after a bug.
            ForeignHandle | EmptyType | CopyClobbers | ForeignAllocation | ConstraintBroken(_)
            | NotHeld(..) | NotListed(_) => ("internal", None, None, None),
        };
        let names = |values: &[_]| values.iter().map(|&value| self.value_name(value).to_owned()).collect();
        let details = Details {
            value: value.map(|value| self.value_name(value).to_owned()),
            register: register.map(|register| self.target.register_name(register)),
            class: class.map(|class| self.target.machine.class_name(class).to_owned()),
            shortage: error.shortage().map(|shortage| Shortage {
                needed: shortage.needed,
                available: shortage.available,
                live: names(&shortage.live),
                live_through: names(&shortage.live_through),
            }),
            position: None,
        };
        let location = self.location(error.place());
        if location.block.is_none() {
            return Box::new(Problem { kind, message: error.to_string(), location, details });
        }
        Box::new(Problem { kind, message: error.cause().to_owned(), location: Location::default(), details })
            .at(location)
    }

    fn location(&self, place: Place) -> Location {
        let function = &self.function;
        let in_block =
            |block| Location { block: Some(self.block_name(block).to_owned()), ..Location::default() };
        let at = |instruction| {
            let found = function.blocks().find_map(|block| {
                let position = function.instructions(block).iter().position(|&other| other == instruction)?;
                Some(Location { instruction: Some(position), ..in_block(block) })
            });
            found.unwrap_or_default()
        };
        match place {
            Place::Block(block) => in_block(block),
            Place::Edge(block, position) => Location { successor: Some(position), ..in_block(block) },
            Place::Instruction(instruction) => at(instruction),
            Place::Operand(instruction, position) => {
                let literals =
                    function.literals(instruction).filter(|&(before, _)| before <= position).count();
                Location { operand: Some(position + literals), ..at(instruction) }
            }
            Place::Function | Place::Class(_) | Place::Type(_) | Place::Value(_) => Location::default(),
        }
    }
}
