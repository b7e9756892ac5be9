//! Declares, reads and writes locals, keeping the rule that a non-nullable one is written first.

use super::Function;
use super::prelude::Family;
use super::types::Type;

/// A conversion that every read, or every write, of some local goes through.
#[derive(Clone, Copy)]
struct Conversion {
    /// The type on the far side from the local.
    ty: Type,
    code: &'static str,
}

#[derive(Clone, Copy)]
struct Local {
    ty: Type,
    read: Conversion,
    write: Conversion,
}

#[derive(Default)]
pub struct Locals {
    all: Vec<Local>,
    /// Those that any code may read and write, the most recently used last.
    pool: Vec<usize>,
    /// The non-nullable ones that may be read here. Leaving a block forgets those written in it.
    pub written: Vec<usize>,
    /// A value is hashed before it is overwritten. That shows more mistakes, but leaves fewer dead writes.
    watched: bool,
}

impl Locals {
    /// A local that only its maker uses, until it is shared.
    pub fn fresh(&mut self, ty: Type) -> usize {
        let plain = Conversion { ty, code: "" };
        self.all.push(Local { ty, read: plain, write: plain });
        self.all.len() - 1
    }

    pub fn share(&mut self, local: usize) {
        self.pool.retain(|&other| other != local);
        self.pool.push(local);
    }

    pub fn read_type(&self, local: usize) -> Type {
        self.all[local].read.ty
    }

    pub fn write_type(&self, local: usize) -> Type {
        self.all[local].write.ty
    }

    pub fn is_readable(&self, local: usize) -> bool {
        !matches!(self.all[local].ty, Type::Ref(_)) || self.written.contains(&local)
    }

    /// The text of the parameters, and of the other locals.
    pub fn declarations(&self, params: usize) -> (String, String) {
        let declare = |keyword: &str, index: usize| format!("({keyword} $v{index} {}) ", self.all[index].ty);
        let locals: String = (params..self.all.len()).map(|index| declare("local", index)).collect();
        ((0..params).map(|index| declare("param", index)).collect(), locals + "(local $hash i64)")
    }
}

impl Function<'_, '_> {
    pub(super) fn declare_locals(&mut self) {
        for &ty in &self.signature.params {
            let param = self.locals.fresh(ty);
            self.locals.share(param);
            self.locals.written.push(param);
        }
        let many = 130 + self.dice.below(250);
        let count = self.dice.pick(&[2, 1, 3, 3, 4, 5, 6, 8, 8, 12, 24, many]);
        // In thirds. The rest start as zero, and so cannot be told apart until they are written.
        let initialised = self.dice.pick(&[3, 3, 3, 2, 2, 1, 0]);
        self.locals.watched = self.dice.one_in(3);
        for _ in 0..count {
            let ty = self.profile.ty(self.dice);
            let local = self.locals.fresh(ty);
            self.choose_conversions(local);
            self.locals.share(local);
            if self.dice.below(3) < initialised {
                self.distinct_value(self.locals.write_type(local), local);
                self.set(local);
            }
        }
    }

    /// Makes some integers only ever written, or only ever read, through a change of width.
    fn choose_conversions(&mut self, local: usize) {
        if !self.profile.has(Family::Wide) || !self.dice.one_in(3) {
            return;
        }
        let (extend, wrap) = ("i64.extend_i32_u i64.extend_i32_s", "i32.wrap_i64");
        let local = &mut self.locals.all[local];
        let (ty, reads, writes) = match local.ty {
            Type::I32 => (Type::I64, extend, wrap),
            Type::I64 => (Type::I32, wrap, extend),
            _ => return,
        };
        let sides = self.dice.below(3);
        if sides != 0 {
            local.read = Conversion { ty, code: self.dice.word(reads) };
        }
        if sides != 1 {
            local.write = Conversion { ty, code: self.dice.word(writes) };
        }
    }

    /// A local of the pool that passes `wanted`, most often one that was used just now.
    pub(super) fn pick_local(&mut self, wanted: impl Fn(&Locals, usize) -> bool) -> Option<usize> {
        let recent = self.dice.pick(&[1, 2, 4, usize::MAX, usize::MAX]);
        let candidates = self.locals.pool.iter().rev().copied().filter(|&local| wanted(&self.locals, local));
        let local = self.dice.pick_any(candidates.take(recent))?;
        self.locals.share(local);
        Some(local)
    }

    pub(super) fn readable_local(&mut self, ty: Type) -> Option<usize> {
        self.pick_local(|locals, local| locals.is_readable(local) && locals.read_type(local).fits(ty))
    }

    pub(super) fn writable_local(&mut self, ty: Type) -> Option<usize> {
        self.pick_local(|locals, local| ty.fits(locals.write_type(local)))
    }

    pub(super) fn any_local(&mut self) -> usize {
        self.pick_local(|_, _| true).expect("every function has a local")
    }

    pub(super) fn get(&mut self, local: usize) {
        self.emit(format!("local.get $v{local} {}", self.locals.all[local].read.code));
    }

    pub(super) fn set(&mut self, local: usize) {
        self.emit(format!("{} local.set $v{local}", self.locals.all[local].write.code));
        self.locals.written.push(local);
    }

    pub(super) fn tee(&mut self, local: usize) {
        let Local { read, write, .. } = self.locals.all[local];
        self.emit(format!("{} local.tee $v{local} {}", write.code, read.code));
        self.locals.written.push(local);
    }

    /// Writes a new value to a local.
    pub(super) fn assign(&mut self, local: usize) {
        if self.locals.watched && self.locals.is_readable(local) {
            self.get(local);
            self.hash(self.locals.read_type(local));
        }
        self.value(self.locals.write_type(local));
        self.set(local);
    }

    /// Reads all the locals, or only some, so that the last writes of the others are dead.
    pub(super) fn observe_locals(&mut self) {
        let share = self.dice.pick(&[4, 4, 3, 2, 1]);
        for local in self.locals.pool.clone() {
            if self.locals.is_readable(local) && self.dice.below(4) < share {
                self.get(local);
                self.hash(self.locals.read_type(local));
            }
        }
    }
}
