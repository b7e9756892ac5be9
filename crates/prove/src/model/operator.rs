//! An operator with its immediates, in one word that does not depend on how they were encoded.

/// From the low end: the opcode (8 bits), the opcode after a prefix (9), a short immediate (15) and a
/// long one (32).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Operator(u64);

impl Operator {
    /// Joins two operands of an operator that has more than two. No instruction has this opcode.
    pub const PAIR: Self = Self::plain(0xff);
    /// The short immediate that marks the long one as a rank among the immediates that did not fit.
    pub const INTERNED: u32 = (1 << 15) - 1;

    #[inline]
    pub const fn plain(opcode: u8) -> Self {
        Self(opcode as u64)
    }

    #[inline]
    pub fn new(opcode: u8, minor: u32, long: u32, short: u32) -> Self {
        debug_assert!(minor < 1 << 9 && short <= Self::INTERNED);
        Self(u64::from(opcode) | u64::from(minor) << 8 | u64::from(short) << 17 | u64::from(long) << 32)
    }

    /// Part of an instruction of control that is no operand, such as the edge that a table entry takes.
    #[inline]
    pub fn detail(number: u32) -> Self {
        Self::new(0xff, 1, number, 0)
    }

    /// Names the second result of wide arithmetic, which has no immediates.
    pub fn second_result(self) -> Self {
        Self(self.0 | 1 << 32)
    }

    /// The operator that gives the same result with the operands exchanged. Only integers and `ref.eq`
    /// have one: the order of float operands can decide the bits of a NaN.
    #[inline]
    pub fn exchanged(self) -> Option<Self> {
        match self.0 as u8 {
            _ if self.is_commutative() => Some(self),
            // lt and le lie two before gt and ge.
            0x48 | 0x49 | 0x4c | 0x4d | 0x53 | 0x54 | 0x57 | 0x58 => Some(Self(self.0 + 2)),
            0x4a | 0x4b | 0x4e | 0x4f | 0x55 | 0x56 | 0x59 | 0x5a => Some(Self(self.0 - 2)),
            _ => None,
        }
    }

    #[inline]
    pub fn is_commutative(self) -> bool {
        const TABLE: [bool; 256] = {
            let (mut table, mut opcode) = ([false; 256], 0);
            while opcode < 256 {
                table[opcode] = matches!(
                    opcode,
                    0x46 | 0x47 | 0x51 | 0x52 | 0x6a | 0x6c | 0x71..=0x73 | 0x7c | 0x7e | 0x83..=0x85 | 0xd3
                );
                opcode += 1;
            }
            table
        };
        TABLE[usize::from(self.0 as u8)]
    }

    pub fn bits(self) -> u64 {
        self.0
    }
}
