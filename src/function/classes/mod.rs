//! Chooses each web's class by how it is used, once the stackifier has settled which accesses remain.
//!
//! ```text
//! extend  set x:i64  ...  get x  wrap    ─►    set x:i32  ...  get x
//! ```
//!
//! Each rule is one or two passes over the code, and is skipped where it has nothing to look at.

mod conversions;
mod supertypes;
mod widths;

pub(super) use conversions::Conversions;
pub(super) use supertypes::Supertypes;
pub(super) use widths::Widths;

use super::code::{Code, Inst, InstId, Kind};
use super::operators::Op;
use super::wire;

/// The bytes that declare a type's locals.
const DECLARATION_LEN: i32 = 2;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Cast {
    Wrap,
    ExtendSigned,
    ExtendUnsigned,
}

impl Cast {
    #[inline]
    fn of(inst: &Inst) -> Option<Self> {
        match inst.op {
            Op::I32WrapI64 => Some(Self::Wrap),
            Op::I64ExtendI32S => Some(Self::ExtendSigned),
            Op::I64ExtendI32U => Some(Self::ExtendUnsigned),
            _ => None,
        }
    }

    /// As an instruction that serves `served`.
    fn inst(self, code: &mut Code, served: InstId) -> Inst {
        let (op, opcode) = match self {
            Self::Wrap => (Op::I32WrapI64, wire::I32_WRAP_I64),
            Self::ExtendSigned => (Op::I64ExtendI32S, wire::I64_EXTEND_I32_S),
            Self::ExtendUnsigned => (Op::I64ExtendI32U, wire::I64_EXTEND_I32_U),
        };
        code.spell(Inst::new(Kind::Pure, op, (1, 1), code[served].origin), &[opcode])
    }

    /// An i32 is given and returned sign-extended.
    fn apply(self, value: i64) -> i64 {
        match self {
            Self::Wrap | Self::ExtendSigned => (value as i32).into(),
            Self::ExtendUnsigned => (value as u32).into(),
        }
    }
}
