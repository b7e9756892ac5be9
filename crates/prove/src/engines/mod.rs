//! Requires plain code: a rewrite may keep what its input has of the shapes that engines are hardly tested on,
//! but may add none.
//!
//! The symbolic run lists a body's unusual frames and constant table indices, of which most bodies have none.
//! An operand under a frame that writes locals costs a pass over that stretch. Only an overwrite there, or a tall stack,
//! costs one over the whole body.

mod survey;

use crate::ProofFailure;
use crate::decode::Decoder;
use crate::execute::Machine;
use std::ops::Range;
use survey::Survey;

/// How much the peak height of the operand stack may grow: about the registers that an engine has.
const MOST_GROWTH: usize = 16;

/// A frame that has operands under it, or that values enter or leave on the stack.
pub(crate) struct UnusualFrame {
    /// How many basic blocks have started by its end, which is the same in both bodies.
    pub place: usize,
    pub offset: u32,
    /// From before its operands were computed, to its `end`.
    pub stretch: Range<u32>,
    pub operands_under: u32,
    /// Its parameters, and its results if control reaches its end.
    pub values: u32,
    pub writes_locals: bool,
    /// It is an `if` with no `else` whose parameters are not its results.
    pub lacks_else: bool,
}

impl UnusualFrame {
    fn excess_over(&self, other: Option<&Self>) -> Option<&'static str> {
        let (operands_under, values, lacks_else) =
            other.map_or((0, 0, false), |other| (other.operands_under, other.values, other.lacks_else));
        if self.operands_under > operands_under {
            Some("an operand comes to wait under a frame")
        } else if self.values > values {
            Some("a frame comes to carry a value")
        } else if self.lacks_else && !lacks_else {
            Some("an `if` that changes the types of its parameters has no `else`")
        } else {
            None
        }
    }
}

/// `old` and `new` have just run the two bodies, and have the same blocks and effects.
pub(crate) fn check(
    [old, new]: &[Machine; 2],
    decoder: &mut Decoder<'_>,
    results: u32,
    [original, rewritten]: [&[u8]; 2],
) -> Result<(), ProofFailure> {
    let refuse =
        |offset, reason: &str| Err(ProofFailure::new([0, offset], format!("it is not plain code: {reason}")));

    // Each unusual frame needs one of its own in the original, at the same place and no less unusual.
    let mut old_frames = old.unusual_frames.iter().peekable();
    for frame in &new.unusual_frames {
        while old_frames.next_if(|old| old.place < frame.place).is_some() {}
        let mut excess = frame.excess_over(None);
        while excess.is_some()
            && let Some(old) = old_frames.next_if(|old| old.place == frame.place)
        {
            excess = frame.excess_over(Some(old));
        }
        excess.map_or(Ok(()), |excess| refuse(frame.offset, excess))?;
    }
    if let Some(&rank) =
        new.constant_tables.iter().find(|rank| old.constant_tables.binary_search(rank).is_err())
    {
        return refuse(new.trace.effects[rank].offset, "a constant comes to stand before a `br_table`");
    }

    // A survey counts unreachable code too, so the original's would allow at least this height.
    let allowed_height = old.peak_height() + MOST_GROWTH;
    if new.peak_height() <= allowed_height && !may_overwrite(&new.unusual_frames, decoder, rewritten) {
        return Ok(());
    }
    let new = Survey::of(decoder, results, rewritten);
    if new.overwrites == 0 && new.peak <= allowed_height {
        return Ok(());
    }
    let old = Survey::of(decoder, results, original);
    if new.overwrites > old.overwrites {
        refuse(new.first_overwrite, "a local whose value waits under a frame gains a write inside it")
    } else if new.peak > old.peak + MOST_GROWTH {
        let growth = new.peak - old.peak;
        refuse(
            new.peak_offset,
            &format!("its operand stack is {growth} taller, and may grow by {MOST_GROWTH}"),
        )
    } else {
        Ok(())
    }
}

/// Whether any frame may write a local whose value waits under it. It surveys only the stretches that could.
fn may_overwrite(frames: &[UnusualFrame], decoder: &mut Decoder<'_>, body: &[u8]) -> bool {
    let suspects = frames.iter().rev().filter(|frame| frame.operands_under > 0 && frame.writes_locals);
    let mut stretches: Vec<_> = suspects.map(|frame| frame.stretch.clone()).collect();
    stretches.dedup_by(|earlier, later| {
        let overlaps = earlier.end >= later.start;
        if overlaps {
            later.start = later.start.min(earlier.start);
        }
        overlaps
    });
    stretches.into_iter().any(|stretch| Survey::of_stretch(decoder, body, stretch).overwrites > 0)
}
