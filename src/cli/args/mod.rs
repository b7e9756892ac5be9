//! The command line. The help text, the completions and the man page all come from here.

mod combinations;
mod parse;

use crate::commands::alloc::AllocArgs;
use crate::commands::compare::{CallArgs, CompareArgs};
use crate::files::place::Place;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{ArgGroup, Args, ColorChoice, Parser, ValueEnum, ValueHint};
use std::num::NonZeroUsize;
use std::path::PathBuf;
use wasm_regcompact::Effort;
use wasm_regcompact::regalloc::ReuseOrder;

pub const EXIT_CODES: &str = "\
0  success
1  bad input, or a check failed; no module is written
2  bad usage
3  --verify or compare could run nothing";

pub const EXAMPLES: &str = "\
wasm-regcompact app.wasm -o small.wasm
wasm-regcompact dist --in-place --verify
wasm-regcompact app.wasm --stats
wasm-regcompact explain app.wasm --function main";

/// Compacts the locals of WebAssembly functions, and proves every rewrite
///
/// Reads a linked module or a component, in the binary or the text format, and writes one that behaves
/// the same and in which no function is larger. Names, DWARF and source maps follow the code. Run it
/// after linking and wasm-opt, and before hashing, signing and compressing.
#[derive(Parser)]
#[command(
    name = "wasm-regcompact",
    version,
    override_usage = "wasm-regcompact [OPTIONS] <INPUT>... <-o FILE | --in-place | --out-dir DIR>\n       \
                      wasm-regcompact <COMMAND>",
    after_help = format!("Examples:\n{}\n\nExit codes:\n{}", indent(EXAMPLES), indent(EXIT_CODES)),
    arg_required_else_help = true,
    args_override_self = true,
    subcommand_negates_reqs = true,
    max_term_width = 110
)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Option<Command>,
    #[command(flatten)]
    pub compact: CompactArgs,
    #[command(flatten)]
    pub global: GlobalArgs,
}

fn indent(lines: &str) -> String {
    format!("  {}", lines.replace('\n', "\n  "))
}

#[derive(clap::Subcommand)]
pub enum Command {
    /// Prove that two modules differ only in ways that cannot be observed
    Prove {
        /// The module or component as it was
        #[arg(value_hint = ValueHint::FilePath)]
        original: Place,
        /// The same after a rewrite
        #[arg(value_hint = ValueHint::FilePath)]
        rewritten: Place,
    },
    /// Run two modules in wasmtime and compare all that they do
    Compare(CompareArgs),
    /// Show one function before and after, and which old locals share each slot
    Explain(ExplainArgs),
    /// Allocate registers for functions in the allocator's JSON or text format
    Alloc(AllocArgs),
    /// Print a completion script for a shell
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
    /// Print the man page
    Man,
}

#[derive(Args, Clone)]
#[command(next_help_heading = "General")]
pub struct GlobalArgs {
    /// Use this many threads; the output does not depend on it [default: one per core]
    #[arg(short, long, value_name = "N", global = true, value_parser = parse_jobs)]
    pub jobs: Option<NonZeroUsize>,
    /// Print only warnings, errors and what was asked for
    #[arg(short, long, global = true)]
    pub quiet: bool,
    /// Fail if a rewrite cannot be proved, instead of keeping that function's original code
    #[arg(long, global = true)]
    pub strict: bool,
    /// Colour the output; auto does so on a terminal, unless NO_COLOR is set
    #[arg(long, value_name = "WHEN", global = true, default_value = "auto")]
    pub color: ColorChoice,
}

fn parse_jobs(word: &str) -> Result<NonZeroUsize, &'static str> {
    word.parse().ok().filter(|jobs: &NonZeroUsize| jobs.get() <= 1024).ok_or("give a number from 1 to 1024")
}

#[derive(Args)]
#[command(group = ArgGroup::new("destination"))]
pub struct CompactArgs {
    /// A module or component (binary, text or compressed), a script that holds one in base64, or a folder;
    /// - is standard input
    #[arg(value_name = "INPUT", required = true, value_hint = ValueHint::AnyPath)]
    pub inputs: Vec<Place>,
    /// Write the result here; - is standard output
    #[arg(short, long, value_name = "FILE", group = "destination", value_hint = ValueHint::FilePath)]
    pub output: Option<Place>,
    /// Replace each input with its result, and its side files and compressed copies with theirs
    #[arg(long, group = "destination")]
    pub in_place: bool,
    /// Write each result into this folder, which is made if need be; an input folder's tree is kept
    #[arg(long, value_name = "DIR", group = "destination")]
    pub out_dir: Option<PathBuf>,
    #[command(flatten)]
    pub strategy: StrategyArgs,
    #[command(flatten)]
    pub hashes: HashArgs,
    #[command(flatten)]
    pub reports: ReportArgs,
    #[command(flatten)]
    pub checks: CheckArgs,
    #[command(flatten)]
    pub sections: SectionArgs,
    #[command(flatten)]
    pub unstable: UnstableArgs,
}

#[derive(Args)]
#[command(next_help_heading = "Unstable (these may change in any release, and use one thread)")]
pub struct UnstableArgs {
    /// Print each function's IR on standard error after this pass, or after `all`
    #[arg(long, value_name = "PASS")]
    pub print_after: Option<String>,
    /// Print the time of each phase on standard error
    #[arg(long)]
    pub time_passes: bool,
}

impl UnstableArgs {
    pub fn any(&self) -> bool {
        self.print_after.is_some() || self.time_passes
    }
}

#[derive(Args)]
pub struct StrategyArgs {
    /// Skip the search for the slots that compress best; for edit loops
    #[arg(long, overrides_with = "best")]
    fast: bool,
    /// Search much longer for the slots that compress best; for releases
    #[arg(long, overrides_with = "fast")]
    best: bool,
    /// Make this many passes of the search, for a hard size limit [default: 2 to 16, or 20 to 100 with --best]
    #[arg(long, value_name = "N", conflicts_with_all = ["fast", "reuse"])]
    pub iterations: Option<std::num::NonZeroU16>,
    /// Allocate by linear scan, with no search, and take the lowest free slot, the last freed or the first freed
    #[arg(long, value_name = "ORDER", conflicts_with = "best", value_parser = reuse_order_parser())]
    reuse: Option<ReuseOrder>,
    /// Keep the slots of the last release, a module or a folder, so that the difference from it is small
    #[arg(long, value_name = "PATH", conflicts_with_all = ["fast", "reuse"], value_hint = ValueHint::AnyPath)]
    pub previous: Option<PathBuf>,
}

impl StrategyArgs {
    pub fn is_fast(&self) -> bool {
        self.fast
    }

    pub fn effort(&self) -> Effort {
        match (self.fast, self.best) {
            (true, _) => Effort::Fast,
            (_, true) => Effort::Best,
            _ => Effort::Default,
        }
    }

    pub fn linear_scan(&self) -> Option<ReuseOrder> {
        self.reuse
    }
}

pub fn reuse_order_parser() -> impl TypedValueParser<Value = ReuseOrder> {
    PossibleValuesParser::new(["lowest", "lifo", "fifo"]).map(|word| match word.as_str() {
        "lifo" => ReuseOrder::Lifo,
        "fifo" => ReuseOrder::Fifo,
        _ => ReuseOrder::Lowest,
    })
}

#[derive(Args)]
#[command(next_help_heading = "Sites that are already hashed")]
pub struct HashArgs {
    /// Replace the SHA-2 hashes of changed files in the pages, scripts and manifests around them
    #[arg(long, requires = "destination")]
    pub update_hashes: bool,
    /// Replace a file even if a page, script or manifest holds its hash
    #[arg(long, conflicts_with = "update_hashes")]
    pub ignore_hashes: bool,
}

impl HashArgs {
    pub fn any(&self) -> bool {
        self.update_hashes || self.ignore_hashes
    }
}

#[derive(Args)]
#[command(next_help_heading = "Reports (these need no output)")]
pub struct ReportArgs {
    /// Print sizes and locals before and after, and the functions that stand out
    #[arg(long)]
    pub stats: bool,
    /// Write the statistics of every function as JSON; - is standard output
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    pub json: Option<Place>,
    /// Write a self-contained page with the statistics and charts of live ranges; - is standard output
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    pub html: Option<Place>,
    /// How hard brotli works to measure a file for a report [default: best, or fast with --fast]
    #[arg(long, value_name = "HOW")]
    pub measure: Option<Measure>,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Measure {
    /// Quality 5, as a server compresses each response
    Fast,
    /// Quality 11, or 9 above 4 MiB, which takes several times as long as compacting
    Best,
}

impl ReportArgs {
    pub fn any(&self) -> bool {
        self.stats || self.json.is_some() || self.html.is_some()
    }
}

#[derive(Args)]
#[command(next_help_heading = "Checks (these need no output)")]
#[command(group = ArgGroup::new("calls").args(["seed", "invoke"]).multiple(true).requires("verify"))]
pub struct CheckArgs {
    /// Fail if a function of the result declares more than N locals
    #[arg(long, value_name = "N")]
    pub max_locals: Option<u64>,
    /// Run the input and the result in wasmtime, and write only if they agree
    #[arg(long)]
    pub verify: bool,
    #[command(flatten)]
    pub calls: CallArgs,
}

#[derive(Args, Default)]
#[command(next_help_heading = "Debug data and custom sections")]
#[command(group = ArgGroup::new("side_files").multiple(true).conflicts_with("strip_debug"))]
pub struct SectionArgs {
    /// Drop DWARF, TeaVM's tables and the links to a source map or debug file; names stay
    #[arg(long)]
    pub strip_debug: bool,
    /// The input's source map [default: the file that its link names, or else INPUT.map]
    #[arg(long, value_name = "FILE", group = "side_files")]
    pub input_source_map: Option<PathBuf>,
    /// Where to write the new source map [default: where the link leads from the output, or else OUTPUT.map]
    #[arg(long, value_name = "FILE", group = "side_files")]
    pub output_source_map: Option<Place>,
    /// The link to the source map to put in the output [default: the old link, or the path to the new file]
    #[arg(long, value_name = "URL", group = "side_files")]
    pub output_source_map_url: Option<String>,
    /// The file with the input's DWARF [default: the file that its link names]
    #[arg(long, value_name = "FILE", group = "side_files")]
    pub input_debug_file: Option<PathBuf>,
    /// Where to write the new debug file [default: where the link leads from the output, or else OUTPUT.debug.wasm]
    #[arg(long, value_name = "FILE", group = "side_files")]
    pub output_debug_file: Option<Place>,
    /// The link to the debug file to put in the output [default: the old link, or the path to the new file]
    #[arg(long, value_name = "URL", group = "side_files")]
    pub output_debug_file_url: Option<String>,
    /// Drop the relocations that wasm-ld --emit-relocs leaves in a linked module
    #[arg(long)]
    pub strip_relocations: bool,
    /// Drop embedded signatures and give up detached ones, which no rewrite can keep valid
    #[arg(long)]
    pub strip_signatures: bool,
    /// Name this tool in the producers section, at the cost of a few bytes
    #[arg(long)]
    pub record_producer: bool,
}

#[derive(Args)]
pub struct ExplainArgs {
    /// A module or component, binary or text; - is standard input
    #[arg(value_hint = ValueHint::FilePath)]
    pub input: Place,
    /// The function: its index, its name, or a part of its name that no other has
    #[arg(short, long, value_name = "NAME|INDEX")]
    pub function: String,
    /// In a component, look only in this core module, counting from 0
    #[arg(long, value_name = "N")]
    pub module: Option<usize>,
    /// Show the result as it is when DWARF is dropped
    #[arg(long)]
    pub strip_debug: bool,
    /// The file with the input's DWARF [default: the file that its link names]
    #[arg(long, value_name = "FILE", conflicts_with = "strip_debug")]
    pub input_debug_file: Option<PathBuf>,
    #[command(flatten)]
    pub strategy: StrategyArgs,
}
