//! Draws the live ranges of a function's locals: a row per local, and the code from left to right.

use super::markup::escape;
use super::text::{count, number};
use crate::common::Statistics;
use crate::module::{Inspection, Lifetime};
use std::collections::BTreeMap;
use std::ops::Range;

/// The steps across a chart. Ranges are rounded outwards to these, which bounds its size.
const STEPS: u64 = 500;
/// With more locals than this, neighbours share a row.
const MOST_ROWS: usize = 300;
const TALLEST_ROW_PIXELS: usize = 14;
const NAMED_OCCUPANTS: usize = 8;

/// The classes of the style sheet, which colour the bars.
pub const TYPES: [&str; 6] = ["i32", "i64", "f32", "f64", "v128", "reference"];

/// Two charts, before and after, on one scale of bytes. Unless the saving is too large to miss, both have
/// the same frame, and the second colours the part that it no longer fills.
pub fn before_and_after(inspection: &Inspection) -> String {
    let report = &inspection.report;
    let mut occupants = BTreeMap::<u32, Vec<String>>::new();
    for occupant in &inspection.occupants {
        occupants
            .entry(occupant.slot)
            .or_default()
            .push(occupant.name.clone().unwrap_or(occupant.local.to_string()));
    }
    let chart = Chart {
        scale: report.before.bytes.max(1),
        parameters: report.parameters,
        occupants: BTreeMap::new(),
        old_rows: None,
    };
    let before = chart.draw("Before", report.before, &inspection.before);
    let is_close =
        inspection.after.len() * 2 > inspection.before.len() && inspection.before.len() <= MOST_ROWS;
    let old_rows = is_close.then_some(inspection.before.len());
    before + &Chart { occupants, old_rows, ..chart }.draw("After", report.after, &inspection.after)
}

struct Chart {
    /// The bytes that the full width stands for.
    scale: u64,
    parameters: u32,
    /// The old locals in each slot.
    occupants: BTreeMap<u32, Vec<String>>,
    /// The height of the frame to share.
    old_rows: Option<usize>,
}

impl Chart {
    fn draw(&self, title: &str, statistics: Statistics, lifetimes: &[Lifetime]) -> String {
        let caption = format!(
            "<b>{title}</b> {}, {}",
            count(statistics.locals, "local"),
            count(statistics.bytes, "byte")
        );
        let (Some(first), Some(last)) = (lifetimes.first(), lifetimes.last()) else {
            return format!(
                "<figure><figcaption>{caption}</figcaption><p>No local is accessed.</p></figure>"
            );
        };
        let rows = lifetimes.chunks(lifetimes.len().div_ceil(MOST_ROWS));
        let (filled, width) = (rows.len(), self.steps(&(0..statistics.bytes as u32)).end);
        let height = filled.max(self.old_rows.unwrap_or(0));
        let freed = self
            .old_rows
            .map_or(String::new(), |_| format!(r#"<rect class="freed" width="{STEPS}" height="{height}"/>"#));
        let row_pixels = (MOST_ROWS / height).min(TALLEST_ROW_PIXELS);
        let thickness = if row_pixels > 3 { 0.75 } else { 1.0 };
        let bars: String = rows.enumerate().map(|(row, lifetimes)| self.row(row, width, lifetimes)).collect();
        let last = if filled > 1 && filled == height {
            format!("<span>{}</span>", last.local)
        } else {
            String::new()
        };
        format!(
            r#"<figure><figcaption>{caption}</figcaption><div class="plot"><div class="axis"><span>{first}</span>{last}</div>
<svg role="img" aria-label="Live ranges: {title}" viewBox="0 0 {STEPS} {height}" preserveAspectRatio="none" height="{pixels}" stroke-width="{thickness}">{freed}{bars}</svg>
</div><row-picker></row-picker></figure>"#,
            first = first.local,
            pixels = height * row_pixels,
        )
    }

    fn row(&self, row: usize, width: u64, lifetimes: &[Lifetime]) -> String {
        let mut by_type = BTreeMap::<&str, Vec<Range<u64>>>::new();
        for Lifetime { ty, ranges, .. } in lifetimes {
            let class = TYPES.into_iter().find(|class| class == ty).unwrap_or("reference");
            by_type.entry(class).or_default().extend(ranges.iter().map(|range| self.steps(range)));
        }
        let path = |(class, ranges)| {
            let bars: String =
                merge(ranges).iter().map(|bar| format!("M{} {row}.5H{}", bar.start, bar.end)).collect();
            format!(r#"<path class="{class}" d="{bars}"/>"#)
        };
        let paths: String = by_type.into_iter().map(path).collect();
        let title = escape(&self.describe(lifetimes));
        format!(r#"<g><title>{title}</title><rect y="{row}" width="{width}" height="1"/>{paths}</g>"#)
    }

    fn steps(&self, bytes: &Range<u32>) -> Range<u64> {
        let start = u64::from(bytes.start) * STEPS / self.scale;
        start..(u64::from(bytes.end) * STEPS).div_ceil(self.scale).max(start + 1)
    }

    fn describe(&self, lifetimes: &[Lifetime]) -> String {
        let [Lifetime { local, name, ty, accesses, .. }] = lifetimes else {
            return format!("locals {} to {}", lifetimes[0].local, lifetimes[lifetimes.len() - 1].local);
        };
        let kind = if *local < self.parameters { "parameter" } else { "local" };
        let name = name.as_ref().map(|name| format!(" ({name})")).unwrap_or_default();
        let mut text = format!("{kind} {local}{name}: {ty}, accessed {}", count((*accesses).into(), "time"));
        if let Some(occupants) = self.occupants.get(local) {
            let (named, others) = occupants.split_at(occupants.len().min(NAMED_OCCUPANTS));
            text += &format!("; old locals: {}", named.join(", "));
            if !others.is_empty() {
                text += &format!(" and {} more", number(others.len() as u64));
            }
        }
        text
    }
}

/// Joins the ranges that touch.
fn merge(mut ranges: Vec<Range<u64>>) -> Vec<Range<u64>> {
    ranges.sort_by_key(|range| range.start);
    ranges.dedup_by(|next, kept| {
        let touches = next.start <= kept.end;
        if touches {
            kept.end = kept.end.max(next.end);
        }
        touches
    });
    ranges
}
