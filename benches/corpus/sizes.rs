//! The size of a module's code, measured without the tool under test.

use anyhow::{Result, anyhow, ensure};
use std::io::Read;
use wasm_encoder::reencode::{Reencode, RoundtripReencoder};
use wasm_encoder::{Module, RawSection};
use wasmparser::{Parser, Payload, Validator, WasmFeatures};

/// The sizes of the contents of the code section.
#[derive(Clone, Copy, Default)]
pub struct Sizes {
    pub code: u64,
    pub gzip: u64,
    pub brotli: u64,
    /// Declared locals.
    pub locals: u64,
}

impl Sizes {
    pub fn of(wasm: &[u8], brotli_quality: u32) -> Result<Self> {
        let (mut code, mut locals): (&[u8], _) = (&[], 0);
        for payload in Parser::new(0).parse_all(wasm) {
            match payload? {
                Payload::CodeSectionStart { unchecked_range: range, .. } => {
                    code = &wasm[range.start as usize..range.end as usize]
                }
                Payload::CodeSectionEntry(body) => {
                    for declaration in body.get_locals_reader()? {
                        locals += u64::from(declaration?.0);
                    }
                }
                _ => {}
            }
        }
        let length = |encoder: &mut dyn Read| std::io::copy(encoder, &mut std::io::sink());
        let gzip = length(&mut flate2::read::GzEncoder::new(code, flate2::Compression::best()))?;
        let brotli = length(&mut brotli::CompressorReader::new(code, 1 << 16, brotli_quality, 24))?;
        Ok(Self { code: code.len() as u64, gzip, brotli, locals })
    }
}

/// Both tools then do the same job: wasm-opt skips passes when it keeps DWARF.
pub fn without_custom_sections(wasm: &[u8]) -> Result<Vec<u8>> {
    ensure!(!Parser::is_component(wasm), "a component, which wasm-opt cannot read");
    Validator::new_with_features(WasmFeatures::all()).validate_all(wasm)?;
    let mut module = Module::new();
    for payload in Parser::new(0).parse_all(wasm) {
        match payload? {
            Payload::CustomSection(section) => ensure!(section.name() != "linking", "an object file"),
            other => {
                if let Some((id, range)) = other.as_section() {
                    module.section(&RawSection { id, data: &wasm[range.start as usize..range.end as usize] });
                }
            }
        }
    }
    Ok(module.finish())
}

/// The same instructions with every LEB at its shortest.
pub fn without_padding(wasm: &[u8]) -> Result<Vec<u8>> {
    let mut module = Module::new();
    RoundtripReencoder
        .parse_core_module(&mut module, Parser::new(0), wasm)
        .map_err(|error| anyhow!("{error}"))?;
    Ok(module.finish())
}
