//! What the symbolic run of one body leaves: its graph, anchors, runs of reads, and terms.

use super::graph::{BlockId, Graph};
use std::ops::Range;
use wasmparser::{BinaryReader, Operator, OperatorsReader};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct TermId(pub u32);

/// A count of the anchors and blocks so far. Two bodies with one skeleton count alike.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Moment(pub u32);

/// The bytes of one instruction in its body.
#[derive(Clone, Copy, Debug)]
pub(super) struct Text {
    pub offset: u32,
    pub len: u8,
}

/// Consecutive entries of [`Trace::operands`].
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Operands {
    pub first: u32,
    pub count: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Cast {
    Wrap,
    Extend(Sign),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Sign {
    Signed,
    Unsigned,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum TrapKind {
    OutOfBounds,
    Null,
    /// Until its divisor is known.
    Division,
    Other,
}

/// What the value of an operator depends on, besides its operands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Context {
    Nothing,
    /// A choice of the engine's. This is the header of the innermost loop around it, or the entry.
    Choice(BlockId),
    /// State that has not changed since then.
    State(Moment),
    /// It may trap, in the run of this rank.
    Run(u32),
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Form {
    /// A scalar of any type, with an i32 sign-extended. Zero is also the zero vector and null. Terms are
    /// only ever compared as operands of one operator, so their types agree.
    Bits(i64),
    Parameter(u32),
    /// One of the values that an anchor gives.
    Outcome {
        anchor: u32,
        index: u32,
    },
    Cast(Cast, TermId),
    Apply {
        text: Text,
        result: u8,
        operands: Operands,
        context: Context,
    },
    /// One operand for each edge into its block.
    Phi(Operands),
    /// A local's value at the start of a block, or a phi that merges nothing, once that is known.
    Alias(TermId),
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Term {
    pub form: Form,
    pub block: BlockId,
}

#[derive(Clone, Debug)]
pub(super) struct Anchor {
    /// Just the opcode, where the immediates are labels.
    pub text: Text,
    pub block: BlockId,
    pub operands: Operands,
    /// In [`Trace::details`]: what its labels and tags come to.
    pub details: Range<u32>,
}

/// A read that may trap.
#[derive(Clone, Copy)]
pub(super) struct Hazard {
    pub term: TermId,
    pub kind: TrapKind,
    pub moment: Moment,
    pub offset: u32,
}

#[derive(Default)]
pub(super) struct Trace {
    pub graph: Graph,
    pub terms: Vec<Term>,
    pub operands: Vec<TermId>,
    pub phis: Vec<TermId>,
    pub anchors: Vec<Anchor>,
    pub details: Vec<u32>,
    pub hazards: Vec<Hazard>,
    /// Into `hazards`.
    pub runs: Vec<Range<usize>>,
}

impl Trace {
    pub const ZERO: TermId = TermId(0);

    pub fn reset(&mut self, parameters: u32) {
        self.graph.reset();
        self.terms.clear();
        self.operands.clear();
        self.phis.clear();
        self.anchors.clear();
        self.details.clear();
        self.hazards.clear();
        self.runs.clear();
        self.define(Form::Bits(0));
        (0..parameters).for_each(|index| _ = self.define(Form::Parameter(index)));
    }

    pub fn parameter(index: u32) -> TermId {
        TermId(1 + index)
    }

    /// A new term in the current block.
    #[inline]
    pub fn define(&mut self, form: Form) -> TermId {
        self.terms.push(Term { form, block: self.graph.current() });
        TermId(self.terms.len() as u32 - 1)
    }

    /// A phi whose operands are still to be filled in.
    pub fn define_phi(&mut self, block: BlockId) -> TermId {
        let phi = TermId(self.terms.len() as u32);
        self.terms.push(Term { form: Form::Phi(Operands::default()), block });
        self.phis.push(phi);
        phi
    }

    #[inline]
    pub fn term(&self, id: TermId) -> &Term {
        &self.terms[id.0 as usize]
    }

    #[inline]
    pub fn set_form(&mut self, id: TermId, form: Form) {
        self.terms[id.0 as usize].form = form;
    }

    #[inline]
    pub fn store(&mut self, terms: &[TermId]) -> Operands {
        let first = self.operands.len() as u32;
        for &term in terms {
            self.operands.push(term);
        }
        Operands { first, count: terms.len() as u32 }
    }

    #[inline]
    pub fn list(&self, operands: Operands) -> &[TermId] {
        &self.operands[operands.first as usize..][..operands.count as usize]
    }

    /// Makes an alias of each wrap of an extension, so that no chain of casts is long.
    pub fn cancel_casts(&mut self) {
        for id in (0..self.terms.len() as u32).map(TermId) {
            let Form::Cast(cast, inner) = self.term(id).form else { continue };
            let inner = self.unalias(inner);
            match (cast, self.term(inner).form) {
                (Cast::Wrap, Form::Cast(Cast::Extend(_), narrow)) => self.set_form(id, Form::Alias(narrow)),
                _ => self.set_form(id, Form::Cast(cast, inner)),
            }
        }
    }

    /// The end of the chain of aliases from `id`, which it shortens.
    #[inline]
    pub fn unalias(&mut self, id: TermId) -> TermId {
        let mut end = id;
        while let Form::Alias(next) = self.term(end).form {
            end = next;
        }
        let mut at = id;
        while let Form::Alias(next) = self.term(at).form
            && next != end
        {
            self.set_form(at, Form::Alias(end));
            at = next;
        }
        end
    }
}

/// A trace with the body that its texts point into.
#[derive(Clone, Copy)]
pub(super) struct Side<'a> {
    pub body: &'a [u8],
    pub trace: &'a Trace,
}

impl<'a> Side<'a> {
    #[inline]
    pub fn bytes(&self, text: Text) -> &'a [u8] {
        &self.body[text.offset as usize..][..usize::from(text.len)]
    }
}

/// Whether two instructions are one operator with the same immediates, however their LEBs are padded.
/// The depth of a `br_on_*` is left out: its edge is compared instead.
#[inline(always)]
pub(super) fn same_operator(a: &[u8], b: &[u8]) -> bool {
    a.len() == b.len() && a.iter().zip(b).all(|(a, b)| a == b) || same_when_parsed(a, b)
}

#[inline(never)]
fn same_when_parsed(a: &[u8], b: &[u8]) -> bool {
    match (a.split_first(), b.split_first()) {
        (Some((opcode, _)), Some((other, _))) if opcode != other => false,
        // A call or a global's index, as linkers pad them.
        (Some((0x10 | 0x23 | 0x24, a)), Some((_, b))) => {
            let index = |bytes| BinaryReader::new(bytes, 0).read_var_u32().ok();
            index(a).is_some_and(|a| Some(a) == index(b))
        }
        _ => parse(a).is_some_and(|a| Some(a) == parse(b)),
    }
}

fn parse(bytes: &[u8]) -> Option<Operator<'_>> {
    let mut operator = OperatorsReader::new(BinaryReader::new(bytes, 0)).read().ok()?;
    if let Operator::BrOnCast { relative_depth, .. } | Operator::BrOnCastFail { relative_depth, .. } =
        &mut operator
    {
        *relative_depth = 0;
    }
    Some(operator)
}
