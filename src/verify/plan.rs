//! Pairs the functions and the state of two modules, and compiles both.
//!
//! Modules that differ only in their bodies are paired by index, so all their state is compared. Any
//! others are paired by the names of their imports and exports.

use super::binding::{Binding, ImportKey};
use super::instrument::instrument;
use super::outline::{Item, Kind, Outline};
use super::report::{Mismatch, Stop};
use super::{Options, Side};
use crate::common::pool::catch_panic;
use crate::common::printable;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use wasmparser::Operator;
use wasmtime::{Config, Engine, ExternType, FuncType, Module, OptLevel, WasmFeatures};

/// The two sides, in the order of every pair here.
pub(super) const SIDES: [Side; 2] = [Side::First, Side::Second];

/// Something that both modules have.
pub(super) struct Paired {
    pub label: String,
    pub items: [Item; 2],
}

impl Paired {
    pub fn item(&self, side: Side) -> Item {
        self.items[side as usize]
    }
}

/// A function to call in both modules.
pub(super) struct Target {
    pub label: String,
    /// Only a start function can be missing on one side.
    pub functions: [Option<u32>; 2],
    /// The integers in its code, which make good arguments.
    pub constants: Vec<i64>,
}

/// Two compiled modules, with what to call and what to compare.
pub(super) struct Plan {
    pub modules: [Module; 2],
    /// The imports of each module, in order.
    pub imports: [Vec<ImportKey>; 2],
    /// Every call is made under each of these. The first has no aliases.
    pub bindings: Vec<Binding>,
    pub same_declarations: bool,
    pub shares_memory: bool,
    pub writes_tables: bool,
    /// Constant expressions cannot loop, but they can fill huge arrays.
    pub instantiation_fuel: u64,
    pub start: Option<Target>,
    /// The exports, then the inner functions whose bodies differ.
    pub targets: Vec<Target>,
    /// Memories, tables, and the globals that could differ.
    pub state: Vec<Paired>,
    /// The functions and tags that a value can refer to.
    pub referents: Arc<[Paired]>,
}

impl Plan {
    pub fn new(outlines: [&Outline<'_>; 2], options: &Options) -> Result<Self, Stop> {
        let [first, second] = outlines;
        let same_declarations = first.declares_the_same_as(second);
        let exports = pair_exports(outlines).map_err(|mismatch| mismatch.after("loading", Vec::new()))?;
        let mut targets: Vec<_> = (exports.iter().filter(|export| export.items[0].kind == Kind::Function))
            .map(|export| Target::new(&export.label, export.items.map(|item| Some(item.index)), outlines))
            .collect();
        if same_declarations && options.inner_functions && options.calls_per_function > 0 {
            targets.extend(inner_targets(outlines));
        }
        let starts = outlines.map(|outline| outline.start);
        let start = (starts != [None; 2]).then(|| Target::new("the start function", starts, outlines));
        let paired = if same_declarations { pair_by_index(first) } else { pair_by_name(exports, outlines) };
        let (referents, state): (Vec<_>, Vec<_>) =
            paired.into_iter().partition(|paired| matches!(paired.items[0].kind, Kind::Function | Kind::Tag));

        let engine = engine().map_err(|error| Stop::because("wasmtime cannot start", error))?;
        let compile = |side: Side| {
            let called = targets.iter().chain(&start).filter_map(|target| target.functions[side as usize]);
            let watched = state.iter().chain(&referents).map(|paired| paired.item(side));
            let items = watched.chain(called.map(Item::function)).collect();
            compile(&engine, outlines[side as usize], &items, side)
        };
        let modules = match rayon::join(|| compile(Side::First), || compile(Side::Second)) {
            (Ok(_), Err(Stop::Crash(_))) => {
                let sides = ["succeeded".into(), "crashed wasmtime".into()];
                return Err(
                    Mismatch { subject: "the outcome".into(), sides }.after("compilation", Vec::new())
                );
            }
            (first, second) => [first?, second?],
        };
        let plan = Plan {
            imports: outlines.map(ImportKey::all),
            bindings: match options.alias_imports {
                true => Binding::all(outlines, &modules),
                false => vec![Binding::default()],
            },
            modules,
            same_declarations,
            shares_memory: first.shares_memory || second.shares_memory,
            writes_tables: first.writes_tables || second.writes_tables,
            instantiation_fuel: options.long_call_fuel(),
            start,
            targets,
            state,
            referents: referents.into(),
        };
        plan.check_signatures().map_err(|mismatch| mismatch.after("loading", Vec::new()))?;
        Ok(plan)
    }

    pub fn signature(&self, target: &Target, side: Side) -> Option<FuncType> {
        let handle = Item::function(target.functions[side as usize]?).handle();
        self.modules[side as usize].get_export(&handle).as_ref().and_then(ExternType::func).cloned()
    }

    fn check_signatures(&self) -> Result<(), Mismatch> {
        self.targets.iter().try_for_each(|target| {
            let [first, second] = SIDES.map(|side| self.signature(target, side).map(|ty| shape(&ty)));
            let subject = format_args!("the type of {}", target.label);
            Mismatch::check(subject, &first.unwrap_or_default(), &second.unwrap_or_default())
        })
    }
}

/// A function type without its type indices, which two modules need not share.
fn shape(ty: &FuncType) -> String {
    let name = |ty: wasmtime::ValType| match ty.as_ref() {
        Some(reference) => format!("{}ref", reference.heap_type().top()),
        None => ty.to_string(),
    };
    let (params, results): (Vec<_>, Vec<_>) =
        (ty.params().map(name).collect(), ty.results().map(name).collect());
    format!("({}) -> ({})", params.join(", "), results.join(", "))
}

fn compile(
    engine: &Engine,
    outline: &Outline<'_>,
    exports: &BTreeSet<Item>,
    side: Side,
) -> Result<Module, Stop> {
    let failure = format!("wasmtime cannot run the {side} module");
    let wasm = instrument(outline, exports).map_err(|error| Stop::because(&failure, error))?;
    catch_panic(|| Module::from_binary(engine, &wasm))
        .map_err(|_| {
            Stop::Crash(format!("wasmtime crashed while it compiled the {side} module, which is valid"))
        })?
        .map_err(|error| Stop::because(&failure, error))
}

fn engine() -> wasmtime::Result<Engine> {
    let mut config = Config::new();
    config
        .wasm_features(
            WasmFeatures::WASM3 | WasmFeatures::WIDE_ARITHMETIC | WasmFeatures::CUSTOM_PAGE_SIZES,
            true,
        )
        .consume_fuel(true)
        .cranelift_nan_canonicalization(true)
        .relaxed_simd_deterministic(true)
        // Compiling takes longer than the calls do, and nothing reads a backtrace.
        .cranelift_opt_level(OptLevel::None)
        .generate_address_map(false)
        .wasm_backtrace_max_frames(None);
    Engine::new(&config)
}

impl Target {
    fn new(label: &str, functions: [Option<u32>; 2], outlines: [&Outline<'_>; 2]) -> Self {
        let bodies = functions.into_iter().zip(outlines).filter_map(|(index, outline)| outline.body(index?));
        let operators = bodies.flat_map(|body| body.get_operators_reader()).flatten().flatten();
        let constants = operators.filter_map(|operator| match operator {
            Operator::I32Const { value } => Some(i64::from(value)),
            Operator::I64Const { value } => Some(value),
            _ => None,
        });
        let constants = constants.collect::<BTreeSet<_>>().into_iter().collect();
        Target { label: label.into(), functions, constants }
    }
}

fn inner_targets(outlines: [&Outline<'_>; 2]) -> Vec<Target> {
    let exports = outlines[0].exports.iter().filter(|export| Kind::from(export.kind) == Kind::Function);
    let called: BTreeSet<_> = exports.map(|export| export.index).chain(outlines[0].start).collect();
    let differs = |item: &Item| {
        let [first, second] = outlines.map(|outline| outline.body(item.index).map(|body| body.as_bytes()));
        first != second && !called.contains(&item.index)
    };
    let target = |item: Item| {
        let name = outlines.iter().find_map(|outline| outline.function_name(item.index));
        let label =
            name.map_or_else(|| item.handle(), |name| format!("{} \"{}\"", item.handle(), printable(name)));
        Target::new(&label, [Some(item.index); 2], outlines)
    };
    outlines[0].items(Kind::Function).filter(differs).map(target).collect()
}

fn pair_exports(outlines: [&Outline<'_>; 2]) -> Result<Vec<Paired>, Mismatch> {
    let by_name = outlines.map(|outline| -> BTreeMap<_, _> {
        let exports = outline.exports.iter();
        exports.map(|export| (export.name, Item { kind: export.kind.into(), index: export.index })).collect()
    });
    for name in by_name.iter().flat_map(BTreeMap::keys) {
        let noun = |side: usize| by_name[side].get(name).map_or("missing", |item| item.kind.noun());
        Mismatch::check(format_args!("the export \"{}\"", printable(name)), noun(0), noun(1))?;
    }
    let pair = |name| Paired { label: printable(name).into(), items: [by_name[0][name], by_name[1][name]] };
    Ok(outlines[0].exports.iter().map(|export| pair(export.name)).collect())
}

fn pair_by_index(outline: &Outline<'_>) -> Vec<Paired> {
    let could_differ = |global: &Item| {
        let ty = outline.globals[global.index as usize];
        ty.mutable || ty.content_type.is_reference_type()
    };
    let exports = outline.exports.iter().filter(|export| Kind::from(export.kind) == Kind::Function);
    let functions = outline.referenced.iter().copied().chain(exports.map(|export| export.index));
    (outline.items(Kind::Global).filter(could_differ))
        .chain([Kind::Memory, Kind::Table, Kind::Tag].into_iter().flat_map(|kind| outline.items(kind)))
        .chain(functions.map(Item::function))
        .map(|item| Paired { label: item.handle(), items: [item; 2] })
        .collect()
}

fn pair_by_name(mut paired: Vec<Paired>, [first, second]: [&Outline<'_>; 2]) -> Vec<Paired> {
    // A name may be imported twice. Only the first of each side are paired.
    let [first, second] = [first, second].map(|outline| -> BTreeMap<_, _> {
        let imports = outline.imports.iter().rev();
        imports.map(|(import, item)| ((import.module, import.name, item.kind), *item)).collect()
    });
    for (key @ (module, name, _), &item) in &first {
        if let Some(&other) = second.get(key) {
            paired
                .push(Paired { label: printable(&format!("{module}.{name}")).into(), items: [item, other] });
        }
    }
    for Paired { label, items } in &mut paired {
        *label = format!("{} \"{label}\"", items[0].kind.noun());
    }
    paired
}
