//! The integration tests. They are one binary, because linking wasmtime is slow.

mod support;

#[cfg(feature = "verify")]
mod fuzzing;
#[cfg(feature = "verify")]
mod seeded;
