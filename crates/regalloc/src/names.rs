//! The names in messages and in the text format. Whatever the caller supplied, each is one unique word.

use std::collections::{HashMap, HashSet};

use super::{Block, Class, Function, Instruction, Machine, Register, Type, Value};

/// Words that cannot name an instruction, as a line that starts with one is something else.
pub(super) const KEYWORDS: [&str; 9] =
    ["regalloc", "class", "type", "order", "cost", "exclude", "value", "block", "copy"];

/// The constraint that cannot name a class.
pub(super) const ANY: &str = "any";

pub(super) fn is_word_character(character: char) -> bool {
    character.is_alphanumeric() || matches!(character, '_' | '.')
}

pub(super) struct Names<'a> {
    machine: &'a Machine,
    function: &'a Function,
    types: HashMap<Type, String>,
    /// The names of classes and types, which the name of a register must not be mistaken for.
    type_names: HashSet<String>,
    values: Vec<String>,
    blocks: Vec<String>,
}

impl<'a> Names<'a> {
    pub fn new(machine: &'a Machine, function: &'a Function) -> Self {
        let mut type_names = HashSet::from([ANY.to_owned()]);
        let classes = machine.classes().map(|class| (Type::from(class), machine.class_name(class)));
        // A dot would be read as the start of a register's index.
        let types = classes
            .chain(machine.named_types())
            .map(|(ty, name)| (ty, unique(word(name).replace('.', "_"), &mut type_names)))
            .collect();
        let values = all_unique(function.values.values().iter().map(|value| value.name.as_deref()), "");
        let blocks = all_unique(function.blocks.values().iter().map(|block| block.name.as_deref()), "b");
        Self { machine, function, types, type_names, values, blocks }
    }

    pub fn ty(&self, ty: Type) -> &str {
        &self.types[&ty]
    }

    pub fn class(&self, class: Class) -> &str {
        self.ty(class.into())
    }

    /// `r3`, or `i32.3` where the digits would run together.
    pub fn register(&self, register: Register) -> String {
        debug_assert!(self.machine.has_class(register.class()));
        let (class, index) = (self.class(register.class()), register.index());
        let joined = format!("{class}{index}");
        if class.ends_with(|last: char| last.is_ascii_digit()) || self.type_names.contains(&joined) {
            format!("{class}.{index}")
        } else {
            joined
        }
    }

    pub fn value(&self, value: Value) -> String {
        format!("%{}", self.values[value.index()])
    }

    pub fn block(&self, block: Block) -> &str {
        &self.blocks[block.index()]
    }

    pub fn instruction(&self, instruction: Instruction) -> String {
        let data = &self.function.instructions[instruction];
        let name = word(&data.name);
        if !data.is_copy && KEYWORDS.contains(&name.as_str()) { name + "_" } else { name }
    }
}

fn word(name: &str) -> String {
    if name.is_empty() { "_".to_owned() } else { name.replace(|other| !is_word_character(other), "_") }
}

fn unique(mut name: String, taken: &mut HashSet<String>) -> String {
    while !taken.insert(name.clone()) {
        name = format!("{name}_{}", taken.len());
    }
    name
}

fn all_unique<'a>(given: impl Iterator<Item = Option<&'a str>>, prefix: &str) -> Vec<String> {
    let mut taken = HashSet::new();
    given
        .enumerate()
        .map(|(index, name)| unique(name.map_or_else(|| format!("{prefix}{index}"), word), &mut taken))
        .collect()
}
