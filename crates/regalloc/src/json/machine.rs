//! Builds the machine of a document.

use super::input;
use super::limits;
use super::problem::{Problem, Result, quoted};
use crate::model::names::{ANY, Scope, numbered_register};
use crate::{Class, Machine, Register};

/// A machine, and the names of its parts.
#[derive(Default)]
pub(super) struct Target<'a> {
    pub machine: Machine,
    pub scope: Scope<'a>,
}

impl<'a> Target<'a> {
    pub fn new(input: &'a input::Machine) -> Result<Self> {
        limits::CLASSES.check(input.classes.len())?;
        limits::TYPES.check(input.types.len())?;
        let listed =
            input.classes.iter().map(|class| class.registers.len() + class.order.len() + class.costs.len());
        limits::LISTED_REGISTERS.check(listed.sum::<usize>() + input.reserved.len())?;

        let mut target = Self::default();
        let classes =
            input.classes.iter().map(|class| target.add_class(class)).collect::<Result<Vec<_>>>()?;
        input.types.iter().try_for_each(|ty| target.add_type(ty))?;
        for (input, class) in input.classes.iter().zip(classes) {
            let order = input.order.iter().map(|name| Ok(target.register_of(class, name)?.index()));
            let order = order.collect::<Result<Vec<_>>>()?;
            target.machine.set_order(class, order);
            for step in &input.costs {
                target.machine.set_index_cost(target.register_of(class, &step.from)?, step.cost.0);
            }
        }
        for name in &input.reserved {
            target.machine.reserve(target.register(name)?);
        }
        Ok(target)
    }

    /// Checks a new name. A dot would be read as the start of an index.
    fn declare(&self, name: &str) -> Result<()> {
        limits::NAME.check(name.chars().count())?;
        if name.is_empty() || name == ANY || name.contains('.') {
            let message = format!("the name {} must be text without a dot, and not `{ANY}`", quoted(name));
            return Err(Problem::new("invalid", message));
        }
        if self.scope.has(name) { Err(Problem::duplicate(name)) } else { Ok(()) }
    }

    fn add_class(&mut self, input: &'a input::Class) -> Result<Class> {
        self.declare(&input.name)?;
        let named = input.registers.len() as u32;
        let class = match input.size.map(|size| size.0).or((named > 0).then_some(named)) {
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
            self.declare(name)?;
            self.machine.set_register_name(class.register(index), name);
            self.scope.registers.insert(name, class.register(index));
        }
        if input.swaps {
            self.machine.prefer_swaps(class);
        }
        Ok(class)
    }

    fn add_type(&mut self, input: &'a input::Type) -> Result<()> {
        self.declare(&input.name)?;
        limits::CLASSES.check(input.classes.len())?;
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
