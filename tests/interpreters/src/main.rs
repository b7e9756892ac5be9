//! `interpret wamr|wasmi` runs a module in one interpreter. It is a process of its own, so that an engine's crash or
//! hang loses only some calls, and so that nothing else needs cmake and libclang.
//!
//! The arguments that follow are the module's path, and then one for each call: `EXPORT BITS...`. Each call gets a new
//! instance, and prints a line: the bits of its results or `trap`, the hash of what it told the host, and the result of
//! the export `digest`, if there is one. A module that the engine cannot load prints nothing.

use std::sync::atomic::{AtomicI64, Ordering::Relaxed};
use std::time::Duration;

const TIME_LIMIT: Duration = Duration::from_secs(30);

/// Calls an export of one instance. None is a trap, or an export that is missing.
type Instance = Box<dyn FnMut(&str, &[u64]) -> Option<Vec<u64>>>;
/// Makes a new instance each time.
type Instantiate = Box<dyn Fn() -> Option<Instance>>;

static TOLD: AtomicI64 = AtomicI64::new(0);

fn ask(question: i32) -> i32 {
    question.rotate_left(5)
}

fn tell(value: i64) {
    TOLD.store(TOLD.load(Relaxed).wrapping_mul(31) ^ value, Relaxed);
}

fn wamr(wasm: Vec<u8>) -> Option<Instantiate> {
    use wamrx::{Engine, FuncType, InstanceConfig, Linker, Module, Val, ValType};
    let from_bits = |(ty, &bits): (&ValType, &u64)| match ty {
        ValType::I32 => Val::I32(bits as i32),
        ValType::I64 => Val::I64(bits as i64),
        ValType::F32 => Val::F32(f32::from_bits(bits as u32)),
        ValType::F64 => Val::F64(f64::from_bits(bits)),
    };
    let to_bits = |value: &Val| match *value {
        Val::I32(value) => u64::from(value as u32),
        Val::I64(value) => value as u64,
        Val::F32(value) => value.to_bits().into(),
        Val::F64(value) => value.to_bits(),
    };
    let engine = Engine::new().ok()?;
    let mut linker = Linker::new(&engine);
    let (ask_type, tell_type) =
        (FuncType::new([ValType::I32], [ValType::I32]), FuncType::new([ValType::I64], []));
    linker
        .define_func("host", "ask", ask_type, move |args, results| {
            results[0] = Val::I32(ask(to_bits(&args[0]) as i32))
        })
        .ok()?;
    linker.define_func("host", "tell", tell_type, move |args, _| tell(to_bits(&args[0]) as i64)).ok()?;
    Some(Box::new(move || {
        let mut config = InstanceConfig::new();
        config.exec_stack_size(1 << 20).heap_size(0);
        let instance = linker.instantiate_with(Module::new(&engine, &wasm).ok()?, &config).ok()?;
        Some(Box::new(move |name, arguments| {
            let function = instance.get_func(name).ok()?;
            let arguments: Vec<_> = function.ty().params().iter().zip(arguments).map(from_bits).collect();
            let mut results: Vec<_> = function.ty().results().iter().map(|ty| ty.default_value()).collect();
            function.call(&arguments, &mut results).ok()?;
            Some(results.iter().map(to_bits).collect())
        }))
    }))
}

fn wasmi(wasm: Vec<u8>) -> Option<Instantiate> {
    use wasmi::{Engine, F32, F64, Linker, Module, Store, Val, ValType};
    let from_bits = |(ty, &bits): (&ValType, &u64)| match ty {
        ValType::I32 => Val::I32(bits as i32),
        ValType::F32 => Val::F32(F32::from_bits(bits as u32)),
        ValType::F64 => Val::F64(F64::from_bits(bits)),
        _ => Val::I64(bits as i64),
    };
    let to_bits = |value: &Val| match *value {
        Val::I32(value) => Some(u64::from(value as u32)),
        Val::I64(value) => Some(value as u64),
        Val::F32(value) => Some(value.to_bits().into()),
        Val::F64(value) => Some(value.to_bits()),
        _ => None,
    };
    let module = Module::new(&Engine::default(), wasm).ok()?;
    let mut linker = Linker::new(module.engine());
    linker.func_wrap("host", "ask", ask).ok()?.func_wrap("host", "tell", tell).ok()?;
    Some(Box::new(move || {
        let mut store = Store::new(module.engine(), ());
        let instance = linker.instantiate_and_start(&mut store, &module).ok()?;
        Some(Box::new(move |name, arguments| {
            let function = instance.get_func(&store, name)?;
            let ty = function.ty(&store);
            let arguments: Vec<_> = ty.params().iter().zip(arguments).map(from_bits).collect();
            let mut results: Vec<_> = ty.results().iter().copied().map(Val::default).collect();
            function.call(&mut store, &arguments, &mut results).ok()?;
            results.iter().map(to_bits).collect()
        }))
    }))
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let words: Vec<String> = std::env::args().collect();
    let (load, path, calls): (fn(_) -> _, _, _) = match &words[1..] {
        [engine, path, calls @ ..] if engine == "wamr" => (wamr, path, calls),
        [engine, path, calls @ ..] if engine == "wasmi" => (wasmi, path, calls),
        _ => return Err("usage: interpret wamr|wasmi MODULE CALL...".into()),
    };
    std::thread::spawn(|| {
        std::thread::sleep(TIME_LIMIT);
        std::process::exit(1);
    });
    let Some(instantiate) = load(std::fs::read(path)?) else { return Ok(()) };
    for call in calls {
        let mut words = call.split(' ');
        let name = words.next().unwrap_or_default();
        let arguments: Vec<u64> = words.map(str::parse).collect::<Result<_, _>>()?;
        let Some(mut instance) = instantiate() else { break };
        TOLD.store(0, Relaxed);
        let outcome = instance(name, &arguments).map_or("trap".into(), |results| format!("{results:?}"));
        println!("{outcome} {} {:?}", TOLD.load(Relaxed), instance("digest", &[]));
    }
    Ok(())
}
