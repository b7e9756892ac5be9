//! The table of totals, which the page and the command both show.

use super::model::{Change, Input};
use super::text::{difference, number, percent_change};

/// The header of the rows of [`totals`].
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
