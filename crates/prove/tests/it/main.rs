//! Tests of the checker alone, on pairs of functions. The wrong rewrites are in the main crate's fixtures,
//! where an engine also shows that each is wrong.

mod engines;
mod floats;
mod mutants;
mod reuse;
mod rewrites;
mod scaling;
mod support;
mod validation;
