//! Takes the two machines through their bodies in turns.
//!
//! The runs share no state, so any order of their steps gives the same traces. Keeping them at like instructions
//! lets the processor predict the branches of one from those of the other, which saves up to a tenth of a proof's time.

use super::groups::Group;
use super::validate::{KnownValid, Validate};
use super::{FREE_MOVES, MOST_MOVES, MOVES_PER_BYTE, Machine};
use crate::ProofFailure;
use crate::budget::OutOfSteps;
use crate::decode::{Arity, Decoder, Reader};
use std::cmp::Ordering;

/// Why a body has no trace, and where.
pub(super) struct RunError {
    offset: usize,
    reason: String,
}

impl RunError {
    fn in_original(self) -> ProofFailure {
        ProofFailure::new([self.offset as u32, 0], self.reason)
    }

    fn in_rewrite(self) -> ProofFailure {
        ProofFailure::new([0, self.offset as u32], self.reason)
    }
}

impl From<wasmparser::Error> for RunError {
    fn from(error: wasmparser::Error) -> Self {
        Self { offset: error.offset() as usize, reason: format!("it is not valid: {}", error.message()) }
    }
}

/// Runs the original and the rewrite, and shows the rewrite to `validator`. Returns the steps taken.
pub(crate) fn run(
    machines: &mut [Machine; 2],
    decoder: &mut Decoder<'_>,
    signature: Arity,
    bodies: [&[u8]; 2],
    validator: &mut impl Validate,
) -> Result<usize, ProofFailure> {
    machines.iter_mut().for_each(|machine| machine.control.unlooped.clear());
    pass(machines, decoder, signature, bodies, validator)?;
    if machines.iter().any(|machine| !machine.control.unlooped.is_empty()) {
        // A loop that nothing branches back to is a block, and must not count as a join.
        machines.iter_mut().for_each(|machine| machine.control.unlooped.sort_unstable());
        pass(machines, decoder, signature, bodies, &mut KnownValid)?;
    }
    Ok(machines.iter_mut().zip(bodies).map(|(machine, body)| machine.finish(body)).sum())
}

#[inline(never)]
fn pass(
    [old, new]: &mut [Machine; 2],
    decoder: &mut Decoder<'_>,
    signature: Arity,
    [original, rewritten]: [&[u8]; 2],
    validator: &mut impl Validate,
) -> Result<(), ProofFailure> {
    let mut new_at = new.start(decoder, signature, rewritten, validator).map_err(RunError::in_rewrite)?;
    let mut old_at =
        old.start(decoder, signature, original, &mut KnownValid).map_err(RunError::in_original)?;
    while !(old.control.is_finished() && new.control.is_finished()) {
        let (in_old, in_new) = (Window::at(original, old_at), Window::at(rewritten, new_at));
        let order = if in_old.opcode() == in_new.opcode() && in_old.opcode() != Window::PAST_END {
            Ordering::Equal
        } else {
            old.lag(in_old.group()).cmp(&new.lag(in_new.group()))
        };
        if order.is_ge() {
            new_at =
                new.advance(decoder, rewritten, new_at, in_new, validator).map_err(RunError::in_rewrite)?;
        }
        if order.is_le() {
            old_at = old
                .advance(decoder, original, old_at, in_old, &mut KnownValid)
                .map_err(RunError::in_original)?;
        }
    }
    Ok(())
}

/// The eight bytes from an instruction's start on, the first lowest.
#[derive(Clone, Copy)]
pub(super) struct Window(u64);

impl Window {
    /// It ends no LEB and is no opcode.
    const PAST_END: u8 = 0xff;

    #[inline(always)]
    fn at(body: &[u8], offset: usize) -> Self {
        match body.get(offset as u32 as usize..offset as u32 as usize + 8) {
            Some(bytes) => Self(u64::from_le_bytes(bytes.try_into().expect("there are eight"))),
            None => Self::last(body, offset),
        }
    }

    #[cold]
    fn last(body: &[u8], offset: usize) -> Self {
        let filled = u64::from_le_bytes([Self::PAST_END; 8]);
        Self(body[offset..].iter().rev().fold(filled, |word, &byte| word << 8 | u64::from(byte)))
    }

    #[inline(always)]
    pub fn opcode(self) -> u8 {
        self.0 as u8
    }

    #[inline(always)]
    pub fn group(self) -> Group {
        Group::of(self.opcode())
    }

    #[inline(always)]
    pub fn immediates(self) -> u64 {
        self.0 >> 8
    }
}

impl Machine {
    /// Returns the offset of the first instruction for [`Self::advance`].
    fn start(
        &mut self,
        decoder: &mut Decoder<'_>,
        signature: Arity,
        body: &[u8],
        validator: &mut impl Validate,
    ) -> Result<usize, RunError> {
        validator.local_declarations(body)?;
        let mut reader = Reader { body, position: 0 };
        self.reset(signature, reader.skip_local_declarations().min(body.len() as u64) as u32);
        self.empty_at = reader.position as u32;
        match self.control.has_wide_label {
            true => self.run_rare(decoder, body, reader.position, validator),
            false => Ok(reader.position),
        }
    }

    fn finish(&mut self, body: &[u8]) -> usize {
        self.trace.executed_terms = self.trace.next_term();
        self.trace.last_offset = body.len() as u32 - 1;
        self.trace.terms.len() + self.trace.effects.len() + self.trace.locals.log.len() + self.moves()
    }

    /// Orders two runs, the one that is behind first. Between the same effects and reads, that is the one whose next
    /// instruction only carries a value, since the other body may have none in its place.
    #[inline(always)]
    fn lag(&self, next: Group) -> usize {
        let progress = 2 * (self.trace.effects.len() + self.trace.reads.len()) + usize::from(!next.carries());
        if self.control.is_finished() { usize::MAX } else { progress }
    }

    /// Runs at least one instruction, and returns the offset of the next. Unless the run is over, that one is reachable.
    #[inline(always)]
    fn advance(
        &mut self,
        decoder: &mut Decoder<'_>,
        body: &[u8],
        mut offset: usize,
        window: Window,
        validator: &mut impl Validate,
    ) -> Result<usize, RunError> {
        match self.run_common(decoder, body, &mut offset, window, validator)? {
            true => Ok(offset),
            false => self.run_rare(decoder, body, offset, validator),
        }
    }

    /// Runs an instruction of any kind, and goes on for as long as [`Self::run_common`] may not.
    #[inline(never)]
    fn run_rare(
        &mut self,
        decoder: &mut Decoder<'_>,
        body: &[u8],
        mut offset: usize,
        validator: &mut impl Validate,
    ) -> Result<usize, RunError> {
        let most_moves = MOST_MOVES.min(FREE_MOVES + MOVES_PER_BYTE * body.len());
        loop {
            validator.instruction(body, offset)?;
            let failed = |reason: &str| RunError { offset, reason: reason.to_owned() };
            let next = self.step(decoder, body, offset);
            let next = next.ok_or_else(|| failed("the proof does not know this operator"))?;
            // A call or a branch can move a thousand values in two bytes.
            if self.moves() > most_moves {
                return Err(failed(OutOfSteps::REASON));
            }
            offset = next;
            if self.control.is_finished() {
                validator.finish(body, offset)?;
                return Ok(offset);
            } else if self.control.is_reachable && !self.control.has_wide_label {
                return Ok(offset);
            }
        }
    }
}
