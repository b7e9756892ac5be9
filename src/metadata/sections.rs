//! Decides what happens to each custom section, and carries that out.

use super::Needs;
use super::annotations::{self, Annotations};
use super::code_map::{CodeLayout, CodeMap};
use super::dwarf::{self, Dwarf};
use super::edits::{Edits, encoded, new_section};
use super::identity::{self, BUILD_ID, BuildId};
use super::links::{self, DEBUG_FILE_LINK, SOURCE_MAP_LINK};
use super::names::{self, NameMap, Names};
use crate::common::{Error, ErrorKind, Note, NoteKind, Options};
use std::fmt::Display;

const PRODUCERS: &str = "producers";
const TARGET_FEATURES: &str = "target_features";
/// TeaVM's tables of lines and variables hold code offsets. Its other tables hold only names.
const TEAVM_TABLES: [&str; 2] = ["teavm_line", "teavm_var"];

#[derive(Clone, Copy)]
pub(crate) struct CustomSection<'a> {
    pub name: &'a str,
    pub data: &'a [u8],
    /// The file offset of the section's id, which identifies it.
    pub start: usize,
}

/// What a file is to the run.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Role<'a> {
    Module,
    /// A core module inside a component, which cannot have a source map.
    InComponent,
    /// The debug file of a module, with that module's link to a source map. It gains no section.
    DebugFile {
        module_map_url: Option<&'a str>,
    },
}

/// The custom sections of one file.
pub(crate) struct Metadata<'a> {
    options: &'a Options,
    role: Role<'a>,
    /// The file's own link to a source map.
    pub map_url: Option<&'a str>,
    sections: Vec<(CustomSection<'a>, Action<'a>)>,
    dwarf: Option<Dwarf<'a>>,
}

enum Action<'a> {
    /// It does not depend on the code.
    Copy,
    /// It is copied, and the user is told.
    Unknown,
    Drop(NoteKind, String),
    /// It points into code in a way that is unknown, so it is kept only if the code does not change.
    Opaque,
    Names(Names<'a>),
    Annotations(Annotations<'a>),
    BuildId(BuildId<'a>),
    Dwarf,
    /// It gets this URL.
    Link(&'a str),
    /// It holds the source map, and is written again at the end of the module.
    InlineMap,
}

pub(crate) fn is_for_linker(name: &str) -> bool {
    name == "linking" || name.starts_with("reloc.")
}

/// The sections of the proposed convention, of wasmsign and of wasmCloud. Each holds a hash of the code.
fn is_signature(name: &str) -> bool {
    matches!(name, "signature" | "signature_delimiter" | "signature_wasmsign" | "wasmcloud_jwt" | "jwt")
}

pub(crate) fn check_unsigned(section: &CustomSection<'_>, options: &Options) -> Result<(), Error> {
    if is_signature(section.name) && !options.strip_signatures {
        let message = "the file is signed, and any change would break the signature: sign it afterwards";
        return Err(Error::new(ErrorKind::Signed, message).at(section.start));
    }
    Ok(())
}

/// Fails if the input is to be replaced, and one of `notes` says that debug data is lost.
pub(crate) fn check_nothing_lost(notes: &[Note], options: &Options) -> Result<(), Error> {
    // A malformed `producers` section is copied whole.
    let lost = notes.iter().find(|note| note.is_warning() && note.section != PRODUCERS);
    match lost.filter(|_| options.replaces_input && !options.strip_debug) {
        Some(note) => Err(Error::new(
            ErrorKind::DebugDataLoss,
            format!("replacing the input would lose debug data: {note}"),
        )),
        None => Ok(()),
    }
}

/// The note for a section outside all core modules of a component, if the section is dropped.
pub(crate) fn dropped_from_component(name: &str, options: &Options) -> Option<Note> {
    let is_link = matches!(name, SOURCE_MAP_LINK | DEBUG_FILE_LINK);
    if is_signature(name) || is_link && options.strip_debug {
        return Some(Note::new(NoteKind::Stripped, name, "was stripped"));
    }
    is_link.then(|| Note::new(NoteKind::Dropped, name, "is dropped, as no file can describe a component"))
}

impl<'a> Metadata<'a> {
    /// Fails if a section would go stale and `options` do not allow it to be dropped.
    pub fn read(
        sections: &[CustomSection<'a>],
        role: Role<'a>,
        options: &'a Options,
        code: &CodeLayout<'_>,
        needs: &mut Needs,
    ) -> Result<Self, Error> {
        let map_url = links::url(sections, SOURCE_MAP_LINK);
        let mut metadata = Self { options, role, map_url, sections: Vec::new(), dwarf: None };
        for section in sections {
            let action = metadata.action(section, code, needs)?;
            metadata.sections.push((*section, action));
        }
        let dwarf_sections = metadata.sections.iter().filter(|(_, action)| matches!(action, Action::Dwarf));
        let dwarf_sections: Vec<_> = dwarf_sections.map(|(section, _)| *section).collect();
        if !dwarf_sections.is_empty() {
            metadata.dwarf = Some(Dwarf::read(dwarf_sections, code, needs)?);
        }
        Ok(metadata)
    }

    fn action(
        &self,
        section: &CustomSection<'a>,
        code: &CodeLayout<'_>,
        needs: &mut Needs,
    ) -> Result<Action<'a>, Error> {
        let options = self.options;
        let stripped = || Action::Drop(NoteKind::Stripped, "was stripped".to_owned());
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
            name if name.starts_with(dwarf::PREFIX) => Action::Dwarf,
            name if TEAVM_TABLES.contains(&name) && options.strip_debug => stripped(),
            name if TEAVM_TABLES.contains(&name) => {
                return refuse(
                    ErrorKind::DebugDataLoss,
                    "it has TeaVM's debug tables, whose code offsets would go stale",
                );
            }
            SOURCE_MAP_LINK | DEBUG_FILE_LINK if options.strip_debug => stripped(),
            SOURCE_MAP_LINK if !self.has_source_map() && options.replaces_input => {
                return refuse(
                    ErrorKind::SourceMapMissing,
                    "it links to a source map that is not at hand, and is the only code that the map fits",
                );
            }
            SOURCE_MAP_LINK if !self.has_source_map() => Action::Drop(
                NoteKind::SourceMapMissing,
                "is dropped, as its source map was not given and would be stale".to_owned(),
            ),
            SOURCE_MAP_LINK if self.inline_map().is_some() && options.source_map_url.is_none() => {
                Action::InlineMap
            }
            DEBUG_FILE_LINK if options.external_debug_info.is_none() => {
                return refuse(
                    ErrorKind::ExternalDebugInfoMissing,
                    "its DWARF is in another file, which would go stale",
                );
            }
            link @ (SOURCE_MAP_LINK | DEBUG_FILE_LINK) => {
                self.new_url(link).map_or(Action::Copy, Action::Link)
            }
            names::SECTION => Action::Names(Names::read(section.data, code, needs)),
            name if annotations::KNOWN.contains(&name) => {
                Annotations::read(name, section.data, code, needs).map_or_else(malformed, Action::Annotations)
            }
            name if name.starts_with(annotations::PREFIX) => Action::Opaque,
            BUILD_ID => Action::BuildId(BuildId::read(section.data)),
            "dylink" | "dylink.0" | PRODUCERS | TARGET_FEATURES => Action::Copy,
            name if name.starts_with("component-type") => Action::Copy,
            _ => Action::Unknown,
        })
    }

    /// The URL that the options give for a link, if its file is written.
    fn new_url(&self, link: &str) -> Option<&'a str> {
        let options = self.options;
        let (has_file, url) = match link {
            SOURCE_MAP_LINK => (self.has_source_map(), &options.source_map_url),
            _ => (options.external_debug_info.is_some(), &options.external_debug_info_url),
        };
        url.as_deref().filter(|_| has_file && !options.strip_debug)
    }

    /// The module's `data:` link, if it has one and debug data is kept.
    pub fn inline_map(&self) -> Option<&'a str> {
        self.map_url
            .filter(|url| links::is_data_url(url) && self.role == Role::Module && !self.options.strip_debug)
    }

    /// Whether the source map that this file links to is rewritten.
    fn has_source_map(&self) -> bool {
        let given = self.options.source_map.is_some();
        match self.role {
            Role::Module => given || self.inline_map().is_some(),
            Role::InComponent => false,
            Role::DebugFile { module_map_url } => {
                given && self.map_url == module_map_url && !self.map_url.is_some_and(links::is_data_url)
            }
        }
    }

    pub fn has_dwarf(&self) -> bool {
        self.dwarf.is_some()
    }

    pub fn build_id(&self) -> Option<BuildId<'a>> {
        self.sections
            .iter()
            .find_map(|(_, action)| if let Action::BuildId(id) = action { Some(*id) } else { None })
    }

    pub fn local_names(&self, function: u32) -> &NameMap<'a> {
        let mut sections = self.sections.iter();
        sections
            .find_map(
                |(_, action)| if let Action::Names(names) = action { names.locals(function) } else { None },
            )
            .unwrap_or(&[])
    }

    pub fn rewrite(&self, code: &CodeMap<'_>) -> Result<Edits, Error> {
        let mut edits = Edits::default();
        for (section, action) in &self.sections {
            edits.apply(section, action, code);
        }
        if let Some(dwarf) = self.dwarf.as_ref().filter(|_| !code.is_identity()) {
            dwarf.rewrite(code, &mut edits)?;
        }
        if !matches!(self.role, Role::DebugFile { .. }) {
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
    fn apply(&mut self, section: &CustomSection<'_>, action: &Action<'_>, code: &CodeMap<'_>) {
        match action {
            Action::Copy | Action::Dwarf => {}
            Action::Unknown => {
                self.notes.push(Note::new(NoteKind::Unknown, section.name, "is unknown, and was copied"))
            }
            Action::Drop(kind, message) => self.drop(section, *kind, message),
            Action::Link(url) => self.replace(section, Some(encoded(*url))),
            Action::InlineMap => self.replace(section, None),
            _ if code.is_identity() => {}
            Action::Opaque => {
                self.drop(section, NoteKind::Dropped, "is dropped, as it points into code in an unknown way")
            }
            Action::Names(names) => {
                if let Some(fault) = &names.fault {
                    let message = format!("is malformed, and part of it is dropped: {fault}");
                    self.notes.push(Note::new(NoteKind::Malformed, section.name, message));
                }
                self.replace(section, Some(names.rewrite(code)).filter(|data| !data.is_empty()));
            }
            Action::Annotations(annotations) => self.replace(section, annotations.rewrite(code)),
            Action::BuildId(old) => self.replace(section, Some(old.renew(code))),
        }
    }
}

fn malformed<'a>(reason: impl Display) -> Action<'a> {
    Action::Drop(NoteKind::Malformed, format!("is malformed, and is dropped: {reason}"))
}
