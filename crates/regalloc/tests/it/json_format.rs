//! The JSON reader: its limits, and its errors as data. `fixtures/json` has whole documents.

use serde_json::{Value as Json, json};
use wasm_regcompact_regalloc::{Allocator, json};

fn answer(document: &str) -> Json {
    serde_json::from_str(json::allocate(document, &mut Allocator::default()).json()).unwrap()
}

fn document(functions: Json) -> Json {
    let classes = json!([{"name": "x", "registers": ["sp", "$a0", "$a1"]}, {"name": "f"}]);
    json!({"version": 1, "machine": {"classes": classes, "reserved": ["sp"]}, "functions": functions})
}

fn function(instructions: Json) -> Json {
    json!({"name": "f", "blocks": [{"name": "entry", "instructions": instructions}]})
}

#[track_caller]
fn assert_has(error: &Json, expected: Json) {
    for (key, value) in expected.as_object().unwrap() {
        assert_eq!(&error[key], value, "{key} of {error}");
    }
}

#[test]
fn a_bad_function_gives_its_place_and_does_not_stop_the_next() {
    let op = |operands: Json| json!([{"op": "nop"}, {"op": "op", "operands": operands}]);
    let out = |name: &str, at: &str| json!({"out": name, "at": at});
    for (instructions, expected) in [
        (
            op(json!([{"text": "1"}, {"in": "a b", "at": "x"}])),
            json!({"kind": "undefined", "value": "a b", "operand": 1}),
        ),
        (op(json!([out("a", "$a9")])), json!({"kind": "unknown_name", "operand": 0})),
        (op(json!([out("a", "x9")])), json!({"kind": "no_such_register", "register": "x9"})),
        (op(json!([{"out": "a"}])), json!({"kind": "unknown_name", "operand": 0})),
        (op(json!([out("a", "sp")])), json!({"kind": "excluded", "register": "sp"})),
        (op(json!([{"reserved": "$a0"}])), json!({"kind": "not_reserved", "register": "$a0"})),
        (op(json!([out("a", "$a0"), out("b", "x1")])), json!({"kind": "conflict", "operand": 1})),
        (op(json!([out("a", "x"), {"in": "a", "at": "f"}])), json!({"kind": "wrong_class", "class": "f"})),
        (op(json!([{"text": "1", "at": "x"}])), json!({"kind": "invalid", "operand": 0})),
        (op(json!(vec![json!({"text": ""}); 4097])), json!({"kind": "limit"})),
        (json!([{"op": "nop"}, {"op": "both", "copy": []}]), json!({"kind": "invalid"})),
        (
            op(json!([out("a", "x"), out("b", "x"), out("c", "x")])),
            json!({"kind": "out_of_registers", "class": "x", "needed": 3, "available": 2, "live": ["a", "b", "c"]}),
        ),
    ] {
        let output = answer(
            &document(json!([function(instructions), function(op(json!([out("a", "x")])))])).to_string(),
        );
        assert_has(&output["functions"][0]["error"], expected);
        assert_has(&output["functions"][0]["error"], json!({"block": "entry", "instruction": 1}));
        assert_eq!(output["functions"][1]["classes"]["x"], json!({"used": ["$a0"], "count": 2}));
    }
}

#[test]
fn a_malformed_function_gives_its_line_and_column_in_the_document() {
    let text = "{\"version\": 1, \"machine\": {\"classes\": []}, \"functions\": [\n 7,\n {\"name\": \"g\",\n  \"blokcs\": []}]}";
    for variant in [text.to_owned(), format!("\u{feff}{}", text.replace('\n', "\r\n"))] {
        let functions = &answer(&variant)["functions"];
        assert_has(&functions[0]["error"], json!({"kind": "syntax", "line": 2, "column": 2}));
        assert_has(&functions[1]["error"], json!({"kind": "syntax", "line": 4, "column": 10}));
        assert_eq!(functions[1]["name"], "g");
    }
}

#[test]
fn a_bad_document_is_refused_as_a_whole() {
    let with_classes =
        |classes: Json| json!({"version": 1, "machine": {"classes": classes}, "functions": []}).to_string();
    for (text, kind, cause) in [
        (String::new(), "syntax", "EOF"),
        ("regalloc 1".to_owned(), "syntax", "line 1"),
        (r#"{"version": 2, "other": []}"#.to_owned(), "version", "reads version 1 of the format, not 2"),
        (r#"{"version": 1, "\u001b": 0}"#.to_owned(), "syntax", r"unknown field `\u{1b}`"),
        (format!(r#"{{"functions": {}"#, "[".repeat(100_000)), "syntax", "EOF"),
        (" ".repeat(json::MOST_BYTES + 1), "limit", "bytes"),
        (document(json!(vec![0; 100_001])).to_string(), "limit", "100000 functions"),
        (with_classes(json!(vec![json!({"name": "x"}); 65])), "limit", "64 classes"),
        (with_classes(json!([{"name": "x", "registers": ["a", "a"]}])), "duplicate_name", "machine: `a`"),
        (with_classes(json!([{"name": "x", "size": 1, "registers": ["a", "b"]}])), "invalid", "names 2"),
        (with_classes(json!([{"name": "x", "order": ["y0"]}, {"name": "y"}])), "unknown_name", "`y0`"),
    ] {
        let error = &answer(&text)["error"];
        assert!(
            error["kind"] == kind && error["message"].as_str().unwrap().contains(cause),
            "{cause}: {error}"
        );
    }
}

#[test]
fn numbers_nulls_and_names_are_read_as_the_schema_means_them() {
    let long = "é".repeat(1024);
    let text = format!(
        r#"{{"version": 1.0, "machine": {{"classes": [{{"name": "gpr-64", "size": 1e1, "order": null}}]}},
            "functions": [{{"blocks": [{{"name": "{long}", "weight": 10.0, "phis": null, "instructions":
                [{{"op": "li", "copy": null, "operands": [{{"in": null, "out": "a", "at": "gpr-64.9"}}]}}]}}]}}]}}"#
    );
    assert_eq!(
        answer(&text)["functions"][0]["classes"],
        json!({"gpr-64": {"used": ["gpr-64.9"], "count": 10}})
    );
    assert_eq!(answer(&text.replace("1e1", "9.5"))["error"]["kind"], "syntax");
}

#[test]
fn too_many_values_live_across_too_many_blocks_are_refused() {
    let all = |role: &str| {
        let operands = (0..4000).map(|index| json!({role: index.to_string(), "at": "f"}));
        json!([{"op": role, "operands": Json::from_iter(operands)}])
    };
    let block =
        |index: usize| json!({"name": index.to_string(), "successors": [{"block": (index + 1).to_string()}]});
    let mut blocks: Vec<_> =
        (0..3000).map(block).chain([json!({"name": "3000", "instructions": all("in")})]).collect();
    blocks[0]["instructions"] = all("out");
    assert_eq!(
        answer(&document(json!([{"blocks": blocks}])).to_string())["functions"][0]["error"]["kind"],
        "limit"
    );
}
