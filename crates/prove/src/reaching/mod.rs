//! Finds the definition that reaches a get or an edge, on demand, once both runs are over.
//!
//! Let W be the last block before the query, in program order, that writes the local.
//!
//! 1. If a loop holds the query and a later write but not W, the answer is a phi at its header.
//! 2. Otherwise, if the region of W holds the query, the answer is W's write.
//! 3. Otherwise it is a phi at the first block after W whose region holds the query.
//!
//! ```text
//! set x (v1)  if  set x (v2)  end  get x    ─►    phi of x at the `end`
//! ```
//!
//! A phi is only a name, and its operands are queries in turn. So locals and edges that no proof asks about
//! cost nothing. A query costs O(log n). With debug assertions, [`reference`] checks each answer.

pub(crate) mod reference;

use crate::budget::{Budget, OutOfSteps};
use crate::hash::HashMap;
use crate::model::cfg::{BlockId, Cfg};
use crate::model::locals::LocalId;
use crate::model::trace::Trace;
use crate::model::value::{Alias, CastValue, Casts, Phi, PhiSource, Term, TermId, Value};

/// A query passes this many blocks with one edge before it leaves a phi there, for later ones to stop at.
const FREE_HOPS: u32 = 4;
/// What a new phi costs, so that the budget bounds their memory.
const STEPS_PER_PHI: usize = 6;

/// Answers queries about one body.
pub(crate) struct Resolver<'a> {
    /// The original's graph, which has the same edges and is indexed.
    pub cfg: &'a Cfg,
    /// This body's own graph, which knows what its edges carry.
    pub own_cfg: &'a Cfg,
    pub trace: &'a mut Trace,
    /// A chain of aliases on its way to being resolved.
    pub chain: &'a mut Vec<(TermId, Casts)>,
}

impl Resolver<'_> {
    /// Sees through gets and casts.
    #[inline(always)]
    pub fn resolve(&mut self, value: Value, budget: &mut Budget) -> CastValue {
        match self.trace.term(value) {
            Some(&Term::Alias(_, Some(known))) => known,
            Some(Term::Alias(_, None)) => self.resolve_chain(value, budget),
            _ => value.into(),
        }
    }

    /// Each alias is followed once. A chain ends, since a reaching definition comes before its get.
    fn resolve_chain(&mut self, mut value: Value, budget: &mut Budget) -> CastValue {
        let mut resolved = loop {
            let Some(term) = value.term() else { break value.into() };
            let casts;
            (casts, value) = match self.trace.terms[term.index()] {
                Term::Alias(_, Some(known)) => break known,
                Term::Alias(Alias::Cast(casts, operand), None) => (casts, operand),
                Term::Alias(Alias::Get(local, block), None) => {
                    (Casts::None, self.reaching(local, block, block, budget).0)
                }
                _ => break value.into(),
            };
            self.chain.push((term, casts));
        };
        while let Some((term, casts)) = self.chain.pop() {
            resolved = resolved.under(casts);
            if let Term::Alias(_, known) = &mut self.trace.terms[term.index()] {
                *known = Some(resolved);
            }
        }
        resolved
    }

    /// What a local holds at the end of `block`, and the next block that writes it.
    #[inline]
    pub fn at_end(&mut self, local: LocalId, block: BlockId, budget: &mut Budget) -> (Value, BlockId) {
        self.reaching(local, block, BlockId(block.0 + 1), budget)
    }

    /// The operand of a phi on the edge of this rank, and the first later block that may give it another.
    #[inline]
    pub fn operand(&mut self, phi: Phi, edge: usize, budget: &mut Budget) -> (Value, BlockId) {
        let edge = self.own_cfg.edges(phi.join)[edge];
        match phi.source {
            PhiSource::Local(local) => self.at_end(local, edge.from, budget),
            PhiSource::Carried(rank) => (self.trace.carried[(edge.carried + rank) as usize], edge.from),
        }
    }

    /// What a local holds in `block` after the writes of the blocks before `limit`, and the block of its
    /// next write. `limit` is `block` or the one after it.
    fn reaching(
        &mut self,
        local: LocalId,
        block: BlockId,
        limit: BlockId,
        budget: &mut Budget,
    ) -> (Value, BlockId) {
        let range = self.trace.locals.definitions_of(local);
        let (cfg, writes) = (self.cfg, &self.trace.locals.definitions[range]);
        let mut preceding = writes.partition_point(|write| write.0 < limit);
        let next_write = writes.get(preceding).map_or(BlockId::END, |write| write.0);
        let (mut at, mut hops) = (block, 0);
        budget.count(1);
        let join = loop {
            let (writer, value) = writes[preceding - 1];
            if writer != at
                && let Some(&(later, _)) = writes.get(preceding)
                && let header = cfg.shared_header(at, later)
                && header > writer
            {
                break header;
            }
            let join = cfg.region_after(writer, at);
            if join == writer {
                reference::check_write(cfg, writes, (block, limit), writer, value);
                return (value, next_write);
            }
            match cfg.edges(join) {
                [only] if hops < FREE_HOPS => (at, hops) = (only.from, hops + 1),
                _ => break join,
            }
            preceding = writes[..preceding].partition_point(|write| write.0 <= at);
        };
        reference::check_phi(cfg, writes, (block, limit), join);
        let Trace { local_phis, terms, .. } = &mut *self.trace;
        let phi = *local_phis.entry((local, join)).or_insert_with(|| {
            budget.count(STEPS_PER_PHI);
            terms.push(Term::Phi(Phi { join, source: PhiSource::Local(local) }));
            Value::of_term(TermId(terms.len() as u32 - 1))
        });
        (phi, next_write)
    }

    /// The one value that a resolved value takes on every path, seen through any phis that merely pass it
    /// on. Constants with the same bits count as one.
    pub fn sole_value(
        &mut self,
        start: CastValue,
        budget: &mut Budget,
    ) -> Result<Option<CastValue>, OutOfSteps> {
        let (mut pending, mut seen, mut sole) = (vec![start], HashMap::default(), None::<CastValue>);
        while let Some(next) = pending.pop() {
            let leaf = match (self.trace.term(next.value), self.trace.sole_values.get(&next)) {
                (_, Some(&known)) => known,
                (Some(&Term::Phi(phi)), None) => {
                    if seen.insert(next, ()).is_none() {
                        budget.spend(self.cfg.edges(phi.join).len())?;
                        for edge in 0..self.cfg.edges(phi.join).len() {
                            let operand = self.operand(phi, edge, budget).0;
                            pending.push(self.resolve(operand, budget).under(next.casts));
                        }
                    }
                    continue;
                }
                _ => Some(next),
            };
            let is_same = |a, b| a == b || self.trace.bits(a).is_some_and(|a| Some(a) == self.trace.bits(b));
            if !leaf.is_some_and(|leaf| is_same(*sole.get_or_insert(leaf), leaf)) {
                self.trace.sole_values.insert(start, None);
                return Ok(None);
            }
        }
        self.trace.sole_values.extend(seen.into_keys().map(|phi| (phi, sole)));
        Ok(sole)
    }
}
