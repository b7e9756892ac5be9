//! What a module may use, and the declarations that its generated functions rely on.

use super::types::{Heap, Type};
use super::{Dice, Engines};

/// A family of constructs that a module has or lacks as a whole.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Family {
    /// Integer arithmetic, which every module has.
    Core,
    Wide,
    Division,
    Floats,
    Vectors,
    Objects,
    Memory,
    Atomics,
    SecondMemory,
    Globals,
    Tables,
    Calls,
    TailCalls,
    Branches,
    Loops,
    Exceptions,
    MultiValue,
    /// Operands pass through single-use locals, as in unoptimised compiler output.
    Temporaries,
    /// Statements run while operands wait on the stack.
    Waiting,
    DeadCode,
    /// State is imported, in pairs that a host may bind to one object.
    Imports,
    /// Code that invites a shape that some engine gets wrong.
    EngineHazards,
    /// Long constants and pure expressions that occur several times.
    Repeats,
}

pub struct Profile {
    families: Vec<Family>,
    pub engines: Engines,
    /// One operation in this many goes unguarded, and may trap.
    pub unguarded_odds: Option<usize>,
    shared_memory: bool,
    /// The types to draw from. A few, so that values of one type compete for slots.
    value_types: Vec<Type>,
}

impl Profile {
    pub fn choose(dice: &mut Dice<'_>, engines: Engines) -> Self {
        use Family::{
            Atomics, Branches, Calls, Core, DeadCode, Division, Floats, Globals, Loops, Memory, MultiValue,
            Objects, SecondMemory, Tables, TailCalls, Temporaries, Vectors, Waiting, Wide,
        };
        let legacy = engines == Engines::Node;
        let mut families = vec![Core];
        families.extend([Branches, Memory, Calls, Loops, Wide].into_iter().filter(|_| !dice.one_in(4)));
        let optional = [Division, Globals, MultiValue, Temporaries, Waiting, DeadCode];
        families.extend(optional.into_iter().filter(|_| dice.one_in(2)));
        families.extend([Atomics, Tables, TailCalls].into_iter().filter(|_| dice.one_in(4)));
        families.extend([Floats, Objects].into_iter().filter(|_| !legacy && dice.one_in(3)));
        families.extend([Vectors, SecondMemory].into_iter().filter(|_| !legacy && dice.one_in(6)));
        families.extend([Family::EngineHazards, Family::Repeats].into_iter().filter(|_| dice.one_in(3)));
        families.extend((!legacy && dice.one_in(4)).then_some(Family::Imports));
        families.extend((legacy || dice.one_in(3)).then_some(Family::Exceptions));
        let is_interpreted = engines == Engines::Interpreters;
        if is_interpreted {
            let lacking = [Atomics, Objects, Vectors, SecondMemory, Family::Imports, Family::Exceptions];
            families.retain(|family| !lacking.contains(family));
            families.extend([Branches, Family::EngineHazards]);
        }

        let mut value_types = vec![Type::I32; 3];
        for family in &families {
            match family {
                Wide => value_types.extend([Type::I64; 2]),
                Floats => value_types.extend([Type::F32, Type::F64]),
                Vectors => value_types.push(Type::V128),
                Objects => value_types.extend((0..4).map(|_| {
                    let heap =
                        dice.pick(&[&Heap::INTERNAL[..], &[Heap::Base, Heap::Extern, Heap::Unary]].concat());
                    dice.pick(&[Type::Nullable(heap), Type::Ref(heap)])
                })),
                _ => {}
            }
        }
        let unguarded_odds = dice.pick(&[None, Some(40), Some(12), Some(3)]);
        Profile {
            families,
            engines,
            unguarded_odds,
            shared_memory: !is_interpreted && dice.one_in(5),
            value_types,
        }
    }

    pub fn has(&self, family: Family) -> bool {
        self.families.contains(&family)
    }

    pub fn ty(&self, dice: &mut Dice<'_>) -> Type {
        dice.pick(&self.value_types)
    }

    pub fn types(&self, dice: &mut Dice<'_>, most: usize) -> Vec<Type> {
        (0..dice.below(most + 1)).map(|_| self.ty(dice)).collect()
    }

    pub fn results(&self, dice: &mut Dice<'_>) -> Vec<Type> {
        self.types(dice, if self.has(Family::MultiValue) { 3 } else { 1 })
    }

    pub fn prelude(&self) -> String {
        let mut text = HOST_FUNCTIONS.to_owned();
        let memory = format!("1 3 {}", if self.shared_memory { "shared" } else { "" });
        if self.has(Family::Imports) {
            text += &IMPORTED_STATE.replace("LIMITS", &memory);
        } else {
            text += &DEFINED_STATE.replace("LIMITS", &memory);
            text += if self.has(Family::Exceptions) { "(tag $number (param i32))" } else { "" };
        }
        text += CORE;
        let parts = [
            (Family::SecondMemory, "(memory $wide i64 1 2)\n"),
            (
                Family::Floats,
                "(global $f32 (mut f32) (f32.const 1.5)) (global $f64 (mut f64) (f64.const -2))\n",
            ),
            (Family::Vectors, VECTORS),
            (Family::Objects, OBJECTS),
            (Family::Exceptions, EXCEPTIONS),
            (Family::MultiValue, MULTI_VALUE),
        ];
        text.extend(parts.into_iter().filter(|&(family, _)| self.has(family)).map(|(_, part)| part));
        text
    }
}

const HOST_FUNCTIONS: &str = r#"
(type $unary (func (param i32) (result i32)))
(import "host" "ask" (func $ask (type $unary)))
(import "host" "tell" (func $tell (param i64)))
"#;

const DEFINED_STATE: &str = r#"
(memory (export "memory") LIMITS)
(table $table 4 8 funcref)
(global $i32 (export "i32") (mut i32) (i32.const 5))
(global $other (export "other") (mut i32) (i32.const 0))
"#;

const IMPORTED_STATE: &str = r#"
(import "host" "memory" (memory LIMITS))
(import "host" "memory_alias" (memory $memory_alias LIMITS))
(import "host" "table" (table $table 4 8 funcref))
(import "host" "table_alias" (table $table_alias 4 funcref))
(import "host" "i32" (global $i32 (mut i32)))
(import "host" "other" (global $other (mut i32)))
(import "host" "number" (tag $number (param i32)))
(import "host" "number_alias" (tag $number_alias (param i32)))
"#;

// `$clobber` changes everything that a read could see, so that no read can cross a call unnoticed.
const CORE: &str = r#"
(data (i32.const 0) "Sixty-four bytes of data, so that loads at two addresses differ.")
(elem (i32.const 0) $clobber $twice $record)
(global $log (export "log") (mut i64) (i64.const 0))
(global $i64 (export "i64") (mut i64) (i64.const 0x700000003))
(global $fixed i32 (i32.const 12))
(func $record (param i64)
  (global.set $log (i64.add (i64.mul (global.get $log) (i64.const 1000003)) (local.get 0))))
(func (export "digest") (result i64)
  (i64.xor
    (i64.add (i64.add (i64.load (i32.const 0)) (i64.load (i32.const 16))) (global.get $log))
    (i64.sub (i64.add (i64.load (i32.const 8)) (i64.load (i32.const 24))) (i64.extend_i32_u (global.get $i32)))))
(func $twice (type $unary) (i32.shl (local.get 0) (i32.const 1)))
(func $clobber (type $unary)
  (global.set $i32 (i32.add (i32.mul (global.get $i32) (i32.const 31)) (local.get 0)))
  (global.set $i64 (i64.add (global.get $i64) (i64.const 0x100000001)))
  (i64.store (i32.const 0) (global.get $i64))
  (i64.store (i32.const 8) (i64.mul (global.get $i64) (i64.const 77)))
  (i32.shr_u (global.get $i32) (i32.const 3)))
"#;

const VECTORS: &str = r#"
(global $v128 (mut v128) (v128.const i64x2 3 4))
(func $digest_vector (param v128) (result i64)
  (i64.add (i64x2.extract_lane 0 (local.get 0)) (i64.mul (i64x2.extract_lane 1 (local.get 0)) (i64.const 3))))
"#;

const OBJECTS: &str = r#"
(type $base (sub (struct (field (mut i32)) (field i64))))
(type $derived (sub $base (struct (field (mut i32)) (field i64) (field (mut (ref null $base))))))
(type $array (array (mut i32)))
(global $object (mut (ref $base)) (struct.new $base (i32.const 1) (i64.const 2)))
(func $write_field (param i32) (result i32)
  (struct.set $base 0 (global.get $object) (i32.add (local.get 0) (i32.const 1)))
  (local.get 0))
(func $digest_function (param (ref null $unary)) (result i64)
  (if (ref.is_null (local.get 0)) (then (return (i64.const 9))))
  (i64.extend_i32_u (call_ref $unary (i32.const 3) (local.get 0))))
(func $digest_object (param anyref) (result i64)
  (if (ref.test (ref i31) (local.get 0))
    (then (return (i64.extend_i32_u (i31.get_u (ref.cast (ref i31) (local.get 0)))))))
  (if (ref.test (ref $array) (local.get 0))
    (then (return (i64.extend_i32_u (array.get $array (ref.cast (ref $array) (local.get 0)) (i32.const 0))))))
  (if (i32.eqz (ref.test (ref $base) (local.get 0))) (then (return (i64.const -7))))
  (i64.add
    (i64.mul (struct.get $base 1 (ref.cast (ref $base) (local.get 0))) (i64.const 5))
    (i64.extend_i32_u (struct.get $base 0 (ref.cast (ref $base) (local.get 0))))))
"#;

const EXCEPTIONS: &str = r#"
(tag $bare)
(func $may_throw (type $unary) (local i32)
  (local.set 1 (i32.and (call $clobber (local.get 0)) (i32.const 7)))
  (if (i32.lt_u (local.get 1) (i32.const 2)) (then (throw $number (local.get 0))))
  (if (i32.eq (local.get 1) (i32.const 2)) (then (throw $bare)))
  (i32.add (local.get 0) (i32.const 1)))
"#;

const MULTI_VALUE: &str = r#"
(func $split (param i32) (result i32 i64 i32) (call $clobber (local.get 0)) (global.get $i64) (local.get 0))
"#;
