//! Chooses among provable rules so that nondeterministic evaluations pair one to one.
//!
//! ```text
//! f(x) + f(x)  then the first again     must pair as     f(x) + f(x)  then the second again
//! ```
//!
//! Goals with one provable rule come first, and fix the pairs that every proof has. Each other goal is then
//! a decision. When all rules of a decision conflict with earlier pairs, the search jumps back to the latest
//! decision that had a part in that. So it finds a matching if there is one. Decisions over the same evaluations
//! are taken together, so that a jump undoes no unrelated ones. Within such a group the worst case is
//! exponential, and ends at the budget.

use super::{NodeId, Root, Search};
use crate::budget::OutOfSteps;
use crate::hash::HashMap;
use crate::model::value::TermId;
use crate::proof::rules::Goal;
use crate::proof::{Bodies, SIDES, Side, Stop};
use std::collections::BTreeSet;

const NO_MATCHING: &str = "an evaluation that may choose its result has no partner of its own";

/// The rank of the decision that led to a goal. None if every proof needs the goal.
type Cause = Option<usize>;

struct Decision {
    node: NodeId,
    root: Root,
    cause: Cause,
    /// The rule that is tried first: the last that was taken for this goal.
    preferred: u32,
    tried: u32,
    /// The earlier decisions whose pairs have ruled out one of its rules.
    culprits: BTreeSet<usize>,
    /// The lengths of the trail and of the decisions before it was taken.
    marks: (usize, usize),
}

#[derive(Default)]
struct Matcher {
    decisions: Vec<Decision>,
    /// The goals of the proof so far, in order.
    trail: Vec<NodeId>,
    on_trail: HashMap<NodeId, ()>,
    paired_by: HashMap<(Side, TermId), Cause>,
}

impl Search {
    pub(in crate::proof) fn match_evaluations(&mut self, bodies: &mut Bodies<'_>) -> Result<(), Stop> {
        let mut matcher = Matcher::default();
        let unmatched =
            |root: Root, bodies: &Bodies<'_>| Stop::Failed(root.failure(bodies, Some(NO_MATCHING)));
        for (root, node) in self.roots.clone() {
            if matcher.include(self, bodies, vec![node], root, None)?.is_some() {
                return Err(unmatched(root, bodies));
            }
        }
        matcher.group_decisions(self, bodies)?;
        let mut level = 0;
        while level < matcher.decisions.len() {
            if matcher.decide(self, bodies, level)? {
                level += 1;
                continue;
            }
            let decision = &mut matcher.decisions[level];
            let mut culprits = std::mem::take(&mut decision.culprits);
            culprits.extend(decision.cause);
            let Some(culprit) = culprits.pop_last() else { return Err(unmatched(decision.root, bodies)) };
            bodies.budget.spend(level - culprit + culprits.len())?;
            for skipped in &mut matcher.decisions[culprit + 1..=level] {
                (skipped.tried, skipped.culprits) = Default::default();
            }
            matcher.decisions[culprit].culprits.extend(culprits);
            level = culprit;
        }
        Ok(())
    }

    /// The premises of a goal under its rule of this rank, if all of them have a proof.
    fn provable_premises(
        &mut self,
        bodies: &mut Bodies<'_>,
        goal: Goal,
        attempt: u32,
    ) -> Result<Option<Vec<NodeId>>, OutOfSteps> {
        let Some(rule) = self.rule(goal, attempt) else { return Ok(None) };
        if !self.try_rule(bodies, goal, rule)? {
            return Ok(None);
        }
        let premises: Vec<_> =
            (0..self.subgoals.len()).map(|rank| self.node(bodies, self.subgoals[rank])).collect();
        self.solve(bodies)?;
        Ok(premises.iter().all(|premise| self.nodes[premise.index()].attempt.is_some()).then_some(premises))
    }
}

fn evaluations(bodies: &Bodies<'_>, goal: Goal) -> Option<[(Side, TermId); 2]> {
    let Goal::Applications(terms) = goal else { return None };
    bodies.traces[0].application(terms[0]).is_nondeterministic.then(|| SIDES.map(|side| (side, terms[side])))
}

impl Matcher {
    /// Sorts the decisions so that those which may pair one evaluation are neighbours. Any order gives the same verdict.
    fn group_decisions(&mut self, search: &mut Search, bodies: &mut Bodies<'_>) -> Result<(), OutOfSteps> {
        // Each decision names an earlier one of its group, or itself.
        let mut leaders: Vec<usize> = (0..self.decisions.len()).collect();
        let leader_of = |leaders: &mut [usize], mut rank: usize| {
            while leaders[rank] != rank {
                leaders[rank] = leaders[leaders[rank]];
                rank = leaders[rank];
            }
            rank
        };
        let (mut reached, mut wanted_by) = (HashMap::default(), HashMap::default());
        for rank in 0..self.decisions.len() {
            let mut pending = vec![self.decisions[rank].node];
            while let Some(node) = pending.pop() {
                let goal @ Goal::Applications(terms) = search.nodes[node.index()].goal else { continue };
                for side in SIDES {
                    let other = *wanted_by.entry((side, terms[side])).or_insert(rank);
                    let [a, b] = [rank, other].map(|rank| leader_of(&mut leaders, rank));
                    leaders[a.max(b)] = a.min(b);
                }
                if reached.insert(node, ()).is_none() {
                    for attempt in 0..2 {
                        pending
                            .extend(search.provable_premises(bodies, goal, attempt)?.into_iter().flatten());
                    }
                }
            }
        }
        let mut ranked: Vec<_> = self.decisions.drain(..).enumerate().collect();
        ranked.sort_by_cached_key(|&(rank, _)| leader_of(&mut leaders, rank));
        self.decisions.extend(ranked.into_iter().map(|(_, decision)| decision));
        Ok(())
    }

    /// Adds goals to the proof, with all that they force. On a conflict, returns the cause of the earlier pair.
    fn include(
        &mut self,
        search: &mut Search,
        bodies: &mut Bodies<'_>,
        mut pending: Vec<NodeId>,
        root: Root,
        cause: Cause,
    ) -> Result<Option<Cause>, OutOfSteps> {
        while let Some(node) = pending.pop() {
            if self.on_trail.contains_key(&node) {
                continue;
            }
            let goal = search.nodes[node.index()].goal;
            if let Some(pair) = evaluations(bodies, goal) {
                if let Some(&earlier) =
                    pair.iter().filter_map(|evaluation| self.paired_by.get(evaluation)).min()
                {
                    return Ok(Some(earlier));
                }
                self.paired_by.extend(pair.map(|evaluation| (evaluation, cause)));
            }
            self.on_trail.insert(node, ());
            self.trail.push(node);
            let preferred = search.nodes[node.index()].attempt.unwrap_or_default();
            let has_choice = match goal {
                Goal::Applications(_) => search.provable_premises(bodies, goal, 1 - preferred)?.is_some(),
                // The other rules of a join may be too dear to try before they are needed.
                Goal::AtJoin(..) => true,
                Goal::Writes(_) => false,
            };
            if has_choice {
                let culprits = BTreeSet::new();
                self.decisions.push(Decision {
                    node,
                    root,
                    cause,
                    preferred,
                    tried: 0,
                    culprits,
                    marks: (0, 0),
                });
            } else {
                pending.extend(search.provable_premises(bodies, goal, preferred)?.into_iter().flatten());
            }
        }
        Ok(None)
    }

    /// Takes the next rule of a decision that conflicts with nothing. False if none is left.
    fn decide(
        &mut self,
        search: &mut Search,
        bodies: &mut Bodies<'_>,
        level: usize,
    ) -> Result<bool, OutOfSteps> {
        let Decision { node, root, tried, .. } = self.decisions[level];
        let goal = search.nodes[node.index()].goal;
        if tried == 0 {
            self.decisions[level].marks = (self.trail.len(), self.decisions.len());
            self.decisions[level].preferred = search.nodes[node.index()].attempt.unwrap_or_default();
        }
        loop {
            let Decision { preferred, tried, marks: (trail, decisions), .. } = self.decisions[level];
            self.decisions.truncate(decisions);
            for undone in self.trail.drain(trail..) {
                self.on_trail.remove(&undone);
                for evaluation in evaluations(bodies, search.nodes[undone.index()].goal).into_iter().flatten()
                {
                    self.paired_by.remove(&evaluation);
                }
            }
            // The preferred rule changes places with the first.
            let attempt = if tried == 0 { preferred } else { tried * u32::from(tried != preferred) };
            if search.rule(goal, attempt).is_none() {
                return Ok(false);
            }
            self.decisions[level].tried += 1;
            let Some(premises) = search.provable_premises(bodies, goal, attempt)? else { continue };
            match self.include(search, bodies, premises, root, Some(level))? {
                Some(earlier) => {
                    self.decisions[level].culprits.extend(earlier.filter(|&earlier| earlier < level))
                }
                None => {
                    search.nodes[node.index()].attempt = Some(attempt);
                    return Ok(true);
                }
            }
        }
    }
}
