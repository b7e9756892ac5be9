//! Finds a rule for each goal where guessing failed, or else shows which operand has no proof.
//!
//! The goals form an and-or graph, and the provable ones are its greatest fixed point. It is solved locally,
//! after Liu and Smolka: a goal is assumed under its first rule, and when a premise is refuted, only the
//! goals that rest on it move on to their next rule. No work is ever redone, so the cost is linear in the
//! goals that are met. Fingerprints keep those few, by refuting most wrong pairs at sight.

mod matching;

use super::fingerprint::Fingerprints;
use super::rules::{Goal, Premise, Reduced, Rule};
use super::{Bodies, SIDES, Stop};
use crate::ProofFailure;
use crate::budget::OutOfSteps;
use crate::hash::HashMap;
use crate::model::id;

/// What a node and a dependency cost, so that the budget bounds their memory.
const STEPS_PER_NODE: usize = 16;
const STEPS_PER_PREMISE: usize = 2;

id! {
    /// A goal that the search has met.
    NodeId
}

struct Node {
    goal: Goal,
    /// The rank of its present rule among those that may apply. None once all have failed.
    attempt: Option<u32>,
    /// The latest in `Search::dependents`.
    dependents: Option<u32>,
}

/// A node that has a premise under the rule of this rank.
#[derive(Clone, Copy)]
struct Dependent {
    node: NodeId,
    attempt: u32,
    earlier: Option<u32>,
}

/// What the two bodies need in order to behave alike.
#[derive(Clone, Copy)]
enum Root {
    /// The operands of this rank in `Trace::operands` are equal.
    Operand(u32),
    /// The trapping reads of this rank are equal.
    Read(usize),
}

#[derive(Default)]
pub(super) struct Search {
    fingerprints: Fingerprints,
    nodes: Vec<Node>,
    ids: HashMap<Goal, NodeId>,
    dependents: Vec<Dependent>,
    /// Nodes whose present rule is still to be applied.
    unexpanded: Vec<NodeId>,
    roots: Vec<(Root, NodeId)>,
    premises: Vec<Premise>,
    /// What the premises of the last rule came to.
    subgoals: Vec<Goal>,
}

impl Search {
    pub fn run(bodies: &mut Bodies<'_>) -> Result<Self, Stop> {
        let mut search = Self::default();
        search.fingerprints.compute(bodies);
        let operands = (0..bodies.traces[0].operands.len() as u32).map(Root::Operand);
        for root in operands.chain((0..bodies.traces[0].reads.len()).map(Root::Read)) {
            let premise = match root {
                Root::Operand(rank) => {
                    Premise::plain(SIDES.map(|side| bodies.traces[side].operands[rank as usize]))
                }
                Root::Read(rank) => Premise::plain(bodies.reads(rank)),
            };
            let holds = match search.reduce(bodies, premise)? {
                Reduced::Goal(goal) => {
                    let node = search.node(bodies, goal);
                    search.roots.push((root, node));
                    search.solve(bodies)?;
                    search.nodes[node.index()].attempt.is_some()
                }
                decided => matches!(decided, Reduced::True),
            };
            if !holds {
                return Err(Stop::Failed(root.failure(bodies, None)));
            }
        }
        Ok(search)
    }

    pub fn rule_for(&self, goal: Goal) -> Option<Rule> {
        self.rule(goal, self.nodes[self.ids.get(&goal)?.index()].attempt?)
    }

    /// The rules that may apply to a goal, the likeliest first.
    fn rule(&self, goal: Goal, attempt: u32) -> Option<Rule> {
        let rules: &[Rule] = match goal {
            Goal::Applications(_) => &[Rule::Operands, Rule::ExchangedOperands],
            Goal::AtJoin(..) => &[Rule::SameWritesInLoops, Rule::SameWrites, Rule::EachEdge],
            Goal::Writes(_) => &[Rule::Halves],
        };
        rules.get(attempt as usize).copied()
    }

    fn reduce(&self, bodies: &mut Bodies<'_>, premise: Premise) -> Result<Reduced, OutOfSteps> {
        match premise {
            Premise::Goal(goal) => Ok(Reduced::Goal(goal)),
            Premise::Equal([a, b]) if self.fingerprints.may_be_equal([a.value, b.value]) => {
                bodies.reduce([a, b])
            }
            Premise::Equal(_) => Ok(Reduced::False),
        }
    }

    fn node(&mut self, bodies: &mut Bodies<'_>, goal: Goal) -> NodeId {
        *self.ids.entry(goal).or_insert_with(|| {
            bodies.budget.count(STEPS_PER_NODE);
            let id = NodeId(self.nodes.len() as u32);
            self.nodes.push(Node { goal, attempt: Some(0), dependents: None });
            self.unexpanded.push(id);
            id
        })
    }

    fn is_refuted(&self, goal: Goal) -> bool {
        self.ids.get(&goal).is_some_and(|id| self.nodes[id.index()].attempt.is_none())
    }

    /// Fills `subgoals`. False if the rule does not apply, or a premise is known to be false.
    fn try_rule(&mut self, bodies: &mut Bodies<'_>, goal: Goal, rule: Rule) -> Result<bool, OutOfSteps> {
        self.premises.clear();
        self.subgoals.clear();
        let applies = bodies.apply(goal, rule, |premise| self.premises.push(premise));
        bodies.budget.spend(1 + STEPS_PER_PREMISE * self.premises.len())?;
        for &premise in &self.premises {
            match self.reduce(bodies, premise)? {
                Reduced::True => {}
                Reduced::Goal(goal) if !self.is_refuted(goal) => self.subgoals.push(goal),
                _ => return Ok(false),
            }
        }
        Ok(applies)
    }

    /// Afterwards each node that is not refuted has a proof.
    fn solve(&mut self, bodies: &mut Bodies<'_>) -> Result<(), OutOfSteps> {
        while let Some(id) = self.unexpanded.pop() {
            let Node { goal, attempt: Some(attempt), .. } = self.nodes[id.index()] else { continue };
            let Some(rule) = self.rule(goal, attempt) else {
                self.refute(id);
                continue;
            };
            if !self.try_rule(bodies, goal, rule)? {
                self.abandon(id, attempt);
                continue;
            }
            for rank in 0..self.subgoals.len() {
                let premise = self.node(bodies, self.subgoals[rank]);
                let earlier = self.nodes[premise.index()].dependents.replace(self.dependents.len() as u32);
                self.dependents.push(Dependent { node: id, attempt, earlier });
            }
        }
        Ok(())
    }

    /// Moves a node on to its next rule, if it is still at this one.
    fn abandon(&mut self, id: NodeId, attempt: u32) {
        let node = &mut self.nodes[id.index()];
        if node.attempt == Some(attempt) {
            node.attempt = Some(attempt + 1);
            self.unexpanded.push(id);
        }
    }

    fn refute(&mut self, id: NodeId) {
        let node = &mut self.nodes[id.index()];
        let mut next = node.dependents.take();
        node.attempt = None;
        while let Some(Dependent { node, attempt, earlier }) = next.map(|rank| self.dependents[rank as usize])
        {
            self.abandon(node, attempt);
            next = earlier;
        }
    }
}

impl Root {
    /// `reason` replaces the usual one.
    fn failure(self, bodies: &Bodies<'_>, reason: Option<&str>) -> ProofFailure {
        let (offsets, usual) = match self {
            Self::Operand(rank) => {
                let effects = &bodies.traces[0].effects;
                let effect = effects.partition_point(|effect| effect.operands_end <= rank);
                let first = effects[..effect].last().map_or(0, |before| before.operands_end);
                let offsets = SIDES.map(|side| bodies.traces[side].effects[effect].offset);
                (offsets, format!("operand {} may differ", rank - first + 1))
            }
            Self::Read(rank) => {
                let offsets = SIDES.map(|side| bodies.traces[side].reads[rank].offset);
                (offsets, "one body may trap where the other does not".to_owned())
            }
        };
        ProofFailure::new(offsets, reason.unwrap_or(&usual))
    }
}
