//! The modules of `fixtures/linked/` shrink, and keep their values however a host binds their imports.
//!
//! `host.wat` holds the imported objects and explains the `;; expect` lines. A line `;; 20 times: CODE`
//! is replaced by that many copies of the code.

use crate::fuzzing::{node, oracle};
use crate::support::{check_each, files_under, fixture, skipped, wasm};
use anyhow::{Context, Result, ensure};
use std::fs;
use std::path::{Path, PathBuf};
use wasm_regcompact::verify::{Options, Verdict, compare};
use wasmtime::{Config, Engine, Instance, Module, Store, Val, WasmFeatures};

/// wasmtime 48 cannot compile this input. The command's tests use it for that.
const CRASHES_WASMTIME: &str = "missing-else.wat";

fn assemble(file: &Path) -> Result<Vec<u8>> {
    let expand = |line: &str| {
        let (count, code) = line.trim().strip_prefix(";; ")?.split_once(" times: ")?;
        Some(code.repeat(count.parse().ok()?))
    };
    let text = fs::read_to_string(file)?;
    let lines: Vec<_> = text.lines().map(|line| expand(line).unwrap_or_else(|| line.into())).collect();
    Ok(wasm(&lines.join("\n")))
}

/// Calls an export on a new host. `condition` is empty, or such as `when b is a`.
fn in_wasmtime(wasm: &[u8], export: &str, condition: &[&str]) -> Result<String> {
    let engine = Engine::new(Config::new().wasm_features(WasmFeatures::WASM3, true))?;
    let mut store = Store::new(&engine, ());
    let host = Module::new(&engine, assemble(&fixture("linked/host.wat"))?)?;
    let host = Instance::new(&mut store, &host, &[])?;
    let module = Module::new(&engine, wasm)?;
    let imports = module.imports().map(|import| match condition {
        ["when", alias, "is", object] if *alias == import.name() => host.get_export(&mut store, object),
        _ => host.get_export(&mut store, import.name()),
    });
    let imports: Vec<_> = imports.collect::<Option<_>>().context("the host lacks an import")?;
    let function = Instance::new(&mut store, &module, &imports)?.get_func(&mut store, export);
    let mut results = [Val::I32(0)];
    function.context("no such export")?.call(&mut store, &[], &mut results)?;
    Ok(results[0].i32().map_or_else(|| results[0].unwrap_i64(), i64::from).to_string())
}

/// The expectations of `case` that `wasm` does not meet.
fn unmet(case: &Path, wasm: &[u8]) -> Result<Vec<String>> {
    let source = fs::read_to_string(case)?;
    let expectations: Vec<_> = source.lines().filter_map(|line| line.strip_prefix(";; expect ")).collect();
    ensure!(!expectations.is_empty(), "it expects nothing");
    let mut unmet = Vec::new();
    for line in expectations {
        let words: Vec<_> = line.split_whitespace().collect();
        let [export, "=", expected, ref condition @ ..] = words[..] else {
            anyhow::bail!("malformed: {line}")
        };
        let got = match condition {
            ["in", "Node"] if !node::is_installed() => {
                skipped(&format!("{line}: it is not installed"));
                continue;
            }
            ["in", "Node"] => {
                let transcript = node::transcripts(&[wasm]).remove(0);
                let call =
                    transcript.iter().map(|line| node::Call::parse(line)).find(|call| call.name == export);
                call.context("no such export")?.outcome.to_owned()
            }
            _ => in_wasmtime(wasm, export, condition)?,
        };
        unmet.extend((got != expected).then(|| format!("expected {line}, but got {got}")));
    }
    Ok(unmet)
}

fn cases() -> Vec<PathBuf> {
    let mut files = files_under(&fixture("linked"), ".wat");
    files.retain(|file| !file.ends_with("host.wat") && !file.to_string_lossy().ends_with(".wrong.wat"));
    files
}

#[test]
fn outputs_shrink_and_give_the_expected_values() {
    check_each(&cases(), |case| {
        let input = assemble(case)?;
        let output = oracle::compact(&input)?;
        ensure!(output.len() < input.len(), "it did not shrink");
        if !case.ends_with(CRASHES_WASMTIME) {
            let unmet = [unmet(case, &input)?, unmet(case, &output)?];
            ensure!(unmet.iter().all(Vec::is_empty), "in the input and the output: {unmet:?}");
            let report = compare(&input, &output, &Options::default())?;
            ensure!(report.verdict() == Verdict::Same, "{report:?}");
        }
        Ok(())
    });
}

#[test]
fn wrong_rewrites_are_rejected_by_the_proof_and_by_execution() {
    check_each(&files_under(&fixture("linked"), ".wrong.wat"), |file| {
        let case = file.with_extension("").with_extension("wat");
        let (input, wrong) = (assemble(&case)?, assemble(file)?);
        ensure!(!unmet(&case, &wrong)?.is_empty(), "it is not wrong");
        let refusal = wasm_regcompact::prove(&input, &wrong).err().context("it was proved")?;
        ensure!(refusal.kind() == wasm_regcompact::ErrorKind::Unproved, "{refusal}");
        let difference =
            compare(&input, &wrong, &Options::default())?.difference.context("it runs the same")?;
        ensure!(difference.binding.as_ref().is_some_and(|it| it.contains("are one")), "{difference}");
        Ok(())
    });
}
