//! Sorts opcodes for the inner loop. A table gives it one jump, where ranges would give a row of tests.

#[derive(Clone, Copy)]
pub(super) enum Group {
    Get,
    Set,
    Tee,
    Drop,
    Wrap,
    Extend,
    I32Const,
    I64Const,
    I32Unary,
    I32Binary,
    I64Test,
    I64Comparison,
    I64Binary,
    Select,
    GlobalGet,
    GlobalSet,
    Call,
    Block,
    Loop,
    If,
    BrIf,
    Br,
    End,
    Load,
    Store,
    Other,
}

impl Group {
    #[inline(always)]
    pub fn of(opcode: u8) -> Self {
        GROUPS[usize::from(opcode)]
    }

    /// Whether it only carries a value, and so may come or go in a rewrite.
    #[inline(always)]
    pub fn carries(self) -> bool {
        matches!(self, Self::Get | Self::Set | Self::Tee | Self::Drop | Self::Wrap | Self::Extend)
    }
}

const GROUPS: [Group; 256] = {
    let (mut groups, mut opcode) = ([Group::Other; 256], 0);
    while opcode < 256 {
        groups[opcode] = match opcode {
            0x02 => Group::Block,
            0x03 => Group::Loop,
            0x04 => Group::If,
            0x0b => Group::End,
            0x0c => Group::Br,
            0x0d => Group::BrIf,
            0x10 => Group::Call,
            0x1a => Group::Drop,
            0x1b => Group::Select,
            0x20 => Group::Get,
            0x21 => Group::Set,
            0x22 => Group::Tee,
            0x23 => Group::GlobalGet,
            0x24 => Group::GlobalSet,
            0x28..=0x35 => Group::Load,
            0x36..=0x3e => Group::Store,
            0x41 => Group::I32Const,
            0x42 => Group::I64Const,
            0x45 | 0x67..=0x69 | 0xc0 | 0xc1 => Group::I32Unary,
            0x46..=0x4f | 0x6a..=0x6c | 0x71..=0x78 => Group::I32Binary,
            0x50 => Group::I64Test,
            0x51..=0x5a => Group::I64Comparison,
            0x7c..=0x7e | 0x83..=0x8a => Group::I64Binary,
            0xa7 => Group::Wrap,
            0xac | 0xad => Group::Extend,
            _ => Group::Other,
        };
        opcode += 1;
    }
    groups
};
