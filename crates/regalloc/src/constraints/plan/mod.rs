//! Makes a plan, in which each variable keeps one register, with the engine that the rewriter uses too.

mod colour;
mod emit;
mod lower;

pub(super) use colour::{Colouring, Planner};
pub(super) use emit::emit;
