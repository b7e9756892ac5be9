//! Symbolic values, and the terms that define them.

use super::cfg::BlockId;
use super::id;
use super::locals::LocalId;
use super::operator::Operator;
use std::num::NonZeroU32;

id! {
    /// A term of one body. Those that the run defines are numbered in program order.
    TermId
}

id! {
    /// A parameter, or a result of an effect. Two bodies with the same effects number them alike.
    InputId
}

/// A [`ValueKind`] in one word. Short constants and inputs need no term, and compare as they are.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Value(NonZeroU32);

pub(crate) enum ValueKind {
    Term(TermId),
    Input(InputId),
    Constant(i32),
}

impl Value {
    /// Also the zero vector and null. Values are only compared as operands of one operator, so their
    /// types agree.
    pub const ZERO: Self = Self::pack(0, Self::CONSTANT);
    /// Terms and inputs must be numbered below this.
    pub const INDEX_LIMIT: usize = 1 << 30;

    const TERM: u32 = 1;
    const INPUT: u32 = 2;
    const CONSTANT: u32 = 3;

    #[inline]
    const fn pack(payload: u32, tag: u32) -> Self {
        Self(NonZeroU32::new(payload << 2 | tag).expect("no tag is zero"))
    }

    #[inline]
    pub fn of_term(term: TermId) -> Self {
        Self::pack(term.0, Self::TERM)
    }

    #[inline]
    pub fn of_input(input: InputId) -> Self {
        Self::pack(input.0, Self::INPUT)
    }

    /// None if it needs more than 30 bits.
    #[inline]
    pub fn of_constant(bits: i64) -> Option<Self> {
        (-(1 << 29)..1 << 29).contains(&bits).then(|| Self::pack(bits as u32, Self::CONSTANT))
    }

    #[inline]
    pub fn kind(self) -> ValueKind {
        let word = self.0.get();
        match word & 3 {
            Self::TERM => ValueKind::Term(TermId(word >> 2)),
            Self::INPUT => ValueKind::Input(InputId(word >> 2)),
            _ => ValueKind::Constant(word as i32 >> 2),
        }
    }

    #[inline]
    pub fn term(self) -> Option<TermId> {
        (self.0.get() & 3 == Self::TERM).then_some(TermId(self.0.get() >> 2))
    }

    /// Whether this value of one body is `other` of the other body, with nothing to prove.
    #[inline]
    pub fn is_plainly(self, other: Self) -> bool {
        (self == other) & self.term().is_none()
    }
}

/// A chain of casts between i32 and i64, reduced to at most a wrap and then an extension. It fills its half of a
/// [`CastValue`], which is copied as one word.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[repr(u32)]
pub(crate) enum Casts {
    #[default]
    None,
    Wrap,
    ExtendSigned,
    ExtendUnsigned,
    WrapExtendSigned,
    WrapExtendUnsigned,
}

impl Casts {
    /// These casts, applied to the result of `inner`. The types must fit.
    #[inline]
    pub fn after(self, inner: Self) -> Self {
        use Casts::*;
        match (self, inner) {
            (casts, None) | (None, casts) => casts,
            (Wrap, ExtendSigned | ExtendUnsigned) => None,
            (ExtendSigned, _) => WrapExtendSigned,
            (ExtendUnsigned, _) => WrapExtendUnsigned,
            (WrapExtendSigned, ExtendSigned | ExtendUnsigned) => ExtendSigned,
            (WrapExtendUnsigned, ExtendSigned | ExtendUnsigned) => ExtendUnsigned,
            // The inner casts keep the low half, and the outer read nothing else.
            (outer, _) => outer,
        }
    }

    /// An i32 is given and returned sign-extended.
    #[inline]
    pub fn apply(self, bits: i64) -> i64 {
        match self {
            Self::None => bits,
            Self::Wrap | Self::ExtendSigned | Self::WrapExtendSigned => (bits as i32).into(),
            Self::ExtendUnsigned | Self::WrapExtendUnsigned => (bits as u32).into(),
        }
    }
}

/// A value under casts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct CastValue {
    pub value: Value,
    pub casts: Casts,
}

impl CastValue {
    #[inline]
    pub fn under(self, outer: Casts) -> Self {
        Self { value: self.value, casts: outer.after(self.casts) }
    }
}

impl From<Value> for CastValue {
    #[inline]
    fn from(value: Value) -> Self {
        Self { value, casts: Casts::None }
    }
}

/// What the result of an operator depends on besides its operands. The operator decides which: the version
/// of the state that it reads, its rank among the trapping reads, or the header of the loop around it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Context(pub u32);

#[derive(Clone, Copy, Debug)]
pub(crate) struct Application {
    pub operator: Operator,
    /// Filled up with zeros, or nested in [`Operator::PAIR`]s.
    pub operands: [Value; 2],
    pub context: Context,
    /// The engine may choose the result, as it may the bits of a NaN. The context is then the header of
    /// the innermost loop, or the entry.
    pub is_nondeterministic: bool,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum PhiSource {
    /// What this local holds on each edge. About this many of its definitions come before the join.
    Local(LocalId, u32),
    /// The operand of this rank among those that each edge carries.
    BlockParam(u32),
}

/// A phi stores no operands. They are looked up when a proof needs them.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Phi {
    pub join: BlockId,
    pub source: PhiSource,
}

/// Stands for another value.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Alias {
    /// What a local holds on entry to a block, which this many of its definitions come before.
    Get {
        local: LocalId,
        block: BlockId,
        preceding: u32,
    },
    Cast(Casts, Value),
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Term {
    Apply(Application),
    /// A scalar too long for a [`Value`].
    Constant(i64),
    Phi(Phi),
    /// With the end of its chain of aliases, once that is known.
    Alias(Alias, Option<CastValue>),
}

#[cfg(test)]
mod tests {
    use super::Casts::{self, *};

    #[test]
    fn composed_casts_act_as_one_after_the_other() {
        // Each with whether it takes an i64, and whether it gives one.
        let typed: [(Casts, bool, bool); 7] = [
            (None, false, false),
            (None, true, true),
            (Wrap, true, false),
            (ExtendSigned, false, true),
            (ExtendUnsigned, false, true),
            (WrapExtendSigned, true, true),
            (WrapExtendUnsigned, true, true),
        ];
        for (inner, takes, between) in typed {
            for (outer, _, gives) in typed.into_iter().filter(|outer| outer.1 == between) {
                let both = outer.after(inner);
                assert!(typed.contains(&(both, takes, gives)), "{outer:?} after {inner:?} is {both:?}");
                for bits in [1, -1, 0x1234_5678_9abc_def0, -0x1234_5678_9abc_def0] {
                    let bits = if takes { bits } else { Wrap.apply(bits) };
                    assert_eq!(both.apply(bits), outer.apply(inner.apply(bits)), "{outer:?} {inner:?}");
                }
            }
        }
    }
}
