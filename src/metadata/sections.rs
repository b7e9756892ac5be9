//! Decides the fate of each custom section, and carries it out.

use super::annotations::{self, Annotations};
use super::code_map::{CodeLayout, CodeMap};
use super::dwarf::{self, Dwarf};
use super::names::{self, NameMap, Names};
use super::{Needs, identity};
use crate::common::{Error, ErrorKind, Note, NoteKind, Options};
use std::collections::BTreeMap;
use std::fmt::Display;
use wasm_encoder::Encode;
use wasmparser::BinaryReader;

pub(crate) const SOURCE_MAP_LINK: &str = "sourceMappingURL";
pub(crate) const DEBUG_FILE_LINK: &str = "external_debug_info";
const BUILD_ID: &str = "build_id";
const PRODUCERS: &str = "producers";
const TARGET_FEATURES: &str = "target_features";

#[derive(Clone, Copy)]
pub(crate) struct CustomSection<'a> {
    pub name: &'a str,
    pub data: &'a [u8],
    /// The file offset of the section's id, which identifies it.
    pub start: usize,
}

/// What a file is to the run.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Role {
    Module,
    /// It describes the module's code. Its own links and its `producers` are left alone.
    DebugFile,
}

/// The custom sections of one file.
pub(crate) struct Metadata<'a> {
    options: &'a Options,
    role: Role,
    sections: Vec<(CustomSection<'a>, Fate<'a>)>,
    dwarf: Option<Dwarf<'a>>,
}

enum Fate<'a> {
    /// It does not depend on the code.
    Copy,
    /// It is copied, and the user is told.
    Unknown,
    Drop(NoteKind, String),
    /// It points into code in a way that is unknown, so it lasts only if the code does not change.
    Opaque,
    Names(Names<'a>),
    Annotations(Annotations<'a>),
    BuildId(&'a [u8]),
    Dwarf,
    /// It gets this URL.
    Link(&'a str),
}

/// A custom section to write.
pub(super) type NewSection = wasm_encoder::CustomSection<'static>;

/// How a file's custom sections change. Those that are not mentioned are copied.
#[derive(Default)]
pub(crate) struct Edits {
    /// What takes the place of the section at each offset, which may be nothing.
    pub replaced: BTreeMap<usize, Vec<NewSection>>,
    pub appended: Vec<NewSection>,
    pub notes: Vec<Note>,
    /// The new build id, if it changes.
    pub build_id: Option<Vec<u8>>,
}

pub(crate) fn is_for_linker(name: &str) -> bool {
    name == "linking" || name.starts_with("reloc.")
}

pub(crate) fn is_signature(name: &str) -> bool {
    matches!(name, "signature" | "signature_delimiter")
}

pub(crate) fn check_unsigned(section: &CustomSection<'_>, options: &Options) -> Result<(), Error> {
    if is_signature(section.name) && !options.strip_signatures {
        let message = "the file is signed, and any change would break the signature: sign it afterwards";
        return Err(Error::new(ErrorKind::Signed, message).at(section.start));
    }
    Ok(())
}

/// The URL in the last section called `link`.
pub(crate) fn url<'a>(sections: &[CustomSection<'a>], link: &str) -> Option<&'a str> {
    let section = sections.iter().rfind(|section| section.name == link)?;
    BinaryReader::new(section.data, 0).read_unlimited_string().ok()
}

impl<'a> Metadata<'a> {
    /// Fails if a section would go stale and `options` do not allow it to be dropped.
    pub fn read(
        sections: &[CustomSection<'a>],
        role: Role,
        options: &'a Options,
        code: &CodeLayout<'_>,
        needs: &mut Needs,
    ) -> Result<Self, Error> {
        let mut metadata = Self { options, role, sections: Vec::new(), dwarf: None };
        for section in sections {
            let fate = metadata.fate(section, code, needs)?;
            metadata.sections.push((*section, fate));
        }
        let dwarf_sections = metadata.sections.iter().filter(|(_, fate)| matches!(fate, Fate::Dwarf));
        let dwarf_sections: Vec<_> = dwarf_sections.map(|(section, _)| *section).collect();
        if !dwarf_sections.is_empty() {
            metadata.dwarf = Some(Dwarf::read(dwarf_sections, code, needs)?);
        }
        Ok(metadata)
    }

    fn fate(
        &self,
        section: &CustomSection<'a>,
        code: &CodeLayout<'_>,
        needs: &mut Needs,
    ) -> Result<Fate<'a>, Error> {
        let options = self.options;
        let stripped = || Fate::Drop(NoteKind::Stripped, "was stripped".to_owned());
        let refuse = |kind, message| Err(Error::new(kind, message).at(section.start));
        check_unsigned(section, options)?;
        Ok(match section.name {
            name if is_signature(name) => stripped(),
            name if is_for_linker(name) && options.strip_relocations => stripped(),
            name if is_for_linker(name) => {
                return refuse(
                    ErrorKind::Relocations,
                    "the module has relocations from linking, which would go stale",
                );
            }
            name if name.starts_with(dwarf::PREFIX) && options.strip_debug => stripped(),
            name if name.starts_with(dwarf::PREFIX) => Fate::Dwarf,
            SOURCE_MAP_LINK | DEBUG_FILE_LINK if options.strip_debug => stripped(),
            SOURCE_MAP_LINK | DEBUG_FILE_LINK if self.role == Role::DebugFile => Fate::Copy,
            SOURCE_MAP_LINK if options.source_map.is_none() => Fate::Drop(
                NoteKind::SourceMapMissing,
                "was dropped, as its source map was not given and would be stale".to_owned(),
            ),
            DEBUG_FILE_LINK if options.external_debug_info.is_none() => {
                return refuse(
                    ErrorKind::ExternalDebugInfoMissing,
                    "its DWARF is in another file, which would go stale",
                );
            }
            link @ (SOURCE_MAP_LINK | DEBUG_FILE_LINK) => self.new_url(link).map_or(Fate::Copy, Fate::Link),
            names::SECTION => Fate::Names(Names::read(section.data, code, needs)),
            name if annotations::KNOWN.contains(&name) => {
                Annotations::read(section.data, code, needs).map_or_else(malformed, Fate::Annotations)
            }
            name if name.starts_with(annotations::PREFIX) => Fate::Opaque,
            BUILD_ID => identity::read_build_id(section.data)
                .map_or_else(|error| malformed(error.message()), Fate::BuildId),
            "dylink" | "dylink.0" | PRODUCERS | TARGET_FEATURES => Fate::Copy,
            name if name.starts_with("component-type") => Fate::Copy,
            _ => Fate::Unknown,
        })
    }

    /// The URL that the options give for a link, if its file is written.
    fn new_url(&self, link: &str) -> Option<&'a str> {
        let options = self.options;
        let (file, url) = match link {
            SOURCE_MAP_LINK => (&options.source_map, &options.source_map_url),
            _ => (&options.external_debug_info, &options.external_debug_info_url),
        };
        url.as_deref().filter(|_| file.is_some() && !options.strip_debug)
    }

    pub fn has_dwarf(&self) -> bool {
        self.dwarf.is_some()
    }

    pub fn build_id(&self) -> Option<&'a [u8]> {
        self.sections.iter().find_map(|(_, fate)| if let Fate::BuildId(id) = fate { Some(*id) } else { None })
    }

    pub fn local_names(&self, function: u32) -> &NameMap<'a> {
        let mut sections = self.sections.iter();
        sections
            .find_map(|(_, fate)| if let Fate::Names(names) = fate { names.locals(function) } else { None })
            .unwrap_or(&[])
    }

    pub fn rewrite(&self, code: &CodeMap<'_>) -> Result<Edits, Error> {
        let mut edits = Edits::default();
        for (section, fate) in &self.sections {
            edits.apply(section, fate, code);
        }
        if let Some(dwarf) = self.dwarf.as_ref().filter(|_| !code.is_identity()) {
            dwarf.rewrite(code, &mut edits)?;
        }
        if self.role == Role::Module {
            if self.options.record_producer {
                self.record_producer(&mut edits);
            }
            for link in [SOURCE_MAP_LINK, DEBUG_FILE_LINK] {
                if let Some(url) = self.new_url(link).filter(|_| self.find(link).is_none()) {
                    edits.appended.push(new_section(link, encoded(url)));
                }
            }
        }
        Ok(edits)
    }

    fn find(&self, name: &str) -> Option<&CustomSection<'a>> {
        self.sections.iter().map(|(section, _)| section).find(|section| section.name == name)
    }

    fn record_producer(&self, edits: &mut Edits) {
        let old = self.find(PRODUCERS);
        match (identity::with_this_producer(old.map(|section| section.data)), old, self.find(TARGET_FEATURES))
        {
            (Err(error), ..) => {
                let message =
                    format!("is malformed, and was copied without this tool's name: {}", error.message());
                edits.notes.push(Note::new(NoteKind::Malformed, PRODUCERS, message));
            }
            (Ok(data), Some(old), _) => edits.replace(old, Some(data)),
            // LLVM's tools insist on this order.
            (Ok(data), None, Some(features)) => {
                let both =
                    vec![new_section(PRODUCERS, data), new_section(features.name, features.data.to_vec())];
                edits.replaced.insert(features.start, both);
            }
            (Ok(data), None, None) => edits.appended.push(new_section(PRODUCERS, data)),
        }
    }
}

impl Edits {
    fn apply(&mut self, section: &CustomSection<'_>, fate: &Fate<'_>, code: &CodeMap<'_>) {
        match fate {
            Fate::Copy | Fate::Dwarf => {}
            Fate::Unknown => {
                self.notes.push(Note::new(NoteKind::Unknown, section.name, "is unknown, and was copied"))
            }
            Fate::Drop(kind, message) => self.drop(section, *kind, message),
            Fate::Link(url) => self.replace(section, Some(encoded(*url))),
            _ if code.is_identity() => {}
            Fate::Opaque => {
                self.drop(section, NoteKind::Dropped, "was dropped, as it points into code in an unknown way")
            }
            Fate::Names(names) => {
                if let Some(fault) = &names.fault {
                    let message = format!("is malformed, and part of it was dropped: {fault}");
                    self.notes.push(Note::new(NoteKind::Malformed, section.name, message));
                }
                self.replace(section, Some(names.rewrite(code)).filter(|data| !data.is_empty()));
            }
            Fate::Annotations(annotations) => self.replace(section, annotations.rewrite(code)),
            Fate::BuildId(old) => {
                let data =
                    encoded(&self.build_id.get_or_insert_with(|| identity::new_build_id(old, code))[..]);
                self.replace(section, Some(data));
            }
        }
    }

    pub(super) fn replace(&mut self, section: &CustomSection<'_>, data: Option<Vec<u8>>) {
        self.replaced
            .insert(section.start, data.map(|data| new_section(section.name, data)).into_iter().collect());
    }

    pub(super) fn drop(&mut self, section: &CustomSection<'_>, kind: NoteKind, message: &str) {
        self.replace(section, None);
        self.notes.push(Note::new(kind, section.name, message));
    }

    /// At least the size of all new sections.
    pub fn added_bytes(&self) -> usize {
        // An id, and two sizes of up to five bytes.
        const FRAMING: usize = 11;
        let sections = self.replaced.values().flatten().chain(&self.appended);
        sections.map(|section| FRAMING + section.name.len() + section.data.len()).sum()
    }
}

pub(super) fn new_section(name: &str, data: Vec<u8>) -> NewSection {
    NewSection { name: name.to_owned().into(), data: data.into() }
}

fn malformed<'a>(reason: impl Display) -> Fate<'a> {
    Fate::Drop(NoteKind::Malformed, format!("is malformed, and was dropped: {reason}"))
}

fn encoded(value: &(impl Encode + ?Sized)) -> Vec<u8> {
    let mut bytes = Vec::new();
    value.encode(&mut bytes);
    bytes
}
