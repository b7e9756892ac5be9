//! Proves the operands of the effects and the trapping reads equal, with one rule for each goal.
//!
//! A goal is assumed while its premises are proved, which is what lets a loop's phis be compared. Nothing
//! is taken back: if one premise fails, the whole check does. Where several rules apply, the choice is a
//! [guess](super::guess) or comes from the [search](super::search). Neither is trusted, since a wrong choice
//! can only make the check fail. The cost is linear in the goals and their premises.

use super::guess::Guesser;
use super::rules::{Goal, Premise, Reduced, Rule};
use super::search::Search;
use super::{Bodies, SIDES, Side};
use crate::budget::OutOfSteps;
use crate::hash::{self, HashMap};
use crate::model::value::{Casts, Term, TermId, Value};

/// What a goal in the hash table costs, so that the budget bounds their memory.
const STEPS_PER_HASHED_GOAL: usize = 4;

pub(super) enum CheckError {
    /// With these rules, a premise is false.
    False,
    /// One nondeterministic evaluation would have two partners.
    PairedTwice,
    OutOfSteps,
}

impl From<OutOfSteps> for CheckError {
    fn from(_: OutOfSteps) -> Self {
        Self::OutOfSteps
    }
}

/// The goals that are assumed.
#[derive(Default)]
pub(super) struct Assumed {
    /// For each term of the rewrite, the first value of the original that it is assumed equal to. The
    /// partner of an application is an application.
    partners: Vec<Option<Value>>,
    /// For each application of the original, whether it is assumed equal to one of the rewrite.
    is_paired: Vec<bool>,
    /// All goals that `partners` does not hold.
    others: HashMap<Goal, ()>,
}

impl Assumed {
    #[inline]
    pub fn partner(&self, rewritten: Value) -> Option<Value> {
        *self.partners.get(rewritten.term()?.index())?
    }

    #[inline]
    pub fn is_paired(&self, side: Side, application: TermId) -> bool {
        if side == 0 {
            self.is_paired[application.index()]
        } else {
            self.partners[application.index()].is_some()
        }
    }

    /// Returns whether the goal is new.
    #[inline(always)]
    fn insert(&mut self, goal: Goal, bodies: &mut Bodies<'_>) -> Result<bool, CheckError> {
        let plain = match goal {
            Goal::Applications([a, b]) => Some((Value::of_term(a), b)),
            Goal::AtJoin(_, [a, b]) if (a.casts, b.casts) == (Casts::None, Casts::None) => {
                let is_phi = matches!(bodies.traces[1].term(b.value), Some(Term::Phi(_)));
                b.value.term().filter(|_| is_phi).map(|b| (a.value, b))
            }
            _ => None,
        };
        let mut is_vacant = false;
        if let Some((a, b)) = plain {
            if b.index() >= self.partners.len() {
                self.partners.resize(2 * bodies.traces[1].terms.len() - self.partners.len(), None);
            }
            match &mut self.partners[b.index()] {
                Some(partner) if *partner == a => return Ok(false),
                Some(_) => {}
                vacant => (*vacant, is_vacant) = (Some(a), true),
            }
        }
        if let Goal::Applications([a, _]) = goal {
            let was_paired = std::mem::replace(&mut self.is_paired[a.index()], true);
            if bodies.traces[0].application(a).is_nondeterministic && (was_paired || !is_vacant) {
                return Err(CheckError::PairedTwice);
            }
        }
        Ok(is_vacant || {
            bodies.budget.count(STEPS_PER_HASHED_GOAL);
            self.others.insert(goal, ()).is_none()
        })
    }
}

#[derive(Default)]
pub(super) struct Checker {
    assumed: Assumed,
    /// Premises still to prove: equations with no casts, and the rest.
    plain: Vec<[Value; 2]>,
    pending: Vec<Premise>,
    /// Commutative operators whose order of operands may be clearer once all else is proved.
    deferred: Vec<[TermId; 2]>,
    guesser: Guesser,
}

impl Checker {
    /// Takes the rules that `search` found, or else guesses them.
    pub fn check(&mut self, bodies: &mut Bodies<'_>, search: Option<&Search>) -> Result<(), CheckError> {
        self.reset(bodies);
        for rank in 0..bodies.traces[0].operands.len() {
            let values = [bodies.traces[0].operands[rank], bodies.traces[1].operands[rank]];
            if !values[0].is_plainly(values[1]) {
                self.plain.push(values);
            }
        }
        // In program order, most operands find their own operands proved.
        self.plain.reverse();
        self.prove_all(bodies, search)?;

        // Most reads were paired as operands. The others matter only for their traps, and need a partner too.
        // A later read may have an earlier one as its operand.
        for side in SIDES {
            for read in (0..bodies.traces[side].run_members.len()).rev() {
                if !self.assumed.is_paired(side, bodies.traces[side].run_members[read].term) {
                    self.pending.push(Premise::Goal(Goal::HasPartner(side, read as u32)));
                    self.prove_all(bodies, search)?;
                }
            }
        }
        Ok(())
    }

    fn reset(&mut self, bodies: &Bodies<'_>) {
        let Assumed { partners, is_paired, others } = &mut self.assumed;
        partners.clear();
        partners.resize(bodies.traces[1].terms.len(), None);
        is_paired.clear();
        is_paired.resize(bodies.traces[0].executed_terms.index(), false);
        hash::reset(others);
        self.plain.clear();
        self.pending.clear();
        self.deferred.clear();
        self.guesser.reset();
    }

    fn prove_all(&mut self, bodies: &mut Bodies<'_>, search: Option<&Search>) -> Result<(), CheckError> {
        loop {
            let plain = if search.is_none() { self.prove_like_trees(bodies) } else { self.plain.pop() };
            let premise = match plain.map(Premise::plain).or_else(|| self.pending.pop()) {
                Some(premise) => premise,
                None => {
                    let Some(terms) = self.deferred.pop() else { return Ok(bodies.budget.spend(0)?) };
                    let rule = self.guesser.order_at_last(bodies, &self.assumed, terms);
                    self.apply(bodies, Goal::Applications(terms), rule)?;
                    continue;
                }
            };
            bodies.budget.spend(1)?;
            let goal = match premise {
                Premise::Goal(goal) => goal,
                Premise::Equal(equation) => match bodies.reduce(equation)? {
                    Reduced::True => continue,
                    Reduced::False => return Err(CheckError::False),
                    Reduced::Goal(goal) => goal,
                },
            };
            if !self.assumed.insert(goal, bodies)? {
                continue;
            }
            let rule = match (search, goal) {
                (Some(search), _) => search.rule_for(goal).ok_or(CheckError::False)?,
                (None, Goal::Applications(terms)) => match Guesser::order(bodies, &self.assumed, terms) {
                    Some(rule) => rule,
                    None => {
                        self.deferred.push(terms);
                        continue;
                    }
                },
                (None, Goal::HasPartner(side, read)) => {
                    self.guesser.partner(bodies, &self.assumed, side, read)
                }
                (None, _) => Rule::EachEdge,
            };
            self.apply(bodies, goal, rule)?;
        }
    }

    #[inline(always)]
    fn apply(&mut self, bodies: &mut Bodies<'_>, goal: Goal, rule: Rule) -> Result<(), CheckError> {
        let applies = bodies.apply(goal, rule, |premise| match premise {
            Premise::Equal([a, b]) if (a.casts, b.casts) == (Casts::None, Casts::None) => {
                if !a.value.is_plainly(b.value) {
                    self.plain.push([a.value, b.value]);
                }
            }
            _ => self.pending.push(premise),
        });
        if applies { Ok(()) } else { Err(CheckError::False) }
    }

    /// The short way for most equations: [`Rule::Operands`] on deterministic operators that have no partner
    /// yet and leave no choice. Returns the first equation that is not of that kind.
    #[inline(always)]
    fn prove_like_trees(&mut self, bodies: &mut Bodies<'_>) -> Option<[Value; 2]> {
        let (old, new) = (&bodies.traces[0].terms[..], &bodies.traces[1].terms[..]);
        let (partners, is_paired) = (&mut self.assumed.partners[..], &mut self.assumed.is_paired[..]);
        let mut values = self.plain.pop()?;
        loop {
            let (Some(a), Some(b)) = (values[0].term(), values[1].term()) else { return Some(values) };
            let Some(partner) = partners.get_mut(b.index()) else { return Some(values) };
            if *partner == Some(values[0]) {
                values = self.plain.pop()?;
                continue;
            }
            let (Term::Apply(x), Term::Apply(y)) = (&old[a.index()], &new[b.index()]) else {
                return Some(values);
            };
            let ([x0, x1], [y0, y1]) = (x.operands, y.operands);
            let has_one_order = x1.is_plainly(y1) || !x.operator.is_commutative();
            if partner.is_some()
                || x.operator != y.operator
                || x.context != y.context
                || x.is_nondeterministic
                || !has_one_order
            {
                return Some(values);
            }
            (*partner, is_paired[a.index()]) = (Some(values[0]), true);
            if !x1.is_plainly(y1) {
                self.plain.push([x1, y1]);
            }
            values = if x0.is_plainly(y0) { self.plain.pop()? } else { [x0, y0] };
        }
    }
}
