//! Writes DWARF for a module that has none.

use crate::module::binary::{bodies, offsets, with_custom};
use gimli::write::{
    Address, AttributeValue, DwarfUnit, EndianVec, Expression, Location, LocationList, Sections,
};
use gimli::{Encoding, Format, LittleEndian, constants};

/// The parameters and locals that hold variables. Loop counters come after them.
pub const VARIABLES: u32 = 7;

/// Adds DWARF by which each local is a variable throughout the one function. The last is named by a
/// single expression, as a frame base is, and the others by lists.
pub fn described(mut module: Vec<u8>) -> Vec<u8> {
    let code = wasm_regcompact::core_modules(&module).unwrap()[0].code.start;
    let body = offsets(bodies(&module)[0].range());
    let (begin, length) = (Address::Constant((body.start - code) as u64), body.len() as u64);

    let mut dwarf = DwarfUnit::new(Encoding { format: Format::Dwarf32, version: 5, address_size: 4 });
    let unit = &mut dwarf.unit;
    let function = unit.add(unit.root(), constants::DW_TAG_subprogram);
    for scope in [unit.root(), function] {
        unit.get_mut(scope).set(constants::DW_AT_low_pc, AttributeValue::Address(begin));
        unit.get_mut(scope).set(constants::DW_AT_high_pc, AttributeValue::Udata(length));
    }
    for local in 0..VARIABLES {
        let mut data = Expression::new();
        data.op_wasm_local(local);
        data.op(constants::DW_OP_stack_value);
        let location = if local == VARIABLES - 1 {
            AttributeValue::Exprloc(data)
        } else {
            let list = LocationList(vec![Location::StartLength { begin, length, data }]);
            AttributeValue::LocationListRef(unit.locations.add(list))
        };
        let variable = unit.add(function, constants::DW_TAG_variable);
        unit.get_mut(variable)
            .set(constants::DW_AT_name, AttributeValue::String(format!("local{local}").into()));
        unit.get_mut(variable).set(constants::DW_AT_location, location);
    }

    let mut sections = Sections::new(EndianVec::new(LittleEndian));
    dwarf.write(&mut sections).unwrap();
    let Ok(()) = sections.for_each(|id, data| {
        if !data.slice().is_empty() {
            module = with_custom(std::mem::take(&mut module), id.name(), data.slice());
        }
        Ok::<_, std::convert::Infallible>(())
    });
    module
}
