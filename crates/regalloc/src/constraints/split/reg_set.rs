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
        Self { words: vec![0; count / BITS + 1], nonempty_words: vec![0; count / BITS / BITS + 1] }
    }

    #[inline(always)]
    pub fn insert(&mut self, reg: PhysReg) {
        let word = reg.index() / BITS;
        self.words[word] |= 1 << (reg.index() % BITS);
        self.nonempty_words[word / BITS] |= 1 << (word % BITS);
    }

    #[inline(always)]
    pub fn remove(&mut self, reg: PhysReg) {
        let word = reg.index() / BITS;
        self.words[word] &= !(1 << (reg.index() % BITS));
        if self.words[word] == 0 {
            self.nonempty_words[word / BITS] &= !(1 << (word % BITS));
        }
    }

    #[inline]
    fn nonempty_word_from(&self, mut word: usize) -> Option<usize> {
        loop {
            let rest = self.nonempty_words.get(word / BITS)? >> (word % BITS);
            if rest != 0 {
                return Some(word + rest.trailing_zeros() as usize);
            }
            word = (word / BITS + 1) * BITS;
        }
    }

    /// The members whose number is at least `start`, which is at most the room of the set.
    #[inline]
    pub fn iter_from(&self, start: usize) -> impl Iterator<Item = PhysReg> {
        let mut word = start / BITS;
        let mut bits = self.words[word] & u64::MAX << (start % BITS);
        std::iter::from_fn(move || {
            if bits == 0 {
                word = self.nonempty_word_from(word + 1)?;
                bits = self.words[word];
            }
            let lowest = bits.trailing_zeros() as usize;
            bits &= bits - 1;
            Some(PhysReg::new(word * BITS + lowest))
        })
    }

    #[inline]
    pub fn range(&self, bounds: Range<PhysReg>) -> impl Iterator<Item = PhysReg> {
        self.iter_from(bounds.start.index()).take_while(move |&reg| reg < bounds.end)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn agrees_with_a_tree_around_the_ends_of_words() {
        let mut random = fastrand::Rng::with_seed(1);
        for count in [4097, 1, 63, 64, 65, 128, 4096, 9000] {
            let mut set = RegSet::new(count);
            let mut expected = BTreeSet::new();
            for _ in 0..200 {
                let index = (random.usize(..=count / BITS) * BITS + random.usize(..3)).saturating_sub(1);
                let reg = PhysReg::new(index.min(count - 1));
                if expected.insert(reg) {
                    set.insert(reg);
                } else {
                    expected.remove(&reg);
                    set.remove(reg);
                }
                for start in [0, reg.index(), reg.index() + 1, count] {
                    assert!(set.iter_from(start).eq(expected.range(PhysReg::new(start)..).copied()));
                }
            }
        }
    }
}
