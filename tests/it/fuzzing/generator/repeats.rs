//! Long constants and pure expressions that occur several times, and so are worth keeping in a local.

use super::Function;
use super::prelude::Family;
use super::types::Type;

impl Function<'_, '_> {
    /// Emits one expression several times. The statements between may write the locals that it reads.
    pub(super) fn repeat_expression(&mut self) -> bool {
        let ty = self.profile.ty(self.dice);
        if ty.heap().is_some() {
            return false;
        }
        let start = self.code.len();
        let depth = self.dice.below(3);
        self.pure_expression(ty, depth);
        let code = self.code[start..].to_owned();
        self.consume(ty);
        for _ in 0..1 + self.dice.below(4) {
            self.maybe_statement();
            self.emit(&code);
            self.consume(ty);
        }
        // Later code repeats it too, in other blocks and loops.
        self.constants.push((ty, code));
        true
    }

    fn pure_expression(&mut self, ty: Type, depth: usize) {
        if depth == 0 {
            return self.long_constant(ty);
        }
        match self.readable_local(ty) {
            // The value of a global or a load repeats only until the next write.
            _ if ty == Type::I32 && self.profile.has(Family::Globals) && self.dice.one_in(5) => {
                self.emit_one_of("global.get $i32|global.get $other|global.get $fixed|i32.const 8 i32.load");
            }
            Some(local) => self.get(local),
            None => self.long_constant(ty),
        }
        self.pure_expression(ty, depth - 1);
        let operator = match ty {
            Type::V128 => self.dice.word("v128.xor i32x4.sub f32x4.mul").to_owned(),
            Type::F32 | Type::F64 => format!("{ty}.{}", self.dice.word("add mul copysign")),
            _ => format!("{ty}.{}", self.dice.word("add sub mul xor shl")),
        };
        self.emit(operator);
    }

    fn long_constant(&mut self, ty: Type) {
        let constant = match ty {
            Type::I32 => self.dice.word("1048576 -2147483648 0x9e3779b9 70000"),
            Type::I64 => self.dice.word("0xffffffff 0x9e3779b97f4a7c15 0x9e3779b9 -1099511627776"),
            Type::V128 => self.dice.pick(&["i64x2 0 0", "i64x2 -1 0x123456789"]),
            _ => self.dice.word("0 -0 0.1 1e30 nan:0x1234"),
        };
        self.emit(format!("{ty}.const {constant}"));
    }
}
