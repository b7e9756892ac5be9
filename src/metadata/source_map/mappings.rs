//! The `mappings` of a source map: segments of base-64 numbers, each a difference from the one before.
//!
//! This works on the bare numbers, not on a model of sources and names, so that a map comes back as it
//! was even where its indices point nowhere, as those of shipped maps do.

const DIGITS: &[u8; 64] = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
const CONTINUES: u8 = 32;
pub(super) const SEVERAL_LINES: &str = "it has several lines, so it is not the map of a WebAssembly module";

/// From `offset` in the module on, code has this position.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Segment {
    pub offset: usize,
    pub position: Position,
}

/// Nothing; or a source, line and column; or those and a name.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Position {
    fields: [i64; 4],
    len: u8,
}

/// Reads the segments, sorted by offset.
pub(super) fn decode(mappings: &str) -> Result<Vec<Segment>, &'static str> {
    let line = mappings.trim_end_matches(';');
    if line.contains(';') {
        return Err(SEVERAL_LINES);
    }
    let mut state = [0i64; 5];
    let mut segments = Vec::new();
    for text in line.split(',').filter(|text| !text.is_empty()) {
        let mut digits = text.bytes();
        let mut len = 0;
        while digits.len() > 0 {
            let field = state.get_mut(len).ok_or("a segment has more than five fields")?;
            *field = field.checked_add(decode_number(&mut digits)?).ok_or("a number is too large")?;
            len += 1;
        }
        if !matches!(len, 1 | 4 | 5) {
            return Err("a segment has two or three fields");
        }
        let mut position = Position { fields: [0; 4], len: len as u8 - 1 };
        position.fields[..len - 1].copy_from_slice(&state[1..len]);
        segments
            .push(Segment { offset: state[0].try_into().map_err(|_| "an offset is negative")?, position });
    }
    segments.sort_by_key(|segment| segment.offset);
    Ok(segments)
}

pub(super) fn decode_number(digits: &mut impl Iterator<Item = u8>) -> Result<i64, &'static str> {
    let bits = decode_unsigned(digits)? as i64;
    Ok(if bits & 1 == 0 { bits >> 1 } else { -(bits >> 1) })
}

pub(super) fn decode_unsigned(digits: &mut impl Iterator<Item = u8>) -> Result<u64, &'static str> {
    let mut value = 0;
    // Seven digits hold the 32 bits and the sign that the format allows.
    for shift in (0..35).step_by(5) {
        let digit = match digits.next().ok_or("a number is cut short")? {
            letter @ b'A'..=b'Z' => letter - b'A',
            letter @ b'a'..=b'z' => letter - b'a' + 26,
            numeral @ b'0'..=b'9' => numeral - b'0' + 52,
            b'+' => 62,
            b'/' => 63,
            _ => return Err("its mappings are not base 64"),
        };
        value |= u64::from(digit & !CONTINUES) << shift;
        if digit & CONTINUES == 0 {
            return Ok(value);
        }
    }
    Err("a number is too large")
}

pub(super) fn encode(segments: impl IntoIterator<Item = Segment>) -> String {
    let mut state = [0i64; 5];
    let mut mappings = String::new();
    for Segment { offset, position } in segments {
        if !mappings.is_empty() {
            mappings.push(',');
        }
        let values =
            std::iter::once(offset as i64).chain(position.fields.into_iter().take(position.len.into()));
        for (previous, value) in state.iter_mut().zip(values) {
            encode_number(value - std::mem::replace(previous, value), &mut mappings);
        }
    }
    mappings
}

pub(super) fn encode_number(number: i64, mappings: &mut String) {
    encode_unsigned(number.unsigned_abs() << 1 | u64::from(number < 0), mappings);
}

pub(super) fn encode_unsigned(mut rest: u64, mappings: &mut String) {
    while rest >= CONTINUES.into() {
        mappings.push(DIGITS[usize::from(rest as u8 % CONTINUES + CONTINUES)].into());
        rest >>= 5;
    }
    mappings.push(DIGITS[rest as usize].into());
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_differences_and_writes_them_back() {
        let text = "gBAAA,E,CCDggBC";
        let segments = decode(text).unwrap();
        assert_eq!(segments.iter().map(|segment| segment.offset).collect::<Vec<_>>(), [16, 18, 19]);
        assert_eq!(segments[1].position, Position::default());
        assert_eq!(segments[2].position, Position { fields: [1, -1, 512, 1], len: 4 });
        assert_eq!(encode(segments), text);
    }

    #[test]
    fn refuses_what_is_not_one_line_of_whole_segments() {
        for text in ["AAAA;AAAA", "AA", "AAAAAA", "g", "A!AA", "D", "ggggggggA"] {
            assert!(decode(text).is_err(), "{text}");
        }
    }
}
