//! Location expressions: gives their locals new indices, and keeps every other operator's bytes.

use super::entries::Batch;
use super::{Bytes, Unit};
use crate::common::index::{LocalIndex, SlotIndex};
use gimli::write::{Address, Expression};
use gimli::{DwOp, Operation};

/// The operators of an expression. An unreadable expression has none, so its variable is optimised out.
pub(super) struct Operations<'a>(Vec<RawOperation<'a>>);

struct RawOperation<'a> {
    operation: Operation<Bytes<'a>>,
    bytes: &'a [u8],
}

/// What became of a function's locals and operand stack, at some place in its code.
pub(super) struct Storage<F> {
    /// The slot that holds a local's value, if any does.
    pub slot: F,
    pub same_stack: bool,
}

impl<'a> Operations<'a> {
    pub fn parse(expression: gimli::Expression<Bytes<'a>>, unit: Unit<'_, 'a>) -> Self {
        let mut rest = expression.0;
        let mut operations = Vec::new();
        while !rest.is_empty() {
            let before = rest.slice();
            let Ok(operation) = Operation::parse(&mut rest, unit.encoding()) else { return Self(Vec::new()) };
            operations.push(RawOperation { operation, bytes: &before[..before.len() - rest.len()] });
        }
        Self(operations)
    }

    pub fn locals(&self) -> impl Iterator<Item = LocalIndex> {
        self.0.iter().filter_map(|raw| match raw.operation {
            Operation::WasmLocal { index } => Some(LocalIndex(index)),
            _ => None,
        })
    }

    /// The new expression, unless nothing of the value can be found. A piece of a composite value that
    /// cannot be found is left empty, which means that it is optimised out.
    pub fn rewrite(
        &self,
        storage: &Storage<impl Fn(LocalIndex) -> Option<SlotIndex>>,
        batch: &Batch<'_, '_, 'a>,
    ) -> Option<Expression> {
        // Branches count bytes, so an expression with one must keep the size of every operator.
        let has_branches =
            self.0.iter().any(|raw| matches!(raw.operation, Operation::Bra { .. } | Operation::Skip { .. }));
        let mut output = Expression::new();
        let mut found_any = false;
        for piece in self.0.split_inclusive(RawOperation::ends_piece) {
            let (location, size) =
                piece.split_at(piece.len() - usize::from(piece.last().is_some_and(RawOperation::ends_piece)));
            let translated: Option<Vec<_>> =
                location.iter().map(|raw| raw.translate(storage, batch, has_branches)).collect();
            if has_branches && translated.is_none() {
                return None;
            }
            for operator in translated.into_iter().flatten() {
                operator.append_to(&mut output);
                found_any = true;
            }
            size.iter().for_each(|raw| Translated::Same(raw.bytes).append_to(&mut output));
        }
        found_any.then_some(output)
    }
}

/// An operator for the new expression.
enum Translated<'a> {
    Same(&'a [u8]),
    Local(SlotIndex),
    Address(u64),
    Constant(u64),
    Convert(gimli::write::UnitEntryId),
    ImplicitPointer(gimli::write::DebugInfoRef, i64),
}

impl<'a> RawOperation<'a> {
    fn ends_piece(&self) -> bool {
        matches!(self.operation, Operation::Piece { .. })
    }

    fn translate(
        &self,
        storage: &Storage<impl Fn(LocalIndex) -> Option<SlotIndex>>,
        batch: &Batch<'_, '_, 'a>,
        has_branches: bool,
    ) -> Option<Translated<'a>> {
        let same = Translated::Same(self.bytes);
        let unit = batch.unit.read_unit;
        let resized = match self.operation {
            Operation::WasmLocal { index } => match (storage.slot)(LocalIndex(index))? {
                slot if slot.0 == index => return Some(same),
                // The operator, the kind of location, and an index of one byte.
                slot if slot.0 < 0x80 && self.bytes.len() == 3 => return Some(Translated::Local(slot)),
                slot => Translated::Local(slot),
            },
            Operation::WasmStack { .. } => return storage.same_stack.then_some(same),
            // These are addresses of data, which does not move.
            Operation::AddressIndex { index } => Translated::Address(unit.address(index).ok()?),
            Operation::ConstantIndex { index } => Translated::Constant(unit.address(index).ok()?),
            Operation::Convert { base_type } if base_type.0 != 0 => {
                Translated::Convert(batch.unit.convert_unit_ref(base_type).ok()?)
            }
            Operation::ImplicitPointer { value, byte_offset } => {
                Translated::ImplicitPointer(batch.reference(value).ok()?, byte_offset)
            }
            // The rest of those that refer to an entry or hold an expression. LLVM emits none for wasm.
            Operation::Deref { base_type, .. }
            | Operation::RegisterOffset { base_type, .. }
            | Operation::Reinterpret { base_type }
            | Operation::TypedLiteral { base_type, .. }
                if base_type.0 != 0 =>
            {
                return None;
            }
            Operation::Call { .. }
            | Operation::EntryValue { .. }
            | Operation::ParameterRef { .. }
            | Operation::VariableValue { .. } => return None,
            _ => return Some(same),
        };
        (!has_branches).then_some(resized)
    }
}

impl Translated<'_> {
    fn append_to(self, output: &mut Expression) {
        match self {
            // gimli cannot append raw bytes, but writes an operator without operands as its one byte.
            Self::Same(bytes) => bytes.iter().for_each(|&byte| output.op(DwOp(byte))),
            Self::Local(slot) => output.op_wasm_local(slot.0),
            Self::Address(address) => output.op_addr(Address::Constant(address)),
            Self::Constant(value) => output.op_constu(value),
            Self::Convert(base_type) => output.op_convert(Some(base_type)),
            Self::ImplicitPointer(entry, offset) => output.op_implicit_pointer(entry, offset),
        }
    }
}
