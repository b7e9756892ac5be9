//! `explain`: one function before and after, and which old locals share each slot.

mod listing;

use super::compact::with_way_out;
use crate::args::{ExplainArgs, GlobalArgs, SectionArgs};
use crate::failure::Failure;
use crate::files::load::load;
use crate::files::plan::plan_reading;
use crate::files::previous::Previous;
use crate::terminal::progress::Progress;
use crate::terminal::text::{columns, count, demangle, function_label, number, percent_change, printable};
use crate::terminal::{self, HEADING};
use anyhow::{Context, Result};
use std::collections::BTreeMap;
use wasm_regcompact::{Inspection, Inspector, Lifetime, Occupant, Options, ProgressCallback};

/// More matches than this are only counted.
const LISTED_MATCHES: usize = 20;

/// A function with a body.
#[derive(Clone, Copy)]
struct Candidate<'a> {
    /// The position of its core module, if the input is a component.
    module: Option<usize>,
    index: u32,
    name: Option<&'a str>,
}

impl Candidate<'_> {
    fn label(&self) -> String {
        function_label(self.module, self.index, self.name)
    }
}

pub fn run(args: &ExplainArgs, global: &GlobalArgs) -> Result<()> {
    let mut options = Options::default();
    options.strict = global.strict;
    options.strip_debug = args.strip_debug;
    options.effort = args.strategy.effort();
    options.iterations = args.strategy.iterations;
    options.linear_scan = args.strategy.linear_scan();
    let previous = Previous::read(args.strategy.previous.as_deref())?;
    options.previous.clone_from(&previous.modules);
    let input_debug_file = args.input_debug_file.clone();
    let sections = SectionArgs { strip_debug: args.strip_debug, input_debug_file, ..SectionArgs::default() };
    let mut job = plan_reading(&args.input, &sections);
    let wasm = load(&mut job, &mut options)?.0.wasm;
    let progress = Progress::start("compacting", &args.input.input_name(), global.quiet);
    options.progress =
        progress.callback().map(|set| ProgressCallback::new(move |now| set(now.done, now.total)));
    let inspector = Inspector::new(&wasm, &options)
        .map_err(|error| previous.failure(&error).unwrap_or_else(|| with_way_out(&error, &job, global)))?;
    let text = explain(&wasm, inspector, args).with_context(|| args.input.input_name())?;
    drop(progress);
    terminal::print_stdout(&text)
}

fn explain(wasm: &[u8], mut inspector: Inspector<'_>, args: &ExplainArgs) -> Result<String> {
    let component = wasmparser::Parser::is_component(wasm);
    let candidates: Vec<_> = inspector
        .functions()
        .filter(|&(module, ..)| args.module.is_none_or(|wanted| wanted == module))
        .map(|(module, index, name)| Candidate { module: component.then_some(module), index, name })
        .collect();
    let chosen = choose(&candidates, &args.function)?;
    let inspection = inspector.inspect(chosen.module.unwrap_or(0), chosen.index)?;

    let neighbours = candidates.iter().filter(|candidate| candidate.module == chosen.module);
    let callees = neighbours.filter_map(|candidate| Some((candidate.index, candidate.name?))).collect();
    let code = listing::side_by_side(&wasm[inspection.old_body.clone()], &inspection, &callees)?;
    Ok(format!(
        "{HEADING}{}{HEADING:#}\n{}{}\n{HEADING}Code{HEADING:#}\n{code}",
        printable(&chosen.label()),
        statistics(&inspection),
        slots(&inspection)
    ))
}

/// The one function that `wanted` means: by index, else by name, else by a part of its name.
fn choose<'a>(candidates: &[Candidate<'a>], wanted: &str) -> Result<Candidate<'a>, Failure> {
    let index = wanted.parse::<u32>().ok();
    let bare = wanted.strip_prefix('$').unwrap_or(wanted);
    let rules: [&dyn Fn(&Candidate<'_>) -> bool; 4] = [
        &|candidate| index == Some(candidate.index),
        &|candidate| candidate.name.is_some_and(|name| name == wanted || name == bare),
        &|candidate| candidate.name.is_some_and(|name| demangle(name) == wanted),
        &|candidate| index.is_none() && candidate.name.is_some_and(|name| demangle(name).contains(bare)),
    ];
    let mut matches = rules.iter().map(|rule| candidates.iter().copied().filter(rule).collect::<Vec<_>>());
    match matches.find(|found| !found.is_empty()).as_deref() {
        Some(&[only]) => Ok(only),
        Some(several) => {
            let failure =
                Failure::new(format!("{} functions match `{wanted}`", number(several.len() as u64)));
            let failure = failure.with_details(several.iter().take(LISTED_MATCHES).map(Candidate::label));
            Err(failure.with_help(match several[0].module {
                Some(_) => "choose one with --module N --function INDEX",
                None => "choose one by its index",
            }))
        }
        None => {
            let indices = candidates.iter().map(|candidate| candidate.index);
            let help = match indices.clone().min().zip(indices.max()) {
                Some((first, last)) => {
                    format!("those with a body run from {first} to {last}; --json - lists them")
                }
                None => "there are none at all".to_owned(),
            };
            Err(Failure::new(format!("no function with a body matches `{wanted}`")).with_help(&help))
        }
    }
}

fn statistics(Inspection { report, .. }: &Inspection) -> String {
    let (before, after) = (report.before, report.after);
    let mut text = format!(
        "{} -> {} bytes ({}), {} -> {} locals (lower bound {}), {}\n",
        number(before.bytes),
        number(after.bytes),
        percent_change(before.bytes, after.bytes),
        number(before.locals),
        number(after.locals),
        number(report.lower_bound.into()),
        count(report.parameters.into(), "parameter"),
    );
    if report.outcome.is_skipped() {
        text += &format!("It keeps its original code: {}.\n", report.outcome);
    } else if report.coarse {
        text += "A step budget ran out, so a coarser analysis was used.\n";
    }
    text
}

/// The old locals in each slot, and those that need none any more.
fn slots(Inspection { report, occupants, before, after, .. }: &Inspection) -> String {
    let mut sharers = BTreeMap::<u32, OldLocals<'_>>::new();
    let mut gone: OldLocals<'_> = before.iter().map(|old| (old.local, old.name.as_deref())).collect();
    for Occupant { slot, local, name, .. } in occupants {
        sharers.entry(*slot).or_default().insert(*local, name.as_deref());
        gone.remove(local);
    }
    let row = |Lifetime { local, ty, accesses, .. }: &Lifetime| {
        let kind = if *local < report.parameters { " parameter" } else { "" };
        let sharers = sharers.get(local).map(list).unwrap_or_default();
        [local.to_string(), format!("{ty}{kind}"), number((*accesses).into()), sharers]
    };
    let mut text = String::new();
    if !after.is_empty() {
        text +=
            &columns(["slot", "type", "accesses", "old locals"], after.iter().map(row).collect(), &[1, 3]);
    }
    if !gone.is_empty() {
        text += &format!("Old locals that need no slot: {}\n", list(&gone));
    }
    if text.is_empty() { text } else { format!("\n{HEADING}Slots{HEADING:#}\n{text}") }
}

/// Names by index.
type OldLocals<'a> = BTreeMap<u32, Option<&'a str>>;

/// `0 $first, 2, 5-9`
fn list(locals: &OldLocals<'_>) -> String {
    let locals: Vec<_> = locals.iter().map(|(&index, &name)| (index, name)).collect();
    let runs = locals.chunk_by(|left, right| left.0 + 1 == right.0 && left.1.or(right.1).is_none());
    let words = runs.map(|run| match run {
        [(index, Some(name))] => format!("{index} ${}", printable(name)),
        [(first, _), .., (last, _)] => format!("{first}-{last}"),
        _ => run[0].0.to_string(),
    });
    words.collect::<Vec<_>>().join(", ")
}
