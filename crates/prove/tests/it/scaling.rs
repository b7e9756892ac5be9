//! Hard shapes cost steps in proportion to their size. Steps, unlike seconds, are the same on every run.

use crate::support::{assert_proved, assert_refused, each};

/// Ten times the size may cost this many times the steps, which leaves room for a logarithm.
const GROWTH: u64 = 15;

/// A shape is written once for each body, and is told which.
#[derive(Clone, Copy)]
struct Version {
    size: usize,
    is_rewrite: bool,
}

impl Version {
    /// The rewrite has the locals in the opposite order. Local 0 is the parameter.
    fn local(self, rank: usize) -> usize {
        if self.is_rewrite { self.size - rank } else { rank + 1 }
    }

    fn define(self, rank: usize) -> String {
        format!("call $next local.set {}", self.local(rank))
    }

    fn read(self, rank: usize) -> String {
        format!("local.get {} call $use", self.local(rank))
    }

    fn read_all(self) -> String {
        each(self.size, |rank| self.read(rank))
    }

    fn labels(self) -> String {
        each(self.size, |depth| depth.to_string())
    }
}

fn function(version: Version, code: &str) -> String {
    format!("(param i32) (local {}) {code}", "i32 ".repeat(version.size))
}

#[track_caller]
fn assert_near_linear(shape: impl Fn(Version) -> String) {
    let steps = |size| {
        let [old, new] = [false, true].map(|is_rewrite| Version { size, is_rewrite });
        assert_proved(&function(old, &shape(old)), &function(new, &shape(new)))
    };
    let (small, large) = (steps(400), steps(4_000));
    assert!(small >= 400 && large <= GROWTH * small, "{small} steps became {large}");
}

#[test]
fn one_try_around_many_calls() {
    assert_near_linear(|it| {
        let (calls, reads) = (each(it.size, |rank| it.define(rank)), it.read_all());
        format!("block block try_table (catch_all 0) {calls} end br 1 end {reads} end {reads}")
    });
}

#[test]
fn nested_handlers() {
    assert_near_linear(|it| {
        let open = each(it.size, |rank| format!("block try_table (catch $stop 0) {}", it.define(rank)));
        open + &"end end ".repeat(it.size) + &it.read_all()
    });
    assert_near_linear(|it| {
        let open = each(it.size, |rank| format!("try {}", it.define(rank)));
        open + &each(it.size, |rank| format!("catch $stop {} end", it.read(rank))) + &it.read_all()
    });
}

fn early_exits(it: Version) -> String {
    format!("block {} end", each(it.size, |rank| it.define(rank) + " local.get 0 br_if 0"))
}

#[test]
fn early_exits_to_one_label() {
    assert_near_linear(|it| early_exits(it) + "\n" + &it.read_all());
    assert_near_linear(|it| format!("loop {} {} local.get 0 br_if 0 end", early_exits(it), it.read_all()));
}

#[test]
fn divisors_from_early_exits() {
    let divide = |it: Version, rank| format!("local.get 0 local.get {} i32.div_u drop", it.local(rank));
    assert_near_linear(|it| early_exits(it) + "\n" + &each(it.size, |rank| divide(it, rank)));
}

/// Only the rewrite shows at a glance that the first divisor is 3, so all are looked at through their phis.
#[test]
fn constant_divisors_from_early_exits() {
    assert_near_linear(|it| {
        let write = |rank, constant| format!("i32.const {constant} local.set {}", it.local(rank));
        let exit = |rank| match rank {
            1 if it.is_rewrite => "local.get 0 br_if 0".to_owned(),
            _ => write(rank, rank + 2) + " local.get 0 br_if 0",
        };
        let divide = |rank| format!("local.get 0 local.get {} i32.div_u drop", it.local(rank));
        let (firsts, exits) = (each(it.size, |rank| write(rank, 3)), each(it.size, exit));
        format!("{firsts} block {exits} end {}", each(it.size, divide))
    });
}

#[test]
fn a_wrong_write_among_early_exits_is_refused() {
    let [old, new] = [false, true].map(|is_rewrite| Version { size: 1000, is_rewrite });
    let [old, new] = [old, new].map(|it| function(it, &(early_exits(it) + "\n" + &it.read_all())));
    for wrong in ["drop i32.const 1 local.set 500 ", "local.set 501 ", "local.tee 500 local.set 1 "] {
        assert_refused(&old, &new.replace("local.set 500 ", wrong), "operand 1 may differ");
    }
}

#[test]
fn cases_that_fall_through() {
    assert_near_linear(|it| {
        let case = |rank| format!("end {} {} {}", it.read(rank / 2), it.define(rank), it.define(rank / 3));
        let (blocks, cases) = ("block ".repeat(it.size), each(it.size, case));
        format!("{blocks} local.get 0 br_table {} {cases} {}", it.labels(), it.read_all())
    });
}

#[test]
fn a_state_machine() {
    assert_near_linear(|it| {
        let case = |rank| format!("end {} {} br $again", it.read((rank + 1) % it.size), it.define(rank));
        let (blocks, cases) = ("block ".repeat(it.size), each(it.size, case));
        format!("loop $again {blocks} call $next br_table {} {cases} end", it.labels())
    });
}

#[test]
fn nested_loops_that_each_write_a_local() {
    assert_near_linear(|it| {
        let open = each(it.size, |rank| format!("loop {} {}", it.read(rank), it.define(rank)));
        open + &"local.get 0 br_if 0 end ".repeat(it.size) + &it.read_all()
    });
}

#[test]
fn divisions_among_phis() {
    assert_near_linear(|it| {
        let divisor = it.local(0);
        let round = |rank| {
            format!(
                "local.get 0 if i32.const {} local.set {divisor} end
                     call $next local.get {divisor} i32.div_u call $use",
                rank + 2
            )
        };
        format!("i32.const 3 local.set {divisor} {}", each(it.size, round))
    });
}

#[test]
fn unused_loads() {
    assert_near_linear(|it| {
        let probe =
            |rank| format!("local.get 0 i32.load offset={rank} i32.load local.set {}", it.local(rank));
        each(it.size, probe)
    });
}

#[test]
fn a_long_chain_of_casts() {
    assert_near_linear(|it| {
        let link = |rank| format!("i64.extend_i32_u i32.wrap_i64 local.tee {}", it.local(rank));
        format!(
            "local.get 0 {} drop {}",
            each(it.size, link),
            each(it.size, |rank| it.read(it.size - 1 - rank))
        )
    });
}

/// A loop of sums over a few locals, most of which enter as zero. The rewrite exchanges operands at random.
fn sums(it: Version, locals: usize, seed: u64) -> String {
    let mut random = fastrand::Rng::with_seed(seed);
    let sum = |_| {
        let [p, q, r, target] = [(); 4].map(|()| it.local(random.usize(..locals)));
        let mut add = |a: String, b: String| match random.bool() && it.is_rewrite {
            true => format!("(i32.add {b} {a})"),
            false => format!("(i32.add {a} {b})"),
        };
        let [p, q, r, old] = [p, q, r, target].map(|local| format!("(local.get {local})"));
        let (left, right) = (add(p, q), add(old, r));
        format!("(local.set {target} {})", add(left, right))
    };
    format!("{} loop {} local.get 0 br_if 0 end {}", it.define(0), each(it.size, sum), it.read(0))
}

#[test]
fn exchanged_sums_in_a_loop() {
    for locals in [2, 4, 7, 30] {
        assert_near_linear(|it| sums(it, locals, 1));
    }
}

#[test]
fn small_loops_of_exchanged_sums_take_few_steps() {
    for seed in 0..300 {
        let [old, new] = [false, true].map(|is_rewrite| Version { size: 8 + seed % 30, is_rewrite });
        let [old, new] = [old, new].map(|it| function(it, &sums(it, 2 + seed % 7, seed as u64)));
        let steps = assert_proved(&old, &new);
        assert!(steps < 50_000, "seed {seed} took {steps} steps");
    }
}
