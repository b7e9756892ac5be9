//! A short stack of the types i32 and i64, in one word.

use wasmparser::ValType;

/// Two bits for each type, the top lowest. No type is zero.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Integers {
    bits: u64,
    len: u32,
}

impl Integers {
    pub const NONE: Self = Self { bits: 0, len: 0 };
    pub const I32: Self = Self { bits: 1, len: 1 };
    pub const I64: Self = Self { bits: 2, len: 1 };
    /// Two stacks of this height fit in the word together.
    const MOST: u32 = 15;

    #[inline(always)]
    pub fn one(ty: ValType) -> Option<Self> {
        let bits = u64::from(matches!(ty, ValType::I32)) + 2 * u64::from(matches!(ty, ValType::I64));
        (bits != 0).then_some(Self { bits, len: 1 })
    }

    /// None if there are too many, or one is no integer.
    #[inline(always)]
    pub fn of(types: &[ValType]) -> Option<Self> {
        if types.len() > Self::MOST as usize {
            return None;
        }
        types.iter().try_fold(Self::NONE, |below, &ty| Some(below.then(Self::one(ty)?)))
    }

    #[inline(always)]
    pub const fn then(self, above: Self) -> Self {
        Self { bits: self.bits << (2 * above.len) | above.bits, len: self.len + above.len }
    }

    #[inline(always)]
    pub fn top(self) -> Option<Self> {
        (self.len > 0).then_some(Self { bits: self.bits & 3, len: 1 })
    }

    /// None unless it ends in `popped`, and the result is short enough.
    #[inline(always)]
    pub fn replace_top(self, popped: Self, pushed: Self) -> Option<Self> {
        if self.bits & !(u64::MAX << (2 * popped.len)) != popped.bits {
            return None;
        }
        let result = Self { bits: self.bits >> (2 * popped.len), len: self.len - popped.len }.then(pushed);
        (pushed.len <= popped.len || result.len <= Self::MOST).then_some(result)
    }

    #[inline(always)]
    pub fn deepest_first(self) -> impl Iterator<Item = Self> {
        (0..self.len).rev().map(move |depth| Self { bits: self.bits >> (2 * depth) & 3, len: 1 })
    }
}
