//! Spreads the updates of a table over threads, each of which has a part of the table and reads all the keys.

use super::features::Key;
use rayon::prelude::*;

/// Fewer updates than this take less time than another thread takes to wake.
const LEAST_UPDATES: usize = 1 << 13;
/// How many keys are filtered at a time.
const CHUNK: usize = 256;

pub struct Shard<'a, Entry> {
    entries: &'a mut [Entry],
    first: usize,
    is_whole: bool,
}

pub fn for_each<Entry: Send>(table: &mut [Entry], updates: usize, work: impl Fn(Shard<'_, Entry>) + Sync) {
    let count = (updates / LEAST_UPDATES).clamp(1, rayon::current_num_threads());
    let length = table.len().div_ceil(count);
    let shards = table.par_chunks_mut(length).enumerate();
    shards.for_each(|(rank, entries)| work(Shard { entries, first: rank * length, is_whole: count == 1 }));
}

impl<Entry> Shard<'_, Entry> {
    /// Calls `update` in order for each key whose `place` in the table is in this shard.
    #[inline(always)]
    pub fn update(&mut self, keys: &[Key], place: impl Fn(Key) -> usize, update: impl Fn(&mut Entry, Key)) {
        if self.is_whole {
            return keys.iter().for_each(|&key| update(&mut self.entries[place(key)], key));
        }
        let mut own = [0; CHUNK];
        for keys in keys.chunks(CHUNK) {
            // Whose a key is cannot be predicted, so the next one overwrites those of other shards.
            let mut count = 0;
            for &key in keys {
                own[count % CHUNK] = key;
                count += usize::from(place(key).wrapping_sub(self.first) < self.entries.len());
            }
            own[..count].iter().for_each(|&key| update(&mut self.entries[place(key) - self.first], key));
        }
    }
}
