//! `--stats`: the totals, and the functions that stand out.

use crate::terminal::text::{columns, number, printable, shorten_name};
use crate::terminal::{FAINT, HEADING};
use wasm_regcompact::report::{Change, Code, Function, Input, TOTALS_HEADER, totals};

const LISTED_FUNCTIONS: usize = 10;
const NAME_WIDTH: usize = 70;

fn is_compressed_size(row: &[String; 5]) -> bool {
    ["gzip", "brotli"].iter().any(|format| row[0].starts_with(format))
}

/// The compressed sizes come last, as they take longest to measure.
pub fn render_compressed(input: &Input) -> String {
    let rows = totals(input).into_iter().filter(is_compressed_size).collect();
    format!("\n{HEADING}Compressed{HEADING:#}\n{}", columns(TOTALS_HEADER, rows, &[0]))
}

/// The styled text for one input, up to its compressed sizes.
pub fn render(input: &Input) -> String {
    let mut text = format!("{HEADING}{}{HEADING:#}, {}\n\n", printable(&input.title), input.outcomes());
    text += &columns(
        TOTALS_HEADER,
        totals(input).into_iter().filter(|row| !is_compressed_size(row)).collect(),
        &[0],
    );
    text += &ranking(
        input,
        "Most bytes saved",
        "saved",
        |code| code.code_bytes.saving(),
        |code| (code.code_bytes, code.code_bytes.saving()),
    );
    text += &ranking(
        input,
        "Most locals",
        "bound",
        |code| code.locals.after,
        |code| (code.locals, code.locals_lower_bound),
    );
    if !input.notes.is_empty() {
        text += &format!("\n{HEADING}Custom sections{HEADING:#}\n");
        text.extend(input.notes.iter().map(|note| format!("{FAINT}{}{FAINT:#}\n", printable(&note.message))));
    }
    text
}

/// The first functions by `key`, each with a change and one more value.
fn ranking(
    input: &Input,
    title: &str,
    column_name: &str,
    key: fn(&Code) -> u64,
    cells: fn(&Code) -> (Change, u64),
) -> String {
    let functions = input.top(LISTED_FUNCTIONS, key);
    if functions.is_empty() {
        return String::new();
    }
    let row = |function: &Function| {
        let (change, value) = cells(&function.code);
        let name = printable(function.demangled_name.as_deref().unwrap_or_default());
        let name = shorten_name(&name, NAME_WIDTH).into_owned();
        [number(change.before), number(change.after), number(value), input.index_of(function), name]
    };
    let header = ["before", "after", column_name, "index", "function"];
    format!(
        "\n{HEADING}{title}{HEADING:#}\n{}",
        columns(header, functions.into_iter().map(row).collect(), &[4])
    )
}
