//! Numbers the registers that one function may use, best first.
//!
//! ```text
//! class r 5; order r3; cost r1 9; cost r2 0; exclude r0        r3 r2 r4 r1
//! ```
//!
//! A register's position in its class is its number in the engine. A large class is cut off at as many
//! registers as the function could fill, and then gains those beyond that an operand or a hint names.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use crate::engine::{ClassId, Location, Reg};
use crate::entity::{Entity, EntityVec, entity};
use crate::{Class, Function, Instruction, Machine, Operand, Register};

entity! {
    /// A physical register, numbered by its place in the allocation order. Within a class, lower is better.
    pub(crate) struct PhysReg
}

/// Registers with an index below this are looked up in a table, and the others in a tree.
const DENSE_INDICES: usize = 256;

/// A map from the registers that a function names.
struct RegisterMap<T> {
    dense: Vec<Vec<Option<T>>>,
    sparse: BTreeMap<Register, T>,
}

impl<T: Copy> RegisterMap<T> {
    fn new() -> Self {
        Self { dense: Vec::new(), sparse: BTreeMap::new() }
    }

    #[inline]
    fn get(&self, register: Register) -> Option<T> {
        match register.index() as usize {
            index @ ..DENSE_INDICES => *self.dense.get(register.class().index())?.get(index)?,
            _ => self.sparse.get(&register).copied(),
        }
    }

    fn insert(&mut self, register: Register, item: T) {
        let (class, index) = (register.class().index(), register.index() as usize);
        if class >= self.dense.len() {
            self.dense.resize_with(class + 1, Vec::new);
        }
        let table = &mut self.dense[class];
        if index < DENSE_INDICES {
            if index >= table.len() {
                table.resize((index + 1).next_multiple_of(32), None);
            }
            table[index] = Some(item);
        } else {
            self.sparse.insert(register, item);
        }
    }
}

pub(crate) struct AllocationOrder {
    /// The allocatable registers class by class, and then the spare ones.
    registers: EntityVec<PhysReg, Register>,
    of_class: EntityVec<Class, Range<PhysReg>>,
    /// The register outside the order that breaks a cycle of moves when none inside is free.
    spare: EntityVec<Class, Option<PhysReg>>,
    /// The allocatable registers that an operand, a hint or a clobber names.
    named: RegisterMap<PhysReg>,
    has_fixed: bool,
}

impl AllocationOrder {
    fn empty(machine: &Machine) -> Self {
        let (registers, spare) =
            (EntityVec::with_capacity(64), EntityVec::filled(machine.classes.len(), None));
        Self { registers, of_class: EntityVec::default(), spare, named: RegisterMap::new(), has_fixed: false }
    }

    /// Every register that the function could fill.
    pub fn new(machine: &Machine, function: &Function) -> Self {
        let (mut wanted, mut clobbered) = (Distinct::new(), Distinct::new());
        function.operands.iter().filter_map(Operand::fixed_register).for_each(|fixed| wanted.insert(fixed));
        let mut order = Self { has_fixed: !wanted.list.is_empty(), ..Self::empty(machine) };
        function.values.values().iter().filter_map(|value| value.hint).for_each(|hint| wanted.insert(hint));
        wanted.list.retain(|&register| !function.excludes(machine, register));
        wanted.list.sort_unstable();
        function.clobbers.iter().for_each(|&register| clobbered.insert(register));
        clobbered.list.sort_unstable();
        let has_excluded = !function.excluded.is_empty() || !machine.reserved.is_empty();

        for (class, &capacity) in useful_counts(machine, function).iter() {
            let start = order.registers.next_key();
            let count = capacity + in_class(&clobbered.list, class).len();
            let add = |register| {
                let reg = order.registers.push(register);
                if wanted.contains(register) || clobbered.contains(register) {
                    order.named.insert(register, reg);
                }
            };
            let data = &machine.classes[class];
            if has_excluded || !data.costs.is_empty() || !data.order.is_empty() {
                let usable = by_preference(machine, class).filter(|&it| !function.excludes(machine, it));
                usable.take(count).for_each(add);
            } else {
                (0..machine.limit(class)).take(count).map(|index| class.register(index)).for_each(add);
            }
            for &register in in_class(&wanted.list, class) {
                if order.named.get(register).is_none() {
                    order.named.insert(register, order.registers.push(register));
                }
            }
            order.of_class.push(start..order.registers.next_key());
        }
        order
    }

    /// The chosen registers alone. The best of the others is the spare, unless the class prefers swaps.
    pub fn restrict(&self, machine: &Machine, is_chosen: &EntityVec<PhysReg, bool>) -> Self {
        let mut order = Self { has_fixed: self.has_fixed, ..Self::empty(machine) };
        for class in machine.classes() {
            let start = order.registers.next_key();
            for register in self.regs(class).filter(|&reg| is_chosen[reg]).map(|reg| self.register(reg)) {
                let reg = order.registers.push(register);
                if self.reg(register).is_some() {
                    order.named.insert(register, reg);
                }
            }
            order.of_class.push(start..order.registers.next_key());
        }
        for class in machine.classes().filter(|&class| !machine.classes[class].prefers_swaps) {
            let best_other = self.regs(class).find(|&reg| !is_chosen[reg]);
            order.spare[class] = best_other.map(|reg| order.registers.push(self.register(reg)));
        }
        order
    }

    #[inline]
    pub fn register(&self, reg: PhysReg) -> Register {
        self.registers[reg]
    }

    #[inline]
    pub fn class(&self, reg: PhysReg) -> Class {
        self.registers[reg].class()
    }

    /// The number of a register that the function names, if it is allocatable. A fixed operand's always is.
    #[inline]
    pub fn reg(&self, register: Register) -> Option<PhysReg> {
        self.named.get(register)
    }

    /// The allocatable registers that an instruction clobbers.
    pub fn clobbered(&self, function: &Function, instruction: Instruction) -> impl Iterator<Item = PhysReg> {
        function.clobbers(instruction).iter().filter_map(|&register| self.reg(register))
    }

    /// Whether an operand of the function needs its value in a particular register.
    pub fn has_fixed(&self) -> bool {
        self.has_fixed
    }

    pub fn spare(&self, class: Class) -> Option<PhysReg> {
        self.spare[class]
    }

    /// The number of allocatable registers.
    pub fn len(&self) -> usize {
        self.of_class.values().last().map_or(0, |bounds| bounds.end.index())
    }

    pub fn len_with_spares(&self) -> usize {
        self.registers.len()
    }

    pub fn all(&self) -> impl DoubleEndedIterator<Item = PhysReg> + use<> {
        (0..self.len()).map(PhysReg::new)
    }

    pub fn bounds(&self, class: Class) -> Range<PhysReg> {
        self.of_class[class].clone()
    }

    pub fn regs(&self, class: Class) -> impl DoubleEndedIterator<Item = PhysReg> + use<> {
        let bounds = self.bounds(class);
        (bounds.start.index()..bounds.end.index()).map(PhysReg::new)
    }

    pub fn engine_number(&self, reg: PhysReg) -> Reg {
        Reg::new(reg.index() - self.of_class[self.class(reg)].start.index())
    }

    /// The register at a location of the engine, unless it has counted past the end of the class.
    pub fn at(&self, location: Location) -> Option<PhysReg> {
        let bounds = &self.of_class[Class::new(location.class.index())];
        Some(PhysReg::new(bounds.start.index() + location.reg.index())).filter(|reg| bounds.contains(reg))
    }
}

pub(crate) fn engine_class(class: Class) -> ClassId {
    ClassId::new(class.index())
}

fn in_class(sorted: &[Register], class: Class) -> &[Register] {
    &sorted[sorted.partition_point(|it| it.class() < class)..sorted.partition_point(|it| it.class() <= class)]
}

/// A set of registers that can be listed.
struct Distinct {
    members: RegisterMap<()>,
    list: Vec<Register>,
}

impl Distinct {
    fn new() -> Self {
        Self { members: RegisterMap::new(), list: Vec::with_capacity(32) }
    }

    #[inline]
    fn contains(&self, register: Register) -> bool {
        self.members.get(register).is_some()
    }

    #[inline]
    fn insert(&mut self, register: Register) {
        if !self.contains(register) {
            self.members.insert(register, ());
            self.list.push(register);
        }
    }
}

/// Enough registers for every value that each class could hold, the operands of any one instruction, and a
/// scratch register.
fn useful_counts(machine: &Machine, function: &Function) -> EntityVec<Class, usize> {
    let mut counts = EntityVec::filled(machine.classes.len(), 0);
    for value in function.values.values() {
        machine.classes_by_size(&value.ty).iter().for_each(|&class| counts[class] += 1);
    }
    let widest = function.instructions.values().iter().map(|instruction| instruction.operands.len()).max();
    for count in counts.values_mut().iter_mut().filter(|count| **count > 0) {
        *count += widest.unwrap_or(0) + 1;
    }
    counts
}

/// Every register of a class: by cost, then by the allocation order, then by index.
fn by_preference(machine: &Machine, class: Class) -> impl Iterator<Item = Register> {
    let data = &machine.classes[class];
    let starts = [(0, 0)].into_iter().chain(data.costs.iter().map(|(&first, &cost)| (first, cost)));
    let ends = data.costs.keys().copied().chain([machine.limit(class)]);
    let mut tiers = BTreeMap::<u32, (Vec<u32>, Vec<Range<u32>>)>::new();
    for ((start, cost), end) in starts.zip(ends) {
        tiers.entry(cost).or_default().1.push(start..end);
    }
    let mut listed = BTreeSet::new();
    for &index in data.order.iter().filter(|&&index| listed.insert(index)) {
        tiers
            .entry(data.costs.range(..=index).next_back().map_or(0, |(_, &cost)| cost))
            .or_default()
            .0
            .push(index);
    }
    let tagged = tiers.into_values().flat_map(|(first, rest)| {
        let rest = rest.into_iter().flatten().map(|index| (index, false));
        first.into_iter().map(|index| (index, true)).chain(rest)
    });
    let by_tier = tagged.filter(move |(index, is_listed)| *is_listed || !listed.contains(index));
    by_tier.map(move |(index, _)| class.register(index))
}
