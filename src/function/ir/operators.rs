//! What each operator does to the stack and to the state, derived from wasmparser's list of them.
//!
//! Only proposals that are named here are classified, so the operators of a new one are
//! [`Effect::Unknown`], and a function that has one is left alone.

use std::sync::OnceLock;
use wasmparser::ValType;

macro_rules! define_operators {
    ($(@$proposal:ident $op:ident $({ $($arg:ident: $ty:ty),* })? => $visit:ident ($($arity:tt)*))*) => {
        /// An operator without its immediates.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Op { $($op),* }

        const OPS: &[Op] = &[$(Op::$op),*];

        const DESCRIPTIONS: &[Description] = &[$(Description {
            name: stringify!($op),
            proposal: stringify!($proposal),
            immediates: &[$($(stringify!($ty)),*)?],
            arity: arity!($($arity)*),
        }),*];
    };
}

macro_rules! arity {
    (arity custom) => {
        None
    };
    (arity $(memarg)? $pops:literal -> $pushes:literal) => {
        Some(($pops, $pushes))
    };
}

wasmparser::for_each_operator!(define_operators);

struct Description {
    name: &'static str,
    proposal: &'static str,
    immediates: &'static [&'static str],
    arity: Option<(u8, u8)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    /// Control, locals, globals and the like: the decoder knows each by name.
    Special,
    Constant,
    /// A function of its operands that cannot trap.
    Pure,
    /// Reads memory, and traps if that is out of bounds.
    Load,
    /// Reads a table or an object, and may trap.
    ObjectLoad,
    /// A function of its operands that may trap.
    Check,
    /// Writes, allocates or synchronises.
    Ordered,
    Unknown,
}

#[derive(Clone, Copy)]
pub struct OpInfo {
    pub effect: Effect,
    /// Its only immediate is one unsigned LEB.
    pub has_one_index: bool,
    /// The type of a numeric constant, or of a scalar integer operator's one result. Two evaluations of these
    /// always agree.
    pub exact_result: Option<ValType>,
}

fn exact_result(&Description { name, arity, .. }: &Description) -> Option<ValType> {
    let is_comparison =
        |rest: &str| ["Eq", "Ne", "Lt", "Gt", "Le", "Ge"].iter().any(|it| rest.starts_with(it));
    match name.split_at_checked(3).filter(|_| arity.is_some_and(|(_, results)| results == 1))? {
        // A lane count follows: `I32x4Add`.
        (_, rest) if rest.starts_with('x') => None,
        ("I64", rest) if !is_comparison(rest) => Some(ValType::I64),
        ("I32" | "I64", _) => Some(ValType::I32),
        ("F32", "Const") => Some(ValType::F32),
        ("F64", "Const") => Some(ValType::F64),
        _ => (name == "V128Const").then_some(ValType::V128),
    }
}

fn classify(&Description { name, proposal, immediates, .. }: &Description) -> Effect {
    use Effect::*;
    let begins = |prefixes: &[&str]| prefixes.iter().any(|prefix| name.starts_with(prefix));
    let accesses_memory = immediates.iter().any(|ty| ty.ends_with("MemArg"));
    match proposal {
        "mvp" | "simd" if accesses_memory && name.contains("Load") => Load,
        "mvp" | "simd" if accesses_memory => Ordered,
        "mvp" | "simd" if name.ends_with("Const") => Constant,
        "mvp" if begins(&["I32Div", "I32Rem", "I32Trunc", "I64Div", "I64Rem", "I64Trunc"]) => Check,
        "mvp" if begins(&["I32", "I64", "F32", "F64", "Select"]) => Pure,
        "mvp" if name == "MemoryGrow" => Ordered,
        "mvp" | "tail_call" | "exceptions" | "legacy_exceptions" => Special,
        "simd" | "relaxed_simd" | "sign_extension" | "saturating_float_to_int" | "wide_arithmetic" => Pure,
        "bulk_memory" | "threads" => Ordered,
        "reference_types" | "function_references" | "gc" => match name {
            "RefNull" => Constant,
            "TypedSelect" | "RefIsNull" | "RefFunc" | "RefEq" | "RefI31" => Pure,
            "RefTestNonNull" | "RefTestNullable" | "AnyConvertExtern" | "ExternConvertAny" => Pure,
            "RefAsNonNull" | "RefCastNonNull" | "RefCastNullable" | "I31GetS" | "I31GetU" => Check,
            "TableSize" | "CallRef" | "ReturnCallRef" => Special,
            _ if begins(&["BrOn"]) => Special,
            _ if begins(&["StructGet", "ArrayGet", "ArrayLen", "TableGet"]) => ObjectLoad,
            _ if begins(&["Struct", "Array", "Table"]) => Ordered,
            _ => Unknown,
        },
        _ => Unknown,
    }
}

impl Op {
    /// Operands and results, unless they depend on the immediates.
    #[inline(always)]
    pub fn arity(self) -> Option<(u8, u8)> {
        DESCRIPTIONS[self as usize].arity
    }

    /// The operator of a one-byte opcode from the first load on. wasmparser lists these in their order.
    pub const fn numeric_or_memory(opcode: u8) -> Option<Self> {
        match opcode {
            0x28..=0xc4 => Some(OPS[Self::I32Load as usize + opcode as usize - 0x28]),
            _ => None,
        }
    }

    /// Worked out on first use, since a module has few of the operators.
    #[inline]
    pub fn info(self) -> &'static OpInfo {
        static INFO: [OnceLock<OpInfo>; OPS.len()] = [const { OnceLock::new() }; OPS.len()];
        INFO[self as usize].get_or_init(|| {
            let description = &DESCRIPTIONS[self as usize];
            OpInfo {
                effect: classify(description),
                has_one_index: description.immediates == ["u32"],
                exact_result: exact_result(description),
            }
        })
    }

    pub fn name(self) -> &'static str {
        DESCRIPTIONS[self as usize].name
    }

    /// The operator, with its opcode, that gives the same result with the two operands exchanged.
    /// Floats have none, as the order of their operands can decide the bits of a NaN.
    pub fn mirrored(self) -> Option<(Op, u8)> {
        use Op::*;
        Some(match self {
            I32Eq => (I32Eq, 0x46),
            I32Ne => (I32Ne, 0x47),
            I32GtS => (I32LtS, 0x48),
            I32GtU => (I32LtU, 0x49),
            I32LtS => (I32GtS, 0x4a),
            I32LtU => (I32GtU, 0x4b),
            I32GeS => (I32LeS, 0x4c),
            I32GeU => (I32LeU, 0x4d),
            I32LeS => (I32GeS, 0x4e),
            I32LeU => (I32GeU, 0x4f),
            I64Eq => (I64Eq, 0x51),
            I64Ne => (I64Ne, 0x52),
            I64GtS => (I64LtS, 0x53),
            I64GtU => (I64LtU, 0x54),
            I64LtS => (I64GtS, 0x55),
            I64LtU => (I64GtU, 0x56),
            I64GeS => (I64LeS, 0x57),
            I64GeU => (I64LeU, 0x58),
            I64LeS => (I64GeS, 0x59),
            I64LeU => (I64GeU, 0x5a),
            I32Add => (I32Add, 0x6a),
            I32Mul => (I32Mul, 0x6c),
            I32And => (I32And, 0x71),
            I32Or => (I32Or, 0x72),
            I32Xor => (I32Xor, 0x73),
            I64Add => (I64Add, 0x7c),
            I64Mul => (I64Mul, 0x7e),
            I64And => (I64And, 0x83),
            I64Or => (I64Or, 0x84),
            I64Xor => (I64Xor, 0x85),
            RefEq => (RefEq, 0xd3),
            _ => return None,
        })
    }

    /// Whether a pure operator may have a reference among its operands.
    pub fn may_take_reference(self) -> bool {
        use Op::*;
        matches!(
            self,
            TypedSelect
                | RefIsNull
                | RefEq
                | RefTestNonNull
                | RefTestNullable
                | AnyConvertExtern
                | ExternConvertAny
        )
    }

    pub fn is_division(self) -> bool {
        use Op::*;
        matches!(self, I32DivS | I32DivU | I32RemS | I32RemU | I64DivS | I64DivU | I64RemS | I64RemU)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_operator_of_wasm_3_is_classified() {
        let later_proposals = [
            "custom_descriptors",
            "memory_control",
            "shared_everything_threads",
            "stack_switching",
            "acquire_release_atomics",
        ];
        let unknown: Vec<_> = DESCRIPTIONS
            .iter()
            .filter(|operator| classify(operator) == Effect::Unknown)
            .filter(|operator| !later_proposals.contains(&operator.proposal))
            .map(|operator| operator.name)
            .collect();
        // The validator refuses a select of several values.
        assert_eq!(unknown, ["TypedSelectMulti"]);
    }

    #[test]
    fn one_byte_opcodes_name_the_operators_that_wasmparser_reads() {
        for (opcode, op) in (0..=u8::MAX).filter_map(|opcode| Some((opcode, Op::numeric_or_memory(opcode)?)))
        {
            let bytes = [opcode, 0, 0, 0, 0, 0, 0, 0, 0];
            let read = wasmparser::OperatorsReader::new(wasmparser::BinaryReader::new(&bytes, 0)).read();
            assert_eq!(format!("{:?}", read.unwrap()).split(' ').next(), Some(op.name()));
        }
    }

    #[test]
    fn operators_that_touch_state_or_trap_are_not_pure() {
        let telling =
            ["Load", "Store", "Atomic", "Memory", "Table", "Global", "Struct", "Array", "Call", "Cast"];
        for operator in DESCRIPTIONS.iter().filter(|operator| classify(operator) == Effect::Pure) {
            assert!(!telling.iter().any(|word| operator.name.contains(word)), "{}", operator.name);
        }
        assert_eq!(Op::I64TruncF64U.info().effect, Effect::Check);
        assert_eq!(Op::I64TruncSatF64U.info().effect, Effect::Pure);
        assert_eq!(Op::V128Load8Lane.info().effect, Effect::Load);
    }
}
