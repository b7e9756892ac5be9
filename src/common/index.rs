//! The indices and offsets of the binary format that cross from a function's rewrite to its module.

/// A byte offset from the first byte of a body's local declarations, after its size field.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct BodyOffset(pub u32);

/// The index of a parameter or local in the input.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct LocalIndex(pub u32);

/// The index of a parameter or local in the output.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct SlotIndex(pub u32);

/// The rank of a `block`, `loop`, `if`, `try` or `try_table` among those of its body.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct LabelIndex(pub u32);
