//! Proves that two function bodies behave alike.

use wasmparser::ValidatorResources;

/// Two bodies for one function of a module, each from its local declarations to its final `end`.
#[derive(Clone, Copy)]
pub(crate) struct Claim<'a> {
    pub resources: &'a ValidatorResources,
    pub index: u32,
    pub type_index: u32,
    /// Known to be valid, though it may have more locals than engines accept.
    pub original: &'a [u8],
    pub rewritten: &'a [u8],
}

/// Where and why a proof failed. Offsets count from the start of each body.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Doubt {
    pub original_offset: u32,
    pub rewritten_offset: u32,
    pub reason: String,
}

/// Proves claims one after another, reusing its buffers.
#[derive(Default)]
pub(crate) struct Prover {}

impl Prover {
    /// Validates the rewritten body and proves it equal to the original. Returns the steps taken.
    pub fn prove(&mut self, _claim: Claim<'_>) -> Result<u64, Doubt> {
        todo!()
    }
}
