//! The `name` section: local and label names follow the rewrite, and the rest is copied.

use super::code_map::{CodeLayout, CodeMap, IndexedMaps};
use super::needs::{Detail, Needs};
use super::sections::CustomSection;
use crate::common::index::LabelIndex;
use crate::function::Maps;
use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use wasm_encoder::Encode;
use wasmparser::BinaryReader;

pub(super) const SECTION: &str = "name";
const MODULE: u8 = 0;
const FUNCTIONS: u8 = 1;
const LOCALS: u8 = 2;
const LABELS: u8 = 3;

/// Names by rising index.
pub(crate) type NameMap<'a> = [(u32, &'a str)];

/// The names inside each function, by rising function index.
type NamesByFunction<'a> = Vec<(u32, Vec<(u32, &'a str)>)>;

pub(super) struct Names<'a> {
    subsections: Vec<(u8, Subsection<'a>)>,
    /// Why a part was left out.
    pub fault: Option<String>,
}

enum Subsection<'a> {
    Copied(&'a [u8]),
    Locals(NamesByFunction<'a>),
    Labels(NamesByFunction<'a>),
}

impl<'a> Names<'a> {
    pub fn read(data: &'a [u8], code: &CodeLayout<'_>, needs: &mut Needs) -> Self {
        let mut names = Self { subsections: Vec::new(), fault: None };
        for subsection in subsections(data) {
            let subsection = subsection.and_then(|(id, bytes)| match id {
                LOCALS => Ok((id, Subsection::Locals(read_by_function(bytes, code, needs)?))),
                LABELS => Ok((id, Subsection::Labels(read_by_function(bytes, code, needs)?))),
                _ => Ok((id, Subsection::Copied(bytes))),
            });
            match subsection {
                Ok(subsection) => names.subsections.push(subsection),
                Err(error) => names.fault = Some(error.message().to_owned()),
            }
        }
        names
    }

    pub fn locals(&self, function: u32) -> Option<&NameMap<'a>> {
        self.subsections.iter().find_map(|(_, subsection)| {
            let Subsection::Locals(functions) = subsection else { return None };
            let found = functions.binary_search_by_key(&function, |(index, _)| *index).ok()?;
            Some(&functions[found].1[..])
        })
    }

    pub fn rewrite(&self, code: &CodeMap<'_>) -> Vec<u8> {
        let mut output = Vec::new();
        for (id, subsection) in &self.subsections {
            let translated = match subsection {
                Subsection::Copied(bytes) => {
                    output.push(*id);
                    bytes.encode(&mut output);
                    continue;
                }
                Subsection::Locals(functions) => {
                    translate(functions, code, |names, new| name_slots(names, &new.maps, new.parameters))
                }
                Subsection::Labels(functions) => {
                    translate(functions, code, |names, new| name_labels(names, &new.maps))
                }
            };
            if let Some(bytes) = translated {
                output.push(*id);
                bytes.encode(&mut output);
            }
        }
        output
    }
}

/// The id and contents of each subsection, up to and including the first error.
fn subsections(data: &[u8]) -> impl Iterator<Item = wasmparser::Result<(u8, &[u8])>> {
    let mut rest = Some(BinaryReader::new(data, 0));
    std::iter::from_fn(move || {
        let mut reader = rest.take().filter(|reader| !reader.eof())?;
        let subsection = reader.read_u8().and_then(|id| {
            let size = reader.read_var_u32()?;
            Ok((id, reader.read_bytes(size as usize)?))
        });
        rest = subsection.is_ok().then_some(reader);
        Some(subsection)
    })
}

fn find_subsection<'a>(sections: &[CustomSection<'a>], wanted: u8) -> Option<BinaryReader<'a>> {
    let section = sections.iter().find(|section| section.name == SECTION)?;
    let (_, bytes) = subsections(section.data).flatten().find(|&(id, _)| id == wanted)?;
    Some(BinaryReader::new(bytes, 0))
}

pub(crate) fn module_name<'a>(sections: &[CustomSection<'a>]) -> Option<&'a str> {
    find_subsection(sections, MODULE)?.read_unlimited_string().ok()
}

/// The index and name of each function, or none if they cannot be read.
pub(crate) fn function_names<'a>(sections: &[CustomSection<'a>]) -> Vec<(u32, &'a str)> {
    let names = find_subsection(sections, FUNCTIONS).and_then(|mut reader| read_names(&mut reader).ok());
    names.unwrap_or_default()
}

fn read_by_function<'a>(
    bytes: &'a [u8],
    code: &CodeLayout<'_>,
    needs: &mut Needs,
) -> wasmparser::Result<NamesByFunction<'a>> {
    let mut functions = read_map(&mut BinaryReader::new(bytes, 0), read_names)?;
    functions.retain(|(_, names)| !names.is_empty());
    for position in functions.iter().filter_map(|(index, _)| code.position(*index)) {
        needs.require(position, Detail::Indices);
    }
    Ok(functions)
}

fn read_names<'a>(reader: &mut BinaryReader<'a>) -> wasmparser::Result<Vec<(u32, &'a str)>> {
    read_map(reader, BinaryReader::read_unlimited_string)
}

/// wasmparser's readers insist that indices rise, as the format does, but dart2wasm's do not.
fn read_map<'a, T>(
    reader: &mut BinaryReader<'a>,
    read_value: impl Fn(&mut BinaryReader<'a>) -> wasmparser::Result<T>,
) -> wasmparser::Result<Vec<(u32, T)>> {
    let entries = (0..reader.read_var_u32()?).map(|_| Ok((reader.read_var_u32()?, read_value(reader)?)));
    entries.collect::<Result<_, _>>().map(sorted)
}

/// Of several entries with one index, the first wins.
fn sorted<T>(mut entries: Vec<(u32, T)>) -> Vec<(u32, T)> {
    entries.sort_by_key(|(index, _)| *index);
    entries.dedup_by_key(|(index, _)| *index);
    entries
}

/// Encodes the subsection with `rename` applied to each changed function, unless no name is left.
fn translate<'a>(
    functions: &NamesByFunction<'a>,
    code: &CodeMap<'_>,
    rename: impl Fn(&NameMap<'a>, &IndexedMaps) -> Vec<(u32, &'a str)>,
) -> Option<Vec<u8>> {
    let (mut count, mut entries) = (0u32, Vec::new());
    for (index, names) in functions {
        let change = code.old.position(*index).and_then(|position| code.change(position));
        let renamed = change.map(|change| rename(names, change.indexed()));
        let names = renamed.as_ref().unwrap_or(names);
        if !names.is_empty() {
            let mut map = wasm_encoder::NameMap::new();
            names.iter().for_each(|&(index, name)| map.append(index, name));
            index.encode(&mut entries);
            map.encode(&mut entries);
            count += 1;
        }
    }
    let mut output = Vec::new();
    count.encode(&mut output);
    output.append(&mut entries);
    (count > 0).then_some(output)
}

pub(crate) fn name_of<'a>(names: &NameMap<'a>, index: u32) -> Option<&'a str> {
    names.binary_search_by_key(&index, |&(index, _)| index).ok().map(|found| names[found].1)
}

/// Parameters keep their names. Any other slot takes the name of its most accessed named local, and no
/// name goes to two slots.
pub(crate) fn name_slots<'a>(names: &NameMap<'a>, maps: &Maps, parameters: u32) -> Vec<(u32, &'a str)> {
    let mut slots: BTreeMap<_, _> =
        names.iter().copied().take_while(|&(index, _)| index < parameters).collect();
    let mut taken: BTreeSet<_> = slots.values().copied().collect();
    let mut occupants: Vec<_> =
        maps.occupants.iter().filter(|occupant| occupant.slot.0 >= parameters).collect();
    occupants.sort_by_key(|occupant| Reverse(occupant.accesses));
    for occupant in occupants {
        if !slots.contains_key(&occupant.slot.0)
            && let Some(name) = name_of(names, occupant.local.0)
            && taken.insert(name)
        {
            slots.insert(occupant.slot.0, name);
        }
    }
    slots.into_iter().collect()
}

fn name_labels<'a>(names: &NameMap<'a>, maps: &Maps) -> Vec<(u32, &'a str)> {
    let named = |&(old, new): &(LabelIndex, LabelIndex)| Some((new.0, name_of(names, old.0)?));
    sorted(maps.labels.iter().filter_map(named).collect())
}
