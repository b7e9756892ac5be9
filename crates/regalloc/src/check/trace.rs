//! Follows a read backward along every path, to the output that it must find.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use super::timeline::{Contents, Read, Step, Stretch, Timeline, UsedRegister};
use crate::{Function, Value};

/// That a register holds a value. Without a register: that no path has written the value, so anything will do.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Claim {
    register: Option<UsedRegister>,
    value: Value,
}

pub(super) struct Tracer<'a> {
    function: &'a Function,
    timeline: &'a Timeline,
    /// Each claim must hold at the end of its stretch.
    waiting: Vec<(Claim, Stretch)>,
    /// The claims that have been followed from before a step.
    seen_at_step: HashSet<(Claim, Step)>,
    /// The same from the start of a block, as a bit for each of 64 neighbouring blocks.
    seen_at_block: HashMap<(Claim, usize), u64>,
}

fn last_in<T: Copy>(writes: &[(Step, T)], steps: &Range<Step>) -> Option<(Step, T)> {
    let earlier = &writes[..writes.partition_point(|&(step, _)| step < steps.end)];
    earlier.last().copied().filter(|&(step, _)| step >= steps.start)
}

impl<'a> Tracer<'a> {
    pub fn new(function: &'a Function, timeline: &'a Timeline) -> Self {
        Self {
            function,
            timeline,
            waiting: Vec::new(),
            seen_at_step: HashSet::new(),
            seen_at_block: HashMap::new(),
        }
    }

    /// Whether a read finds its value on every path. It relies on all earlier answers having been yes.
    pub fn finds_value(&mut self, read: &Read) -> bool {
        self.waiting.push((Claim { register: Some(read.register), value: read.value }, read.after.clone()));
        while let Some((claim, stretch)) = self.waiting.pop() {
            if !self.step_back(claim, stretch) {
                return false;
            }
        }
        true
    }

    /// Settles a claim at the last write to its register or value, or replaces it with earlier claims. False if it is wrong.
    fn step_back(&mut self, claim: Claim, stretch: Stretch) -> bool {
        let Timeline { register_writes, value_writes, .. } = self.timeline;
        let of_register =
            claim.register.and_then(|register| last_in(&register_writes[register], &stretch.steps));
        let of_value = last_in(&value_writes[claim.value], &stretch.steps);
        let is_latest = |&(step, _): &(Step, _)| of_register.is_none_or(|(other, _)| other <= step);
        let (step, earlier) = match (of_value.filter(is_latest), of_register) {
            (Some((step, None)), _) => return of_register == Some((step, Contents::Output(claim.value))),
            (Some((step, Some(value))), _) => (step, Claim { value, ..claim }),
            (None, Some((step, Contents::MovedFrom(from)))) => {
                (step, Claim { register: Some(from), ..claim })
            }
            (None, Some((step, _))) => (step, Claim { register: None, ..claim }),
            (None, None) => return self.leave(claim, stretch),
        };
        if self.seen_at_step.insert((earlier, step)) {
            self.waiting.push((earlier, Stretch { steps: stretch.steps.start..step, ..stretch }));
        }
        true
    }

    /// Passes a claim from the start of a stretch to all that can run before it.
    fn leave(&mut self, claim: Claim, Stretch { block, is_edge, .. }: Stretch) -> bool {
        if is_edge {
            self.waiting.push((
                claim,
                Stretch { steps: self.timeline.steps_of[block].clone(), block, is_edge: false },
            ));
            return true;
        }
        let (seen, bit) =
            (self.seen_at_block.entry((claim, block.index() / 64)).or_default(), 1 << (block.index() % 64));
        if *seen & bit == 0 {
            *seen |= bit;
            self.waiting.extend(self.timeline.entries[block].iter().map(|entry| (claim, entry.clone())));
        }
        block.index() > 0 || self.function.may_be_unset(claim.value)
    }
}
