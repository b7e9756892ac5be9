//! Proves that two function bodies behave alike.
//!
//! It sees only the two bodies and the module's declarations. It takes no hint from the rewriter, and
//! shares no code with it but wasmparser.
//!
//! # What is checked
//!
//! Each body is run symbolically, once. Gets, sets, tees, drops and block results only carry values and
//! leave no mark. What remains is:
//!
//! - a graph of *blocks*, in which an edge is known by where it lands and not by its depth;
//! - the *effects*, in order: branches, calls, writes, allocations, handler clauses and the return;
//! - the *trapping reads*, in order: loads, divisions and all else that changes nothing but may trap;
//! - *values* for the operands of all these: a constant, a parameter, a result of an effect, an operator
//!   over values, or a phi. A read of mutable state also names the version of that state.
//!
//! The rewritten body must validate. The graphs must be the same, edge for edge. Effects of the same rank
//! must lie in the same block and have the same operator, immediates and operands. Trapping reads of the same
//! rank must lie between the same effects, and be equal.
//!
//! # Why that is enough
//!
//! Call two values *equal* if, whenever both bodies are at a place that both definitions dominate, their
//! latest evaluations are the same. Run the two bodies from the same state, and suppose that so far they
//! took the same path, are in the same state, and have upheld every equality that the proof uses.
//!
//! 1. The next effects are the same operator on the same values in the same state. So they make the same
//!    change, give the same results and the same trap or exception, and leave by the same edge.
//! 2. The next trapping reads are the same operator on the same values in the same state. So both trap or
//!    neither does.
//! 3. One operator on equal operands and unchanged state gives equal values, wherever and however often it
//!    is evaluated: a definition that dominates a place cannot be evaluated again without its users, on the
//!    way there. Operators that may choose their result (NaN bits, relaxed SIMD) are paired one to one and
//!    never into a loop, so that each choice in the output is one that the input was free to make.
//! 4. Two phis of one block are equal on entering it if their operands were equal on the edge taken, which
//!    was earlier. That is why the proof may assume them equal while it compares those operands. A phi is
//!    compared in this way with another value only if that is defined before the block, and so keeps its
//!    value across the edge. Otherwise the last iteration's value would pass for this one's.
//! 5. Two locals are equal on entering a block if they were equal in one of its dominators, and each block
//!    that control may pass since then leaves both alone or writes equal values to both.
//!
//! So each step preserves the supposition, and by induction the bodies agree for ever.
//!
//! The proof is not complete. Its only algebra is exchanged integer operands, casts between i32 and i64,
//! and that a division by a constant other than 0 and -1 cannot trap. It costs O(n log n) in the two bodies
//! and the phis that it has to compare, and stops at a step budget.
//!
//! # The way through
//!
//! ```text
//! decode ─► execute ─► model ─► proof: skeleton ─► traps ─► check (rules, reaching) ─► engines
//!                                                            ▲ guess, or else search
//! ```

mod budget;
mod decode;
mod engines;
mod execute;
mod hash;
mod model;
mod proof;
mod reaching;

use decode::{Decoder, DecoderTables};
use execute::{Machine, Validator};
use wasmparser::{FuncToValidate, FuncValidatorAllocations, ValidatorResources, WasmFeatures};

/// A longer body could have more terms than a value can name.
const MOST_BODY_BYTES: usize = 64 << 20;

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
    /// Must be valid, though it may have more locals than engines accept.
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
    /// Whether the proof stopped at its step budget, and so found no difference.
    pub fn is_over_budget(&self) -> bool {
        self.reason == budget::OutOfSteps::REASON
    }

    fn new([original_offset, rewritten_offset]: [u32; 2], reason: impl Into<String>) -> Self {
        Self { original_offset, rewritten_offset, reason: reason.into() }
    }
}

/// Proves obligations one after another, reusing its buffers.
#[derive(Default)]
pub struct Prover {
    allocations: FuncValidatorAllocations,
    tables: DecoderTables,
    machines: [Machine; 2],
    comparer: proof::Comparer,
}

impl Prover {
    /// Validates the rewritten body and proves it equal to the original. Returns the steps taken.
    ///
    /// # Errors
    ///
    /// If the rewritten body is invalid, or no proof is found within the budget.
    pub fn prove(&mut self, obligation: Obligation<'_>) -> Result<u64, ProofFailure> {
        self.run(obligation, false)
    }

    /// Like [`Prover::prove`], but also refuses a right rewrite that is less plain than the original.
    ///
    /// # Errors
    ///
    /// Also if an operand comes to wait under a frame, a frame to carry a value, or a constant to stand before a
    /// `br_table`; if a local whose value waits under a frame gains a write inside it; if the operand stack is more
    /// than 16 taller; or if an `if` whose parameters are not its results loses its `else`.
    pub fn prove_for_engines(&mut self, obligation: Obligation<'_>) -> Result<u64, ProofFailure> {
        self.run(obligation, true)
    }

    fn run(&mut self, obligation: Obligation<'_>, for_engines: bool) -> Result<u64, ProofFailure> {
        let Obligation { resources, imported_globals, index, type_index: ty, original, rewritten } =
            obligation;
        if original.len().max(rewritten.len()) > MOST_BODY_BYTES {
            return Err(ProofFailure::new([0, 0], format!("a body has more than {MOST_BODY_BYTES} bytes")));
        }
        let mut decoder = Decoder::new(resources, imported_globals, &mut self.tables);
        let signature =
            decoder.signature(ty).ok_or_else(|| ProofFailure::new([0, 0], "it has no function type"))?;
        let bodies = [original, rewritten];

        let validator = FuncToValidate { resources, index, ty, features: WasmFeatures::all() }
            .into_validator(std::mem::take(&mut self.allocations));
        let mut validator = Validator::new(validator, ty);
        let steps = execute::run(&mut self.machines, &mut decoder, signature, bodies, &mut validator);
        self.allocations = validator.inner.into_allocations();
        let steps = steps?;

        let compared =
            self.comparer.compare(&mut self.machines, (original.len() + rewritten.len()) as u64)?;
        if for_engines {
            engines::check(&self.machines, &mut decoder, signature.1, bodies)?;
        }
        Ok(steps as u64 + compared)
    }
}
