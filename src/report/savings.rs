//! The top of a page: the sizes before and after, and bars of what each function saved.
//!
//! The code leads, since the other sizes also change with the debug data.

use super::markup::{chart_id, escape};
use super::model::{Change, Function, Input};
use super::text::{difference, number, percent_change, shorten_name};

pub fn overview(position: usize, input: &Input, gained_most: &[&Function]) -> String {
    let Input { compressed, code, file_bytes, .. } = input;
    let brotli = format!("Download, at -q {}", compressed.brotli_quality);
    let cards = [
        ("Code", "Function bodies", code.code_bytes),
        ("Brotli", &brotli, compressed.brotli_bytes),
        ("Gzip", "Download, at -9", compressed.gzip_bytes),
        ("File", "Whole, uncompressed", *file_bytes),
        ("Locals", "Without parameters", code.locals),
    ];
    let (cards, bars) = (cards.map(card).concat(), bars(position, input, gained_most));
    format!("<div class=\"cards\">{cards}</div>\n{}{bars}", outside_the_code(input))
}

fn card((label, measure, Change { before, after }): (&str, &str, Change)) -> String {
    let (change, before, after) = (percent_change(before, after), number(before), number(after));
    format!(
        "<div><b>{label}</b><span>{measure}</span><strong>{change}</strong><span>{before} → {after}</span></div>"
    )
}

/// A warning, where the sizes of the whole file say little about the code.
fn outside_the_code(input: &Input) -> String {
    let (file, code) = (input.file_bytes, input.code.code_bytes);
    let (before, after) = (file.before - code.before, file.after - code.after);
    if before.abs_diff(after) <= code.saving() / 2 {
        return String::new();
    }
    format!(
        "<p class=\"outside\">Much of the change in the file and its download lies outside the code. Debug data and \
         the other sections went from {} to {} bytes.</p>\n",
        number(before),
        number(after)
    )
}

/// The largest saving fills the width.
fn bars(position: usize, input: &Input, functions: &[&Function]) -> String {
    let Some(longest) = functions.first().map(|function| function.code.code_bytes.saving()) else {
        return String::new();
    };
    let row = |function: &&Function| {
        let (bytes, label) = (function.code.code_bytes, escape(&shorten_name(&input.name_of(function), 90)));
        format!(
            r##"<tr><th scope="row"><a href="#{}">{label}</a><td><svg aria-hidden="true" height="16"><rect width="{:.1}%" height="16"/></svg><td>{}"##,
            chart_id(position, function),
            100.0 * bytes.saving() as f64 / longest as f64,
            difference(bytes.before, bytes.after)
        )
    };
    let rows: String = functions.iter().map(row).collect();
    format!(
        "<h2>Functions that gained most</h2><table class=\"bars\"><caption>In bytes of code. A name leads to its chart.</caption>{rows}</table>\n"
    )
}
