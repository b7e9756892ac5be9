//! Code that leaves the stack as it found it, and code that takes values off it.

use super::Function;
use super::operators::{OPERATORS, Operand};
use super::prelude::Family;
use super::types::Type;

impl Function<'_, '_> {
    pub(super) fn statement(&mut self) {
        let generated = match self.dice.below(42) {
            0..=2 => self.copy(),
            3 => self.rotate(),
            4 | 5 => self.write_again(),
            6..=8 => self.operator(None),
            9..=11 => self.use_values(),
            12 => self.read_repeatedly(),
            13 | 14 => self.call(),
            15..=20 => self.compound_statement(),
            21..=23 => self.conditional_branch(),
            24 => self.exit_if(Self::statements),
            25 if self.profile.has(Family::DeadCode) => {
                self.emit("nop");
                true
            }
            26..=29 => self.write_then_use(),
            30..=32 if self.profile.has(Family::EngineHazards) => self.engine_hazard(),
            33 | 34 if self.profile.has(Family::Repeats) => self.repeat_expression(),
            35 | 36 if self.profile.has(Family::Imports) => self.access_aliases(),
            37 => self.trees_in_both_orders(),
            _ => false,
        };
        if !generated {
            let local = self.any_local();
            self.assign(local);
        }
    }

    pub(super) fn nested_statement(&mut self) {
        self.nested(|this| {
            this.statement();
            true
        });
    }

    /// A few statements, or none.
    pub(super) fn statements(&mut self) {
        for _ in 0..self.dice.pick(&[1, 0, 1, 2, 2, 3, 5]) {
            self.nested_statement();
        }
    }

    /// `a = b`, where they may be one local.
    fn copy(&mut self) -> bool {
        let to = self.any_local();
        let Some(from) = self.readable_local(self.locals.write_type(to)) else { return false };
        self.get(from);
        self.set(to);
        true
    }

    /// A cycle of copies, through a temporary or through the stack.
    fn rotate(&mut self) -> bool {
        let ty = self.profile.ty(self.dice);
        let mut cycle = Vec::new();
        for _ in 0..2 + self.dice.below(4) {
            cycle.extend(self.pick_local(|locals, local| {
                let plain = locals.read_type(local) == ty && locals.write_type(local) == ty;
                plain && locals.is_readable(local) && !cycle.contains(&local)
            }));
        }
        let [first, .., last] = cycle[..] else { return false };
        if self.dice.one_in(2) {
            cycle[1..].iter().chain([&first]).for_each(|&local| self.get(local));
            cycle.iter().rev().for_each(|&local| self.set(local));
            return true;
        }
        let temporary = self.locals.fresh(ty);
        let moves = cycle.windows(2).map(|pair| (pair[0], pair[1]));
        for (to, from) in [(temporary, first)].into_iter().chain(moves).chain([(last, temporary)]) {
            self.get(from);
            self.set(to);
        }
        true
    }

    /// Writes one value several times, to one local or to others, with code between that may undo it.
    fn write_again(&mut self) -> bool {
        let mut local = self.any_local();
        let ty = self.locals.write_type(local);
        let start = self.code.len();
        match self.dice.below(4) {
            0 => self.emit(ty.zero().unwrap_or_default()),
            1 => self.constant(ty),
            // The same text need not give the same value: a load or a local may have changed.
            _ => self.value(ty),
        }
        if self.code[start..].trim().is_empty() {
            self.constant(ty);
        }
        let code = self.code[start..].to_owned();
        self.set(local);
        // A loop's counter must be that loop's alone, and calls are limited.
        let repeats = if code.contains("loop") || code.contains("call $f") { 0 } else { self.dice.below(3) };
        for _ in 0..repeats {
            self.statements();
            local = self.writable_local(ty).filter(|_| self.dice.one_in(2)).unwrap_or(local);
            self.emit(&code);
            self.set(local);
        }
        true
    }

    /// `a = value; b - a`: the value could stay on the stack, but lies on the wrong side of `b`.
    fn write_then_use(&mut self) -> bool {
        let local = self.any_local();
        let read = self.locals.read_type(local);
        let binary =
            OPERATORS.iter().filter(|operator| self.profile.has(operator.family)).filter_map(|operator| {
                let [Operand::Value(first), Operand::Value(second)] = *operator.operands else { return None };
                read.fits(second).then_some((first, operator.code, operator.result?))
            });
        let Some((first, code, result)) = self.dice.pick_any(binary) else { return false };
        self.assign(local);
        self.maybe_statement();
        self.value(first);
        self.get(local);
        self.emit_one_of(code);
        self.consume(result);
        true
    }

    /// `a = read; write; b - a`, where the read and the write go through imports that may be one object.
    fn access_aliases(&mut self) -> bool {
        let (read, write) = self.dice.pick(&[
            ("global.get $other", "local.get $hash i32.wrap_i64 global.set $i32"),
            ("global.get $i32", "i32.const 77 global.set $other"),
            ("i32.const 8 i32.load $memory_alias", "i32.const 8 local.get $hash i64.store"),
            ("memory.size $memory_alias", "i32.const 1 memory.grow drop"),
            ("table.size $table_alias", "ref.null func i32.const 1 table.grow $table drop"),
        ]);
        let saved = self.locals.fresh(Type::I32);
        self.emit(format!("{read} local.set $v{saved} {write}"));
        self.value(Type::I32);
        self.emit(format!("local.get $v{saved} i32.sub"));
        self.consume(Type::I32);
        true
    }

    /// Pushes some values and takes them off again, last first.
    fn use_values(&mut self) -> bool {
        let types = self.profile.types(self.dice, 3);
        self.values(&types);
        self.consume_all(&types);
        !types.is_empty()
    }

    /// Reads one local several times in a row, each time through the same conversion.
    fn read_repeatedly(&mut self) -> bool {
        let local = self.any_local();
        let (conversion, ty) = match self.locals.read_type(local) {
            _ if !self.locals.is_readable(local) => return false,
            Type::I32 => (self.dice.word("i64.extend_i32_u i64.extend_i32_s"), Type::I64),
            Type::I64 => ("i32.wrap_i64", Type::I32),
            Type::F32 => ("f64.promote_f32", Type::F64),
            other => ("", other),
        };
        for _ in 0..2 + self.dice.below(4) {
            self.get(local);
            self.emit(conversion);
            self.consume(ty);
        }
        true
    }

    fn call(&mut self) -> bool {
        if self.may_throw() {
            self.value(Type::I32);
            self.emit("call $may_throw");
            self.consume(Type::I32);
        } else if !self.profile.has(Family::Calls) {
            return false;
        } else if let Some(callee) = self.callee(|_| true) {
            self.emit(format!("call $f{callee}"));
            self.consume_all(&self.earlier[callee].results);
        } else if self.profile.has(Family::MultiValue) {
            self.value(Type::I32);
            self.emit("call $split");
            self.consume_all(&[Type::I32, Type::I64, Type::I32]);
        } else {
            return false;
        }
        true
    }

    /// Chooses an earlier function by its results, and pushes its arguments.
    pub(super) fn callee(&mut self, wanted: impl Fn(&[Type]) -> bool) -> Option<usize> {
        // Calls in loops would multiply the running time.
        let allowed = self.loops == 0 && self.calls < 2;
        let callees =
            (0..self.earlier.len()).filter(|&callee| allowed && wanted(&self.earlier[callee].results));
        let callee = self.dice.pick_any(callees)?;
        self.calls += 1;
        self.values(&self.earlier[callee].params);
        Some(callee)
    }

    /// Whether to throw here: often inside a `try`, and seldom where it would end the function.
    pub(super) fn may_throw(&mut self) -> bool {
        self.profile.has(Family::Exceptions) && (self.tries > 0 || self.omits_guard())
    }

    fn compound_statement(&mut self) -> bool {
        let params =
            if self.profile.has(Family::MultiValue) { self.profile.types(self.dice, 2) } else { Vec::new() };
        let results = if self.dice.one_in(2) { self.profile.results(self.dice) } else { Vec::new() };
        let phi = self.dice.one_in(3).then(|| self.any_local());
        self.values(&params);
        let generated = self.construct(&params, &results, phi);
        self.consume_all(if generated { &results } else { &params });
        true
    }

    pub(super) fn consume_all(&mut self, types: &[Type]) {
        for &ty in types.iter().rev() {
            if self.profile.has(Family::Waiting) && self.dice.one_in(6) {
                self.nested_statement();
            }
            self.consume(ty);
        }
    }

    /// Takes the top value off the stack.
    pub(super) fn consume(&mut self, ty: Type) {
        match (self.dice.below(8), self.writable_local(ty)) {
            (0..=3, Some(local)) => self.set(local),
            (4, _) => self.emit("drop"),
            // Unlike the hash, these outlive a trap.
            (5, _) if self.profile.has(Family::Calls) => self.emit(format!("{} call $record", ty.digest())),
            (6, _) if self.profile.has(Family::Globals) => {
                self.emit(format!(
                    "{} global.get $log i64.const 7 i64.rotl i64.add global.set $log",
                    ty.digest()
                ));
            }
            _ => self.hash(ty),
        }
    }

    /// Mixes the top value into the hash, which the function's result depends on.
    pub(super) fn hash(&mut self, ty: Type) {
        let mix = "i64.const 6364136223846793005 i64.mul i64.const 29 i64.rotl";
        self.emit(format!("{} local.get $hash i64.add {mix} local.set $hash", ty.digest()));
    }
}
