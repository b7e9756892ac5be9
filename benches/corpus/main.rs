//! Compares the command with wasm-opt's local passes on a folder of modules, and prints Markdown tables.
//!
//! ```sh
//! cargo bench --bench corpus -- FOLDER --wasm-opt PATH
//! ```
//!
//! `docs/benchmarks.md` gives the method.

mod cost;
mod sizes;
mod tables;

use anyhow::{Context, Result, ensure};
use clap::Parser;
use cost::Cost;
use rayon::prelude::*;
use sizes::Sizes;
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

/// Named one by one, since `-all` lets wasm-opt write encodings that engines refuse.
const PEER_FEATURES: &str = "threads mutable-globals nontrapping-float-to-int simd bulk-memory sign-ext \
    exception-handling tail-call reference-types multivalue gc memory64 relaxed-simd extended-const multimemory";

/// Every pass of wasm-opt that works on locals, with the clean-ups between them.
const PEER_PASSES: &str = "--ssa-nomerge --simplify-locals-nostructure --vacuum --reorder-locals --merge-locals \
    --coalesce-locals --simplify-locals --vacuum --reorder-locals --coalesce-locals --reorder-locals --rse \
    --vacuum --optimize-level=2 --shrink-level=2";

#[derive(Parser)]
#[command(bin_name = "cargo bench --bench corpus --")]
struct Args {
    /// A folder of linked .wasm modules
    folder: Option<PathBuf>,
    /// The wasm-opt to compare with
    #[arg(long, value_name = "PATH", default_value = "wasm-opt")]
    wasm_opt: PathBuf,
    /// Leave out the modules that have this name, without .wasm
    #[arg(long, value_name = "NAME", num_args = 1..)]
    skip: Vec<OsString>,
    /// Run each tool this often, and keep the run with the least CPU time
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u32).range(1..))]
    runs: u32,
    /// Run the command with --fast or --best
    #[arg(long, value_parser = ["fast", "best"])]
    effort: Option<String>,
    /// Brotli's quality; 9 is many times quicker
    #[arg(long, value_name = "Q", default_value_t = 11, value_parser = clap::value_parser!(u32).range(0..=11))]
    brotli_quality: u32,
    /// Given by `cargo bench`
    #[arg(long, hide = true)]
    bench: bool,
}

/// The results for one module.
struct Row {
    name: String,
    input: Sizes,
    /// The input with its LEBs shortened and nothing else changed.
    unpadded: Sizes,
    peer: (Sizes, Cost),
    ours: (Sizes, Cost),
}

fn main() -> Result<()> {
    if let Some(probed) = cost::serve_as_probe() {
        return probed;
    }
    // `cargo test --all-targets` runs this too, without the flag.
    if !std::env::args_os().any(|word| word == "--bench") {
        return Ok(());
    }
    let args = Args::parse();
    let Some(folder) = &args.folder else {
        println!("corpus: skipped; run `cargo bench --bench corpus -- FOLDER --wasm-opt PATH`");
        return Ok(());
    };
    let version = Command::new(&args.wasm_opt).arg("--version").output();
    let version = version.with_context(|| format!("cannot run {}", args.wasm_opt.display()))?.stdout;

    let entries = fs::read_dir(folder).with_context(|| format!("cannot read {}", folder.display()))?;
    let mut paths = entries.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
    paths.retain(|path| path.extension().is_some_and(|extension| extension == "wasm"));
    paths.retain(|path| !args.skip.iter().any(|name| path.file_stem() == Some(name)));
    paths.sort();
    let (mut rows, mut left_out) = (Vec::new(), Vec::new());
    for path in paths {
        let name = path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
        eprintln!("{name}");
        match measure(&name, &path, &args) {
            Ok(row) => rows.push(row),
            Err(error) => left_out.push(format!("Left out: {name}: {error:#}")),
        }
    }
    left_out.iter().for_each(|line| println!("{line}\n"));
    ensure!(!rows.is_empty(), "no module in {} could be measured", folder.display());
    println!(
        "Against {}; brotli at quality {}.",
        String::from_utf8_lossy(&version).trim(),
        args.brotli_quality
    );
    tables::print(&rows);
    Ok(())
}

fn measure(name: &str, path: &Path, args: &Args) -> Result<Row> {
    let scratch = tempfile::tempdir()?;
    let (source, result) = (scratch.path().join("in.wasm"), scratch.path().join("out.wasm"));
    let input = sizes::without_custom_sections(&fs::read(path)?)?;
    fs::write(&source, &input)?;
    let run = |program: &Path, flags: Vec<String>| -> Result<(Vec<u8>, Cost)> {
        let mut command = Command::new(program);
        command.arg(&source).arg("-o").arg(&result).args(flags).env("BINARYEN_CORES", "1");
        let costs = (0..args.runs).map(|_| cost::measure(&command)).collect::<Result<Vec<_>>>()?;
        let least = costs.into_iter().min_by(|left, right| left.seconds.total_cmp(&right.seconds));
        Ok((fs::read(&result)?, least.context("no runs")?))
    };
    let effort = args.effort.iter().map(|effort| format!("--{effort}"));
    let our_flags = ["--jobs", "1", "--strict"].map(String::from).into_iter().chain(effort).collect();
    let (ours, our_cost) = run(env!("CARGO_BIN_EXE_wasm-regcompact").as_ref(), our_flags)?;
    let features = PEER_FEATURES.split(' ').map(|feature| format!("--enable-{feature}"));
    let (peer, peer_cost) =
        run(&args.wasm_opt, features.chain(PEER_PASSES.split(' ').map(String::from)).collect())?;

    // Only now on several threads: nothing else runs while a tool is timed.
    let modules = [&input, &sizes::without_padding(&input)?, &peer, &ours];
    let sizes: Vec<_> =
        modules.par_iter().map(|wasm| Sizes::of(wasm, args.brotli_quality)).collect::<Result<_>>()?;
    let (peer, ours) = ((sizes[2], peer_cost), (sizes[3], our_cost));
    Ok(Row { name: name.to_owned(), input: sizes[0], unpadded: sizes[1], peer, ours })
}
