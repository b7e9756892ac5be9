//! Tests of the search alone, on bodies that no rewrite has tidied.

use super::analysis::{Analyser, Arities, Freedom, Graph, Siblings, Signature};
use super::{Applier, Body, Choices, Found, Schedule, search};
use crate::common::index::{BodyOffset, LocalIndex, SlotIndex};
use crate::function::{Function, LocationRange, Maps, Placement};
use wasm_regcompact_prove::{Obligation, Prover};
use wasm_regcompact_regalloc::entity::Entity;
use wasmparser::{
    BinaryReader, CompositeInnerType, OperatorsReader, Parser, Payload, ValidPayload, Validator, WasmFeatures,
};

fn with_functions<T>(wasm: &[u8], work: impl FnOnce(&[Function<'_>]) -> T) -> T {
    let mut validator = Validator::new_with_features(WasmFeatures::all());
    let (mut signatures, mut bodies) = (Vec::new(), Vec::new());
    for payload in Parser::new(0).parse_all(wasm).map(Result::unwrap) {
        if let Payload::TypeSection(groups) = &payload {
            let types = groups.clone().into_iter().flat_map(|group| group.unwrap().into_types());
            signatures.extend(types.map(|ty| match ty.composite_type.inner {
                CompositeInnerType::Func(signature) => Some(signature),
                _ => None,
            }));
        }
        if let ValidPayload::Func(function, body) = validator.payload(&payload).unwrap() {
            bodies.push((function, body.as_bytes()));
        }
    }
    let functions = bodies.iter().map(|(function, body)| Function {
        resources: &function.resources,
        signatures: &signatures,
        imported_globals: 0,
        index: function.index,
        type_index: function.ty,
        body,
    });
    work(&functions.collect::<Vec<_>>())
}

/// A module whose first function has two parameters, two more `i32`s, an `i64` and two references.
fn module(code: &str) -> Vec<u8> {
    let locals = "(param i32 i32) (local i32 i32 i64 externref externref)";
    wat::parse_str(format!("(module (memory 1) (tag $e) (func $f {locals} {code}) (func $g))")).unwrap()
}

fn graph_of(code: &str) -> Graph {
    with_functions(&module(code), |functions| {
        Analyser::default()
            .analyse(Body { function: functions[0], pinned: &[], is_debugged: false, advice: None })
            .0
            .unwrap()
            .clone()
    })
}

/// The web of each access as a letter, then the pairs that interfere.
fn webs_of(code: &str) -> String {
    let graph = graph_of(code);
    let letter = |web: usize| char::from(b'a' + web as u8);
    let mut text: String =
        graph.sites.values().iter().map(|site| letter(site.web.unwrap().index())).collect();
    for web in graph.webs.keys() {
        for other in graph.neighbour_ids(web).map(|other| other.index()).filter(|&other| other >= web.index())
        {
            text.extend([' ', letter(web.index()), '-', letter(other)]);
        }
    }
    text
}

const SET_2: &str = "i32.const 1 local.set 2";
const SET_3: &str = "i32.const 1 local.set 3";
const FIRST_ARM: &str = "i32.const 0 if (result i32)";
const GET_2: &str = "local.get 2 drop";

#[test]
fn webs_follow_branches_and_handlers() {
    for (code, expected) in [
        (format!("{SET_2} {GET_2} {SET_2} {GET_2}"), "aabb"),
        (format!("{SET_2} {SET_3} {GET_2}"), "aba a-b"),
        (format!("{SET_2} i64.const 1 local.set 4 {GET_2}"), "aba"),
        (format!("{SET_2} i32.const 0 if {SET_2} end {GET_2}"), "aaa"),
        (format!("{SET_2} i32.const 0 if {SET_2} else {SET_2} end {GET_2}"), "abbb"),
        (format!("{SET_2} loop {GET_2} {SET_3} br 0 end"), "aab a-b"),
        (format!("{SET_2} try call $g {SET_2} catch_all end {GET_2}"), "aaa"),
        (format!("{SET_2} try {SET_2} call $g catch $e end {GET_2}"), "abb"),
        (format!("{SET_2} try try {SET_3} call $g delegate 0 catch $e {GET_2} end"), "aba a-b"),
        (format!("{SET_2} try try call $g catch $e {SET_3} throw $e end catch_all {GET_2} end"), "aba a-b"),
        (format!("{SET_2} block try_table (catch $e 0) {SET_3} call $g end return end {GET_2}"), "aba a-b"),
        (format!("{SET_2} block try_table (catch $e 0) call $g {SET_3} end return end {GET_2}"), "aba"),
    ] {
        assert_eq!(webs_of(&code), expected, "{code}");
    }
}

#[test]
fn an_operand_under_a_frame_keeps_out_of_the_slots_that_the_frame_writes() {
    for (code, expected) in [
        (format!("{SET_2} local.get 2 loop {SET_3} end drop"), "aab a-b"),
        (format!("i32.const 1 local.tee 2 loop {SET_3} end drop"), "ab a-b"),
        (format!("{SET_2} local.get 2 i64.extend_i32_u loop {SET_3} end drop"), "aab a-b"),
        (format!("{SET_2} block (result i32) local.get 2 end loop {SET_3} end drop"), "aab a-b"),
        (format!("{SET_2} i32.const 0 local.get 2 i32.const 0 select loop {SET_3} end drop"), "aab a-b"),
        (format!("{SET_2} local.get 2 i32.eqz loop {SET_3} end drop"), "aab a-b"),
        (format!("{SET_2} local.get 2 block block {SET_3} end end drop"), "aab a-b"),
        (format!("{SET_2} local.get 2 block end i32.const 0 if else {SET_3} end drop"), "aab a-b"),
        (format!("{SET_2} local.get 2 try call $g catch_all {SET_3} end drop"), "aab a-b"),
        (format!("{SET_2} local.get 2 try_table {SET_3} end drop"), "aab a-b"),
        (format!("{SET_2} {FIRST_ARM} local.get 2 else i32.const 0 end block {SET_3} end drop"), "aab a-b"),
        (format!("{SET_2} {FIRST_ARM} local.get 2 else block {SET_3} end i32.const 0 end drop"), "aab"),
        (format!("{SET_2} local.get 2 if {SET_3} end"), "aab"),
        (format!("{SET_2} local.get 2 i32.load block {SET_3} end drop"), "aab"),
        (format!("{SET_2} local.get 2 loop end {SET_3} drop"), "aab"),
        // The write before the loop is what makes this one safe.
        (format!("{SET_2} local.get 2 {SET_2} loop {SET_2} end drop"), "aaaa"),
    ] {
        assert_eq!(webs_of(&code), expected, "{code}");
    }
}

#[test]
fn a_slot_of_references_moves_as_a_whole() {
    let code =
        "ref.null extern local.tee 5 local.set 5 ref.null extern local.set 6 ref.null extern local.set 5";
    assert_eq!(webs_of(code), "aaba a-b");
}

#[test]
fn arguments_stay_and_default_zeros_keep_out_of_parameters() {
    let graph = graph_of("local.get 0 local.set 0 local.get 2 local.set 2");
    let freedoms = graph.webs.values().iter().map(|web| web.freedom);
    assert!(freedoms.eq([Freedom::Fixed, Freedom::Any, Freedom::NoParameter, Freedom::Any]));
}

/// The bytes of each tree, for each list of siblings.
fn siblings_of(code: &str) -> Vec<Vec<u16>> {
    let forest = graph_of(code).forest;
    let bytes = |siblings: &Siblings| forest.trees[siblings.range()].iter().map(|tree| tree.bytes).collect();
    forest.siblings.iter().map(bytes).collect()
}

#[test]
fn the_operators_of_trees_have_the_arity_and_effect_that_their_names_say() {
    let known: Vec<_> = (0..=u8::MAX).filter_map(|opcode| Some((opcode, Signature::of(opcode)?))).collect();
    assert_eq!(known.len(), 162);
    with_functions(&module(""), |functions| {
        for (opcode, Signature { operands, has_result, has_effect }) in known {
            let bytes = [opcode, 0, 0, 0, 0, 0, 0, 0, 0];
            let operator = OperatorsReader::new(BinaryReader::new(&bytes, 0)).read().unwrap();
            let (name, arity) =
                (format!("{operator:?}"), operator.operator_arity(&Arities(functions[0].resources)));
            let effects = ["Load", "Store", "Global", "DivS", "DivU", "Rem", "TruncF"];
            assert_eq!(arity, Some((operands.into(), has_result.into())), "{name}");
            assert_eq!(has_effect, effects.iter().any(|part| name.contains(part)), "{name}");
        }
    });
}

const LOAD: &str = "local.get 0 i32.load";
const STORE: &str = "local.get 0 local.get 1 i32.store";

#[test]
fn siblings_are_adjacent_trees_of_which_at_most_one_has_an_effect() {
    let none: &[&[u16]] = &[];
    let chain = |length: usize| format!("local.get 0 {} local.get 1 i32.add drop", "i32.eqz ".repeat(length));
    let above = |height: usize| {
        format!("{} local.get 0 local.get 1 i32.add unreachable", "i32.const 0 ".repeat(height))
    };
    for (code, expected) in [
        (format!("local.get 1 {LOAD} i32.lt_u drop"), &[&[2, 5][..]][..]),
        (format!("local.get 1 local.get 0 i32.or {LOAD} i32.add drop"), &[&[2, 2], &[5, 5]]),
        (format!("{SET_2} {STORE} {GET_2} call $g {STORE} {SET_3}"), &[&[4, 7, 3], &[7, 4]]),
        (chain(29), &[&[31, 2]]),
        (chain(30), none),
        (above(14), &[&[2, 2]]),
        (above(15), none),
        (format!("local.get 1 {LOAD} i32.sub drop"), none),
        (format!("{LOAD} {LOAD} i32.eqz i32.add drop"), none),
        (format!("{LOAD} i32.const 1 i32.add drop"), none),
        (format!("local.get 0 {SET_2} local.get 1 i32.add drop"), none),
        (format!("{STORE} {LOAD} local.set 2"), none),
        (format!("{SET_2} {SET_3}"), none),
        (format!("{SET_2} block {STORE} end"), none),
    ] {
        assert_eq!(siblings_of(&code), expected, "{code}");
    }
}

#[test]
fn trees_change_places_only_if_neither_writes_a_slot_of_the_other() {
    for (code, slots, expected) in [
        (format!("{SET_2} {STORE}"), [2, 0, 1], true),
        (format!("{STORE} {SET_2}"), [0, 1, 2], true),
        (format!("{STORE} {SET_2}"), [0, 1, 1], false),
        ("local.get 0 local.tee 2 local.get 2 i32.add local.set 3".to_owned(), [0, 2, 3], false),
    ] {
        let graph = graph_of(&code);
        let choices = Choices { slots: slots.into(), ..Choices::unchanged(&graph) };
        assert_eq!(
            choices.may_exchange(&graph, graph.forest.trees.first_chunk().unwrap()),
            expected,
            "{code}"
        );
    }
}

fn searched(functions: &[Function<'_>], pinned: &[SlotIndex], schedule: &Schedule) -> Vec<Vec<u8>> {
    let bodies: Vec<_> = functions
        .iter()
        .map(|&function| Body { function, pinned, is_debugged: !pinned.is_empty(), advice: None })
        .collect();
    let apply = |(found, body): (Found, &Body<'_>)| {
        Applier::default()
            .apply(*body, &found, None, None)
            .map_or_else(|| body.function.body.to_vec(), Vec::from)
    };
    search(&bodies, schedule, &|_| {}).into_iter().zip(&bodies).map(apply).collect()
}

/// Takes nearly every move that it finds.
fn reckless(passes: usize) -> Schedule {
    let default = Schedule::with_passes(2);
    Schedule {
        passes,
        sweeps: 1,
        always_moves_trees: true,
        temperatures: (30_000, 30_000),
        final_temperature: 30_000,
        ..default
    }
}

/// Returns how many bodies changed.
fn prove_reckless_searches(wasm: &[u8], name: &str, most_passes: usize) -> usize {
    with_functions(wasm, |functions| {
        let mut changed = 0;
        for (function, rewritten) in (1..=most_passes)
            .flat_map(|passes| functions.iter().zip(searched(functions, &[], &reckless(passes))))
        {
            let Function { resources, imported_globals, index, type_index, body: original, .. } = *function;
            if original != rewritten {
                let obligation = Obligation {
                    resources,
                    imported_globals,
                    index,
                    type_index,
                    original,
                    rewritten: &rewritten,
                };
                Prover::default()
                    .prove_for_engines(obligation)
                    .unwrap_or_else(|failure| panic!("{name}, function {index}: {failure:?}"));
                changed += 1;
            }
        }
        changed
    })
}

#[test]
fn any_series_of_moves_is_proved_on_every_hazard() {
    let files = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/fixtures/hazards")).unwrap();
    let files = files
        .map(|file| file.unwrap().path())
        .filter(|path| path.extension().is_some_and(|end| end == "wat"));
    let changed: usize = files
        .map(|path| prove_reckless_searches(&wat::parse_file(&path).unwrap(), &path.to_string_lossy(), 4))
        .sum();
    assert!(changed > 100, "only {changed} bodies changed");
}

fn random_tree(random: &mut fastrand::Rng, depth: usize) -> String {
    let local = random.u32(..4);
    match random.usize(..if depth == 0 { 2 } else { 9 }) {
        0 | 1 => format!("local.get {local}"),
        2 => format!("{} i32.load", random_tree(random, depth - 1)),
        3 => format!("{} local.tee {local}", random_tree(random, depth - 1)),
        4 => format!("{} f32.convert_i32_s f32.sqrt i32.reinterpret_f32", random_tree(random, depth - 1)),
        _ => {
            let operator = random.choice(["add", "xor", "lt_s", "ge_u", "sub", "div_u"]).unwrap();
            format!("{} {} i32.{operator}", random_tree(random, depth - 1), random_tree(random, depth - 1))
        }
    }
}

#[test]
fn any_order_of_random_trees_is_proved() {
    let random = &mut fastrand::Rng::with_seed(1);
    let mut reordered = 0;
    for _ in 0..150 {
        let statement = |_| match (random.u32(..8), random_tree(random, 3)) {
            (local @ 0..4, value) => format!("{value} local.set {local} "),
            (4, _) => format!("{SET_3} "),
            (5, condition) => format!("{condition} br_if 0 "),
            (_, value) => format!("{} {value} i32.store ", random_tree(random, 1)),
        };
        let code = format!("loop {} end {STORE}", (0..8).map(statement).collect::<String>());
        prove_reckless_searches(&module(&code), &code, 3);
        reordered += with_functions(&module(&code), |functions| {
            let body = Body { function: functions[0], pinned: &[], is_debugged: false, advice: None };
            let found = search(&[body], &reckless(1), &|_| {}).remove(0);
            super::shifts::reordered(&found.graph.unwrap().forest, &found.choices.unwrap().order).count()
        });
    }
    assert!(reordered > 300, "only {reordered} lists changed their order");
}

#[test]
fn many_webs_in_many_slots_are_proved() {
    // Past 128 slots a bank, and past 2,048 webs the lists of edges.
    let step = |rank: usize| {
        let [a, b, c] = [7, 11, 13].map(|stride| rank * stride % 150);
        format!("(local.set {a} (call $f (local.get {b}) (local.get {c})))")
    };
    let (locals, code) = (" i32".repeat(148), (0..2600).map(step).collect::<String>());
    let wasm = wat::parse_str(format!(
        "(module (func $f (param i32 i32) (result i32) (local{locals}) {code} local.get 9))"
    ))
    .unwrap();
    assert_eq!(prove_reckless_searches(&wasm, "many webs", 1), 1);
    with_functions(&wasm, |functions| {
        let mut changes = functions[0].body.iter().zip(searched(functions, &[], &reckless(1)).remove(0));
        assert!(changes.any(|(&old, new)| old >= 0x80 && old != new), "no two-byte index changed");
    });
}

#[test]
fn code_whose_graphs_are_not_kept_comes_out_the_same() {
    let function = |rank: usize| {
        let step = |step: usize| {
            let [a, b, c] = [3, 5, 7].map(|stride| 2 + (step + rank % 20) * stride % 11 % 4);
            format!("(local.set {a} (call 0 (i32.lt_u (local.get {b}) (local.get {c})) (local.get 1)))")
        };
        let code: String = (0..5 + rank % 20).map(step).collect();
        format!("(func (param i32 i32) (result i32) (local i32 i32 i32 i32 i64 f32) {code} i32.const {rank})")
    };
    let wasm = wat::parse_str(format!("(module {})", (0..30).map(function).collect::<String>())).unwrap();
    with_functions(&wasm, |functions| {
        let all_kept = searched(functions, &[], &reckless(3));
        assert!(functions.iter().zip(&all_kept).all(|(old, new)| old.body != new));
        for bytes_with_kept_graphs in [0, wasm.len() / 2] {
            assert_eq!(
                searched(functions, &[], &Schedule { bytes_with_kept_graphs, ..reckless(3) }),
                all_kept
            );
        }
    });
}

#[test]
fn a_pinned_slot_keeps_its_accesses_and_gets_no_others() {
    let wasm = module(
        &format!("{SET_2} {GET_2} {SET_3} local.get 3 local.set 0 i64.const 0 local.set 4 ").repeat(20),
    );
    with_functions(&wasm, |functions| {
        let accesses_of_2 = |body: &[u8]| -> Vec<_> {
            body.windows(2).map(|bytes| matches!(bytes, [0x20..=0x22, 2])).collect()
        };
        for passes in 1..5 {
            let pinned = searched(functions, &[SlotIndex(2)], &reckless(passes)).remove(0);
            assert_ne!(pinned, functions[0].body);
            assert_eq!(accesses_of_2(&pinned), accesses_of_2(functions[0].body));
        }
    });
}

#[test]
fn each_kind_of_move_makes_an_odd_function_like_the_others() {
    let store =
        |a: u32, b: u32, operator: &str| format!("local.get {a} local.get {b} {operator} global.set 0 ");
    let load =
        |a: u32| format!("global.get 0 local.tee {a} i32.load offset=9 local.get {a} i32.store offset=5 ");
    let wide = |a: u32, b: u32| {
        format!("{} global.get 1 local.tee {b} local.get {b} i64.mul global.set 1 ", load(a))
    };
    for (usual, odd) in [
        (format!("(local i32 i32) {}", load(2)), format!("(local i32 i32) {}", load(3))),
        (store(0, 1, "i32.lt_s"), store(1, 0, "i32.gt_s")),
        (
            format!("local.get 1 {LOAD} i32.lt_s global.set 0"),
            format!("{LOAD} local.get 1 i32.gt_s global.set 0"),
        ),
        (
            format!("(local i64) {STORE} i64.const 7 local.set 2"),
            format!("(local i64) i64.const 7 local.set 2 {STORE}"),
        ),
        (
            format!("(local i32 i64) {} {}", wide(2, 3), store(0, 1, "i32.sub")),
            format!("(local i64 i32) {} {}", wide(3, 2), store(0, 1, "i32.sub")),
        ),
    ] {
        // The nops give each function a shape of its own.
        let function =
            |(nops, code): (usize, &String)| format!("(func (param i32 i32) {code} {})", "nop ".repeat(nops));
        let functions: String = [&odd].into_iter().chain([&usual; 30]).enumerate().map(function).collect();
        let globals = "(global (mut i32) (i32.const 0)) (global (mut i64) (i64.const 0))";
        let wasm = wat::parse_str(format!("(module (memory 1) {globals} {functions})")).unwrap();
        let bodies = with_functions(&wasm, |functions| searched(functions, &[], &Schedule::with_passes(20)));
        assert!(bodies[1].starts_with(&bodies[0][..bodies[0].len() - 1]), "{odd}: {:x?}", &bodies[..2]);
    }
}

#[test]
fn a_variable_is_shown_until_another_web_takes_its_slot() {
    let code = format!("{SET_2} {GET_2} {SET_3} local.get 3 drop");
    let choices = Choices { slots: [2, 2].into(), ..Choices::unchanged(&graph_of(&code)) };
    let location = |local, slot, start, end| LocationRange {
        local: LocalIndex(local),
        slot: SlotIndex(slot),
        range: BodyOffset(start)..BodyOffset(end),
    };
    // The code starts at 7, and the sets end at 11 and 18.
    let mut maps = Maps {
        locations: vec![location(0, 0, 7, 22), location(8, 2, 11, 22), location(9, 3, 18, 22)],
        ..Maps::default()
    };
    maps.owners = [8, 8, 9, 9].map(|local| Some(LocalIndex(local))).into();
    with_functions(&module(&code), |functions| {
        let (body, found) = (
            Body { function: functions[0], pinned: &[], is_debugged: false, advice: None },
            Found::from(Some(choices.into())),
        );
        Applier::default().apply(body, &found, Some(&mut maps), None)
    });
    assert_eq!(maps.locations, [location(0, 0, 7, 22), location(8, 2, 11, 18), location(9, 2, 18, 22)]);
    let occupants = maps.occupants.iter().map(|each| (each.slot.0, each.local.0, each.accesses));
    assert!(occupants.eq([(2, 8, 2), (2, 9, 2)]));
}

#[test]
fn moved_trees_take_their_origins_along_and_split_no_location() {
    // The code starts at 7. The trees are at 7 and 9, and their operator at 14.
    let code = format!("local.get 1 {LOAD} i32.lt_s drop");
    let choices = Choices { order: [1, 0].into(), ..Choices::unchanged(&graph_of(&code)) };
    let location = |local, start, end| LocationRange {
        local: LocalIndex(local),
        slot: SlotIndex(local),
        range: BodyOffset(start)..BodyOffset(end),
    };
    let placement = |(new, old)| Placement { new: BodyOffset(new), old: BodyOffset(old), inserted: false };
    let mut maps = Maps {
        placements: [7, 9, 11, 14, 15, 16].map(|at| placement((at, at))).into(),
        locations: vec![location(0, 9, 17), location(1, 7, 11), location(1, 15, 17)],
        same_instructions: true,
        ..Maps::default()
    };
    let searched = with_functions(&module(&code), |functions| {
        let body = Body { function: functions[0], pinned: &[], is_debugged: true, advice: None };
        Applier::default().apply(body, &Found::from(Some(choices.into())), Some(&mut maps), None).unwrap()
    });
    let expected = module(&format!("{LOAD} local.get 1 i32.gt_s drop"));
    assert_eq!(*searched, with_functions(&expected, |functions| functions[0].body.to_vec())[..]);
    assert_eq!(maps.placements, [(7, 9), (9, 11), (12, 7), (14, 14), (15, 15), (16, 16)].map(placement));
    assert_eq!(
        (maps.locations, maps.same_instructions),
        (vec![location(0, 14, 17), location(1, 15, 17)], false)
    );
}

#[test]
fn no_write_moves_in_a_body_with_debug_variables() {
    let code = format!("{SET_2} {STORE} local.get 0 local.tee 3 local.get 1 i32.add local.get 2 i32.or drop");
    let lists = |is_debugged| {
        with_functions(&module(&code), |functions| {
            let body = Body { function: functions[0], pinned: &[], is_debugged, advice: None };
            Analyser::default().analyse(body).0.unwrap().forest.siblings.len()
        })
    };
    assert_eq!([false, true].map(lists), [3, 0]);
}
