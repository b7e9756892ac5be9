//! The statements that describe the machine.

use super::{Parser, declared_twice};
use crate::model::names::{ANY, OPERAND_KEYWORDS};
use crate::text::Error;
use crate::text::tokens::{Line, Word};
use crate::{Place, Register};

impl<'a> Parser<'a> {
    fn type_name(&self, line: &mut Line<'a>, what: &str) -> Result<Word<'a>, Error> {
        let name = line.word(what)?;
        if name.text == ANY || name.text.contains('.') {
            return Err(name.expected(&format!("{what}, which has no dot and is not `{ANY}`")));
        }
        if self.scope.has(name.text) {
            Err(declared_twice("a class, type or register", name))
        } else {
            Ok(name)
        }
    }

    pub(super) fn declare_class(&mut self, line: &mut Line<'a>) -> Result<(), Error> {
        let name = self.type_name(line, "the name of a class")?;
        let has_size = !line.is_empty() && !line.at(':') && line.next_word() != "swaps";
        let size = has_size.then(|| line.number("the size of the class")).transpose()?;
        let prefers_swaps = line.take("swaps");
        let names = if line.take(":") { line.words("the name of a register")? } else { Vec::new() };
        let class = match size.or((!names.is_empty()).then_some(names.len() as u32)) {
            Some(size) => self.program.machine.add_bounded_class(name.text, size),
            None => self.program.machine.add_class(name.text),
        };
        if prefers_swaps {
            self.program.machine.prefer_swaps(class);
        }
        self.scope.classes.insert(name.text, class);
        self.scope.types.insert(name.text, class.into());
        self.program.positions.insert(Place::Class(class), name.position);
        names
            .into_iter()
            .zip(0..)
            .try_for_each(|(name, index)| self.name_register(name, class.register(index)))
    }

    fn name_register(&mut self, name: Word<'a>, register: Register) -> Result<(), Error> {
        if !self.program.machine.has_register(register) {
            return Err(name.position.error("the class has more names than registers"));
        }
        let is_keyword = name.text == ANY || OPERAND_KEYWORDS.contains(&name.text);
        if is_keyword
            || name.text.contains('.')
            || name.text.starts_with(|first: char| first.is_ascii_digit())
        {
            return Err(name
                .expected("the name of a register, which has no dot, no leading digit, and is no keyword"));
        }
        if self.scope.has(name.text) {
            return Err(declared_twice("a class, type or register", name));
        }
        self.scope.registers.insert(name.text, register);
        self.program.machine.set_register_name(register, name.text);
        Ok(())
    }

    pub(super) fn declare_type(&mut self, line: &mut Line<'a>) -> Result<(), Error> {
        let name = self.type_name(line, "the name of a type")?;
        line.require(":", "`:` and the classes that can hold the type")?;
        let class = |word: Word| {
            self.scope.classes.get(word.text).copied().ok_or_else(|| word.expected("a declared class"))
        };
        let classes = line.words("a class")?.into_iter().map(class).collect::<Result<Vec<_>, _>>()?;
        let ty = self.program.machine.add_type(name.text, classes);
        self.scope.types.insert(name.text, ty);
        self.program.positions.insert(Place::Type(ty), name.position);
        Ok(())
    }

    pub(super) fn order(&mut self, line: &mut Line<'a>) -> Result<(), Error> {
        let words = line.words("a register")?;
        let class = self.register(words[0])?.class();
        if !self.program.machine.classes[class].order.is_empty() {
            return Err(words[0].position.error("the order of this class is already given"));
        }
        let index = |word: Word| match self.register(word)? {
            register if register.class() == class => Ok(register.index()),
            _ => Err(word.expected("a register of the same class as the first")),
        };
        let indices = words.into_iter().map(index).collect::<Result<Vec<_>, _>>()?;
        self.program.machine.set_order(class, indices);
        Ok(())
    }

    pub(super) fn reserve(&mut self, line: &mut Line<'a>) -> Result<(), Error> {
        for word in line.words("a register")? {
            let register = self.register(word)?;
            self.program.machine.reserve(register);
        }
        Ok(())
    }
}
