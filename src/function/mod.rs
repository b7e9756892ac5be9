//! Rewrites one function body.

mod interface;

pub(crate) use interface::*;

/// Rewrites functions one after another, reusing its buffers.
#[derive(Default)]
pub(crate) struct Compactor {}

impl Compactor {
    /// Validates a body and rewrites it.
    pub fn compact(&mut self, _function: Function<'_>, _request: Request<'_>) -> Result<Rewrite, Refusal> {
        todo!()
    }

    /// Validates a body, however many locals it has.
    pub fn validate(&mut self, _function: Function<'_>) -> Result<Figures, Refusal> {
        todo!()
    }

    /// The lifetime of each local that a body accesses, by rising index.
    pub fn lifetimes(&mut self, _function: Function<'_>) -> Result<Vec<LocalLifetime>, Refusal> {
        todo!()
    }
}
