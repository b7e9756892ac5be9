//! Hashing and random numbers, in integers only, so that every machine gets the same.

pub const MULTIPLIER: u64 = 0x9e37_79b9_7f4a_7c15;

/// The eight bytes from `start` on.
#[inline(always)]
pub fn word(bytes: &[u8], start: usize) -> u64 {
    u64::from_le_bytes(*bytes[start..].first_chunk().expect("the caller leaves a margin"))
}

/// The mask for the first `count` bytes of a word.
#[inline(always)]
pub const fn low_bytes(count: usize) -> u64 {
    if count >= 8 { u64::MAX } else { (1 << (8 * count)) - 1 }
}

/// Adds `value` to a running hash.
#[inline]
pub fn mix(hash: u64, value: u64) -> u64 {
    (hash.rotate_left(29) ^ value).wrapping_add(1).wrapping_mul(MULTIPLIER)
}

/// 256 times the binary logarithm of `value`, which is not zero, to within 2.
#[inline]
pub const fn log2(value: u32) -> i32 {
    let fraction = ((value << value.leading_zeros()) >> 23 & 0xff) as i32;
    // A parabola corrects the straight line between two powers of two.
    256 * value.ilog2() as i32 + fraction + fraction * (256 - fraction) / 740
}

/// A table whose pages are all written. Those of `vec![0; len]` are not, and each that is read first faults twice.
#[inline(never)]
pub fn filled<T: Clone>(len: usize, entry: T) -> Vec<T> {
    let mut table = Vec::new();
    table.resize(len, entry);
    table
}

/// A linear congruential generator, of which only the high bits are used.
pub struct Random(pub u64);

impl Random {
    #[inline]
    pub fn next(&mut self) -> u32 {
        self.0 = self.0.wrapping_mul(0x5851_f42d_4c95_7f2d).wrapping_add(MULTIPLIER);
        (self.0 >> 32) as u32
    }

    #[inline]
    pub fn below(&mut self, bound: usize) -> usize {
        ((u64::from(self.next()) * bound as u64) >> 32) as usize
    }

    /// Exceeds `d` with probability 2^(-d / scale).
    #[inline]
    pub fn exponential(&mut self, scale: i32) -> i32 {
        (32 * 256 - log2(self.next() | 1)) * scale / 256
    }
}
