//! The spelling of a literal: bare if it is a number or an `@symbol`, and otherwise in quotes.

use crate::model::names::is_word_character;

/// The length of the bare literal that `text` starts with, which is 0 if there is none.
pub(super) fn bare_length(text: &str) -> usize {
    let is_number =
        text.strip_prefix(['-', '+']).unwrap_or(text).starts_with(|first: char| first.is_ascii_digit());
    if !is_number && !text.starts_with('@') {
        return 0;
    }
    text.find(|next| !is_word_character(next) && !"@$+-".contains(next)).unwrap_or(text.len())
}

/// Reads the rest of a quoted literal, after its opening quote. Returns its text and the bytes that it takes.
pub(super) fn unquote(rest: &str) -> Result<(String, usize), &'static str> {
    const BAD_ESCAPE: &str = r#"in quotes, a backslash must start `\"`, `\\` or `\u{HEX}`"#;
    let (mut text, mut characters) = (String::new(), rest.chars());
    loop {
        match characters.next().ok_or("this quote is not closed on its line")? {
            '"' => return Ok((text, rest.len() - characters.as_str().len())),
            '\\' => match characters.next() {
                Some(escaped @ ('"' | '\\')) => text.push(escaped),
                Some('u') => {
                    let braced =
                        characters.as_str().strip_prefix('{').and_then(|inner| inner.split_once('}'));
                    let (digits, after) = braced.ok_or(BAD_ESCAPE)?;
                    text.push(
                        u32::from_str_radix(digits, 16).ok().and_then(char::from_u32).ok_or(BAD_ESCAPE)?,
                    );
                    characters = after.chars();
                }
                _ => return Err(BAD_ESCAPE),
            },
            other => text.push(other),
        }
    }
}

pub(super) fn spell(text: &str) -> String {
    if !text.is_empty() && bare_length(text) == text.len() {
        return text.to_owned();
    }
    format!("\"{}\"", escape_controls(&text.replace('\\', r"\\").replace('"', "\\\"")))
}

/// Escapes what a terminal would act on: control characters, line separators and changes of direction.
pub(crate) fn escape_controls(text: &str) -> String {
    let mut escaped = String::new();
    for character in text.chars() {
        if character.is_control() || matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}') {
            escaped.extend(character.escape_unicode());
        } else {
            escaped.push(character);
        }
    }
    escaped
}
