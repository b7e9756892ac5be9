//! Finds valid shapes that engines in use get wrong, so that a rewrite which adds one can be refused.
//!
//! - A value from a get or a tee that waits on the stack under a loop which writes its local. wasmi before
//!   1.0.6 reads the new value.
//! - A much taller operand stack. Baseline compilers give each operand a place in the frame.
//! - An `if` with no `else` whose parameters are not its results. It panics the compiler of wasmtime 48.
//!
//! The symbolic run notices for free when the rewritten body may have one. Only then is it surveyed here, in
//! one more linear pass. The original is surveyed only if that finds something to compare.

use crate::ProofFailure;
use crate::decode::{Arity, Class, Decoder, FrameKind, FrameType, Instruction, Reader};
use crate::execute::Machine;
use crate::hash::HashMap;

/// How much the peak height of the operand stack may grow: about the registers that an engine has.
const MOST_GROWTH: usize = 16;

/// How often a body has one shape, and the offset of the first.
#[derive(Default)]
struct Occurrences {
    count: usize,
    first: u32,
}

impl Occurrences {
    fn add(&mut self, count: usize, offset: u32) {
        if self.count == 0 {
            self.first = offset;
        }
        self.count += count;
    }
}

struct Frame {
    kind: FrameKind,
    ty: FrameType,
    height: usize,
    /// The height under the innermost loop around it, or under itself if it is one.
    loop_height: usize,
}

#[derive(Default)]
struct Survey {
    frames: Vec<Frame>,
    height: usize,
    /// The stack position and the local of each value from a get or a tee, from the bottom up.
    waiting: Vec<(usize, u32)>,
    /// For each local, the positions of those that no write has followed.
    positions: HashMap<u32, Vec<usize>>,
    /// The greatest height, and where it is first reached.
    peak: (usize, u32),
    overwritten: Occurrences,
    missing_elses: Occurrences,
}

/// `machines` have just run the two bodies.
pub(crate) fn check(
    machines: &[Machine; 2],
    decoder: &mut Decoder<'_>,
    results: u32,
    [original, rewritten]: [&[u8]; 2],
) -> Result<(), ProofFailure> {
    // A survey counts unreachable code too, so the original's would allow at least this height.
    let allowed_height = machines[0].peak_height() + MOST_GROWTH;
    if !machines[1].may_trouble_engines && machines[1].peak_height() <= allowed_height {
        return Ok(());
    }
    let new = Survey::of(decoder, results, rewritten);
    if new.overwritten.count == 0 && new.missing_elses.count == 0 && new.peak.0 <= allowed_height {
        return Ok(());
    }
    let old = Survey::of(decoder, results, original);
    let refuse = |offset: u32, reason: &str| Err(ProofFailure::new([0, offset], reason));
    if new.overwritten.count > old.overwritten.count {
        let reason = "it writes a local whose value waits under a loop, which wasmi before 1.0.6 gets wrong";
        refuse(new.overwritten.first, reason)
    } else if new.peak.0 > old.peak.0 + MOST_GROWTH {
        refuse(
            new.peak.1,
            &format!(
                "its operand stack is {} taller, and may grow by {MOST_GROWTH}",
                new.peak.0 - old.peak.0
            ),
        )
    } else if new.missing_elses.count > old.missing_elses.count {
        let reason =
            "an `if` that changes the types of its parameters has no `else`, which wasmtime 48 needs";
        refuse(new.missing_elses.first, reason)
    } else {
        Ok(())
    }
}

impl Survey {
    /// Heights are those of the validator, in unreachable code too.
    fn of(decoder: &mut Decoder<'_>, results: u32, body: &[u8]) -> Self {
        let (mut survey, mut reader) = (Self::default(), Reader { body, position: 0 });
        reader.skip_local_declarations();
        let ty = FrameType { arity: (0, results), is_identity: false };
        survey.frames.push(Frame { kind: FrameKind::Block, ty, height: 0, loop_height: 0 });
        while !survey.frames.is_empty() {
            let offset = reader.position as u32;
            let instruction = decoder.read(&mut reader).expect("the run knew every operator");
            survey.step(instruction, decoder, offset);
            if survey.height > survey.peak.0 {
                survey.peak = (survey.height, offset);
            }
        }
        survey
    }

    fn innermost(&self) -> &Frame {
        &self.frames[self.frames.len() - 1]
    }

    fn step(&mut self, instruction: Instruction, decoder: &Decoder<'_>, offset: u32) {
        let Frame { kind, ty, height: floor, loop_height } = *self.innermost();
        match instruction {
            Instruction::Nop => {}
            Instruction::Drop => self.operate((1, 0)),
            Instruction::Constant(_) => self.operate((0, 1)),
            Instruction::Cast(_) => self.operate((1, 1)),
            Instruction::Get(local) => self.push_local(local),
            Instruction::Set(local) | Instruction::Tee(local) => {
                self.operate((1, 0));
                let waiting = self.positions.remove(&local).unwrap_or_default();
                self.overwritten.add(waiting.partition_point(|&position| position < loop_height), offset);
                if let Instruction::Tee(_) = instruction {
                    self.push_local(local);
                }
            }
            Instruction::Operation(Class::Throw | Class::Leave, ..)
            | Instruction::Br(_)
            | Instruction::Return
            | Instruction::BrTable
            | Instruction::Rethrow(_) => self.replace_from(floor, 0),
            Instruction::Operation(_, _, arity) => self.operate(arity),
            Instruction::BrIf(depth, _, test) => {
                let label = &self.frames[self.frames.len() - 1 - depth as usize];
                let arguments =
                    if label.kind == FrameKind::Loop { label.ty.arity.0 } else { label.ty.arity.1 };
                let under = arguments - u32::from(test.carries_it);
                self.operate((under + 1, under + u32::from(test.keeps_it)));
            }
            Instruction::Open(kind, ty) => {
                self.operate((ty.arity.0 + u32::from(kind == FrameKind::If), ty.arity.0));
                let height = self.height - ty.arity.0 as usize;
                let loop_height = if kind == FrameKind::Loop { height } else { loop_height };
                self.frames.push(Frame { kind, ty, height, loop_height });
            }
            Instruction::Else => {
                self.replace_from(floor, ty.arity.0);
                self.frames.last_mut().into_iter().for_each(|frame| frame.kind = FrameKind::Block);
            }
            Instruction::Catch(tag) => self.replace_from(floor, tag.map_or(0, |tag| decoder.payload(tag))),
            Instruction::End | Instruction::Delegate(_) => {
                self.missing_elses.add(usize::from(kind == FrameKind::If && !ty.is_identity), offset);
                self.replace_from(floor, ty.arity.1);
                self.frames.pop();
            }
        }
    }

    fn push_local(&mut self, local: u32) {
        self.waiting.push((self.height, local));
        self.positions.entry(local).or_default().push(self.height);
        self.height += 1;
    }

    /// Unreachable code may pop more than its frame has.
    fn operate(&mut self, (pops, pushes): Arity) {
        self.replace_from(self.height.saturating_sub(pops as usize).max(self.innermost().height), pushes);
    }

    fn replace_from(&mut self, height: usize, pushes: u32) {
        while let Some((position, local)) = self.waiting.pop_if(|waiting| waiting.0 >= height) {
            self.positions.entry(local).or_default().pop_if(|last| *last == position);
        }
        self.height = height + pushes as usize;
    }
}
