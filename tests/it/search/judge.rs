//! The choice among versions of the code, checked with the real compressors.

use super::briefly;
use super::modules::{
    helper_functions, inlined_helpers, long_repeats, module, repeating_functions, repeats_with_helpers,
    wide_repeats,
};
use crate::module::binary::{bodies, payloads, sized, without_custom};
use crate::support::text;
use wasm_encoder::{CodeSection, Section};
use wasm_regcompact::report::{brotli, gzip};
use wasm_regcompact::{Compacted, Effort, Outcome, core_modules};

fn downloads(wasm: &[u8]) -> [usize; 4] {
    [gzip(wasm).len(), brotli(wasm, 11).len(), brotli(wasm, 5).len(), brotli(wasm, 4).len()]
}

/// Compacts, and checks that no download grows.
#[track_caller]
fn judged(effort: Effort, input: &[u8]) -> Compacted {
    let compacted = briefly(effort, input);
    let (before, after) = (downloads(input), downloads(&compacted.wasm));
    assert!(after.iter().zip(before).all(|(&after, before)| after <= before), "{before:?} {after:?}");
    compacted
}

pub fn partly_harmed() -> Vec<u8> {
    without_custom(&module(&(repeating_functions() + &helper_functions(6, 8))), "name")
}

#[test]
fn the_input_stays_if_every_edit_would_enlarge_the_download() {
    let input = without_custom(&long_repeats(), "name");
    let edited = briefly(Effort::Fast, &input);
    assert!(downloads(&edited.wasm)[1] > downloads(&input)[1], "the edits must do harm");
    assert!(!edited.report.modules[0].kept_for_download);
    for effort in [Effort::Default, Effort::Best] {
        let compacted = judged(effort, &input);
        assert!(compacted.report.modules[0].kept_for_download && compacted.wasm == input, "{effort:?}");
    }
}

#[test]
fn padding_goes_even_if_no_other_edit_may() {
    let tight = without_custom(&long_repeats(), "name");
    let mut code = CodeSection::new();
    for (rank, body) in bodies(&tight).iter().enumerate() {
        // The memory operand of each `i64.store` gets a padded offset, of a length that varies.
        let (mut padded, mut copied) = (Vec::new(), body.range().start as usize);
        for (operator, start) in crate::module::binary::instructions(body) {
            if matches!(operator, wasmparser::Operator::I64Store { .. }) {
                padded.extend(&tight[copied..start + 2]);
                padded.extend(vec![0x80; (rank + start) % 5]);
                copied = start + 2;
            }
        }
        code.raw(&[&padded, &tight[copied..body.range().end as usize]].concat());
    }
    let before_code =
        payloads(&tight).filter_map(|payload| payload.as_section()).filter(|(id, _)| *id != code.id());
    let mut input = tight[..before_code.last().unwrap().1.end as usize].to_vec();
    code.append_to(&mut input);
    assert!(input.len() > tight.len());
    assert!(judged(Effort::Default, &input).wasm == tight);
}

#[test]
fn the_inputs_own_code_is_searched_if_only_the_rewrite_does_harm() {
    let input = without_custom(&repeats_with_helpers(), "name");
    assert!(briefly(Effort::Fast, &input).wasm.len() < input.len());
    let output = judged(Effort::Default, &input).wasm;
    assert_eq!(output.len(), input.len());
    assert!(downloads(&output)[1] < downloads(&input)[1]);
}

#[test]
fn widths_stay_if_changing_them_would_break_repeats() {
    let input = without_custom(&wide_repeats(), "name");
    let casts = |wasm: &[u8]| text(wasm).matches("i32.wrap_i64").count();
    assert!(casts(&briefly(Effort::Fast, &input).wasm) < casts(&input) / 2);
    let output = judged(Effort::Default, &input).wasm;
    assert_eq!(casts(&output), casts(&input));
    assert!(!text(&output).contains("i64.const"), "the dead writes must go");
}

#[test]
fn only_the_functions_that_would_lose_keep_their_code() {
    let input = partly_harmed();
    assert!(
        downloads(&briefly(Effort::Fast, &input).wasm)[1] > downloads(&input)[1],
        "the edits must do harm"
    );
    let report = judged(Effort::Default, &input).report;
    let rewritten: Vec<_> =
        report.functions().map(|function| function.outcome == Outcome::Rewritten).collect();
    let (repeating, others) = rewritten.split_at(16);
    assert!(
        repeating.iter().filter(|&&is_rewritten| is_rewritten).count() <= 1 && others == [true; 6],
        "{rewritten:?}"
    );
}

#[test]
fn a_second_run_enlarges_no_small_file() {
    for (functions, helpers) in [(20, 10), (30, 8), (50, 6)] {
        let once = judged(Effort::Best, &without_custom(&inlined_helpers(functions, helpers), "name")).wasm;
        assert!(gzip(&once).len() > 1024, "it is too small to be judged");
        judged(Effort::Default, &once);
    }
}

#[test]
fn core_modules_that_share_code_still_share_it() {
    let module_of = |functions| sized(without_custom(&inlined_helpers(functions, 8), "name"));
    let input = [b"\0asm\x0d\0\x01\0\x01".to_vec(), module_of(30), vec![1], module_of(31)].concat();
    let output = judged(Effort::Default, &input).wasm;
    let code = |rank: usize| bodies(&output[core_modules(&output).unwrap()[rank].range.clone()]);
    assert!(code(0).iter().zip(code(1)).all(|(first, second)| first.as_bytes() == second.as_bytes()));
    assert!(downloads(&output)[1] * 10 < downloads(&input)[1] * 9);
}
