//! Bounds the height of the operand stack while values are kept on it for longer.

use super::effects::Position;
use crate::function::ir::WALK_LIMIT;

/// The greatest height since each position. It may be too high, but never too low.
#[derive(Default)]
pub struct Peaks {
    /// Each height that no later one has reached, so they fall as positions rise.
    records: Vec<(Position, u32)>,
    limit: u32,
}

impl Peaks {
    pub fn reset(&mut self, limit: u32) {
        self.records.clear();
        self.limit = limit;
    }

    pub fn overall(&self) -> u32 {
        self.records.first().map_or(0, |&(_, peak)| peak)
    }

    pub fn allows(&self, height: u32) -> bool {
        height <= self.limit
    }

    #[inline(always)]
    pub fn record(&mut self, now: Position, height: u32) {
        while self.records.pop_if(|(_, earlier)| *earlier <= height).is_some() {}
        self.records.push((now, height));
    }

    /// Whether `count` more operands fit under everything from `since` on.
    #[inline]
    pub fn may_raise(&self, since: Position, count: u32) -> bool {
        if self.allows(self.overall() + count) && self.records.len() <= WALK_LIMIT {
            return true;
        }
        let records = &self.records[self.first_from(since)..];
        records.len() <= WALK_LIMIT && records.first().is_none_or(|&(_, peak)| self.allows(peak + count))
    }

    #[inline]
    pub fn raise(&mut self, since: Position, count: u32) {
        let first = self.first_from(since);
        self.records[first..].iter_mut().for_each(|(_, height)| *height += count);
        if let Some(&(_, peak)) = self.records.get(first) {
            let lower = self.records[..first].iter().rev().take_while(|&&(_, height)| height <= peak).count();
            if lower > 0 {
                self.records.drain(first - lower..first);
            }
        }
    }

    #[inline]
    fn first_from(&self, since: Position) -> usize {
        self.records.partition_point(|&(position, _)| position < since)
    }
}
