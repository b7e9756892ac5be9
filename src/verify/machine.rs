//! One instance of one module: makes a call on it, and compares its state with the other module's.

use super::Side;
use super::describe::describe;
use super::host::{Context, GrowthBudget, Host, Trace};
use super::imports::{Linkage, provide_all};
use super::outline::Item;
use super::plan::{Paired, Plan, Target};
use super::report::{Mismatch, one_line};
use super::seeded_heap::SeededHeap;
use super::values::{Style, ValueGenerator};
use fastrand::Rng;
use std::sync::Arc;
use wasmtime::{AsContextMut, Extern, Func, Global, Instance, Memory, RootScope, Store, Table, Trap, Val};

/// What a module may take before any of its code runs: a full 32-bit memory, and as much again.
const INITIAL_BYTES: u64 = 8 << 30;
/// How many numeric globals are compared after every call.
const WATCHED_GLOBALS: usize = 16;
/// A memory of this size belongs to a whole program, with a runtime.
const PROGRAM_BYTES: usize = 1 << 20;
/// Comparing a global or a table element takes about as long as comparing this much memory.
const BYTES_PER_VALUE: usize = 8 << 10;

/// One call, to be made on both modules.
#[derive(Clone)]
pub(super) struct Call<'a> {
    pub target: &'a Target,
    pub arguments: Arguments<'a>,
    pub seed: u64,
    pub fuel: u64,
    pub memory_limit: usize,
}

#[derive(Clone)]
pub(super) enum Arguments<'a> {
    /// Numbers and nulls, which belong to no store.
    Given(Vec<Val>),
    Seeded(Style, &'a SeededHeap),
}

/// How a call ended, from the most telling to the least.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Ending {
    Returned,
    /// It trapped or threw.
    Failed,
    /// It met a limit that the other module need not meet at the same point.
    Undecided,
    /// No arguments could be made.
    NotCalled,
}

impl Ending {
    pub fn is_verdict(self) -> bool {
        matches!(self, Ending::Returned | Ending::Failed)
    }
}

/// What one call did, apart from its writes to the module's state.
pub(super) struct Observation {
    pub call: String,
    pub ending: Ending,
    pub outcome: String,
    /// The call may have written to the objects that it was given.
    arguments_after: String,
    trace: Trace,
    pub fuel_used: u64,
}

impl Observation {
    pub fn compare(&self, other: &Self) -> Result<(), Mismatch> {
        self.trace.compare(&other.trace)?;
        Mismatch::check("the outcome", &self.outcome, &other.outcome)?;
        Mismatch::check("an argument", &self.arguments_after, &other.arguments_after)
    }
}

/// How much of the state to compare.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Depth {
    /// The first numeric globals.
    WatchedGlobals,
    /// All that code can write.
    Writable,
    All,
}

pub(super) struct Machine<'a> {
    plan: &'a Plan,
    side: Side,
    store: Store<Host>,
    instance: Instance,
    /// One for each of [`Plan::state`].
    state: Vec<Extern>,
    /// Which of `state` are [`Host::watched_globals`].
    watched_globals: Vec<usize>,
}

impl<'a> Machine<'a> {
    /// Instantiates a module, without calling its start function.
    pub fn new(plan: &'a Plan, side: Side, linkage: Linkage<'_>) -> wasmtime::Result<Self> {
        let module = &plan.modules[side as usize];
        let growth_budget = GrowthBudget::of(usize::try_from(INITIAL_BYTES).unwrap_or(usize::MAX));
        let mut store =
            Store::new(module.engine(), Host::new(side, Arc::clone(&plan.referents), growth_budget));
        store.limiter(|host| &mut host.growth_budget);
        store.set_fuel(plan.instantiation_fuel)?;
        let imports = provide_all(&mut store.as_context_mut(), plan, side, linkage)?;
        let instance = Instance::new(&mut store, module, &imports)?;
        let export = |paired: &Paired| instance.get_export(&mut store, &paired.item(side).handle());
        let state: Vec<_> =
            plan.state.iter().map(export).map(|it| it.expect("all state is exported")).collect();
        let numeric =
            |item: &Extern| item.clone().into_global().filter(|it| !it.ty(&store).content().is_ref());
        let (watched_globals, globals) = state
            .iter()
            .enumerate()
            .filter_map(|(at, item)| Some((at, numeric(item)?)))
            .take(WATCHED_GLOBALS)
            .unzip();
        let host = store.data_mut();
        host.instance = Some(instance);
        host.memory = state.iter().find_map(|item| item.clone().into_memory());
        host.watched_globals = globals;
        Ok(Machine { plan, side, store, instance, state, watched_globals })
    }

    pub fn locate_heap(&self) -> SeededHeap {
        let locate =
            |memory: Memory| SeededHeap::locate(memory.data(&self.store), memory.ty(&self.store).is_64());
        self.store.data().memory.map(locate).unwrap_or_default()
    }

    /// Writes to the first memory, at an address that [`Self::locate_heap`] found.
    pub fn write(&mut self, address: usize, bytes: &[u8]) {
        if let Some(memory) = self.store.data().memory {
            memory.data_mut(&mut self.store)[address..][..bytes.len()].copy_from_slice(bytes);
        }
    }

    /// The first global, if it looks like a stack pointer that a runtime has yet to set, as Go's does.
    pub fn unset_stack_pointer(&mut self) -> Option<Global> {
        let (global, memory) = (*self.store.data().watched_globals.first()?, self.store.data().memory?);
        let compiled =
            memory.data_size(&self.store) >= PROGRAM_BYTES && global.ty(&self.store).mutability().is_var();
        (compiled && global.get(&mut self.store).i32() == Some(0)).then_some(global)
    }

    pub fn set_stack_pointer(&mut self, address: usize) {
        if let Some(global) = self.unset_stack_pointer() {
            global.set(&mut self.store, Val::I32(address as i32)).expect("it is a mutable i32");
        }
    }

    pub fn call(&mut self, call: &Call<'_>) -> Observation {
        let host = self.store.data_mut();
        host.rng = Rng::with_seed(!call.seed);
        host.growth_budget = GrowthBudget::of(call.memory_limit);
        let mut scope = RootScope::new(&mut self.store);
        let store = &mut scope.as_context_mut();
        store.set_fuel(call.fuel).expect("the engine counts fuel");
        let handle = call.target.functions[self.side as usize].map(|index| Item::function(index).handle());
        let function = handle.and_then(|handle| self.instance.get_func(store.as_context_mut(), &handle));
        let function = function.unwrap_or_else(|| Func::wrap(store.as_context_mut(), || {}));
        let arguments = match &call.arguments {
            Arguments::Given(values) => Some(values.clone()),
            Arguments::Seeded(style, heap) => {
                let ty = function.ty(&store);
                ValueGenerator::new(call.seed, *style, heap, &call.target.constants)
                    .values(store, ty.params())
            }
        };
        let shown =
            format!("{}({})", call.target.label, describe(store, arguments.as_deref().unwrap_or_default()));
        let (ending, outcome) = match &arguments {
            Some(arguments) => run(store, function, arguments, self.plan.shares_memory),
            None => (Ending::NotCalled, "no arguments can be made".into()),
        };
        Observation {
            call: shown,
            ending,
            outcome,
            arguments_after: describe(store, &arguments.unwrap_or_default()),
            trace: std::mem::take(&mut store.data_mut().trace),
            fuel_used: call.fuel.saturating_sub(store.get_fuel().unwrap_or(0)),
        }
    }

    /// What it costs to compare the writable state, in bytes of memory.
    pub fn weight(&self) -> usize {
        let weigh = |item: &Extern| match item {
            Extern::Memory(memory) => memory.data_size(&self.store),
            Extern::Table(_) if !self.plan.writes_tables => 0,
            Extern::Table(table) => (table.size(&self.store) as usize).saturating_mul(BYTES_PER_VALUE),
            _ => BYTES_PER_VALUE,
        };
        self.state.iter().map(weigh).fold(0, usize::saturating_add)
    }

    pub fn compare(&mut self, other: &mut Self, depth: Depth) -> Result<(), Mismatch> {
        let positions = match depth {
            Depth::WatchedGlobals => self.watched_globals.clone(),
            Depth::Writable | Depth::All => (0..self.state.len()).collect(),
        };
        let (mut first, mut second) = (RootScope::new(&mut self.store), RootScope::new(&mut other.store));
        let (first, second) = (&mut first.as_context_mut(), &mut second.as_context_mut());
        for position in positions {
            let label = &self.plan.state[position].label;
            match (&self.state[position], &other.state[position]) {
                (Extern::Global(a), Extern::Global(b)) => {
                    let values = (a.get(first.as_context_mut()), b.get(second.as_context_mut()));
                    Mismatch::check(label, &describe(first, &[values.0]), &describe(second, &[values.1]))?;
                }
                (Extern::Memory(a), Extern::Memory(b)) => {
                    compare_memories(label, a.data(&first), b.data(&second))?
                }
                (Extern::Table(a), Extern::Table(b)) if depth == Depth::All || self.plan.writes_tables => {
                    compare_tables(label, (first, a), (second, b))?;
                }
                _ => {}
            }
        }
        Ok(())
    }
}

fn run(store: &mut Context<'_>, function: Func, arguments: &[Val], shares_memory: bool) -> (Ending, String) {
    let mut results = vec![Val::I32(0); function.ty(&store).results().len()];
    let result = function.call(store.as_context_mut(), arguments, &mut results);
    let exception = store.take_pending_exception();
    let undecided = |why: &str| (Ending::Undecided, format!("no verdict: {why}"));
    if store.data().growth_budget.exceeded {
        return undecided("out of memory");
    }
    match (result, exception) {
        (Ok(()), _) if results.is_empty() => (Ending::Returned, "returned".into()),
        (Ok(()), _) => (Ending::Returned, format!("returned {}", describe(store, &results))),
        (Err(_), Some(exception)) => {
            (Ending::Failed, format!("threw {}", describe(store, &[exception.into()])))
        }
        (Err(error), None) => match error.downcast_ref::<Trap>() {
            Some(Trap::OutOfFuel) => undecided("out of fuel"),
            Some(Trap::StackOverflow) => undecided("out of stack"),
            Some(Trap::AllocationTooLarge) => undecided("out of memory"),
            // The memory was unshared so that this wait would not block.
            Some(Trap::AtomicWaitNonSharedMemory) if shares_memory => {
                undecided("it waits for another thread")
            }
            Some(trap) => (Ending::Failed, trap.to_string()),
            None => undecided(&one_line(&error.root_cause().to_string())),
        },
    }
}

fn compare_memories(label: &str, first: &[u8], second: &[u8]) -> Result<(), Mismatch> {
    if first == second {
        return Ok(());
    }
    let sizes = [first, second].map(|memory| format!("{} bytes", memory.len()));
    Mismatch::check(format_args!("the size of {label}"), &sizes[0], &sizes[1])?;
    let address = first.iter().zip(second).take_while(|(a, b)| a == b).count();
    let sides =
        [first, second].map(|memory| format!("{:02x?}", &memory[address..memory.len().min(address + 8)]));
    Err(Mismatch { subject: format!("{label} at {address:#x}"), sides })
}

fn compare_tables(
    label: &str,
    (first, a): (&mut Context<'_>, &Table),
    (second, b): (&mut Context<'_>, &Table),
) -> Result<(), Mismatch> {
    let (size, other_size) = (a.size(&first), b.size(&second));
    Mismatch::check(format_args!("the size of {label}"), &size.to_string(), &other_size.to_string())?;
    (0..size).try_for_each(|index| {
        let element = |store: &mut Context<'_>, table: &Table| {
            let element = table.get(store.as_context_mut(), index).map(Val::from);
            describe(store, element.as_slice())
        };
        Mismatch::check(format_args!("{label} at {index}"), &element(first, a), &element(second, b))
    })
}
