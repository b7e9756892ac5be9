//! Splits a module or component, compacts its functions in parallel, and reassembles it.
