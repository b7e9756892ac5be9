//! Source maps: each instruction keeps its position, and the rest of the file keeps its bytes.
//!
//! The segments of all sections of an index map go into one table by file offset. A plain map is
//! treated as a single section at offset zero. The table is carried over to the new module, and cut into
//! sections again.

mod file_map;
mod json;
mod mappings;
mod scopes;
mod script;
mod sources;

pub(crate) use file_map::{CopiedSection, FileMap};
pub(crate) use script::{ColumnEdit, edit_script_map};
pub use sources::move_source_map;

use super::identity::BuildId;
use super::links::{self, SOURCE_MAP_LINK};
use super::needs::Needs;
use crate::common::{Error, ErrorKind, Note, NoteKind};
use json::{Edit, Object};
use mappings::{Position, Segment};
use script::Point;
use std::borrow::Cow;
use std::collections::BTreeSet;

type Fault = Box<dyn std::error::Error>;

pub(crate) struct SourceMap<'a> {
    json: Cow<'a, [u8]>,
    /// Each segment with the index of its section, by rising file offset.
    segments: Vec<(Segment, usize)>,
}

/// A section of an index map.
struct Section<'t> {
    whole: Object<'t>,
    /// Where its lines and columns count from. In a module, the column is a file offset.
    origin: Point,
    map: Object<'t>,
}

/// The state of one rewrite of a map.
struct Rewriter<'r> {
    file: &'r FileMap<'r>,
    /// The relative URL from the map's new folder to its old one.
    base: Option<&'r str>,
    /// The old and the new build id, in each form that the map may hold.
    ids: Vec<(&'r [u8], &'r [u8])>,
    dropped_keys: BTreeSet<String>,
}

fn unreadable(reason: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::SourceMap, format!("the source map cannot be read: {reason}"))
}

fn dropped_key(key: &str) -> Note {
    let message = format!("is for a source map whose `{key}` cannot follow the code, and is dropped");
    Note::new(NoteKind::Dropped, SOURCE_MAP_LINK, message)
}

fn is_empty(value: &str) -> bool {
    matches!(value, "null" | "\"\"" | "[]")
}

/// Whether a file starts as a source map does. A linker's map of symbols often has the name of one.
pub fn is_source_map(start: &[u8]) -> bool {
    let start = start.strip_prefix("\u{feff}".as_bytes()).unwrap_or(start).trim_ascii_start();
    start.starts_with(b"{") || start.starts_with(b")]}'")
}

/// The map in a `data:` link.
pub(crate) fn read_inline_map(url: &str) -> Result<Vec<u8>, Error> {
    links::decode_data_url(url).map_err(unreadable)
}

impl<'a> SourceMap<'a> {
    pub fn read(json: Cow<'a, [u8]>, needs: &mut Needs) -> Result<Self, Error> {
        needs.require_all_offsets();
        Ok(Self { segments: read_segments(&json).map_err(unreadable)?, json })
    }

    pub fn read_inline(url: &str, needs: &mut Needs) -> Result<Self, Error> {
        Self::read(read_inline_map(url)?.into(), needs)
    }

    /// Returns the new map, and adds a note for each key that is dropped.
    pub fn rewrite(
        &self,
        file: &FileMap<'_>,
        base: Option<&str>,
        build_id: Option<BuildId<'_>>,
        notes: &mut Vec<Note>,
    ) -> Vec<u8> {
        let renewed = build_id.filter(|_| !file.code.is_identity()).map(|old| (old, old.renew(file.code)));
        // A bare id whose first byte passes for a length is written with that byte.
        let ids = renewed
            .iter()
            .flat_map(|(old, new)| [(old.id, &new[new.len() - old.id.len()..]), (old.contents, &new[..])]);
        let mut rewriter = Rewriter { file, base, ids: ids.collect(), dropped_keys: BTreeSet::new() };

        let (root, sections) = parse(&self.json).expect("it was parsed when it was read");
        let moved = self.move_segments(file);
        let text = match sections {
            None => rewriter.render_map(&root, &moved, 0, 0),
            Some(sections) => {
                let runs = moved.chunk_by(|left, right| left.1 == right.1);
                let list: Vec<_> =
                    runs.map(|run| rewriter.render_section(&sections[run[0].1], run)).collect();
                root.render(|key, value| match key {
                    "sections" => Edit::Replace(format!("[{}]", list.join(","))),
                    _ => rewriter.edit(key, value),
                })
            }
        };
        notes.extend(rewriter.dropped_keys.iter().map(|key| dropped_key(key)));
        text.into_bytes()
    }

    /// The segments of the new module. Neighbours with equal positions stay apart, because V8 and
    /// Binaryen do not let a segment reach into the next function.
    fn move_segments(&self, file: &FileMap<'_>) -> Vec<(Segment, usize)> {
        let starts: Vec<_> = self.segments.iter().map(|(segment, _)| segment.offset).collect();
        let moved = file.move_table(&starts).into_iter().map(|(offset, entry)| {
            let (position, section) = entry.map_or((Position::default(), 0), |entry| {
                (self.segments[entry].0.position, self.segments[entry].1)
            });
            (Segment { offset, position }, section)
        });
        moved.collect()
    }
}

/// The map's outermost object, and its sections if it is an index map.
fn parse(json: &[u8]) -> Result<(Object<'_>, Option<Vec<Section<'_>>>), Fault> {
    let root = Object::parse_file(str::from_utf8(json)?)?;
    let Some(list) = root.get("sections").filter(|&list| list != "null") else { return Ok((root, None)) };
    let mut sections: Vec<Section<'_>> = Vec::new();
    for text in json::elements(list)? {
        let whole = Object::parse(text)?;
        let place = Object::parse(whole.get("offset").ok_or("a section has no `offset`")?)?;
        let number = |text| serde_json::from_str::<u32>(text).map(|number| number as usize);
        let line = place.get("line").map_or(Ok(0), number)?;
        let column = number(place.get("column").ok_or("a section has no `column`")?)?;
        if sections.last().is_some_and(|last| (last.origin.line, last.origin.column) > (line, column)) {
            return Err("its sections are out of order".into());
        }
        let map = Object::parse(whole.get("map").ok_or("a section has no `map` of its own")?)?;
        sections.push(Section { whole, origin: Point { line, column }, map });
    }
    Ok((root, Some(sections)))
}

/// Replaces a plain map, or that of each section. `edit` is given a map and its origin, and returns both anew.
fn edit_maps(
    json: &[u8],
    mut edit: impl FnMut(&Object<'_>, Point) -> Result<(String, Point), Fault>,
) -> Result<Vec<u8>, Error> {
    let (root, sections) = parse(json).map_err(unreadable)?;
    let Some(sections) = sections else {
        return Ok(edit(&root, Point::default()).map_err(unreadable)?.0.into_bytes());
    };
    let mut list = Vec::new();
    for section in &sections {
        let (map, origin) = edit(&section.map, section.origin).map_err(unreadable)?;
        list.push(section.render(origin, map));
    }
    let sections = || Edit::Replace(format!("[{}]", list.join(",")));
    Ok(root.render(|key, _| if key == "sections" { sections() } else { Edit::Keep }).into_bytes())
}

impl Section<'_> {
    fn render(&self, Point { line, column }: Point, mut map: String) -> String {
        self.whole.render(|key, _| match key {
            "offset" => Edit::Replace(format!(r#"{{"line":{line},"column":{column}}}"#)),
            "map" => Edit::Replace(std::mem::take(&mut map)),
            _ => Edit::Keep,
        })
    }
}

fn read_segments(json: &[u8]) -> Result<Vec<(Segment, usize)>, Fault> {
    let decode = |map: &Object<'_>| -> Result<_, Fault> {
        let text: String = serde_json::from_str(map.get("mappings").ok_or("it has no `mappings`")?)?;
        Ok(mappings::decode(&text)?.into_iter())
    };
    let (root, sections) = parse(json)?;
    let Some(sections) = sections else { return Ok(decode(&root)?.map(|segment| (segment, 0)).collect()) };
    let mut segments = Vec::new();
    for (index, section) in sections.iter().enumerate() {
        if section.origin.line > 0 {
            return Err(mappings::SEVERAL_LINES.into());
        }
        // No position carries over from the section before.
        segments.push((Segment { offset: section.origin.column, position: Position::default() }, index));
        let end = sections.get(index + 1).map_or(usize::MAX, |next| next.origin.column);
        let own = decode(&section.map)?.map(|segment| Segment {
            offset: segment.offset.saturating_add(section.origin.column),
            ..segment
        });
        segments.extend(own.take_while(|segment| segment.offset < end).map(|segment| (segment, index)));
    }
    Ok(segments)
}

impl Rewriter<'_> {
    /// One run of a section's code. A section is repeated if another's code has moved into its range.
    fn render_section(&mut self, section: &Section<'_>, run: &[(Segment, usize)]) -> String {
        let offset = run[0].0.offset;
        let run = &run[usize::from(run[0].0.position == Position::default())..];
        let map = self.render_map(&section.map, run, section.origin.column, offset);
        section.render(Point { line: 0, column: offset }, map)
    }

    /// A plain map, whose columns counted from the file offset `old_origin` and now count from `origin`.
    fn render_map(
        &mut self,
        map: &Object<'_>,
        segments: &[(Segment, usize)],
        old_origin: usize,
        origin: usize,
    ) -> String {
        let file = self.file;
        let relative =
            |&(segment, _): &(Segment, usize)| Segment { offset: segment.offset - origin, ..segment };
        let new_column =
            |column: usize| file.dividing_point(column.checked_add(old_origin)?)?.checked_sub(origin);
        let rebased = self.base.and_then(|base| sources::rebase(map, base));
        map.render(|key, value| match (key, &rebased) {
            ("mappings", _) => {
                Edit::Replace(format!("\"{}\"", mappings::encode(segments.iter().map(relative))))
            }
            ("scopes", _) => {
                scopes::translate(value, new_column).map_or_else(|| self.edit(key, value), Edit::Replace)
            }
            (_, Some((rebased_key, value))) if key == *rebased_key => Edit::Replace(value.clone()),
            _ => self.edit(key, value),
        })
    }

    /// What becomes of the keys that both kinds of map can have.
    fn edit(&mut self, key: &str, value: &str) -> Edit {
        match key {
            "debugId" | "debug_id" => self
                .ids
                .iter()
                .find_map(|(old, new)| replace_id(value, old, new))
                .map_or(Edit::Keep, Edit::Replace),
            // `rangeMappings` counts segments, and the other two hold columns.
            "rangeMappings" | "generatedRanges" | "scopes" if !is_empty(value) => {
                self.dropped_keys.insert(key.to_owned());
                Edit::Remove
            }
            _ => Edit::Keep,
        }
    }
}

/// If `text` is `old` in hexadecimal, returns it with the digits of `new`, between the same dashes.
fn replace_id(text: &str, old: &[u8], new: &[u8]) -> Option<String> {
    let nibbles =
        |id: &[u8]| id.iter().flat_map(|byte| [byte >> 4, byte & 15]).map(u32::from).collect::<Vec<_>>();
    if !text.starts_with('"') || !text.chars().filter_map(|digit| digit.to_digit(16)).eq(nibbles(old)) {
        return None;
    }
    let mut digits = nibbles(new).into_iter().filter_map(|nibble| char::from_digit(nibble, 16));
    Some(
        text.chars()
            .filter_map(|old| if old.is_ascii_hexdigit() { digits.next() } else { Some(old) })
            .collect(),
    )
}
