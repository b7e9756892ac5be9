//! Writes the instructions out. Locals, labels and block types are encoded anew, and the rest is copied.
//!
//! ```text
//! Br(function)  ─►  return        Arm(if) Close(if)  ─►  end
//! ```
//!
//! One pass, linear.

use crate::common::index::BodyOffset;
use crate::function::assign::Layout;
use crate::function::interface::LocalCounts;
use crate::function::ir::binary::{self, uleb_len, write_uleb};
use crate::function::ir::{Body, Code, FrameId, FrameKind, Inst, InstId, Kind, Op};
use wasm_regcompact_regalloc::entity::{Entity, EntityVec};
use wasmparser::{BlockType, Catch};

#[derive(Default)]
pub struct Encoder {
    pub bytes: Vec<u8>,
    pub counts: LocalCounts,
    /// Each instruction that was written, if `encode` was asked for them.
    pub placed: Vec<(InstId, BodyOffset)>,
    /// The nesting depth of each open frame.
    levels: EntityVec<FrameId, u32>,
    /// The type that each open frame was written with.
    open: Vec<BlockType>,
}

impl Encoder {
    #[inline(never)]
    pub fn encode(&mut self, Body { code, webs, .. }: &Body, layout: &Layout, note_places: bool) {
        self.bytes.clear();
        self.placed.clear();
        self.levels.reset(code.frames.len(), 0);
        self.open.clear();
        self.open.push(code.function_frame().ty);
        self.counts = LocalCounts { locals: layout.declared, ..LocalCounts::default() };
        binary::write_declarations(&mut self.bytes, &layout.declarations);
        for (id, inst) in code.iter() {
            let start = self.bytes.len();
            match inst.kind {
                Kind::Get(value) => self.access(binary::LOCAL_GET, webs.slot(value).0),
                Kind::Set(value) => self.access(binary::LOCAL_SET, webs.slot(value).0),
                Kind::Tee(value) => self.access(binary::LOCAL_TEE, webs.slot(value).0),
                Kind::Drop(_) => self.bytes.push(binary::DROP),
                Kind::Open(frame) => self.open(code, frame),
                Kind::Arm(frame) if inst.op == Op::Else => {
                    // wasmtime 48 panics without it if the parameters are strict subtypes of the results.
                    let may_widen = code.frames[frame].params > 0 && inst.len > 0;
                    if may_widen || inst.next != code.frames[frame].close {
                        self.bytes.push(binary::ELSE);
                    }
                }
                Kind::Close(frame) => {
                    self.open.pop();
                    match code.frames[frame].delegate {
                        Some(target) => self.labelled(binary::DELEGATE, target),
                        None => self.bytes.push(binary::END),
                    }
                }
                Kind::Br(frame) if frame.index() == 0 => self.bytes.push(binary::RETURN),
                Kind::Br(frame) => self.labelled(binary::BR, frame),
                Kind::BrIf(frame) => self.labelled(binary::BR_IF, frame),
                Kind::Rethrow(frame) => self.labelled(binary::RETHROW, frame),
                Kind::BrOn(frame) => self.branch_on(code, inst, frame),
                Kind::BrTable(table) => {
                    let targets = code.targets_of(table);
                    self.bytes.push(binary::BR_TABLE);
                    write_uleb(&mut self.bytes, targets.len() as u32 - 1);
                    targets.iter().for_each(|&target| self.label(target));
                }
                _ if inst.len <= 8 => {
                    self.bytes.extend_from_slice(&code.window(inst.start as usize).to_le_bytes());
                    self.bytes.truncate(start + usize::from(inst.len));
                }
                _ => self.bytes.extend_from_slice(code.bytes(inst)),
            }
            if note_places && self.bytes.len() > start {
                self.placed.push((id, BodyOffset(start as u32)));
            }
        }
    }

    #[inline(always)]
    fn access(&mut self, opcode: u8, index: u32) {
        self.counts.accesses += 1;
        if uleb_len(index) == 1 {
            self.counts.short_accesses += 1;
            self.bytes.extend_from_slice(&[opcode, index as u8]);
        } else {
            self.bytes.push(opcode);
            write_uleb(&mut self.bytes, index);
        }
    }

    #[inline(always)]
    fn label(&mut self, frame: FrameId) {
        write_uleb(&mut self.bytes, self.open.len() as u32 - 1 - self.levels[frame]);
    }

    #[inline(always)]
    fn labelled(&mut self, opcode: u8, frame: FrameId) {
        self.bytes.push(opcode);
        self.label(frame);
    }

    fn open(&mut self, code: &Code, id: FrameId) {
        let frame = &code.frames[id];
        let ty = if frame.inherits_type { self.open[self.open.len() - 1] } else { frame.ty };
        self.bytes.push(match frame.kind {
            FrameKind::Function | FrameKind::Block => binary::BLOCK,
            FrameKind::Loop => binary::LOOP,
            FrameKind::If => binary::IF,
            FrameKind::Try => binary::TRY,
            FrameKind::TryTable => binary::TRY_TABLE,
        });
        binary::write_block_type(&mut self.bytes, ty);
        if frame.kind == FrameKind::TryTable {
            write_uleb(&mut self.bytes, frame.catches.len() as u32);
            for &(catch, target) in &code.catches[frame.catches.start as usize..frame.catches.end as usize] {
                let (clause, tag) = match catch {
                    Catch::One { tag, .. } => (0, Some(tag)),
                    Catch::OneRef { tag, .. } => (1, Some(tag)),
                    Catch::All { .. } => (2, None),
                    Catch::AllRef { .. } => (3, None),
                };
                self.bytes.push(clause);
                tag.into_iter().for_each(|tag| write_uleb(&mut self.bytes, tag));
                self.label(target);
            }
        }
        self.levels[id] = self.open.len() as u32;
        self.open.push(ty);
    }

    /// Copies the instruction but for its depth, which follows the opcode and, in a cast, the flags.
    fn branch_on(&mut self, code: &Code, inst: &Inst, frame: FrameId) {
        let is_cast = matches!(inst.op, Op::BrOnCast | Op::BrOnCastFail);
        let (head, rest) = code.bytes(inst).split_at(if is_cast { 3 } else { 1 });
        self.bytes.extend_from_slice(head);
        self.label(frame);
        self.bytes.extend(rest.iter().skip_while(|&&byte| byte >= 0x80).skip(1));
    }
}
