//! Modules whose compressed size depends on their slots.

use crate::support::wasm;
use fastrand::Rng;

const LOCALS: u32 = 10;

/// An inlined helper, in which `A`, `B` and `C` stand for locals.
fn helper(random: &mut Rng) -> String {
    let [first, second, third] = [(); 3].map(|()| 4 * random.u32(..30));
    let operator = ["add", "lt_u", "xor", "sub"][random.usize(..4)];
    format!(
        "(local.set B (i32.load offset={first} (local.get A)))
         (local.set C (i32.load offset={second} (local.get B)))
         (if (i32.{operator} (local.get B) (local.get C))
           (then (local.set C (call $host (local.get C) (local.get A)))))
         (i32.store offset={third} (local.get B) (local.get C))
         (local.set A (call $host (local.get C) (local.get B)))"
    )
}

/// Functions that inline the same few helpers, each time among other live values.
pub fn inlined_helpers(functions: usize, helpers_in_each: usize) -> Vec<u8> {
    module(&helper_functions(functions, helpers_in_each))
}

pub fn helper_functions(functions: usize, helpers_in_each: usize) -> String {
    let random = &mut Rng::with_seed(1);
    let helpers: Vec<_> = (0..12).map(|_| helper(random)).collect();
    let mut function = |rank| {
        let inline = |_| {
            let mut locals: Vec<_> = (0..LOCALS).map(|local| local.to_string()).collect();
            random.shuffle(&mut locals);
            helpers[random.usize(..helpers.len())]
                .replace('A', &locals[0])
                .replace('B', &locals[1])
                .replace('C', &locals[2])
        };
        let code: String = (0..helpers_in_each).map(inline).collect();
        format!("(func $f{rank} (param i32 i32) (local{}) {code})", " i32".repeat(LOCALS as usize - 2))
    };
    (0..functions).map(&mut function).collect()
}

/// Functions made of the same few statements, whose independent parts come in any order.
pub fn shuffled_trees(functions: usize) -> String {
    let random = &mut Rng::with_seed(4);
    let mut function = |rank| {
        let step = |_| {
            let (offset, [a, b]) = (8 * random.u32(..4), [random.u32(2..4), random.u32(4..6)]);
            let mut operands =
                [format!("(i32.load offset={offset} (local.get {a}))"), format!("(i32.clz (local.get {b}))")];
            random.shuffle(&mut operands);
            let mut statements = [
                format!("(i32.store offset={offset} (local.get 0) (i32.add {}))", operands.concat()),
                format!("(local.set 1 (i32.sub (local.get 1) (i32.const {rank})))"),
            ];
            random.shuffle(&mut statements);
            let call = |local| format!("(local.set {local} (call $host (local.get 1) (local.get {local})))");
            format!("{} (if (local.get 0) (then {} {}))", statements.concat(), call(a), call(b))
        };
        let code: String = (0..12).map(step).collect();
        let uses: String =
            (1..6).map(|local| format!("(i32.store (local.get 0) (local.get {local}))")).collect();
        format!("(func (param i32 i32) (local i32 i32 i32 i32) {code} {uses})")
    };
    (0..functions).map(&mut function).collect()
}

/// Functions that start with one long run of code, and then read different locals. Deleting the dead
/// writes makes the runs differ.
pub fn long_repeats() -> Vec<u8> {
    module(&repeating_functions())
}

pub fn repeating_functions() -> String {
    const WRITES: u32 = 40;
    let random = &mut Rng::with_seed(2);
    let write = |local| {
        format!(
            "(local.set {local} (call $host (i32.const {}) (i32.const {})))",
            random.u32(..),
            random.u32(..)
        )
    };
    let run: String = (0..WRITES).map(write).collect();
    let function = |_| {
        let first = random.u32(..WRITES / 2);
        let reads = (first..first + WRITES / 2)
            .map(|local| format!("(drop (call $host (local.get {local}) (local.get {local})))"));
        let noise = (0..30).map(|_| format!("(i64.store (i32.const 0) (i64.const {}))", random.i64(..)));
        format!(
            "(func (local{}) {run} {})",
            " i32".repeat(WRITES as usize),
            reads.chain(noise).collect::<String>()
        )
    };
    (0..16).map(function).collect()
}

/// The functions of [`long_repeats`], each of which goes on to inline helpers.
pub fn repeats_with_helpers() -> Vec<u8> {
    let (repeats, helpers) = (repeating_functions(), helper_functions(16, 6));
    let tails =
        helpers.split("(func ").skip(1).map(|function| &function[function.find("(local.set").unwrap()..]);
    let heads = repeats.split("(func ").skip(1).map(|function| function.strip_suffix(')').unwrap());
    let written: String =
        (0..LOCALS).map(|local| format!("(local.set {local} (i32.load (i32.const {local})))")).collect();
    module(&heads.zip(tails).map(|(head, tail)| format!("(func {head} {written} {tail}")).collect::<String>())
}

/// Functions with one long run that keeps `i32`s in `i64` locals, as Go does. Each then reads other locals in
/// full, so narrowing the rest makes the runs differ. Each also has dead writes.
pub fn wide_repeats() -> Vec<u8> {
    const WRITES: u32 = 40;
    let random = &mut Rng::with_seed(3);
    let call = |random: &mut Rng| {
        format!("(call $host (i32.const {}) (i32.const {}))", random.u32(..), random.u32(..))
    };
    let writes: String =
        (0..WRITES).map(|local| format!("(local.set {local} (i64.extend_i32_u {}))", call(random))).collect();
    let read = |local| {
        format!("(drop (call $host (i32.wrap_i64 (local.get {local})) (i32.wrap_i64 (local.get {local}))))")
    };
    let reads: String = (0..WRITES).map(read).collect();
    let function = |_| {
        let wide: String = (0..12)
            .map(|_| format!("(i64.store (i32.const 0) (local.get {}))", random.u32(..WRITES)))
            .collect();
        let unused: String =
            (0..2).map(|_| format!("(local.set {WRITES} (i64.const {}))", random.i64(..))).collect();
        format!("(func (local{}) {writes} {reads} {wide} {unused})", " i64".repeat(WRITES as usize + 1))
    };
    module(&(0..16).map(function).collect::<String>())
}

pub fn module(functions: &str) -> Vec<u8> {
    wasm(&format!(
        r#"(module (import "env" "host" (func $host (param i32 i32) (result i32))) (memory 1) {functions})"#
    ))
}
