//! Makes text from a module safe to show.

use std::borrow::Cow;

/// Escapes control characters, line separators and bidirectional marks, as in `\u{1b}`.
///
/// Everything else stays, combining marks and joiners included: many scripts need them.
pub fn printable(text: &str) -> Cow<'_, str> {
    if !text.contains(needs_escape) {
        return text.into();
    }
    let mut escaped = String::new();
    for character in text.chars() {
        if needs_escape(character) {
            escaped.extend(character.escape_default())
        } else {
            escaped.push(character)
        }
    }
    escaped.into()
}

/// Whether a character can control a terminal, break a line or reorder the text around it.
pub(crate) fn needs_escape(character: char) -> bool {
    character.is_control()
        || matches!(character, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn scripts_with_marks_and_joiners_stay_intact() {
        for name in ["नमस्ते", "क्\u{200d}ष", "น้ำ", "e\u{301}", r#"a\b"c'"#] {
            assert_eq!(printable(name), name);
        }
    }

    #[test]
    fn controls_and_bidirectional_marks_are_escaped() {
        assert_eq!(printable("\u{1b}[2J\n\u{9b}\u{202e}"), r"\u{1b}[2J\n\u{9b}\u{202e}");
    }
}
