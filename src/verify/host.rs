//! The host of an instance: stub functions, the trace of their calls, and the limit on growth.

use super::Side;
use super::describe::describe;
use super::outline::Kind;
use super::plan::Paired;
use super::report::Mismatch;
use super::seeded_heap::SeededHeap;
use super::values::{Style, ValueGenerator};
use fastrand::Rng;
use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;
use wasmtime::{
    AsContextMut, Extern, Func, FuncType, Global, Instance, Memory, ResourceLimiter, Result, StoreContextMut,
    Trap, Val, format_err,
};

/// A call of the host is slow, so it is charged like this many instructions.
const FUEL_PER_CALL: u64 = 500;
/// Calls after this many are compared by a digest alone.
const CALLS_KEPT: usize = 1000;
/// How much memory a stub looks at behind each argument that could be a pointer.
const DIGESTED_BYTES: usize = 32;

pub(super) type Context<'a> = StoreContextMut<'a, Host>;

/// What the host knows about one instance.
pub(super) struct Host {
    side: Side,
    referents: Arc<[Paired]>,
    pub instance: Option<Instance>,
    pub memory: Option<Memory>,
    /// A few numeric globals, cheap enough to read at every call.
    pub watched_globals: Vec<Global>,
    /// By address. Filled when a function reference is first described.
    pub function_names: HashMap<usize, String>,
    pub functions_named: bool,
    /// Decides the answers of stubs.
    pub rng: Rng,
    pub trace: Trace,
    pub growth_budget: GrowthBudget,
}

impl Host {
    pub fn new(side: Side, referents: Arc<[Paired]>, growth_budget: GrowthBudget) -> Self {
        Host {
            side,
            referents,
            instance: None,
            memory: None,
            watched_globals: Vec::new(),
            function_names: HashMap::new(),
            functions_named: false,
            rng: Rng::with_seed(0),
            trace: Trace::default(),
            growth_budget,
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

/// The calls of stubs during one call of the module.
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
pub(super) struct GrowthBudget {
    bytes: usize,
    /// Growth was refused that the module's own limits allow.
    pub exceeded: bool,
}

impl GrowthBudget {
    pub fn of(bytes: usize) -> Self {
        GrowthBudget { bytes, exceeded: false }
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

impl ResourceLimiter for GrowthBudget {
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
pub(super) fn stub(store: &mut Context<'_>, name: String, ty: FuncType) -> Func {
    let (label, signature) = (name.clone(), ty.clone());
    let function = Func::new(store.as_context_mut(), ty, move |mut caller, arguments, results| {
        let store = &mut caller.as_context_mut();
        let fuel = store.get_fuel()?.checked_sub(FUEL_PER_CALL).ok_or(Trap::OutOfFuel)?;
        store.set_fuel(fuel)?;
        let call = format!(
            "{name}({}), seeing state {:08x}",
            describe(store, arguments),
            visible_state_digest(store, arguments)
        );
        store.data_mut().trace.record(call);
        let seed = store.data_mut().rng.u64(..);
        let answers = ValueGenerator::new(seed, Style::Answer, &SeededHeap::default(), &[])
            .values(store, signature.results());
        results.copy_from_slice(&answers.ok_or_else(|| format_err!("no result can be made for {name}"))?);
        Ok(())
    });
    let address = function.to_raw(store.as_context_mut()).addr();
    store.data_mut().function_names.insert(address, label);
    function
}

/// A digest of the state that a real host would most likely read, so that a write cannot cross a call
/// unseen: the memory behind the arguments, and the first globals.
fn visible_state_digest(store: &mut Context<'_>, arguments: &[Val]) -> u32 {
    let mut digest = DefaultHasher::new();
    read_watched_globals(store).hash(&mut digest);
    let memory = store.data().memory.map_or(&[][..], |memory| memory.data(&*store));
    for argument in arguments {
        let address = argument.i32().map(|it| u64::from(it as u32)).or(argument.i64().map(|it| it as u64));
        let rest =
            address.and_then(|address| memory.get(usize::try_from(address).ok()?..)).unwrap_or_default();
        rest[..rest.len().min(DIGESTED_BYTES)].hash(&mut digest);
    }
    digest.finish() as u32
}

pub(super) fn read_watched_globals(store: &mut Context<'_>) -> String {
    let watched_globals = store.data().watched_globals.clone();
    let values: Vec<_> = watched_globals.iter().map(|global| global.get(store.as_context_mut())).collect();
    describe(store, &values)
}
