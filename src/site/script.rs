//! Replaces the modules in a script, and keeps the script's source map true.
//!
//! A literal has no line break, so only the columns after it on its own line move.

use super::{EmbeddedModule, splice};
use crate::common::{Error, ErrorKind, Note, NoteKind, Options};
use crate::metadata::{ColumnEdit, SOURCE_MAP_LINK, data_url, edit_script_map, is_data_url, read_inline_map};
use memchr::memmem;
use std::ops::Range;

/// A script with new modules.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct NewScript {
    /// The script.
    pub text: Vec<u8>,
    /// Its new map, unless it has none or the map is inside its link.
    pub source_map: Option<Vec<u8>>,
    /// What was dropped from the map, or that the link to it was.
    pub notes: Vec<Note>,
}

/// A script's last `//# sourceMappingURL=` comment.
struct MapComment<'s> {
    /// Without its line break.
    whole: Range<usize>,
    url: &'s str,
    url_range: Range<usize>,
}

/// The URL of a script's source map.
pub fn script_map_url(script: &[u8]) -> Option<&str> {
    map_comment(script).map(|comment| comment.url)
}

/// The comment counts only if no code follows it. Anywhere else, it may be inside a string.
fn map_comment(script: &[u8]) -> Option<MapComment<'_>> {
    const KEY: &str = "sourceMappingURL=";
    let key = memmem::rfind(script, KEY.as_bytes())?;
    let before = script[..key].trim_ascii_end();
    let opening = ["//#", "//@", "/*#", "/*@"].into_iter().find(|mark| before.ends_with(mark.as_bytes()))?;
    let rest = str::from_utf8(&script[key + KEY.len()..]).ok()?;
    let (line, after) = match opening.starts_with("/*") {
        true => rest.split_once("*/")?,
        false => rest.split_at(rest.find(['\r', '\n']).unwrap_or(rest.len())),
    };
    let is_comment = |line: &str| line.is_empty() || line.starts_with("//");
    let (url, start) = (line.trim_end(), key + KEY.len());
    let is_link =
        !url.is_empty() && !url.contains(['"', '\'', '`']) && after.lines().map(str::trim).all(is_comment);
    is_link.then(|| MapComment {
        whole: before.len() - opening.len()..script.len() - after.len(),
        url,
        url_range: start..start + url.len(),
    })
}

/// Puts new bytes in the place of each of `modules`, which are in the script's order.
///
/// The options for a source map are taken for that of the script, and act as they do on a module's. So do
/// `strip_debug` and `replaces_input`.
pub fn replace_modules(
    script: &[u8],
    modules: &[(&EmbeddedModule, &[u8])],
    options: &Options,
) -> Result<NewScript, Error> {
    let changed = modules.iter().filter(|(old, new)| old.wasm != *new);
    let mut edits: Vec<_> = changed.map(|(old, new)| (old.range.clone(), old.literal(new))).collect();
    // A literal in a comment after the link is no code.
    let comment = map_comment(script);
    edits.retain(|(range, _)| comment.as_ref().is_none_or(|comment| range.end <= comment.whole.start));

    let inline = comment.as_ref().map(|comment| comment.url).filter(|url| is_data_url(url));
    let old_map = match &options.source_map {
        _ if options.strip_debug => None,
        Some(map) => Some(map.clone()),
        None => inline.map(read_inline_map).transpose()?,
    };
    let mut notes = Vec::new();
    let base = options.source_map_base.as_deref();
    let edit_map = |map: Vec<u8>| edit_script_map(&map, &column_edits(script, &edits), base, &mut notes);
    let mut source_map = old_map.map(edit_map).transpose()?;
    if let Some(note) = notes.first().filter(|_| options.replaces_input) {
        return Err(Error::new(ErrorKind::DebugDataLoss, note));
    }

    match (comment, &source_map, &options.source_map_url) {
        (Some(comment), Some(_), Some(url)) => edits.push((comment.url_range, url.clone())),
        (None, Some(_), Some(url)) => {
            edits.push((script.len()..script.len(), format!("\n//# sourceMappingURL={url}\n")));
        }
        (Some(comment), Some(map), None) if inline.is_some() && options.source_map.is_none() => {
            let has_changed = !edits.is_empty() || base.is_some();
            edits.extend(has_changed.then(|| (comment.url_range, data_url(map))));
            source_map = None;
        }
        (Some(comment), None, _) if options.strip_debug => edits.push((comment.whole, String::new())),
        (Some(comment), None, _) if !edits.is_empty() => {
            if options.replaces_input {
                let message = "the script links to a source map that was not given, and would go stale";
                return Err(Error::new(ErrorKind::SourceMapMissing, message));
            }
            let message = "links to a source map that was not given, and is dropped";
            notes.push(Note::new(NoteKind::SourceMapMissing, SOURCE_MAP_LINK, message));
            edits.push((comment.whole, String::new()));
        }
        _ => {}
    }
    Ok(NewScript { text: splice(script, &edits), source_map, notes })
}

/// The edits as a source map counts: by JavaScript's line breaks, and in UTF-16 code units.
fn column_edits(script: &[u8], edits: &[(Range<usize>, String)]) -> Vec<ColumnEdit> {
    let mut counted = if script.starts_with("\u{feff}".as_bytes()) { 3 } else { 0 };
    let (mut line, mut column, mut new_column) = (0, 0, 0);
    let locate = |(range, new): &(Range<usize>, String)| {
        let mut previous = ' ';
        for character in String::from_utf8_lossy(&script[counted..range.start]).chars() {
            match character {
                '\n' if previous == '\r' => {}
                '\n' | '\r' | '\u{2028}' | '\u{2029}' => (line, column, new_column) = (line + 1, 0, 0),
                _ => {
                    (column, new_column) =
                        (column + character.len_utf16(), new_column + character.len_utf16())
                }
            }
            previous = character;
        }
        let (old, new) = (column..column + range.len(), new_column..new_column + new.len());
        (counted, column, new_column) = (range.end, old.end, new.end);
        ColumnEdit { line, old, new }
    };
    edits.iter().map(locate).collect()
}

/// The text of each `<script>` element of a page. A content security policy may hold their hashes.
pub fn inline_scripts(page: &[u8]) -> Vec<&[u8]> {
    let lower = page.to_ascii_lowercase();
    let mut at = 0;
    let next = || {
        let tag = at + memmem::find(&lower[at..], b"<script")?;
        let start = tag + memchr::memchr(b'>', &lower[tag..])? + 1;
        at = start + memmem::find(&lower[start..], b"</script")?;
        Some(&page[start..at])
    };
    std::iter::from_fn(next).collect()
}
