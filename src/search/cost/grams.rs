//! How often each gram occurs in all the code.
//!
//! Pricing reads this table at random, so its speed is that of the cache that it fits in. A gram therefore has only
//! two bytes, a tag and a count, in a bucket of seven. About one absent gram in sixty passes for one that is there.

use super::features::Key;
use super::shards;
use crate::search::hash::word;

const ENTRIES: usize = 7;
const MOST_EXCESS: u16 = 30_000;

/// An entry with a count of zero is free. One that reaches `u8::MAX` stays there, and goes on counting in `excess`.
#[derive(Clone, Copy, Default)]
#[repr(C, align(16))]
struct Bucket {
    /// The tags, then the counts.
    bytes: [u8; 2 * ENTRIES],
    /// Grams that common are so few that two seldom share it.
    excess: u16,
}

impl Bucket {
    /// The entry with the tag of `key`, or else [`ENTRIES`] or more.
    #[inline(always)]
    fn find(&self, key: Key) -> usize {
        first_zero(word(&self.bytes, 0) ^ u64::from_le_bytes([tag(key); 8]))
    }

    /// The count of each entry, then a zero.
    #[inline(always)]
    fn counts(&self) -> u64 {
        word(&self.bytes, ENTRIES - 1) >> 8
    }

    #[inline]
    fn remove(&mut self, key: Key) {
        let entry = self.find(key);
        match self.bytes.get_mut(ENTRIES + entry) {
            Some(&mut u8::MAX) => self.excess = self.excess.saturating_sub(1),
            Some(count) => *count = count.saturating_sub(1),
            None => {}
        }
    }

    /// A full bucket loses the gram.
    #[inline]
    fn add(&mut self, key: Key) {
        let found = self.find(key);
        let entry = if found < ENTRIES { found } else { first_zero(self.counts()) };
        match self.bytes.get_mut(ENTRIES + entry) {
            Some(&mut u8::MAX) => self.excess = (self.excess + 1).min(MOST_EXCESS),
            Some(count) => {
                *count += 1;
                self.bytes[entry] = tag(key);
            }
            None => {}
        }
    }
}

pub struct Grams(Vec<Bucket>);

impl Grams {
    pub fn new(entries: usize) -> Self {
        Self(vec![Bucket::default(); entries.div_ceil(ENTRIES)])
    }

    #[inline(always)]
    pub fn count(&self, key: Key) -> i16 {
        let bucket = &self.0[bucket_of(key, self.0.len())];
        let count = bucket.counts().unbounded_shr(8 * bucket.find(key) as u32) as u8;
        // Without a branch, as it could not be predicted.
        (u16::from(count) + bucket.excess * u16::from(count == u8::MAX)) as i16
    }

    /// The order of `added` decides which grams a full bucket loses. The number of threads does not matter.
    pub fn apply(&mut self, removed: &[&[Key]], added: &[&[Key]]) {
        let (buckets, updates) = (self.0.len(), removed.iter().chain(added).map(|keys| keys.len()).sum());
        shards::for_each(&mut self.0, updates, |mut shard| {
            let place = |key| bucket_of(key, buckets);
            removed.iter().for_each(|keys| shard.update(keys, place, Bucket::remove));
            added.iter().for_each(|keys| shard.update(keys, place, Bucket::add));
        });
    }
}

/// The low bytes of a key are the best mixed.
#[inline(always)]
fn bucket_of(key: Key, buckets: usize) -> usize {
    ((u64::from(key.swap_bytes()) * buckets as u64) >> Key::BITS) as usize
}

#[inline(always)]
fn tag(key: Key) -> u8 {
    (key >> 24) as u8
}

/// The rank of the first byte that is zero, or 8.
#[inline(always)]
fn first_zero(word: u64) -> usize {
    const ONES: u64 = u64::from_le_bytes([1; 8]);
    (word.wrapping_sub(ONES) & !word & ONES << 7).trailing_zeros() as usize / 8
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::search::cost::features::gram;

    #[test]
    fn counts_are_exact_for_nearly_all_grams_however_common() {
        let mut random = fastrand::Rng::with_seed(1);
        let keys: Vec<_> = (0..20_000).map(|_| gram::<8>(random.u64(..))).collect();
        let (present, absent) = keys.split_at(10_000);
        let (mut grams, common) = (Grams::new(20_000), [keys[0]; 1000]);
        grams.apply(&[], &[&common]);
        grams.apply(&[&common[..100]], &[]);
        assert_eq!(grams.count(keys[0]), 900);
        grams.apply(&[], &[present, present]);
        grams.apply(&[present], &[]);
        let wrong = |keys: &[Key], count| keys.iter().filter(|&&key| grams.count(key) != count).count();
        assert!(
            wrong(present, 1) < 400 && wrong(absent, 0) < 250,
            "{} {}",
            wrong(present, 1),
            wrong(absent, 0)
        );
    }
}
