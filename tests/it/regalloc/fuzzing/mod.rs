//! The body of the `regalloc` fuzz target: random constrained programs, against the checker and an
//! exhaustive search.

mod exhaustive;
mod generate;

use exhaustive::Search;
use generate::{Case, generate};
use wasm_regcompact::regalloc::{Allocator, ErrorKind, Move, ReuseOrder, Strategy, check, text};

pub const STRATEGIES: [Strategy; 4] = [
    Strategy::Colour,
    Strategy::Scan(ReuseOrder::Lowest),
    Strategy::Scan(ReuseOrder::Lifo),
    Strategy::Scan(ReuseOrder::Fifo),
];

/// The fewest registers that the program of these bytes needs, if all its classes are bounded.
pub fn fewest_registers(data: &[u8]) -> Option<usize> {
    let case = generate(data);
    Search::new(&case).fewest_registers(&case)
}

/// Panics, with the program, on a finding. Returns how many registers colouring took, if the program fits.
pub fn run(data: &[u8]) -> Option<usize> {
    let case = generate(data);
    let Case { machine, function, .. } = &case;
    let source = text::print(machine, function);
    let parsed = text::parse(&source).unwrap_or_else(|error| panic!("{source}\ndoes not parse: {error}"));
    assert_eq!(text::print(parsed.machine(), parsed.function()), source);
    mangled_text(&source, data);

    let impossible = Search::new(&case).impossible();
    let mut registers = None;
    for strategy in STRATEGIES {
        let mut allocator = Allocator::new(strategy);
        let allocation = match allocator.allocate(machine, function) {
            Ok(allocation) => allocation,
            Err(error) => {
                let is_fair = matches!(error.kind(), ErrorKind::OutOfRegisters(_) | ErrorKind::Conflict(_))
                    && error.instruction().is_some_and(|instruction| impossible.contains(&instruction));
                assert!(is_fair, "{source}\n{strategy:?} fails where the search does not: {error}");
                continue;
            }
        };
        let listing = text::print_allocation(machine, function, &allocation);
        if let Err(error) = check(machine, function, &allocation) {
            panic!("{source}\n{strategy:?} gives\n{listing}\n{error}");
        }
        let instructions = function.blocks().flat_map(|block| function.instructions(block));
        for step in instructions.flat_map(|&instruction| allocation.moves_before(instruction)) {
            if let Move::Swap { registers, .. } = step {
                let is_bounded =
                    registers.iter().all(|register| machine.class_size(register.class()).is_some());
                assert!(is_bounded, "{source}\n{strategy:?} swaps in an unbounded class:\n{listing}");
            }
        }
        // The buffers are now full of the last function.
        let again = parsed.allocate(&mut allocator).unwrap();
        assert_eq!(text::print_allocation(machine, function, &again), listing, "{source}");
        registers.get_or_insert(allocation.used_registers().len());
    }
    registers
}

/// A text with a few bytes changed is refused, or allocated rightly.
fn mangled_text(source: &str, data: &[u8]) {
    let mut bytes = source.as_bytes().to_vec();
    for edit in data.rchunks_exact(3).take(1 + data.len() % 3) {
        bytes[usize::from(u16::from_le_bytes([edit[0], edit[1]])) % source.len()] = edit[2];
    }
    let mangled = String::from_utf8_lossy(&bytes);
    let Ok(program) = text::parse(&mangled) else { return };
    if let Ok(allocation) = program.allocate(&mut Allocator::default()) {
        check(program.machine(), program.function(), &allocation)
            .unwrap_or_else(|error| panic!("{mangled}\n{error}"));
    }
}
