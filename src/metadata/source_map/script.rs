//! The source map of a script in which some text has changed its length.
//!
//! Only the first number of a segment is a column of the script, and it counts from the segment before on
//! the same line. So only those numbers change, and only on the lines that are edited.

use super::json::{Edit, Object};
use super::mappings::{decode_number, encode_number};
use super::{Fault, dropped_key, edit_maps, sources};
use crate::common::{Error, Note};
use std::collections::BTreeSet;
use std::ops::Range;

/// Some columns of one line are replaced. Lines and columns count from zero.
pub(crate) struct ColumnEdit {
    pub line: usize,
    pub old: Range<usize>,
    pub new: Range<usize>,
}

/// A line and a column of the script.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Point {
    pub line: usize,
    pub column: usize,
}

/// The map after `edits`, which are sorted. `base` leads from its new folder to its old one.
pub(crate) fn edit_script_map(
    json: &[u8],
    edits: &[ColumnEdit],
    base: Option<&str>,
    notes: &mut Vec<Note>,
) -> Result<Vec<u8>, Error> {
    let mut dropped = BTreeSet::new();
    let new = edit_maps(json, |map, origin| {
        let mappings = shift_mappings(map, origin, edits)?;
        let rebased = base.and_then(|base| sources::rebase(map, base));
        let text = map.render(|key, value| match (key, &rebased) {
            ("mappings", _) => Edit::Replace(mappings.clone()),
            // These hold columns too.
            ("scopes" | "generatedRanges", _) if !edits.is_empty() && !super::is_empty(value) => {
                dropped.insert(key.to_owned());
                Edit::Remove
            }
            (_, Some((rebased_key, value))) if key == *rebased_key => Edit::Replace(value.clone()),
            _ => Edit::Keep,
        });
        Ok((text, Point { column: shift(on_line(edits, origin.line), origin.column), ..origin }))
    })?;
    notes.extend(dropped.iter().map(|key| dropped_key(key)));
    Ok(new)
}

fn on_line(edits: &[ColumnEdit], line: usize) -> &[ColumnEdit] {
    &edits[edits.partition_point(|edit| edit.line < line)..edits.partition_point(|edit| edit.line <= line)]
}

/// Where a column is after the edits of its line. One inside an edit stays inside it.
fn shift(edits: &[ColumnEdit], column: usize) -> usize {
    let Some(edit) = edits[..edits.partition_point(|edit| edit.old.start < column)].last() else {
        return column;
    };
    match column.checked_sub(edit.old.end) {
        Some(after) => edit.new.end + after,
        None => edit.new.end.min(edit.new.start + (column - edit.old.start)),
    }
}

/// The new JSON of `mappings`, for a map whose lines and columns count from `origin`.
fn shift_mappings(map: &Object<'_>, origin: Point, edits: &[ColumnEdit]) -> Result<String, Fault> {
    let old: String = serde_json::from_str(map.get("mappings").ok_or("it has no `mappings`")?)?;
    let mut lines = Vec::new();
    for (rank, line) in old.split(';').enumerate() {
        let edits = on_line(edits, origin.line.saturating_add(rank));
        let start = if rank == 0 { origin.column } else { 0 };
        lines.push(if edits.is_empty() { line.to_owned() } else { shift_line(line, start, edits)? });
    }
    Ok(serde_json::to_string(&lines.join(";"))?)
}

fn shift_line(line: &str, start: usize, edits: &[ColumnEdit]) -> Result<String, Fault> {
    let (mut new, mut column, mut new_column) = (String::new(), start, shift(edits, start));
    for segment in line.split(',').filter(|segment| !segment.is_empty()) {
        let mut digits = segment.bytes();
        let step = decode_number(&mut digits)?.try_into()?;
        column = column.checked_add_signed(step).ok_or("a column is negative")?;
        let previous = std::mem::replace(&mut new_column, shift(edits, column));
        new.extend((!new.is_empty()).then_some(','));
        encode_number(new_column as i64 - previous as i64, &mut new);
        new += &segment[segment.len() - digits.len()..];
    }
    Ok(new)
}
