//! Turns names and numbers into text for people.

use crate::module::Report;
use std::borrow::Cow;
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

/// Cuts the end off text that is wider than `width` columns, and marks the cut.
pub fn shorten(text: &str, width: usize) -> Cow<'_, str> {
    cut(text, width, 0)
}

/// Cuts the middle out instead: long names often differ only in their last part.
pub fn shorten_name(name: &str, width: usize) -> Cow<'_, str> {
    cut(name, width, width / 2)
}

fn cut(text: &str, width: usize, tail_width: usize) -> Cow<'_, str> {
    if text.width() <= width {
        return text.into();
    }
    let bytes_within = |characters: &mut dyn Iterator<Item = char>, columns: usize| -> usize {
        let mut used = 0;
        let fits = |character: &char| {
            // At least one each, or marks without width could make the head and the tail overlap.
            used += character.width().unwrap_or(0).max(1);
            used <= columns
        };
        characters.take_while(fits).map(char::len_utf8).sum()
    };
    let head = bytes_within(&mut text.chars(), (width - tail_width).saturating_sub(1));
    let tail = bytes_within(&mut text.chars().rev(), tail_width);
    format!("{}…{}", &text[..head], &text[text.len() - tail..]).into()
}

/// The source-level name of a Rust or C++ symbol. Any other name is returned as it is.
pub fn demangle(name: &str) -> Cow<'_, str> {
    // Rust first: its older symbols are valid C++ ones too.
    if let Ok(rust) = rustc_demangle::try_demangle(name) {
        return format!("{rust:#}").into();
    }
    // Without the prefix, a C function called `f` would be read as the type `float`.
    let symbol = name.starts_with("_Z").then(|| cpp_demangle::Symbol::new(name).ok()).flatten();
    let mut demangled = Bounded(String::new());
    match symbol.map(|symbol| symbol.structured_demangle(&mut demangled, &Default::default())) {
        Some(Ok(())) => demangled.0.into(),
        _ => name.into(),
    }
}

/// `function 12 (parse)`, after `core module 1, ` in a component. Not yet [`printable`](crate::printable).
pub fn function_label(module: Option<usize>, index: u32, name: Option<&str>) -> String {
    let module = module.map(|module| format!("core module {module}, ")).unwrap_or_default();
    let name = name.map(|name| format!(" ({})", demangle(name))).unwrap_or_default();
    format!("{module}function {index}{name}")
}

/// A line for each of the first `named` functions that were skipped, and one that counts any others.
/// Not yet [`printable`](crate::printable).
pub fn skipped_functions(report: &Report, named: usize) -> (Vec<String>, Option<String>) {
    let mut skipped = report.functions_with_modules().filter(|(_, function)| function.outcome.is_skipped());
    let lines = skipped.by_ref().take(named).map(|(module, function)| {
        let label = function_label(module, function.index, function.name.as_deref());
        format!("{label} keeps its original code: {}", function.outcome)
    });
    let (lines, others) = (lines.collect(), skipped.count() as u64);
    (lines, (others > 0).then(|| format!("and so for {}", count(others, "more function"))))
}

/// A string with a size limit, because a short C++ symbol can demangle to an exponentially long name.
struct Bounded(String);

impl std::fmt::Write for Bounded {
    fn write_str(&mut self, text: &str) -> std::fmt::Result {
        self.0.push_str(text);
        if self.0.len() > 1 << 16 { Err(std::fmt::Error) } else { Ok(()) }
    }
}

/// `1,234`
pub fn number(value: u64) -> String {
    let mut digits = value.to_string();
    for position in (1..digits.len()).rev().skip(2).step_by(3) {
        digits.insert(position, ',');
    }
    digits
}

/// `1 function`, `1,234 functions`
pub fn count(value: u64, noun: &str) -> String {
    format!("{} {noun}{}", number(value), if value == 1 { "" } else { "s" })
}

/// `-1,234`, `+5`, `0`
pub fn difference(before: u64, after: u64) -> String {
    format!("{}{}", sign(before, after), number(before.abs_diff(after)))
}

/// `-12.3%`, with more digits where the change is small: `-1.23%`, `-0.001%`.
pub fn percent_change(before: u64, after: u64) -> String {
    if before == after || before == 0 {
        return if before == after { "0%" } else { "" }.to_owned();
    }
    let percent = 100.0 * before.abs_diff(after) as f64 / before as f64;
    let digits = if percent < 10.0 { (-percent.log10()).ceil().max(2.0) as usize } else { 1 };
    format!("{}{percent:.digits$}%", sign(before, after))
}

fn sign(before: u64, after: u64) -> &'static str {
    match after.cmp(&before) {
        std::cmp::Ordering::Less => "-",
        std::cmp::Ordering::Equal => "",
        std::cmp::Ordering::Greater => "+",
    }
}
