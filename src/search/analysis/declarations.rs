//! The types of a body's slots, and the groups that declare them.

use super::budget::Unsearchable;
use crate::common::index::{BodyOffset, SlotIndex};
use crate::function::Function;
use crate::search::hash::mix;
use wasmparser::{BinaryReader, ValType};

/// Indices that differ only in their first byte form a page. A web stays in its page, so no length changes.
pub const PAGE_SLOTS: usize = 128;
/// Slots in later pages keep their webs.
const MOST_SLOTS: usize = 8 * PAGE_SLOTS;
/// The longest group that is moved: a count, `ref null`, `shared` or `exact`, and a type index.
const MOST_GROUP_BYTES: usize = 10;

/// A set of the slots of one page.
pub type SlotSet = u128;

/// Slots with the same class can exchange their webs.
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
    /// The first groups, as far as they lie in the first page.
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
                && self.classes.len() <= PAGE_SLOTS
                && encoded.len() <= MOST_GROUP_BYTES
            {
                let mut bytes = [0; MOST_GROUP_BYTES];
                bytes[..encoded.len()].copy_from_slice(encoded);
                self.groups.push(Group { slots: slots as u8, len: encoded.len() as u8, bytes });
            }
        }
        self.first_instruction = BodyOffset(reader.original_position() as u32);
        let bytes = function.body[..self.first_instruction.0 as usize].iter().map(|&byte| byte.into());
        self.fingerprint = self.classes.iter().map(|class| class.0.into()).chain(bytes).fold(0, mix);
        Ok(())
    }

    pub fn pages(&self) -> impl Iterator<Item = Page> + use<> {
        (0..self.classes.len().div_ceil(PAGE_SLOTS)).map(Page)
    }

    pub fn classes_in(&self, page: Page) -> &[Class] {
        &self.classes[page.first_slot()..self.classes.len().min(page.first_slot() + PAGE_SLOTS)]
    }

    /// How many of the first slots of `page` are parameters.
    pub fn params_in(&self, page: Page) -> usize {
        self.params.saturating_sub(page.first_slot()).min(PAGE_SLOTS)
    }

    /// For each slot of `page`, the slots of its class there.
    pub fn peers(&self, page: Page, peers: &mut Vec<SlotSet>) {
        let classes = self.classes_in(page);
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

/// The rank of a run of [`PAGE_SLOTS`] slots.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Page(usize);

impl Page {
    fn first_slot(self) -> usize {
        self.0 * PAGE_SLOTS
    }

    /// The first byte of the index of the slot at `place`.
    #[inline]
    pub fn byte_of(self, place: u8) -> u8 {
        if self.0 == 0 { place } else { place | 0x80 }
    }

    pub fn slot_at(self, place: usize) -> SlotIndex {
        SlotIndex((self.first_slot() + place) as u32)
    }

    /// The place of `slot` in this page.
    #[inline]
    pub fn place_of(self, slot: SlotIndex) -> Option<usize> {
        (slot.0 as usize).checked_sub(self.first_slot()).filter(|&place| place < PAGE_SLOTS)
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
