//! Reads the immediates of instructions that are known to be valid.

pub(crate) struct Reader<'a> {
    pub body: &'a [u8],
    pub position: usize,
}

/// The memory that an instruction accesses, and how.
pub(super) struct MemoryAccess {
    pub memory: u32,
    /// The alignment, and whether an ordering follows.
    pub flags: u32,
    pub offset: u64,
    pub ordering: u8,
}

impl Reader<'_> {
    #[inline]
    pub fn byte(&mut self) -> u8 {
        self.position += 1;
        self.body[self.position - 1]
    }

    /// The low bits of a LEB, and how many it has.
    #[inline]
    fn leb(&mut self) -> (u64, u32) {
        let mut byte = self.byte();
        let (mut value, mut bits) = (u64::from(byte & 0x7f), 7);
        while byte >= 0x80 {
            byte = self.byte();
            value |= u64::from(byte & 0x7f) << bits;
            bits += 7;
        }
        (value, bits)
    }

    #[inline]
    pub fn u32(&mut self) -> u32 {
        self.leb().0 as u32
    }

    #[inline]
    pub(super) fn signed(&mut self) -> i64 {
        let (value, bits) = self.leb();
        let unused = u64::BITS.saturating_sub(bits);
        (value << unused) as i64 >> unused
    }

    /// An integer of `len` bytes, the lowest first.
    pub(super) fn fixed(&mut self, len: u32) -> u64 {
        (0..len).fold(0, |value, place| value | u64::from(self.byte()) << (8 * place))
    }

    /// A number that no other heap type has.
    #[inline]
    pub(super) fn heap_type(&mut self) -> u64 {
        const EXACT: i64 = 0x62 - 0x80;
        const SHARED: i64 = 0x65 - 0x80;
        match self.signed() {
            EXACT => 1 << 40 | u64::from(self.u32()),
            SHARED => 2 << 40 | u64::from(self.byte()),
            abstract_or_index => (abstract_or_index + 0x40) as u64,
        }
    }

    #[inline]
    pub fn skip_value_type(&mut self) {
        if let 0x63..=0x65 = self.byte() {
            self.heap_type();
        }
    }

    /// Returns how many locals they declare.
    pub fn skip_local_declarations(&mut self) -> u64 {
        (0..self.u32()).fold(0, |locals, _| {
            let count = self.u32();
            self.skip_value_type();
            locals + u64::from(count)
        })
    }

    /// One clause of a `try_table`: its tag, whether it passes the exception on, and its label.
    pub fn catch_clause(&mut self) -> (Option<u32>, bool, u32) {
        let kind = self.byte();
        ((kind & 2 == 0).then(|| self.u32()), kind & 1 != 0, self.u32())
    }

    /// None if it accesses a GC array instead.
    #[inline]
    pub(super) fn memory_access(&mut self) -> Option<MemoryAccess> {
        const HAS_ORDERING: u32 = 1 << 4;
        const NAMES_ARRAY: u32 = 1 << 5;
        const NAMES_MEMORY: u32 = 1 << 6;
        let flags = self.u32();
        let memory = if flags & NAMES_MEMORY == 0 { 0 } else { self.u32() };
        let ordering = if flags & HAS_ORDERING == 0 { 0 } else { self.byte() };
        let access = MemoryAccess { memory, flags: flags & !NAMES_MEMORY, ordering, offset: self.leb().0 };
        (flags & NAMES_ARRAY == 0).then_some(access)
    }
}
