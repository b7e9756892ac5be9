//! Every instruction keeps its source position.

use crate::module::binary::{
    bodies, compact, custom, instructions, notes, options, origins, refusal, sized, wasteful_module,
    with_custom, without_custom,
};
use crate::support::fixture;
use base64::Engine;
use base64::engine::general_purpose::{STANDARD, STANDARD_NO_PAD};
use serde_json::{Value, json};
use wasm_regcompact::{ErrorKind, NoteKind};

const LINK: &str = "sourceMappingURL";
const BASE64: &[u8] = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

/// Segments as lists of absolute values, with the offset first.
pub type Segments = Vec<Vec<i64>>;

pub fn encode(segments: &Segments) -> String {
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

pub fn decode(map: &[u8]) -> Segments {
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

fn ledger() -> Vec<u8> {
    without_custom(&std::fs::read(fixture("debug/ledger-O0-dwarf4.wasm")).unwrap(), ".debug_")
}

/// The new module, its map, and whether a key was dropped.
fn rewritten(input: &[u8], map: &Value, base: Option<&str>) -> (Vec<u8>, Value, bool) {
    let compacted = compact(input, |options| {
        options.source_map = Some(map.to_string().into_bytes());
        options.source_map_base = base.map(String::from);
    });
    let dropped = notes(&compacted) == [(NoteKind::Dropped, LINK)];
    (compacted.wasm, serde_json::from_slice(&compacted.source_map.unwrap()).unwrap(), dropped)
}

#[test]
fn functions_with_one_position_keep_a_segment_each() {
    let starts =
        |wasm| bodies(wasm).iter().map(|body| vec![body.range().start as i64, 0, 5, 0]).collect::<Segments>();
    let input = ledger();
    let (output, map, _) = rewritten(&input, &json!({"mappings": encode(&starts(&input))}), None);
    assert_eq!(decode(map.to_string().as_bytes()), starts(&output));
}

#[test]
fn every_instruction_keeps_its_section_and_position_in_an_index_map() {
    let input = ledger();
    let starts: Vec<_> =
        bodies(&input).iter().flat_map(instructions).map(|(_, offset)| offset as i64).collect();
    // The sections begin inside functions, so code moves between them.
    let section = |starts: &[i64]| {
        let mappings = encode(&starts.iter().map(|start| vec![start - starts[0], 0, *start, 0]).collect());
        json!({"offset": {"line": 0, "column": starts[0]}, "map": {"sources": [starts[0].to_string()], "mappings": mappings}})
    };
    let old = json!({"version": 3, "sections": starts.chunks(7).map(section).collect::<Vec<_>>()});
    let (output, new, _) = rewritten(&input, &old, None);

    let column = |section: &Value| section["offset"]["column"].as_u64().unwrap() as usize;
    let look_up = |map: &Value, offset: usize| {
        let section =
            map["sections"].as_array().unwrap().iter().rfind(|section| column(section) <= offset).unwrap();
        let segments = decode(section["map"].to_string().as_bytes());
        (section["map"]["sources"].clone(), position(&segments, offset - column(section)).to_vec())
    };
    assert!(new["sections"].as_array().unwrap().is_sorted_by(|left, right| column(left) < column(right)));
    for (new_offset, old_offset) in origins(&input, &output, &options(|_| {})) {
        assert_eq!(look_up(&new, new_offset), look_up(&old, old_offset), "at {new_offset:#x}");
    }
}

#[test]
fn an_inline_map_is_rewritten_even_if_it_comes_before_the_code() {
    let map_for =
        |wasm: &[u8]| json!({"mappings": encode(&vec![vec![bodies(wasm)[1].range().start as i64, 0, 5, 0]])});
    let plain = ledger();
    let linked = |url: String| [&with_custom(plain[..8].to_vec(), LINK, &sized(url)), &plain[8..]].concat();
    let spellings: [fn(String) -> String; 2] = [
        |json| format!("data:application/json;base64,{}", STANDARD_NO_PAD.encode(json)),
        |json| format!("DATA:application/json,{}", json.replace('"', "%22")),
    ];
    for spell in spellings {
        // Every such map has the same length, so the second link is true.
        let input = linked(spell(map_for(&linked(spell(map_for(&plain).to_string()))).to_string()));
        let output = compact(&input, |options| options.replaces_input = true).wasm;
        let url = wasm_regcompact::core_modules(&output).unwrap().remove(0).source_map_url.unwrap();
        let map = STANDARD.decode(url.split_once(";base64,").unwrap().1).unwrap();
        assert_eq!(decode(&map), decode(map_for(&output).to_string().as_bytes()));
    }
    assert_eq!(refusal(&linked("data:;base64,!".to_owned()), |_| {}), ErrorKind::SourceMap);
}

#[test]
fn scopes_follow_the_code_or_are_dropped_openly() {
    let unsigned = |value: u64| match value as usize {
        small @ ..32 => vec![BASE64[small]],
        large @ ..1024 => vec![BASE64[large % 32 + 32], BASE64[large / 32]],
        large => vec![BASE64[large % 32 + 32], BASE64[large / 32 % 32 + 32], BASE64[large / 1024]],
    };
    let scopes = |wasm: &[u8]| {
        let body = bodies(wasm)[1].range();
        let [start, length] =
            [body.start, body.end - body.start].map(|value| String::from_utf8(unsigned(value)).unwrap());
        format!("BAAA,CUA,EC{start}A,F{length}")
    };
    let input = ledger();
    let (output, map, dropped) = rewritten(&input, &json!({"mappings": "", "scopes": scopes(&input)}), None);
    assert_eq!((map["scopes"].as_str(), dropped), (Some(&*scopes(&output)), false));

    for (key, value) in
        [("scopes", "BAAA,DA,CUA,ECAA,GB,FA"), ("rangeMappings", "B"), ("generatedRanges", "AA")]
    {
        let old = json!({"mappings": "", key: value});
        let (_, map, dropped) = rewritten(&input, &old, None);
        assert_eq!((map, dropped), (json!({"mappings": ""}), true));
        let in_place = refusal(&input, |options| {
            options.source_map = Some(old.to_string().into_bytes());
            options.replaces_input = true;
        });
        assert_eq!(in_place, ErrorKind::DebugDataLoss);
    }
}

#[test]
fn only_relative_sources_are_rebased() {
    let rebased = |map: Value| rewritten(&wasteful_module(), &map, Some("../build")).1;
    let sources = json!(["a.c", "../src/./b.c", "/usr/c.h", "https://code.example/d.c", "C:\\e.c", null]);
    let expected =
        json!(["../build/a.c", "../src/b.c", "/usr/c.h", "https://code.example/d.c", "C:\\e.c", null]);
    assert_eq!(rebased(json!({"mappings": "", "sourceRoot": "", "sources": sources}))["sources"], expected);
    let rooted = json!({"mappings": "", "sourceRoot": "../build/", "sources": ["a.c", null]});
    assert_eq!(rebased(json!({"mappings": "", "sources": ["a.c", null]})), rooted);
    for (old, new) in [
        ("", "../build/"),
        ("../src/", "../src/"),
        ("lib", "../build/lib"),
        ("webpack://app", "webpack://app"),
    ] {
        let map = |root| json!({"mappings": "", "sourceRoot": root, "sources": ["a.c"]});
        assert_eq!(rebased(map(old)), map(new));
    }
}

#[test]
fn unreadable_maps_are_refused() {
    for map in [
        &b""[..],
        b"<html>",
        b"\xff",
        b"[]",
        br#"{"sections":7}"#,
        br#"{"sections":[{"offset":{"line":1,"column":0},"map":{"mappings":""}}]}"#,
        br#"{"sections":[{"offset":{"line":0,"column":0},"url":"other.map"}]}"#,
        br#"{"mappings":7}"#,
        br#"{"mappings":"A;A"}"#,
    ] {
        assert_eq!(
            refusal(&wasteful_module(), |options| options.source_map = Some(map.to_vec())),
            ErrorKind::SourceMap
        );
    }
}

#[test]
fn a_map_moves_alone_by_the_same_rule() {
    let moved = |map: &Value, base, keep| -> Value {
        let text = wasm_regcompact::site::move_source_map(map.to_string().as_bytes(), base, keep).unwrap();
        serde_json::from_slice(&text).unwrap()
    };
    let plain = json!({"sources": ["a.c"], "sourcesContent": ["secret"], "mappings": "AAAA;AACA"});
    assert_eq!(moved(&plain, None, true), plain);
    assert_eq!(
        moved(&plain, Some("../src"), false),
        json!({"sources": ["a.c"], "sourceRoot": "../src/", "mappings": "AAAA;AACA"})
    );
    // Between two drives, only an absolute URL leads back.
    assert_eq!(moved(&plain, Some("file:///D:/src"), true)["sourceRoot"], "file:///D:/src/");
    let rooted = json!({"sources": ["a.c"], "sourceRoot": "../lib", "mappings": ""});
    assert_eq!(moved(&rooted, Some("file:///D:/src"), true)["sourceRoot"], "file:///D:/src/../lib");

    let index = |map: Value| json!({"sections": [{"offset": {"line": 3, "column": 4}, "map": map}]});
    assert_eq!(moved(&index(plain.clone()), Some("up"), false), index(moved(&plain, Some("up"), false)));
    let error = wasm_regcompact::site::move_source_map(b"{", None, true).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::SourceMap);
}
