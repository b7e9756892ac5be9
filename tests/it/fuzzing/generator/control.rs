//! Blocks, loops and handlers, and the branches that leave them.

use super::operators::Operand;
use super::prelude::Family;
use super::types::{Heap, Type, list};
use super::{Engines, Function, Label};

/// Loops run up to four times, so this bounds the running time.
const MAX_LOOPS: usize = 3;

/// The type of a construct, and the local that all its paths write.
#[derive(Clone, Copy)]
struct Shape<'a> {
    params: &'a [Type],
    results: &'a [Type],
    phi: Option<usize>,
}

impl Shape<'_> {
    const EMPTY: Self = Shape { params: &[], results: &[], phi: None };
}

impl Function<'_, '_> {
    /// Takes `params` off the stack and leaves `results`. Emits nothing if it returns false.
    pub(super) fn construct(&mut self, params: &[Type], results: &[Type], phi: Option<usize>) -> bool {
        let shape = Shape { params, results, phi };
        let loops = self.may_loop();
        let tries = self.profile.has(Family::Exceptions);
        match self.dice.below(12) {
            0 | 1 if loops => self.counted_loop(shape),
            2 | 3 if loops => self.open_loop(shape),
            4..=6 if tries && self.profile.engines == Engines::Node => self.legacy_try(shape),
            4..=6 if tries => self.try_table(shape),
            _ if !self.profile.has(Family::Branches) => return false,
            0 | 4 | 7 | 8 => self.within("block", shape, |this| this.arm(shape)),
            9 => self.switch(shape),
            _ => self.conditional(shape),
        }
        true
    }

    /// Opens a construct, generates its inside, and ends it.
    fn within(&mut self, keyword: &str, shape: Shape<'_>, inside: impl FnOnce(&mut Self)) {
        self.within_clauses(keyword, "", shape, inside);
        self.emit("end");
    }

    fn within_clauses(
        &mut self,
        keyword: &str,
        clauses: &str,
        shape: Shape<'_>,
        inside: impl FnOnce(&mut Self),
    ) {
        let (params, results) = (list("param", shape.params), list("result", shape.results));
        self.emit(format!("{keyword} $l{} {params}{results}{clauses}", self.code.len()));
        let types = if keyword == "loop" { shape.params } else { shape.results };
        let closed = self.dice.one_in(8);
        self.labels.push(Label { types: types.to_vec(), closed, phi: shape.phi, caught: false });
        self.scoped(inside);
        self.labels.pop();
    }

    /// Writes of non-nullable locals count only until the end of the arm that holds them.
    fn scoped(&mut self, arm: impl FnOnce(&mut Self)) {
        let written = self.locals.written.len();
        arm(self);
        self.locals.written.truncate(written);
    }

    /// A block with no values that only `inside` itself branches to.
    pub(super) fn private_block(&mut self, keyword: &str, inside: impl FnOnce(&mut Self)) {
        self.within(keyword, Shape::EMPTY, |this| {
            this.innermost().closed = true;
            inside(this);
        });
    }

    fn innermost(&mut self) -> &mut Label {
        self.labels.last_mut().expect("the function is a label")
    }

    /// The code from a construct's parameters to its results.
    fn arm(&mut self, shape: Shape<'_>) {
        let passes_through = shape.params == shape.results && self.dice.one_in(2);
        if !passes_through {
            self.consume_all(shape.params);
        }
        self.statements();
        if self.dice.one_in(2) {
            self.conditional_branch();
            self.statements();
        }
        if self.dice.one_in(10) {
            self.exit();
        }
        self.write_phi(shape.phi);
        if !passes_through {
            self.values(shape.results);
        }
    }

    fn write_phi(&mut self, phi: Option<usize>) {
        if let Some(local) = phi.filter(|_| !self.dice.one_in(8)) {
            self.assign(local);
            if self.dice.one_in(6) {
                self.nested_statement();
            }
        }
    }

    fn conditional(&mut self, shape: Shape<'_>) {
        let one_armed = shape.params == shape.results && self.dice.one_in(2);
        if one_armed {
            self.write_phi(shape.phi);
        }
        self.operands(&[Operand::Condition]);
        self.within("if", shape, |this| {
            this.scoped(|this| this.arm(shape));
            if !one_armed {
                this.emit("else");
                this.arm(shape);
            }
        });
    }

    /// A `br_table` into cases that break out or fall through.
    fn switch(&mut self, shape: Shape<'_>) {
        self.within("block", shape, |this| {
            this.consume_all(shape.params);
            let (exit, cases) = (this.labels.len() - 1, 1 + this.dice.below(4));
            this.cases(exit, cases);
            this.arm(Shape { params: &[], ..shape });
        });
    }

    fn cases(&mut self, exit: usize, count: usize) {
        self.within("block", Shape::EMPTY, |this| {
            if count == 1 {
                this.innermost().closed = false;
                return this.table_branch(this.labels.len() - 1);
            }
            this.cases(exit, count - 1);
            this.statements();
            if !this.dice.one_in(3) {
                this.carry(exit, &[]);
                this.emit(format!("br {}", this.depth(exit)));
            }
        });
    }

    /// Code that counts a loop's trips, and pushes whether there have been too few. A counter that is
    /// not reset reads the default zero, and carries on counting when an outer loop repeats.
    fn counter(&mut self) -> String {
        let counter = self.locals.fresh(Type::I32);
        if !self.dice.one_in(3) {
            self.emit(format!("i32.const 0 local.set $v{counter}"));
        }
        let trips = 2 + self.dice.below(3);
        format!("local.get $v{counter} i32.const 1 i32.add local.tee $v{counter} i32.const {trips} i32.lt_u")
    }

    pub(super) fn may_loop(&self) -> bool {
        self.profile.has(Family::Loops) && self.loops < MAX_LOOPS
    }

    /// A loop around `body`, without parameters or results.
    pub(super) fn simple_loop(&mut self, body: impl FnOnce(&mut Self)) {
        let again = self.counter();
        self.loops += 1;
        self.within("loop", Shape::EMPTY, |this| {
            this.innermost().closed = true;
            body(this);
            this.emit(format!("{again} br_if 0"));
        });
        self.loops -= 1;
    }

    /// A loop whose one back edge is at the bottom, or that has none.
    fn counted_loop(&mut self, shape: Shape<'_>) {
        let again = self.counter();
        self.write_phi(shape.phi);
        self.loops += 1;
        self.within("loop", shape, |this| {
            this.innermost().closed = true;
            this.arm(Shape { results: shape.params, ..shape });
            if !this.dice.one_in(8) {
                this.emit(format!("{again} br_if 0"));
            }
            if shape.params != shape.results {
                this.consume_all(shape.params);
                this.values(shape.results);
            }
        });
        self.loops -= 1;
    }

    /// A loop that counts at the top, so that any branch or handler may go back to it.
    fn open_loop(&mut self, shape: Shape<'_>) {
        let again = self.counter();
        self.loops += 1;
        let inner = Shape { results: &[], ..shape };
        self.within("block", inner, |this| {
            this.within("loop", inner, |this| {
                this.emit(format!("{again} i32.eqz br_if 1"));
                this.arm(inner);
                if !this.dice.one_in(4) {
                    this.carry(this.labels.len() - 1, &[]);
                    this.emit("br 0");
                }
            });
        });
        self.loops -= 1;
        self.values(shape.results);
    }

    fn protected(&mut self, shape: Shape<'_>) {
        self.tries += 1;
        if !self.dice.one_in(4) {
            self.nested_statement();
            self.value(Type::I32);
            self.emit("call $may_throw");
            self.consume(Type::I32);
        }
        self.arm(shape);
        self.tries -= 1;
    }

    /// A `try_table` whose clauses name whatever labels there are, after a handler of its own if any.
    fn try_table(&mut self, shape: Shape<'_>) {
        let exception = Type::Nullable(Heap::Exception);
        let handlers: [(&str, &[Type]); 4] = [
            ("catch_all", &[]),
            ("catch $number", &[Type::I32]),
            ("catch_all_ref", &[exception]),
            ("catch_ref $number", &[Type::I32, exception]),
        ];
        let (clause, payload) =
            self.dice.pick(&handlers[..3 + usize::from(self.profile.has(Family::MultiValue))]);
        if self.dice.one_in(3) {
            return self.bare_try_table(String::new(), shape);
        }
        self.within("block", shape, |this| {
            this.within("block", Shape { results: payload, phi: None, ..shape }, |this| {
                this.innermost().closed |= payload.contains(&exception);
                this.bare_try_table(format!("({clause} 0)"), shape);
                this.emit("br 1");
            });
            let saved = payload.contains(&exception).then(|| this.locals.fresh(exception));
            saved.into_iter().for_each(|saved| this.set(saved));
            this.arm(Shape { params: &payload[..payload.len() - usize::from(saved.is_some())], ..shape });
            if let Some(saved) = saved.filter(|_| this.may_throw()) {
                this.get(saved);
                this.emit("throw_ref");
            }
        });
    }

    fn bare_try_table(&mut self, mut clauses: String, shape: Shape<'_>) {
        for (clause, payload) in
            [("catch $number", &[Type::I32][..]), ("catch $bare", &[]), ("catch_all", &[])]
        {
            if let Some(label) = self.label(|types| types == payload).filter(|_| !self.dice.one_in(3)) {
                clauses += &format!(" ({clause} {})", self.depth(label));
            }
        }
        self.within_clauses("try_table", &clauses, shape, |this| this.protected(shape));
        self.emit("end");
    }

    fn legacy_try(&mut self, shape: Shape<'_>) {
        if self.dice.one_in(4) && self.tries > 0 {
            self.within_clauses("try", "", shape, |this| this.protected(shape));
            let depth = self.dice.below(self.labels.len());
            return self.emit(format!("delegate {depth}"));
        }
        self.within("try", shape, |this| {
            this.scoped(|this| this.protected(shape));
            this.innermost().caught = true;
            for (clause, params) in
                [("catch $number", &[Type::I32][..]), ("catch $bare", &[]), ("catch_all", &[])]
            {
                if !this.dice.one_in(3) {
                    this.emit(clause);
                    this.scoped(|this| this.arm(Shape { params, ..shape }));
                }
            }
        });
    }

    /// An open label whose types pass `wanted`, most often a near one.
    fn label(&mut self, wanted: impl Fn(&[Type]) -> bool) -> Option<usize> {
        let near = self.dice.pick(&[1, 1, 2, usize::MAX]);
        // Leaving the function early skips the reads that show most mistakes.
        let outermost = usize::from(!self.dice.one_in(8));
        let open = |&label: &usize| !self.labels[label].closed && wanted(&self.labels[label].types);
        self.dice.pick_any((outermost..self.labels.len()).rev().filter(open).take(near))
    }

    fn depth(&self, label: usize) -> usize {
        self.labels.len() - 1 - label
    }

    /// Pushes what a branch to `label` carries, and then `extra`.
    fn carry(&mut self, label: usize, extra: &[Operand]) -> Vec<Type> {
        let Label { types, phi, .. } = self.labels[label].clone();
        self.write_phi(phi);
        let carried = types.iter().copied().map(Operand::Value);
        self.operands(&carried.chain(extra.iter().copied()).collect::<Vec<_>>());
        types
    }

    pub(super) fn conditional_branch(&mut self) -> bool {
        if !self.profile.has(Family::Branches) {
            return false;
        }
        let objects = self.profile.has(Family::Objects);
        if objects && self.dice.one_in(2) && self.cast_branch() {
            return true;
        }
        let Some(label) = self.label(|_| true) else { return false };
        let depth = self.depth(label);
        let types = if objects && self.dice.one_in(3) {
            let heap = self.dice.pick(&Heap::INTERNAL);
            let types = self.carry(label, &[Operand::Value(Type::Nullable(heap))]);
            self.emit(format!("br_on_null {depth}"));
            [types, vec![Type::Ref(heap)]].concat()
        } else {
            let types = self.carry(label, &[Operand::Condition]);
            self.emit(format!("br_if {depth}"));
            types
        };
        self.consume_all(&types);
        true
    }

    /// A branch that tests the reference that it carries.
    fn cast_branch(&mut self) -> bool {
        let internal = |ty: &Type| ty.fits(Type::Nullable(Heap::Any));
        let Some(label) = self.label(|types| types.last().is_some_and(internal)) else { return false };
        let Label { mut types, phi, .. } = self.labels[label].clone();
        let Some((carried, Some(heap))) = types.pop().map(|ty| (ty, ty.heap())) else { return false };
        let (depth, any) = (self.depth(label), Type::Nullable(Heap::Any));
        let narrower = self.dice.pick_any(Heap::INTERNAL.into_iter().filter(|other| other.fits(heap)));
        let narrower = Type::Ref(narrower.unwrap_or(heap));
        let (tested, code, left) = match self.dice.below(3) {
            0 => (Type::Nullable(heap), format!("br_on_non_null {depth}"), None),
            1 => (any, format!("br_on_cast {depth} {any} {carried}"), Some(any)),
            _ => (carried, format!("br_on_cast_fail {depth} {carried} {narrower}"), Some(narrower)),
        };
        self.write_phi(phi);
        self.values(&[&types[..], &[tested]].concat());
        self.emit(code);
        types.extend(left);
        self.consume_all(&types);
        true
    }

    fn table_branch(&mut self, default: usize) {
        let types = self.labels[default].types.clone();
        let mut depths = String::new();
        for _ in 0..self.dice.below(6) {
            let label = self.label(|other| other == types).unwrap_or(default);
            self.write_phi(self.labels[label].phi);
            depths += &format!("{} ", self.depth(label));
        }
        self.carry(default, &[Operand::Value(Type::I32)]);
        // A constant in a local may then come to stand directly before the branch.
        let reduce = self.dice.pick(&["i32.const 5 i32.rem_u", "i32.const 5 i32.rem_u", ""]);
        self.emit(format!("{reduce} br_table {depths}{}", self.depth(default)));
    }

    /// `if (condition) { before; leave }`.
    pub(super) fn exit_if(&mut self, before: impl FnOnce(&mut Self)) -> bool {
        if self.profile.has(Family::Branches) {
            self.condition();
            self.within("if", Shape::EMPTY, |this| {
                before(this);
                this.exit();
            });
        }
        self.profile.has(Family::Branches)
    }

    /// Leaves for good, perhaps with values abandoned on the stack or dropped just before.
    fn exit(&mut self) {
        for _ in 0..self.dice.pick(&[0, 0, 0, 1, 2]) {
            let ty = self.profile.ty(self.dice);
            self.value(ty);
            let fate = self.dice.pick(&["drop", ""]);
            self.emit(fate);
        }
        let caught = self.dice.pick_any((0..self.labels.len()).filter(|&label| self.labels[label].caught));
        match (self.dice.below(10), self.label(|_| true), caught) {
            (0..=4, _, Some(label)) if self.may_throw() => {
                self.emit(format!("rethrow {}", self.depth(label)))
            }
            (0..=2, ..) if self.may_throw() => {
                self.value(Type::I32);
                let imported = self.profile.has(Family::Imports);
                let tag =
                    self.dice.word(if imported { "$number $bare $number_alias" } else { "$number $bare" });
                self.emit(format!("throw {tag}"));
            }
            (3, ..) if self.omits_guard() => self.emit("unreachable"),
            (4 | 5, Some(label), _) => self.table_branch(label),
            (0..=8, Some(label), _) => {
                self.carry(label, &[]);
                self.emit(format!("br {}", self.depth(label)));
            }
            _ => self.leave_function(),
        }
        self.dead_code();
    }

    fn leave_function(&mut self) {
        let results = &self.signature.results[..];
        if self.profile.has(Family::TailCalls) {
            self.emit("local.get $hash call $record");
            if let Some(callee) = self.callee(|other| other == results) {
                return self.emit(format!("return_call $f{callee}"));
            } else if results == [Type::I32] {
                self.value(Type::I32);
                let callee = if self.may_throw() { "$may_throw" } else { "$clobber" };
                return self.emit(format!("return_call {callee}"));
            }
        }
        self.results();
        self.emit("return");
    }

    /// Code that validates only because nothing reaches it, as it pops values that were never pushed.
    fn dead_code(&mut self) {
        if self.profile.has(Family::DeadCode) {
            let types = self.profile.types(self.dice, 2);
            self.consume_all(&types);
            self.statements();
        }
    }
}
