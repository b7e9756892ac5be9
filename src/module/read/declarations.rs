//! Validates all of a core module but its function bodies, and keeps what those need.

use super::layout::{Layout, ModuleLayout};
use super::{BodyId, exports};
use crate::common::{Error, ErrorKind};
use crate::function::Function;
use crate::metadata::NameMap;
use crate::module::may_test_features;
use std::ops::Range;
use wasm_regcompact_prove::Obligation;
use wasm_regcompact_regalloc::entity::Entity;
use wasmparser::{
    BinaryReader, Chunk, CompositeInnerType, FuncType, FunctionBody, Parser, Payload, TypeRef, Validator,
    ValidatorResources, WasmFeatures,
};

/// About nine times what engines accept. A larger body would need gigabytes to analyse.
const MAX_BODY_BYTES: usize = 64 << 20;

/// What gives the bodies of one module their meaning. A body's position is its rank in the code section.
#[derive(Default)]
pub struct Declarations {
    /// Present once there is a body.
    resources: Option<ValidatorResources>,
    signatures: Vec<Option<FuncType>>,
    imported_globals: u32,
    /// The number of imported functions.
    pub first_index: u32,
    /// The type of each body.
    type_indices: Vec<u32>,
}

/// The functions of one core module.
#[derive(Default)]
pub struct Code<'a> {
    pub declarations: Declarations,
    /// Where each body is in the file, from its local declarations on.
    pub bodies: Vec<Range<usize>>,
    /// The index and name of each exported function.
    exports: Vec<(u32, &'a str)>,
    /// The [`BodyId`] of the first body.
    pub first_id: usize,
    /// The position of the core module, if it is in a component.
    label: Option<usize>,
    may_test_features: bool,
}

/// A function body and where it is.
#[derive(Clone, Copy)]
pub struct Body<'a> {
    pub id: BodyId,
    pub function: Function<'a>,
    /// The position of its core module, if that is in a component.
    pub module: Option<usize>,
    pub name: Option<&'a str>,
    /// The file offset of its local declarations.
    pub offset: usize,
    /// Its module is a tiny file that exports nothing.
    pub may_test_features: bool,
}

impl Declarations {
    /// Reads the sections of an unfinished module, up to its code section if it has one.
    pub fn read_unfinished(mut wasm: &[u8]) -> Result<Self, Error> {
        if Parser::is_component(wasm) {
            return Err(Error::new(ErrorKind::Invalid, "expected a core module, and found a component"));
        }
        let (mut parser, mut validator) = parser_and_validator(0);
        let mut code = Code::default();
        let mut functions = 0;
        while let Chunk::Parsed { consumed, payload } = parser.parse(wasm, true).map_err(Error::invalid)? {
            match &payload {
                Payload::CodeSectionStart { .. } => break,
                Payload::FunctionSection(section) => functions = section.count(),
                _ => {}
            }
            validator.payload(&payload).and_then(|_| code.record(&payload)).map_err(Error::invalid)?;
            wasm = &wasm[consumed..];
            // One more step would complain of the missing code.
            if wasm.is_empty() {
                break;
            }
        }
        validator.code_section_start(&(0..0)).map_err(Error::invalid)?;
        for _ in 0..functions {
            code.declarations.add_body(&mut validator).map_err(Error::invalid)?;
        }
        Ok(code.declarations)
    }

    fn add_body(&mut self, validator: &mut Validator) -> wasmparser::Result<()> {
        // The validator is shown no bytes: it would refuse a body that only its rewrite makes small enough.
        let function = validator.code_section_entry(&FunctionBody::new(BinaryReader::new(&[], 0)))?;
        self.type_indices.push(function.ty);
        if self.resources.is_none() {
            self.first_index = function.index;
            self.resources = Some(function.resources);
        }
        Ok(())
    }

    /// The position of the body of function `index`.
    pub fn position(&self, index: u32) -> Result<usize, Error> {
        let position = index.checked_sub(self.first_index).map(|position| position as usize);
        position.filter(|&position| position < self.type_indices.len()).ok_or_else(|| {
            Error::new(ErrorKind::NoSuchFunction, format!("no function with a body has the index {index}"))
        })
    }

    pub fn function<'a>(&'a self, position: usize, body: &'a [u8]) -> Function<'a> {
        Function {
            resources: self.resources.as_ref().expect("a module with a body has resources"),
            signatures: &self.signatures,
            imported_globals: self.imported_globals,
            index: self.first_index + position as u32,
            type_index: self.type_indices[position],
            body,
        }
    }
}

impl<'a> Code<'a> {
    /// Validates each core module of a file, and returns their code in file order.
    ///
    /// A component's own sections are not validated. They are copied as they are, and engines differ in
    /// what they accept there.
    pub fn read_all(wasm: &'a [u8], layout: &Layout<'_>) -> Result<Vec<Self>, Error> {
        let (mut next_id, may_test_features) = (0, may_test_features(wasm));
        let read = |(position, module): (usize, &ModuleLayout<'_>)| {
            let label = layout.label(position);
            let code = Self {
                first_id: next_id,
                label,
                may_test_features,
                ..Self::read(wasm, module).map_err(|error| error.in_module(label))?
            };
            next_id += code.bodies.len();
            Ok(code)
        };
        layout.modules.iter().enumerate().map(read).collect()
    }

    fn read(wasm: &'a [u8], layout: &ModuleLayout<'_>) -> Result<Self, Error> {
        let (parser, mut validator) = parser_and_validator(layout.range.start);
        let mut code = Self::default();
        for payload in parser.parse_all(&wasm[layout.range.clone()]) {
            let payload = payload.map_err(Error::invalid)?;
            match &payload {
                Payload::CodeSectionEntry(_) => {
                    code.declarations.add_body(&mut validator).map_err(Error::invalid)?
                }
                Payload::ExportSection(section) => {
                    exports::validate(section, &wasm[layout.code()], &mut validator)?
                }
                _ => _ = validator.payload(&payload).map_err(Error::invalid)?,
            }
            code.record(&payload).map_err(Error::invalid)?;
        }
        Ok(code)
    }

    fn record(&mut self, payload: &Payload<'a>) -> wasmparser::Result<()> {
        match payload {
            Payload::CodeSectionEntry(body) => {
                self.bodies.push(body.range().start as usize..body.range().end as usize)
            }
            Payload::TypeSection(section) => {
                for group in section.clone() {
                    let signatures = group?.into_types().map(|ty| match ty.composite_type.inner {
                        CompositeInnerType::Func(signature) => Some(signature),
                        _ => None,
                    });
                    self.declarations.signatures.extend(signatures);
                }
            }
            Payload::ImportSection(section) => {
                for import in section.clone().into_imports() {
                    self.declarations.imported_globals += u32::from(matches!(import?.ty, TypeRef::Global(_)));
                }
            }
            Payload::ExportSection(section) => {
                for export in section.clone() {
                    let export = export?;
                    if exports::is_function(&export) {
                        self.exports.push((export.index, export.name));
                    }
                }
            }
            _ => {}
        }
        Ok(())
    }

    /// The name of each body: its own in `names`, or else its first export's.
    pub fn names(&self, names: &NameMap<'a>) -> Vec<Option<&'a str>> {
        let mut by_position = vec![None; self.bodies.len()];
        for &(index, name) in names.iter().chain(&self.exports) {
            let position = index.checked_sub(self.declarations.first_index);
            if let Some(slot) = position.and_then(|position| by_position.get_mut(position as usize)) {
                slot.get_or_insert(name);
            }
        }
        by_position
    }

    pub fn body(&'a self, wasm: &'a [u8], position: usize, name: Option<&'a str>) -> Body<'a> {
        let range = self.bodies[position].clone();
        let function = self.declarations.function(position, &wasm[range.clone()]);
        Body {
            id: BodyId::new(self.first_id + position),
            function,
            module: self.label,
            name,
            offset: range.start,
            may_test_features: self.may_test_features,
        }
    }
}

impl<'a> Body<'a> {
    /// What the checker must show for `rewritten` to take this body's place.
    pub fn obligation(&self, rewritten: &'a [u8]) -> Obligation<'a> {
        let Function { resources, imported_globals, index, type_index, body: original, .. } = self.function;
        Obligation { resources, imported_globals, index, type_index, original, rewritten }
    }

    pub fn parameters(&self) -> u32 {
        let signature = &self.function.signatures[self.function.type_index as usize];
        signature.as_ref().map_or(0, |signature| signature.params().len() as u32)
    }

    /// An error at `offset` from the start of this body.
    pub fn error(&self, kind: ErrorKind, offset: u32, message: impl std::fmt::Display) -> Error {
        Error::new(kind, message)
            .in_module(self.module)
            .in_function(self.function.index, self.name)
            .at(self.offset + offset as usize)
    }

    pub fn check_size(&self) -> Result<(), Error> {
        let size = self.function.body.len();
        if size > MAX_BODY_BYTES {
            let message = format!("its body has {size} bytes, and the limit is {MAX_BODY_BYTES}");
            return Err(self.error(ErrorKind::TooLarge, 0, message));
        }
        Ok(())
    }
}

/// `offset` is where the module starts in its file.
fn parser_and_validator(offset: usize) -> (Parser, Validator) {
    let mut parser = Parser::new(offset as u64);
    parser.set_features(WasmFeatures::all());
    (parser, Validator::new_with_features(WasmFeatures::all()))
}
