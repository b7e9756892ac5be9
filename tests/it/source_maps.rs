//! Every instruction keeps its source position.

use crate::module::binary::{
    bodies, compact, custom, instructions, notes, options, origins, refusal, sized, wasteful_module,
    with_custom, without_custom,
};
use crate::support::fixture;
use serde_json::{Value, json};
use wasm_regcompact::{ErrorKind, NoteKind};

const LINK: &str = "sourceMappingURL";
const BASE64: &[u8] = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

/// Segments as lists of absolute values, with the offset first.
type Segments = Vec<Vec<i64>>;

fn encode(segments: &Segments) -> String {
    let mut state = [0; 5];
    let mut texts = Vec::new();
    for segment in segments {
        let mut text = String::new();
        for (value, last) in segment.iter().zip(&mut state) {
            let step = value - std::mem::replace(last, *value);
            let bits = step.unsigned_abs() as usize * 2 + usize::from(step < 0);
            // Always four digits: the format allows leading zeros.
            text.extend(
                (0..4).map(|place| {
                    char::from(BASE64[(bits >> (5 * place)) % 32 + 32 * usize::from(place < 3)])
                }),
            );
        }
        texts.push(text);
    }
    texts.join(",")
}

fn decode(map: &[u8]) -> Segments {
    let map: Value = serde_json::from_slice(map).unwrap();
    let mut state = [0; 5];
    let segment = |text: &str| {
        let digits: Vec<_> =
            text.bytes().map(|byte| BASE64.iter().position(|&digit| digit == byte).unwrap() as i64).collect();
        let numbers = digits.split_inclusive(|&digit| digit < 32).zip(&mut state).map(|(digits, value)| {
            let bits = digits.iter().rfold(0, |bits, digit| bits * 32 + digit % 32);
            *value += if bits % 2 == 0 { bits / 2 } else { -(bits / 2) };
            *value
        });
        numbers.collect()
    };
    map["mappings"].as_str().unwrap().split(',').map(segment).collect()
}

fn position(segments: &Segments, offset: usize) -> &[i64] {
    segments.iter().rfind(|segment| segment[0] <= offset as i64).map_or(&[], |segment| &segment[1..])
}

#[test]
fn every_instruction_keeps_its_position() {
    for name in ["debug/ledger-O0-dwarf4.wasm", "debug/ledger-O2-dwarf4.wasm"] {
        let input = without_custom(&std::fs::read(fixture(name)).unwrap(), ".debug_");
        // A segment for every third instruction, in each of the three forms, and two outside the code.
        let starts = bodies(&input)
            .iter()
            .flat_map(instructions)
            .map(|(_, offset)| offset)
            .step_by(3)
            .collect::<Vec<_>>();
        let segment = |(rank, offset): (usize, usize)| {
            [offset, rank % 7, rank, offset % 80, rank % 3].map(|field| field as i64)
                [..[4, 5, 4, 1][rank % 4]]
                .to_vec()
        };
        let old: Segments = [12, 14].into_iter().chain(starts).enumerate().map(segment).collect();
        let map =
            json!({"version": 3, "sources": ["ledger.c"], "mappings": encode(&old)}).to_string().into_bytes();

        let compacted = compact(&input, |options| options.source_map = Some(map));
        let new = decode(&compacted.source_map.unwrap());
        assert!(new.is_sorted_by(|a, b| a[0] < b[0]));
        let pairs = origins(&input, &compacted.wasm, &options(|_| {}));
        for (new_offset, old_offset) in pairs.into_iter().chain([(12, 12), (13, 13), (14, 14)]) {
            assert_eq!(position(&new, new_offset), position(&old, old_offset), "{name} at {new_offset:#x}");
        }
    }
}

#[test]
fn the_rest_of_the_map_keeps_its_bytes_and_its_debug_id_follows_the_build_id() {
    let map = |id: &str| {
        format!(
            "\u{feff}{{ \"x\": [1.50, {{\"mappings\": 1}}],\r\n \"mappings\": \"\", \"debugId\": \"{id}\" }}"
        )
    };
    let input = with_custom(wasteful_module(), "build_id", &sized([0xab, 0xcd, 0x01]));
    let compacted = compact(&input, |options| options.source_map = Some(map("abcd-01").into_bytes()));
    let &[3, a, b, c] = custom(&compacted.wasm, "build_id").unwrap() else {
        panic!("the id changed its length")
    };
    assert_eq!(
        String::from_utf8(compacted.source_map.unwrap()).unwrap(),
        map(&format!("{a:02x}{b:02x}-{c:02x}"))
    );
}

#[test]
fn the_link_is_kept_replaced_added_or_dropped() {
    let linked = with_custom(wasteful_module(), LINK, &sized("old.map"));
    let link_after = |input: &[u8], url: Option<&str>| {
        let compacted = compact(input, |options| {
            options.source_map = Some(br#"{"mappings":""}"#.to_vec());
            options.source_map_url = url.map(String::from);
        });
        wasm_regcompact::core_modules(&compacted.wasm).unwrap().remove(0).source_map_url
    };
    assert_eq!(link_after(&linked, None).as_deref(), Some("old.map"));
    assert_eq!(link_after(&linked, Some("new.map")).as_deref(), Some("new.map"));
    assert_eq!(link_after(&wasteful_module(), Some("new.map")).as_deref(), Some("new.map"));
    assert_eq!(link_after(&wasteful_module(), None), None);

    let no_map = compact(&linked, |_| {});
    assert_eq!(
        (notes(&no_map), custom(&no_map.wasm, LINK)),
        (vec![(NoteKind::SourceMapMissing, LINK)], None)
    );
    let stripped = compact(&linked, |options| options.strip_debug = true);
    assert_eq!((notes(&stripped), custom(&stripped.wasm, LINK)), (vec![(NoteKind::Stripped, LINK)], None));
}

#[test]
fn unreadable_maps_are_refused() {
    for map in [
        &b""[..],
        b"<html>",
        b"\xff",
        b"[]",
        br#"{"sections":[]}"#,
        br#"{"mappings":7}"#,
        br#"{"mappings":"A;A"}"#,
    ] {
        assert_eq!(
            refusal(&wasteful_module(), |options| options.source_map = Some(map.to_vec())),
            ErrorKind::SourceMap
        );
    }
}
