//! Translates legacy exceptions to `try_table`, since wasmtime cannot run them.
//!
//! ```text
//! try (result i32)       block $exit (result i32)
//!   BODY                   block $arm (result PAYLOAD)
//! catch $tag                 try_table (result i32) (catch $tag $arm) BODY end
//!   ARM                      br $exit
//! end                      end
//!                          ARM
//!                        end
//! ```
//!
//! An arm that a `rethrow` names saves its exception in a new local. A `delegate` catches everything, and
//! throws it again from a block just outside the outermost handler that it skips. The cost is two passes
//! over each body that has a `try`.

use std::collections::HashMap;
use wasm_encoder::reencode::{Error, Reencode, RoundtripReencoder};
use wasm_encoder::{BlockType, Catch, Encode, Function, Instruction, ValType};
use wasmparser::{FuncType, FunctionBody, Operator};

/// A module's types, and the block types that the translation appends to them.
pub(super) struct Types<'a> {
    /// By type index. `None` for a struct or an array.
    declared: &'a [Option<FuncType>],
    /// The type index of each tag.
    tags: &'a [u32],
    added: HashMap<[Vec<ValType>; 2], u32>,
    /// The entries of the type section for `added`.
    encoded: Vec<u8>,
}

impl<'a> Types<'a> {
    pub fn new(declared: &'a [Option<FuncType>], tags: &'a [u32]) -> Self {
        Types { declared, tags, added: HashMap::new(), encoded: Vec::new() }
    }

    /// The contents of the type section `section`, with the added types at its end.
    pub fn append_to(&self, section: &[u8]) -> Result<Vec<u8>, Error> {
        let mut reader = wasmparser::BinaryReader::new(section, 0);
        let mut contents = Vec::new();
        (reader.read_var_u32()? + self.added.len() as u32).encode(&mut contents);
        Ok([&contents, &section[reader.current_position()..], &self.encoded].concat())
    }

    fn params(&self, index: u32) -> Result<Vec<ValType>, Error> {
        let params = self.declared[index as usize].iter().flat_map(FuncType::params);
        params.map(|&ty| RoundtripReencoder.val_type(ty)).collect()
    }

    fn block_type(&mut self, params: &[ValType], results: Vec<ValType>) -> BlockType {
        const FUNCTION_TYPE: u8 = 0x60;
        let next = (self.declared.len() + self.added.len()) as u32;
        BlockType::FunctionType(*self.added.entry([params.to_vec(), results]).or_insert_with_key(|lists| {
            self.encoded.push(FUNCTION_TYPE);
            lists.iter().for_each(|list| list.encode(&mut self.encoded));
            next
        }))
    }
}

/// What must be known of a `try` or a `try_table` before its start can be translated.
#[derive(Default)]
struct Handler {
    /// The tag of each arm, and `None` for `catch_all`.
    arms: Vec<Option<u32>>,
    /// The local that holds the caught exception, if a `rethrow` needs it.
    exception_local: Option<u32>,
    /// Its `delegate` skips every handler out to this one, by position among the handlers.
    delegates_past: Option<usize>,
    /// It is the outermost handler that some `delegate` skips.
    is_skipped: bool,
}

/// The handlers of a body, in order of their starts. New locals are numbered from `next_local`.
fn find_handlers(body: &FunctionBody<'_>, mut next_local: u32) -> Result<Vec<Handler>, Error> {
    let mut handlers = Vec::<Handler>::new();
    // For each open label, the position of its handler.
    let mut labels = vec![None];
    // The label and the position of each handler whose protected code is open, outermost first.
    let mut active = Vec::<(usize, usize)>::new();
    for operator in body.get_operators_reader()? {
        let operator = operator?;
        let innermost = labels.len() - 1;
        match (&operator, labels[innermost]) {
            (Operator::Block { .. } | Operator::Loop { .. } | Operator::If { .. }, _) => labels.push(None),
            (Operator::Try { .. } | Operator::TryTable { .. }, _) => {
                active.push((labels.len(), handlers.len()));
                labels.push(Some(handlers.len()));
                handlers.push(Handler::default());
            }
            (Operator::Catch { .. } | Operator::CatchAll, Some(own)) => {
                active.pop_if(|(label, _)| *label == innermost);
                let tag = if let Operator::Catch { tag_index } = operator { Some(tag_index) } else { None };
                handlers[own].arms.push(tag);
            }
            (&Operator::Rethrow { relative_depth }, _) => {
                let catcher = labels[innermost - relative_depth as usize].expect("it names a catch arm");
                handlers[catcher].exception_local.get_or_insert_with(|| {
                    next_local += 1;
                    next_local - 1
                });
            }
            (&Operator::Delegate { relative_depth }, Some(own)) => {
                labels.pop();
                active.pop();
                let target = innermost - 1 - relative_depth as usize;
                if let Some(&(_, skipped)) = active.get(active.partition_point(|&(label, _)| label <= target))
                {
                    handlers[own].delegates_past = Some(skipped);
                    handlers[skipped].is_skipped = true;
                }
            }
            (Operator::End, _) => {
                labels.pop();
                active.pop_if(|(label, _)| *label == innermost);
            }
            _ => {}
        }
    }
    Ok(handlers)
}

/// The same function without legacy exceptions. `type_index` is that of its signature.
pub(super) fn translate(
    body: &FunctionBody<'_>,
    type_index: u32,
    types: &mut Types<'_>,
) -> Result<Function, Error> {
    let mut locals = Vec::new();
    for group in body.get_locals_reader()? {
        let (count, ty) = group?;
        locals.push((count, RoundtripReencoder.val_type(ty)?));
    }
    let declared: u32 = locals.iter().map(|(count, _)| count).sum();
    let handlers = find_handlers(body, types.params(type_index)?.len() as u32 + declared)?;
    let saved = handlers.iter().filter(|handler| handler.exception_local.is_some()).count();
    locals.push((saved as u32, ValType::EXNREF));
    let mut translator = Translator {
        types,
        handlers: &handlers,
        handler_levels: Vec::new(),
        labels: vec![Label { level: 0, handler: None }],
        level: 0,
        output: Function::new(locals),
    };
    for operator in body.get_operators_reader()? {
        translator.operator(operator?)?;
    }
    Ok(translator.output)
}

/// An open label of the input.
#[derive(Clone, Copy)]
struct Label<'a> {
    /// The nesting level of the output block that a branch to it lands on.
    level: u32,
    /// Present for a `try` or a `try_table`.
    handler: Option<&'a Handler>,
}

struct Translator<'a, 'module> {
    types: &'a mut Types<'module>,
    handlers: &'a [Handler],
    /// The level of each handler's `$exit` block, for the handlers so far.
    handler_levels: Vec<u32>,
    labels: Vec<Label<'a>>,
    /// The nesting level of the innermost output block. The function's is 0.
    level: u32,
    output: Function,
}

impl<'a> Translator<'a, '_> {
    fn operator(&mut self, mut operator: Operator<'_>) -> Result<(), Error> {
        match &mut operator {
            Operator::Block { .. } | Operator::Loop { .. } | Operator::If { .. } => {
                self.open(&RoundtripReencoder.instruction(operator)?);
                self.labels.push(Label { level: self.level, handler: None });
            }
            Operator::Try { blockty } => self.start_handler(*blockty, &[])?,
            Operator::TryTable { try_table } => self.start_handler(try_table.ty, &try_table.catches)?,
            Operator::Catch { .. } | Operator::CatchAll => self.start_arm(),
            Operator::End | Operator::Delegate { .. } => self.end(),
            Operator::Rethrow { relative_depth } => {
                let local = self.label(*relative_depth).handler.and_then(|handler| handler.exception_local);
                self.output.instructions().local_get(local.expect("it names a catch arm")).throw_ref();
            }
            Operator::BrTable { targets } => {
                let depths = targets.targets().map(|target| Ok(self.depth(target?)));
                let (depths, default) =
                    (depths.collect::<Result<Vec<_>, Error>>()?, self.depth(targets.default()));
                self.output.instructions().br_table(depths, default);
            }
            Operator::Br { relative_depth }
            | Operator::BrIf { relative_depth }
            | Operator::BrOnNull { relative_depth }
            | Operator::BrOnNonNull { relative_depth }
            | Operator::BrOnCast { relative_depth, .. }
            | Operator::BrOnCastFail { relative_depth, .. } => {
                *relative_depth = self.depth(*relative_depth);
                self.output.instruction(&RoundtripReencoder.instruction(operator)?);
            }
            _ => _ = self.output.instruction(&RoundtripReencoder.instruction(operator)?),
        }
        Ok(())
    }

    fn label(&self, relative_depth: u32) -> Label<'a> {
        self.labels[self.labels.len() - 1 - relative_depth as usize]
    }

    /// The output's depth for a depth of the input.
    fn depth(&self, relative_depth: u32) -> u32 {
        self.level - self.label(relative_depth).level
    }

    fn open(&mut self, instruction: &Instruction<'_>) {
        self.output.instruction(instruction);
        self.level += 1;
    }

    fn close(&mut self) {
        self.output.instructions().end();
        self.level = self.level.saturating_sub(1);
    }

    /// Opens `$exit`, a block for delegates that skip this handler, a block for each arm, and the `try_table`.
    fn start_handler(
        &mut self,
        ty: wasmparser::BlockType,
        clauses: &[wasmparser::Catch],
    ) -> Result<(), Error> {
        let handler = &self.handlers[self.handler_levels.len()];
        let params =
            if let wasmparser::BlockType::FuncType(index) = ty { self.types.params(index)? } else { vec![] };
        let ty = RoundtripReencoder.block_type(ty)?;
        self.open(&Instruction::Block(ty));
        let exit = self.level;
        self.handler_levels.push(exit);
        if handler.is_skipped {
            let ty = self.types.block_type(&params, vec![ValType::EXNREF]);
            self.open(&Instruction::Block(ty));
        }
        let saves = handler.exception_local.is_some();
        for &tag in handler.arms.iter().rev() {
            let mut payload =
                tag.map_or(Ok(vec![]), |tag| self.types.params(self.types.tags[tag as usize]))?;
            payload.extend(saves.then_some(ValType::EXNREF));
            let ty = self.types.block_type(&params, payload);
            self.open(&Instruction::Block(ty));
        }
        let arm = |(&tag, label)| match (tag, saves) {
            (Some(tag), false) => Catch::One { tag, label },
            (Some(tag), true) => Catch::OneRef { tag, label },
            (None, false) => Catch::All { label },
            (None, true) => Catch::AllRef { label },
        };
        let mut catches: Vec<_> = handler.arms.iter().zip(0..).map(arm).collect();
        if let Some(skipped) = handler.delegates_past {
            catches.push(Catch::AllRef { label: self.level - (self.handler_levels[skipped] + 1) });
        }
        for &clause in clauses {
            let mut catch = RoundtripReencoder.catch(clause)?;
            let (Catch::One { label, .. }
            | Catch::OneRef { label, .. }
            | Catch::All { label }
            | Catch::AllRef { label }) = &mut catch;
            *label = self.depth(*label);
            catches.push(catch);
        }
        self.open(&Instruction::TryTable(ty, catches.into()));
        self.labels.push(Label { level: exit, handler: Some(handler) });
        Ok(())
    }

    /// Ends the protected code or the previous arm.
    fn start_arm(&mut self) {
        let Label { level: exit, handler } = self.label(0);
        let handler = handler.expect("a catch belongs to a try");
        if self.level > exit + u32::from(handler.is_skipped) + handler.arms.len() as u32 {
            self.close();
        }
        self.leave_block(exit);
        if let Some(local) = handler.exception_local {
            self.output.instructions().local_set(local);
        }
    }

    fn end(&mut self) {
        let Label { level: exit, handler } = self.labels.pop().expect("the body is valid");
        if handler.is_some_and(|handler| handler.arms.is_empty()) {
            self.close();
        }
        if handler.is_some_and(|handler| handler.is_skipped) {
            self.leave_block(exit);
            self.output.instructions().throw_ref();
        }
        self.close();
    }

    /// Branches to `$exit`, and closes the innermost block, whose end only a catch clause reaches.
    fn leave_block(&mut self, exit: u32) {
        self.output.instructions().br(self.level - exit);
        self.close();
    }
}
