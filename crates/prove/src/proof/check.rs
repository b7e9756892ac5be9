//! Proves the operands of the effects and the trapping reads equal, with one rule for each goal.
//!
//! A goal is assumed while its premises are proved, which is what lets a loop's phis be compared. Nothing
//! is taken back: if one premise fails, the whole check does. Where several rules apply, the choice is a
//! [guess](super::guess) or comes from the [search](super::search). Neither is trusted, since a wrong choice
//! can only make the check fail. The cost is linear in the goals and their premises.

use super::Bodies;
use super::guess::Guesser;
use super::rules::{Goal, Premise, Reduced, Rule};
use super::search::Search;
use crate::budget::OutOfSteps;
use crate::hash::{self, HashMap};
use crate::model::value::{CastValue, Casts, Term, TermId, Value};

/// What a goal in the hash table costs, so that the budget bounds their memory.
const STEPS_PER_HASHED_GOAL: usize = 4;

/// Phis are made during the check, so the tables of partners grow.
const PLACES_ADDED_AT_ONCE: usize = 64;

/// Where the rules come from.
#[derive(Clone, Copy)]
pub(super) enum Strategy<'a> {
    /// Guesses without fingerprints, and takes each phi edge by edge.
    GuessQuickly,
    /// The same with fingerprints.
    GuessByEdges,
    /// Guesses, and compares the writes of two locals wherever they have as many.
    GuessByWrites,
    Found(&'a Search),
}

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
    /// For each phi of the rewrite, the first goal about it under casts: the original's value, and the casts.
    cast_partners: Vec<Option<(CastValue, Casts)>>,
    /// All other goals.
    others: HashMap<Goal, ()>,
}

impl Assumed {
    #[inline]
    pub fn partner(&self, rewritten: Value) -> Option<Value> {
        *self.partners.get(rewritten.term()?.index())?
    }

    /// Returns whether the goal is new.
    #[inline(always)]
    fn insert(&mut self, goal: Goal, bodies: &mut Bodies<'_>) -> Result<bool, CheckError> {
        let is_vacant = match goal {
            Goal::Applications([a, b]) => {
                let Some(is_vacant) = occupy(&mut self.partners, b.index(), Value::of_term(a)) else {
                    return Ok(false);
                };
                let was_paired = std::mem::replace(&mut self.is_paired[a.index()], true);
                if (was_paired || !is_vacant) && bodies.traces[0].application(a).is_nondeterministic {
                    return Err(CheckError::PairedTwice);
                }
                Some(is_vacant)
            }
            Goal::AtJoin(_, [a, b]) => match (b.value.term(), bodies.traces[1].term(b.value)) {
                (Some(phi), Some(Term::Phi(_))) if (a.casts, b.casts) == (Casts::None, Casts::None) => {
                    occupy(&mut self.partners, phi.index(), a.value)
                }
                (Some(phi), Some(Term::Phi(_))) => occupy(&mut self.cast_partners, phi.index(), (a, b.casts)),
                _ => Some(false),
            },
            _ => Some(false),
        };
        let Some(is_vacant) = is_vacant else { return Ok(false) };
        Ok(is_vacant || {
            bodies.budget.count(STEPS_PER_HASHED_GOAL);
            self.others.insert(goal, ()).is_none()
        })
    }
}

/// Puts `partner` in a place if that is vacant, and returns whether it was. None if it is there already.
#[inline(always)]
fn occupy<T: Copy + PartialEq>(places: &mut Vec<Option<T>>, place: usize, partner: T) -> Option<bool> {
    if place >= places.len() {
        places.resize(place + PLACES_ADDED_AT_ONCE, None);
    }
    match &mut places[place] {
        Some(held) => (*held != partner).then_some(false),
        vacant => Some(vacant.replace(partner).is_none()),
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
    pub fn check(&mut self, bodies: &mut Bodies<'_>, strategy: Strategy<'_>) -> Result<(), CheckError> {
        self.reset(bodies);
        self.guesser.reset(!matches!(strategy, Strategy::GuessQuickly));
        // Last on the stack is first in the program, so that most operands find their own operands proved.
        let operands = bodies.traces[0].operands.iter().zip(&bodies.traces[1].operands).rev();
        self.plain.resize(operands.len(), [Value::ZERO; 2]);
        let mut kept = 0;
        for (&a, &b) in operands {
            // Which are plainly equal is hard to predict, so the next overwrites those.
            self.plain[kept] = [a, b];
            kept += usize::from(!a.is_plainly(b));
        }
        self.plain.truncate(kept);
        self.prove_all(bodies, strategy)?;

        // Most reads were paired as operands. The others matter only for their traps. A later read may have an
        // earlier one as its operand.
        for rank in (0..bodies.traces[1].reads.len()).rev() {
            let reads = bodies.reads(rank);
            if self.assumed.partner(reads[1]) != Some(reads[0]) {
                self.plain.push(reads);
                self.prove_all(bodies, strategy)?;
            }
        }
        Ok(())
    }

    fn reset(&mut self, bodies: &Bodies<'_>) {
        let Assumed { partners, is_paired, cast_partners, others } = &mut self.assumed;
        partners.clear();
        partners.resize(bodies.traces[1].terms.len(), None);
        is_paired.clear();
        is_paired.resize(bodies.traces[0].executed_terms.index(), false);
        cast_partners.clear();
        hash::reset(others);
        self.plain.clear();
        self.pending.clear();
        self.deferred.clear();
    }

    fn prove_all(&mut self, bodies: &mut Bodies<'_>, strategy: Strategy<'_>) -> Result<(), CheckError> {
        loop {
            let plain = match strategy {
                Strategy::Found(_) => self.plain.pop(),
                _ => self.prove_like_trees(bodies),
            };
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
            let rule = match (strategy, goal) {
                (Strategy::Found(search), _) => search.rule_for(goal).ok_or(CheckError::False)?,
                (_, Goal::Applications(terms)) => match Guesser::order(bodies, &self.assumed, terms) {
                    Some(rule) => rule,
                    None => {
                        self.deferred.push(terms);
                        continue;
                    }
                },
                (_, Goal::Writes(_)) => Rule::Halves,
                (Strategy::GuessByWrites, _) if self.try_same_writes(bodies, goal) => continue,
                _ => Rule::EachEdge,
            };
            self.apply(bodies, goal, rule)?;
        }
    }

    /// A rule that does not apply leaves no premise.
    #[inline(never)]
    fn try_same_writes(&mut self, bodies: &mut Bodies<'_>, goal: Goal) -> bool {
        [Rule::SameWritesInLoops, Rule::SameWrites]
            .into_iter()
            .any(|rule| self.apply(bodies, goal, rule).is_ok())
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
    #[inline(never)]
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
            let (x, y) = match (&old[a.index()], &new[b.index()]) {
                (Term::Apply(x), Term::Apply(y)) => (x, y),
                (_, Term::Alias(..)) => {
                    // The caller proves it. No goal has an alias, so none can be mistaken for this.
                    *partner = Some(values[0]);
                    return Some(values);
                }
                _ => return Some(values),
            };
            let ([x0, x1], [y0, y1]) = (x.operands, y.operands);
            if partner.is_some()
                || x.operator != y.operator
                || x.context != y.context
                || x.is_nondeterministic
            {
                return Some(values);
            }
            if !x1.is_plainly(y1) {
                if x.operator.is_commutative() && !x0.is_plainly(y0) {
                    return Some(values);
                }
                self.plain.push([x1, y1]);
            }
            (*partner, is_paired[a.index()]) = (Some(values[0]), true);
            values = if x0.is_plainly(y0) { self.plain.pop()? } else { [x0, y0] };
        }
    }
}
