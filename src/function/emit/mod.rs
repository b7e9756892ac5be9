//! Turns the IR into bytes, and into the maps that keep names and debug data true.

mod encode;
pub mod locations;
pub mod maps;
pub mod verbatim;

pub use encode::Encoder;
