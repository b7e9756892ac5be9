//! Runs two operators in both orders in wasmtime. It has a host of its own, and does not use `verify`.

use super::operators::{self, IMPORTS, Operators, PARAMS};
use crate::support::wasm;
use fastrand::Rng;
use wasmtime::{Config, Engine, Instance, Module, Result, Store, Trap, TypedFunc, WasmFeatures};

/// The values of [`PARAMS`].
type Arguments = (i32, i32, i32, i32);

/// The two results or the trap, and a digest of the state afterwards.
type Observation = (Result<[i32; 2], Trap>, i32);

/// Arguments with which no access traps.
const IN_BOUNDS: Arguments = (0, 0, 0x1234, 0);
pub const WITHOUT_TRAPS: [Arguments; 2] = [IN_BOUNDS, (0, 0, 0x4321, 0)];
/// Arguments that lie just outside a memory or a table until it grows.
const PAST_THE_END: Arguments = (0x1_0000, 2, 0x1234, 0);
/// Arguments that between them cause every kind of trap. As floats, the values are 0, NaN and too large.
const TRAPPING: [Arguments; 3] = [(1 << 30, 1000, 0, 1), (1 << 30, 1000, -1, 0), (0, 0, 0x7f00_0000, 0)];
const SEEDED_TRIALS: usize = 6;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Imports {
    Apart,
    Aliased,
}

pub struct Experiment {
    host: Module,
    /// It exports each operator as a function, under its position.
    guest: Module,
}

impl Experiment {
    pub fn new(operators: &Operators) -> Result<Self> {
        let function =
            |name: &str, code: &str| format!("(func (export \"{name}\") {PARAMS} (result i32) {code})\n");
        let mut functions = String::new();
        for (position, operator) in operators.all.iter().enumerate() {
            let result = if operator.has_result { "" } else { "i32.const 0" };
            functions += &function(&position.to_string(), &format!("{} {result}", operator.code));
        }
        let mix =
            |&probe: &usize| format!(" i32.const 1000003 i32.mul {} i32.add", operators.all[probe].code);
        functions += &function(
            "state",
            &format!("i32.const 0{}", operators.probes.iter().map(mix).collect::<String>()),
        );
        let mut config = Config::new();
        config.wasm_features(WasmFeatures::WASM3, true).shared_memory(true).wasm_backtrace_max_frames(None);
        // wasmtime 48 panics when a signal reports an access outside an imported shared memory.
        config
            .signals_based_traps(false)
            .memory_reservation(4 << 20)
            .memory_guard_size(0)
            .memory_init_cow(false);
        let engine = Engine::new(&config)?;
        Ok(Experiment {
            host: Module::new(&engine, wasm(&operators::host()))?,
            guest: Module::new(&engine, wasm(&operators::module(&functions)))?,
        })
    }

    /// Whether the two orders of a pair differ in a result, in the kind of a trap, or in the state that
    /// they leave.
    pub fn order_matters(&self, pair: [usize; 2], imports: Imports) -> Result<bool> {
        let mut rng = Rng::with_seed((pair[0] << 16 | pair[1]) as u64);
        let mut draw = || {
            let mut pick = |choices: &[i32]| choices[rng.usize(..choices.len())];
            (
                pick(&[0, 0, 1 << 30]),
                pick(&[0, 0, 1000]),
                pick(&[0, -1, 7, 0x55, 0x7f00_0000]),
                pick(&[0, 0, 1]),
            )
        };
        let seeded = (0..SEEDED_TRIALS).map(|_| [draw(), draw()]);
        let both_trap = TRAPPING.into_iter().flat_map(|first| TRAPPING.map(|second| [first, second]));
        let trials: Vec<_> = [WITHOUT_TRAPS].into_iter().chain(seeded).chain(both_trap).collect();
        // Growth shows only in a first trial, so the second series has new instances.
        Ok(self.orders_differ(pair, &trials, imports)?
            || self.orders_differ(pair, &[[PAST_THE_END; 2]], imports)?)
    }

    /// The same for the given arguments of the two operators.
    pub fn orders_differ(
        &self,
        pair: [usize; 2],
        trials: &[[Arguments; 2]],
        imports: Imports,
    ) -> Result<bool> {
        Ok(self.run(pair, [0, 1], trials, imports)? != self.run(pair, [1, 0], trials, imports)?)
    }

    /// Makes all the trials on one new instance.
    fn run(
        &self,
        pair: [usize; 2],
        order: [usize; 2],
        trials: &[[Arguments; 2]],
        imports: Imports,
    ) -> Result<Vec<Observation>> {
        let store = &mut Store::new(self.host.engine(), ());
        let host = Instance::new(&mut *store, &self.host, &[])?;
        let objects = self.guest.imports().map(|import| {
            let pair = IMPORTS.iter().find(|pair| imports == Imports::Aliased && pair[1].0 == import.name());
            host.get_export(&mut *store, pair.map_or(import.name(), |pair| pair[0].0)).unwrap()
        });
        let objects: Vec<_> = objects.collect();
        let guest = Instance::new(&mut *store, &self.guest, &objects)?;
        let [first, second, state]: [TypedFunc<Arguments, i32>; 3] =
            [pair[0].to_string(), pair[1].to_string(), "state".into()]
                .map(|name| guest.get_typed_func(&mut *store, &name).unwrap());
        let mut observations = Vec::new();
        for arguments in trials {
            let outcome = order.into_iter().try_fold([0; 2], |mut results, side| {
                let result = [&first, &second][side].call(&mut *store, arguments[side]);
                results[side] = result.map_err(|error| error.downcast::<Trap>().unwrap())?;
                Ok(results)
            });
            observations.push((outcome, state.call(&mut *store, IN_BOUNDS)?));
        }
        Ok(observations)
    }
}
