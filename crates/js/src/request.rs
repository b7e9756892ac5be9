//! The JSON that says what to do. Its fields are those of `npm/src/api/types.ts`.

use crate::host;
use serde::Deserialize;
use wasm_regcompact::regalloc::ReuseOrder;
use wasm_regcompact::report::Compression;
use wasm_regcompact::{Effort, Options};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Request {
    Compact(Settings),
    Measure(Settings),
    Prove {},
    Links {},
}

/// `npm/src/api/options.ts` has checked these.
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Settings {
    effort: Option<String>,
    linear_scan: Option<String>,
    strict: bool,
    strip_debug: bool,
    replaces_input: bool,
    strip_relocations: bool,
    strip_signatures: bool,
    source_map_url: Option<String>,
    source_map_base: Option<String>,
    external_debug_info_url: Option<String>,
    record_producer: bool,
    /// What the report calls the module. Without it no report is made.
    pub name: Option<String>,
    measure: Option<String>,
    pub html: bool,
}

impl Settings {
    pub fn options(&self) -> Options {
        let mut options = Options::default();
        options.effort = match self.effort.as_deref() {
            Some("fast") => Effort::Fast,
            Some("best") => Effort::Best,
            _ => Effort::Default,
        };
        options.linear_scan = self.linear_scan.as_deref().map(|order| match order {
            "lifo" => ReuseOrder::Lifo,
            "fifo" => ReuseOrder::Fifo,
            _ => ReuseOrder::Lowest,
        });
        options.strict = self.strict;
        options.strip_debug = self.strip_debug;
        options.replaces_input = self.replaces_input;
        options.strip_relocations = self.strip_relocations;
        options.strip_signatures = self.strip_signatures;
        options.source_map = host::input("sourceMap");
        options.source_map_url.clone_from(&self.source_map_url);
        options.source_map_base.clone_from(&self.source_map_base);
        options.external_debug_info = host::input("externalDebugInfo");
        options.external_debug_info_url.clone_from(&self.external_debug_info_url);
        options.record_producer = self.record_producer;
        options
    }

    /// As for the command, it follows the effort unless it is given.
    pub fn compression(&self) -> Compression {
        match self.measure.as_deref().or(self.effort.as_deref()) {
            Some("fast") => Compression::Fast,
            _ => Compression::Best,
        }
    }
}
