//! One HTML page that needs no other file.
//!
//! Totals and charts are markup, in which all text passes through [`escape`]. The list of functions can
//! be very long, so it travels as JSON and `page.js` shows a part at a time, as text nodes.

use super::markup::{chart_id, escape};
use super::model::{Document, Function, Input};
use super::text::{count, number, shorten_name};
use super::totals::{self, TOTALS_HEADER};
use super::{chart, savings};
use crate::common::{Error, Options, printable};
use serde_json::json;

/// Charts are drawn for this many of the functions that gained most, of the largest, and of those left with most locals.
const CHARTED_BY_SAVING: usize = 10;
const CHARTED_BY_BYTES: usize = 10;
const CHARTED_BY_LOCALS: usize = 5;

/// The list's columns, in the order of the cells in [`function_list`].
const COLUMNS: [&str; 9] = [
    "Index",
    "Function",
    "Bytes before",
    "Bytes after",
    "Saved",
    "Saved %",
    "Locals before",
    "Locals after",
    "Lower bound",
];

/// A whole page that needs no other file, around the joined [`html_section`]s of its inputs.
pub fn html_page(document: &Document, sections: &str) -> String {
    let title = match document.inputs.as_slice() {
        [only] => escape(&only.title),
        all => count(all.len() as u64, "input"),
    };
    let failures: String = document
        .failures
        .iter()
        .map(|failure| format!("<p class=\"failure\">{}</p>\n", escape(&failure.error)))
        .collect();
    format!(
        r#"<!DOCTYPE html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src data:; style-src 'unsafe-inline'; script-src 'unsafe-inline'">
<title>{title} · wasm-regcompact</title>
<link rel="icon" href="data:,">
<style>
{style}</style>
<header>wasm-regcompact {version}</header>
<main>
{failures}{sections}</main>
<script>
{script}</script>
</html>
"#,
        style = include_str!("page.css"),
        script = include_str!("page.js"),
        version = document.tool_version,
    )
}

/// The part of a page about one input. `position` is its index in [`Document::inputs`]. The charts are
/// drawn from `wasm` and `options`, which must be those that were given to [`compact`](crate::compact).
///
/// # Errors
///
/// As for [`Inspector::new`](crate::Inspector::new).
pub fn html_section(position: usize, input: &Input, wasm: &[u8], options: &Options) -> Result<String, Error> {
    let gained_most = input.top(CHARTED_BY_SAVING, |code| code.code_bytes.saving());
    let largest = input.top(CHARTED_BY_BYTES, |code| code.code_bytes.before * code.accesses.before.min(1));
    let mut charted = gained_most.clone();
    for function in largest.into_iter().chain(input.top(CHARTED_BY_LOCALS, |code| code.locals.after)) {
        if !charted.iter().any(|&other| std::ptr::eq(other, function)) {
            charted.push(function);
        }
    }
    let link = |function: &Function| {
        charted.iter().any(|&other| std::ptr::eq(other, function)).then(|| chart_id(position, function))
    };

    let mut inspector = input.inspector(wasm, options)?;
    let mut charts = String::new();
    for function in &charted {
        let pair = chart::before_and_after(&inspector.inspect(function.module, function.index)?);
        let open = if charts.is_empty() { " open" } else { "" };
        charts += &format!(
            "<details id=\"{}\"{open}><summary>{}</summary><div class=\"pair\">{pair}</div></details>\n",
            chart_id(position, function),
            chart_title(input, function)
        );
    }
    Ok(format!(
        "<section>\n<h1>{}</h1>\n<p class=\"faint\">{}</p>\n{}{}{}{}</section>\n",
        escape(&input.title),
        input.outcomes(),
        savings::overview(position, input, &gained_most),
        totals(input),
        live_ranges(&charts),
        function_list(input, link)
    ))
}

fn totals(input: &Input) -> String {
    let row = |[label, cells @ ..]: [String; 5]| {
        let class = if label.starts_with(' ') { " class=\"part\"" } else { "" };
        format!("<tr{class}><th scope=\"row\">{}<td>{}\n", label.trim(), cells.join("<td>"))
    };
    let notes: String = input.notes.iter().map(|note| format!("<li>{}", escape(&note.message))).collect();
    let notes = if notes.is_empty() { notes } else { format!("<p><b>Custom sections</b><ul>{notes}</ul>") };
    format!(
        r#"<h2>Totals</h2>
<div class="pair"><div class="scroll"><table class="totals"><thead><tr><th>{header}<tbody>
{rows}</table></div>
<div class="faint"><p><b>LEB padding</b> is room that a linker left inside numbers. Any tool that writes the code again removes it.
<p><b>Locals</b> are the declared ones, without parameters. The <b>lower bound</b> counts the values that are live at once: no renaming of the new code needs fewer.
<p>The first 128 indices of a function take <b>one byte</b> each.
{notes}</div></div>
"#,
        header = TOTALS_HEADER.join("<th>"),
        rows = totals::totals(input).into_iter().map(row).collect::<String>(),
    )
}

fn chart_title(input: &Input, function: &Function) -> String {
    let (bytes, locals) = (function.code.code_bytes, function.code.locals);
    format!(
        "<code>{}</code> <span class=\"faint\">{} → {} bytes, {} → {} locals</span>",
        escape(&shorten_name(&input.name_of(function), 90)),
        number(bytes.before),
        number(bytes.after),
        number(locals.before),
        number(locals.after)
    )
}

fn live_ranges(charts: &str) -> String {
    if charts.is_empty() {
        return String::new();
    }
    let legend = chart::TYPES.map(|class| format!("<span class=\"key {class}\">{class}</span>")).concat();
    format!(
        r#"<h2>Live ranges</h2>
<p class="faint">The functions that gained most, the largest, and those left with most locals. Each row is a local, and the code runs from left to right.
A bar shows where the local holds a value that may still be read. For the details of a row, press it or move the slider.</p>
<p>{legend}<span class="key freed">saved</span></p>
{charts}"#
    )
}

fn function_list(input: &Input, link: impl Fn(&Function) -> Option<String>) -> String {
    let row = |function: &Function| {
        let (bytes, locals) = (function.code.code_bytes, function.code.locals);
        let cells = json!([
            input.index_of(function),
            printable(&input.name_of(function)),
            bytes.before,
            bytes.after,
            bytes.saving(),
            (bytes.saving() * 100 + bytes.before / 2) / bytes.before.max(1),
            locals.before,
            locals.after,
            function.code.locals_lower_bound,
        ]);
        json!([cells, link(function), function.reason]).to_string()
    };
    // Without a `<`, nothing can end the script element.
    let rows = input.functions.iter().map(row).collect::<Vec<_>>().join(",\n").replace('<', "\\u003c");
    let header = COLUMNS.map(|name| format!("<th scope=\"col\"><button>{name}</button>")).concat();
    format!(
        r#"<function-list class="functions"><h2>Functions</h2>
<noscript><p>This list needs JavaScript. <code>--json</code> has the same figures.</p></noscript>
<input type="search" placeholder="Filter by name or index" aria-label="Filter by name or index">
<div class="scroll"><table><thead><tr>{header}<tbody></table></div>
<p><span class="faint" role="status"></span> <button class="more">Show more</button></p>
<script type="application/json">[{rows}]</script></function-list>
"#
    )
}
