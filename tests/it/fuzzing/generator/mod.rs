//! Turns any bytes into a valid module that is hard on a local allocator.
//!
//! Every function ends within a bounded number of steps, and most values reach a result, a global, the
//! memory or the host. Each module first draws a [`Profile`] that switches whole families of constructs
//! off, because a rewrite that is blocked by calls, say, is only reached by code with none.

mod control;
mod dice;
mod expressions;
mod guard_clauses;
mod hazards;
mod locals;
mod operators;
mod prelude;
mod repeats;
mod statements;
mod trees;
mod types;

pub use dice::Dice;
use locals::Locals;
use prelude::Profile;
use types::{Type, list};

/// Where a module has to run, which decides what it may use.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Engines {
    Wasmtime,
    /// These modules have legacy exceptions, and also run in Node 20. So they leave out what it lacks, floats,
    /// whose NaNs it does not canonicalise, and imported state, whose types it does not tell.
    Node,
    /// These also run in WAMR and wasmi, so they have little beyond Wasm 2.0, and import only functions.
    Interpreters,
}

/// The text of a module. Its generated functions come last, and are exported as `f0`, `f1` and so on.
pub fn module(dice: &mut Dice<'_>, engines: Engines) -> String {
    let profile = Profile::choose(dice, engines);
    let (mut text, mut earlier) = (profile.prelude(), Vec::new());
    for _ in 0..=dice.below(3) {
        let signature = Signature { params: profile.types(dice, 4), results: profile.results(dice) };
        text += &Function::new(dice, &profile, &earlier, &signature).generate();
        earlier.push(signature);
    }
    format!("(module\n{text})")
}

struct Signature {
    params: Vec<Type>,
    results: Vec<Type>,
}

/// An enclosing block, loop, `if` or `try`, or the function itself.
#[derive(Clone, Default)]
struct Label {
    /// What a branch to it carries.
    types: Vec<Type>,
    /// No generated branch may go there, as it would make a loop endless, or a block is to stay unused.
    closed: bool,
    /// A local that each way to this label writes first.
    phi: Option<usize>,
    /// It is a legacy catch arm, so `rethrow` can name it.
    caught: bool,
}

/// A function being generated. Code is typed as if it were reachable, so dead code needs no special care.
struct Function<'a, 'data> {
    dice: &'a mut Dice<'data>,
    profile: &'a Profile,
    /// The functions that this one may call.
    earlier: &'a [Signature],
    signature: &'a Signature,
    code: String,
    locals: Locals,
    labels: Vec<Label>,
    /// The constants and pure expressions so far, for later code to repeat.
    constants: Vec<(Type, String)>,
    /// How many more statements and operators there may be.
    budget: usize,
    nesting: usize,
    loops: usize,
    tries: usize,
    calls: usize,
}

impl<'a, 'data> Function<'a, 'data> {
    fn new(
        dice: &'a mut Dice<'data>,
        profile: &'a Profile,
        earlier: &'a [Signature],
        signature: &'a Signature,
    ) -> Self {
        let budget = dice.pick(&[8, 16, 30, 60, 120, 300]);
        Function {
            dice,
            profile,
            earlier,
            signature,
            code: String::new(),
            locals: Locals::default(),
            labels: vec![Label { types: signature.results.clone(), ..Label::default() }],
            constants: Vec::new(),
            budget,
            nesting: 0,
            loops: 0,
            tries: 0,
            calls: 0,
        }
    }

    fn generate(mut self) -> String {
        self.declare_locals();
        while self.budget > 0 && !self.dice.is_exhausted() {
            self.budget -= 1;
            self.statement();
        }
        self.observe_locals();
        self.budget = 4;
        self.results();
        let (index, results) = (self.earlier.len(), list("result", &self.signature.results));
        let (params, locals) = self.locals.declarations(self.signature.params.len());
        format!("(func $f{index} (export \"f{index}\") {params} {results}\n{locals}\n{})\n", self.code)
    }

    /// Pushes the function's results, with the running hash mixed into one of them if it can be.
    fn results(&mut self) {
        let results = &self.signature.results;
        self.values(results);
        match results.last() {
            Some(Type::I64) => self.emit("local.get $hash i64.xor"),
            Some(Type::I32) => self.emit("local.get $hash i32.wrap_i64 i32.xor"),
            _ => self.emit("local.get $hash global.set $log"),
        }
    }

    fn emit(&mut self, instructions: impl AsRef<str>) {
        self.code += instructions.as_ref();
        self.code.push('\n');
    }

    /// Generates a part of something larger, unless the function is already large or deep enough.
    fn nested(&mut self, part: impl FnOnce(&mut Self) -> bool) -> bool {
        if self.budget == 0 || self.nesting >= 9 {
            return false;
        }
        self.budget -= 1;
        self.nesting += 1;
        let generated = part(self);
        self.nesting -= 1;
        generated
    }

    /// Whether to leave out the guard that keeps an operation from trapping.
    fn omits_guard(&mut self) -> bool {
        self.profile.unguarded_odds.is_some_and(|unguarded_odds| self.dice.one_in(unguarded_odds))
    }
}
