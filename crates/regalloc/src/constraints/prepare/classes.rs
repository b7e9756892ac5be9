//! Picks the class in which each value lives between its uses: the one that needs the fewest conversions.
//!
//! ```text
//! type byte: i32 i64;  load out %b:i64;  add in %b:i32;  store in %b:i32        %b lives in i32
//! ```
//!
//! Each operand that asks for another class costs a conversion, counted by the weight of its block. The cost
//! is linear in operands.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use crate::entity::EntityVec;
use crate::{Class, Function, Machine, Value};

#[derive(Clone, Copy)]
pub(crate) struct Home {
    pub class: Class,
    /// No operand or hint names a class, so any that can hold the value is as good.
    pub is_indifferent: bool,
    /// The sum of the weights of its operands.
    pub weight: u64,
}

pub(crate) fn choose_homes(machine: &Machine, function: &Function) -> EntityVec<Value, Home> {
    let mut homes = EntityVec::with_capacity(function.values.len());
    for data in function.values.values() {
        let class = machine.classes_of(&data.ty)[0];
        homes.push(Home { class, is_indifferent: data.hint.is_none(), weight: 0 });
    }
    let has_choice = |value: Value| machine.classes_of(&function.values[value].ty).len() > 1;
    let mut wanted = BTreeMap::<(Value, Class), u64>::new();
    for block in function.blocks.values() {
        for operand in block.instructions.iter().flat_map(|&instruction| function.operands(instruction)) {
            for value in operand.values() {
                let home: &mut Home = &mut homes[value];
                home.weight += u64::from(block.weight);
                home.is_indifferent &= operand.constraint.class().is_none();
                if let Some(class) = operand.constraint.class().filter(|_| has_choice(value)) {
                    *wanted.entry((value, class)).or_default() += u64::from(block.weight);
                }
            }
        }
    }
    for (value, data) in function.values.iter().filter(|&(value, _)| has_choice(value)) {
        let merit = |class: Class| {
            let is_hinted = data.hint.is_some_and(|hint| hint.class() == class);
            (wanted.get(&(value, class)).copied(), is_hinted, machine.limit(class))
        };
        let best = machine.classes_of(&data.ty).iter().copied().min_by_key(|&class| Reverse(merit(class)));
        homes[value].class = best.unwrap_or(homes[value].class);
    }
    homes
}
