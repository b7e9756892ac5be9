//! A hash of each value, as it would be if control entered every block by its first edge.
//!
//! Equal values are equal on that path too, and the hash ignores casts and the order of commutative
//! operands. So values with different fingerprints cannot be proved equal. The first edges form a tree,
//! and one walk over it, with a log to undo its writes, takes linear time.

use super::{Bodies, SIDES, Side};
use crate::hash::mix;
use crate::model::cfg::{BlockId, Cfg};
use crate::model::locals::LocalId;
use crate::model::trace::Trace;
use crate::model::value::{Alias, Phi, PhiSource, Term, Value, ValueKind};

pub(super) type Fingerprint = u32;

#[derive(Clone, Copy)]
enum Visit {
    Enter(BlockId),
    Restore(LocalId, Value),
}

#[derive(Default)]
pub(super) struct Fingerprints {
    /// Of the terms that the run defined. The phis of locals have none.
    of_terms: [Vec<Fingerprint>; 2],
    /// The first child and the next sibling of each block, in the tree of first edges.
    family: Vec<[Option<BlockId>; 2]>,
    held: Vec<Value>,
    visits: Vec<Visit>,
}

fn of_bits(bits: i64) -> Fingerprint {
    mix(1 << 32, (bits as u32).into()) as Fingerprint
}

#[inline]
fn of_value(of_terms: &[Fingerprint], value: Value) -> Option<Fingerprint> {
    match value.kind() {
        ValueKind::Term(term) => of_terms.get(term.index()).copied(),
        ValueKind::Input(input) => Some(mix(2 << 32, input.0.into()) as Fingerprint),
        ValueKind::Constant(bits) => Some(of_bits(bits.into())),
    }
}

impl Fingerprints {
    #[inline]
    pub fn of(&self, side: Side, value: Value) -> Option<Fingerprint> {
        of_value(&self.of_terms[side], value)
    }

    #[inline]
    pub fn may_be_equal(&self, [a, b]: [Value; 2]) -> bool {
        self.of(0, a).zip(self.of(1, b)).is_none_or(|(a, b)| a == b)
    }

    pub fn compute(&mut self, bodies: &mut Bodies<'_>) {
        self.family.clear();
        self.family.resize(bodies.cfg.len(), [None; 2]);
        for block in (1..bodies.cfg.len() as u32).map(BlockId) {
            let parent = bodies.cfg.earliest_source(block);
            self.family[block.index()][1] = self.family[parent.index()][0].replace(block);
        }
        for side in SIDES {
            self.walk(bodies.own_cfgs[side], bodies.traces[side], side);
            bodies.budget.count(self.of_terms[side].len());
        }
    }

    fn walk(&mut self, cfg: &Cfg, trace: &Trace, side: Side) {
        let (hashes, locals) = (&mut self.of_terms[side], &trace.locals);
        hashes.clear();
        hashes.resize(trace.executed_terms.index(), 0);
        self.held.clear();
        self.held.extend((0..locals.len() as u32).map(|local| locals.initial_value(LocalId(local))));
        self.visits.push(Visit::Enter(BlockId::ENTRY));
        while let Some(visit) = self.visits.pop() {
            let block = match visit {
                Visit::Enter(block) => block,
                Visit::Restore(local, value) => {
                    self.held[local.index()] = value;
                    continue;
                }
            };
            let (start, next) = (trace.starts[block.index()], trace.starts.get(block.index() + 1));
            for term in start.term.index()..next.map_or(trace.executed_terms, |next| next.term).index() {
                let of = |value| of_value(hashes, value).unwrap_or_default();
                hashes[term] = match trace.terms[term] {
                    Term::Constant(bits) => of_bits(bits),
                    Term::Alias(Alias::Cast(_, operand), _) => of(operand),
                    Term::Alias(Alias::Get { local, .. }, _)
                    | Term::Phi(Phi { source: PhiSource::Local(local, _), .. }) => {
                        of(self.held[local.index()])
                    }
                    Term::Phi(Phi { source: PhiSource::BlockParam(rank), .. }) => cfg
                        .edges(block)
                        .last()
                        .map_or(0, |edge| of(trace.edge_arguments[(edge.first_argument + rank) as usize])),
                    Term::Apply(it) => {
                        let [a, b] = it.operands.map(of);
                        let straight = (it.operator.bits(), a, b);
                        let exchanged = it.operator.exchanged().map(|operator| (operator.bits(), b, a));
                        let (operator, a, b) =
                            exchanged.map_or(straight, |exchanged| exchanged.min(straight));
                        let context = if it.is_nondeterministic { 0 } else { it.context.0 };
                        mix(mix(operator, u64::from(context) << 24), u64::from(a) << 32 | u64::from(b))
                            as Fingerprint
                    }
                };
            }
            let [child, sibling] = self.family[block.index()];
            self.visits.extend(sibling.map(Visit::Enter));
            let Some(child) = child else { continue };
            let writes_end = next.map_or(locals.log.len(), |next| next.writes as usize);
            for write in &locals.log[start.writes as usize..writes_end] {
                let earlier = std::mem::replace(&mut self.held[write.local.index()], write.value);
                self.visits.push(Visit::Restore(write.local, earlier));
            }
            self.visits.push(Visit::Enter(child));
        }
    }
}
