//! The public types: the machine, the function, the allocation and the errors, with the rules for valid input.

pub(crate) mod allocation;
pub(crate) mod cfg;
pub(crate) mod edges;
pub(crate) mod error;
pub(crate) mod function;
pub(crate) mod machine;
mod messages;
pub(crate) mod names;
pub(crate) mod operand;
pub(crate) mod strategy;
pub(crate) mod validate;
