//! The few pieces of the binary format that passes read or write directly.

use wasm_encoder::Encode;
use wasm_encoder::reencode::{Reencode, RoundtripReencoder};
use wasmparser::{BinaryReader, BlockType, ValType};

pub const UNREACHABLE: u8 = 0x00;
pub const BLOCK: u8 = 0x02;
pub const LOOP: u8 = 0x03;
pub const IF: u8 = 0x04;
pub const ELSE: u8 = 0x05;
pub const TRY: u8 = 0x06;
pub const RETHROW: u8 = 0x09;
pub const END: u8 = 0x0b;
pub const BR: u8 = 0x0c;
pub const BR_IF: u8 = 0x0d;
pub const BR_TABLE: u8 = 0x0e;
pub const RETURN: u8 = 0x0f;
pub const DELEGATE: u8 = 0x18;
pub const DROP: u8 = 0x1a;
pub const TRY_TABLE: u8 = 0x1f;
pub const LOCAL_GET: u8 = 0x20;
pub const LOCAL_SET: u8 = 0x21;
pub const LOCAL_TEE: u8 = 0x22;
pub const I32_CONST: u8 = 0x41;
pub const I64_CONST: u8 = 0x42;
pub const I32_WRAP_I64: u8 = 0xa7;
pub const I64_EXTEND_I32_S: u8 = 0xac;
pub const I64_EXTEND_I32_U: u8 = 0xad;
pub const REF_NULL: u8 = 0xd0;
pub const NO_RESULTS: u8 = 0x40;

/// The bytes of a get, set or tee with a one-byte index: the size that passes assume.
pub const ACCESS_LEN: i32 = 2;
/// The bytes that declare the locals of one type.
pub const DECLARATION_LEN: i32 = 2;

#[inline]
pub fn uleb_len(value: u32) -> u32 {
    (value | 1).ilog2() / 7 + 1
}

#[inline]
pub fn write_uleb(out: &mut Vec<u8>, value: u32) {
    if value < 0x80 { out.push(value as u8) } else { value.encode(out) }
}

/// The validator's block types hold canonical ids, so one that is to be written back is read here.
pub fn read_block_type(bytes: &[u8]) -> wasmparser::Result<BlockType> {
    let mut reader = BinaryReader::new(bytes, 0);
    Ok(match bytes.first() {
        Some(&NO_RESULTS) => BlockType::Empty,
        // A value type starts with a byte that is a negative LEB by itself.
        Some(0x41..0x80) => BlockType::Type(reader.read()?),
        _ => BlockType::FuncType(reader.read_var_s33()? as u32),
    })
}

pub fn write_block_type(out: &mut Vec<u8>, ty: BlockType) {
    match ty {
        BlockType::Empty => out.push(NO_RESULTS),
        BlockType::Type(ty) => write_val_type(out, ty),
        BlockType::FuncType(index) => i64::from(index).encode(out),
    }
}

fn encodable(ty: ValType) -> wasm_encoder::ValType {
    RoundtripReencoder.val_type(ty).expect("a type from the reader holds a module's index")
}

pub fn write_val_type(out: &mut Vec<u8>, ty: ValType) {
    encodable(ty).encode(out);
}

pub fn val_type_len(ty: ValType) -> usize {
    if !ty.is_reference_type() {
        return 1;
    }
    let mut bytes = Vec::new();
    write_val_type(&mut bytes, ty);
    bytes.len()
}

pub fn write_declarations(out: &mut Vec<u8>, runs: &[(u32, ValType)]) {
    write_uleb(out, runs.len() as u32);
    for &(count, ty) in runs {
        write_uleb(out, count);
        write_val_type(out, ty);
    }
}

/// The constant that a local of this type starts with, if it is as short as a get.
pub fn short_zero(ty: ValType) -> Option<[u8; 2]> {
    match encodable(ty) {
        wasm_encoder::ValType::I32 => Some([I32_CONST, 0]),
        wasm_encoder::ValType::I64 => Some([I64_CONST, 0]),
        wasm_encoder::ValType::Ref(reference) if reference.nullable => {
            let mut bytes = vec![REF_NULL];
            reference.heap_type.encode(&mut bytes);
            bytes.try_into().ok()
        }
        _ => None,
    }
}
