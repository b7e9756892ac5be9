//! DWARF.

use super::{CodeLayout, CodeMap, CustomSection, Edits, Needs};
use crate::{Error, ErrorKind};

pub(super) const PREFIX: &str = ".debug_";

pub(super) struct Dwarf<'a>(Vec<CustomSection<'a>>);

impl<'a> Dwarf<'a> {
    pub fn read(_: Vec<CustomSection<'a>>, _: &CodeLayout<'_>, _: &mut Needs) -> Result<Self, Error> {
        Err(Error::new(ErrorKind::Dwarf, "the module has DWARF, which would go stale"))
    }

    pub fn rewrite(&self, _: &CodeMap<'_>, _: &mut Edits) -> Result<(), Error> {
        unreachable!("DWARF is refused when it is read")
    }
}
