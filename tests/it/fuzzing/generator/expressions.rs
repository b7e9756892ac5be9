//! Code that pushes values.

use super::Function;
use super::operators::{OPERATORS, Operand};
use super::prelude::Family;
use super::types::{Heap, Type};

const FLOATS: &str = "0 1 -0 0 1.5 -2.25 1e30 inf -inf nan -nan nan:0x1234 2147483648";

impl Function<'_, '_> {
    /// Pushes a value of `ty`, or of a subtype.
    pub(super) fn value(&mut self, ty: Type) {
        // Trees stay shallow, so that the budget goes to many statements.
        if self.dice.below(10) <= 2 + self.nesting.min(4) || !self.nested(|this| this.compound(ty)) {
            self.leaf(ty);
        }
    }

    pub(super) fn values(&mut self, types: &[Type]) {
        self.operands(&types.iter().copied().map(Operand::Value).collect::<Vec<_>>());
    }

    fn leaf(&mut self, ty: Type) {
        match self.readable_local(ty).filter(|_| !self.dice.one_in(4)) {
            Some(local) => self.get(local),
            None => self.constant(ty),
        }
    }

    fn compound(&mut self, ty: Type) -> bool {
        match self.dice.below(20) {
            0 | 1 => return self.teed(ty),
            2 => {
                self.operands(&[Operand::Value(ty), Operand::Value(ty), Operand::Condition]);
                self.emit(if ty.heap().is_some() {
                    format!("select (result {ty})")
                } else {
                    "select".into()
                });
            }
            3 => return self.construct(&[], &[ty], None),
            4 => return self.phi_value(ty),
            5 | 6 if ty == Type::I32 && self.may_throw() => {
                self.value(ty);
                self.emit("call $may_throw");
            }
            7 | 8 if self.profile.has(Family::EngineHazards) => return self.guard_clauses(ty),
            _ => return self.operator(Some(ty)),
        }
        true
    }

    fn teed(&mut self, ty: Type) -> bool {
        let Some(local) = self.pick_local(|locals, local| locals.read_type(local).fits(ty)) else {
            return false;
        };
        self.value(self.locals.write_type(local));
        self.tee(local);
        true
    }

    /// A construct on whose every path a local is written, and then a read of that local.
    fn phi_value(&mut self, ty: Type) -> bool {
        let local = match self.readable_local(ty).filter(|_| self.dice.one_in(2)) {
            Some(local) => local,
            None if ty.zero().is_some() => self.locals.fresh(ty),
            None => return false,
        };
        let generated = self.construct(&[], &[], Some(local));
        if generated {
            self.get(local);
        }
        generated
    }

    /// An instruction of the table, with its operands.
    pub(super) fn operator(&mut self, result: Option<Type>) -> bool {
        let candidates = OPERATORS.iter().filter(|operator| {
            let fits = operator
                .result
                .zip(result)
                .map_or(operator.result == result, |(has, wanted)| has.fits(wanted));
            fits && self.profile.has(operator.family)
        });
        let Some(operator) = self.dice.pick_any(candidates) else { return false };
        self.operands(operator.operands);
        self.emit_one_of(operator.code);
        true
    }

    pub(super) fn emit_one_of(&mut self, alternatives: &str) {
        let code = self.dice.pick_any(alternatives.split('|'));
        self.emit(code.unwrap_or_default());
    }

    /// Pushes operands: directly, with statements between them, or by way of temporaries.
    pub(super) fn operands(&mut self, operands: &[Operand]) {
        let mut temporaries = vec![None; operands.len()];
        if self.profile.has(Family::Temporaries) && !self.dice.one_in(3) {
            // They are written in any order, which is what a stackifier has to undo.
            let mut order: Vec<_> = (0..operands.len()).collect();
            while !order.is_empty() {
                let position =
                    order.remove(if self.dice.one_in(2) { self.dice.below(order.len()) } else { 0 });
                if !self.dice.one_in(5) {
                    let ty = self.operand(operands[position]);
                    let temporary = self.locals.fresh(ty);
                    self.set(temporary);
                    temporaries[position] = Some(temporary);
                    self.maybe_statement();
                }
            }
        }
        for (&operand, temporary) in operands.iter().zip(temporaries) {
            if let Some(temporary) = temporary {
                self.get(temporary);
                if self.dice.one_in(8) {
                    self.locals.share(temporary);
                }
            } else {
                self.operand(operand);
            }
            if self.profile.has(Family::Waiting) {
                self.maybe_statement();
            }
        }
    }

    pub(super) fn maybe_statement(&mut self) {
        if self.dice.one_in(4) {
            self.nested_statement();
        }
    }

    fn operand(&mut self, operand: Operand) -> Type {
        let guarded = matches!(operand, Operand::Value(_) | Operand::Condition) || !self.omits_guard();
        let ty = match operand {
            Operand::Value(ty) | Operand::Address(ty) | Operand::Divisor(ty) | Operand::Truncated(ty) => ty,
            Operand::Index | Operand::Condition => Type::I32,
            Operand::Object(heap) => Type::Nullable(heap),
            Operand::Castable(_) => Type::Nullable(Heap::Any),
        };
        match (operand, guarded) {
            (Operand::Address(_), true) => self.integer(ty, "0 8 0 16", "8 24 56", "and"),
            (Operand::Address(_), false) => self.integer(ty, "65536 65533 -8 2", "-1 0x10008 0x30001", "and"),
            (Operand::Index, true) => self.integer(ty, "0 1", "1", "and"),
            (Operand::Index, false) => self.integer(ty, "2 3 9", "3 15", "and"),
            (Operand::Divisor(_), true) => self.integer(ty, "3 1 7 -2 1000", "1", "or"),
            (Operand::Divisor(_), false) => self.integer(ty, "0 -1", "1 3", "and"),
            (Operand::Condition, _) => self.condition(),
            (Operand::Truncated(_), true) => {
                self.value(Type::I32);
                self.emit(format!("i32.const 1023 i32.and {ty}.convert_i32_s"));
            }
            (Operand::Object(heap) | Operand::Castable(heap), true) => self.value(Type::Ref(heap)),
            _ => self.value(ty),
        }
        ty
    }

    /// One of `constants`, or any value combined with one of `masks`.
    fn integer(&mut self, ty: Type, constants: &str, masks: &str, combine: &str) {
        let code = if self.dice.one_in(2) {
            self.value(ty);
            format!("{ty}.const {} {ty}.{combine}", self.dice.word(masks))
        } else {
            format!("{ty}.const {}", self.dice.word(constants))
        };
        self.emit(code);
    }

    pub(super) fn condition(&mut self) {
        let (code, extra) = match self.dice.below(8) {
            0..=2 => ("i32.add i32.popcnt i32.const 1 i32.and", "local.get $hash i32.wrap_i64"),
            3 | 4 => ("i32.and", "i32.const 1"),
            5 => ("i32.lt_u", "i32.const 5"),
            6 => ("i32.eqz", ""),
            _ => ("", ""),
        };
        self.value(Type::I32);
        self.emit(format!("{extra} {code}"));
    }

    /// A constant of any encoded length. It is often zero, or one that was used before.
    pub(super) fn constant(&mut self, ty: Type) {
        let earlier = self.constants.iter().rev().take(6).filter(|(other, _)| other.fits(ty));
        let known = match self.dice.below(6) {
            0 => ty.zero(),
            1 | 2 => self.dice.pick_any(earlier.map(|(_, code)| code.clone())),
            _ => None,
        };
        let code = known.unwrap_or_else(|| self.new_constant(ty));
        self.emit(&code);
        self.constants.push((ty, code));
    }

    fn new_constant(&mut self, ty: Type) -> String {
        match ty {
            Type::I32 => format!("i32.const {}", self.number(32)),
            Type::I64 => format!("i64.const {}", self.number(64)),
            Type::F32 | Type::F64 => format!("{ty}.const {}", self.dice.word(FLOATS)),
            Type::V128 => format!("v128.const i64x2 {} {}", self.number(64), self.number(64)),
            Type::Nullable(heap) if heap == Heap::Exception || self.dice.one_in(3) => {
                format!("ref.null {heap}")
            }
            Type::Ref(heap) | Type::Nullable(heap) => self.new_object(heap),
        }
    }

    fn number(&mut self, bits: usize) -> i64 {
        match self.dice.below(8) {
            0..=3 => self.dice.below(12) as i64 - 2,
            4 => self.dice.pick(&[
                63,
                64,
                -64,
                -65,
                8191,
                8192,
                i64::MIN >> (64 - bits),
                i64::MAX >> (64 - bits),
            ]),
            5 if bits == 64 => self.dice.pick(&[0xffff_ffff, 0x8000_0000, 1 << 32, -0x8000_0000]),
            _ => self.dice.bits() >> (63 - self.dice.below(bits)),
        }
    }

    fn new_object(&mut self, wanted: Heap) -> String {
        let number = format!("i32.const {}", self.dice.below(60));
        let kinds = [Heap::I31, Heap::Base, Heap::Derived, Heap::Array, Heap::Unary];
        match self.dice.pick_any(kinds.into_iter().filter(|heap| heap.fits(wanted))) {
            Some(Heap::I31) => format!("{number} ref.i31"),
            Some(Heap::Base) => format!("{number} i64.const 3 struct.new $base"),
            Some(Heap::Derived) => format!("{number} i64.const 4 ref.null none struct.new $derived"),
            Some(Heap::Array) => format!("{number} i32.const 2 array.new $array"),
            Some(_) => format!("ref.func {}", self.dice.word("$twice $clobber")),
            None => format!("{number} ref.i31 extern.convert_any"),
        }
    }

    /// A cheap value that is no constant, and differs from those made for other locals.
    pub(super) fn distinct_value(&mut self, ty: Type, salt: usize) {
        let salt = (salt + 1) * 611_953 % 1_000_003;
        match ty {
            Type::I32 => self.emit(format!("global.get $i32 i32.const {salt} i32.mul")),
            Type::I64 => self.emit(format!("global.get $i64 i64.const {salt} i64.mul")),
            _ => self.constant(ty),
        }
    }
}
