//! The operand stack of the symbolic run.

use crate::model::value::Value;

#[derive(Default)]
pub(super) struct Stack {
    /// Never shortened, so that its length is the peak height.
    slots: Vec<Value>,
    height: usize,
}

impl Stack {
    pub fn reset(&mut self) {
        self.slots.clear();
        self.height = 0;
    }

    #[inline]
    pub fn height(&self) -> usize {
        self.height
    }

    pub fn peak(&self) -> usize {
        self.slots.len()
    }

    #[inline]
    pub fn push(&mut self, value: Value) {
        match self.slots.get_mut(self.height) {
            Some(slot) => *slot = value,
            None => self.slots.push(value),
        }
        self.height += 1;
    }

    #[inline]
    pub fn pop(&mut self) -> Value {
        self.height -= 1;
        self.slots[self.height]
    }

    #[inline]
    pub fn top(&mut self) -> &mut Value {
        &mut self.slots[self.height - 1]
    }

    /// The top `count` values, the deepest first.
    #[inline]
    pub fn peek(&self, count: u32) -> &[Value] {
        &self.slots[self.height - count as usize..self.height]
    }

    #[inline]
    pub fn truncate(&mut self, height: usize) {
        self.height = height;
    }
}
