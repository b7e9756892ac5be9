//! Random programs, and copies with one small change. Whatever is proved must run alike in the plain
//! interpreter here, and a mere renaming with exchanged operands must be proved.

use crate::support::{assert_proved, prove};
use fastrand::Rng;

const LOCALS: usize = 4;

#[derive(Clone)]
enum Expression {
    Get(usize),
    Constant(i32),
    Next,
    Add(Box<[Expression; 2]>),
    Sub(Box<[Expression; 2]>),
}

#[derive(Clone)]
enum Statement {
    Set(usize, Expression),
    /// The host may throw.
    Use(Expression),
    /// The host decides each branch, so every path can be taken.
    BrIf(usize),
    Br(usize),
    BrTable([usize; 2]),
    Block(Vec<Statement>),
    Loop(Vec<Statement>),
    If([Vec<Statement>; 2]),
    /// Its one clause catches all, and branches to this depth.
    TryTable(Vec<Statement>, usize),
    TryCatch([Vec<Statement>; 2]),
    TryDelegate(Vec<Statement>, usize),
}
use {Expression::*, Statement::*};

fn expression(random: &mut Rng) -> Expression {
    match random.u8(..10) {
        0 => Constant(random.i32(0..2)),
        1 | 2 => Next,
        3 | 4 => Add(Box::new([expression(random), expression(random)])),
        5 => Sub(Box::new([Get(random.usize(..LOCALS)), expression(random)])),
        _ => Get(random.usize(..LOCALS)),
    }
}

fn statements(random: &mut Rng, depth: usize) -> Vec<Statement> {
    let statement = |random: &mut Rng| match random.u8(..if depth < 4 { 23 } else { 14 }) {
        0..=5 => Set(random.usize(..LOCALS), expression(random)),
        6..=8 => Use(expression(random)),
        9..=11 => BrIf(random.usize(..=depth)),
        12 => Br(random.usize(..=depth)),
        13 => BrTable([random.usize(..=depth), random.usize(..=depth)]),
        14 | 15 => Block(statements(random, depth + 1)),
        16 | 17 => Loop(statements(random, depth + 1)),
        18 | 19 => If([statements(random, depth + 1), statements(random, depth + 1)]),
        20 => TryTable(statements(random, depth + 1), random.usize(..=depth)),
        21 => TryCatch([statements(random, depth + 1), statements(random, depth + 1)]),
        _ => TryDelegate(statements(random, depth + 1), random.usize(..=depth)),
    };
    (0..random.usize(1..7)).map(|_| statement(random)).collect()
}

fn mutate(code: &mut Vec<Statement>, random: &mut Rng) {
    let (place, other) = (random.usize(..code.len()), random.usize(..code.len()));
    match (&mut code[place], random.u8(..4)) {
        (Block(inner) | Loop(inner) | TryTable(inner, _) | TryDelegate(inner, _), 1..) => {
            mutate(inner, random)
        }
        (If(arms) | TryCatch(arms), 1..) => mutate(&mut arms[random.usize(..2)], random),
        (TryTable(_, depth) | TryDelegate(_, depth), 0) => *depth = random.usize(..=*depth),
        (Set(local, _), 1) => *local = random.usize(..LOCALS),
        (Set(_, value) | Use(value), 2) => *value = Get(random.usize(..LOCALS)),
        (_, 3) => code.insert(place, Set(random.usize(..LOCALS), Get(random.usize(..LOCALS)))),
        _ => code.swap(place, other),
    }
}

/// With a generator it renames the locals, and exchanges operands at random.
struct Printer(Option<Rng>);

impl Printer {
    fn local(&self, local: usize) -> usize {
        if self.0.is_some() { (local + 1) % LOCALS } else { local }
    }

    fn expression(&mut self, expression: &Expression) -> String {
        match expression {
            Get(local) => format!("(local.get {})", self.local(*local)),
            Constant(value) => format!("(i32.const {value})"),
            Next => "(call $next)".to_owned(),
            Sub(pair) => format!("(i32.sub {} {})", self.expression(&pair[0]), self.expression(&pair[1])),
            Add(pair) => {
                let [a, b] = [self.expression(&pair[0]), self.expression(&pair[1])];
                let exchanges =
                    !(a.contains("call") && b.contains("call")) && self.0.as_mut().is_some_and(Rng::bool);
                if exchanges { format!("(i32.add {b} {a})") } else { format!("(i32.add {a} {b})") }
            }
        }
    }

    fn statements(&mut self, code: &[Statement]) -> String {
        let statement = |statement: &Statement| match statement {
            Set(local, value) => format!("(local.set {} {})\n", self.local(*local), self.expression(value)),
            Use(value) => format!("(call $use {})\n", self.expression(value)),
            BrIf(depth) => format!("(br_if {depth} (call $next))\n"),
            Br(depth) => format!("(br {depth})\n"),
            BrTable([a, b]) => format!("(br_table {a} {b} (call $next))\n"),
            Block(inner) => format!("(block {})\n", self.statements(inner)),
            Loop(inner) => format!("(loop {})\n", self.statements(inner)),
            If([a, b]) => {
                format!("(if (call $next) (then {}) (else {}))\n", self.statements(a), self.statements(b))
            }
            TryTable(inner, depth) => format!("(try_table (catch_all {depth}) {})\n", self.statements(inner)),
            TryCatch([a, b]) => format!("try {} catch_all {} end\n", self.statements(a), self.statements(b)),
            TryDelegate(inner, depth) => format!("try {} delegate {depth}\n", self.statements(inner)),
        };
        code.iter().map(statement).collect()
    }

    fn function(mut self, code: &[Statement]) -> String {
        let marker = if self.0.is_some() { "nop" } else { "" };
        format!("(local {}) {marker} {}", "i32 ".repeat(LOCALS), self.statements(code))
    }
}

/// Why statements did not run to their end.
enum Exit {
    Branch(usize),
    /// An exception, which passes this many frames before one may catch it.
    Throw(usize),
    OutOfFuel,
}

impl Exit {
    /// What is left of it outside a block that has no handler.
    fn outside(self) -> Option<Self> {
        match self {
            Self::Branch(depth) => depth.checked_sub(1).map(Self::Branch),
            Self::Throw(frames) => Some(Self::Throw(frames.saturating_sub(1))),
            Self::OutOfFuel => Some(self),
        }
    }
}

struct Interpreter {
    host: Rng,
    locals: [i32; LOCALS],
    used: Vec<i32>,
    /// Iterations left.
    fuel: u32,
}

impl Interpreter {
    fn evaluate(&mut self, expression: &Expression) -> i32 {
        match expression {
            Get(local) => self.locals[*local],
            Constant(value) => *value,
            Next => self.host.i32(..),
            Add(pair) => self.evaluate(&pair[0]).wrapping_add(self.evaluate(&pair[1])),
            Sub(pair) => self.evaluate(&pair[0]).wrapping_sub(self.evaluate(&pair[1])),
        }
    }

    fn run(&mut self, code: &[Statement]) -> Option<Exit> {
        code.iter().find_map(|statement| match statement {
            Set(local, value) => {
                self.locals[*local] = self.evaluate(value);
                None
            }
            Use(value) => {
                let value = self.evaluate(value);
                self.used.push(value);
                (self.host.u8(..6) == 0).then_some(Exit::Throw(0))
            }
            BrIf(depth) => self.host.bool().then_some(Exit::Branch(*depth)),
            Br(depth) => Some(Exit::Branch(*depth)),
            BrTable(depths) => Some(Exit::Branch(depths[self.host.usize(..2)])),
            Block(inner) => self.run(inner)?.outside(),
            If(arms) => {
                let arm = self.host.usize(..2);
                self.run(&arms[arm])?.outside()
            }
            Loop(inner) => loop {
                match self.run(inner)? {
                    Exit::Branch(0) if self.fuel == 0 => break Some(Exit::OutOfFuel),
                    Exit::Branch(0) => self.fuel -= 1,
                    exit => break exit.outside(),
                }
            },
            TryTable(inner, depth) => match self.run(inner)? {
                Exit::Throw(0) => Some(Exit::Branch(*depth)),
                exit => exit.outside(),
            },
            TryCatch([inner, arm]) => match self.run(inner)? {
                Exit::Throw(0) => self.run(arm)?.outside(),
                exit => exit.outside(),
            },
            TryDelegate(inner, depth) => match self.run(inner)? {
                Exit::Throw(0) => Some(Exit::Throw(*depth)),
                exit => exit.outside(),
            },
        })
    }
}

/// The two runs may spend their fuel at different places, so one may stop sooner.
fn agree(programs: [&[Statement]; 2], seed: u64) -> bool {
    let [a, b] = programs.map(|code| {
        let mut run =
            Interpreter { host: Rng::with_seed(seed), locals: [0; LOCALS], used: Vec::new(), fuel: 30 };
        run.run(code);
        run
    });
    a.used.iter().zip(&b.used).all(|(a, b)| a == b)
        && (a.used.len() == b.used.len() || a.fuel.min(b.fuel) == 0)
}

#[test]
fn what_is_proved_runs_alike() {
    let (mut proved, mut exposed) = (0, 0);
    for seed in 0..1500 {
        let mut random = Rng::with_seed(seed);
        let mut code = vec![Block(statements(&mut random, 1)), Block(statements(&mut random, 1))];
        code.extend((0..LOCALS).filter(|_| random.bool()).map(|local| Use(Get(local))));
        let original = Printer(None).function(&code);
        assert_proved(&original, &Printer(Some(random.fork())).function(&code));
        for _ in 0..3 {
            let mut mutant = code.clone();
            mutate(&mut mutant, &mut random);
            let text = Printer(Some(random.fork())).function(&mutant);
            let (is_proved, runs_alike) =
                (prove(&original, &text).is_ok(), (0..40).all(|run| agree([&code, &mutant], run)));
            assert!(runs_alike || !is_proved, "seed {seed}:\n{original}\n{text}");
            proved += usize::from(is_proved);
            exposed += usize::from(!runs_alike);
        }
    }
    assert!(proved > 500 && exposed > 500, "{proved} were proved, and {exposed} ran differently");
}
