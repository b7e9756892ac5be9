//! Guesses the order of a commutative operator's operands. A wrong guess costs only time, since the search
//! then takes over.

use super::Bodies;
use super::check::Assumed;
use super::fingerprint::Fingerprints;
use super::rules::Rule;
use crate::model::value::{Term, TermId, Value};

/// How alike two values look. Scores add up over operands.
type Score = i32;
const IMPOSSIBLE: Score = -1 << 16;
const ASSUMED: Score = 8;
const UNLIKELY: Score = -2;

/// How many levels of operands are compared once the guess cannot wait.
const LAST_DEPTH: u32 = 3;

#[derive(Default)]
pub(super) struct Guesser {
    fingerprints: Fingerprints,
    has_fingerprints: bool,
    /// Otherwise operands that look alike either way keep their order, which costs no pass over the bodies.
    uses_fingerprints: bool,
}

impl Guesser {
    pub fn reset(&mut self, uses_fingerprints: bool) {
        (self.has_fingerprints, self.uses_fingerprints) = (false, uses_fingerprints);
    }

    /// None if the operands themselves do not tell.
    #[inline]
    pub fn order(bodies: &mut Bodies<'_>, assumed: &Assumed, terms: [TermId; 2]) -> Option<Rule> {
        let (a, b) = (bodies.traces[0].application(terms[0]), bodies.traces[1].application(terms[1]));
        if a.operator != b.operator {
            return Some(Rule::ExchangedOperands);
        } else if !a.operator.is_commutative() {
            return Some(Rule::Operands);
        }
        let ([a0, a1], [b0, b1]) = (a.operands, b.operands);
        let [a0, a1, b0, b1] =
            [(0, a0), (0, a1), (1, b0), (1, b1)].map(|(side, value)| bodies.resolve(side, value).value);
        let score = |values| surface_score(bodies, assumed, values);
        let straight = score([a0, b0]) + score([a1, b1]);
        if straight >= ASSUMED || a0 == a1 && straight > IMPOSSIBLE / 2 {
            return Some(Rule::Operands);
        }
        let lead = straight - score([a1, b0]) - score([a0, b1]);
        (lead.abs() >= ASSUMED).then(|| rule_with_lead(lead))
    }

    pub fn order_at_last(&mut self, bodies: &mut Bodies<'_>, assumed: &Assumed, terms: [TermId; 2]) -> Rule {
        let (a, b) = (bodies.traces[0].application(terms[0]), bodies.traces[1].application(terms[1]));
        let ([a0, a1], [b0, b1]) = (a.operands, b.operands);
        let mut score = |values| deep_score(bodies, assumed, values, LAST_DEPTH);
        let lead = score([a0, b0]) + score([a1, b1]) - score([a1, b0]) - score([a0, b1]);
        if lead.abs() >= ASSUMED || !self.uses_fingerprints {
            return rule_with_lead(lead);
        }
        let fingerprints = self.fingerprints(bodies);
        let score = |values| if fingerprints.may_be_equal(values) { 0 } else { IMPOSSIBLE };
        rule_with_lead(lead + score([a0, b0]) + score([a1, b1]) - score([a1, b0]) - score([a0, b1]))
    }

    fn fingerprints(&mut self, bodies: &mut Bodies<'_>) -> &Fingerprints {
        if !std::mem::replace(&mut self.has_fingerprints, true) {
            self.fingerprints.compute(bodies);
        }
        &self.fingerprints
    }
}

fn rule_with_lead(of_straight: Score) -> Rule {
    if of_straight >= 0 { Rule::Operands } else { Rule::ExchangedOperands }
}

/// Of two resolved values. Casts are left out, so constants are compared by their low halves.
#[inline]
fn surface_score(bodies: &Bodies<'_>, assumed: &Assumed, [a, b]: [Value; 2]) -> Score {
    let partner = assumed.partner(b);
    if a.is_plainly(b) || partner == Some(a) {
        return ASSUMED;
    }
    let if_free = if partner.is_some() { UNLIKELY } else { 0 };
    match [bodies.traces[0].term(a), bodies.traces[1].term(b)] {
        [Some(Term::Apply(a)), Some(Term::Apply(b))] => {
            let same_operator = a.operator == b.operator || a.operator.exchanged() == Some(b.operator);
            if same_operator && (a.context == b.context || a.is_nondeterministic) {
                if_free
            } else {
                IMPOSSIBLE
            }
        }
        [Some(Term::Phi(a)), Some(Term::Phi(b))] if a.join == b.join => if_free,
        [Some(Term::Phi(_)), _] | [_, Some(Term::Phi(_))] => 2 * UNLIKELY,
        _ => match (bodies.traces[0].bits(a.into()), bodies.traces[1].bits(b.into())) {
            (Some(a), Some(b)) if a == b => ASSUMED,
            (Some(a), Some(b)) if a as i32 == b as i32 => 0,
            _ => IMPOSSIBLE,
        },
    }
}

fn deep_score(bodies: &mut Bodies<'_>, assumed: &Assumed, [a, b]: [Value; 2], depth: u32) -> Score {
    bodies.budget.count(1);
    let values = [bodies.resolve(0, a).value, bodies.resolve(1, b).value];
    let surface = surface_score(bodies, assumed, values);
    let terms = [bodies.traces[0].term(values[0]), bodies.traces[1].term(values[1])];
    let [Some(&Term::Apply(a)), Some(&Term::Apply(b))] = terms else { return surface };
    if depth == 0 || surface == IMPOSSIBLE || surface == ASSUMED {
        return surface;
    }
    let mut score =
        |[first, second]: [Value; 2]| match deep_score(bodies, assumed, [first, b.operands[0]], depth - 1) {
            IMPOSSIBLE => IMPOSSIBLE,
            // Equal operands make the whole no surer than assumed, and one unsure operand leaves it unsure.
            first => first.min(deep_score(bodies, assumed, [second, b.operands[1]], depth - 1)),
        };
    let straight = if a.operator == b.operator { score(a.operands) } else { IMPOSSIBLE };
    if straight == ASSUMED || a.operator.exchanged() != Some(b.operator) {
        return straight;
    }
    straight.max(score([a.operands[1], a.operands[0]]))
}
