//! The effects, trapping reads and terms of one body.

use super::cfg::BlockId;
use super::locals::Locals;
use super::operator::Operator;
use super::value::{Application, CastValue, InputId, Term, TermId, Value, ValueKind};
use crate::hash::{self, HashMap};

/// An instruction that keeps its place: a branch, call, write, allocation, handler clause or the return.
#[derive(Clone, Copy)]
pub(crate) struct Effect {
    /// Without its labels, since edges are compared instead.
    pub operator: Operator,
    pub offset: u32,
    /// Where its operands end in [`Trace::operands`].
    pub operands_end: u32,
}

/// A count of the effects and blocks so far. Two bodies with the same of those count alike.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Version(pub u32);

/// An operator that changes nothing, but may trap.
#[derive(Clone, Copy)]
pub(crate) struct TrappingRead {
    pub term: TermId,
    pub offset: u32,
    pub version: Version,
    pub is_division: bool,
}

/// How much of the trace came before a block.
#[derive(Clone, Copy, Default)]
pub(crate) struct BlockStart {
    pub term: TermId,
    pub input: InputId,
    pub effects: u32,
    pub writes: u32,
    pub offset: u32,
}

#[derive(Default)]
pub(crate) struct Trace {
    /// The offset of the body's final `end`.
    pub last_offset: u32,
    pub starts: Vec<BlockStart>,
    pub terms: Vec<Term>,
    /// The terms from here on are phis of locals, which the proof adds as it needs them.
    pub executed_terms: TermId,
    pub next_input: InputId,
    pub effects: Vec<Effect>,
    pub operands: Vec<Value>,
    /// The operands that edges take to their targets.
    pub edge_arguments: Vec<Value>,
    pub reads: Vec<TrappingRead>,
    pub has_division: bool,
    pub locals: Locals,
    /// For some phis, the one value that they take on every path, or that there is none.
    pub sole_values: HashMap<CastValue, Option<CastValue>>,
}

impl Trace {
    pub fn reset(&mut self, parameters: u32) {
        self.starts.clear();
        self.starts.push(BlockStart::default());
        self.terms.clear();
        self.next_input = InputId(parameters);
        self.effects.clear();
        self.operands.clear();
        self.edge_arguments.clear();
        self.reads.clear();
        self.has_division = false;
        hash::reset(&mut self.sole_values);
    }

    #[inline(always)]
    pub fn start_block(&mut self, offset: u32) {
        self.starts.push(BlockStart {
            term: self.next_term(),
            input: self.next_input,
            effects: self.effects.len() as u32,
            writes: self.locals.log.len() as u32,
            offset,
        });
        self.locals.start_block();
    }

    #[inline]
    pub fn version(&self) -> Version {
        Version((self.effects.len() + self.starts.len()) as u32)
    }

    #[inline]
    pub fn next_term(&self) -> TermId {
        TermId(self.terms.len() as u32)
    }

    #[inline(always)]
    pub fn define(&mut self, term: Term) -> Value {
        let id = self.next_term();
        self.terms.push(term);
        Value::of_term(id)
    }

    #[inline]
    pub fn new_input(&mut self) -> Value {
        self.next_input.0 += 1;
        Value::of_input(InputId(self.next_input.0 - 1))
    }

    #[inline(always)]
    pub fn constant(&mut self, bits: i64) -> Value {
        match Value::of_constant(bits) {
            Some(short) => short,
            None => self.define(Term::Constant(bits)),
        }
    }

    #[inline]
    pub fn term(&self, value: Value) -> Option<&Term> {
        value.term().map(|id| &self.terms[id.index()])
    }

    #[inline]
    pub fn application(&self, term: TermId) -> &Application {
        match &self.terms[term.index()] {
            Term::Apply(application) => application,
            other => unreachable!("{other:?} is no application"),
        }
    }

    /// The bits of a constant, after its casts.
    #[inline]
    pub fn bits(&self, CastValue { value, casts }: CastValue) -> Option<i64> {
        match (value.kind(), self.term(value)) {
            (ValueKind::Constant(bits), _) => Some(casts.apply(bits.into())),
            (_, Some(&Term::Constant(bits))) => Some(casts.apply(bits)),
            _ => None,
        }
    }

    /// Whether a value is a constant, or is defined in a block before `block`.
    #[inline]
    pub fn is_defined_before(&self, value: Value, block: BlockId) -> bool {
        let start = &self.starts[block.index()];
        match value.kind() {
            ValueKind::Constant(_) => true,
            ValueKind::Input(input) => input < start.input,
            ValueKind::Term(term) => match self.terms[term.index()] {
                Term::Constant(_) => true,
                Term::Phi(phi) => phi.join < block,
                _ => term < start.term,
            },
        }
    }
}
