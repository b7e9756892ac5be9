//! What a debugger and a backtrace show is the same before and after.

use super::debugger::{Values, watch};
use super::{BUILDS, read};
use crate::module::binary::compact;
use wasmparser::Operator;
use wasmtime::{Config, Engine, Linker, Module, Store, WasmBacktrace, WasmBacktraceDetails};

const LIMIT: i32 = 5;

fn before_and_after(build: &str) -> impl Iterator<Item = (Values, Values)> {
    let input = read(build);
    let has_effect = |operator: &Operator<'_>| {
        matches!(operator, Operator::Call { .. } | Operator::I32Store { .. } | Operator::I64Store { .. })
    };
    let [before, after] = [&input, &compact(&input, |_| {}).wasm].map(|wasm| {
        Vec::from_iter(watch(wasm, (LIMIT, 3), has_effect).into_iter().map(|(_, values)| values))
    });
    assert_eq!(before.len(), after.len(), "{build} stops at other places");
    let shows_limit = |values: &Values| {
        values.iter().any(|((path, _), &bits)| path.starts_with("limit#") && bits == LIMIT as u64)
    };
    assert!(
        before.iter().any(shows_limit) && after.iter().any(shows_limit),
        "{build} never shows its argument"
    );
    before.into_iter().zip(after)
}

#[test]
fn unoptimised_builds_keep_every_variable() {
    for build in ["O0-dwarf4", "O0-dwarf5"] {
        for (stop, (before, after)) in before_and_after(build).enumerate() {
            assert_eq!(after, before, "{build} at stop {stop}");
        }
    }
}

#[test]
fn optimised_builds_show_the_same_value_or_none() {
    for build in ["O2-dwarf4", "O2-dwarf5"] {
        let (mut shown_before, mut shown_after) = (0, 0);
        for (stop, (before, after)) in before_and_after(build).enumerate() {
            for (variable, value) in &after {
                assert_eq!(Some(value), before.get(variable), "{build}: {variable:?} at stop {stop}");
            }
            shown_before += before.len();
            shown_after += after.len();
        }
        assert!(2 * shown_after > shown_before, "{build} shows {shown_after} of {shown_before} values");
    }
}

/// The function, file and line of each frame when the fixture divides by zero.
fn backtrace(wasm: &[u8]) -> Vec<String> {
    let engine = Engine::new(Config::new().wasm_backtrace_details(WasmBacktraceDetails::Enable)).unwrap();
    let mut linker = Linker::new(&engine);
    linker.func_wrap("env", "observe", |_: i32, _: i64| {}).unwrap();
    let mut store = Store::new(&engine, ());
    let instance = linker.instantiate(&mut store, &Module::new(&engine, wasm).unwrap()).unwrap();
    let trap = instance
        .get_typed_func::<_, i32>(&mut store, "run")
        .unwrap()
        .call(&mut store, (LIMIT, 0))
        .unwrap_err();
    let symbols =
        trap.downcast_ref::<WasmBacktrace>().unwrap().frames().iter().flat_map(|frame| frame.symbols());
    let describe = |symbol: &wasmtime::FrameSymbol| {
        let file = symbol.file().unwrap().trim_start_matches("./");
        format!("{} {file}:{}", symbol.name().unwrap(), symbol.line().unwrap())
    };
    symbols.map(describe).collect()
}

#[test]
fn a_trap_names_the_same_files_and_lines() {
    for build in BUILDS {
        let input = read(build);
        let expected = ["divide shares.c:4", "checked_share shares.c:9", "run ledger.c:61"];
        assert_eq!(backtrace(&input), expected, "{build} before");
        assert_eq!(backtrace(&compact(&input, |_| {}).wasm), expected, "{build} after");
    }
}
