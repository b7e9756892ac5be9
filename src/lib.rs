//! Compacts the locals of WebAssembly functions, and proves every rewrite.

mod entity;
mod function;
mod index;
mod module;
mod prove;
pub mod regalloc;
#[cfg(feature = "verify")]
pub mod verify;
