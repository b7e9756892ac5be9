//! The integration tests. They are one binary, because linking wasmtime is slow.

// Without wasmtime, some of the support has no user.
#[cfg_attr(not(feature = "verify"), allow(dead_code))]
mod support;

mod components;
mod debug_info;
mod module;
mod names;
#[cfg(debug_assertions)]
mod scaling;
mod source_maps;

#[cfg(feature = "cli")]
mod cli;
#[cfg(feature = "verify")]
mod execution;
#[cfg(feature = "verify")]
mod files;
#[cfg(feature = "cli")]
mod install;
#[cfg(feature = "verify")]
mod passes;
#[cfg(feature = "cli")]
mod readme;
#[cfg(feature = "cli")]
mod report;
#[cfg(feature = "cli")]
mod search;

#[cfg(feature = "verify")]
mod fuzzing;
#[cfg(feature = "verify")]
mod seeded;
#[cfg(feature = "verify")]
mod spec;
#[cfg(feature = "verify")]
mod wrong_rewrites;
