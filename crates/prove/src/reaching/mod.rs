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
//! cost nothing. A query costs O(log n). With debug assertions, [`mod@reference`] checks each answer.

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
        let Some(term) = value.term() else { return value.into() };
        match self.trace.terms[term.index()] {
            Term::Alias(_, Some(known)) => known,
            Term::Alias(_, None) => self.resolve_alias(term, budget),
            _ => value.into(),
        }
    }

    /// Each alias is followed once. A chain ends, since a reaching definition comes before its get.
    #[inline(never)]
    fn resolve_alias(&mut self, mut alias: TermId, budget: &mut Budget) -> CastValue {
        let mut resolved = loop {
            let target = match self.trace.terms[alias.index()] {
                Term::Alias(Alias::Cast(casts, value), _) => CastValue { value, casts },
                Term::Alias(Alias::Get { local, block, preceding }, _) => {
                    self.reaching(local, (block, block), &mut { preceding }, budget).0.into()
                }
                other => unreachable!("{other:?} is no alias"),
            };
            let Some(next) = target.value.term() else { break target };
            match self.trace.terms[next.index()] {
                Term::Alias(_, Some(known)) => break known.under(target.casts),
                Term::Alias(_, None) => self.chain.push((std::mem::replace(&mut alias, next), target.casts)),
                _ => break target,
            }
        };
        loop {
            if let Term::Alias(_, known) = &mut self.trace.terms[alias.index()] {
                *known = Some(resolved);
            }
            let Some((outer, casts)) = self.chain.pop() else { return resolved };
            (alias, resolved) = (outer, resolved.under(casts));
        }
    }

    /// What a local holds at the end of `block`.
    pub fn at_end(&mut self, local: LocalId, block: BlockId, budget: &mut Budget) -> Value {
        self.reaching(local, (block, BlockId(block.0 + 1)), &mut 1, budget).0
    }

    /// The operand of a phi on the edge of this rank, which comes `from` there. Also returns a block
    /// before which no write can change it. The phi's guess at the writes before it moves to this edge.
    #[inline(always)]
    pub fn operand(
        &mut self,
        phi: &mut Phi,
        edge: usize,
        from: BlockId,
        budget: &mut Budget,
    ) -> (Value, BlockId) {
        match phi.source {
            PhiSource::Local(local, ref mut preceding) => {
                // The cases of a `br_table` that fall through all have an edge from its block.
                if let Some((block, value)) = *self.trace.locals.remembered(local)
                    && block == from
                {
                    return (value, from);
                }
                let found = self.reaching(local, (from, BlockId(from.0 + 1)), preceding, budget);
                if from == self.cfg.parent(phi.join) {
                    *self.trace.locals.remembered(local) = Some((from, found.0));
                }
                found
            }
            PhiSource::BlockParam(rank) => (
                self.trace.edge_arguments
                    [(self.own_cfg.edges(phi.join)[edge].first_argument + rank) as usize],
                from,
            ),
        }
    }

    /// What a local holds in `block` after the writes of the blocks before `limit`, and the block of its
    /// next write. `limit` is `block` or the one after it. `guess` is how many definitions may precede it.
    #[inline(always)]
    fn reaching(
        &mut self,
        local: LocalId,
        place @ (block, limit): (BlockId, BlockId),
        guess: &mut u32,
        budget: &mut Budget,
    ) -> (Value, BlockId) {
        let range = self.trace.locals.definitions_of(local);
        let (cfg, writes) = (self.cfg, &self.trace.locals.definitions[range]);
        let block_of = |rank: usize| writes.get(rank).map_or(BlockId::END, |write| write.0);
        let mut preceding = count_before(writes, limit, *guess as usize);
        *guess = preceding as u32;
        let next_write = block_of(preceding);
        let (mut at, mut later, mut hops) = (block, next_write, 0);
        budget.count(1);
        let join = loop {
            let (writer, value) = writes[preceding - 1];
            let join = if writer == at {
                writer
            } else if let Some(header) = cfg.shared_header(at, later, writer) {
                break header;
            } else {
                cfg.region_after(writer, at)
            };
            if join == writer {
                reference::check_write(cfg, writes, place, writer, value);
                return (value, next_write);
            }
            match cfg.edges(join) {
                [only] if hops < FREE_HOPS => (at, hops) = (only.from, hops + 1),
                _ => break join,
            }
            preceding = count_before(writes, BlockId(at.0 + 1), preceding);
            later = block_of(preceding);
        };
        reference::check_phi(cfg, writes, place, join);
        let Trace { locals, terms, .. } = &mut *self.trace;
        let phi = *locals.phi(local, join, cfg.len()).get_or_insert_with(|| {
            budget.count(STEPS_PER_PHI);
            terms.push(Term::Phi(Phi { join, source: PhiSource::Local(local, preceding as u32) }));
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
        // Each phi on the way, with how many of its edges have been taken.
        let (mut pending, mut seen) = (Vec::<(Phi, Casts, usize)>::new(), HashMap::default());
        let (mut next, mut sole) = (start, None);
        loop {
            let is_consistent = match (self.trace.term(next.value), self.trace.sole_values.get(&next)) {
                (_, Some(known)) => known.is_some_and(|leaf| self.is_same(*sole.get_or_insert(leaf), leaf)),
                (Some(&Term::Phi(phi)), None) => {
                    pending.extend(seen.insert(next, ()).is_none().then_some((phi, next.casts, 0)));
                    true
                }
                _ => self.is_same(*sole.get_or_insert(next), next),
            };
            if !is_consistent {
                self.trace.sole_values.insert(start, None);
                return Ok(None);
            }
            while pending.pop_if(|(phi, _, taken)| *taken == self.cfg.edges(phi.join).len()).is_some() {}
            let Some((phi, casts, taken)) = pending.last_mut() else { break };
            // The two ends of a long row of edges differ soonest, so the last is taken before the first.
            let edges = self.cfg.edges(phi.join);
            let rank = taken.checked_sub(1).unwrap_or(edges.len() - 1);
            *taken += 1;
            budget.spend(1)?;
            let operand = self.operand(phi, rank, edges[rank].from, budget).0;
            next = self.resolve(operand, budget).under(*casts);
        }
        self.trace.sole_values.extend(seen.into_keys().map(|phi| (phi, sole)));
        Ok(sole)
    }

    fn is_same(&self, a: CastValue, b: CastValue) -> bool {
        a == b || self.trace.bits(a).is_some_and(|a| Some(a) == self.trace.bits(b))
    }
}

/// How many of `writes` lie in blocks before `limit`. The first does, and `guess` is at least 1.
#[inline(always)]
fn count_before(writes: &[(BlockId, Value)], limit: BlockId, guess: usize) -> usize {
    let (earlier, later) = writes.split_at(guess);
    match (earlier, later) {
        ([.., second, last], _) if last.0 >= limit => {
            if second.0 < limit {
                guess - 1
            } else {
                earlier.partition_point(|write| write.0 < limit)
            }
        }
        (_, [next, second, ..]) if second.0 >= limit => guess + usize::from(next.0 < limit),
        (_, [next, ..]) if next.0 < limit => guess + later.partition_point(|write| write.0 < limit),
        _ => guess,
    }
}
