//! Following the last release.

use super::judge::partly_harmed;
use super::modules::{helper_functions, inlined_helpers, long_repeats, module, shuffled_trees, wide_repeats};
use super::{briefly, downloads, in_passes};
use crate::module::binary::{bodies, compact, options, sized, without_custom};
use crate::support::{files_under, fixture, text};
use wasm_regcompact::{Compacted, Effort, ErrorKind, Inspector, Options};

fn follow(releases: &[&[u8]], options: &mut Options) {
    options.previous = releases.iter().map(|&release| release.into()).collect();
    options.iterations = std::num::NonZeroU16::new(2);
}

fn after(releases: &[&[u8]], input: &[u8]) -> Compacted {
    compact(input, |options| follow(releases, options))
}

fn patch(old: &[u8], new: &[u8]) -> usize {
    zstd::bulk::Compressor::with_dictionary(19, old).unwrap().compress(new).unwrap().len()
}

fn nameless(functions: &str) -> Vec<u8> {
    without_custom(&module(functions), "name")
}

/// Release `number` of a program. Each moves the functions along, shifts an offset, edits two functions in the
/// middle and adds one.
fn release(number: usize) -> Vec<u8> {
    let source =
        helper_functions(40 + number, 12).replace("offset=8 ", &format!("offset={} ", 1000 + number));
    let mut functions: Vec<_> =
        source.split("(func ").skip(1).map(|function| format!("(func {function}")).collect();
    for edit in 0..2 * number {
        let function = &mut functions[edit * 7 % 40];
        let middle = function.match_indices("(i32.store").nth(5).unwrap().0;
        function.insert_str(middle, &format!("(drop (call $host (local.get 1) (i32.const {edit})))"));
    }
    functions.rotate_right(number);
    nameless(&functions.concat())
}

#[test]
fn the_same_input_gives_its_last_release_again() {
    let component =
        [b"\0asm\x0d\0\x01\0\x01".to_vec(), sized(release(0)), vec![1], sized(release(1))].concat();
    let with_dwarf = std::fs::read(fixture("debug/ledger-O2-dwarf5.wasm")).unwrap();
    let hazards =
        files_under(&fixture("hazards"), ".wat").into_iter().map(|file| wat::parse_file(file).unwrap());
    let inputs = [release(0), component, with_dwarf, partly_harmed(), wide_repeats(), long_repeats()];
    for (rank, input) in inputs.into_iter().chain(hazards).enumerate() {
        let released = briefly(Effort::Best, &input).wasm;
        assert!(after(&[&released], &input).wasm == released, "input {rank}");
    }
}

#[test]
fn functions_keep_their_slots_when_constants_shift() {
    let source = helper_functions(30, 8);
    let released = briefly(Effort::Best, &nameless(&source)).wasm;
    let update = after(&[&released], &nameless(&source.replace("offset=", "offset=10000")));
    assert_eq!(
        text(&update.wasm)
            .replace("offset=100000", "")
            .replace("offset=10000", "offset=")
            .split_whitespace()
            .collect::<Vec<_>>(),
        text(&released).split_whitespace().collect::<Vec<_>>()
    );
    assert_eq!(update.report.totals().follow_previous, 30);
}

#[test]
fn functions_keep_their_order_of_trees_whether_edited_or_not() {
    let source = shuffled_trees(40);
    let edited = source
        .replace("(local i32 i32 i32 i32)", "(local i32 i32 i32 i32) (drop (memory.grow (local.get 0)))");
    let code = |wasm: &[u8]| text(wasm).split_whitespace().collect::<String>();
    let released = in_passes(12, Effort::Default, &nameless(&source)).wasm;
    let opcodes = |wasm: &[u8]| code(wasm).replace(char::is_numeric, "");
    assert_ne!(opcodes(&released), opcodes(&briefly(Effort::Fast, &nameless(&source)).wasm));
    assert!(after(&[&released], &nameless(&source)).wasm == released);
    let update = after(&[&released], &nameless(&edited)).wasm;
    assert_eq!(code(&update).replace("local.get0memory.growdrop", ""), code(&released));
}

#[test]
fn ten_updates_are_small_and_the_first_download_does_not_drift() {
    let mut released = briefly(Effort::Default, &release(0)).wasm;
    for number in 1..=10 {
        let (input, afresh) = (release(number), briefly(Effort::Default, &release(number)).wasm);
        let update = after(&[&released], &input);
        let (ours, theirs) = (patch(&released, &update.wasm), patch(&release(number - 1), &input));
        assert!(
            ours <= theirs && 2 * ours < patch(&released, &afresh),
            "release {number}: {ours} for {theirs}"
        );
        assert!(update.report.totals().follow_previous >= 37 + number as u64);
        let (ours, theirs) = (downloads(&update.wasm)[1], downloads(&afresh)[1]);
        assert!(ours * 100 <= theirs * 104, "release {number}: {ours} for {theirs}");
        released = update.wasm;
    }
}

#[test]
fn the_last_release_is_found_among_others_by_its_contents() {
    let released = briefly(Effort::Best, &release(0)).wasm;
    let (smaller, other) = (briefly(Effort::Default, &inlined_helpers(5, 12)).wasm, long_repeats());
    let expected = after(&[&released], &release(1)).wasm;
    assert!(after(&[&smaller, &released, &other], &release(1)).wasm == expected);
    assert!(after(&[&smaller, &other], &release(1)).wasm != expected);
}

#[test]
fn any_advice_gives_a_proved_result() {
    // The same opcodes with arbitrary slots, which need not even exist.
    let mut random = fastrand::Rng::with_seed(1);
    let hazards =
        files_under(&fixture("hazards"), ".wat").into_iter().map(|file| wat::parse_file(file).unwrap());
    let mut followed = 0;
    for input in hazards.chain([release(0)]) {
        let released = briefly(Effort::Default, &input).wasm;
        let mut scrambled = released.clone();
        for (_, start) in bodies(&released).iter().flat_map(crate::module::binary::instructions) {
            if let [0x20..=0x22, slot @ ..0x80, ..] = &mut scrambled[start..] {
                *slot = random.u8(..6);
            }
        }
        followed += after(&[&scrambled], &input).report.totals().follow_previous;
    }
    assert!(followed > 100, "{followed}");
}

#[test]
fn a_damaged_release_is_named() {
    let (input, whole) = (release(1), release(0));
    let mut unreadable = whole.clone();
    unreadable[bodies(&whole)[3].range().end as usize - 1] = 0xff;
    for releases in [[&whole[..], &whole[..2000]], [&whole, b"text"], [&long_repeats(), &unreadable]] {
        let options = options(|options| options.previous = releases.map(Into::into).into());
        let error = wasm_regcompact::compact(&input, &options).unwrap_err();
        assert_eq!(
            (error.kind(), error.previous(), error.offset()),
            (ErrorKind::Previous, Some(1), None),
            "{error}"
        );
    }
}

#[test]
fn the_inspector_follows_it_too() {
    let (input, released) = (release(1), briefly(Effort::Best, &release(0)).wasm);
    let (update, options) = (after(&[&released], &input), options(|options| follow(&[&released], options)));
    let mut inspector = Inspector::new(&input, &options).unwrap();
    for (report, body) in update.report.functions().zip(bodies(&update.wasm)) {
        let inspection = inspector.inspect(0, report.index).unwrap();
        assert_eq!((&inspection.new_body[..], &inspection.report), (body.as_bytes(), report));
    }
}
