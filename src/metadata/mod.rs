//! Rewrites the data that points into function bodies, or drops it with a note.
//!
//! Before the rewrite, [`Metadata::read`] decides what happens to each custom section and records in
//! [`Needs`] what the rewrite must leave alone or keep track of. Afterwards, [`Metadata::rewrite`]
//! translates each section through a [`CodeMap`]. Of a rewrite, it sees the new body and its maps.
//!
//! ```text
//! 0x10 local.get 3      hint: 0x16 is likely         0x0c local.get 0     hint: 0x0e is likely
//! 0x12 local.set 4      name: local 3 is `n`    ─►   0x0e br_if 0         name: local 0 is `n`
//! 0x14 local.get 4
//! 0x16 br_if 0
//! ```
//!
//! The cost is about linear in the size of the sections, plus a step for each instruction that a line
//! table or a source map covers.

mod annotations;
mod code_map;
mod dwarf;
mod edits;
mod identity;
mod links;
mod names;
mod needs;
mod origins;
mod sections;
mod source_map;

pub(crate) use code_map::{Change, CodeLayout, CodeMap, NewCode};
pub(crate) use dwarf::PREFIX as DWARF_PREFIX;
pub(crate) use edits::Edits;
pub(crate) use identity::{BUILD_ID, BuildId};
pub(crate) use links::{
    BASE64, DEBUG_FILE_LINK, SOURCE_MAP_LINK, append_inline_map, data_url, is_data_url, url,
};
pub(crate) use names::{NameMap, function_names, module_name, name_of, name_slots};
pub(crate) use needs::{Need, Needs};
pub(crate) use sections::{
    CustomSection, Metadata, Role, check_nothing_lost, check_unsigned, dropped_from_component, is_for_linker,
};
pub(crate) use source_map::{
    ColumnEdit, CopiedSection, FileMap, SourceMap, edit_script_map, read_inline_map,
};
pub use source_map::{is_source_map, move_source_map};
