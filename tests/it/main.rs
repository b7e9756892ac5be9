//! The integration tests. They are one binary, because linking wasmtime is slow.

mod support;
