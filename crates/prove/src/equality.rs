//! Proves a term of the original equal to a term of the rewrite.
//!
//! A goal is split into goals on its operands, and is assumed meanwhile, which is what lets a loop's phis
//! be compared. A commutative operator gives two ways to split. The likelier is tried first, and if it
//! fails, all that was assumed since is taken back. Nothing recurses.

use super::Budget;
use super::graph::BlockId;
use super::instruction::exchanged;
use super::trace::{Cast, Context, Form, Operands, Side, Sign, TermId, Trace, same_operator};
use std::collections::{HashMap, HashSet};
use std::hash::{BuildHasherDefault, Hash, Hasher};

/// Casts around a term: first a wrap, perhaps, and then perhaps an extension. Every chain comes to that.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct View {
    wraps: bool,
    extends: Option<Sign>,
}

impl View {
    /// Takes in the casts at the top of `term`, and returns the term under them.
    #[inline]
    pub fn absorb_casts(mut self, trace: &Trace, mut term: TermId) -> (Self, TermId) {
        loop {
            term = match trace.term(term).form {
                Form::Alias(inner) => inner,
                Form::Cast(cast, inner) => {
                    match cast {
                        Cast::Wrap => self.wraps = true,
                        Cast::Extend(_) if self.wraps => self.wraps = false,
                        Cast::Extend(sign) => self.extends = Some(sign),
                    }
                    inner
                }
                _ => return (self, term),
            };
        }
    }

    pub fn of_bits(self, bits: i64) -> i64 {
        match self.extends {
            Some(Sign::Unsigned) => (bits as u32).into(),
            _ if self.wraps => (bits as i32).into(),
            _ => bits,
        }
    }
}

/// The original's term, then the rewrite's.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Goal {
    terms: [TermId; 2],
    views: [View; 2],
}

impl Hash for Goal {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        hasher.write_u64(u64::from(self.terms[0].0) << u32::BITS | u64::from(self.terms[1].0));
    }
}

/// One folded multiplication: the keys are pairs of dense numbers, and the standard hasher shows in the profile.
#[derive(Default)]
struct GoalHasher(u64);

impl Hasher for GoalHasher {
    fn write(&mut self, bytes: &[u8]) {
        bytes.iter().for_each(|&byte| self.write_u64(byte.into()));
    }

    fn write_u64(&mut self, word: u64) {
        let product = u128::from(self.0 ^ word) * 0x9e37_79b9_7f4a_7c15;
        self.0 = product as u64 ^ (product >> u64::BITS) as u64;
    }

    fn finish(&self) -> u64 {
        self.0
    }
}

impl Goal {
    fn plain(a: TermId, b: TermId) -> Self {
        Self { terms: [a, b], views: Default::default() }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Matching {
    Operators,
    WithPhi,
}

/// The other way to split a commutative operator.
struct Alternative {
    /// Its own goals are those above this height; once they are done, it is no longer needed.
    height: usize,
    assumed: usize,
    goals: [Goal; 2],
    /// The two operators, and whether this way crosses their operands.
    way: (Goal, bool),
}

#[derive(Default)]
pub(super) struct Equalities {
    /// For each term of the rewrite, the first of the original that it is held equal to, without casts.
    partner: Vec<Option<TermId>>,
    /// Every other goal that is held.
    further: HashSet<Goal, BuildHasherDefault<GoalHasher>>,
    /// For each operator of each side, how many operators of the other it is held equal to.
    matches: [Vec<u32>; 2],
    /// The goals held since the outermost began.
    assumed: Vec<(Goal, Matching)>,
    pending: Vec<Goal>,
    alternatives: Vec<Alternative>,
    /// Whether to cross the operands first, where one way has failed. It outlasts a retraction, or a chain
    /// of such operators would take exponential time.
    crosses: HashMap<Goal, bool, BuildHasherDefault<GoalHasher>>,
    /// A hash of each term that equal terms mostly share. It only decides what is tried first.
    likeness: [Vec<u32>; 2],
    /// How many goals were taken back. The hashes are made only once that has cost as much as they do.
    retracted: usize,
}

impl Equalities {
    pub fn reset(&mut self, sides: [Side<'_>; 2]) {
        // To clear a table costs its capacity, which one large function would make every later one pay.
        if !self.further.is_empty() {
            self.further = HashSet::default();
        }
        (self.retracted, self.crosses) = Default::default();
        self.partner.clear();
        self.partner.resize(sides[1].trace.terms.len(), None);
        for (index, side) in sides.into_iter().enumerate() {
            self.matches[index].clear();
            self.matches[index].resize(side.trace.terms.len(), 0);
            self.likeness[index].clear();
        }
    }

    /// Whether an operator of one side has been proved equal to an operator of the other.
    pub fn is_matched(&self, side: usize, term: TermId) -> bool {
        self.matches[side][term.0 as usize] > 0
    }

    /// If it fails, nothing that it assumed is kept.
    #[inline]
    pub fn prove(&mut self, sides: [Side<'_>; 2], [a, b]: [TermId; 2], budget: &mut Budget) -> bool {
        self.partner[b.0 as usize] == Some(a) || self.search(sides, [a, b], budget)
    }

    fn search(&mut self, sides: [Side<'_>; 2], [a, b]: [TermId; 2], budget: &mut Budget) -> bool {
        self.assumed.clear();
        self.pending.push(Goal::plain(a, b));
        while let Some(goal) = self.pending.pop() {
            while self.alternatives.pop_if(|alternative| alternative.height > self.pending.len()).is_some() {}
            if budget.spend(1) && self.split(sides, goal) {
                continue;
            }
            let alternative = self.alternatives.pop().filter(|_| budget.spend(1));
            self.retract(alternative.as_ref().map_or(0, |alternative| alternative.assumed));
            let Some(alternative) = alternative else {
                self.pending.clear();
                self.alternatives.clear();
                return false;
            };
            if self.likeness[0].is_empty() && self.retracted > self.partner.len() / 4 {
                sides.into_iter().zip(&mut self.likeness).for_each(|(side, hashes)| hash_terms(side, hashes));
            }
            self.crosses.extend([alternative.way]);
            self.pending.truncate(alternative.height);
            self.pending.extend(alternative.goals);
        }
        self.alternatives.clear();
        true
    }

    /// Replaces a goal by those that imply it. False if there are none.
    #[inline]
    fn split(&mut self, sides: [Side<'_>; 2], goal: Goal) -> bool {
        let [a, b] = goal.terms;
        if self.partner[b.0 as usize] == Some(a) && goal == Goal::plain(a, b) {
            return true;
        }
        let (view_a, a) = goal.views[0].absorb_casts(sides[0].trace, goal.terms[0]);
        let (view_b, b) = goal.views[1].absorb_casts(sides[1].trace, goal.terms[1]);
        let (term_a, term_b) = (sides[0].trace.term(a), sides[1].trace.term(b));
        match (term_a.form, term_b.form) {
            (Form::Phi(_), _) | (_, Form::Phi(_)) => {
                self.split_by_edges(sides, Goal { terms: [a, b], views: [view_a, view_b] })
            }
            (Form::Bits(a), Form::Bits(b)) => view_a.of_bits(a) == view_b.of_bits(b),
            _ if view_a != view_b => false,
            (Form::Parameter(a), Form::Parameter(b)) => a == b,
            (Form::Outcome { anchor, index }, Form::Outcome { anchor: other, index: other_index }) => {
                (anchor, index) == (other, other_index)
            }
            (
                Form::Apply { text, result, operands, context },
                Form::Apply { text: text_b, result: result_b, operands: operands_b, context: context_b },
            ) => {
                if self.is_held(Goal::plain(a, b)) {
                    return true;
                }
                let same_context = match (context, context_b) {
                    (Context::Choice(_), Context::Choice(loop_b)) => {
                        loop_b <= term_a.block && !self.is_matched(0, a) && !self.is_matched(1, b)
                    }
                    _ => context == context_b,
                };
                let lists = [sides[0].trace.list(operands), sides[1].trace.list(operands_b)];
                let texts = [sides[0].bytes(text), sides[1].bytes(text_b)];
                self.assume(Goal::plain(a, b), Matching::Operators);
                same_context && result == result_b && self.split_operator(Goal::plain(a, b), texts, lists)
            }
            _ => false,
        }
    }

    #[inline]
    fn split_operator(
        &mut self,
        goal: Goal,
        [text_a, text_b]: [&[u8]; 2],
        [list_a, list_b]: [&[TermId]; 2],
    ) -> bool {
        if let (Some(opcode), &[a0, a1], &[b0, b1]) = (exchanged(text_a[0]), list_a, list_b)
            && opcode == text_b[0]
        {
            let straight = [Goal::plain(a1, b1), Goal::plain(a0, b0)];
            let crossed = [Goal::plain(a1, b0), Goal::plain(a0, b1)];
            if opcode != text_a[0] {
                self.pending.extend(crossed);
                return true;
            }
            let likeness = |goals: [Goal; 2]| {
                let alike =
                    |[a, b]: [TermId; 2]| self.likeness[0][a.0 as usize] == self.likeness[1][b.0 as usize];
                u8::from(alike(goals[0].terms)) + u8::from(alike(goals[1].terms))
            };
            let looks_crossed = || !self.likeness[0].is_empty() && likeness(crossed) > likeness(straight);
            let crosses = self.crosses.get(&goal).copied().unwrap_or_else(looks_crossed);
            let (first, second) = if crosses { (crossed, straight) } else { (straight, crossed) };
            if a0 != a1 && b0 != b1 {
                self.alternatives.push(Alternative {
                    height: self.pending.len(),
                    assumed: self.assumed.len(),
                    goals: second,
                    way: (goal, !crosses),
                });
            }
            self.pending.extend(first);
            return true;
        }
        self.pending.extend(list_a.iter().zip(list_b).rev().map(|(&a, &b)| Goal::plain(a, b)));
        list_a.len() == list_b.len() && same_operator(text_a, text_b)
    }

    /// At least one term is a phi. The later such is taken apart, and so is the other if it is of that block.
    fn split_by_edges(&mut self, sides: [Side<'_>; 2], goal: Goal) -> bool {
        if self.is_held(goal) {
            return true;
        }
        let terms = [0, 1].map(|side| sides[side].trace.term(goal.terms[side]));
        let phi_block = |side: usize| matches!(terms[side].form, Form::Phi(_)).then_some(terms[side].block);
        let join = phi_block(0).max(phi_block(1)).unwrap_or(BlockId(0));
        let mut lists: [Option<Operands>; 2] = [None; 2];
        for (term, list) in terms.into_iter().zip(&mut lists) {
            match term.form {
                Form::Phi(operands) if term.block == join => *list = Some(operands),
                Form::Bits(_) => {}
                _ if term.block < join => {}
                _ => return false,
            }
        }
        self.assume(goal, Matching::WithPhi);
        let mut previous = None;
        for edge in (0..sides[0].trace.graph.edges(join).len()).rev() {
            let on_edge =
                |side: usize| lists[side].map_or(goal.terms[side], |list| sides[side].trace.list(list)[edge]);
            let terms = [on_edge(0), on_edge(1)];
            if previous.replace(terms) != Some(terms) && terms != goal.terms {
                self.pending.push(Goal { terms, ..goal });
            }
        }
        true
    }

    #[inline]
    fn is_held(&self, goal: Goal) -> bool {
        let [a, b] = goal.terms;
        match self.partner[b.0 as usize] {
            // `assume` fills a vacant partner first, and `retract` empties it last.
            None if goal == Goal::plain(a, b) => false,
            partner if goal == Goal::plain(a, b) && partner == Some(a) => true,
            _ => self.further.contains(&goal),
        }
    }

    #[inline]
    fn assume(&mut self, goal: Goal, matching: Matching) {
        let [a, b] = goal.terms;
        match &mut self.partner[b.0 as usize] {
            vacant @ None if goal == Goal::plain(a, b) => *vacant = Some(a),
            _ => _ = self.further.insert(goal),
        }
        if matching == Matching::Operators {
            self.matches[0][a.0 as usize] += 1;
            self.matches[1][b.0 as usize] += 1;
        }
        self.assumed.push((goal, matching));
    }

    fn retract(&mut self, keep: usize) {
        self.retracted += self.assumed.len() - keep;
        for (goal, matching) in self.assumed.drain(keep..).rev() {
            let [a, b] = goal.terms;
            if goal == Goal::plain(a, b) && self.partner[b.0 as usize] == Some(a) {
                self.partner[b.0 as usize] = None;
            } else {
                self.further.remove(&goal);
            }
            if matching == Matching::Operators {
                self.matches[0][a.0 as usize] -= 1;
                self.matches[1][b.0 as usize] -= 1;
            }
        }
    }
}

fn hash_terms(side: Side<'_>, hashes: &mut Vec<u32>) {
    let mix = |a: u32, b: u32| (a.rotate_left(13) ^ b).wrapping_mul(0x9e37_79b1);
    let of_phi = |block: BlockId| mix(1, block.0);
    hashes.clear();
    for term in &side.trace.terms {
        // Only a phi can be used before it is defined.
        let of = |id: TermId| {
            hashes.get(id.0 as usize).copied().unwrap_or_else(|| of_phi(side.trace.term(id).block))
        };
        hashes.push(match term.form {
            Form::Bits(bits) => mix(2, bits as u32),
            Form::Parameter(index) => mix(3, index),
            Form::Outcome { anchor, index } => mix(mix(4, anchor), index),
            Form::Cast(_, inner) | Form::Alias(inner) => of(inner),
            Form::Phi(_) => of_phi(term.block),
            Form::Apply { text, operands, .. } => {
                let opcode = side.body[text.offset as usize];
                let sum = side
                    .trace
                    .list(operands)
                    .iter()
                    .fold(0u32, |sum, &operand| sum.wrapping_add(of(operand)));
                mix(sum, exchanged(opcode).map_or(opcode, |other| other.min(opcode)).into())
            }
        });
    }
}
