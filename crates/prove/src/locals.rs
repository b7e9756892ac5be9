//! Says which term each get of a local yields.
//!
//! Along a stretch that control can only enter at the top, a local holds the term that was last put in it.
//! The first get in such a stretch asks what the local held at its top, and is answered after the pass.
//!
//! Every edge goes forward, or back to the header of a loop around it. Let W be the last block before the
//! question that writes the local. If a loop holds the question and a later write, but not W, paths differ
//! at its header. Otherwise no later write can arrive without passing W's dominators again, and paths can
//! only differ at the question's first dominator after W, unless W is the dominator before that. Where
//! paths differ there is a phi, whose operands are questions in turn.

use super::graph::{BlockId, Graph};
use super::trace::{Form, Operands, TermId, Trace};
use super::{Budget, Obstacle};
use std::collections::HashMap;

/// Indices below this are looked up in a table, and the rest in a map.
const TABLE_LEN: u32 = 1 << 16;
/// A question passes this many blocks with one way in before it leaves a phi, to be found next time.
const FREE_PASSAGES: u32 = 4;

#[derive(Clone, Copy)]
struct Local {
    index: u32,
    /// What it holds, if that was learnt in the stretch that starts at this block.
    holds: (BlockId, TermId),
    last_write: Option<u32>,
    last_question: Option<u32>,
}

/// What a local holds at the end of a block, or what is asked of it at the start of one.
#[derive(Clone, Copy)]
struct Entry {
    block: BlockId,
    term: TermId,
    earlier: Option<u32>,
}

#[derive(Default)]
pub(super) struct Locals {
    parameters: u32,
    stretch: BlockId,
    named: Vec<Local>,
    /// Places in `named`. An entry counts only if the local there has this index.
    table: Vec<u32>,
    map: HashMap<u32, u32>,
    entries: Vec<Entry>,
    /// Of the local that is being resolved, in order, with its first value as a write in the entry block.
    writes: Vec<(BlockId, TermId)>,
    /// For each block, the latest phi of a local there.
    phi_in: Vec<TermId>,
}

impl Locals {
    pub fn reset(&mut self, parameters: u32) {
        (self.parameters, self.stretch) = (parameters, BlockId(0));
        self.named.clear();
        self.map.clear();
        self.entries.clear();
    }

    /// Starts a stretch.
    pub fn forget(&mut self, block: BlockId) {
        self.stretch = block;
    }

    #[inline]
    pub fn get(&mut self, index: u32, trace: &mut Trace) -> TermId {
        let place = self.place(index);
        let local = &mut self.named[place];
        if local.holds.0 != self.stretch {
            let term = trace.define(Form::Alias(Trace::ZERO));
            local.holds = (self.stretch, term);
            let earlier = local.last_question.replace(self.entries.len() as u32);
            self.entries.push(Entry { block: self.stretch, term, earlier });
        }
        local.holds.1
    }

    #[inline]
    pub fn set(&mut self, index: u32, term: TermId, trace: &Trace) {
        let (place, block) = (self.place(index), trace.graph.current());
        let local = &mut self.named[place];
        local.holds = (self.stretch, term);
        match local.last_write.map(|last| &mut self.entries[last as usize]) {
            Some(last) if last.block == block => last.term = term,
            _ => {
                let earlier = local.last_write.replace(self.entries.len() as u32);
                self.entries.push(Entry { block, term, earlier });
            }
        }
    }

    #[inline(always)]
    fn place(&mut self, index: u32) -> usize {
        match self.table.get(index as usize) {
            Some(&place) if self.named.get(place as usize).is_some_and(|local| local.index == index) => {
                place as usize
            }
            _ => self.name(index),
        }
    }

    #[cold]
    fn name(&mut self, index: u32) -> usize {
        let mut place = self.named.len() as u32;
        if index < TABLE_LEN {
            self.table.resize(self.table.len().max(index as usize + 1), 0);
            self.table[index as usize] = place;
        } else {
            place = *self.map.entry(index).or_insert(place);
        }
        if place as usize == self.named.len() {
            let holds = (BlockId(0), self.first_value(index));
            self.named.push(Local { index, holds, last_write: None, last_question: None });
        }
        place as usize
    }

    fn first_value(&self, index: u32) -> TermId {
        if index < self.parameters { Trace::parameter(index) } else { Trace::ZERO }
    }

    /// Answers every question.
    pub fn resolve(&mut self, trace: &mut Trace, budget: &mut Budget) -> Result<(), Obstacle> {
        self.phi_in.clear();
        self.phi_in.resize(trace.graph.len(), Trace::ZERO);
        for local in self.named.iter().filter(|local| local.last_question.is_some()) {
            let chain = |last: Option<u32>| {
                let entry = |index: u32| &self.entries[index as usize];
                std::iter::successors(last.map(entry), move |later| later.earlier.map(entry))
            };
            self.writes.clear();
            self.writes.extend(chain(local.last_write).map(|write| (write.block, write.term)));
            let first_value = (BlockId(0), self.first_value(local.index));
            self.writes.push(first_value);
            self.writes.reverse();

            let (writes, first_term, mut unfilled) =
                (&self.writes, trace.terms.len() as u32, trace.phis.len());
            let mut answer = |trace: &mut Trace, block, known| {
                trace_back(&trace.graph, writes, block, known).unwrap_or_else(|join| {
                    let phi = &mut self.phi_in[join.0 as usize];
                    if phi.0 < first_term {
                        *phi = trace.define_phi(join);
                    }
                    *phi
                })
            };
            let mut known = writes.len();
            for question in chain(local.last_question) {
                while writes[known - 1].0 >= question.block {
                    known -= 1;
                }
                let term =
                    if writes.len() == 1 { first_value.1 } else { answer(trace, question.block, known) };
                trace.set_form(question.term, Form::Alias(term));
            }
            while let Some(&phi) = trace.phis.get(unfilled) {
                unfilled += 1;
                let (block, first) = (trace.term(phi).block, trace.operands.len() as u32);
                let count = trace.graph.edges(block).len();
                budget.require(count)?;
                let mut previous: Option<(BlockId, TermId)> = None;
                for edge in 0..count {
                    let from = trace.graph.edges(block)[edge].from;
                    let known = writes.partition_point(|write| write.0 <= from);
                    let unchanged = previous.filter(|&(before, _)| {
                        trace.graph.only_follows(from, before) && writes[known - 1].0 != from
                    });
                    let operand = unchanged.map_or_else(|| answer(trace, from, known), |(_, term)| term);
                    trace.operands.push(operand);
                    previous = Some((from, operand));
                }
                trace.set_form(phi, Form::Phi(Operands { first, count: count as u32 }));
            }
        }
        budget.require(self.entries.len())
    }
}

/// What a local holds at a place in `block` that follows the first `known` of its `writes`, or else the
/// block whose phi says so.
#[inline]
fn trace_back(
    graph: &Graph,
    writes: &[(BlockId, TermId)],
    mut block: BlockId,
    mut known: usize,
) -> Result<TermId, BlockId> {
    let mut passages = 0;
    loop {
        let (writer, term) = writes[known - 1];
        if writer == block {
            return Ok(term);
        }
        let header = writes.get(known).map(|&(later, _)| graph.shared_header(block, later));
        if let Some(header) = header.filter(|&header| header > writer) {
            return Err(header);
        }
        if writer == BlockId(0) {
            return Ok(term);
        }
        let (join, before) = graph.dominators_around(block, writer);
        if before == writer {
            return Ok(term);
        }
        if graph.edges(join).len() != 1 || passages == FREE_PASSAGES {
            return Err(join);
        }
        (block, known, passages) =
            (before, writes[..known].partition_point(|write| write.0 <= before), passages + 1);
    }
}

/// Makes an alias of each phi that merges only one term and itself, and then sees through all aliases.
/// Otherwise a value that merely waits in a local would seem to be defined at each join that it passes.
pub(super) fn remove_empty_phis(trace: &mut Trace, budget: &mut Budget) -> Result<(), Obstacle> {
    let mut phis = std::mem::take(&mut trace.phis);
    // Each is found after the phi that it feeds.
    phis.reverse();
    loop {
        let (before, mut steps) = (phis.len(), 0);
        phis.retain(|&phi| {
            let Form::Phi(operands) = trace.term(phi).form else { return false };
            let mut only = None;
            for index in operands.first..operands.first + operands.count {
                steps += 1;
                let operand = trace.unalias(trace.operands[index as usize]);
                if operand != phi && *only.get_or_insert(operand) != operand {
                    return true;
                }
            }
            only.inspect(|&only| trace.set_form(phi, Form::Alias(only))).is_none()
        });
        budget.require(steps)?;
        if phis.len() == before {
            break;
        }
        phis.reverse();
    }
    trace.phis = phis;
    for index in 0..trace.operands.len() {
        trace.operands[index] = trace.unalias(trace.operands[index]);
    }
    Ok(())
}
