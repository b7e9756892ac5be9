//! Reads DWARF as a debugger does: what does it say of one address?

use crate::module::binary::custom;
use gimli::{AttributeValue, EndianSlice, Expression, LittleEndian, constants};

pub type Bytes<'a> = EndianSlice<'a, LittleEndian>;
pub type Unit<'u, 'a> = gimli::UnitRef<'u, Bytes<'a>>;
type Entry<'a> = gimli::DebuggingInformationEntry<Bytes<'a>>;

pub struct DebugInfo<'a> {
    pub dwarf: gimli::Dwarf<Bytes<'a>>,
    pub units: Vec<gimli::Unit<Bytes<'a>>>,
    /// The file offset of address zero.
    code_start: usize,
}

/// A variable that is in scope and has a location.
#[cfg_attr(not(feature = "verify"), expect(dead_code, reason = "only running code has values"))]
pub struct Variable<'u, 'a> {
    /// Its scopes and its name.
    pub path: String,
    pub unit: Unit<'u, 'a>,
    pub location: Expression<Bytes<'a>>,
    pub frame_base: Option<Expression<Bytes<'a>>>,
}

impl<'a> DebugInfo<'a> {
    pub fn new(wasm: &'a [u8]) -> Self {
        let section = |id: gimli::SectionId| {
            Ok::<_, ()>(Bytes::new(custom(wasm, id.name()).unwrap_or(&[]), LittleEndian))
        };
        let dwarf = gimli::Dwarf::load(section).unwrap();
        let units = dwarf.units().map(|header| dwarf.unit(header.unwrap()).unwrap()).collect();
        Self { dwarf, units, code_start: wasm_regcompact::core_modules(wasm).unwrap()[0].code.start }
    }

    fn address(&self, file_offset: usize) -> u64 {
        (file_offset - self.code_start) as u64
    }

    pub fn entries(&self) -> Vec<(Unit<'_, 'a>, Entry<'a>)> {
        let mut entries = Vec::new();
        for unit in &self.units {
            let mut cursor = unit.entries();
            while let Some(entry) = cursor.next_dfs().unwrap() {
                entries.push((unit.unit_ref(&self.dwarf), entry.clone()));
            }
        }
        entries
    }

    /// The file, line and column of an instruction.
    pub fn position(&self, file_offset: usize) -> Option<String> {
        let address = self.address(file_offset);
        self.units.iter().find_map(|unit| {
            let (program, sequences) = unit.line_program.clone()?.sequences().unwrap();
            let mut rows =
                program.resume_from(sequences.iter().find(|each| (each.start..each.end).contains(&address))?);
            let mut position = None;
            while let Some((header, row)) =
                rows.next_row().unwrap().filter(|(_, row)| row.address() <= address)
            {
                let file = self.dwarf.attr_string(unit, row.file(header).unwrap().path_name()).unwrap();
                position = Some(format!("{} {:?} {:?}", file.to_string_lossy(), row.line(), row.column()));
            }
            position
        })
    }

    /// The scopes around an instruction from the outside in, and their variables.
    pub fn at(&self, file_offset: usize) -> (Vec<String>, Vec<Variable<'_, 'a>>) {
        let address = self.address(file_offset);
        let (mut scopes, mut variables) = (Vec::new(), Vec::new());
        let (mut depth, mut frame_base) = (0, None);
        // The writer may move base types, and nothing else, so the rest are told apart by their rank.
        let entries =
            self.entries().into_iter().filter(|(_, entry)| entry.tag != constants::DW_TAG_base_type);
        for (rank, (unit, entry)) in entries.enumerate() {
            if entry.depth > depth {
                continue;
            }
            depth = entry.depth;
            let label = format!("{}#{rank}", name(unit, &entry));
            if unit
                .die_ranges(&entry)
                .unwrap()
                .map(Result::unwrap)
                .any(|range| (range.begin..range.end).contains(&address))
            {
                scopes.push(label);
                depth += 1;
                frame_base = entry
                    .attr_value(constants::DW_AT_frame_base)
                    .and_then(|base| base.exprloc_value())
                    .or(frame_base);
            } else if let Some(location) = location(unit, &entry, address) {
                variables.push(Variable { path: label, unit, location, frame_base });
            }
        }
        (scopes, variables)
    }

    /// The file offset to which each call site returns.
    pub fn return_addresses(&self) -> Vec<usize> {
        let return_address = |(unit, entry): (Unit<'_, 'a>, Entry<'a>)| {
            let gnu = entry
                .attr_value(constants::DW_AT_low_pc)
                .filter(|_| entry.tag == constants::DW_TAG_GNU_call_site);
            let address =
                unit.attr_address(entry.attr_value(constants::DW_AT_call_return_pc).or(gnu)?).unwrap()?;
            Some(self.code_start + address as usize)
        };
        self.entries().into_iter().filter_map(return_address).collect()
    }

    /// The `DW_AT_low_pc` of a function.
    pub fn low_pc(&self, function: &str) -> u64 {
        let low_pc = |(unit, entry): (Unit<'_, 'a>, Entry<'a>)| {
            let wanted = entry.tag == constants::DW_TAG_subprogram && name(unit, &entry) == function;
            unit.attr_address(entry.attr_value(constants::DW_AT_low_pc).filter(|_| wanted)?).unwrap()
        };
        self.entries().into_iter().find_map(low_pc).unwrap()
    }
}

fn name<'a>(unit: Unit<'_, 'a>, entry: &Entry<'a>) -> String {
    match (entry.attr_value(constants::DW_AT_name), entry.attr_value(constants::DW_AT_abstract_origin)) {
        (Some(name), _) => unit.attr_string(name).unwrap().to_string_lossy().into_owned(),
        (None, Some(AttributeValue::UnitRef(origin))) => name(unit, &unit.entry(origin).unwrap()),
        _ => String::new(),
    }
}

fn location<'a>(unit: Unit<'_, 'a>, entry: &Entry<'a>, address: u64) -> Option<Expression<Bytes<'a>>> {
    let value = entry.attr_value(constants::DW_AT_location)?;
    let Some(list) = unit.attr_locations(value).unwrap() else { return value.exprloc_value() };
    list.map(Result::unwrap)
        .find(|each| (each.range.begin..each.range.end).contains(&address))
        .map(|each| each.data)
}
