//! The body of the `regalloc` fuzz target: random constrained programs through the API, the text format and JSON,
//! against the checker and an exhaustive search.

pub mod exhaustive;
pub mod generate;
pub mod liveness;
mod to_json;

use exhaustive::Search;
use generate::{Case, Inputs, generate};
use serde_json::Value as Json;
use wasm_regcompact_regalloc::{
    Allocation, Allocator, Error, ErrorKind, Instruction, Move, ReuseOrder, Strategy, check, json, text,
};

pub const STRATEGIES: [Strategy; 5] = [
    Strategy::Colour,
    Strategy::FewestMoves,
    Strategy::Scan(ReuseOrder::Lowest),
    Strategy::Scan(ReuseOrder::Lifo),
    Strategy::Scan(ReuseOrder::Fifo),
];

/// Panics, with the program, on a finding.
pub fn run(data: &[u8]) {
    let case = generate(
        data,
        if data.last().is_some_and(|last| last % 4 == 0) { Inputs::Basic } else { Inputs::All },
    );
    let Case { machine, function, .. } = &case;
    let source = text::print(machine, function);
    let parsed = text::parse(&source).unwrap_or_else(|error| panic!("{source}\ndoes not parse: {error}"));
    assert_eq!(text::print(parsed.machine(), parsed.function()), source);
    mangled_text(&mangle(&source, data));
    through_json(&case, data);

    let impossible = Search::new(&case).impossible();
    for strategy in STRATEGIES {
        let mut allocator = Allocator::new(strategy);
        let allocation = match allocator.allocate(machine, function) {
            Ok(allocation) => allocation,
            Err(error) => {
                assert!(
                    is_fair(&error, &impossible),
                    "{source}\n{strategy:?} fails where the search does not: {error}"
                );
                continue;
            }
        };
        let listing = text::print_allocation(machine, function, &allocation);
        if let Err(error) = check(machine, function, &allocation) {
            panic!("{source}\n{strategy:?} gives\n{listing}\n{error}");
        }
        assert!(
            swaps_are_allowed(&case, &allocation),
            "{source}\n{strategy:?} swaps in an unbounded class:\n{listing}"
        );
        // The buffers are now full of the last function.
        let again = parsed.allocate(&mut allocator).unwrap();
        assert_eq!(text::print_allocation(machine, function, &again), listing, "{source}");
    }
}

fn is_fair(error: &Error, impossible: &[Option<Instruction>]) -> bool {
    let is_explained = match error.kind() {
        ErrorKind::OutOfRegisters(class) => error
            .shortage()
            .is_some_and(|it| it.class == class && it.needed > it.available && !it.live.is_empty()),
        kind => matches!(kind, ErrorKind::Conflict(_)),
    };
    is_explained && impossible.contains(&error.instruction())
}

fn swaps_are_allowed(Case { machine, function, machine_json, .. }: &Case, allocation: &Allocation) -> bool {
    let instructions = function.blocks().flat_map(|block| function.instructions(block));
    instructions.flat_map(|&instruction| allocation.moves_before(instruction)).all(|step| match step {
        Move::Copy { .. } => true,
        Move::Swap { registers, .. } => registers.iter().map(|register| register.class()).all(|class| {
            machine.class_size(class).is_some() || machine_json["classes"][class.index()]["swaps"] == true
        }),
    })
}

/// The JSON form gives what the API gives, and answers any other text with a document too.
fn through_json(case: &Case, data: &[u8]) {
    let answer = |document: &str| {
        let response = json::allocate(document, &mut Allocator::default());
        assert!(!response.json().contains(r#""kind":"internal""#), "{document}\n{}", response.json());
        let output: Json = serde_json::from_str(response.json()).unwrap();
        let has_error = |it: &Json| it.get("error").is_some();
        let failures =
            output["functions"].as_array().into_iter().flatten().chain([&output]).filter(|it| has_error(it));
        assert_eq!(failures.count(), response.errors().len(), "{document}");
        output
    };
    let document = to_json::document(case);
    let result = &answer(&document)["functions"][0];
    match Allocator::default().allocate(&case.machine, &case.function) {
        Ok(allocation) => {
            assert_eq!(result["blocks"], to_json::expected_blocks(case, &allocation), "{document}")
        }
        Err(error) => assert_eq!(
            result["error"]["needed"].as_u64(),
            error.shortage().map(|it| it.needed.into()),
            "{document}"
        ),
    }
    answer(&mangle(&document, data));
    answer(&String::from_utf8_lossy(data));
}

/// Changes a few bytes. A digit mostly becomes another digit, which leaves the syntax intact and changes a name.
fn mangle(source: &str, data: &[u8]) -> String {
    let mut bytes = source.as_bytes().to_vec();
    for edit in data.rchunks_exact(3).take(1 + data.len() % 3) {
        let at = usize::from(u16::from_le_bytes([edit[0], edit[1]])) % source.len();
        match bytes[at..].iter_mut().find(|byte| byte.is_ascii_digit()) {
            Some(digit) if edit[2] >= 128 && edit[2] < 240 => *digit = b'0' + edit[2] % 10,
            _ => bytes[at] = edit[2],
        }
    }
    String::from_utf8_lossy(&bytes).into_owned()
}

/// A text with a few bytes changed is refused, or allocated rightly.
fn mangled_text(mangled: &str) {
    let Ok(program) = text::parse(mangled) else { return };
    if let Ok(allocation) = program.allocate(&mut Allocator::default()) {
        check(program.machine(), program.function(), &allocation)
            .unwrap_or_else(|error| panic!("{mangled}\n{error}"));
    }
}
