//! The instructions that have operands and at most one result, as a table.

use super::prelude::Family;
use super::types::Heap;
use super::types::Heap::{Any, Array, Base, Derived, Eq, Extern, I31, Unary};
use super::types::Type::{self, F32, F64, I32, I64, Nullable, Ref, V128};

/// What an instruction needs of an operand. All but `Value` are usually kept from causing a trap.
#[derive(Clone, Copy)]
pub enum Operand {
    Value(Type),
    /// An aligned address among a few, so that accesses overlap.
    Address(Type),
    /// Zero or one.
    Index,
    Divisor(Type),
    /// A float that fits an integer.
    Truncated(Type),
    /// A reference that is not null.
    Object(Heap),
    /// A reference whose cast to this type succeeds.
    Castable(Heap),
    /// An `i32` that is as often zero as not.
    Condition,
}

pub struct Operator {
    pub family: Family,
    pub operands: &'static [Operand],
    pub result: Option<Type>,
    /// Alternatives, split by `|`.
    pub code: &'static str,
}

const fn gives(family: Family, result: Type, operands: &'static [Operand], code: &'static str) -> Operator {
    Operator { family, operands, result: Some(result), code }
}

const fn does(family: Family, operands: &'static [Operand], code: &'static str) -> Operator {
    Operator { family, operands, result: None, code }
}

use Family::{
    Atomics, Calls, Core, Division, Floats, Globals, Imports, Memory, Objects, SecondMemory, Tables, Vectors,
    Wide,
};
use Operand::{Address, Castable, Divisor, Index, Object, Truncated, Value};

const INT: Operand = Value(I32);
const LONG: Operand = Value(I64);
const FLOAT: Operand = Value(F32);
const DOUBLE: Operand = Value(F64);
const VECTOR: Operand = Value(V128);
const AT: Operand = Address(I32);

pub const OPERATORS: &[Operator] = &[
    gives(Core, I32, &[INT, INT], "i32.add|i32.mul|i32.xor|i32.add|i32.or|i32.and"),
    gives(Core, I32, &[INT, INT], "i32.add|i32.xor"),
    gives(Core, I32, &[INT, INT], "i32.sub|i32.sub|i32.rotl|i32.shl|i32.shr_s|i32.shr_u"),
    gives(
        Core,
        I32,
        &[INT, INT],
        "i32.eq|i32.ne|i32.lt_s|i32.lt_u|i32.gt_s|i32.gt_u|i32.le_s|i32.le_u|i32.ge_s|i32.ge_u",
    ),
    gives(Core, I32, &[INT], "i32.eqz|i32.popcnt|i32.clz"),
    gives(Core, I64, &[LONG, LONG], "i64.add|i64.mul|i64.xor|i64.add|i64.or|i64.and"),
    gives(Core, I64, &[LONG, LONG], "i64.sub|i64.sub|i64.rotl|i64.shl|i64.shr_s|i64.shr_u"),
    gives(Core, I64, &[INT], "i64.extend_i32_u|i64.extend_i32_s"),
    gives(
        Wide,
        I64,
        &[LONG],
        "i64.extend32_s|i64.extend8_s|i32.wrap_i64 i64.extend_i32_u|i32.wrap_i64 i64.extend_i32_s",
    ),
    gives(Wide, I32, &[LONG], "i32.wrap_i64|i32.wrap_i64|i64.eqz"),
    gives(Wide, I32, &[INT], "i32.extend8_s|i64.extend_i32_u i32.wrap_i64|i64.extend_i32_s i32.wrap_i64"),
    gives(
        Wide,
        I32,
        &[LONG, LONG],
        "i64.eq|i64.ne|i64.lt_s|i64.lt_u|i64.gt_s|i64.gt_u|i64.le_s|i64.le_u|i64.ge_s|i64.ge_u",
    ),
    gives(Division, I32, &[INT, Divisor(I32)], "i32.div_s|i32.div_u|i32.rem_s|i32.rem_u"),
    gives(Division, I64, &[LONG, Divisor(I64)], "i64.div_s|i64.div_u|i64.rem_s|i64.rem_u"),
    gives(
        Division,
        I32,
        &[Divisor(I32)],
        "i32.const 31 i32.shl i32.const -2 i32.div_s|i32.const -1 i32.rem_s",
    ),
    // Floats.
    gives(Floats, F32, &[FLOAT, FLOAT], "f32.add|f32.sub|f32.mul|f32.div|f32.min|f32.max|f32.copysign"),
    gives(Floats, F64, &[DOUBLE, DOUBLE], "f64.add|f64.sub|f64.mul|f64.div|f64.min|f64.max|f64.copysign"),
    gives(Floats, F32, &[FLOAT], "f32.sqrt|f32.neg|f32.abs|f32.nearest|f64.promote_f32 f32.demote_f64"),
    gives(Floats, F64, &[DOUBLE], "f64.sqrt|f64.neg|f64.abs|f64.floor|f32.demote_f64 f64.promote_f32"),
    gives(Floats, F32, &[INT], "f32.convert_i32_s|f32.reinterpret_i32|f32.convert_i32_u"),
    gives(Floats, F64, &[LONG], "f64.convert_i64_s|f64.reinterpret_i64"),
    gives(Floats, F32, &[AT], "f32.load"),
    gives(Floats, F64, &[AT], "f64.load"),
    gives(Floats, F32, &[], "global.get $f32"),
    gives(Floats, F64, &[], "global.get $f64"),
    gives(Floats, I32, &[FLOAT, FLOAT], "f32.eq|f32.ne|f32.lt|f32.ge"),
    gives(Floats, I32, &[DOUBLE, DOUBLE], "f64.eq|f64.ne|f64.gt|f64.le"),
    gives(Floats, I32, &[FLOAT], "i32.reinterpret_f32|i32.trunc_sat_f32_s"),
    gives(Floats, I64, &[DOUBLE], "i64.reinterpret_f64|i64.trunc_sat_f64_u"),
    gives(Floats, I32, &[Truncated(F32)], "i32.trunc_f32_s|i32.trunc_f32_u"),
    gives(Floats, I64, &[Truncated(F64)], "i64.trunc_f64_s|i64.trunc_f64_u"),
    does(Floats, &[AT, FLOAT], "f32.store"),
    does(Floats, &[FLOAT], "global.set $f32"),
    does(Floats, &[DOUBLE], "global.set $f64"),
    // Vectors.
    gives(
        Vectors,
        V128,
        &[VECTOR, VECTOR],
        "i32x4.add|i64x2.sub|v128.xor|f32x4.add|f64x2.div|f32x4.relaxed_min|i8x16.relaxed_swizzle",
    ),
    gives(Vectors, V128, &[INT], "i32x4.splat|i8x16.splat"),
    gives(Vectors, V128, &[VECTOR, LONG], "i64x2.replace_lane 0|i64x2.replace_lane 1"),
    gives(Vectors, V128, &[AT], "v128.load|v128.load32_splat"),
    gives(Vectors, V128, &[AT, VECTOR], "v128.load32_lane 1|v128.load32_lane 2"),
    gives(Vectors, V128, &[], "global.get $v128"),
    gives(Vectors, I32, &[VECTOR], "i32x4.extract_lane 0|i32x4.extract_lane 3|i8x16.bitmask"),
    does(Vectors, &[AT, VECTOR], "v128.store|v128.store16_lane 3"),
    does(Vectors, &[VECTOR], "global.set $v128"),
    // Memories.
    gives(Memory, I32, &[AT], "i32.load|i32.load offset=4|i32.load8_s offset=1|i32.load16_u"),
    gives(Memory, I32, &[AT], "i32.load"),
    gives(Memory, I64, &[AT], "i64.load|i64.load32_u|i64.load32_s offset=4|i64.load8_u"),
    does(Memory, &[AT, INT], "i32.store|i32.store offset=4|i32.store8 offset=1|i32.store16"),
    does(Memory, &[AT, INT], "i32.store"),
    does(Memory, &[AT, LONG], "i64.store|i64.store32"),
    gives(Tables, I32, &[], "memory.size|table.size $table"),
    gives(Tables, I32, &[Index], "memory.grow"),
    does(Tables, &[AT, AT, Index], "memory.copy|memory.fill"),
    gives(SecondMemory, I32, &[Address(I64)], "i32.load $wide"),
    gives(SecondMemory, I64, &[], "memory.size $wide|i64.const 1 memory.grow $wide"),
    does(SecondMemory, &[Address(I64), INT], "i32.store $wide"),
    gives(Atomics, I32, &[AT], "i32.atomic.load|i32.const 1 memory.atomic.notify"),
    gives(Atomics, I32, &[AT, INT], "i32.atomic.rmw.add|i32.atomic.rmw.xchg|i32.atomic.rmw8.sub_u"),
    gives(Atomics, I64, &[AT, LONG, LONG], "i64.atomic.rmw.cmpxchg"),
    does(Atomics, &[AT, INT], "i32.atomic.store"),
    does(Atomics, &[], "atomic.fence"),
    // Globals, tables and calls.
    gives(Globals, I32, &[], "global.get $i32|global.get $i32|global.get $other|global.get $fixed"),
    gives(Globals, I64, &[], "global.get $i64|global.get $log"),
    does(Globals, &[INT], "global.set $i32|global.set $other"),
    does(Globals, &[LONG], "global.set $i64"),
    gives(Tables, I32, &[Index], "table.get $table ref.is_null"),
    gives(Tables, I32, &[], "ref.null func i32.const 1 table.grow $table"),
    gives(Tables, I32, &[INT, Index], "call_indirect (type $unary)"),
    does(Tables, &[Index], "ref.func $clobber table.set $table|ref.func $twice table.set $table"),
    gives(Calls, I32, &[INT], "call $clobber|call $clobber|call $twice|call $ask"),
    does(Calls, &[LONG], "call $record|call $tell"),
    // Imports that may be aliases of each other, or of the state above.
    gives(Imports, I32, &[], "global.get $i32|global.get $other"),
    gives(
        Imports,
        I32,
        &[],
        "global.get $i32|global.get $other|memory.size $memory_alias|table.size $table_alias",
    ),
    gives(Imports, I32, &[AT], "i32.load|i32.load $memory_alias"),
    gives(Imports, I32, &[Index], "table.get $table_alias ref.is_null|memory.grow"),
    does(Imports, &[INT], "global.set $i32|global.set $other"),
    does(Imports, &[AT, INT], "i32.store|i32.store $memory_alias"),
    does(Imports, &[Index], "ref.func $twice table.set $table_alias|ref.func $twice table.set $table"),
    // References.
    gives(Objects, Ref(Base), &[INT, LONG], "struct.new $base"),
    gives(Objects, Ref(Derived), &[INT, LONG, Value(Nullable(Base))], "struct.new $derived"),
    gives(Objects, Ref(Array), &[INT, INT], "array.new_fixed $array 2"),
    gives(Objects, Ref(I31), &[INT], "ref.i31"),
    gives(Objects, Ref(Base), &[], "global.get $object"),
    gives(Objects, Ref(Base), &[Object(Base)], "ref.as_non_null"),
    gives(Objects, Ref(Base), &[Castable(Base)], "ref.cast (ref $base)"),
    gives(Objects, Ref(I31), &[Castable(I31)], "ref.cast (ref i31)"),
    gives(Objects, Nullable(Derived), &[Castable(Derived)], "ref.cast (ref null $derived)"),
    gives(Objects, Nullable(Base), &[Object(Derived)], "struct.get $derived 2"),
    gives(Objects, Ref(Extern), &[Value(Ref(Any))], "extern.convert_any"),
    gives(Objects, Ref(Any), &[Value(Ref(Extern))], "any.convert_extern"),
    gives(Objects, Nullable(Any), &[Value(Nullable(Extern))], "any.convert_extern"),
    gives(Objects, I32, &[Object(Base)], "struct.get $base 0"),
    gives(Objects, I64, &[Object(Base)], "struct.get $base 1"),
    gives(Objects, I32, &[Object(Array), Index], "array.get $array"),
    gives(Objects, I32, &[Object(Array)], "array.len"),
    gives(Objects, I32, &[Object(I31)], "i31.get_s|i31.get_u"),
    gives(
        Objects,
        I32,
        &[Value(Nullable(Any))],
        "ref.is_null|ref.test (ref $derived)|ref.test (ref null $base)",
    ),
    gives(Objects, I32, &[Value(Nullable(Eq)), Value(Nullable(Eq))], "ref.eq"),
    gives(Objects, I32, &[INT, Object(Unary)], "call_ref $unary"),
    gives(Objects, I32, &[INT], "call $write_field|global.get $object struct.get $base 0 i32.add"),
    does(Objects, &[Object(Base), INT], "struct.set $base 0"),
    does(Objects, &[Object(Derived), Value(Nullable(Base))], "struct.set $derived 2"),
    does(Objects, &[Object(Array), Index, INT], "array.set $array"),
    does(Objects, &[Value(Ref(Base))], "global.set $object"),
];
