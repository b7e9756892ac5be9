//! Watches the phases of a run, to print the IR or to time them. Unstable: it may change in any release.

use std::fmt;

/// Worker threads call it, each for its own phases. The library has no clock, since wasm32 has none.
pub trait Observer: Send + Sync {
    /// This thread begins a series of phases.
    fn start(&self) {}

    /// This thread has spent the time since its last call on `phase`. A phase of one function's rewrite
    /// gives that function's index and its IR.
    fn finish(&self, phase: &'static str, ir: Option<(u32, &dyn fmt::Display)>);
}

impl fmt::Debug for dyn Observer {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("Observer")
    }
}
