//! Code that an unguarded rewrite turns into a shape that some engine gets wrong, or into a leak.

use super::Function;
use super::prelude::Family;
use super::types::{Heap, Type};

impl Function<'_, '_> {
    pub(super) fn engine_hazard(&mut self) -> bool {
        match self.dice.below(if self.profile.has(Family::Objects) { 17 } else { 7 }) {
            0 | 1 => self.value_saved_across_loop(),
            2 => self.piled_drops(),
            3 => self.interleaved_sums(),
            4 | 5 => self.operand_under_frame(),
            6 => self.guard_clauses(Type::I32).then(|| self.consume(Type::I32)).is_some(),
            7..=9 => self.widening_else(),
            10..=12 => self.walked_list(),
            _ => self.released_reference(),
        }
    }

    /// `saved = a; loop { b = ... }; saved - b`. The copy is worth keeping on the stack, and `b` is either
    /// `a` or a local that can take its slot.
    fn value_saved_across_loop(&mut self) -> bool {
        if !self.may_loop() {
            return false;
        }
        let [source, saved, other] = [(); 3].map(|()| self.locals.fresh(Type::I32));
        let written = self.dice.pick(&[source, other]);
        self.value(Type::I32);
        self.emit(format!("local.tee $v{source}"));
        self.hash(Type::I32);
        self.get(source);
        // A value that is already on the stack can still come to wait under a write, by a renaming.
        let on_stack = written == other && self.dice.one_in(2);
        if !on_stack {
            self.set(saved);
        }
        self.simple_loop(|this| {
            if written == source {
                this.get(source);
            } else {
                this.emit("global.get $i32");
            }
            this.emit(format!("call $clobber local.tee $v{written}"));
            this.hash(Type::I32);
            this.statements();
        });
        if !on_stack {
            self.get(saved);
        }
        self.get(written);
        self.emit("i32.sub");
        self.consume(Type::I32);
        true
    }

    /// An operand that an interpreter may hold as the name of its local, under a frame that writes locals. Something
    /// that a rewrite deletes may make the engine save it first.
    fn operand_under_frame(&mut self) -> bool {
        let [source, other, unread, zero] = [(); 4].map(|()| self.locals.fresh(Type::I32));
        self.value(Type::I32);
        self.emit(format!("local.set $v{source} local.get $v{source}"));
        self.emit_one_of(&format!(
            "|i64.extend_i32_u i32.wrap_i64|local.get $v{zero} i32.shl|local.tee $v{unread}|block end\
             |local.get $v{other} local.get $v{zero} i32.eqz select|local.get $v{other} local.set $v{source}"
        ));
        let written = self.dice.pick(&[source, other]);
        let overwrite = |this: &mut Self| {
            this.emit(format!("global.get $i32 call $clobber local.tee $v{written}"));
            this.hash(Type::I32);
            this.statements();
        };
        if self.may_loop() && self.dice.one_in(2) {
            self.simple_loop(overwrite);
        } else {
            self.condition();
            self.private_block("if", overwrite);
        }
        self.emit(format!("local.get $v{written} i32.sub"));
        self.consume(Type::I32);
        true
    }

    /// `next = new; use(node, next); node = next`, a few times. Each copy releases the node before it.
    fn walked_list(&mut self) -> bool {
        let ty = Type::Nullable(Heap::Base);
        let [node, next] = [(); 2].map(|()| self.locals.fresh(ty));
        let advance = |this: &mut Self| {
            this.emit(format!("global.get $i32 i64.const 3 struct.new $base local.set $v{next}"));
            for _ in 0..this.dice.below(3) {
                let read = this.dice.pick(&[node, next]);
                this.get(read);
                this.hash(ty);
            }
            this.get(next);
            this.set(node);
            this.maybe_statement();
        };
        for _ in 0..2 + self.dice.below(2) {
            if self.may_loop() && self.dice.one_in(2) { self.simple_loop(advance) } else { advance(self) }
        }
        self.call_or_loop();
        true
    }

    /// Many dropped results before a branch that would discard them anyway.
    fn piled_drops(&mut self) -> bool {
        self.exit_if(|this| {
            for _ in 0..14 + this.dice.below(30) {
                this.emit("global.get $other call $clobber drop");
            }
        })
    }

    /// Several sums that advance in turn. Each becomes one deep tree if every step sinks to its use.
    fn interleaved_sums(&mut self) -> bool {
        let sums: Vec<_> = (0..2 + self.dice.below(3)).map(|_| self.locals.fresh(Type::I32)).collect();
        let term = self.locals.fresh(Type::I32);
        let operator = self.dice.word("i32.sub i32.add i32.rotl");
        let source = self.dice.pick(&["i32.const 0 i32.load offset=", "global.get $i32 i32.const "]);
        for step in 0..sums.len() * (12 + self.dice.below(16)) {
            let sum = sums[step % sums.len()];
            let combine = if source.ends_with('=') { "" } else { "i32.mul" };
            self.emit(format!("{source}{step} {combine} local.set $v{term}"));
            self.emit(format!("local.get $v{term} local.get $v{sum} {operator} local.set $v{sum}"));
        }
        for sum in sums {
            self.get(sum);
            self.hash(Type::I32);
        }
        true
    }

    /// An `if` whose parameter is a strict subtype of its result, with an `else` that is or becomes empty.
    fn widening_else(&mut self) -> bool {
        let heap = self.dice.pick(&Heap::INTERNAL);
        let (param, result) = (Type::Ref(heap), Type::Nullable(self.dice.pick(&[heap, Heap::Any])));
        self.value(param);
        self.condition();
        self.emit(format!("if (param {param}) (result {result})"));
        self.hash(param);
        self.constant(result);
        let copy = self.locals.fresh(Type::Nullable(heap));
        let arm =
            self.dice.pick(&[String::new(), "nop".into(), format!("local.set $v{copy} local.get $v{copy}")]);
        self.emit(format!("else {arm} end"));
        self.consume(result);
        true
    }

    /// A new object that is released, by a write of null or by a drop, before a call or a loop.
    fn released_reference(&mut self) -> bool {
        let new = "global.get $i32 i64.const 3 struct.new $base";
        if self.dice.one_in(3) {
            return self.exit_if(|this| {
                this.emit(format!("{new} drop"));
                this.call_or_loop();
            });
        }
        let ty = Type::Nullable(self.dice.pick(&[Heap::Base, Heap::Any]));
        let holders: Vec<_> = (0..=self.dice.below(2)).map(|_| self.locals.fresh(ty)).collect();
        self.emit(format!("{new} local.set $v{}", holders[0]));
        for &holder in &holders[1..] {
            self.get(holders[0]);
            self.set(holder);
        }
        for _ in 0..self.dice.below(4) {
            let holder = self.dice.pick(&holders);
            self.get(holder);
            self.hash(ty);
        }
        self.maybe_statement();
        for &holder in &holders {
            self.emit(format!("ref.null none local.set $v{holder}"));
        }
        self.call_or_loop();
        if self.dice.one_in(3) {
            self.locals.share(holders[0]);
        }
        true
    }

    fn call_or_loop(&mut self) {
        match self.may_loop() && self.dice.one_in(2) {
            true => self.simple_loop(Self::statements),
            false => self.emit("local.get $hash call $tell"),
        }
    }
}
