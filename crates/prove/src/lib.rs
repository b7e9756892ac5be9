//! Proves that two function bodies behave alike.
//!
//! It sees only the two bodies and the module's declarations. It takes no hint from the rewriter, and
//! shares nothing with it but wasmparser.
//!
//! # What is checked
//!
//! Each body is run symbolically, once, into a [`Trace`]. Gets, sets, tees, drops and block results only
//! carry values and leave no mark. What remains is:
//!
//! - a graph of *blocks*, in which an edge is known by where it lands and not by its depth;
//! - the *anchors*, in order: branches, calls, writes, allocations, handler clauses and the return;
//! - between anchors, *runs* of reads that can only trap alike;
//! - *terms* for the operands of all these: a constant, a parameter, a result of an anchor, an operator
//!   over terms, or a phi. A read of mutable state also names the last moment at which that state could
//!   have changed.
//!
//! The rewritten body must validate. The graphs must be the same, edge for edge. Anchors of the same rank
//! must lie in the same block and have the same operator, immediates and operands. The runs must be the
//! same, and each read in one must equal some read in the other.
//!
//! # Why that is enough
//!
//! Call two terms *equal* if, whenever both bodies are at a place that both definitions dominate, their
//! latest evaluations are the same value. Run the two bodies from the same state, and suppose that so far
//! they took the same path, are in the same state, and have upheld every equality that the proof uses.
//!
//! 1. The next anchors are the same operator on the same values in the same state. So they have the same
//!    effect, the same results and the same trap or exception, and leave by the same edge.
//! 2. A run changes nothing, and traps if any of its reads does, in one way. Both runs make the same set of
//!    reads, so both trap or neither does.
//! 3. One operator on equal operands and unchanged state gives equal values, wherever it is evaluated: a
//!    definition that dominates a place cannot be evaluated again without its users, on the way there.
//!    Operators that may choose their result (NaN bits, relaxed SIMD) are paired one to one and never into
//!    a loop, so that each choice in the output is one that the input was free to make.
//! 4. Two phis of one block are equal on entering it if their operands were equal on the edge taken, which
//!    was earlier. That is why the proof may assume them equal while it compares those operands. A phi is
//!    compared in this way with another term only if that is defined before the block, and so keeps its
//!    value across the edge. Otherwise the last iteration's value would pass for this one's.
//!
//! So each step preserves the supposition, and by induction the bodies agree for ever.
//!
//! The proof is not complete. Its only algebra is exchanged integer operands, casts between i32 and i64,
//! and that a division by a constant other than 0 and -1 cannot trap. Its cost is O(n log n) in the two
//! bodies and their phis, and more where it has to try both orders of many operands, so it stops at a step
//! budget. Where it fails or stops, it reports a [`ProofFailure`].

mod compare;
mod equality;
mod execute;
mod graph;
mod instruction;
mod locals;
mod trace;

use trace::Trace;
use wasmparser::{
    BinaryReader, FuncToValidate, FuncValidatorAllocations, FunctionBody, ValidatorResources, WasmFeatures,
};

const FREE_STEPS: u64 = 1 << 22;
const STEPS_PER_BYTE: u64 = 256;
/// A step may make a phi, so a large body gets fewer for each byte, to bound its memory.
const MOST_GENEROUS_STEPS: u64 = 1 << 27;
const STEPS_PER_BYTE_BEYOND: u64 = 32;

/// Two bodies for one function of a module, each from its local declarations to its final `end`.
#[derive(Clone, Copy)]
pub struct Obligation<'a> {
    /// The module's declarations.
    pub resources: &'a ValidatorResources,
    /// How many globals the module imports. A host may bind any of them to one object.
    pub imported_globals: u32,
    /// The function's index, counting imports.
    pub index: u32,
    /// The index of its type.
    pub type_index: u32,
    /// Known to be valid, though it may have more locals than engines accept.
    pub original: &'a [u8],
    /// The body to validate and prove.
    pub rewritten: &'a [u8],
}

/// Where and why a proof failed. Offsets count from the start of each body.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ProofFailure {
    /// The place in the original.
    pub original_offset: u32,
    /// The place in the rewritten body.
    pub rewritten_offset: u32,
    /// What differs.
    pub reason: String,
}

impl ProofFailure {
    fn new([original_offset, rewritten_offset]: [u32; 2], reason: impl Into<String>) -> Self {
        Self { original_offset, rewritten_offset, reason: reason.into() }
    }
}

/// Why one body has no trace, and where.
struct Obstacle {
    offset: u32,
    reason: String,
}

impl From<wasmparser::Error> for Obstacle {
    fn from(error: wasmparser::Error) -> Self {
        Self { offset: error.offset() as u32, reason: error.message().to_owned() }
    }
}

/// Counts steps, so that no proof runs away and every run of it ends alike.
struct Budget {
    spent: u64,
    limit: u64,
}

impl Budget {
    const EXHAUSTED: &str = "the proof ran out of steps";

    /// Returns whether there were that many left.
    #[inline]
    fn spend(&mut self, steps: usize) -> bool {
        self.spent += steps as u64;
        self.spent <= self.limit
    }

    fn require(&mut self, steps: usize) -> Result<(), Obstacle> {
        if self.spend(steps) { Ok(()) } else { Err(Obstacle { offset: 0, reason: Self::EXHAUSTED.into() }) }
    }
}

/// Proves obligations one after another, reusing its buffers.
#[derive(Default)]
pub struct Prover {
    allocations: FuncValidatorAllocations,
    machine: execute::Machine,
    traces: [Trace; 2],
    equalities: equality::Equalities,
}

impl Prover {
    /// Validates the rewritten body and proves it equal to the original. Returns the steps taken.
    pub fn prove(&mut self, obligation: Obligation<'_>) -> Result<u64, ProofFailure> {
        let Obligation { resources, index, type_index: ty, original, rewritten, .. } = obligation;
        let mut validator = FuncToValidate { resources, index, ty, features: WasmFeatures::all() }
            .into_validator(std::mem::take(&mut self.allocations));
        let validated = validator.validate(&FunctionBody::new(BinaryReader::new(rewritten, 0)));
        self.allocations = validator.into_allocations();
        if let Err(error) = validated {
            return Err(ProofFailure::new(
                [0, error.offset() as u32],
                format!("it is not valid: {}", error.message()),
            ));
        }
        if original == rewritten {
            return Ok(0);
        }

        let bodies = [original, rewritten];
        let bytes = (original.len() + rewritten.len()) as u64;
        let limit =
            FREE_STEPS + (STEPS_PER_BYTE * bytes).min(MOST_GENEROUS_STEPS + STEPS_PER_BYTE_BEYOND * bytes);
        let mut budget = Budget { spent: 0, limit };
        for (side, (body, trace)) in bodies.into_iter().zip(&mut self.traces).enumerate() {
            if let Err(obstacle) = self.machine.run(&obligation, body, trace, &mut budget) {
                let mut offsets = [0; 2];
                offsets[side] = obstacle.offset;
                return Err(ProofFailure::new(offsets, obstacle.reason));
            }
        }
        let [a, b] = [0, 1].map(|side| trace::Side { body: bodies[side], trace: &self.traces[side] });
        compare::compare([a, b], &mut self.equalities, &mut budget).map(|()| budget.spent)
    }
}
