//! Edits the instructions of a module: to mutate a right rewrite, and to shrink a failing input.

use super::generator::Dice;
use super::oracle;
use std::ops::Range;
use std::sync::LazyLock;
use wasm_encoder::{CodeSection, Module, RawSection, SectionId};
use wasmparser::{FunctionBody, Parser, Payload};

const UNREACHABLE: u8 = 0x00;
const BLOCK: u8 = 0x02;
const LOOP: u8 = 0x03;
const IF: u8 = 0x04;
const TRY: u8 = 0x06;
const END: u8 = 0x0b;
const BR: u8 = 0x0c;
const BR_IF: u8 = 0x0d;
const BR_TABLE: u8 = 0x0e;
const DELEGATE: u8 = 0x18;
const DROP: u8 = 0x1a;
const TRY_TABLE: u8 = 0x1f;
const GET: u8 = 0x20;
const SET: u8 = 0x21;
const TEE: u8 = 0x22;
const I32_CONST: u8 = 0x41;
const I64_CONST: u8 = 0x42;

/// Shrinking stops after this many valid candidates, as each may be compiled and run.
const SHRINK_ATTEMPTS: usize = 3000;

/// A core module without its custom sections, with its bodies split into instructions.
#[derive(Clone, PartialEq)]
pub struct Program {
    sections: Vec<(u8, Vec<u8>)>,
    bodies: Vec<Body>,
}

#[derive(Clone, PartialEq)]
struct Body {
    declarations: Vec<u8>,
    /// Without the final `end`.
    code: Vec<Vec<u8>>,
}

impl Program {
    pub fn parse(wasm: &[u8]) -> Self {
        let mut program = Program { sections: Vec::new(), bodies: Vec::new() };
        for payload in Parser::new(0).parse_all(wasm).map(Result::unwrap) {
            if let Some((id @ 1.., range)) = payload.as_section() {
                program.sections.push((id, wasm[range.start as usize..range.end as usize].to_vec()));
            } else if let Payload::CodeSectionEntry(body) = payload {
                program.bodies.push(Body::parse(&body, wasm));
            }
        }
        program
    }

    pub fn to_wasm(&self) -> Vec<u8> {
        self.with_bodies(
            self.bodies.iter().map(|body| [&body.declarations[..], &body.code.concat(), &[END]].concat()),
        )
    }

    fn with_bodies(&self, bodies: impl Iterator<Item = Vec<u8>>) -> Vec<u8> {
        let (mut module, mut code) = (Module::new(), CodeSection::new());
        for body in bodies {
            code.raw(&body);
        }
        for (id, data) in &self.sections {
            match *id == SectionId::Code as u8 {
                true => module.section(&code),
                false => module.section(&RawSection { id: *id, data }),
            };
        }
        module.finish()
    }

    /// Makes one mistake of a kind that a rewriter might make, in one of the last functions.
    pub fn mutate(&mut self, dice: &mut Dice<'_>) {
        let back = dice.pick(&[0, 0, 0, 1, 2]);
        let position = self.bodies.len().saturating_sub(back + 1);
        self.bodies[position].mutate(dice);
    }
}

impl Body {
    fn parse(body: &FunctionBody<'_>, wasm: &[u8]) -> Self {
        let operators = body.get_operators_reader().unwrap().into_iter_with_offsets();
        let starts: Vec<_> = operators.map(|operator| operator.unwrap().1 as usize).collect();
        Body {
            declarations: wasm[body.range().start as usize..starts[0]].to_vec(),
            code: starts.windows(2).map(|pair| wasm[pair[0]..pair[1]].to_vec()).collect(),
        }
    }

    fn find(&self, dice: &mut Dice<'_>, opcodes: &[u8]) -> Option<usize> {
        dice.pick_any((0..self.code.len()).filter(|&at| opcodes.contains(&self.code[at][0])))
    }

    /// The end of the instruction or whole construct that starts at `start`, unless an arm ends there.
    fn unit_end(&self, start: usize) -> Option<usize> {
        let mut depth = 0_usize;
        for (at, instruction) in self.code.iter().enumerate().skip(start) {
            match instruction[0] {
                BLOCK | LOOP | IF | TRY | TRY_TABLE => depth += 1,
                END | DELEGATE => depth = depth.checked_sub(1)?,
                _ => {}
            }
            if depth == 0 {
                return Some(at + 1);
            }
        }
        None
    }

    /// Where runs of one, two and more units from `start` end.
    fn run_ends(&self, start: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(self.unit_end(start), |&end| self.unit_end(end))
    }

    fn mutate(&mut self, dice: &mut Dice<'_>) -> Option<()> {
        let accesses = [GET, SET, TEE];
        let anywhere = dice.pick_any(0..self.code.len())?;
        match dice.below(12) {
            // Another index.
            0..=2 => {
                let (at, other) = (self.find(dice, &accesses)?, self.find(dice, &accesses)?);
                self.code[at] = [&self.code[at][..1], &self.code[other][1..]].concat();
            }
            // Two locals share a slot, from some point on or throughout.
            3 => {
                let (from, to) = (self.find(dice, &accesses)?, self.find(dice, &accesses)?);
                let (from, to) = (self.code[from][1..].to_vec(), self.code[to][1..].to_vec());
                for access in &mut self.code[dice.pick(&[0, anywhere])..] {
                    if accesses.contains(&access[0]) && access[1..] == from {
                        access.splice(1.., to.clone());
                    }
                }
            }
            // A write is lost.
            4 | 5 => {
                let at = self.find(dice, &[SET, TEE])?;
                let replacement = (self.code[at][0] == SET).then(|| vec![DROP]);
                self.code.splice(at..=at, replacement);
            }
            // Two neighbouring runs change places: a set crosses a call, or operands swap.
            6..=8 => {
                let start = if dice.one_in(2) { anywhere } else { self.find(dice, &[SET, DROP])? + 1 };
                let middle = dice.pick_any(self.run_ends(start).take(5))?;
                let end = dice.pick_any(self.run_ends(middle).take(5))?;
                self.code[start..end].rotate_left(middle - start);
            }
            // A read gives a constant, or is replaced by a second evaluation of what was written.
            9 => {
                let at = self.find(dice, &[GET])?;
                let write = (0..at).rfind(|&it| {
                    [SET, TEE].contains(&self.code[it][0]) && self.code[it][1..] == self.code[at][1..]
                });
                let replacement = match write {
                    Some(write) => self.code[write.saturating_sub(1 + dice.below(3))..write].to_vec(),
                    None => vec![vec![dice.pick(&[I32_CONST, I64_CONST]), 0]],
                };
                self.code.splice(at..=at, replacement);
            }
            // A branch, a constant or an operator is off by one.
            10 => {
                let at =
                    self.find(dice, &[BR, BR_IF, BR_TABLE, TRY_TABLE, DELEGATE]).filter(|_| dice.one_in(2));
                let last = self.code[at.unwrap_or(anywhere)].last_mut()?;
                *last = last.wrapping_add(dice.pick(&[1, u8::MAX]));
            }
            // A run is lost, or moves into or out of a construct.
            _ => {
                let end = dice.pick_any(self.run_ends(anywhere).take(4))?;
                match dice.below(3) {
                    0 => drop(self.code.drain(anywhere..end)),
                    1 => self.code.get_mut(anywhere..=end)?.rotate_right(1),
                    _ => self.code[anywhere.checked_sub(1)?..end].rotate_left(1),
                }
            }
        }
        Some(())
    }

    /// Smaller bodies that differ from this one from `start` on, the largest cuts first.
    fn reductions(&self, start: usize) -> Vec<(Range<usize>, Vec<Vec<u8>>)> {
        let ends: Vec<_> = self.run_ends(start).collect();
        let rest = ends.last().filter(|&&end| end > start + 1);
        let mut reductions: Vec<_> =
            rest.map(|&end| (start..end, vec![vec![UNREACHABLE]])).into_iter().collect();
        for &end in ends.iter().take(16).rev() {
            reductions.push((start..end, Vec::new()));
            let fillers =
                [vec![I32_CONST, 1], vec![I64_CONST, 1], vec![DROP]].into_iter().filter(|_| end > start + 1);
            reductions.extend(fillers.map(|filler| (start..end, vec![filler])));
        }
        if let Some(&end) = ends.first().filter(|&&end| end > start + 1) {
            reductions.push((start..end, self.code[start + 1..end - 1].to_vec()));
        }
        reductions
    }
}

/// Removes code from a valid module for as long as it stays valid and `still_fails`.
pub fn shrink(wasm: &[u8], still_fails: impl Fn(&[u8]) -> bool) -> Vec<u8> {
    let (mut program, mut smallest, mut attempts) = (Program::parse(wasm), wasm.to_vec(), 0);
    loop {
        let before = smallest.len();
        for function in (0..program.bodies.len()).rev() {
            let mut start = 0;
            while start < program.bodies[function].code.len() && attempts < SHRINK_ATTEMPTS {
                let attempt = |(range, replacement)| {
                    let mut smaller = program.clone();
                    smaller.bodies[function].code.splice(range, replacement);
                    let wasm = smaller.to_wasm();
                    oracle::validate(&wasm).ok()?;
                    attempts += 1;
                    still_fails(&wasm).then_some((smaller, wasm))
                };
                match program.bodies[function].reductions(start).into_iter().find_map(attempt) {
                    Some(smaller) => (program, smallest) = smaller,
                    None => start += 1,
                }
            }
        }
        if smallest.len() == before {
            return smallest;
        }
    }
}

/// A module with a little of everything, whose one function has these bytes as its code.
pub fn module_around(code: &[u8]) -> Vec<u8> {
    static TEMPLATE: LazyLock<Program> = LazyLock::new(|| {
        let text = "(module (type (func (param i32) (result i32))) (type (func (param i32)))
            (type (struct (field (mut i32)))) (type (array (mut i32))) (type (func (param i32 i32) (result i32 i32)))
            (memory 1) (table 1 funcref) (global (mut i32) (i32.const 0)) (tag (type 1))
            (func (param i32) (local i32 i32 i32 i64 i64 f32 f64 v128 anyref (ref 2))))";
        Program::parse(&wat::parse_str(text).unwrap())
    });
    // The `unreachable` spares the bytes from having to leave an empty stack.
    let body = [&TEMPLATE.bodies[0].declarations[..], code, &[UNREACHABLE, END]].concat();
    TEMPLATE.with_bodies([body].into_iter())
}

/// The part of two texts between what they share at the start and at the end.
pub fn changed_lines(before: &str, after: &str) -> String {
    let (before, after): (Vec<_>, Vec<_>) = (before.lines().collect(), after.lines().collect());
    let head = before.iter().zip(&after).take_while(|(a, b)| a == b).count();
    let tail =
        before[head..].iter().rev().zip(after[head..].iter().rev()).take_while(|(a, b)| a == b).count();
    let marked = |mark: char, lines: &[&str]| -> String {
        lines[head..lines.len() - tail].iter().map(|line| format!("{mark}{line}\n")).collect()
    };
    format!("at line {}:\n{}{}", head + 1, marked('-', &before), marked('+', &after))
}
