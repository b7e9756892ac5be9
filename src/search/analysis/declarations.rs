//! The types of a body's slots, and the groups that declare them.

use super::budget::Unsearchable;
use crate::common::index::{BodyOffset, SlotIndex};
use crate::function::Function;
use crate::search::hash::mix;
use wasmparser::{BinaryReader, ValType};

/// Slots whose indices differ only in their first byte form a bank. A web stays in its bank, so no length changes.
pub const BANK_SLOTS: usize = 128;
/// Slots in later banks keep their webs.
const MOST_SLOTS: usize = 8 * BANK_SLOTS;
/// The longest group that is moved: a count, `ref null`, `shared` or `exact`, and a type index.
const MOST_GROUP_BYTES: usize = 10;

/// A set of the slots of one bank.
pub type SlotSet = u128;

/// Stands for the type of a slot. Slots of one class, which are called peers, can exchange their webs.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Class(u16);

impl Class {
    /// Of every parameter that holds a reference. No declared local shares it.
    const REFERENCE_PARAMETER: Self = Self(5);

    pub fn is_reference(self) -> bool {
        self.0 >= Self::REFERENCE_PARAMETER.0
    }

    fn of_number(ty: ValType) -> Option<Self> {
        let numbers = [ValType::I32, ValType::I64, ValType::F32, ValType::F64, ValType::V128];
        numbers.iter().position(|&number| number == ty).map(|rank| Self(rank as u16))
    }
}

/// One entry of the local declarations.
#[derive(Clone, Copy)]
pub struct Group {
    pub slots: u8,
    class: Class,
    len: u8,
    bytes: [u8; MOST_GROUP_BYTES],
}

impl Group {
    pub fn encoded(&self) -> &[u8] {
        &self.bytes[..self.len.into()]
    }
}

#[derive(Clone, Default)]
pub struct Declarations {
    pub params: usize,
    /// Of each slot that may be renamed, parameters first.
    pub classes: Vec<Class>,
    /// The first groups, as far as they lie in the first bank.
    pub groups: Vec<Group>,
    pub first_group: BodyOffset,
    pub first_instruction: BodyOffset,
    /// A hash of the classes and the encoded declarations.
    pub fingerprint: u64,
}

impl Declarations {
    pub fn read(
        &mut self,
        function: Function<'_>,
        reader: &mut BinaryReader<'_>,
    ) -> Result<(), Unsearchable> {
        let params = function.signatures[function.type_index as usize].as_ref().ok_or(Unsearchable)?.params();
        self.params = params.len();
        self.classes.clear();
        self.classes
            .extend(params.iter().map(|&ty| Class::of_number(ty).unwrap_or(Class::REFERENCE_PARAMETER)));
        self.groups.clear();
        let (count, mut references) = (reader.read_var_u32()?, Vec::new());
        self.first_group = BodyOffset(reader.original_position() as u32);
        for rank in 0..count as usize {
            let start = reader.original_position() as usize;
            let (slots, ty) = (reader.read_var_u32()? as usize, reader.read::<ValType>()?);
            if slots == 0 || self.classes.len() >= MOST_SLOTS {
                continue;
            }
            let class = Class::of_number(ty).unwrap_or_else(|| {
                let known = references.iter().position(|&known| known == ty).unwrap_or(references.len());
                references.extend((known == references.len()).then_some(ty));
                Class(Class::REFERENCE_PARAMETER.0 + 1 + known as u16)
            });
            self.classes.extend(std::iter::repeat_n(class, slots.min(MOST_SLOTS - self.classes.len())));
            let encoded = &function.body[start..reader.original_position() as usize];
            if self.groups.len() == rank
                && self.classes.len() <= BANK_SLOTS
                && encoded.len() <= MOST_GROUP_BYTES
            {
                let mut bytes = [0; MOST_GROUP_BYTES];
                bytes[..encoded.len()].copy_from_slice(encoded);
                self.groups.push(Group { slots: slots as u8, class, len: encoded.len() as u8, bytes });
            }
        }
        self.first_instruction = BodyOffset(reader.original_position() as u32);
        let bytes = function.body[..self.first_instruction.0 as usize].iter().map(|&byte| byte.into());
        self.fingerprint = self.classes.iter().map(|class| class.0.into()).chain(bytes).fold(0, mix);
        Ok(())
    }

    pub fn banks(&self) -> impl Iterator<Item = Bank> + use<> {
        (0..self.classes.len().min(MOST_SLOTS).div_ceil(BANK_SLOTS) as u8).map(Bank)
    }

    pub fn classes_in(&self, bank: Bank) -> &[Class] {
        &self.classes[bank.first_slot()..self.classes.len().min(bank.first_slot() + BANK_SLOTS)]
    }

    /// How many of the first slots of `bank` are parameters.
    pub fn params_in(&self, bank: Bank) -> usize {
        self.params.saturating_sub(bank.first_slot()).min(BANK_SLOTS)
    }

    /// The same slots, as a set.
    pub fn params_set(&self, bank: Bank) -> SlotSet {
        !SlotSet::MAX.unbounded_shl(self.params_in(bank) as u32)
    }

    /// The groups with the ranks in `order`.
    pub fn groups_in(&self, order: &[u8]) -> impl Iterator<Item = &Group> {
        order.iter().map(|&rank| &self.groups[usize::from(rank)])
    }

    /// The classes of `bank` once the groups are in `order`. An empty order leaves them as they are.
    pub fn classes_with(&self, bank: Bank, order: &[u8]) -> [Class; BANK_SLOTS] {
        let mut classes = [Class(0); BANK_SLOTS];
        classes.iter_mut().zip(self.classes_in(bank)).for_each(|(class, old)| *class = *old);
        if bank.is_first() {
            let reordered =
                self.groups_in(order).flat_map(|group| std::iter::repeat_n(group.class, group.slots.into()));
            classes.iter_mut().skip(self.params).zip(reordered).for_each(|(class, new)| *class = new);
        }
        classes
    }

    /// For each slot of `bank`, the slots of its class there, once the groups are in `order`.
    pub fn peers(&self, bank: Bank, order: &[u8], peers: &mut Vec<SlotSet>) {
        let classes = &self.classes_with(bank, order)[..self.classes_in(bank).len()];
        peers.clear();
        for (slot, class) in classes.iter().enumerate() {
            let earlier = classes[..slot].iter().rposition(|other| other == class);
            let all = || {
                (slot..classes.len())
                    .filter(|&other| classes[other] == *class)
                    .fold(0, |set, other| set | 1 << other)
            };
            peers.push(earlier.map_or_else(all, |earlier| peers[earlier]));
        }
    }
}

/// The rank of a run of [`BANK_SLOTS`] slots.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Bank(u8);

impl Bank {
    /// Whether its indices take one byte.
    pub fn is_first(self) -> bool {
        self.0 == 0
    }

    fn first_slot(self) -> usize {
        usize::from(self.0) * BANK_SLOTS
    }

    /// The first byte of the index of the slot at `place`.
    #[inline]
    pub fn byte_of(self, place: u8) -> u8 {
        if self.is_first() { place } else { place | 0x80 }
    }

    pub fn slot_at(self, place: usize) -> SlotIndex {
        SlotIndex((self.first_slot() + place) as u32)
    }

    /// The place of `slot` in this bank.
    #[inline]
    pub fn place_of(self, slot: SlotIndex) -> Option<usize> {
        (slot.0 as usize).checked_sub(self.first_slot()).filter(|&place| place < BANK_SLOTS)
    }
}

/// The members of a set, in rising order.
#[inline]
pub fn members(set: SlotSet) -> impl Iterator<Item = usize> {
    // Halves are quicker to step through than the whole.
    let (mut half, mut next_half, mut first) = (set as u64, (set >> 64) as u64, 0);
    std::iter::from_fn(move || {
        if half == 0 {
            (half, first) = (std::num::NonZeroU64::new(std::mem::take(&mut next_half))?.get(), 64);
        }
        let member = first + half.trailing_zeros() as usize;
        half &= half - 1;
        Some(member)
    })
}
