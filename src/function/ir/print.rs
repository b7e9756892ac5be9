//! Prints a body, for `--print-after` and the file tests.
//!
//! ```text
//! b0:
//!   get v0                        ; local 0, web 0
//!   if f1
//! b1: from b0
//! ```
//!
//! `v` numbers values, `b` basic blocks and `f` frames. A phi is printed at the start of its block.

use super::{BlockId, Body, Code, FrameKind, Inst, Kind, Op, Source, Stage, Start, Value};
use std::fmt::{self, Write};
use wasm_regcompact_regalloc::entity::{Entity, Lists};
use wasmparser::{BinaryReader, BlockType};

/// Deeper frames are indented no further, so that the text stays linear in the code.
const MAX_INDENT: usize = 24;
const COMMENT_COLUMN: usize = 32;

impl fmt::Display for Body {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut phis = Lists::<BlockId, Value>::default();
        let is_live_phi = |&phi: &Value| {
            matches!(self.values[phi].source, Source::Phi { .. }) && self.values[phi].uses() > 0
        };
        let live_phis = self.values.phis.iter().copied().filter(is_live_phi);
        phis.group(self.cfg.block_count(), live_phis.map(|phi| (self.values[phi].block, phi)));

        writeln!(out, "b0:")?;
        // Until SSA is built, an entry value also stands for the values that are not known yet.
        let is_used = |entry: Value| self.stage >= Stage::Ssa && self.values[entry].uses() > 0;
        for (id, local) in self.locals.all.iter().filter(|(_, local)| is_used(local.entry)) {
            let kind = if self.locals.is_param(id) { "argument" } else { "default" };
            self.write_line(out, 1, &format!("v{} = {kind}", local.entry.index()), Some(local.entry))?;
        }
        let mut depth = 1;
        for (_, inst, block) in self.code.iter_with_blocks() {
            depth -= usize::from(matches!(inst.kind, Kind::Arm(_) | Kind::Close(_)));
            self.write_line(out, depth.max(1), &instruction(&self.code, inst), inst.kind.accessed())?;
            depth += usize::from(matches!(inst.kind, Kind::Open(_) | Kind::Arm(_)));
            for block in
                (block.index() + 1 - usize::from(inst.opens_blocks)..=block.index()).map(BlockId::new)
            {
                let sources = self.cfg.edges_into(block).iter().copied();
                writeln!(out, "b{}: from{}", block.index(), list('b', sources))?;
                for &phi in &phis[block] {
                    let operands = list('v', self.values.operands_of(phi).iter().copied());
                    self.write_line(out, depth, &format!("v{} = phi{operands}", phi.index()), Some(phi))?;
                }
            }
        }
        Ok(())
    }
}

impl Body {
    fn write_line(
        &self,
        out: &mut fmt::Formatter<'_>,
        depth: usize,
        text: &str,
        value: Option<Value>,
    ) -> fmt::Result {
        let line = "  ".repeat(depth.min(MAX_INDENT)) + text;
        let Some(value) = value else { return writeln!(out, "{line}") };
        let definition = &self.values[value];
        let id = (self.stage >= Stage::Webs).then(|| self.webs.of_value[value]);
        write!(out, "{line:COMMENT_COLUMN$}; ")?;
        match id.is_some_and(|id| self.webs[id].is_derived) {
            true => write!(out, "new")?,
            false => write!(out, "local {}", self.locals[definition.local].index.0)?,
        }
        if self.locals[definition.local].pinned {
            write!(out, ", pinned")?;
        } else if definition.is_kept {
            write!(out, ", kept")?;
        } else if definition.releases {
            write!(out, ", releases")?;
        } else if self.stage == Stage::Ssa && definition.implicit_uses > 0 {
            write!(out, ", used implicitly")?;
        }
        if let Some((id, web)) = id.map(|id| (id, self.webs[id])) {
            write!(out, ", web {}: {}", id.index(), self.locals.types[web.ty])?;
            for class in web.supertypes.iter() {
                write!(out, " or {}", self.locals.types.values()[class.index()])?;
            }
            if web.start == Start::Zero {
                write!(out, ", starts as zero")?;
            }
            if let Some(slot) = web.slot {
                write!(out, ", slot {}", slot.0)?;
            }
        }
        writeln!(out)
    }
}

fn list(prefix: char, items: impl Iterator<Item = impl Entity>) -> String {
    items.fold(String::new(), |mut text, item| {
        _ = write!(text, " {prefix}{}", item.index());
        text
    })
}

fn instruction(code: &Code, inst: &Inst) -> String {
    match inst.kind {
        Kind::Get(value) => format!("get v{}", value.index()),
        Kind::Set(value) => format!("set v{}", value.index()),
        Kind::Tee(value) => format!("tee v{}", value.index()),
        Kind::Open(id) => {
            let frame = &code.frames[id];
            let name = if frame.kind == FrameKind::Block { "block".into() } else { mnemonic(inst.op) };
            let ty = match frame.ty {
                _ if frame.inherits_type => " (outer type)".into(),
                BlockType::Empty => String::new(),
                BlockType::Type(ty) => format!(" (result {ty})"),
                BlockType::FuncType(index) => format!(" (type {index})"),
            };
            format!("{name} f{}{ty}", id.index())
        }
        Kind::Arm(frame)
        | Kind::Close(frame)
        | Kind::Br(frame)
        | Kind::BrIf(frame)
        | Kind::BrOn(frame)
        | Kind::Rethrow(frame) => {
            format!("{} f{}", mnemonic(inst.op), frame.index())
        }
        Kind::BrTable(table) => format!("br_table{}", list('f', code.targets_of(table).iter().copied())),
        _ => mnemonic(inst.op) + &immediates(code, inst),
    }
}

/// `I64ExtendI32S` becomes `i64.extend_i32_s`.
fn mnemonic(op: Op) -> String {
    const UNDOTTED: [&str; 8] = ["br", "call", "catch", "return", "throw", "try", "typed", "atomic"];
    let mut text = String::new();
    for (position, letter) in op.name().char_indices() {
        if letter.is_ascii_uppercase() && position > 0 {
            text.push(if text.len() == position && !UNDOTTED.contains(&text.as_str()) { '.' } else { '_' });
        }
        text.push(letter.to_ascii_lowercase());
    }
    text
}

/// An integer constant is printed signed, another constant as its bytes, and all else as unsigned LEBs.
fn immediates(code: &Code, inst: &Inst) -> String {
    const FIRST_PREFIX: u8 = 0xfb;
    if let Some(integer) = code.integer(inst) {
        return format!(" {integer}");
    }
    let mut reader = BinaryReader::new(code.bytes(inst), 0);
    if reader.read_u8().is_ok_and(|opcode| opcode >= FIRST_PREFIX) {
        _ = reader.read_var_u32();
    }
    let mut text = String::new();
    if inst.kind == Kind::Const {
        text.push(' ');
        std::iter::from_fn(|| reader.read_u8().ok()).for_each(|byte| _ = write!(text, "{byte:02x}"));
    } else {
        std::iter::from_fn(|| reader.read_var_u64().ok()).for_each(|number| _ = write!(text, " {number}"));
    }
    text
}
