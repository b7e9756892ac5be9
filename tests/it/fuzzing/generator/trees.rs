//! Two adjacent trees that occur in both orders. The search would gain by making them agree, whether or not it may.

use super::Function;
use super::prelude::Family;
use super::types::Type;

impl Function<'_, '_> {
    pub(super) fn trees_in_both_orders(&mut self) -> bool {
        let locals = [(); 3].map(|()| self.locals.fresh(Type::I32));
        for local in locals {
            self.assign(local);
        }
        let operator =
            self.dice.pick(&[None, Some(["add"; 2]), Some(["lt_u", "gt_u"]), Some(["ge_s", "le_s"])]);
        let trees = [(); 2].map(|()| match operator {
            Some(_) => self.tree(&locals, 2),
            None => self.tree_statement(&locals),
        });
        for first in [0, 0, 1] {
            self.emit(format!("{} {}", trees[first], trees[1 - first]));
            if let Some(operator) = operator {
                self.emit(format!("i32.{}", operator[first]));
                self.consume(Type::I32);
            }
            self.emit(format!("local.get $v{}", locals[first]));
            self.consume(Type::I32);
        }
        true
    }

    fn tree_statement(&mut self, locals: &[usize]) -> String {
        let value = self.tree(locals, 2);
        match self.dice.below(4) {
            0 if self.profile.has(Family::Memory) => format!("i32.const 8 {value} i32.store"),
            1 if self.profile.has(Family::Globals) => format!("{value} global.set $i32"),
            _ => format!("{value} local.set $v{}", self.dice.pick(locals)),
        }
    }

    fn tree(&mut self, locals: &[usize], depth: usize) -> String {
        let local = self.dice.pick(locals);
        match self.dice.below(if depth == 0 { 3 } else { 7 }) {
            0 if self.profile.has(Family::Memory) => "i32.const 8 i32.load".to_owned(),
            1 if self.profile.has(Family::Globals) => "global.get $i32".to_owned(),
            0..=2 => format!("local.get $v{local}"),
            3 | 4 => format!("{} i32.const 5 i32.rotl local.tee $v{local}", self.tree(locals, depth - 1)),
            _ => {
                let [left, right] = [(); 2].map(|()| self.tree(locals, depth - 1));
                format!("{left} {right} i32.{}", self.dice.word("xor sub mul"))
            }
        }
    }
}
