//! The main job and the subcommands, a file or folder each.

pub mod alloc;
pub mod compact;
pub mod compare;
pub mod explain;
pub mod manual;
pub mod npm;
pub mod prove;
