//! The last resort: the input's own code and locals, with only its LEBs shortened.

use crate::common::index::{BodyOffset, LabelIndex, LocalIndex, SlotIndex};
use crate::function::decode::Decoder;
use crate::function::interface::{Function, LocationRange, Maps, Occupant, Placement, Request};
use crate::function::ir::{Body, binary};
use std::collections::BTreeMap;
use wasmparser::{BinaryReader, Operator, OperatorsReader};

/// How many bytes [`write`] saves.
pub fn padding(decoder: &Decoder, scratch: &mut Vec<u8>) -> u32 {
    scratch.clear();
    binary::write_declarations(scratch, &decoder.declarations);
    let in_code: u32 = decoder.shortened.iter().map(|inst| inst.old_len - inst.new_len).sum();
    in_code + decoder.first_instruction.0 - scratch.len() as u32
}

pub fn write(function: Function<'_>, decoder: &Decoder, body: &Body) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(function.body.len());
    binary::write_declarations(&mut bytes, &decoder.declarations);
    let mut from = decoder.first_instruction.0 as usize;
    for inst in &decoder.shortened {
        bytes.extend_from_slice(&body.code.encoded[from..(inst.at.0 + inst.new_len) as usize]);
        from = (inst.at.0 + inst.old_len) as usize;
    }
    bytes.extend_from_slice(&body.code.encoded[from..function.body.len()]);
    bytes
}

pub fn maps(
    function: Function<'_>,
    request: Request<'_>,
    decoder: &Decoder,
    body: &Body,
) -> wasmparser::Result<Maps> {
    let mut maps = Maps { same_instructions: true, ..Maps::default() };
    let first = decoder.first_instruction.0;
    let mut declarations = Vec::new();
    binary::write_declarations(&mut declarations, &decoder.declarations);
    let mut saved = first - declarations.len() as u32;
    let mut shortened = decoder.shortened.iter().peekable();
    let mut accesses = BTreeMap::new();
    let mut reader = OperatorsReader::new(BinaryReader::new(&function.body[first as usize..], first.into()));
    while !reader.eof() {
        let (operator, old) = reader.read_with_offset()?;
        let old = BodyOffset(old as u32);
        maps.placements.push(Placement { new: BodyOffset(old.0 - saved), old, inserted: false });
        saved += shortened.next_if(|inst| inst.at == old).map_or(0, |inst| inst.old_len - inst.new_len);
        match operator {
            Operator::LocalGet { local_index }
            | Operator::LocalSet { local_index }
            | Operator::LocalTee { local_index } => {
                *accesses.entry(local_index).or_insert(0) += 1;
                maps.owners.push(Some(LocalIndex(local_index)));
            }
            Operator::Block { .. }
            | Operator::Loop { .. }
            | Operator::If { .. }
            | Operator::Try { .. }
            | Operator::TryTable { .. } => {
                let label = LabelIndex(maps.labels.len() as u32);
                maps.labels.push((label, label));
            }
            _ => {}
        }
    }
    let occupant =
        |(index, accesses)| Occupant { slot: SlotIndex(index), local: LocalIndex(index), accesses };
    maps.occupants = accesses.into_iter().map(occupant).collect();
    let exists = |local: &&LocalIndex| u64::from(local.0) < body.locals.count;
    maps.pinned = request.pinned.iter().filter(exists).map(|&local| (local, SlotIndex(local.0))).collect();
    let range = BodyOffset(declarations.len() as u32)..BodyOffset(function.body.len() as u32 - saved);
    let location =
        |&local: &LocalIndex| LocationRange { local, slot: SlotIndex(local.0), range: range.clone() };
    maps.locations = request.tracked.iter().filter(exists).map(location).collect();
    Ok(maps)
}
