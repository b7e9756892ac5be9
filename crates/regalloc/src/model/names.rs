//! The names in messages and in the text format. Whatever the caller supplied, each is one unique word.

use std::collections::{HashMap, HashSet};

use crate::{Block, Class, Constraint, Function, Instruction, Machine, Register, Type, Value};

/// Words that cannot name an instruction, as a line that starts with one is something else.
pub(crate) const KEYWORDS: [&str; 9] =
    ["regalloc", "class", "type", "order", "cost", "exclude", "value", "block", "copy"];

/// The constraint that cannot name a class.
pub(crate) const ANY: &str = "any";

/// Words that start an operand. A reserved register stands there alone, so none of them can name a register.
pub(crate) const OPERAND_KEYWORDS: [&str; 5] = ["in", "out", "early", "inout", "clobber"];

pub(crate) fn is_word_character(character: char) -> bool {
    character.is_alphanumeric() || matches!(character, '_' | '.')
}

/// The names that a text or a JSON document has declared for the parts of its machine.
#[derive(Default)]
pub(crate) struct Scope<'a> {
    pub classes: HashMap<&'a str, Class>,
    /// The classes too, as each is a type.
    pub types: HashMap<&'a str, Type>,
    pub registers: HashMap<&'a str, Register>,
}

impl Scope<'_> {
    /// Whether a class, a type or a register has this name.
    pub fn has(&self, name: &str) -> bool {
        self.types.contains_key(name) || self.registers.contains_key(name)
    }

    /// A register by its own name, or else by class and index. The index may be beyond the size of the class.
    pub fn register(&self, name: &str) -> Option<Register> {
        self.registers.get(name).copied().or_else(|| {
            let digits_start = name.trim_end_matches(|last: char| last.is_ascii_digit()).len();
            let (class, index) = name.split_once('.').unwrap_or(name.split_at(digits_start));
            Some(self.classes.get(class)?.register(index.parse().ok()?))
        })
    }

    pub fn constraint(&self, name: &str) -> Option<Constraint> {
        let class = || self.classes.get(name).map(|&class| class.into());
        (name == ANY)
            .then_some(Constraint::Any)
            .or_else(class)
            .or_else(|| self.register(name).map(Into::into))
    }
}

pub(crate) struct Names<'a> {
    function: &'a Function,
    types: HashMap<Type, String>,
    registers: HashMap<Register, String>,
    /// The names of classes, types and registers, which a class followed by an index must not be mistaken for.
    taken: HashSet<String>,
    values: Vec<String>,
    blocks: Vec<String>,
}

impl<'a> Names<'a> {
    pub fn new(machine: &Machine, function: &'a Function) -> Self {
        let mut taken = HashSet::from([ANY.to_owned()]);
        let classes = machine.classes().map(|class| (Type::from(class), machine.class_name(class)));
        let types = classes
            .chain(machine.named_types())
            .map(|(ty, name)| (ty, unique(identifier(name), &mut taken)))
            .collect();
        taken.extend(OPERAND_KEYWORDS.map(str::to_owned));
        let mut registers = HashMap::new();
        for (&register, name) in &machine.register_names {
            registers.insert(register, unique(identifier(name), &mut taken));
        }
        let values = all_unique(function.values.values().iter().map(|value| value.name.as_deref()), "");
        let blocks = all_unique(function.blocks.values().iter().map(|block| block.name.as_deref()), "b");
        Self { function, types, registers, taken, values, blocks }
    }

    pub fn ty(&self, ty: Type) -> &str {
        &self.types[&ty]
    }

    pub fn class(&self, class: Class) -> &str {
        self.ty(class.into())
    }

    /// Its own name, or else its class and index.
    pub fn register(&self, register: Register) -> String {
        if let Some(name) = self.registers.get(&register) {
            return name.clone();
        }
        numbered_register(self.class(register.class()), register.index(), |name| self.taken.contains(name))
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

/// `r3`, or `i32.3` where the digits would run together or the name is taken.
pub(crate) fn numbered_register(class: &str, index: u32, is_taken: impl Fn(&str) -> bool) -> String {
    let joined = format!("{class}{index}");
    if class.ends_with(|last: char| last.is_ascii_digit()) || is_taken(&joined) {
        format!("{class}.{index}")
    } else {
        joined
    }
}

fn word(name: &str) -> String {
    if name.is_empty() { "_".to_owned() } else { name.replace(|other| !is_word_character(other), "_") }
}

/// A word for a class, a type or a register. A dot would be read as the start of an index, and a leading digit as the
/// start of a literal.
fn identifier(name: &str) -> String {
    let prefix = if name.starts_with(|first: char| first.is_ascii_digit()) { "_" } else { "" };
    prefix.to_owned() + &word(name).replace('.', "_")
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
