//! Functions in the text format that are large in one way each. The tests and the benchmark share them.

pub type Shape = fn(usize) -> String;

pub const SHAPES: [(&str, Shape); 9] = [
    ("Many values, then many blocks", values_then_blocks),
    ("Each value in one fixed register", |n| entry("", &(all(n, "out", "x0") + &all(n, "in", "x0")))),
    ("Each value in a fixed register of its own", own_registers),
    ("A full class", |n| {
        format!("regalloc 1\nclass x {n}\nblock b\n{}{}", all(n, "out", "x"), all(n, "in", "x0").repeat(2))
    }),
    ("A wide switch with block arguments", switch),
    ("A wide fork with many live values", fork),
    ("Blocks listed last to first", reversed_blocks),
    ("One wide instruction", wide_instruction),
    ("One value read from every register", |n| {
        entry("", &(all(1, "out", "x") + &each(n, "", |i| format!("op in %v0:x{i}\n"))))
    }),
];

pub fn each(count: usize, separator: &str, item: impl Fn(usize) -> String) -> String {
    (0..count).map(item).collect::<Vec<_>>().join(separator)
}

/// An instruction for each of `count` values.
pub fn all(count: usize, kind: &str, at: &str) -> String {
    each(count, "", |i| format!("op {kind} %v{i}:{at}\n"))
}

/// Blocks from `b0` to the one with the number `count`.
pub fn chain(count: usize) -> String {
    each(count, "", |i| format!("block b{i} -> b{}\nop\n", i + 1)) + &format!("block b{count}\n")
}

pub fn entry(successors: &str, code: &str) -> String {
    format!("regalloc 1\nclass x\nblock entry {successors}\n{code}")
}

fn values_then_blocks(n: usize) -> String {
    entry("-> b0", &(all(n, "out", "x") + &all(n, "in", "x") + &chain(n)))
}

pub fn own_registers(n: usize) -> String {
    let reads = each(n, "", |i| format!("op in %v{i}:x{}\n", n - 1 - i));
    entry("", &(each(n, "", |i| format!("op out %v{i}:x{i}\n")) + &reads))
}

fn switch(n: usize) -> String {
    let arms = each(n, "", |i| format!("block b{i} -> join(%v{i})\nop out %v{i}:x{}, in %a:x\n", i % 8));
    let code = format!("op out %a:x, out %b:x\n{arms}block join(%p:x)\nop in %b:x, in %p:x");
    entry(&format!("-> {}", each(n, " ", |i| format!("b{i}"))), &code)
}

fn fork(n: usize) -> String {
    let arms = each(n, "", |i| format!("block b{i}\nop in %v{i}:x0\n"));
    entry(&format!("-> {}", each(n, " ", |i| format!("b{i}"))), &(all(n, "out", "x") + &arms))
}

fn reversed_blocks(n: usize) -> String {
    let blocks = each(n, "", |i| format!("block b{} -> b{}\n", n - 1 - i, n - i));
    entry("-> b0", &format!("op out %a:x\nblock b{n}\nop in %a:x\n{blocks}"))
}

fn wide_instruction(n: usize) -> String {
    let outputs = each(n, ", ", |i| format!("out %v{i}:x{i}"));
    let inputs = each(n, ", ", |i| format!("in %v{i}:x{}", (i + 1) % n));
    entry("", &format!("op {outputs}\nop {inputs}\n{}", all(n, "in", "x")))
}
