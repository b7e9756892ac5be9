//! The entry points: allocation and validation.

use crate::constraints::Pipeline;
use crate::limits::{Limit, Limits};
use crate::{Allocation, Error, Function, Machine, Strategy};

/// Allocates functions. Keep one for each thread, as it reuses its buffers.
#[derive(Default)]
pub struct Allocator {
    strategy: Strategy,
    pipeline: Pipeline,
}

impl std::fmt::Debug for Allocator {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_struct("Allocator").field("strategy", &self.strategy).finish_non_exhaustive()
    }
}

impl Allocator {
    /// An allocator that uses this strategy. The default one colours.
    pub fn new(strategy: Strategy) -> Self {
        Self { strategy, ..Self::default() }
    }

    /// Gives every operand of `function` a register of `machine`.
    ///
    /// # Errors
    ///
    /// Those of [`validate`], and [`OutOfRegisters`](crate::ErrorKind::OutOfRegisters) with the instruction that
    /// needs more registers than there are and its [`shortage`](Error::shortage).
    pub fn allocate(&mut self, machine: &Machine, function: &Function) -> Result<Allocation, Error> {
        self.pipeline.run(machine, function, self.strategy)
    }

    /// The outer error is the limit that the function exceeds.
    pub(crate) fn allocate_within(
        &mut self,
        machine: &Machine,
        function: &Function,
        limits: &Limits,
    ) -> Result<Result<Allocation, Error>, Limit> {
        self.pipeline.run_within(machine, function, self.strategy, limits)
    }
}

/// Checks that a function is well formed for a machine. [`Allocator::allocate`] does so too.
///
/// # Errors
///
/// The first breach of the contract, with the instruction, block or value at fault.
pub fn validate(machine: &Machine, function: &Function) -> Result<(), Error> {
    Pipeline::default().validate(machine, function)
}
