//! Makes values of any type: seeded ones, and those that the caller spelled out.
//!
//! What is made depends only on the seed and the type, so each module gets its own equal copy.

use super::host::{Context, stub};
use super::seeded_heap::SeededHeap;
use crate::common::printable;
use fastrand::Rng;
use wasmtime::{
    AnyRef, ArrayRef, ArrayRefPre, ArrayType, AsContextMut, ExnRef, ExnRefPre, ExnType, ExternRef, FieldType,
    FuncType, HeapType, I31, Mutability, RefType, StorageType, StructRef, StructRefPre, StructType, Tag, Val,
    ValType,
};

const BOUNDARY_INTEGERS: [i64; 16] = [
    -1,
    -2,
    31,
    32,
    63,
    64,
    127,
    128,
    255,
    0xffff,
    0x1_0000,
    i32::MAX as i64,
    i32::MIN as i64,
    u32::MAX as i64,
    i64::MAX,
    i64::MIN,
];
const BOUNDARY_FLOATS: [f64; 10] =
    [0.0, -0.0, 1.0, -1.0, f64::NAN, f64::INFINITY, f64::NEG_INFINITY, 2_147_483_648.0, 1e-40, f64::MAX];

/// Below this depth, references are null wherever their type allows.
const USUAL_DEPTH: u32 = 3;
/// A type that needs more depth or more objects than this gets no value. Some types have none.
const MAX_DEPTH: u32 = 16;
const MAX_OBJECTS: u32 = 1000;

/// Which integers to prefer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Style {
    /// Zero, which hosts answer for success, and now and then a small number.
    Answer,
    Small,
    /// Mostly pointers, as compiled functions expect.
    Pointers,
    Boundary,
    /// All of the above, the constants of the code, and random bits.
    Mixed,
}

/// A source of seeded values.
pub(super) struct ValueGenerator<'a> {
    rng: Rng,
    style: Style,
    heap: &'a SeededHeap,
    constants: &'a [i64],
    objects: u32,
}

impl<'a> ValueGenerator<'a> {
    pub fn new(seed: u64, style: Style, heap: &'a SeededHeap, constants: &'a [i64]) -> Self {
        ValueGenerator { rng: Rng::with_seed(seed), style, heap, constants, objects: 0 }
    }

    /// A value of each type, unless one of them cannot be made.
    pub fn values(
        &mut self,
        store: &mut Context<'_>,
        types: impl Iterator<Item = ValType>,
    ) -> Option<Vec<Val>> {
        types.map(|ty| self.value(store, &ty)).collect()
    }

    pub fn value(&mut self, store: &mut Context<'_>, ty: &ValType) -> Option<Val> {
        self.objects = 0;
        self.nested(store, ty, 0)
    }

    fn nested(&mut self, store: &mut Context<'_>, ty: &ValType, depth: u32) -> Option<Val> {
        Some(match ty {
            ValType::I32 => Val::I32(self.integer() as i32),
            ValType::I64 => Val::I64(self.integer()),
            ValType::F32 => (self.float() as f32).into(),
            ValType::F64 => self.float().into(),
            ValType::V128 => {
                let lanes = [(); 4].map(|()| self.integer() as u32);
                lanes.into_iter().fold(0, |vector, lane| vector << 32 | u128::from(lane)).into()
            }
            ValType::Ref(ty) => return self.reference(store, ty, depth),
        })
    }

    fn integer(&mut self) -> i64 {
        let rng = &mut self.rng;
        let small = rng.i64(0..10);
        let chosen = match (self.style, rng.u8(..8)) {
            (Style::Answer, 0..=4) => Some(0),
            (Style::Pointers, 0..=5) | (Style::Mixed, 0..=1) => self.heap.pointer(rng).map(|to| to as i64),
            (Style::Boundary, 0..=6) | (Style::Mixed, 2) => rng.choice(BOUNDARY_INTEGERS),
            (Style::Mixed, 3..=4) => {
                let nudge = [0, 0, 1, -1][rng.usize(..4)];
                rng.choice(self.constants).map(|constant| constant.wrapping_add(nudge))
            }
            (Style::Mixed, 5..=6) => Some(rng.i64(..) >> (8 * rng.u32(..8))),
            _ => None,
        };
        chosen.unwrap_or(small)
    }

    fn float(&mut self) -> f64 {
        let rng = &mut self.rng;
        match (self.style, rng.u8(..4)) {
            (Style::Boundary, _) | (Style::Mixed, 0) => BOUNDARY_FLOATS[rng.usize(..BOUNDARY_FLOATS.len())],
            (Style::Mixed, 1) => (rng.f64() - 0.5) * 2f64.powi(rng.i32(-20..70)),
            _ => f64::from(rng.i32(-40..400)) / 4.0,
        }
    }

    fn reference(&mut self, store: &mut Context<'_>, ty: &RefType, depth: u32) -> Option<Val> {
        let null = ty.is_nullable().then(|| Val::null_ref(ty.heap_type()));
        self.objects += 1;
        let must_stop = depth > MAX_DEPTH || self.objects > MAX_OBJECTS;
        let may_stop = depth > USUAL_DEPTH || self.objects > MAX_OBJECTS / 10 || self.rng.u8(..5) == 0;
        if must_stop || (may_stop && null.is_some()) {
            return null;
        }
        self.object(store, ty.heap_type(), depth + 1).or(null)
    }

    fn object(&mut self, store: &mut Context<'_>, ty: &HeapType, depth: u32) -> Option<Val> {
        let engine = store.engine().clone();
        match ty {
            HeapType::Extern | HeapType::Any | HeapType::Eq | HeapType::I31 => {
                numbered(store, ty, self.rng.u32(..100))
            }
            HeapType::Func => self.object(store, &FuncType::new(&engine, [], []).into(), depth),
            HeapType::Struct => self.object(store, &StructType::new(&engine, []).ok()?.into(), depth),
            HeapType::Array => {
                let bytes = ArrayType::new(&engine, FieldType::new(Mutability::Var, StorageType::I8));
                self.object(store, &bytes.into(), depth)
            }
            HeapType::ConcreteFunc(ty) => {
                Some(stub(store, format!("callback {}", self.rng.u8(..)), ty.clone()).into())
            }
            HeapType::ConcreteStruct(ty) => {
                let fields =
                    ty.fields().map(|field| self.nested(store, field.element_type().unpack(), depth));
                let fields = fields.collect::<Option<Vec<_>>>()?;
                let allocator = StructRefPre::new(store.as_context_mut(), ty.clone());
                Some(StructRef::new(store, &allocator, &fields).ok()?.into())
            }
            HeapType::ConcreteArray(ty) => {
                let (length, element) = (self.rng.usize(..12), ty.element_type());
                let elements: Vec<_> =
                    (0..length).map_while(|_| self.nested(store, element.unpack(), depth)).collect();
                let allocator = ArrayRefPre::new(store.as_context_mut(), ty.clone());
                Some(ArrayRef::new_fixed(store, &allocator, &elements).ok()?.into())
            }
            HeapType::Exn => {
                let ty = ExnType::new(&engine, []).ok()?;
                let tag = Tag::new(store.as_context_mut(), &ty.tag_type()).ok()?;
                let allocator = ExnRefPre::new(store.as_context_mut(), ty);
                Some(ExnRef::new(store, &allocator, &tag, &[]).ok()?.into())
            }
            _ => None,
        }
    }
}

/// A host object or an `i31` that stands for a number.
fn numbered(store: &mut Context<'_>, ty: &HeapType, number: u32) -> Option<Val> {
    match ty {
        HeapType::Extern => Some(ExternRef::new(store, number).ok()?.into()),
        _ => Some(AnyRef::from_i31(store, I31::wrapping_u32(number)).into()),
    }
}

/// Reads the arguments of an invocation, or says why they do not fit. No store is needed for these.
pub(super) fn parse_arguments(texts: &[String], ty: &FuncType) -> Result<Vec<Val>, String> {
    if texts.len() != ty.params().len() {
        let types: Vec<_> = ty.params().map(|ty| ty.to_string()).collect();
        return Err(format!("it takes ({}), but got {} arguments", types.join(", "), texts.len()));
    }
    let argument = |(text, ty): (&String, ValType)| {
        parse(text, &ty).ok_or_else(|| format!("\"{}\" is not a value of type {ty}", printable(text)))
    };
    texts.iter().zip(ty.params()).map(argument).collect()
}

fn parse(text: &str, ty: &ValType) -> Option<Val> {
    match ty {
        ValType::I32 => Some(Val::I32(parse_integer(text, 32)? as i32)),
        ValType::I64 => Some(Val::I64(parse_integer(text, 64)? as i64)),
        ValType::V128 => Some(parse_integer(text, 128)?.into()),
        ValType::F32 => text.parse::<f32>().ok().map(Val::from),
        ValType::F64 => text.parse::<f64>().ok().map(Val::from),
        ValType::Ref(ty) => (text == "null" && ty.is_nullable()).then(|| Val::null_ref(ty.heap_type())),
    }
}

/// The bits of a decimal or hexadecimal integer that fits in `bits`, signed or unsigned.
fn parse_integer(text: &str, bits: u32) -> Option<u128> {
    let (negative, digits) = text.strip_prefix('-').map_or((false, text), |digits| (true, digits));
    let (radix, digits) = digits.strip_prefix("0x").map_or((10, digits), |digits| (16, digits));
    let magnitude = u128::from_str_radix(digits, radix).ok()?;
    match negative {
        true => (magnitude <= 1 << (bits - 1)).then(|| magnitude.wrapping_neg()),
        false => (magnitude <= u128::MAX >> (128 - bits)).then_some(magnitude),
    }
}
