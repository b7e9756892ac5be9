//! Groups of variables that each take one register, and the pressure that they make.
//!
//! Two variables conflict only if one is live at a write of the other. So a bundle's life is kept as
//! spans of writes, and the reads and blocks between writes drop out.

use super::liveness::LiveRange;
use super::problem::{Access, ClassId, ContextHash, Point, Problem, Var, Variable};
use crate::entity::{Entity, EntityVec, Lists, entity};
use std::ops::Range;

entity! {
    /// A group of variables that take one register.
    pub struct BundleId
}

/// The writes `start..end` of the problem, counted from 0 in program order. Never empty.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Span {
    pub start: u32,
    pub end: u32,
}

#[derive(Clone, Debug)]
pub struct Bundle {
    pub needs: Variable,
    spans: Range<u32>,
}

#[derive(Debug, Default)]
pub struct Bundles {
    pub all: EntityVec<BundleId, Bundle>,
    pub of_var: EntityVec<Var, BundleId>,
    /// The most bundles of each class that are live at once: no assignment within the class needs fewer.
    pub pressure: EntityVec<ClassId, u32>,
    pub(super) context_hashes: Lists<BundleId, ContextHash>,
    spans: Vec<Span>,
    writes_before: EntityVec<Point, u32>,
    /// For each write, the class of each span that ends there, and then of each that starts there.
    boundaries: Lists<Boundary, (ClassId, i32)>,
    classes_of_spans: Vec<ClassId>,
    live: EntityVec<ClassId, i32>,
}

entity! {
    /// The place just before a write.
    struct Boundary
}

impl Bundles {
    /// In order, and apart from one another. None if the bundle is never written.
    #[inline]
    pub fn spans(&self, bundle: BundleId) -> &[Span] {
        let spans = &self.all[bundle].spans;
        &self.spans[spans.start as usize..spans.end as usize]
    }

    /// From the start of the first span to the end of the last.
    pub fn hull(&self, bundle: BundleId) -> Option<Span> {
        let spans = self.spans(bundle);
        Some(Span { start: spans.first()?.start, end: spans.last()?.end })
    }

    pub fn write_count(&self) -> usize {
        self.writes_before.values().last().map_or(0, |&count| count as usize)
    }

    /// One more than the highest class of any variable.
    pub fn class_count(&self) -> usize {
        self.pressure.len()
    }

    pub(super) fn start(&mut self, problem: &Problem) {
        self.all.clear();
        self.of_var.clear();
        self.spans.clear();
        self.classes_of_spans.clear();
        self.writes_before.reset(problem.accesses.len() + 1, 0);
        let mut writes = 0;
        for (access, count) in problem.accesses.values().iter().zip(&mut self.writes_before.values_mut()[1..])
        {
            writes += u32::from(matches!(access, Access::Write { .. }));
            *count = writes;
        }
        let classes = problem.variables.values().iter().map(|needs| needs.class.index() + 1).max();
        self.pressure.reset(classes.unwrap_or(0), 0);
    }

    pub(super) fn add(&mut self, needs: Variable, ranges: &[LiveRange]) -> BundleId {
        let first = self.spans.len();
        for range in ranges {
            let span = Span { start: self.writes_before[range.start], end: self.writes_before[range.end] };
            match self.spans[first..].last_mut() {
                Some(last) if last.end == span.start => last.end = span.end,
                _ if span.start < span.end => self.spans.push(span),
                _ => {}
            }
        }
        self.classes_of_spans.resize(self.spans.len(), needs.class);
        self.all.push(Bundle { needs, spans: first as u32..self.spans.len() as u32 })
    }

    /// Measures the pressure, in one sweep over the writes.
    pub(super) fn finish(&mut self, problem: &Problem) {
        self.context_hashes
            .group(self.all.len(), problem.context_hashes.iter().map(|&(var, it)| (self.of_var[var], it)));
        let spans = self.spans.iter().zip(&self.classes_of_spans);
        let ends = spans.clone().map(|(span, &class)| (Boundary::new(span.end as usize), (class, -1)));
        let starts = spans.map(|(span, &class)| (Boundary::new(span.start as usize), (class, 1)));
        self.boundaries.group(self.write_count() + 1, ends.chain(starts));
        self.live.reset(self.pressure.len(), 0);
        for &(class, change) in self.boundaries.all() {
            self.live[class] += change;
            self.pressure[class] = self.pressure[class].max(self.live[class] as u32);
        }
    }
}
