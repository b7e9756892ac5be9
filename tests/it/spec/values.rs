//! The arguments and the expected results of a script, as wasmtime's values.

use anyhow::{Context, Result, bail};
use wasmtime::{AnyRef, ExternRef, Rooted, Store, Val, ValType};
use wast::core::{NanPattern, V128Pattern, WastArgCore, WastRetCore};
use wast::token::{F32, F64};
use wast::{WastArg, WastRet};

pub fn argument(store: &mut Store<()>, argument: &WastArg<'_>, ty: &ValType) -> Result<Val> {
    let WastArg::Core(argument) = argument else { bail!("not a core value") };
    Ok(match argument {
        WastArgCore::I32(number) => Val::I32(*number),
        WastArgCore::I64(number) => Val::I64(*number),
        WastArgCore::F32(number) => Val::F32(number.bits),
        WastArgCore::F64(number) => Val::F64(number.bits),
        WastArgCore::V128(vector) => u128::from_le_bytes(vector.to_le_bytes()).into(),
        WastArgCore::RefNull(_) => ty.default_value().context("the parameter is not nullable")?,
        WastArgCore::RefExtern(number) => ExternRef::new(store, *number)?.into(),
        WastArgCore::RefHost(number) => {
            let external = ExternRef::new(&mut *store, *number)?;
            AnyRef::convert_extern(store, external)?.into()
        }
    })
}

pub fn matches(store: &mut Store<()>, value: &Val, expected: &WastRet<'_>) -> Result<bool> {
    let WastRet::Core(expected) = expected else { bail!("not a core value") };
    matches_core(store, value, expected)
}

fn matches_core(store: &mut Store<()>, value: &Val, expected: &WastRetCore<'_>) -> Result<bool> {
    Ok(match (*value, expected) {
        (_, WastRetCore::Either(choices)) => {
            choices.iter().any(|choice| matches_core(store, value, choice).unwrap_or(false))
        }
        (Val::I32(number), WastRetCore::I32(expected)) => number == *expected,
        (Val::I64(number), WastRetCore::I64(expected)) => number == *expected,
        (Val::F32(bits), WastRetCore::F32(pattern)) => matches_f32(bits, pattern),
        (Val::F64(bits), WastRetCore::F64(pattern)) => matches_f64(bits, pattern),
        (Val::V128(vector), WastRetCore::V128(pattern)) => matches_vector(vector.as_u128(), pattern),
        (_, WastRetCore::RefNull(_)) => value.ref_().is_some_and(|reference| reference.is_null()),
        (Val::FuncRef(Some(_)), WastRetCore::RefFunc(_)) => true,
        (Val::ExternRef(Some(external)), WastRetCore::RefExtern(number)) => {
            number.is_none() || host_number(store, external)? == *number
        }
        (Val::AnyRef(Some(internal)), WastRetCore::RefHost(number)) => {
            let external = ExternRef::convert_any(&mut *store, internal)?;
            host_number(store, external)? == Some(*number)
        }
        (Val::AnyRef(Some(_)), WastRetCore::RefAny) => true,
        (Val::AnyRef(Some(internal)), WastRetCore::RefEq) => internal.is_eqref(store)?,
        (Val::AnyRef(Some(internal)), WastRetCore::RefArray) => internal.is_array(store)?,
        (Val::AnyRef(Some(internal)), WastRetCore::RefStruct) => internal.is_struct(store)?,
        (Val::AnyRef(Some(internal)), WastRetCore::RefI31) => internal.is_i31(store)?,
        _ => false,
    })
}

fn host_number(store: &Store<()>, external: Rooted<ExternRef>) -> Result<Option<u32>> {
    Ok(external.data(store)?.and_then(|data| data.downcast_ref().copied()))
}

fn matches_f32(bits: u32, pattern: &NanPattern<F32>) -> bool {
    matches_float(bits.into(), 0x7fc0_0000, pattern, |value| value.bits.into())
}

fn matches_f64(bits: u64, pattern: &NanPattern<F64>) -> bool {
    matches_float(bits, 0x7ff8 << 48, pattern, |value| value.bits)
}

fn matches_float<T>(bits: u64, canonical: u64, pattern: &NanPattern<T>, bits_of: fn(&T) -> u64) -> bool {
    let sign = canonical.next_power_of_two();
    match pattern {
        NanPattern::CanonicalNan => bits & !sign == canonical,
        NanPattern::ArithmeticNan => bits & canonical == canonical,
        NanPattern::Value(value) => bits == bits_of(value),
    }
}

fn matches_vector(vector: u128, pattern: &V128Pattern) -> bool {
    fn all<T>(vector: u128, lanes: &[T], matches: impl Fn(u128, &T) -> bool) -> bool {
        lanes.iter().enumerate().all(|(at, lane)| matches(vector >> (at * 128 / lanes.len()), lane))
    }
    match pattern {
        V128Pattern::I8x16(lanes) => all(vector, lanes, |bits, &lane| bits as i8 == lane),
        V128Pattern::I16x8(lanes) => all(vector, lanes, |bits, &lane| bits as i16 == lane),
        V128Pattern::I32x4(lanes) => all(vector, lanes, |bits, &lane| bits as i32 == lane),
        V128Pattern::I64x2(lanes) => all(vector, lanes, |bits, &lane| bits as i64 == lane),
        V128Pattern::F32x4(lanes) => all(vector, lanes, |bits, lane| matches_f32(bits as u32, lane)),
        V128Pattern::F64x2(lanes) => all(vector, lanes, |bits, lane| matches_f64(bits as u64, lane)),
    }
}
