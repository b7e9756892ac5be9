//! Compiles a small language with loops and calls to WebAssembly, twice: with a local for every value, and
//! with the locals that the allocator picks. Runs both in wasmtime.
//!
//! ```sh
//! cargo run --example compiler
//! ```

mod front;

use anyhow::{Result, ensure};
use front::Routine;
use wasm_encoder::{CodeSection, ExportKind, ExportSection, FunctionSection, Module, TypeSection, ValType};
use wasm_regcompact::regalloc::{Allocation, Allocator, Class, Machine, Move, Value, check};

/// A function body, and how many locals it declares.
type Body = (wasm_encoder::Function, u32);

fn main() -> Result<()> {
    let mut machine = Machine::new();
    let i32 = machine.add_class("i32");
    // An index is a LEB128 number.
    for (first, bytes) in [(0, 1), (1 << 7, 2), (1 << 14, 3)] {
        machine.set_index_cost(i32.register(first), bytes);
    }
    let routines = front::parse(include_str!("program.txt"), i32)?;

    let mut allocator = Allocator::default();
    let (mut without, mut with) = (Vec::new(), Vec::new());
    println!("{:<12}{:>20}{:>20}", "locals", "without allocation", "with allocation");
    for routine in &routines {
        let allocation = allocator.allocate(&machine, &routine.function)?;
        check(&machine, &routine.function, &allocation)?;
        let bodies = (encode(routine, i32, None), encode(routine, i32, Some(&allocation)));
        println!("{:<12}{:>20}{:>20}", routine.name, bodies.0.1, bodies.1.1);
        without.push(bodies.0);
        with.push(bodies.1);
    }

    let (without, with) = (assemble(&routines, &without), assemble(&routines, &with));
    println!("{:<12}{:>20}{:>20}", "bytes", without.len(), with.len());
    let results = (run(&without)?, run(&with)?);
    println!("{:<12}{:>20}{:>20}", "main()", results.0, results.1);
    ensure!(results.0 == results.1, "the results differ");
    Ok(())
}

/// With no allocation, each value is the local of its own number.
fn encode(routine: &Routine, class: Class, allocation: Option<&Allocation>) -> Body {
    let function = &routine.function;
    let count =
        allocation.map_or(function.values().len() as u32, |allocation| allocation.register_count(class));
    let declared = count - routine.parameters;
    let mut body = wasm_encoder::Function::new((declared > 0).then_some((declared, ValType::I32)));
    // The language makes no edge from a fork straight to a join, so no move is left on an edge.
    for &(instruction, ref code) in &routine.code {
        if let Some(allocation) = allocation {
            for step in allocation.moves_before(instruction) {
                let Move::Copy { from, to, .. } = step else {
                    unreachable!("an unbounded class needs no swap")
                };
                body.instructions().local_get(from.index()).local_set(to.index());
            }
            if function.is_copy(instruction) {
                continue;
            }
        }
        let local = |position: usize, value: Value| match allocation {
            Some(allocation) => allocation.registers(instruction)[position].index(),
            None => value.index() as u32,
        };
        let operands = || function.operands(instruction).iter().enumerate();
        for input in operands().filter_map(|(position, operand)| Some(local(position, operand.read()?))) {
            body.instructions().local_get(input);
        }
        for operator in code {
            body.instruction(operator);
        }
        for output in operands().filter_map(|(position, operand)| Some(local(position, operand.written()?))) {
            body.instructions().local_set(output);
        }
    }
    (body, declared)
}

fn assemble(routines: &[Routine], bodies: &[Body]) -> Vec<u8> {
    let (mut types, mut functions) = (TypeSection::new(), FunctionSection::new());
    let (mut exports, mut code) = (ExportSection::new(), CodeSection::new());
    for ((routine, (body, _)), index) in routines.iter().zip(bodies).zip(0..) {
        types.ty().function((0..routine.parameters).map(|_| ValType::I32), [ValType::I32]);
        functions.function(index);
        exports.export(&routine.name, ExportKind::Func, index);
        code.function(body);
    }
    let mut module = Module::new();
    module.section(&types).section(&functions).section(&exports).section(&code);
    module.finish()
}

fn run(wasm: &[u8]) -> Result<i32> {
    let mut store = wasmtime::Store::<()>::default();
    let module = wasmtime::Module::new(store.engine(), wasm)?;
    let instance = wasmtime::Instance::new(&mut store, &module, &[])?;
    Ok(instance.get_typed_func(&mut store, "main")?.call(&mut store, ())?)
}
