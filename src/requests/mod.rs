//! Answers the requests of the npm package, which `npm/src/api/engine.ts` makes. Not a stable interface.
//!
//! A request is the JSON input `request` and the files that go with it. The answer is the JSON output
//! `response` or `error`, the new files, and any number of `progress`. `crates/js` carries them to and from
//! the library built to WebAssembly, and `cli/commands/npm.rs` through the pipes of the native command.

mod compact;
mod scripts;

use crate::Error;
use crate::report::Compressed;
use crate::site::{self, Digests, HashFinder};
use serde::Deserialize;
use serde_json::{Value, json};

/// Passes named byte strings to and from JavaScript.
pub struct Host<'a> {
    /// Each input can be taken once.
    pub take_input: &'a mut dyn FnMut(&str) -> Option<Vec<u8>>,
    /// Any thread may call it, and the package may act on an output at once.
    pub send_output: fn(&str, &[u8]),
}

impl Host<'_> {
    fn input(&mut self, name: &str) -> Option<Vec<u8>> {
        (self.take_input)(name)
    }

    fn output(&self, name: &str, bytes: &[u8]) {
        (self.send_output)(name, bytes);
    }

    /// An input that the request always has.
    fn file(&mut self, name: &str) -> Vec<u8> {
        self.input(name).unwrap_or_default()
    }

    /// The inputs `NAME.0`, `NAME.1` and so on.
    fn list(&mut self, name: &str) -> Vec<Vec<u8>> {
        (0..).map_while(|position| self.input(&format!("{name}.{position}"))).collect()
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
enum Request {
    Compact(compact::Request),
    Measure(compact::Measure),
    Prove {},
    Links {},
    IsSourceMap {},
    MoveSourceMap { base: String, with_sources: bool },
    Hashed {},
    EmbeddedModules {},
    Literals {},
}

/// Answers the one request that `host` has.
///
/// # Errors
///
/// If the request is not one that this version of the package makes.
pub fn answer(host: &mut Host) -> serde_json::Result<()> {
    let request = serde_json::from_slice(&host.file("request"))?;
    if let Err(error) = dispatch(request, host) {
        let details = json!({
            "kind": format!("{:?}", error.kind()),
            "reason": error.to_string(),
            "module": error.module(),
            "function": error.function(),
            "offset": error.offset(),
            "rewrittenOffset": error.rewritten_offset(),
            "previous": error.previous(),
        });
        host.output("error", details.to_string().as_bytes());
    }
    Ok(())
}

fn dispatch(request: Request, host: &mut Host) -> Result<(), Error> {
    let wasm = host.file("wasm");
    let response = match request {
        Request::Compact(request) => return compact::answer(request, &wasm, host),
        Request::Measure(measure) => {
            json!(Compressed::measure(&wasm, &host.file("rewritten"), measure.into()))
        }
        Request::Prove {} => {
            let proof = crate::prove(&wasm, &host.file("rewritten"))?;
            json!({ "proved": proof.proved, "identical": proof.identical })
        }
        Request::Links {} => links(&wasm)?,
        Request::IsSourceMap {} => json!(site::is_source_map(&host.file("sourceMap"))),
        Request::MoveSourceMap { base, with_sources } => {
            let moved = site::move_source_map(&host.file("sourceMap"), Some(&base), with_sources)?;
            host.output("sourceMap", &moved);
            Value::Null
        }
        Request::Hashed {} => json!(hashed(&host.list("files"), &host.list("texts"))),
        Request::EmbeddedModules {} => scripts::modules(&host.file("script")),
        Request::Literals {} => scripts::literals(&host.file("script"), &host.list("modules")),
    };
    respond(host, &response);
    Ok(())
}

fn respond(host: &Host, response: &Value) {
    host.output("response", response.to_string().as_bytes());
}

/// No convention ties a side file to a component, so its links are not given.
fn links(wasm: &[u8]) -> Result<Value, Error> {
    let module = crate::core_modules(wasm)?.into_iter().find(|module| module.range.start == 0);
    Ok(module.map_or(
        json!({}),
        |module| json!({ "sourceMap": module.source_map_url, "debugFile": module.external_debug_info_url }),
    ))
}

/// For each file, whether any of the texts holds its hash.
fn hashed(files: &[Vec<u8>], texts: &[Vec<u8>]) -> Vec<bool> {
    let mut found = vec![false; files.len()];
    if !texts.iter().any(|text| site::may_hold_hash(text)) {
        return found;
    }
    let digests: Vec<_> = files.iter().map(|file| Digests::of(file)).collect();
    let finder = HashFinder::new(&digests);
    texts.iter().flat_map(|text| finder.find(text)).for_each(|hash| found[hash.file] = true);
    found
}
