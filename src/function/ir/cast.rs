//! The casts between i32 and i64.

use super::{Code, Inst, InstId, Kind, Op, binary};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cast {
    Wrap,
    ExtendSigned,
    ExtendUnsigned,
}

impl Cast {
    #[inline]
    pub fn of(inst: &Inst) -> Option<Self> {
        match inst.op {
            Op::I32WrapI64 => Some(Self::Wrap),
            Op::I64ExtendI32S => Some(Self::ExtendSigned),
            Op::I64ExtendI32U => Some(Self::ExtendUnsigned),
            _ => None,
        }
    }

    /// A new instruction for this cast, with the origin of `served`.
    pub fn inst(self, code: &mut Code, served: InstId) -> Inst {
        let (op, opcode) = match self {
            Self::Wrap => (Op::I32WrapI64, binary::I32_WRAP_I64),
            Self::ExtendSigned => (Op::I64ExtendI32S, binary::I64_EXTEND_I32_S),
            Self::ExtendUnsigned => (Op::I64ExtendI32U, binary::I64_EXTEND_I32_U),
        };
        code.with_encoding(Inst::new(Kind::Pure, op, (1, 1), code[served].origin), &[opcode])
    }

    /// Evaluates the cast. An i32 is given and returned sign-extended.
    pub fn apply(self, value: i64) -> i64 {
        match self {
            Self::Wrap | Self::ExtendSigned => (value as i32).into(),
            Self::ExtendUnsigned => (value as u32).into(),
        }
    }
}
