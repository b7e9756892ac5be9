//! What goes into the rewrite of one function, and what comes out.

use crate::common::index::{BodyOffset, LabelIndex, LocalIndex, SlotIndex};
use crate::common::observer::Observer;
use crate::regalloc::ReuseOrder;
use std::ops::Range;
use wasmparser::{FuncType, ValType, ValidatorResources};

/// The most locals, parameters included, that engines accept in one function.
pub(crate) const ENGINE_LOCAL_LIMIT: u32 = 50_000;

/// A function body with the declarations that give it meaning.
#[derive(Clone, Copy)]
pub(crate) struct Function<'a> {
    pub resources: &'a ValidatorResources,
    /// Each type of the module as the reader gave it, if it is a function type. The validator's own
    /// types hold canonical ids, which cannot be written back.
    pub signatures: &'a [Option<FuncType>],
    /// How many of the first globals are imports, which a host may bind to one object.
    pub imported_globals: u32,
    pub index: u32,
    pub type_index: u32,
    /// From the local declarations to the final `end`.
    pub body: &'a [u8],
}

/// How to rewrite a function, and what to record about it.
#[derive(Clone, Copy, Default)]
pub(crate) struct Request<'a> {
    /// Assign slots by linear scan in this order, not by colouring.
    pub scan: Option<ReuseOrder>,
    /// Leave out the passes that gain little for their time.
    pub fast: bool,
    /// Move no value to a slot of the other integer type.
    pub keeps_widths: bool,
    /// Keep together the webs that share a local in the input, unless that costs a local or a byte.
    pub keeps_allocation: bool,
    /// Fill [`Rewrite::maps`].
    pub maps: bool,
    /// Locals that each keep one unshared slot and all their writes, as a frame base must. Sorted.
    pub pinned: &'a [LocalIndex],
    /// Locals to track in [`Maps::locations`]. Sorted.
    pub tracked: &'a [LocalIndex],
    pub observer: Option<&'a dyn Observer>,
}

/// A rewritten body: never more bytes or declared locals than the input's. It is not yet proved.
#[derive(Debug, Default)]
pub(crate) struct Rewrite {
    pub body: Vec<u8>,
    pub before: LocalCounts,
    pub after: LocalCounts,
    /// What shortening the input's LEBs would save alone.
    pub padding: u32,
    /// The fewest declared locals that any renaming of the new code needs, from its peak pressure.
    pub lower_bound: u32,
    /// Work done, for tests of scaling. It depends on the input alone.
    pub steps: u64,
    /// A step budget ran out, so a coarser analysis was used: the result is right, and may be larger.
    pub coarse: bool,
    /// The slots of the pinned locals, whether the request or SSA construction pinned them.
    pub pinned: Box<[SlotIndex]>,
    pub maps: Option<Maps>,
}

/// What a body spends on locals.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct LocalCounts {
    /// Declared locals, parameters aside.
    pub locals: u32,
    /// Gets, sets and tees.
    pub accesses: u32,
    /// Those whose index is below 128.
    pub short_accesses: u32,
}

/// How the new body relates to the old, for the data that points into it.
#[derive(Clone, Debug, Default)]
pub(crate) struct Maps {
    /// Each instruction of the output, in order, the final `end` included.
    pub placements: Vec<Placement>,
    /// Which old locals each slot stands for. Sorted by slot, then by falling accesses.
    pub occupants: Vec<Occupant>,
    /// For each get, set and tee in its order before the search, the old local that it counts for in `occupants`.
    pub owners: Vec<Option<LocalIndex>>,
    /// The old and new index of each label that remains, in order.
    pub labels: Vec<(LabelIndex, LabelIndex)>,
    /// The slot of each pinned local that the function has.
    pub pinned: Vec<(LocalIndex, SlotIndex)>,
    /// Sorted by local, then by range. One local's ranges do not overlap.
    pub locations: Vec<LocationRange>,
    /// Only indices and LEBs changed, so the operand stack is as it was at every instruction.
    pub same_instructions: bool,
}

/// Where an instruction of the output came from. Code moves, so `old` does not always rise.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Placement {
    pub new: BodyOffset,
    /// The start of an instruction of the input.
    pub old: BodyOffset,
    /// The rewrite made this instruction, and `old` is only the one that it serves.
    pub inserted: bool,
}

/// An old local with accesses that now go to a slot.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Occupant {
    pub slot: SlotIndex,
    pub local: LocalIndex,
    pub accesses: u32,
}

/// Just before each output instruction that starts in `range`, `slot` holds what `local` held just
/// before that instruction's [`Placement::old`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct LocationRange {
    pub local: LocalIndex,
    pub slot: SlotIndex,
    pub range: Range<BodyOffset>,
}

/// Where one local of a body holds a value that may still be read.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct LocalLifetime {
    pub local: LocalIndex,
    pub ty: ValType,
    pub accesses: u32,
    pub ranges: Vec<Range<BodyOffset>>,
}

/// Why a function has no rewrite.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Refusal {
    /// The body is malformed or does not validate.
    Invalid { offset: BodyOffset, message: String },
    /// The body is valid, but has an operator whose effects are unknown here. Copy it.
    Unclassified { offset: BodyOffset, operator: &'static str, counts: LocalCounts },
    /// Even the rewrite has this many locals, parameters included, which no engine accepts.
    TooManyLocals { count: u32 },
}
