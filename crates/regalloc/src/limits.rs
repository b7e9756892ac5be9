//! The limits of the two file formats, which bound the time and memory that any input can take. The API has none.
//!
//! Stored files must keep opening, so each lies above what the first release could do in a gigabyte, or in minutes.
//! JSON adds lower ones.

use std::fmt;

use crate::{Allocation, Function, Machine, Move, Register};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Limit {
    pub most: u64,
    what: &'static str,
}

pub(crate) const fn limit(most: u64, what: &'static str) -> Limit {
    Limit { most, what }
}

impl Limit {
    #[cfg(feature = "json")]
    pub const fn lowered_to(self, most: u64) -> Self {
        Self { most, ..self }
    }

    pub fn check(self, count: impl TryInto<u64>) -> Result<(), Self> {
        if count.try_into().is_ok_and(|count| count <= self.most) { Ok(()) } else { Err(self) }
    }
}

impl fmt::Display for Limit {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "more than {} {}, which is the limit", self.most, self.what)
    }
}

/// What the allocation of one function may take.
#[derive(Clone, Copy)]
pub(crate) struct Limits {
    pub live_ins: Limit,
    pub live_across_edges: Limit,
    pub edge_copies: Limit,
    pub class_choices: Limit,
    pub implicit_definitions: Limit,
    pub steps: Limit,
    pub moves: Limit,
}

pub(crate) const OF_TEXT: Limits = Limits {
    live_ins: limit(1 << 27, "pairs of a block and a value that is live into it"),
    live_across_edges: limit(1 << 30, "pairs of an edge and a value that is live across it"),
    edge_copies: limit(1 << 27, "pairs of an edge and a parameter or phi of its target"),
    class_choices: limit(1 << 27, "pairs of a value and a class that can hold it"),
    implicit_definitions: limit(
        10_000_000,
        "pairs of an edge into a join and a value that is unset on it but not on every other",
    ),
    steps: limit(20_000_000_000, "steps to split values"),
    moves: limit(1 << 24, "moves"),
};

pub(crate) const OUTPUT_BYTES: Limit = limit(1 << 30, "bytes of output");

/// What a move adds to the output, beside its names.
const BYTES_PER_MOVE: usize = 64;

/// Estimates the part of the output that the input does not hold already, before it is written.
pub(crate) fn check_output(
    machine: &Machine,
    function: &Function,
    allocation: &Allocation,
) -> Result<(), Limit> {
    let register = |&it: &Register| machine.register_name(it).unwrap_or(machine.class_name(it.class())).len();
    let length = |name: &Option<Box<str>>| name.as_deref().map_or(0, str::len);
    let mut total = allocation.registers.iter().chain(&function.clobbers).map(register).sum::<usize>();
    let mut add = |moves: &[Move], heading: usize| {
        for (value, from, to) in moves.iter().flat_map(|step| step.transfers()) {
            total += BYTES_PER_MOVE + length(&function.values[value].name) + register(&from) + register(&to);
        }
        total += heading;
        OUTPUT_BYTES.check(total)
    };
    function.instructions.keys().try_for_each(|instruction| add(allocation.moves_before(instruction), 0))?;
    let mut edges = allocation.edges.iter().filter(|edge| !edge.moves.is_empty());
    edges.try_for_each(|edge| {
        add(&allocation.moves[edge.moves.clone()], length(&function.blocks[edge.from].name))
    })
}
