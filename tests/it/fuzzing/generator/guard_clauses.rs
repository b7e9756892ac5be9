//! Early exits that set a result, between the writes of some temporaries and their reads.
//!
//! Left on the stack, the temporaries would lie under a `br` that carries the result, which WAMR gets wrong.

use super::Function;
use super::prelude::Family;
use super::types::Type;

impl Function<'_, '_> {
    /// Pushes a value of `ty`, if that is an integer.
    pub(super) fn guard_clauses(&mut self, ty: Type) -> bool {
        if !matches!(ty, Type::I32 | Type::I64) || !self.profile.has(Family::Branches) {
            return false;
        }
        let result = self.locals.fresh(ty);
        self.private_block("block", |this| {
            let temporaries: Vec<_> = (0..=this.dice.below(3)).map(|_| this.locals.fresh(ty)).collect();
            for (salt, &temporary) in temporaries.iter().enumerate() {
                if this.dice.one_in(2) {
                    this.value(ty)
                } else {
                    this.distinct_value(ty, salt)
                }
                this.set(temporary);
            }
            for _ in 0..=this.dice.below(2) {
                this.guard_clause(result);
            }
            temporaries.iter().for_each(|&temporary| this.get(temporary));
            if this.dice.one_in(2) {
                this.value(ty)
            } else {
                this.distinct_value(ty, result)
            }
            this.emit(format!("{ty}.sub ").repeat(temporaries.len()));
            this.set(result);
        });
        self.get(result);
        true
    }

    fn guard_clause(&mut self, result: usize) {
        let leave = |this: &mut Self| {
            this.assign(result);
            this.emit("br 1");
        };
        let test = |this: &mut Self, branch: &str| {
            this.condition();
            this.emit(branch);
        };
        match self.dice.below(4) {
            0 => self.private_block("block", |this| {
                test(this, "br_if 0");
                leave(this);
            }),
            1 => {
                self.condition();
                self.private_block("if", leave);
            }
            2 => {
                self.assign(result);
                test(self, "br_if 0");
            }
            _ => {
                self.assign(result);
                self.private_block("block", |this| test(this, "br_table 0 1 0"));
            }
        }
    }
}
