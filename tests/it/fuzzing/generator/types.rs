//! The value types of generated code.

use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Type {
    I32,
    I64,
    F32,
    F64,
    V128,
    Ref(Heap),
    Nullable(Heap),
}

/// `Derived` is a struct below `Base`. Those, `Array` and `I31` are below `Eq`, which is below `Any`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Heap {
    Any,
    Eq,
    I31,
    Base,
    Derived,
    Array,
    Extern,
    /// A function from `i32` to `i32`.
    Unary,
    Exception,
}

impl Heap {
    /// Those that casts can move between.
    pub const INTERNAL: [Heap; 6] = [Heap::Base, Heap::Derived, Heap::Any, Heap::Eq, Heap::I31, Heap::Array];

    pub fn fits(self, wanted: Heap) -> bool {
        match wanted {
            _ if self == wanted => true,
            Heap::Any => Heap::INTERNAL.contains(&self),
            Heap::Eq => self != Heap::Any && Heap::INTERNAL.contains(&self),
            Heap::Base => self == Heap::Derived,
            _ => false,
        }
    }
}

impl Type {
    /// Whether this is a subtype of `wanted`.
    pub fn fits(self, wanted: Type) -> bool {
        match (self, wanted) {
            (Type::Ref(heap), Type::Ref(wanted)) => heap.fits(wanted),
            (Type::Ref(heap) | Type::Nullable(heap), Type::Nullable(wanted)) => heap.fits(wanted),
            _ => self == wanted,
        }
    }

    pub fn heap(self) -> Option<Heap> {
        match self {
            Type::Ref(heap) | Type::Nullable(heap) => Some(heap),
            _ => None,
        }
    }

    /// The value that a local of this type starts with, if it has one.
    pub fn zero(self) -> Option<String> {
        match self {
            Type::Ref(_) => None,
            Type::Nullable(heap) => Some(format!("ref.null {heap}")),
            Type::V128 => Some("v128.const i64x2 0 0".into()),
            number => Some(format!("{number}.const 0")),
        }
    }

    /// Code that turns a value of this type into an `i64` that depends on all of it.
    pub fn digest(self) -> &'static str {
        match (self, self.heap()) {
            (Type::I32, _) => "i64.extend_i32_u",
            (Type::F32, _) => "i32.reinterpret_f32 i64.extend_i32_u",
            (Type::F64, _) => "i64.reinterpret_f64",
            (Type::V128, _) => "call $digest_vector",
            (_, None) => "",
            (_, Some(Heap::Extern)) => "any.convert_extern call $digest_object",
            (_, Some(Heap::Unary)) => "call $digest_function",
            (_, Some(Heap::Exception)) => "ref.is_null i64.extend_i32_u",
            (_, Some(_)) => "call $digest_object",
        }
    }
}

impl fmt::Display for Heap {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names = ["any", "eq", "i31", "$base", "$derived", "$array", "extern", "$unary", "exn"];
        f.write_str(names[*self as usize])
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Type::Ref(heap) => write!(f, "(ref {heap})"),
            Type::Nullable(heap) => write!(f, "(ref null {heap})"),
            number => f.write_str(&format!("{number:?}").to_lowercase()),
        }
    }
}

/// Such as `(result i32) (result i64)`.
pub fn list(keyword: &str, types: &[Type]) -> String {
    types.iter().map(|ty| format!("({keyword} {ty}) ")).collect()
}
