//! What the checker knows at one point: which registers hold which values.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use crate::entity::{Entity, entity};
use crate::{Function, Move, Register, Value};

entity! {
    /// Stands for the contents of some registers.
    struct Symbol
}

#[derive(Clone, Default, PartialEq, Eq)]
pub(super) struct State {
    /// A register without a symbol holds only the unset values.
    registers: BTreeMap<Register, Symbol>,
    /// The sorted symbols that equal each value. There are several only after a join with a path on which the
    /// value is unset: registers that differ on that path can all hold it.
    values: BTreeMap<Value, Rc<[Symbol]>>,
    /// The values that no path has written, and that may be read so. Every register holds them.
    unset: Rc<BTreeSet<Value>>,
    next_symbol: usize,
}

impl State {
    pub fn at_entry(function: &Function) -> Self {
        let unset = function.values().filter(|&value| function.may_be_unset(value)).collect();
        Self { unset: Rc::new(unset), ..Self::default() }
    }

    pub fn holds(&self, register: Register, value: Value) -> bool {
        self.equals(value, self.registers.get(&register).copied())
    }

    fn equals(&self, value: Value, symbol: Option<Symbol>) -> bool {
        self.unset.contains(&value) || symbol.is_some_and(|it| self.symbols(value).binary_search(&it).is_ok())
    }

    fn symbols(&self, value: Value) -> &[Symbol] {
        self.values.get(&value).map_or(&[], |symbols| symbols)
    }

    pub fn destroy(&mut self, register: Register) {
        self.registers.remove(&register);
    }

    pub fn write(&mut self, value: Value, register: Register) {
        let fresh = Symbol::new(self.next_symbol);
        self.next_symbol += 1;
        self.registers.insert(register, fresh);
        self.set_value(value, Some([fresh].into()), false);
    }

    fn set_value(&mut self, value: Value, symbols: Option<Rc<[Symbol]>>, is_unset: bool) {
        set_entry(&mut self.values, value, symbols);
        if self.unset.contains(&value) != is_unset {
            let unset = Rc::make_mut(&mut self.unset);
            let _ = if is_unset { unset.insert(value) } else { unset.remove(&value) };
        }
    }

    /// Copies each source to its destination, all at once.
    pub fn copy(&mut self, pairs: impl Iterator<Item = (Value, Value)>) {
        let read = |(to, from)| (to, self.values.get(&from).cloned(), self.unset.contains(&from));
        let sources: Vec<_> = pairs.map(read).collect();
        sources.into_iter().for_each(|(to, symbols, is_unset)| self.set_value(to, symbols, is_unset));
    }

    pub fn apply(&mut self, step: Move) {
        let [first, second] = step.registers();
        let [in_first, in_second] = [first, second].map(|register| self.registers.get(&register).copied());
        set_entry(&mut self.registers, second, in_first);
        if matches!(step, Move::Swap { .. }) {
            set_entry(&mut self.registers, first, in_second);
        }
    }

    /// What holds in both states. Each pair of old symbols that a register has becomes a new symbol, numbered in
    /// the order of the registers so that equal states compare equal.
    pub fn meet(&self, other: &Self) -> Self {
        let mut met = Self { unset: Rc::clone(&self.unset), ..Self::default() };
        if self.unset != other.unset {
            met.unset = Rc::new(&*self.unset & &*other.unset);
        }
        let mut renamed = BTreeMap::new();
        let registers: BTreeSet<_> = self.registers.keys().chain(other.registers.keys()).collect();
        for register in registers {
            let pair = [self, other].map(|state| state.registers.get(register).copied());
            let next = Symbol::new(renamed.len());
            met.registers.insert(*register, *renamed.entry(pair).or_insert(next));
        }
        met.next_symbol = renamed.len();

        let reversed: BTreeMap<_, _> = renamed.iter().map(|(&[a, b], &symbol)| ([b, a], symbol)).collect();
        let only_in_other = other.values.keys().filter(|value| self.unset.contains(value));
        let sides = self.values.keys().map(|value| (value, [self, other], &renamed));
        for (&value, [known, second], pairs) in
            sides.chain(only_in_other.map(|value| (value, [other, self], &reversed)))
        {
            let candidates = known.symbols(value).iter().flat_map(|&first| {
                pairs.range([Some(first), None]..).take_while(move |(pair, _)| pair[0] == Some(first))
            });
            let equal = candidates.filter(|(pair, _)| second.equals(value, pair[1]));
            let mut symbols: Vec<_> = equal.map(|(_, &symbol)| symbol).collect();
            symbols.sort_unstable();
            set_entry(&mut met.values, value, (!symbols.is_empty()).then(|| symbols.into()));
        }
        met
    }
}

fn set_entry<K: Ord, V>(map: &mut BTreeMap<K, V>, key: K, entry: Option<V>) {
    match entry {
        Some(entry) => map.insert(key, entry),
        None => map.remove(&key),
    };
}
