//! A decoded function: the four tables that every phase reads, and some edit.

use super::code::Code;
use super::flow::Flow;
use super::locals::{Local, Locals};
use super::values::{Value, Values};

#[derive(Default)]
pub(super) struct Body {
    pub code: Code,
    pub flow: Flow,
    pub locals: Locals,
    pub values: Values,
}

impl Body {
    #[inline]
    pub fn local_of(&self, value: Value) -> &Local {
        &self.locals[self.values[value].local]
    }
}
