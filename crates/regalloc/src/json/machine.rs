//! Builds the machine of a document.

use super::input;
use super::limits::{self, MOST_CLASSES, MOST_LISTED_REGISTERS, MOST_NAME_BYTES, MOST_TYPES};
use super::problem::{Problem, Result, quoted};
use crate::model::names::{ANY, Scope, is_word_character, numbered_register};
use crate::{Class, Machine, Register};

/// A machine, and the names of its parts.
#[derive(Default)]
pub(super) struct Target<'a> {
    pub machine: Machine,
    pub scope: Scope<'a>,
}

impl<'a> Target<'a> {
    pub fn new(input: &'a input::Machine) -> Result<Self> {
        limits::require(input.classes.len(), MOST_CLASSES, "classes")?;
        limits::require(input.types.len(), MOST_TYPES, "types")?;
        let listed =
            input.classes.iter().map(|class| class.registers.len() + class.order.len() + class.costs.len());
        limits::require(
            listed.sum::<usize>() + input.reserved.len(),
            MOST_LISTED_REGISTERS,
            "listed registers",
        )?;

        let mut target = Self::default();
        let classes =
            input.classes.iter().map(|class| target.add_class(class)).collect::<Result<Vec<_>>>()?;
        input.types.iter().try_for_each(|ty| target.add_type(ty))?;
        for (input, class) in input.classes.iter().zip(classes) {
            let order = input.order.iter().map(|name| Ok(target.register_of(class, name)?.index()));
            let order = order.collect::<Result<Vec<_>>>()?;
            target.machine.set_order(class, order);
            for step in &input.costs {
                target.machine.set_index_cost(target.register_of(class, &step.from)?, step.cost);
            }
        }
        for name in &input.reserved {
            target.machine.reserve(target.register(name)?);
        }
        Ok(target)
    }

    /// Checks a new name. That of a register may be any text without a dot, as the listing is the caller's to make.
    fn declare(&self, name: &str, is_register: bool) -> Result<()> {
        limits::require(name.len(), MOST_NAME_BYTES, "bytes in a name")?;
        let is_spelled = !name.is_empty() && (is_register || name.chars().all(is_word_character));
        if !is_spelled || name == ANY || name.contains('.') {
            let rule = if is_register { "be text without a dot" } else { "be letters, digits and `_`" };
            return Err(Problem::new(
                "invalid",
                format!("the name {} must {rule}, and not `{ANY}`", quoted(name)),
            ));
        }
        if self.scope.has(name) { Err(Problem::duplicate(name)) } else { Ok(()) }
    }

    fn add_class(&mut self, input: &'a input::Class) -> Result<Class> {
        self.declare(&input.name, false)?;
        let named = input.registers.len() as u32;
        let class = match input.size.or((named > 0).then_some(named)) {
            Some(size) if size < named => {
                let message =
                    format!("class {} has {size} registers, but names {named}", quoted(&input.name));
                return Err(Problem::new("invalid", message));
            }
            Some(size) => self.machine.add_bounded_class(&input.name, size),
            None => self.machine.add_class(&input.name),
        };
        self.scope.classes.insert(&input.name, class);
        self.scope.types.insert(&input.name, class.into());
        for (name, index) in input.registers.iter().zip(0..) {
            self.declare(name, true)?;
            self.machine.set_register_name(class.register(index), name);
            self.scope.registers.insert(name, class.register(index));
        }
        if input.swaps {
            self.machine.prefer_swaps(class);
        }
        Ok(class)
    }

    fn add_type(&mut self, input: &'a input::Type) -> Result<()> {
        self.declare(&input.name, false)?;
        limits::require(input.classes.len(), MOST_CLASSES, "classes in a type")?;
        if input.classes.is_empty() {
            return Err(Problem::new("invalid", format!("type {} lists no class", quoted(&input.name))));
        }
        let class = |name: &String| {
            self.scope.classes.get(&**name).copied().ok_or_else(|| Problem::unknown("class", name))
        };
        let classes = input.classes.iter().map(class).collect::<Result<Vec<_>>>()?;
        self.scope.types.insert(&input.name, self.machine.add_type(&input.name, classes));
        Ok(())
    }

    pub fn register(&self, name: &str) -> Result<Register> {
        let register = self.scope.register(name).filter(|&register| self.machine.has_register(register));
        register.ok_or_else(|| Problem::unknown("register", name))
    }

    fn register_of(&self, class: Class, name: &str) -> Result<Register> {
        let what = || format!("register of class {} named", quoted(self.machine.class_name(class)));
        self.register(name)
            .ok()
            .filter(|it| it.class() == class)
            .ok_or_else(|| Problem::unknown(&what(), name))
    }

    pub fn register_name(&self, register: Register) -> String {
        let numbered = || {
            numbered_register(self.machine.class_name(register.class()), register.index(), |name| {
                self.scope.has(name)
            })
        };
        self.machine.register_name(register).map_or_else(numbered, str::to_owned)
    }
}
