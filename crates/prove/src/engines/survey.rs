//! Follows the operand stack of one body, to find its height and the locals that its operands were read from.
//!
//! ```text
//! local.get 0  i32.const 8  i32.add  block ... local.set 0 ... end        one overwrite
//! ```
//!
//! Heights are those of the validator, in unreachable code too. O(n log n).

use crate::decode::{Arity, Class, Decoder, FrameKind, Instruction, Reader};
use crate::hash::HashMap;
use std::ops::Range;

#[derive(Clone, Copy)]
struct Frame {
    kind: FrameKind,
    arity: Arity,
    height: usize,
    /// How many of [`Survey::reads`] lie under it.
    reads_under: usize,
}

impl Frame {
    const OUTER: Self = Self { kind: FrameKind::Block, arity: (0, 0), height: 0, reads_under: 0 };
}

#[derive(Default)]
pub(super) struct Survey {
    /// The pairs of a get or tee whose value waits under a frame, perhaps through pure operators, and a write
    /// of its local inside that frame.
    pub overwrites: usize,
    pub first_overwrite: u32,
    pub peak: usize,
    pub peak_offset: u32,
    frames: Vec<Frame>,
    /// For each operand, where its part of `reads` starts.
    operands: Vec<usize>,
    /// The locals that the operands were read from.
    reads: Vec<u32>,
    /// How many of `reads` have been under a frame, and for each local its places among those.
    covered: usize,
    places: HashMap<u32, Vec<usize>>,
}

impl Survey {
    pub fn of(decoder: &mut Decoder<'_>, results: u32, body: &[u8]) -> Self {
        let mut reader = Reader { body, position: 0 };
        reader.skip_local_declarations();
        let mut survey =
            Self { frames: vec![Frame { arity: (0, results), ..Frame::OUTER }], ..Self::default() };
        survey.run(decoder, reader, body.len());
        survey
    }

    /// Of a stretch at whose start no operand waits. It knows nothing of the frames around that, so it
    /// may count too many overwrites, and its heights mean nothing.
    pub fn of_stretch(decoder: &mut Decoder<'_>, body: &[u8], stretch: Range<u32>) -> Self {
        let mut survey = Self::default();
        survey.run(decoder, Reader { body, position: stretch.start as usize }, stretch.end as usize);
        survey
    }

    fn run(&mut self, decoder: &mut Decoder<'_>, mut reader: Reader<'_>, end: usize) {
        while reader.position < end {
            let offset = reader.position as u32;
            let instruction = decoder.read(&mut reader).expect("the run knew every operator");
            self.step(instruction, self.frame_at(0), decoder, offset);
            if self.operands.len() > self.peak {
                (self.peak, self.peak_offset) = (self.operands.len(), offset);
            }
        }
    }

    fn frame_at(&self, depth: u32) -> Frame {
        self.frames.iter().rev().nth(depth as usize).copied().unwrap_or(Frame::OUTER)
    }

    fn step(&mut self, instruction: Instruction, frame: Frame, decoder: &Decoder<'_>, offset: u32) {
        let height = self.operands.len();
        // Unreachable code may pop more than its frame has.
        let under = |pops: u32| height.saturating_sub(pops as usize).max(frame.height);
        match instruction {
            Instruction::Nop => {}
            Instruction::Drop => self.replace_from(under(1), 0),
            Instruction::Constant(_) => self.replace_from(height, 1),
            Instruction::Get(local) => self.push_read(local),
            Instruction::Set(local) | Instruction::Tee(local) => {
                self.replace_from(under(1), 0);
                if self.overwrites == 0 {
                    self.first_overwrite = offset;
                }
                if frame.reads_under > 0
                    && let Some(places) = self.places.get(&local)
                {
                    self.overwrites += places.partition_point(|&place| place < frame.reads_under);
                }
                if let Instruction::Tee(_) = instruction {
                    self.push_read(local);
                }
            }
            Instruction::Cast(_) => self.merge_from(under(1)),
            Instruction::Operation(Class::Pure, _, (pops, 1)) => self.merge_from(under(pops)),
            Instruction::Operation(Class::Throw | Class::Leave, ..)
            | Instruction::Br(_)
            | Instruction::Return
            | Instruction::BrTable
            | Instruction::Rethrow(_) => self.replace_from(frame.height, 0),
            Instruction::Operation(_, _, (pops, pushes)) => self.replace_from(under(pops), pushes),
            Instruction::BrIf(depth, _, test) => {
                let label = self.frame_at(depth);
                let arguments = if label.kind == FrameKind::Loop { label.arity.0 } else { label.arity.1 };
                let untested = arguments.saturating_sub(test.carries_it.into());
                self.replace_from(under(untested + 1), untested + u32::from(test.keeps_it));
            }
            Instruction::Open(kind, ty) => {
                let height = under(ty.arity.0 + u32::from(kind == FrameKind::If));
                self.replace_from(height, ty.arity.0);
                for (place, &local) in self.reads.iter().enumerate().skip(self.covered) {
                    self.places.entry(local).or_default().push(place);
                }
                self.covered = self.reads.len();
                self.frames.push(Frame { kind, arity: ty.arity, height, reads_under: self.reads.len() });
            }
            Instruction::Else => self.replace_from(frame.height, frame.arity.0),
            Instruction::Catch(tag) => {
                self.replace_from(frame.height, tag.map_or(0, |tag| decoder.payload(tag)))
            }
            Instruction::End | Instruction::Delegate(_) => {
                self.replace_from(frame.height, frame.arity.1);
                self.frames.pop();
            }
        }
    }

    fn push_read(&mut self, local: u32) {
        self.operands.push(self.reads.len());
        self.reads.push(local);
    }

    /// Leaves one operand at `height`, with the reads of all that lay from there up.
    fn merge_from(&mut self, height: usize) {
        self.operands.resize(height + 1, self.reads.len());
    }

    /// Replaces all from `height` up by operands that were read from no local.
    #[inline(always)]
    fn replace_from(&mut self, height: usize, pushes: u32) {
        if let Some(&first) = self.operands.get(height) {
            while self.covered > first {
                self.covered -= 1;
                self.places.entry(self.reads[self.covered]).or_default().pop();
            }
            self.reads.truncate(first);
        }
        self.operands.truncate(height);
        self.operands.resize(height + pushes as usize, self.reads.len());
    }
}
