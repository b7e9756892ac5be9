//! The flags that cannot go together, where the argument parser cannot see it.

use super::CompactArgs;
use crate::failure::Failure;
use crate::files::place::{Place, Stream};
use std::io::{self, IsTerminal};
use std::path::Path;

fn forbid(mistake: bool, message: &str) -> Result<(), Failure> {
    if mistake { Err(Failure::usage(message)) } else { Ok(()) }
}

impl CompactArgs {
    /// Whether there may be more than one module.
    pub fn has_several_inputs(&self) -> bool {
        self.inputs.len() > 1 || self.inputs.iter().filter_map(Place::path).any(Path::is_dir)
    }

    /// How many of the files that the flags name go to `stream`.
    pub fn files_sent_to(&self, stream: Stream) -> usize {
        let Self { output, reports, sections, .. } = self;
        let places =
            [output, &reports.json, &reports.html, &sections.output_source_map, &sections.output_debug_file];
        places.into_iter().flatten().filter(|place| place.stream() == Some(stream)).count()
    }

    pub fn check_combinations(&self) -> Result<(), Failure> {
        let Self { inputs, output, sections, reports, checks, unstable, .. } = self;
        let by_name = self.in_place || self.out_dir.is_some();
        let writes = by_name || output.is_some();
        forbid(
            !writes && !reports.any() && !checks.verify && checks.max_locals.is_none() && !unstable.any(),
            "no output: give -o FILE, --in-place or --out-dir DIR, or ask for a report with --stats",
        )?;
        forbid(
            reports.measure.is_some() && !reports.any(),
            "--measure is for a report: give --stats, --json FILE or --html FILE",
        )?;
        forbid(
            inputs.len() > 1 && output.is_some(),
            "-o takes one input; for several, use --in-place or --out-dir",
        )?;
        forbid(
            inputs.contains(&Place::Standard) && (by_name || inputs.len() > 1),
            "standard input has no name: give it alone, with -o",
        )?;
        let writes_side_file = sections.output_source_map.is_some() || sections.output_debug_file.is_some();
        let names_side_file = writes_side_file
            || sections.input_source_map.is_some()
            || sections.input_debug_file.is_some()
            || sections.output_source_map_url.is_some()
            || sections.output_debug_file_url.is_some();
        forbid(
            self.has_several_inputs() && names_side_file,
            "the flags for source maps and debug files take one input",
        )?;
        forbid(
            !writes && writes_side_file,
            "a new source map or debug file is only written with its module; give -o FILE",
        )?;
        forbid(
            writes
                && !self.in_place
                && sections.input_debug_file.is_some()
                && sections.output_debug_file.is_none(),
            "--input-debug-file needs --output-debug-file, as the old file will not fit the new code",
        )?;
        forbid(
            reports.json.iter().chain(&reports.html).any(|report| report.has_extension("wasm")),
            "--json and --html are followed by the report's own file name, which should not end in .wasm",
        )?;
        let stream = output.as_ref().and_then(Place::stream);
        forbid(
            stream.is_some() && sections.input_source_map.is_some() && sections.output_source_map.is_none(),
            "when the module goes to a stream, --input-source-map needs --output-source-map",
        )?;
        forbid(
            [Stream::Stdout, Stream::Stderr].iter().any(|&stream| self.files_sent_to(stream) > 1),
            "only one of the outputs and reports can go to each standard stream",
        )?;
        forbid(
            stream == Some(Stream::Stdout) && io::stdout().is_terminal(),
            "standard output is a terminal, and the module is binary; redirect it, or give -o FILE",
        )?;
        forbid(
            output.as_ref().is_some_and(|output| output.has_extension("wat")),
            "the output is always binary, so its name should not end in .wat",
        )
    }
}
