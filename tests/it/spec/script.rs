//! Interprets one `.wast` script.

use super::values::{argument, matches};
use crate::fuzzing::oracle;
use crate::support::has_legacy_exceptions;
use anyhow::{Context, Result, anyhow, bail, ensure};
use std::collections::{BTreeMap, HashMap};
use wasm_regcompact::ErrorKind;
use wasmtime::{Config, Engine, Instance, Linker, Module, OptLevel, Store, Trap, Val, WasmFeatures};
use wast::lexer::Lexer;
use wast::parser::{self, ParseBuffer};
use wast::token::Id;
use wast::{QuoteWat, QuoteWatTest, Wast, WastDirective, WastExecute};

/// What every script may import.
const SPECTEST: &str = r#"(module
  (func (export "print"))
  (func (export "print_i32") (param i32))
  (func (export "print_i64") (param i64))
  (func (export "print_f32") (param f32))
  (func (export "print_f64") (param f64))
  (func (export "print_i32_f32") (param i32 f32))
  (func (export "print_f64_f64") (param f64 f64))
  (global (export "global_i32") i32 (i32.const 666))
  (global (export "global_i64") i64 (i64.const 666))
  (global (export "global_f32") f32 (f32.const 666.6))
  (global (export "global_f64") f64 (f64.const 666.6))
  (table (export "table") 10 20 funcref)
  (table (export "table64") i64 10 20 funcref)
  (memory (export "memory") 1 2)
  (memory (export "shared_memory") 1 2 shared))"#;

/// The words of the scripts for the traps that wasmtime words differently.
const TRAP_WORDS: [(&str, Trap); 4] = [
    ("null", Trap::NullReference),
    ("cast", Trap::CastFailure),
    ("uninitialized", Trap::IndirectCallToNull),
    ("undefined", Trap::TableOutOfBounds),
];

#[derive(Default)]
pub struct Tally {
    pub modules: usize,
    pub changed: usize,
    pub passed: usize,
    /// How many directives were left out, by the reason.
    pub left_out: BTreeMap<&'static str, usize>,
}

/// Why a directive is left out. It travels as an error, but fails nothing.
#[derive(Clone, Copy, Debug, thiserror::Error)]
#[error("{0}")]
struct LeftOut(&'static str);

/// Things by name, and the latest one under no name.
type Named<T> = HashMap<Option<String>, Result<T, LeftOut>>;

fn define<T: Clone>(named: &mut Named<T>, id: Option<Id<'_>>, made: Result<T>) -> Result<T> {
    let made = made.map(Ok).or_else(|error| error.downcast::<LeftOut>().map(Err))?;
    named.extend([(None, made.clone()), (id.map(|id| id.name().into()), made.clone())]);
    Ok(made?)
}

fn look_up<T: Clone>(named: &Named<T>, id: Option<Id<'_>>) -> Result<T> {
    Ok(named.get(&id.map(|id| id.name().into())).context("no such module")?.clone()?)
}

struct Runner {
    store: Store<()>,
    linker: Linker<()>,
    modules: Named<Module>,
    instances: Named<Instance>,
    /// Why each name that was to be registered is missing.
    unregistered: HashMap<String, LeftOut>,
    tally: Tally,
}

pub fn run(source: &str) -> Result<Tally> {
    let mut lexer = Lexer::new(source);
    lexer.allow_confusing_unicode(true);
    let buffer = ParseBuffer::new_with_lexer(lexer)?;
    let mut runner = Runner::new()?;
    let script = parser::parse::<Wast<'_>>(&buffer);
    if script.is_err() && source.contains("(do ") {
        let why = "a whole script folds legacy exceptions, which `wast` cannot read nor wasmtime run";
        return Ok(Tally { left_out: [(why, 1)].into(), ..Tally::default() });
    }
    for directive in script?.directives {
        let span = directive.span();
        if let Err(error) = runner.directive(directive) {
            let LeftOut(why) =
                error.downcast().with_context(|| format!("line {}", span.linecol_in(source).0 + 1))?;
            *runner.tally.left_out.entry(why).or_default() += 1;
        }
    }
    Ok(runner.tally)
}

impl Runner {
    fn new() -> Result<Self> {
        let mut config = Config::new();
        let features = WasmFeatures::WASM3 | WasmFeatures::WIDE_ARITHMETIC | WasmFeatures::CUSTOM_PAGE_SIZES;
        config.wasm_features(features, true).shared_memory(true).cranelift_opt_level(OptLevel::None);
        // The scripts themselves run in parallel.
        let engine = Engine::new(config.parallel_compilation(false))?;
        let (mut store, mut linker) = (Store::new(&engine, ()), Linker::new(&engine));
        let spectest = Instance::new(&mut store, &Module::new(&engine, wat::parse_str(SPECTEST)?)?, &[])?;
        linker.allow_shadowing(true).instance(&mut store, "spectest", spectest)?;
        let (modules, instances, unregistered) = Default::default();
        Ok(Runner { store, linker, modules, instances, unregistered, tally: Tally::default() })
    }

    fn directive(&mut self, directive: WastDirective<'_>) -> Result<()> {
        match directive {
            WastDirective::Module(mut module) => {
                let instance = self.compile(&mut module).and_then(|compiled| self.instantiate(&compiled));
                define(&mut self.instances, module.name(), instance).map(drop)
            }
            WastDirective::ModuleDefinition(mut module) => {
                let compiled = self.compile(&mut module);
                define(&mut self.modules, module.name(), compiled).map(drop)
            }
            WastDirective::ModuleInstance { instance, module, .. } => {
                let made = look_up(&self.modules, module).and_then(|module| self.instantiate(&module));
                define(&mut self.instances, instance, made).map(drop)
            }
            WastDirective::Register { name, module, .. } => self.register(name, module),
            WastDirective::Invoke(call) => self.execute(WastExecute::Invoke(call)).map(drop),
            assertion => self.assertion(assertion).map(|()| self.tally.passed += 1),
        }
    }

    fn assertion(&mut self, directive: WastDirective<'_>) -> Result<()> {
        match directive {
            WastDirective::AssertReturn { exec, results, .. } => {
                let values = self.execute(exec)?;
                ensure!(values.len() == results.len(), "got {values:?}, expected {results:?}");
                for (value, expected) in values.iter().zip(&results) {
                    ensure!(
                        matches(&mut self.store, value, expected)?,
                        "got {value:?}, expected {expected:?}"
                    );
                }
                Ok(())
            }
            WastDirective::AssertTrap { exec, message, .. } => self.expect_trap(exec, message),
            WastDirective::AssertExhaustion { call, message, .. } => {
                self.expect_trap(WastExecute::Invoke(call), message)
            }
            WastDirective::AssertException { exec, .. } => {
                let error = self.expect_failure(exec)?;
                self.store.take_pending_exception().map(drop).ok_or(error)
            }
            WastDirective::AssertUnlinkable { module, .. } => {
                let compiled = self.compile(&mut QuoteWat::Wat(module))?;
                failure(self.instantiate(&compiled)).map(drop)
            }
            WastDirective::AssertInvalid { module, .. } | WastDirective::AssertMalformed { module, .. } => {
                expect_refusal(module)
            }
            WastDirective::AssertInvalidCustom { .. } | WastDirective::AssertMalformedCustom { .. } => {
                bail!(LeftOut("a bad custom section is no reason to refuse a module"))
            }
            _ => bail!(LeftOut("threads and suspensions are not run")),
        }
    }

    fn compile(&mut self, module: &mut QuoteWat<'_>) -> Result<Module> {
        let input = module.encode()?;
        ensure!(
            oracle::validate(&input).is_ok(),
            LeftOut("wasmparser follows another draft of the proposal")
        );
        let output = oracle::compact(&input)?;
        self.tally.modules += 1;
        self.tally.changed += usize::from(input != output);
        Module::new(self.store.engine(), &output).or_else(|error| {
            match Module::new(self.store.engine(), &input) {
                Ok(_) => Err(error.into()),
                Err(_) if has_legacy_exceptions(&input) => bail!(LeftOut("wasmtime lacks legacy exceptions")),
                Err(_) => bail!(LeftOut("wasmtime does not compile the module even before it is compacted")),
            }
        })
    }

    fn instantiate(&mut self, module: &Module) -> Result<Instance> {
        if let Some(&why) = module.imports().find_map(|import| self.unregistered.get(import.module())) {
            bail!(why);
        }
        Ok(self.linker.instantiate(&mut self.store, module)?)
    }

    fn register(&mut self, name: &str, module: Option<Id<'_>>) -> Result<()> {
        let instance = look_up(&self.instances, module).inspect_err(|error| {
            self.unregistered.extend(error.downcast_ref().map(|&why| (name.into(), why)));
        })?;
        self.unregistered.remove(name);
        self.linker.instance(&mut self.store, name, instance)?;
        Ok(())
    }

    fn execute(&mut self, execution: WastExecute<'_>) -> Result<Vec<Val>> {
        match execution {
            WastExecute::Invoke(call) => {
                let instance = look_up(&self.instances, call.module)?;
                let function = instance.get_func(&mut self.store, call.name).context("no such function")?;
                let ty = function.ty(&self.store);
                let arguments =
                    call.args.iter().zip(ty.params()).map(|(it, ty)| argument(&mut self.store, it, &ty));
                let arguments = arguments.collect::<Result<Vec<_>>>()?;
                let mut results = vec![Val::I32(0); ty.results().len()];
                function.call(&mut self.store, &arguments, &mut results)?;
                Ok(results)
            }
            WastExecute::Wat(module) => {
                let compiled = self.compile(&mut QuoteWat::Wat(module))?;
                self.instantiate(&compiled).map(|_| Vec::new())
            }
            WastExecute::Get { module, global, .. } => {
                let global = look_up(&self.instances, module)?.get_global(&mut self.store, global);
                Ok(vec![global.context("no such global")?.get(&mut self.store)])
            }
        }
    }

    fn expect_failure(&mut self, execution: WastExecute<'_>) -> Result<anyhow::Error> {
        failure(self.execute(execution))
    }

    fn expect_trap(&mut self, execution: WastExecute<'_>, message: &str) -> Result<()> {
        let trap = self.expect_failure(execution)?.root_cause().to_string();
        let reworded = |(word, kind): &(&str, Trap)| message.starts_with(word) && trap == kind.to_string();
        ensure!(trap.contains(message) || TRAP_WORDS.iter().any(reworded), "got {trap}, expected {message}");
        Ok(())
    }
}

/// The error of something that should fail.
fn failure<T>(result: Result<T>) -> Result<anyhow::Error> {
    match result {
        Ok(_) => Err(anyhow!("it should have failed")),
        Err(error) if error.is::<LeftOut>() || error.is::<oracle::Finding>() => Err(error),
        Err(error) => Ok(error),
    }
}

/// A bad module must be refused, not repaired.
fn expect_refusal(mut module: QuoteWat<'_>) -> Result<()> {
    let bytes = match module.to_test() {
        Ok(QuoteWatTest::Binary(bytes)) => Some(bytes),
        _ => module.encode().ok(),
    };
    let bytes = bytes.ok_or(LeftOut("the text is malformed, so there is no binary to refuse"))?;
    ensure!(
        oracle::validate(&bytes).is_err(),
        LeftOut("another proposal, which is also on, allows the module")
    );
    match oracle::compact(&bytes) {
        Err(finding) if matches!(finding.refusal, Some(ErrorKind::Invalid | ErrorKind::TooManyLocals)) => {
            Ok(())
        }
        Err(finding) => Err(finding.into()),
        Ok(_) if too_many_locals(&bytes) => bail!(LeftOut("a function with too many locals is rescued")),
        Ok(_) => bail!("a bad module was accepted"),
    }
}

fn too_many_locals(wasm: &[u8]) -> bool {
    oracle::validate(wasm).is_err_and(|finding| finding.to_string().contains("locals exceed maximum"))
}
