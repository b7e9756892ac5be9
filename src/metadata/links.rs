//! The sections that link a module to its source map and to its debug file.

use super::edits::{encoded, new_section};
use super::sections::CustomSection;
use base64::Engine;
use base64::engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig};
use wasm_encoder::Section;
use wasmparser::BinaryReader;

pub(crate) const SOURCE_MAP_LINK: &str = "sourceMappingURL";
pub(crate) const DEBUG_FILE_LINK: &str = "external_debug_info";

/// Browsers read a `data:` URL with or without padding.
pub(crate) const BASE64: GeneralPurpose = GeneralPurpose::new(
    &base64::alphabet::STANDARD,
    GeneralPurposeConfig::new().with_decode_padding_mode(DecodePaddingMode::Indifferent),
);

/// The URL in the last section called `link`.
pub(crate) fn url<'a>(sections: &[CustomSection<'a>], link: &str) -> Option<&'a str> {
    let section = sections.iter().rfind(|section| section.name == link)?;
    BinaryReader::new(section.data, 0).read_unlimited_string().ok()
}

pub(crate) fn is_data_url(url: &str) -> bool {
    url.trim_start().split_once(':').is_some_and(|(scheme, _)| scheme.eq_ignore_ascii_case("data"))
}

/// The file that a `data:` URL holds.
pub(super) fn decode_data_url(url: &str) -> Result<Vec<u8>, &'static str> {
    let (media_type, body) = url.split_once(',').ok_or("its `data:` URL has no comma")?;
    let mut bytes: Vec<u8> = percent_encoding::percent_decode_str(body).collect();
    if !media_type.rsplit(';').next().is_some_and(|last| last.trim().eq_ignore_ascii_case("base64")) {
        return Ok(bytes);
    }
    bytes.retain(|byte| !byte.is_ascii_whitespace());
    BASE64.decode(bytes).map_err(|_| "its `data:` URL is not base 64")
}

/// Appends a link that holds `map`. It comes last, so that its size moves no offset in the map.
pub(crate) fn append_inline_map(module: &mut Vec<u8>, map: &[u8]) {
    new_section(SOURCE_MAP_LINK, encoded(data_url(map).as_str())).append_to(module);
}

/// The link that holds `map`.
pub(crate) fn data_url(map: &[u8]) -> String {
    format!("data:application/json;charset=utf-8;base64,{}", BASE64.encode(map))
}
