//! Two bodies of a function side by side, with each instruction that stayed put facing its old self.

use crate::terminal::text::{demangle, printable, shorten};
use crate::terminal::{BAD, CHANGED, FAINT, GOOD};
use anstyle::Style;
use anyhow::Result;
use std::collections::{BTreeMap, BTreeSet};
use unicode_width::UnicodeWidthStr;
use wasm_encoder::{CodeSection, FunctionSection, Module, TypeSection};
use wasm_regcompact::{Inspection, Lifetime};
use wasmparser::{BinaryReader, FunctionBody};

const WIDEST_LEFT_COLUMN: usize = 52;
const DEEPEST_INDENT: usize = 12;

/// Function names by index.
type Callees<'a> = BTreeMap<u32, &'a str>;

struct Line {
    /// From the start of the body.
    offset: u32,
    indent: usize,
    instruction: String,
    /// The name of its local or callee.
    name: Option<String>,
}

impl Line {
    fn text(&self) -> String {
        let name = self.name.as_ref().map(|name| format!(" ${}", printable(name))).unwrap_or_default();
        format!("{:indent$}{}{name}", "", self.instruction, indent = self.indent.min(DEEPEST_INDENT))
    }
}

pub fn side_by_side(old_body: &[u8], inspection: &Inspection, callees: &Callees<'_>) -> Result<String> {
    let old = disassemble(old_body, &inspection.before, callees)?;
    let new = disassemble(&inspection.new_body, &inspection.after, callees)?;
    let position = |lines: &[Line], offset| lines.binary_search_by_key(&offset, |line| line.offset).ok();
    let kept: Vec<(usize, usize)> = inspection
        .origins
        .iter()
        .filter(|origin| !origin.inserted)
        .filter_map(|origin| position(&old, origin.old).zip(position(&new, origin.new)))
        .collect();
    let (old_kept, new_kept): (BTreeSet<_>, BTreeSet<_>) = kept.iter().copied().unzip();

    let width = old.iter().map(|line| line.text().width()).max().unwrap_or(0).clamp(8, WIDEST_LEFT_COLUMN);
    let row = |style: Style, left: &str, mark: char, right: &str| {
        let left = shorten(left, width);
        let line = format!("{left}{:gap$} {mark} {right}", "", gap = width - left.width().min(width));
        format!("{style}{}{style:#}\n", line.trim_end())
    };
    let mut text = row(FAINT, "before", ' ', "after    (- deleted, + added, ~ changed, < > moved)");
    let (mut next_old, mut next_new) = (0, 0);
    for (old_position, new_position) in longest_rising(&kept).into_iter().chain([(old.len(), new.len())]) {
        for (position, line) in (next_old..).zip(&old[next_old..old_position]) {
            let (style, mark) = if old_kept.contains(&position) { (FAINT, '<') } else { (BAD, '-') };
            text += &row(style, &line.text(), mark, "");
        }
        for (position, line) in (next_new..).zip(&new[next_new..new_position]) {
            let (style, mark) = if new_kept.contains(&position) { (CHANGED, '>') } else { (GOOD, '+') };
            text += &row(style, "", mark, &line.text());
        }
        if let (Some(left), Some(right)) = (old.get(old_position), new.get(new_position)) {
            let same = left.instruction == right.instruction;
            let (style, mark) = if same { (Style::new(), '|') } else { (CHANGED, '~') };
            text += &row(style, &left.text(), mark, &right.text());
        }
        (next_old, next_new) = (old_position + 1, new_position + 1);
    }
    Ok(text)
}

/// The longest run of pairs that rises on both sides, given pairs that rise on the second.
fn longest_rising(pairs: &[(usize, usize)]) -> Vec<(usize, usize)> {
    // `ends[n]` is the pair that ends the lowest run of n + 1 so far.
    let (mut ends, mut previous) = (Vec::<usize>::new(), Vec::new());
    for (position, &(first, _)) in pairs.iter().enumerate() {
        let length = ends.partition_point(|&end| pairs[end].0 < first);
        previous.push(length.checked_sub(1).map(|shorter| ends[shorter]));
        match ends.get_mut(length) {
            Some(end) => *end = position,
            None => ends.push(position),
        }
    }
    let backwards = std::iter::successors(ends.last().copied(), |&position| previous[position]);
    let mut run: Vec<_> = backwards.map(|position| pairs[position]).collect();
    run.reverse();
    run
}

/// A line for each instruction but the final `end`.
fn disassemble(body: &[u8], locals: &[Lifetime], callees: &Callees<'_>) -> Result<Vec<Line>> {
    // The printer takes whole modules, and lists each declared local, of which there may be billions.
    let reader = FunctionBody::new(BinaryReader::new(body, 0)).get_binary_reader_for_operators()?;
    let start = reader.original_position() as usize;
    let module = module_around(&body[start..]);
    let code = module.len() - body[start..].len()..module.len() - 1;

    let mut storage = String::new();
    let mut printer = wasmprinter::Config::new();
    let printed = printer.indent_text(" ").offsets_and_lines(&module, &mut storage)?;
    let lines = printed.filter_map(|(offset, text)| {
        let offset = offset.map(|offset| offset as usize).filter(|offset| code.contains(offset))?;
        let instruction = text.split(";; label").next()?.trim();
        // The module and the function take one level each.
        let indent = (text.len() - text.trim_start().len()).saturating_sub(2);
        let name = operand_name(instruction, locals, callees);
        Some(Line {
            offset: (offset - code.start + start) as u32,
            indent,
            instruction: without_labels(instruction),
            name,
        })
    });
    Ok(lines.collect())
}

/// Drops the printer's `(;@3;)` comments, which count from the outside and so change with any deleted block.
fn without_labels(instruction: &str) -> String {
    let mut parts = instruction.split(" (;@");
    let first = parts.next().unwrap_or_default();
    parts.fold(first.to_owned(), |text, part| text + part.split_once(";)").map_or(part, |(_, rest)| rest))
}

fn operand_name(instruction: &str, locals: &[Lifetime], callees: &Callees<'_>) -> Option<String> {
    let (operator, operand) = instruction.split_once(' ')?;
    let index: u32 = operand.parse().ok()?;
    match operator {
        "call" | "return_call" | "ref.func" => callees.get(&index).map(|name| demangle(name).into_owned()),
        "local.get" | "local.set" | "local.tee" => {
            locals[locals.binary_search_by_key(&index, |lifetime| lifetime.local).ok()?].name.clone()
        }
        _ => None,
    }
}

/// A module that ends with one function of these instructions. It need not be valid to be printed.
fn module_around(instructions: &[u8]) -> Vec<u8> {
    let mut types = TypeSection::new();
    types.ty().function([], []);
    let mut module = Module::new();
    module.section(&types).section(FunctionSection::new().function(0));
    module.section(CodeSection::new().raw(&[&[0], instructions].concat()));
    module.finish()
}
