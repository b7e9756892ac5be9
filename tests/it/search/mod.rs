//! The search for slots, as a user of the library sees it.

mod judge;
mod modules;
mod previous;

use crate::module::binary::{bodies, compact, options, without_custom};
use crate::support::{text, wasm};
use modules::{inlined_helpers, long_repeats};
use std::num::{NonZeroU16, NonZeroUsize};
use std::sync::{Arc, Mutex};
use wasm_regcompact::report::{Input, brotli, gzip, html_section};
use wasm_regcompact::{Compacted, Download, Effort, Inspector, Observer, ProgressCallback};

const EFFORTS: [Effort; 3] = [Effort::Fast, Effort::Default, Effort::Best];

fn at(effort: Effort, input: &[u8]) -> Compacted {
    compact(input, |options| options.effort = effort)
}

fn in_passes(passes: u16, effort: Effort, input: &[u8]) -> Compacted {
    compact(input, |options| (options.effort, options.iterations) = (effort, NonZeroU16::new(passes)))
}

/// With the few passes that a large module gets, which keep a test quick and its subject the same at every size.
fn briefly(effort: Effort, input: &[u8]) -> Compacted {
    in_passes(if effort == Effort::Best { 4 } else { 2 }, effort, input)
}

fn downloads(wasm: &[u8]) -> [usize; 2] {
    [gzip(wasm).len(), brotli(wasm, 11).len()]
}

#[test]
fn more_effort_gives_a_smaller_download() {
    // Short functions would be as small as they get by default.
    let input = inlined_helpers(3, 60);
    let [fast, default, best] = EFFORTS.map(|effort| downloads(&at(effort, &input).wasm));
    for format in 0..2 {
        assert!(default[format] * 100 < fast[format] * 90, "{fast:?} {default:?}");
        assert!(best[format] < default[format], "{default:?} {best:?}");
    }
}

#[test]
fn a_longer_search_of_small_code_gives_way_to_a_better_default() {
    let mut kept_default = 0;
    for functions in 8..20 {
        let input = inlined_helpers(functions, 4);
        let default = at(Effort::Default, &input).wasm;
        let longer = in_passes(input.len() as u16 / 1024 + 2, Effort::Default, &input).wasm;
        let total = |wasm| downloads(wasm).iter().sum::<usize>();
        assert!(total(&longer) <= total(&default) + total(&default) / 100, "{functions} functions");
        kept_default += usize::from(longer == default);
    }
    assert!((1..12).contains(&kept_default), "{kept_default}");
}

#[test]
fn more_iterations_give_a_smaller_download() {
    let input = inlined_helpers(30, 8);
    let sizes = [1, 4, 32].map(|passes| downloads(&in_passes(passes, Effort::Default, &input).wasm));
    assert!(sizes.array_windows().all(|[fewer, more]| more[0] < fewer[0] && more[1] < fewer[1]), "{sizes:?}");
    assert_eq!(in_passes(32, Effort::Fast, &input).wasm, at(Effort::Fast, &input).wasm);
}

#[test]
fn the_report_has_the_gain_after_compression() {
    let input = without_custom(&inlined_helpers(100, 8), "name");
    assert_eq!(at(Effort::Fast, &input).report.download, None);
    let compacted = briefly(Effort::Default, &input);
    let Download { before, after, .. } = compacted.report.download.unwrap();
    let real = downloads(&compacted.wasm)[1] as f64 / downloads(&input)[1] as f64;
    let reported = after.brotli as f64 / before.brotli as f64;
    assert!(real < 0.9 && (reported - real).abs() < 0.02, "{reported} {real}");
    assert!(after.gzip * 10 < before.gzip * 9);
}

#[test]
fn neither_threads_nor_names_affect_the_code() {
    let input = inlined_helpers(150, 2);
    let nameless = without_custom(&input, "name");
    assert_ne!(input, nameless);
    for effort in EFFORTS {
        let on = |jobs, input| {
            compact(input, |options| {
                (options.effort, options.jobs) = (effort, NonZeroUsize::new(jobs));
                options.iterations = NonZeroU16::new(3);
            })
        };
        let (one, five) = (on(1, &input), on(5, &input));
        assert_eq!((&one.wasm, &one.report), (&five.wasm, &five.report), "{effort:?}");
        assert_eq!(without_custom(&one.wasm, "name"), on(3, &nameless).wasm, "{effort:?}");
    }
}

#[test]
fn functions_that_differ_only_in_constants_get_the_same_slots() {
    let source = text(&without_custom(&inlined_helpers(12, 6), "name"));
    let (start, end) = (source.rfind("(func").unwrap(), source.rfind(')').unwrap());
    let twin = source[start..end].replace("offset=", "offset=10000");
    let output = at(Effort::Default, &wasm(&format!("{}{twin})", &source[..end]))).wasm;
    let printed = text(&output).replace("offset=10000", "offset=");
    let code: Vec<_> = printed.rsplit("(func").map(|function| function.split_once('\n').unwrap().1).collect();
    assert_eq!(code[0].trim_end_matches([')', '\n', ' ']), code[1].trim_end_matches([')', '\n', ' ']));
}

#[test]
fn the_inspector_gives_what_compact_gives() {
    let cases = EFFORTS.map(|effort| (effort, inlined_helpers(8, 4)));
    for (effort, input) in cases.into_iter().chain(
        [long_repeats(), judge::partly_harmed(), modules::wide_repeats()]
            .map(|input| (Effort::Default, input)),
    ) {
        let options = options(|options| (options.effort, options.iterations) = (effort, NonZeroU16::new(2)));
        let compacted = in_passes(2, effort, &input);
        let mut inspector = Inspector::new(&input, &options).unwrap();
        for (report, body) in compacted.report.functions().zip(bodies(&compacted.wasm)) {
            let inspection = inspector.inspect(0, report.index).unwrap();
            assert_eq!(
                (&inspection.new_body[..], &inspection.report),
                (body.as_bytes(), report),
                "{effort:?}"
            );
            for lifetime in &inspection.after {
                let occupants =
                    inspection.occupants.iter().filter(|occupant| occupant.slot == lifetime.local);
                assert_eq!(occupants.map(|occupant| occupant.accesses).sum::<u32>(), lifetime.accesses);
            }
        }
    }
}

#[test]
fn a_page_or_a_second_question_runs_no_second_search() {
    #[derive(Default)]
    struct Searched(Mutex<Vec<u32>>);
    impl Observer for Searched {
        fn finish(&self, phase: &'static str, ir: Option<(u32, &dyn std::fmt::Display)>) {
            self.0.lock().unwrap().extend(ir.filter(|_| phase == "search").map(|(function, _)| function));
        }
    }
    let (input, searched) = (inlined_helpers(100, 2), Arc::new(Searched::default()));
    let options = options(|options| options.observer = Some(searched.clone()));
    let take = || std::mem::take(&mut *searched.0.lock().unwrap());
    let compacted = wasm_regcompact::compact(&input, &options).unwrap();
    assert_eq!(take().len(), 100);

    let page = html_section(0, &Input::unmeasured("a.wasm", &compacted.report), &input, &options).unwrap();
    assert_eq!(take().len(), page.matches("<details id=\"chart-").count());

    let mut inspector = Inspector::new(&input, &options).unwrap();
    inspector.inspect(0, 1).unwrap();
    assert_eq!(take().len(), 100);
    inspector.inspect(0, 7).unwrap();
    assert_eq!(take(), [7]);
}

#[test]
fn a_search_reports_progress_throughout() {
    let seen = Arc::new(Mutex::new(Vec::new()));
    let record = Arc::clone(&seen);
    let compacted = compact(&inlined_helpers(10, 2), |options| {
        (options.effort, options.jobs) = (Effort::Best, NonZeroUsize::new(1));
        options.progress =
            Some(ProgressCallback::new(move |at| record.lock().unwrap().push((at.done, at.total))));
    });
    let (seen, total) = (seen.lock().unwrap(), compacted.report.totals().before.bytes);
    assert!(seen.windows(2).all(|pair| (pair[0].0..pair[0].0 + total / 50).contains(&pair[1].0)), "{seen:?}");
    assert!(seen[0].0 < total / 50);
    assert_eq!(seen.last(), Some(&(total, total)));
}

#[test]
fn steps_are_counted_and_grow_with_the_code() {
    let steps = |effort, input: &[u8]| {
        briefly(effort, input).report.functions().map(|function| function.steps).sum::<u64>()
    };
    let (small, large) = (inlined_helpers(1, 100), inlined_helpers(1, 1000));
    assert!(steps(Effort::Default, &small) > 2 * steps(Effort::Fast, &small));
    assert!(steps(Effort::Default, &large) < 15 * steps(Effort::Default, &small));
}
