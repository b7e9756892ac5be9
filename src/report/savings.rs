//! The top of a page: the sizes before and after, and bars of what was saved.
//!
//! Bars of the sizes themselves would look alike at a gain of a few percent. These show the differences,
//! and the largest fills the width.

use super::html::escape;
use super::model::{Change, Input};
use super::text::{difference, number, percent_change, shorten_name};

const LISTED_FUNCTIONS: usize = 6;

struct Bar {
    label: String,
    /// Negative for growth.
    saving: f64,
    figure: String,
}

pub fn overview(input: &Input) -> String {
    let sizes = [
        ("File bytes", input.file_bytes),
        ("Gzip bytes", input.compressed.gzip_bytes),
        ("Brotli bytes", input.compressed.brotli_bytes),
        ("Code bytes", input.code.code_bytes),
    ];
    let cards: String = sizes.into_iter().chain([("Locals", input.code.locals)]).map(card).collect();
    let shares = sizes.map(|(label, Change { before, after })| Bar {
        label: label.to_owned(),
        saving: (before as f64 - after as f64) / before.max(1) as f64,
        figure: percent_change(before, after),
    });
    let functions =
        input.top(LISTED_FUNCTIONS, |code| code.code_bytes.saving()).into_iter().map(|function| {
            let bytes = function.code.code_bytes;
            Bar {
                label: shorten_name(&input.name_of(function), 90).into_owned(),
                saving: bytes.saving() as f64,
                figure: difference(bytes.before, bytes.after),
            }
        });
    format!(
        "<div class=\"cards\">{cards}</div>\n<div class=\"pair\">{}{}</div>\n",
        bar_chart("Change in size", "The longest bar is the largest change.", &shares),
        bar_chart("Functions that gained most", "In bytes of code.", &Vec::from_iter(functions))
    )
}

fn card((label, Change { before, after }): (&str, Change)) -> String {
    let (change, before, after) = (percent_change(before, after), number(before), number(after));
    format!("<div><span>{label}</span><strong>{change}</strong><span>{before} → {after}</span></div>")
}

fn bar_chart(title: &str, caption: &str, bars: &[Bar]) -> String {
    let longest = bars.iter().map(|bar| bar.saving.abs()).fold(0.0, f64::max);
    if longest == 0.0 {
        return String::new();
    }
    let row = |Bar { label, saving, figure }: &Bar| {
        let (label, percent) = (escape(label), 100.0 * saving.abs() / longest);
        let class = if *saving < 0.0 { " class=\"grown\"" } else { "" };
        format!(
            r#"<tr><th scope="row" title="{label}">{label}<td><svg aria-hidden="true" height="16"><rect{class} width="{percent:.1}%" height="16"/></svg><td>{figure}"#
        )
    };
    let rows: String = bars.iter().map(row).collect();
    format!("<div><h2>{title}</h2><table class=\"bars\"><caption>{caption}</caption>{rows}</table></div>\n")
}
