//! Functions past what engines accept.

use super::binary::{compact, options};
use wasm_encoder::{
    BlockType, CodeSection, ExportKind, ExportSection, Function, FunctionSection, Module, TypeSection,
    ValType::I32,
};
use wasm_regcompact::ErrorKind;

/// A module that exports `body` as `run`, from an `i32` to an `i32`.
fn exporting(body: &Function) -> Vec<u8> {
    let mut types = TypeSection::new();
    types.ty().function([I32], [I32]);
    let mut module = Module::new();
    module.section(&types).section(FunctionSection::new().function(0));
    module
        .section(ExportSection::new().export("run", ExportKind::Func, 0))
        .section(CodeSection::new().function(body));
    module.finish()
}

#[test]
fn a_function_with_too_many_locals_is_brought_under_the_limit() {
    const LOCALS: u32 = 50_000;
    let mut body = Function::new([(LOCALS, I32)]);
    for local in 0..LOCALS {
        body.instructions().local_get(local).local_get(0).i32_add().local_set(local + 1);
    }
    body.instructions().local_get(LOCALS).end();
    let input = exporting(&body);
    assert!(wasmparser::validate(&input).is_err());

    let compacted = compact(&input, |_| {});
    assert!(compacted.report.totals().after.locals <= 1);
    #[cfg(feature = "verify")]
    {
        let mut store = wasmtime::Store::<()>::default();
        let module = wasmtime::Module::new(store.engine(), &compacted.wasm).unwrap();
        let instance = wasmtime::Instance::new(&mut store, &module, &[]).unwrap();
        let run = instance.get_typed_func::<u32, u32>(&mut store, "run").unwrap();
        assert_eq!(run.call(&mut store, 3).unwrap(), 3 * (LOCALS + 1));
    }
}

#[test]
fn four_billion_declared_locals_cost_nothing() {
    let mut body = Function::new([(u32::MAX - 1, I32)]);
    body.instructions().local_get(0).local_set(u32::MAX - 1).local_get(u32::MAX - 1).end();
    let totals = compact(&exporting(&body), |_| {}).report.totals();
    assert_eq!((totals.before.locals, totals.after.locals), (u64::from(u32::MAX - 1), 0));
}

#[test]
fn a_function_that_needs_too_many_locals_is_named_with_its_count() {
    // Every local is carried around the loop, so all are live at once.
    const LOCALS: u32 = 50_010;
    let mut body = Function::new([(LOCALS, I32)]);
    body.instructions().loop_(BlockType::Empty);
    for local in 1..=LOCALS {
        body.instructions().local_get(local).call(0).local_set(local);
    }
    body.instructions().local_get(0).br_if(0).end().local_get(0).end();

    let error = wasm_regcompact::compact(&exporting(&body), &options(|_| {})).map(|_| ()).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::TooManyLocals);
    assert!(error.to_string().starts_with("function 0 (run): it needs 50011 locals"), "{error}");
}

#[test]
fn a_body_past_the_size_limit_is_refused_unread() {
    let mut body = Function::new([]);
    body.raw(std::iter::repeat_n(0xff, 64 << 20));
    let declarations = exporting(&Function::new([]));
    let error =
        wasm_regcompact::compact_function(&declarations, 0, &body.into_raw_body()).map(|_| ()).unwrap_err();
    assert_eq!((error.kind(), error.function()), (ErrorKind::TooLarge, Some(0)));
}
