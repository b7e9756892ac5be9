//! A set of physical registers that can be searched in order. An unbounded class can have a great many, so a second
//! level of bits marks the words that are not empty.

use std::ops::Range;

use crate::constraints::order::PhysReg;
use crate::entity::Entity;

const BITS: usize = u64::BITS as usize;

pub(super) struct RegSet {
    words: Vec<u64>,
    nonempty_words: Vec<u64>,
}

impl RegSet {
    /// An empty set with room for `count` registers.
    pub fn new(count: usize) -> Self {
        let words = count / BITS + 1;
        Self { words: vec![0; words], nonempty_words: vec![0; words / BITS + 1] }
    }

    #[inline]
    pub fn insert(&mut self, reg: PhysReg) {
        let word = reg.index() / BITS;
        self.words[word] |= 1 << (reg.index() % BITS);
        self.nonempty_words[word / BITS] |= 1 << (word % BITS);
    }

    #[inline]
    pub fn remove(&mut self, reg: PhysReg) {
        let word = reg.index() / BITS;
        self.words[word] &= !(1 << (reg.index() % BITS));
        if self.words[word] == 0 {
            self.nonempty_words[word / BITS] &= !(1 << (word % BITS));
        }
    }

    /// The first member whose number is at least `start`, which is at most the room of the set.
    #[inline]
    pub fn first_from(&self, start: usize) -> Option<PhysReg> {
        let rest = self.words[start / BITS] >> (start % BITS);
        if rest != 0 {
            return Some(PhysReg::new(start + rest.trailing_zeros() as usize));
        }
        let mut word = start / BITS + 1;
        loop {
            let rest = self.nonempty_words.get(word / BITS)? >> (word % BITS);
            if rest != 0 {
                word += rest.trailing_zeros() as usize;
                return Some(PhysReg::new(word * BITS + self.words[word].trailing_zeros() as usize));
            }
            word = (word / BITS + 1) * BITS;
        }
    }

    #[inline]
    pub fn first_after(&self, reg: PhysReg) -> Option<PhysReg> {
        self.first_from(reg.index() + 1)
    }

    pub fn iter(&self) -> impl Iterator<Item = PhysReg> {
        std::iter::successors(self.first_from(0), |&reg| self.first_after(reg))
    }

    pub fn range(&self, bounds: Range<PhysReg>) -> impl Iterator<Item = PhysReg> {
        let members =
            std::iter::successors(self.first_from(bounds.start.index()), |&reg| self.first_after(reg));
        members.take_while(move |&reg| reg < bounds.end)
    }
}
