//! The passes, a file or folder each. None imports another, and `pipeline` has their order.

pub mod constant_propagation;
pub mod copy_propagation;
pub mod dead_code;
pub mod init_writes;
pub mod redundant_writes;
pub mod releases;
pub mod shared_casts;
pub mod ssa;
pub mod stackify;
pub mod supertypes;
pub mod table_indices;
pub mod waiting_operands;
pub mod webs;
pub mod widths;
pub mod zero_writes;
