//! Edits the members of a JSON object, and keeps the bytes of all that is not edited.

use serde_json::value::RawValue;
use std::collections::BTreeMap;
use std::ops::Range;

pub(super) struct Object<'t> {
    text: &'t str,
    /// The offset in `text` just after the opening brace.
    start: usize,
    /// Each key with the place of its value in `text`, in the order of the text.
    members: Vec<(String, Range<usize>)>,
}

/// What becomes of a member.
pub(super) enum Edit {
    Keep,
    /// Its value becomes this JSON.
    Replace(String),
    Remove,
}

/// The text of each element of an array.
pub(super) fn elements(array: &str) -> serde_json::Result<Vec<&str>> {
    Ok(serde_json::from_str::<Vec<&RawValue>>(array)?.into_iter().map(RawValue::get).collect())
}

impl<'t> Object<'t> {
    pub fn parse(text: &'t str) -> serde_json::Result<Self> {
        Self::parse_from(text, 0)
    }

    /// As `parse`, after what may come first in a source map's file.
    pub fn parse_file(text: &'t str) -> serde_json::Result<Self> {
        let mut object = text.trim_start_matches('\u{feff}');
        // Servers may put this line first, so that the map cannot be run as a script.
        if object.starts_with(")]}'") {
            object = object.split_once('\n').map_or("", |(_, rest)| rest);
        }
        Self::parse_from(text, text.len() - object.len())
    }

    fn parse_from(text: &'t str, offset: usize) -> serde_json::Result<Self> {
        let values: BTreeMap<String, &RawValue> = serde_json::from_str(&text[offset..])?;
        let place = |(key, value): (String, &RawValue)| {
            let start = value.get().as_ptr().addr() - text.as_ptr().addr();
            (key, start..start + value.get().len())
        };
        let mut members: Vec<_> = values.into_iter().map(place).collect();
        members.sort_by_key(|(_, value)| value.start);
        Ok(Self { text, start: text.len() - text[offset..].trim_start().len() + 1, members })
    }

    /// The text of a member's value.
    pub fn get(&self, key: &str) -> Option<&'t str> {
        self.members.iter().find(|(name, _)| name == key).map(|(_, value)| &self.text[value.clone()])
    }

    /// The object's text after `edit`, which is given each key and the text of its value.
    pub fn render(&self, mut edit: impl FnMut(&str, &str) -> Edit) -> String {
        let mut output = self.text[..self.start].to_owned();
        let mut end = self.start;
        for (key, place) in &self.members {
            // The comma, the key and the colon.
            let mut lead = &self.text[std::mem::replace(&mut end, place.end)..place.start];
            if output.len() == self.start {
                lead = lead.trim_start().strip_prefix(',').unwrap_or(lead);
            }
            let value = &self.text[place.clone()];
            match edit(key, value) {
                Edit::Keep => output.extend([lead, value]),
                Edit::Replace(value) => output.extend([lead, &value]),
                Edit::Remove => {}
            }
        }
        output + &self.text[end..]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn removing_any_member_leaves_valid_json() {
        let object = Object::parse(r#" {"b": 1 ,"a":[2], "c":"}" } "#).unwrap();
        let without =
            |gone: &str| object.render(|key, _| if gone.contains(key) { Edit::Remove } else { Edit::Keep });
        assert_eq!(without("b"), r#" {"a":[2], "c":"}" } "#);
        assert_eq!(without("a"), r#" {"b": 1, "c":"}" } "#);
        assert_eq!(without("c"), r#" {"b": 1 ,"a":[2] } "#);
        assert_eq!(without("abc"), " { } ");
    }
}
