//! The library as a WebAssembly module, which the npm package calls its engine. `scripts/build-js` builds it.
//!
//! One run reads the input `request` and the files that go with it. It writes the output `response` or
//! `error`, both JSON, and the new files.

mod host;
mod request;

use request::{Request, Settings};
use serde_json::{Value, json};
use wasm_regcompact::report::text::skipped_functions;
use wasm_regcompact::report::{Compressed, Document, Input, html_page, html_section};
use wasm_regcompact::{Error, ProgressCallback, Report, printable};

/// Warnings name this many skipped functions, and count the rest.
const NAMED_FUNCTIONS: usize = 5;

fn answer_request() {
    let request = host::input("request").unwrap_or_default();
    let wasm = host::input("wasm").unwrap_or_default();
    let rewritten = || host::input("rewritten").unwrap_or_default();
    let response = match serde_json::from_slice(&request).expect("the package writes valid requests") {
        Request::Compact(settings) => compact(&wasm, &settings),
        Request::Measure(settings) => {
            Ok(json!(Compressed::measure(&wasm, &rewritten(), settings.compression())))
        }
        Request::Prove {} => prove(&wasm, &rewritten()),
        Request::Links {} => links(&wasm),
    };
    match response {
        Ok(response) => host::output("response", response.to_string()),
        Err(error) => host::output("error", describe(&error).to_string()),
    }
}

fn compact(wasm: &[u8], settings: &Settings) -> Result<Value, Error> {
    let progress = |phase| Some(ProgressCallback::new(move |now| host::progress(phase, now.done, now.total)));
    let mut options = settings.options();
    options.progress = progress("compacting");
    let compacted = wasm_regcompact::compact(wasm, &options)?;
    host::output("wasm", &compacted.wasm);
    compacted.source_map.iter().for_each(|map| host::output("sourceMap", map));
    compacted.external_debug_info.iter().for_each(|file| host::output("externalDebugInfo", file));

    if let Some(name) = &settings.name {
        let mut document = Document::default();
        document.inputs.push(Input::unmeasured(name, &compacted.report));
        if settings.html {
            host::progress("measuring", 0, 0);
            document.inputs[0].compressed =
                Compressed::measure(wasm, &compacted.wasm, settings.compression());
            options.progress = progress("charting");
            host::output(
                "html",
                html_page(&document, &html_section(0, &document.inputs[0], wasm, &options)?),
            );
        }
        host::output("report", serde_json::to_vec(&document).expect("every key is a string"));
    }
    Ok(json!({ "warnings": warnings(&compacted.report) }))
}

fn warnings(report: &Report) -> Vec<String> {
    let notes = report.notes.iter().filter(|note| note.is_warning());
    let (lines, others) = skipped_functions(report, NAMED_FUNCTIONS);
    let skipped = lines.iter().map(|line| printable(line).into_owned());
    notes.map(ToString::to_string).chain(skipped).chain(others).collect()
}

fn prove(original: &[u8], rewritten: &[u8]) -> Result<Value, Error> {
    let proof = wasm_regcompact::prove(original, rewritten)?;
    Ok(json!({ "proved": proof.proved, "identical": proof.identical }))
}

/// No convention ties a side file to a component, so its links are not given.
fn links(wasm: &[u8]) -> Result<Value, Error> {
    let module = wasm_regcompact::core_modules(wasm)?.into_iter().find(|module| module.range.start == 0);
    Ok(module.map_or(
        json!({}),
        |module| json!({ "sourceMap": module.source_map_url, "debugFile": module.external_debug_info_url }),
    ))
}

fn describe(error: &Error) -> Value {
    json!({
        "kind": format!("{:?}", error.kind()),
        "reason": error.to_string(),
        "module": error.module(),
        "function": error.function(),
        "offset": error.offset(),
        "rewrittenOffset": error.rewritten_offset(),
    })
}
