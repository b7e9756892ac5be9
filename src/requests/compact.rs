//! The request to compact a module, with its report and its page if they are wanted.

use super::{Host, respond};
use crate::report::text::skipped_functions;
use crate::report::{
    Compressed, Compression, Document, Input, has_large_custom_sections, html_page, html_section,
};
use crate::{Download, Error, Options, Progress, ProgressCallback, Report, printable};
use serde::Deserialize;
use serde_json::json;
use std::sync::Mutex;

/// Warnings name this many skipped functions, and count the rest.
const NAMED_FUNCTIONS: usize = 5;

#[derive(Deserialize)]
pub(super) struct Request {
    options: Box<Options>,
    /// What the report calls the module. Without it no report is made.
    name: Option<String>,
    /// How to measure for the page. Without it no page is made.
    html: Option<Measure>,
    #[serde(default)]
    progress: bool,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Measure {
    Fast,
    Best,
}

impl From<Measure> for Compression {
    fn from(measure: Measure) -> Self {
        match measure {
            Measure::Fast => Self::Fast,
            Measure::Best => Self::Best,
        }
    }
}

pub(super) fn answer(request: Request, wasm: &[u8], host: &mut Host) -> Result<(), Error> {
    let send = host.send_output;
    let progress = |phase| request.progress.then(|| report_hundredths(phase, send));
    let mut options = Options {
        source_map: host.input("sourceMap"),
        external_debug_info: host.input("externalDebugInfo"),
        previous: host.list("previous").into_iter().map(Into::into).collect(),
        progress: progress("compacting"),
        ..*request.options
    };
    let compacted = crate::compact(wasm, &options)?;
    host.output("wasm", &compacted.wasm);
    compacted.source_map.iter().for_each(|map| host.output("sourceMap", map));
    compacted.external_debug_info.iter().for_each(|file| host.output("externalDebugInfo", file));
    let estimate = compacted.report.download.map(|Download { before, after }| {
        json!({ "before": before.brotli, "after": after.brotli, "isPartial": has_large_custom_sections(wasm) })
    });
    // The caller can use the new files while the page is made.
    respond(host, &json!({ "warnings": warnings(&compacted.report), "estimate": estimate }));

    let Some(name) = &request.name else { return Ok(()) };
    let mut document = Document::default();
    document.inputs.push(Input::unmeasured(name, &compacted.report));
    if let Some(measure) = request.html {
        progress("measuring").iter().for_each(|callback| callback.0(Progress { done: 0, total: 0 }));
        document.inputs[0].compressed = Compressed::measure(wasm, &compacted.wasm, measure.into());
        options.progress = progress("charting");
        let section = html_section(0, &document.inputs[0], wasm, &options)?;
        host.output("html", html_page(&document, &section).as_bytes());
    }
    host.output("report", &serde_json::to_vec(&document).expect("every key is a string"));
    Ok(())
}

/// Sends the start of a phase, and each further hundredth of it.
fn report_hundredths(phase: &'static str, send: fn(&str, &[u8])) -> ProgressCallback {
    let reported = Mutex::new(None);
    ProgressCallback::new(move |Progress { done, total }| {
        let hundredths = Some(100 * done / total.max(1));
        // The lock is held while sending, so that no thread overtakes another.
        let mut reported = reported.lock().expect("no holder panics");
        if hundredths > *reported {
            *reported = hundredths;
            send("progress", json!({ "phase": phase, "done": done, "total": total }).to_string().as_bytes());
        }
    })
}

fn warnings(report: &Report) -> Vec<String> {
    let notes = report.notes.iter().filter(|note| note.is_warning());
    let (lines, others) = skipped_functions(report, NAMED_FUNCTIONS);
    let skipped = lines.iter().map(|line| printable(line).into_owned());
    notes.map(ToString::to_string).chain(skipped).chain(others).collect()
}
