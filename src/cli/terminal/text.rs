//! Text for the terminal: the library's formatting of names and numbers, and columns.

use super::FAINT;
use unicode_width::UnicodeWidthStr;
pub use wasm_regcompact::printable;
pub use wasm_regcompact::report::text::*;

/// Lays out printable cells under a faint header. Columns align right, except those listed in `left`.
pub fn columns<const N: usize>(header: [&str; N], mut rows: Vec<[String; N]>, left: &[usize]) -> String {
    rows.insert(0, header.map(str::to_owned));
    let widths: [usize; N] =
        std::array::from_fn(|column| rows.iter().map(|row| row[column].width()).max().unwrap_or(0));
    let line = |(position, row): (usize, &[String; N])| {
        let cells: [_; N] = std::array::from_fn(|column| {
            let (cell, gap) = (&row[column], " ".repeat(widths[column] - row[column].width()));
            if left.contains(&column) { format!("{cell}{gap}") } else { format!("{gap}{cell}") }
        });
        let style = if position == 0 { FAINT } else { anstyle::Style::new() };
        format!("{style}{}{style:#}\n", cells.join("  ").trim_end())
    };
    rows.iter().enumerate().map(line).collect()
}
