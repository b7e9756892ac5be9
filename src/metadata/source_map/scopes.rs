//! The `scopes` key of the scopes proposal: a list of items, each a tag and then base-64 numbers.
//!
//! ```text
//! B… C… D…               an original scope and its variables: no generated position
//! E flags column …       a generated range starts
//! F column               it ends
//! I…                     the original position of an inlined call
//! ```
//!
//! Each column counts from the one before. The other tags bind variables to expressions, which may name
//! locals, so a list that has one is not translated.

use super::mappings::{decode_unsigned, encode_unsigned};

/// In the flags of a range's start: a line number comes before the column.
const HAS_LINE: u64 = 1;

/// The new JSON value, unless the list is unknown in form or `new_column` fails on one of its columns.
pub(super) fn translate(value: &str, new_column: impl Fn(usize) -> Option<usize>) -> Option<String> {
    let (mut old, mut new, mut depth) = (0usize, 0, 0usize);
    let mut items = Vec::new();
    for item in serde_json::from_str::<String>(value).ok()?.split(',') {
        let mut digits = item.bytes();
        let tag = digits.next();
        match tag {
            None | Some(b'A'..=b'D' | b'I') => {
                items.push(item.to_owned());
                continue;
            }
            Some(b'E') if decode_unsigned(&mut digits).ok()? & HAS_LINE == 0 => depth += 1,
            Some(b'F') => depth = depth.checked_sub(1)?,
            _ => return None,
        }
        let mut translated = item[..item.len() - digits.len()].to_owned();
        old = old.checked_add(decode_unsigned(&mut digits).ok()?.try_into().ok()?)?;
        // An end with two numbers has a line.
        if tag == Some(b'F') && digits.len() > 0 {
            return None;
        }
        let previous = std::mem::replace(&mut new, new_column(old)?);
        encode_unsigned(new.checked_sub(previous)? as u64, &mut translated);
        items.push(translated + &item[item.len() - digits.len()..]);
    }
    serde_json::to_string(&items.join(",")).ok().filter(|_| depth == 0)
}
