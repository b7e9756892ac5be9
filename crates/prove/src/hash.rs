//! Hash tables for keys of a few dense integers, where the standard hasher would dominate the profile.

use std::hash::{BuildHasherDefault, Hasher};

pub(crate) type HashMap<K, V> = std::collections::HashMap<K, V, BuildHasherDefault<FoldHasher>>;

/// A table with more room than this is freed instead of cleared.
const KEPT_CAPACITY: usize = 1 << 10;

/// Empties a table. Clearing costs its capacity, which one large function would make every later one pay.
#[inline]
pub(crate) fn reset<K, V>(table: &mut HashMap<K, V>) {
    if table.capacity() > KEPT_CAPACITY {
        *table = HashMap::default();
    } else {
        table.clear();
    }
}

/// Multiplies, and folds the high half of the product into the low.
#[inline]
pub(crate) fn mix(state: u64, word: u64) -> u64 {
    let product = u128::from(state ^ word ^ 0x243f_6a88_85a3_08d3) * 0x9e37_79b9_7f4a_7c15;
    product as u64 ^ (product >> u64::BITS) as u64
}

#[derive(Default)]
pub(crate) struct FoldHasher(u64);

impl Hasher for FoldHasher {
    fn write(&mut self, bytes: &[u8]) {
        for chunk in bytes.chunks(8) {
            self.write_u64(chunk.iter().fold(0, |word, &byte| word << 8 | u64::from(byte)));
        }
    }

    #[inline]
    fn write_u8(&mut self, word: u8) {
        self.write_u64(word.into());
    }

    #[inline]
    fn write_u32(&mut self, word: u32) {
        self.write_u64(word.into());
    }

    #[inline]
    fn write_usize(&mut self, word: usize) {
        self.write_u64(word as u64);
    }

    #[inline]
    fn write_u64(&mut self, word: u64) {
        self.0 = mix(self.0, word);
    }

    #[inline]
    fn finish(&self) -> u64 {
        self.0
    }
}
