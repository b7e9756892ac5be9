//! Validates the locals of a function that has more of them than wasmparser's validator accepts.
//!
//! The validator gets one placeholder local for each type, which settles the typing. The rule that a local with no
//! default is read only in the scope of a write is checked here.

use super::visitor::{Validator, Visited};
use crate::common::index::{BodyOffset, LocalIndex};
use crate::function::interface::Refusal;
use crate::function::ir::{Body, LocalId, Locals, Op};
use std::collections::HashSet;
use wasm_regcompact_regalloc::entity::Entity;
use wasmparser::VisitOperator;

#[derive(Default)]
pub struct Placeholders {
    initialised: HashSet<LocalId>,
    /// Each member of `initialised`, with the depth of the frame that wrote it first.
    scopes: Vec<(u32, LocalId)>,
}

impl Placeholders {
    pub fn declare(validator: &mut Validator<'_>, locals: &Locals) -> wasmparser::Result<Self> {
        for &ty in locals.types.values() {
            validator.define_locals(0, 1, ty)?;
        }
        Ok(Self::default())
    }

    /// To be called for every operator, once the validator has seen it or skipped it.
    pub fn check(
        &mut self,
        validator: &mut Validator<'_>,
        body: &mut Body,
        visited: Visited,
        offset: BodyOffset,
    ) -> Result<(), Refusal> {
        let depth = validator.control_stack_height();
        match visited.op {
            Op::LocalGet | Op::LocalSet | Op::LocalTee => {
                self.check_access(validator, body, visited, offset)?
            }
            Op::End | Op::Delegate => self.forget_from(depth + 1),
            Op::Else | Op::Catch | Op::CatchAll => self.forget_from(depth),
            _ => {}
        }
        Ok(())
    }

    fn check_access(
        &mut self,
        validator: &mut Validator<'_>,
        Body { locals, values, .. }: &mut Body,
        visited: Visited,
        offset: BodyOffset,
    ) -> Result<(), Refusal> {
        let invalid =
            |what: &str| Refusal::Invalid { offset, message: format!("{what} local {}", visited.index) };
        if u64::from(visited.index) >= locals.count {
            return Err(invalid("unknown"));
        }
        let id = locals.id(LocalIndex(visited.index), values);
        let placeholder =
            if locals.is_param(id) { id.index() } else { locals.params + locals[id].ty.index() } as u32;
        if locals[id].needs_init && !locals.is_param(id) {
            if visited.op == Op::LocalGet && !self.initialised.contains(&id) {
                return Err(invalid("uninitialized"));
            } else if self.initialised.insert(id) {
                self.scopes.push((validator.control_stack_height(), id));
            }
        }
        let mut visitor = validator.visitor(offset.0.into());
        Ok(match visited.op {
            Op::LocalGet => visitor.visit_local_get(placeholder),
            Op::LocalSet => visitor.visit_local_set(placeholder),
            _ => visitor.visit_local_tee(placeholder),
        }?)
    }

    fn forget_from(&mut self, depth: u32) {
        while let Some((_, id)) = self.scopes.pop_if(|(written_at, _)| *written_at >= depth) {
            self.initialised.remove(&id);
        }
    }
}
