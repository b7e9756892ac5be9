//! Source maps: each instruction keeps its position, and the rest of the file keeps its bytes.

mod mappings;

use super::code_map::{CodeMap, CodeOffset};
use super::needs::Needs;
use crate::common::{Error, ErrorKind};
use mappings::{Position, Segment};
use serde_json::value::RawValue;
use std::collections::BTreeMap;
use std::ops::Range;

/// The keys under which tools repeat the module's build id.
const ID_KEYS: [&str; 2] = ["debugId", "debug_id"];

pub(crate) struct SourceMap<'a> {
    text: &'a str,
    /// Where the value of `mappings` is in `text`.
    mappings: Range<usize>,
    /// Where the values of the `ID_KEYS` are.
    ids: Vec<Range<usize>>,
    segments: Vec<Segment>,
}

/// A section of the input, and the file offset at which it starts in the output.
pub(crate) struct CopiedSection {
    pub old: Range<usize>,
    pub new: usize,
}

impl<'a> SourceMap<'a> {
    pub fn read(json: &'a [u8], needs: &mut Needs) -> Result<Self, Error> {
        needs.ask_all_offsets();
        Self::parse(json).map_err(|reason| {
            Error::new(ErrorKind::SourceMap, format!("the source map cannot be read: {reason}"))
        })
    }

    fn parse(json: &'a [u8]) -> Result<Self, Box<dyn std::error::Error>> {
        let text = str::from_utf8(json)?;
        let mut object = text.trim_start_matches('\u{feff}');
        // Servers may put this line first, so that the map cannot be run as a script.
        if object.starts_with(")]}'") {
            object = object.split_once('\n').map_or("", |(_, rest)| rest);
        }
        let keys: BTreeMap<String, &RawValue> = serde_json::from_str(object)?;
        let place = |value: &RawValue| {
            let start = value.get().as_ptr().addr() - text.as_ptr().addr();
            start..start + value.get().len()
        };
        let mappings = keys.get("mappings").ok_or("it has no `mappings`")?;
        Ok(Self {
            text,
            mappings: place(mappings),
            ids: ID_KEYS.iter().filter_map(|&key| Some(place(keys.get(key)?))).collect(),
            segments: mappings::decode(&serde_json::from_str::<String>(mappings.get())?)?,
        })
    }

    /// `code_section` places the code section's contents, and `build_ids` are the old and the new one.
    pub fn rewrite(
        &self,
        code: &CodeMap<'_>,
        code_section: CopiedSection,
        others: &[CopiedSection],
        build_ids: Option<(&[u8], &[u8])>,
    ) -> Vec<u8> {
        let mut segments = self.in_code(code, &code_section);
        // Constant expressions can have positions too.
        for section in others {
            segments.push(Segment { offset: section.new, position: self.position_at(section.old.start) });
            let moved = |segment: &Segment| Segment {
                offset: segment.offset - section.old.start + section.new,
                ..*segment
            };
            segments
                .extend(self.segments[self.within(section.old.start + 1..section.old.end)].iter().map(moved));
        }
        segments.sort_by_key(|segment| segment.offset);
        let mut current = Position::default();
        segments.retain(|segment| std::mem::replace(&mut current, segment.position) != segment.position);

        let mut splices = vec![(&self.mappings, format!("\"{}\"", mappings::encode(&segments)))];
        if let Some((old, new)) = build_ids {
            splices.extend(
                self.ids.iter().filter_map(|id| Some((id, replace_id(&self.text[id.clone()], old, new)?))),
            );
        }
        splices.sort_by_key(|(range, _)| std::cmp::Reverse(range.start));
        let mut text = self.text.to_owned();
        for (range, value) in splices {
            text.replace_range(range.clone(), &value);
        }
        text.into_bytes()
    }

    /// The indices of the segments that start in `range`.
    fn within(&self, range: Range<usize>) -> Range<usize> {
        let before = |offset| self.segments.partition_point(|segment| segment.offset < offset);
        before(range.start)..before(range.end)
    }

    fn position_at(&self, offset: usize) -> Position {
        self.segments[self.within(0..offset + 1)]
            .last()
            .map_or(Position::default(), |segment| segment.position)
    }

    fn in_code(&self, code: &CodeMap<'_>, section: &CopiedSection) -> Vec<Segment> {
        let old = &self.segments[self.within(section.old.clone())];
        let starts: Vec<_> =
            old.iter().map(|segment| CodeOffset((segment.offset - section.old.start) as u32)).collect();
        let mut fragments = Vec::new();
        code.fragments(&(CodeOffset(0)..CodeOffset(code.new_size())), &starts, &mut fragments);
        let inherited = self.position_at(section.old.start);
        let segments = fragments.iter().map(|fragment| Segment {
            offset: section.new + fragment.start.0 as usize,
            position: fragment.entry.map_or(inherited, |entry| old[entry].position),
        });
        segments.collect()
    }
}

/// If the hexadecimal digits of `text` spell `old`, spells `new` in their place, between the same dashes.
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
