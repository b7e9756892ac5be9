//! The oracle that runs both versions in WAMR's fast interpreter and in wasmi 0.51. wasmtime says what is right.

use super::oracle::{Finding, ensure};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;
use wasmtime::{Caller, Config, Engine, ExternType, Linker, Module, Store, Val, ValType};

pub const ENGINES: [&str; 2] = ["wamr", "wasmi"];

const ARGUMENTS: [[u64; 4]; 5] =
    [[0, 0, 0, 0], [1, 2, 9, 1], [10, 0, 3, 7], [42, 1, 0, 100], [u64::MAX, 5, 1, 0]];

/// The program of `tests/interpreters/`, which cargo puts beside the fuzz targets and above the tests.
static PROGRAM: LazyLock<Option<PathBuf>> = LazyLock::new(|| {
    let name = format!("interpret{}", std::env::consts::EXE_SUFFIX);
    std::env::current_exe()
        .ok()?
        .ancestors()
        .take(3)
        .map(|folder| folder.join(&name))
        .find(|path| path.is_file())
});

pub const NOT_BUILT: &str = "WAMR and wasmi: run `cargo build -p wasm-regcompact-interpreters`";

pub fn are_built() -> bool {
    PROGRAM.is_some()
}

/// Every function that an engine runs rightly in `input` must run rightly in `output`. Each call must end soon.
/// Returns how many calls were compared in each of [`ENGINES`].
pub fn run_both(input: &[u8], output: &[u8]) -> Result<[usize; 2], Finding> {
    let Ok((calls, right)) = in_wasmtime(input) else { return Ok([0; 2]) };
    let folder = tempfile::tempdir().unwrap();
    let [input, output] = [("input", input), ("output", output)].map(|(name, wasm)| {
        std::fs::write(folder.path().join(name), wasm).unwrap();
        folder.path().join(name)
    });
    let mut compared = [0; 2];
    for (engine, compared) in ENGINES.into_iter().zip(&mut compared) {
        let before = interpret(engine, &input, &calls);
        let (calls, right): (Vec<_>, Vec<_>) =
            (calls.chunks(ARGUMENTS.len()).zip(right.chunks(ARGUMENTS.len())))
                .zip(before.chunks(ARGUMENTS.len()))
                .filter(|((_, right), before)| right == before)
                .flat_map(|((calls, right), _)| calls.iter().cloned().zip(right))
                .unzip();
        let after = interpret(engine, &output, &calls);
        for (rank, (call, right)) in calls.iter().zip(right).enumerate() {
            let got = after.get(rank).map_or("nothing", String::as_str);
            let details = format_args!("in {engine}, `{call}` gives {got}, not {right}");
            ensure(got == right, "an interpreter runs it differently", details)?;
        }
        *compared = calls.len();
    }
    Ok(compared)
}

fn interpret(engine: &str, module: &Path, calls: &[String]) -> Vec<String> {
    let output =
        Command::new(PROGRAM.as_ref().expect(NOT_BUILT)).arg(engine).arg(module).args(calls).output();
    String::from_utf8_lossy(&output.unwrap().stdout).lines().map(str::to_owned).collect()
}

/// The calls of each export that has only numbers in its type, and what `interpret` should print for them. It is
/// an error if the module needs more of a host than `interpret` has.
fn in_wasmtime(wasm: &[u8]) -> wasmtime::Result<(Vec<String>, Vec<String>)> {
    // Without the features that neither interpreter has, such a module is refused before it is compiled.
    static ENGINE: LazyLock<Engine> = LazyLock::new(|| {
        let mut config = Config::new();
        config
            .wasm_gc(false)
            .wasm_exceptions(false)
            .wasm_threads(false)
            .wasm_relaxed_simd(false)
            .wasm_simd(false);
        Engine::new(config.cranelift_opt_level(wasmtime::OptLevel::None)).unwrap()
    });
    let mut linker = Linker::new(&ENGINE);
    linker.func_wrap("host", "ask", |question: i32| question.rotate_left(5))?;
    linker.func_wrap("host", "tell", |mut caller: Caller<'_, i64>, value: i64| {
        *caller.data_mut() = caller.data().wrapping_mul(31) ^ value;
    })?;
    let module = Module::new(&ENGINE, wasm)?;
    let (mut calls, mut lines) = (Vec::new(), Vec::new());
    for export in module.exports() {
        let ExternType::Func(ty) = export.ty() else { continue };
        if !ty.params().chain(ty.results()).all(|ty| ty.is_num()) {
            continue;
        }
        for arguments in ARGUMENTS {
            let arguments: Vec<_> = arguments.into_iter().cycle().take(ty.params().len()).collect();
            let mut store = Store::new(&ENGINE, 0);
            let instance = linker.instantiate(&mut store, &module)?;
            let mut call = |name, arguments: &[u64]| {
                let function = instance.get_func(&mut store, name)?;
                let ty = function.ty(&store);
                let arguments: Vec<_> = ty.params().zip(arguments).map(from_bits).collect();
                let mut results = vec![Val::I32(0); ty.results().len()];
                function.call(&mut store, &arguments, &mut results).ok()?;
                Some(results.iter().map(to_bits).collect::<Vec<_>>())
            };
            let outcome =
                call(export.name(), &arguments).map_or("trap".into(), |results| format!("{results:?}"));
            let digest = call("digest", &[]);
            lines.push(format!("{outcome} {} {digest:?}", store.data()));
            calls
                .push(arguments.iter().fold(export.name().to_owned(), |call, bits| format!("{call} {bits}")));
        }
    }
    Ok((calls, lines))
}

fn from_bits((ty, &bits): (ValType, &u64)) -> Val {
    match ty {
        ValType::I32 => Val::I32(bits as i32),
        ValType::F32 => Val::F32(bits as u32),
        ValType::F64 => Val::F64(bits),
        _ => Val::I64(bits as i64),
    }
}

fn to_bits(value: &Val) -> u64 {
    match *value {
        Val::I32(value) => (value as u32).into(),
        Val::F32(bits) => bits.into(),
        Val::F64(bits) => bits,
        _ => value.unwrap_i64() as u64,
    }
}
