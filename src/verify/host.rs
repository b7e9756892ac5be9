//! The world around a module: stand-ins for its imports, the trace of their calls, and its limits.

use super::Side;
use super::describe::describe;
use super::outline::Kind;
use super::plan::Paired;
use super::report::{Mismatch, printable};
use super::terrain::Terrain;
use super::values::{Maker, Style};
use fastrand::Rng;
use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;
use wasmtime::{
    AsContextMut, Extern, ExternType, Func, FuncType, Global, ImportType, Instance, Memory, MemoryType,
    ResourceLimiter, Result, StoreContextMut, Table, Tag, Trap, Val, ValType, format_err,
};

/// A call of the host is slow, so it is charged like this many instructions.
const FUEL_PER_CALL: u64 = 500;
/// Calls after this many are compared by a digest alone.
const CALLS_KEPT: usize = 1000;
/// How much memory a stand-in looks at behind each argument that could be a pointer.
const GLIMPSE_BYTES: usize = 32;
/// The least size of an imported memory. Side modules declare none, but need room for a stack.
const IMPORTED_MEMORY_BYTES: u64 = 1 << 20;

pub(super) type Context<'a> = StoreContextMut<'a, Host>;

/// What the host knows about one instance.
pub(super) struct Host {
    side: Side,
    referents: Arc<[Paired]>,
    pub instance: Option<Instance>,
    pub memory: Option<Memory>,
    /// A few numeric globals, cheap enough to read at every call.
    pub counters: Vec<Global>,
    /// By address. Filled when a function reference is first described.
    pub function_names: HashMap<usize, String>,
    pub functions_named: bool,
    /// Decides the answers of stand-ins.
    pub rng: Rng,
    pub trace: Trace,
    pub allowance: Allowance,
}

impl Host {
    pub fn new(side: Side, referents: Arc<[Paired]>, allowance: Allowance) -> Self {
        Host {
            side,
            referents,
            instance: None,
            memory: None,
            counters: Vec::new(),
            function_names: HashMap::new(),
            functions_named: false,
            rng: Rng::with_seed(0),
            trace: Trace::default(),
            allowance,
        }
    }
}

/// The functions or tags that both modules have, with their labels.
pub(super) fn referents(store: &mut Context<'_>, kind: Kind) -> Vec<(String, Extern)> {
    let Host { side, instance, .. } = *store.data();
    let all = Arc::clone(&store.data().referents);
    let find = |paired: &Paired| {
        Some((
            paired.label.clone(),
            instance?.get_export(store.as_context_mut(), &paired.item(side).handle())?,
        ))
    };
    all.iter().filter(|paired| paired.item(side).kind == kind).filter_map(find).collect()
}

/// The calls of stand-ins during one call of the module.
#[derive(Default)]
pub(super) struct Trace {
    first_calls: Vec<String>,
    count: usize,
    digest: DefaultHasher,
}

impl Trace {
    fn record(&mut self, call: String) {
        self.count += 1;
        call.hash(&mut self.digest);
        if self.first_calls.len() < CALLS_KEPT {
            self.first_calls.push(call);
        }
    }

    pub fn compare(&self, other: &Trace) -> std::result::Result<(), Mismatch> {
        for position in 0..self.first_calls.len().max(other.first_calls.len()) {
            let [first, second] =
                [self, other].map(|it| it.first_calls.get(position).map_or("none", |it| it));
            Mismatch::check(format_args!("host call {}", position + 1), first, second)?;
        }
        let [first, second] =
            [self, other].map(|it| format!("{} calls, digest {:016x}", it.count, it.digest.finish()));
        Mismatch::check(format_args!("a host call beyond the first {CALLS_KEPT}"), &first, &second)
    }
}

/// How many more bytes memories, tables and the garbage-collected heap may take.
pub(super) struct Allowance {
    bytes: usize,
    /// Growth was refused that the module's own limits allow.
    pub exceeded: bool,
}

impl Allowance {
    pub fn of(bytes: usize) -> Self {
        Allowance { bytes, exceeded: false }
    }

    fn grant(&mut self, current: usize, desired: usize, maximum: Option<usize>, unit: usize) -> Result<bool> {
        if maximum.is_some_and(|maximum| desired > maximum) {
            return Ok(false);
        }
        let left = self.bytes.checked_sub(desired.saturating_sub(current).saturating_mul(unit));
        self.exceeded |= left.is_none();
        self.bytes = left.ok_or_else(|| format_err!("it needs more memory than the limit allows"))?;
        Ok(true)
    }
}

impl ResourceLimiter for Allowance {
    fn memory_growing(&mut self, current: usize, desired: usize, maximum: Option<usize>) -> Result<bool> {
        self.grant(current, desired, maximum, 1)
    }

    fn table_growing(&mut self, current: usize, desired: usize, maximum: Option<usize>) -> Result<bool> {
        // An element is small, but comparing it costs as much as comparing this many bytes.
        self.grant(current, desired, maximum, 256)
    }

    // Each imported memory, table and tag counts as an instance of its own.
    fn instances(&self) -> usize {
        usize::MAX
    }
}

/// A function that records its calls and gives seeded answers.
pub(super) fn stand_in(store: &mut Context<'_>, name: String, ty: FuncType) -> Func {
    let (label, signature) = (name.clone(), ty.clone());
    let function = Func::new(store.as_context_mut(), ty, move |mut caller, arguments, results| {
        let store = &mut caller.as_context_mut();
        let fuel = store.get_fuel()?.checked_sub(FUEL_PER_CALL).ok_or(Trap::OutOfFuel)?;
        store.set_fuel(fuel)?;
        let call =
            format!("{name}({}), seeing state {:08x}", describe(store, arguments), glimpse(store, arguments));
        store.data_mut().trace.record(call);
        let seed = store.data_mut().rng.u64(..);
        let answers =
            Maker::new(seed, Style::Answer, &Terrain::default(), &[]).values(store, signature.results());
        results.copy_from_slice(&answers.ok_or_else(|| format_err!("no result can be made for {name}"))?);
        Ok(())
    });
    let address = function.to_raw(store.as_context_mut()).addr();
    store.data_mut().function_names.insert(address, label);
    function
}

/// A digest of the state that a real host would most likely read, so that a write cannot cross a call
/// unseen: the memory behind the arguments, and the first globals.
fn glimpse(store: &mut Context<'_>, arguments: &[Val]) -> u32 {
    let mut digest = DefaultHasher::new();
    read_counters(store).hash(&mut digest);
    let memory = store.data().memory.map_or(&[][..], |memory| memory.data(&*store));
    for argument in arguments {
        let address = argument.i32().map(|it| u64::from(it as u32)).or(argument.i64().map(|it| it as u64));
        let rest =
            address.and_then(|address| memory.get(usize::try_from(address).ok()?..)).unwrap_or_default();
        rest[..rest.len().min(GLIMPSE_BYTES)].hash(&mut digest);
    }
    digest.finish() as u32
}

pub(super) fn read_counters(store: &mut Context<'_>) -> String {
    let counters = store.data().counters.clone();
    let values: Vec<_> = counters.iter().map(|global| global.get(store.as_context_mut())).collect();
    describe(store, &values)
}

/// What imported constants hold. They often place segments, which only zero is sure to keep in bounds.
#[derive(Clone, Copy)]
pub(super) enum Constants {
    Seeded(u64),
    Zero,
}

/// Something that satisfies an import. It depends on the import's name and type, not on its position.
pub(super) fn provide(
    store: &mut Context<'_>,
    import: &ImportType<'_>,
    constants: Constants,
) -> Result<Extern> {
    let name = printable(&format!("{}.{}", import.module(), import.name()));
    let seed = if let Constants::Seeded(seed) = constants { seed } else { 0 };
    let seed = name.bytes().fold(seed, |seed, byte| Rng::with_seed(seed ^ u64::from(byte)).u64(..));
    let make = |store: &mut Context<'_>, ty: &ValType| {
        let value = Maker::new(seed, Style::Small, &Terrain::default(), &[]).value(store, ty);
        value.ok_or_else(|| format_err!("no value of type {ty} can be made for the import {name}"))
    };
    Ok(match import.ty() {
        ExternType::Func(ty) => stand_in(store, name.clone(), ty).into(),
        ExternType::Tag(ty) => Tag::new(store, &ty)?.into(),
        ExternType::Memory(ty) => {
            let roomy = (IMPORTED_MEMORY_BYTES / ty.page_size())
                .clamp(ty.minimum(), ty.maximum().unwrap_or(u64::MAX));
            let mut builder = MemoryType::builder();
            builder.min(roomy).max(ty.maximum()).memory64(ty.is_64()).page_size_log2(ty.page_size_log2());
            Memory::new(store, builder.build()?)?.into()
        }
        ExternType::Table(ty) => {
            let element = ValType::from(ty.element().clone());
            let filler = element.default_value().map_or_else(|| make(store, &element), Ok)?;
            Table::new(store, ty, filler.ref_().expect("tables hold references"))?.into()
        }
        ExternType::Global(ty) => {
            let integer = match constants {
                // A mutable integer is most often a stack pointer.
                _ if ty.mutability().is_var() => IMPORTED_MEMORY_BYTES / 2 + 16 * (seed % 64),
                Constants::Seeded(_) => 16 * (seed % 64),
                Constants::Zero => 0,
            };
            let value = match ty.content() {
                ValType::I32 => Val::I32(integer as i32),
                ValType::I64 => Val::I64(integer as i64),
                other => make(store, other)?,
            };
            Global::new(store, ty, value)?.into()
        }
    })
}
