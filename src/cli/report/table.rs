//! `--stats`: the totals, and the functions that stand out.

use super::model::{Change, Code, Function, Input};
use crate::terminal::text::{columns, difference, number, percent_change, printable, shorten_name};
use crate::terminal::{FAINT, HEADING};

const LISTED_FUNCTIONS: usize = 10;
const NAME_WIDTH: usize = 70;

pub const TOTALS_HEADER: [&str; 5] = ["", "before", "after", "change", ""];

/// The rows under [`TOTALS_HEADER`]. A label that starts with a space is a part of the row above.
pub fn totals(input: &Input) -> Vec<[String; 5]> {
    let Input { code, compressed, .. } = input;
    let full = |label: &str, Change { before, after }| {
        [
            label.to_owned(),
            number(before),
            number(after),
            difference(before, after),
            percent_change(before, after),
        ]
    };
    let part_of_saving = |label: &str, saved: u64| {
        let before = code.code_bytes.before;
        let [label, _, _, bytes, percent] = full(label, Change { before, after: before - saved });
        [label, String::new(), String::new(), bytes, percent]
    };
    let plain = |label: &str, before, after| [label.to_owned(), before, after, String::new(), String::new()];
    let share = |part: u64, whole: u64| match whole {
        0 => "-".to_owned(),
        // Rounded down, so that 100% means all.
        _ => format!("{:.1}%", (part * 1000 / whole) as f64 / 10.0),
    };
    let (all, short) = (code.accesses, code.one_byte_accesses);
    let (file, bodies) = (input.file_bytes, code.code_bytes);
    vec![
        full("file bytes", file),
        full("gzip -9", compressed.gzip_bytes),
        full(&format!("brotli -q {}", compressed.brotli_quality), compressed.brotli_bytes),
        full("code bytes", bodies),
        part_of_saving("  from LEB padding", code.padding_bytes),
        part_of_saving("  from compaction", code.code_bytes.saving().saturating_sub(code.padding_bytes)),
        full("other bytes", Change { before: file.before - bodies.before, after: file.after - bodies.after }),
        full("locals", code.locals),
        plain("  lower bound", String::new(), number(code.locals_lower_bound)),
        full("gets, sets and tees", all),
        plain("  with a one-byte index", share(short.before, all.before), share(short.after, all.after)),
    ]
}

/// The styled text for one input.
pub fn render(input: &Input) -> String {
    let mut text = format!("{HEADING}{}{HEADING:#}, {}\n\n", printable(&input.title), input.outcomes());
    text += &columns(TOTALS_HEADER, totals(input), &[0]);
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

/// The first functions by `key`, each with a change and one more figure.
fn ranking(
    input: &Input,
    title: &str,
    figure_name: &str,
    key: fn(&Code) -> u64,
    figures: fn(&Code) -> (Change, u64),
) -> String {
    let functions = input.top(LISTED_FUNCTIONS, key);
    if functions.is_empty() {
        return String::new();
    }
    let row = |function: &Function| {
        let (change, figure) = figures(&function.code);
        let name = printable(function.demangled_name.as_deref().unwrap_or_default());
        let name = shorten_name(&name, NAME_WIDTH).into_owned();
        [number(change.before), number(change.after), number(figure), input.index_of(function), name]
    };
    let header = ["before", "after", figure_name, "index", "function"];
    format!(
        "\n{HEADING}{title}{HEADING:#}\n{}",
        columns(header, functions.into_iter().map(row).collect(), &[4])
    )
}
