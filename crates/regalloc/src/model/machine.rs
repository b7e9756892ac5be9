//! The target: its register classes, and which of them can hold which type of value.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::slice;

use crate::entity::{Entity, EntityVec, entity};

entity! {
    /// A set of interchangeable registers. No register is in two classes.
    pub struct Class
}

entity! {
    struct NamedType
}

impl Class {
    /// The position of this class among those of its machine, from 0.
    pub fn index(self) -> usize {
        Entity::index(self)
    }

    /// The register of this class that has the given index.
    pub fn register(self, index: u32) -> Register {
        Register { class: self, index }
    }
}

/// One register of the target, made by [`Class::register`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Register {
    class: Class,
    index: u32,
}

impl Register {
    /// The class that it belongs to.
    pub fn class(self) -> Class {
        self.class
    }

    /// Its index within the class, from 0.
    pub fn index(self) -> u32 {
        self.index
    }
}

/// Says which classes can hold a value.
///
/// A [`Class`] converts into the type that it alone holds. [`Machine::add_type`] makes the others.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Type(Holders);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Holders {
    Only(Class),
    Listed(NamedType),
}

impl From<Class> for Type {
    fn from(class: Class) -> Self {
        Self(Holders::Only(class))
    }
}

#[derive(Clone, Debug)]
pub(crate) struct ClassData {
    pub name: String,
    pub size: Option<u32>,
    /// The indices to take before any other.
    pub order: Vec<u32>,
    /// The cost from each of these indices up.
    pub costs: BTreeMap<u32, u32>,
    pub prefers_swaps: bool,
}

#[derive(Clone, Debug)]
struct TypeData {
    name: String,
    classes: Vec<Class>,
    /// The same classes, largest first and each once.
    by_size: Vec<Class>,
}

/// The registers of a target. One machine serves any number of functions.
///
/// ```
/// use wasm_regcompact_regalloc::Machine;
///
/// let mut machine = Machine::new();
/// let general = machine.add_class("r");
/// let condition = machine.add_bounded_class("c", 1);
/// // A comparison's result may wait in a general register. Nothing else may enter `c`.
/// let boolean = machine.add_type("bool", [condition, general]);
/// // An index is a LEB128 number, so the first 128 are a byte shorter.
/// machine.set_index_cost(general.register(0), 1);
/// machine.set_index_cost(general.register(128), 2);
/// assert_eq!(machine.classes_of(&boolean), [condition, general]);
/// ```
///
/// # Panics
///
/// Its methods may panic when given a [`Class`] or [`Type`] of another machine.
#[derive(Clone, Debug, Default)]
pub struct Machine {
    pub(crate) classes: EntityVec<Class, ClassData>,
    types: EntityVec<NamedType, TypeData>,
    pub(crate) register_names: BTreeMap<Register, String>,
    pub(crate) reserved: BTreeSet<Register>,
}

impl Machine {
    /// A machine with no classes yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a class that has as many registers as a function needs.
    pub fn add_class(&mut self, name: impl Into<String>) -> Class {
        let (order, costs) = (Vec::new(), BTreeMap::new());
        self.classes.push(ClassData { name: name.into(), size: None, order, costs, prefers_swaps: false })
    }

    /// Adds a class of `size` registers.
    pub fn add_bounded_class(&mut self, name: impl Into<String>, size: u32) -> Class {
        let class = self.add_class(name);
        self.classes[class].size = Some(size);
        class
    }

    /// Adds a type of value that any of `classes` can hold, such as a byte that fits a 32-bit or a 64-bit
    /// register. The target must be able to move such a value between any two of them.
    ///
    /// A value lives in the class that needs the fewest conversions. A tie goes to the largest class, and
    /// then to the one listed first.
    pub fn add_type(&mut self, name: impl Into<String>, classes: impl IntoIterator<Item = Class>) -> Type {
        let classes: Vec<_> = classes.into_iter().collect();
        let (mut by_size, mut seen) = (classes.clone(), BTreeSet::new());
        by_size.retain(|&class| self.has_class(class) && seen.insert(class));
        by_size.sort_by_key(|&class| Reverse(self.limit(class)));
        Type(Holders::Listed(self.types.push(TypeData { name: name.into(), classes, by_size })))
    }

    /// Gives a register its own name, such as `sp`, for messages and listings.
    pub fn set_register_name(&mut self, register: Register, name: impl Into<String>) {
        self.register_names.insert(register, name.into());
    }

    /// The name that a register was given, if any.
    pub fn register_name(&self, register: Register) -> Option<&str> {
        self.register_names.get(&register).map(String::as_str)
    }

    /// Keeps every value out of a register, such as the stack pointer. An instruction can still name it, with
    /// [`Operand::reserved`](crate::Operand::reserved).
    pub fn reserve(&mut self, register: Register) {
        self.reserved.insert(register);
    }

    /// Lets a cycle of moves in this class become [swaps](crate::Move::Swap) where breaking it would take one
    /// more register. Otherwise only a class that is full has swaps.
    pub fn prefer_swaps(&mut self, class: Class) {
        self.classes[class].prefers_swaps = true;
    }

    /// Sets the allocation order of a class: among registers of equal cost, `indices` are taken first, in
    /// this order, and then the others from 0 up.
    pub fn set_order(&mut self, class: Class, indices: impl IntoIterator<Item = u32>) {
        self.classes[class].order = indices.into_iter().collect();
    }

    /// Sets the cost of naming `first` and the registers above it, up to the next one that has a cost set.
    /// Registers below the lowest such step cost 0. Cheap registers are taken first, for the busiest values.
    pub fn set_index_cost(&mut self, first: Register, cost: u32) {
        self.classes[first.class].costs.insert(first.index, cost);
    }

    /// The classes, in the order they were added.
    pub fn classes(&self) -> impl ExactSizeIterator<Item = Class> + use<> {
        self.classes.keys()
    }

    /// The name that a class was given.
    pub fn class_name(&self, class: Class) -> &str {
        &self.classes[class].name
    }

    /// How many registers a class has, or `None` if it is unbounded.
    pub fn class_size(&self, class: Class) -> Option<u32> {
        self.classes[class].size
    }

    /// The classes that can hold a value of this type.
    pub fn classes_of<'a>(&'a self, ty: &'a Type) -> &'a [Class] {
        match &ty.0 {
            Holders::Only(class) => slice::from_ref(class),
            Holders::Listed(named) => &self.types[*named].classes,
        }
    }

    /// The classes that can hold a value of this type, largest first.
    pub(crate) fn classes_by_size<'a>(&'a self, ty: &'a Type) -> &'a [Class] {
        match &ty.0 {
            Holders::Only(class) => slice::from_ref(class),
            Holders::Listed(named) => &self.types[*named].by_size,
        }
    }

    pub(crate) fn holds(&self, class: Class, ty: Type) -> bool {
        self.classes_of(&ty).contains(&class)
    }

    /// The types made by `add_type`, with their names.
    pub(crate) fn named_types(&self) -> impl Iterator<Item = (Type, &str)> {
        self.types.iter().map(|(named, data)| (Type(Holders::Listed(named)), data.name.as_str()))
    }

    pub(crate) fn has_class(&self, class: Class) -> bool {
        class.index() < self.classes.len()
    }

    pub(crate) fn has_type(&self, ty: Type) -> bool {
        match ty.0 {
            Holders::Only(class) => self.has_class(class),
            Holders::Listed(named) => named.index() < self.types.len(),
        }
    }

    /// One more than the highest index of a class. It always fits the count of a class in an allocation.
    pub(crate) fn limit(&self, class: Class) -> u32 {
        self.classes[class].size.unwrap_or(u32::MAX)
    }

    pub(crate) fn has_register(&self, register: Register) -> bool {
        self.has_class(register.class) && register.index < self.limit(register.class)
    }
}
