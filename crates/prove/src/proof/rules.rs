//! The rules of the proof. Each says which premises imply a goal; the crate's documentation says why.

use super::{Bodies, SIDES, Side};
use crate::budget::OutOfSteps;
use crate::model::cfg::BlockId;
use crate::model::locals::LocalId;
use crate::model::value::{CastValue, Casts, Phi, PhiSource, Term, TermId, Value};
use crate::reaching::reference;

/// A value of the original is equal to a value of the rewrite.
pub(super) type Equation = [CastValue; 2];

/// The next 2^`log_len` writes of a local of each body lie in the same blocks, and write equal values.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct WritePairs {
    /// In `Locals::definitions`.
    first: [u32; 2],
    log_len: u8,
    casts: [Casts; 2],
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Goal {
    /// Two applications are equal.
    Applications([TermId; 2]),
    /// Each value is a phi of this block or is defined before it, and they are equal on entering it.
    AtJoin(BlockId, Equation),
    Writes(WritePairs),
}

#[derive(Clone, Copy)]
pub(super) enum Premise {
    Equal(Equation),
    Goal(Goal),
}

impl Premise {
    #[inline]
    pub fn plain(values: [Value; 2]) -> Self {
        Self::Equal(values.map(CastValue::from))
    }
}

pub(super) enum Reduced {
    True,
    False,
    Goal(Goal),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Rule {
    /// The same operator on equal operands.
    Operands,
    /// The exchanged operator on equal operands in the other order.
    ExchangedOperands,
    /// The values are equal on each edge into the join.
    EachEdge,
    /// Two locals are equal in a dominator of the join, and are written alike from there on. It needs no
    /// phi between, so thousands of locals and thousands of edges cost their sum, and not their product.
    SameWrites,
    /// The same, from before the outermost loop around the join. It needs no phi at each loop between.
    SameWritesInLoops,
    /// Each half of the writes.
    Halves,
}

impl From<bool> for Reduced {
    fn from(holds: bool) -> Self {
        if holds { Self::True } else { Self::False }
    }
}

impl Bodies<'_> {
    /// Decides an equation, or else returns the goal that it comes to.
    #[inline(always)]
    pub(super) fn reduce(&mut self, [a, b]: Equation) -> Result<Reduced, OutOfSteps> {
        let mut values = [self.resolve(0, a.value).under(a.casts), self.resolve(1, b.value).under(b.casts)];
        loop {
            let [a, b] = values;
            let terms = [self.traces[0].term(a.value), self.traces[1].term(b.value)];
            let (side, join) = match terms {
                [Some(Term::Phi(a)), Some(Term::Phi(b))] => {
                    return Ok(Reduced::Goal(Goal::AtJoin(a.join.max(b.join), values)));
                }
                [Some(Term::Phi(phi)), _] => (0, phi.join),
                [_, Some(Term::Phi(phi))] => (1, phi.join),
                [Some(Term::Apply(_)), Some(Term::Apply(_))] => {
                    let terms = a.value.term().zip(b.value.term()).filter(|_| a.casts == b.casts);
                    return Ok(
                        terms.map_or(Reduced::False, |terms| Reduced::Goal(Goal::Applications(terms.into())))
                    );
                }
                _ => {
                    return Ok(Reduced::from(match self.traces[0].bits(a) {
                        Some(bits) => Some(bits) == self.traces[1].bits(b),
                        None => a.casts == b.casts && a.value.is_plainly(b.value),
                    }));
                }
            };
            let other = 1 - side;
            if self.traces[other].is_defined_before(values[other].value, join) {
                return Ok(Reduced::Goal(Goal::AtJoin(join, values)));
            }
            // On an edge the later value would be the last iteration's. But an operator may have sunk past
            // a join at which the other body merely keeps its result in a local.
            let Some(Term::Apply(_)) = terms[other] else { return Ok(Reduced::False) };
            let (mut resolver, budget) = self.resolver(side);
            let Some(sole) = resolver.sole_value(values[side], budget)? else { return Ok(Reduced::False) };
            values[side] = sole;
        }
    }

    /// Gives `require` the premises of a goal under a rule. False, with none given, if it does not apply.
    #[inline(always)]
    pub(super) fn apply(&mut self, goal: Goal, rule: Rule, mut require: impl FnMut(Premise)) -> bool {
        match (goal, rule) {
            (Goal::Applications(terms), Rule::Operands | Rule::ExchangedOperands) => {
                let (a, b) = (self.traces[0].application(terms[0]), self.traces[1].application(terms[1]));
                let (operator, [first, second]) = match rule {
                    Rule::Operands => (Some(a.operator), a.operands),
                    _ => (a.operator.exchanged(), [a.operands[1], a.operands[0]]),
                };
                // One choice of the engine's must not become one for each iteration.
                let same_context = match b.is_nondeterministic {
                    true => !self.traces[0].is_defined_before(Value::of_term(terms[0]), BlockId(b.context.0)),
                    false => a.context == b.context,
                };
                let applies = operator == Some(b.operator) && same_context;
                if applies {
                    require(Premise::plain([second, b.operands[1]]));
                    require(Premise::plain([first, b.operands[0]]));
                }
                applies
            }
            (Goal::AtJoin(join, values), Rule::EachEdge) => {
                self.each_edge(join, values, require);
                true
            }
            (Goal::AtJoin(join, values), Rule::SameWrites) => self.same_writes(join, join, values, require),
            (Goal::AtJoin(join, values), Rule::SameWritesInLoops) => {
                let header = self.cfg.outermost_header(join);
                header != BlockId::ENTRY && header != join && self.same_writes(header, join, values, require)
            }
            (Goal::Writes(pairs @ WritePairs { first, log_len: 0, .. }), Rule::Halves) => {
                let [a, b] = SIDES.map(|side| self.traces[side].locals.definitions[first[side] as usize]);
                if a.0 == b.0 {
                    require(Premise::Equal(under([a.1, b.1], pairs.casts)));
                }
                a.0 == b.0
            }
            (Goal::Writes(WritePairs { first, log_len, casts }), Rule::Halves) => {
                let log_len = log_len - 1;
                for first in [first, first.map(|first| first + (1 << log_len))] {
                    require(Premise::Goal(Goal::Writes(WritePairs { first, log_len, casts })));
                }
                true
            }
            _ => false,
        }
    }

    #[inline]
    fn phi_at(&self, join: BlockId, side: Side, value: CastValue) -> Option<Phi> {
        match self.traces[side].term(value.value) {
            Some(&Term::Phi(phi)) if phi.join == join => Some(phi),
            _ => None,
        }
    }

    /// A value that is no phi of the join is the same on each edge.
    #[inline(always)]
    fn on_edge(
        &mut self,
        side: Side,
        phi: &mut Option<Phi>,
        value: Value,
        (rank, from): (usize, BlockId),
    ) -> (Value, BlockId) {
        let Some(phi) = phi else { return (value, BlockId::END) };
        let (mut resolver, budget) = self.resolver(side);
        resolver.operand(phi, rank, from, budget)
    }

    #[inline]
    fn each_edge(&mut self, join: BlockId, values: Equation, mut require: impl FnMut(Premise)) {
        let (cfg, mut phis) = (self.cfg, [self.phi_at(join, 0, values[0]), self.phi_at(join, 1, values[1])]);
        let goal = [values[0].value, values[1].value];
        // An edge from within this range of blocks has the operands that its start has.
        let (mut last, mut unchanged) = (goal, BlockId::END..BlockId::END);
        self.budget.count(cfg.edges(join).len());
        for (rank, edge) in cfg.edges(join).iter().enumerate().rev() {
            if unchanged.contains(&edge.from) && cfg.are_in_one_loop(unchanged.start, edge.from) {
                reference::check_approach(cfg, unchanged.start, edge.from, unchanged.start..edge.from);
                continue;
            }
            let (a, a_until) = self.on_edge(0, &mut phis[0], goal[0], (rank, edge.from));
            let (b, b_until) = self.on_edge(1, &mut phis[1], goal[1], (rank, edge.from));
            unchanged = edge.from..cfg.region_end(edge.from).min(a_until).min(b_until);
            let operands = [a, b];
            if operands != last && operands != goal {
                require(Premise::Equal(under(operands, [values[0].casts, values[1].casts])));
                last = operands;
            }
        }
    }

    /// Compares the writes on the approach to `start`, which is `join` or the header of a loop around it.
    fn same_writes(
        &mut self,
        start: BlockId,
        join: BlockId,
        values: Equation,
        mut require: impl FnMut(Premise),
    ) -> bool {
        let local_of = |side| match self.phi_at(join, side, values[side])?.source {
            PhiSource::Local(local, _) => Some(local),
            PhiSource::BlockParam(_) => None,
        };
        let [Some(a), Some(b)] = SIDES.map(local_of) else { return false };
        let (locals, casts): ([LocalId; 2], _) = ([a, b], values.map(|value| value.casts));
        let (dominator, approach) = self.cfg.approach(start);
        reference::check_approach(self.cfg, dominator, join, approach.clone());
        let [a, b] = SIDES.map(|side| {
            let log = &mut self.traces[side].locals;
            let all = log.definitions_of(locals[side]);
            let rank = |block| {
                (all.start + log.definitions[all.clone()].partition_point(|write| write.0 < block)) as u32
            };
            rank(approach.start)..rank(approach.end)
        });
        if a.len() != b.len() {
            return false;
        }
        // Aligned powers of two, so that overlapping approaches share their goals.
        let mut first = [a.start, b.start];
        while first[0] < a.end {
            let log_len = first[0].trailing_zeros().min((a.end - first[0]).ilog2()) as u8;
            require(Premise::Goal(Goal::Writes(WritePairs { first, log_len, casts })));
            first = first.map(|first| first + (1 << log_len));
        }
        let before = SIDES.map(|side| {
            let (mut resolver, budget) = self.resolver(side);
            resolver.at_end(locals[side], dominator, budget)
        });
        require(Premise::Equal(under(before, casts)));
        true
    }
}

#[inline]
fn under([a, b]: [Value; 2], casts: [Casts; 2]) -> Equation {
    [CastValue { value: a, casts: casts[0] }, CastValue { value: b, casts: casts[1] }]
}
