//! Differential execution in wasmtime.
