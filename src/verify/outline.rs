//! Reads what a core module declares.

use std::collections::BTreeSet;
use wasm_encoder::SectionId;
use wasmparser::{
    BinaryReaderError, CompositeInnerType, ConstExpr, ElementItems, Export, ExternalKind, FuncType,
    FunctionBody, GlobalType, Import, KnownCustom, MemoryType, Name, Operator, Parser, Payload, TableInit,
    TypeRef, WasmFeatures,
};

type Result<T> = std::result::Result<T, BinaryReaderError>;

/// An index space of a module.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Kind {
    Function,
    Table,
    Memory,
    Global,
    Tag,
}

impl Kind {
    pub fn noun(self) -> &'static str {
        ["function", "table", "memory", "global", "tag"][self as usize]
    }
}

impl From<ExternalKind> for Kind {
    fn from(kind: ExternalKind) -> Self {
        match kind {
            ExternalKind::Func | ExternalKind::FuncExact => Kind::Function,
            ExternalKind::Table => Kind::Table,
            ExternalKind::Memory => Kind::Memory,
            ExternalKind::Global => Kind::Global,
            ExternalKind::Tag => Kind::Tag,
        }
    }
}

/// A function, table, memory, global or tag of one module.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Item {
    pub kind: Kind,
    pub index: u32,
}

impl Item {
    pub fn function(index: u32) -> Self {
        Item { kind: Kind::Function, index }
    }

    /// Its name among the exports of the instrumented module.
    pub fn handle(self) -> String {
        format!("{} {}", self.kind.noun(), self.index)
    }
}

/// The parts of a valid core module that decide how it is run.
#[derive(Default)]
pub(super) struct Outline<'a> {
    /// The id and contents of each standard section.
    pub sections: Vec<(u8, &'a [u8])>,
    counts: [u32; 5],
    pub imports: Vec<(Import<'a>, Item)>,
    pub exports: Vec<Export<'a>>,
    /// By type index. `None` for a type that is no function type.
    pub types: Vec<Option<FuncType>>,
    /// The type index of each tag.
    pub tag_types: Vec<u32>,
    /// The type index of each of `bodies`.
    pub body_types: Vec<u32>,
    pub defined_memories: Vec<MemoryType>,
    pub globals: Vec<GlobalType>,
    pub start: Option<u32>,
    pub bodies: Vec<FunctionBody<'a>>,
    /// Functions that a reference may point to, besides the exported ones.
    pub referenced: BTreeSet<u32>,
    /// Sorted by function.
    names: Vec<(u32, &'a str)>,
    pub shares_memory: bool,
    pub writes_tables: bool,
    /// The positions in `bodies` of those with a legacy `try`.
    pub legacy_bodies: BTreeSet<usize>,
}

impl<'a> Outline<'a> {
    pub fn new(wasm: &'a [u8]) -> Result<Self> {
        let (mut outline, mut parser) = (Outline::default(), Parser::new(0));
        parser.set_features(WasmFeatures::all());
        parser.parse_all(wasm).try_for_each(|payload| outline.read(payload?, wasm))?;
        Ok(outline)
    }

    fn read(&mut self, payload: Payload<'a>, wasm: &'a [u8]) -> Result<()> {
        if let Some((id @ 1.., range)) = payload.as_section() {
            self.sections.push((id, &wasm[range.start as usize..range.end as usize]));
        }
        match payload {
            Payload::ImportSection(imports) => {
                for import in imports.into_imports() {
                    self.read_import(import?);
                }
            }
            Payload::TypeSection(groups) => {
                for group in groups {
                    self.types.extend(group?.into_types().map(|ty| match ty.composite_type.inner {
                        CompositeInnerType::Func(function) => Some(function),
                        _ => None,
                    }));
                }
            }
            Payload::FunctionSection(functions) => {
                self.counts[Kind::Function as usize] += functions.count();
                self.body_types = functions.into_iter().collect::<Result<_>>()?;
            }
            Payload::TagSection(tags) => {
                for tag in tags {
                    self.declare(Kind::Tag);
                    self.tag_types.push(tag?.func_type_idx);
                }
            }
            Payload::TableSection(tables) => {
                for table in tables {
                    self.declare(Kind::Table);
                    if let TableInit::Expr(init) = table?.init {
                        self.read_references(&init)?;
                    }
                }
            }
            Payload::MemorySection(memories) => {
                for memory in memories {
                    let memory = memory?;
                    self.declare(Kind::Memory);
                    self.shares_memory |= memory.shared;
                    self.defined_memories.push(memory);
                }
            }
            Payload::GlobalSection(globals) => {
                for global in globals {
                    let global = global?;
                    self.declare(Kind::Global);
                    self.globals.push(global.ty);
                    self.read_references(&global.init_expr)?;
                }
            }
            Payload::ElementSection(elements) => {
                for element in elements {
                    self.read_elements(element?.items)?;
                }
            }
            Payload::ExportSection(exports) => self.exports = exports.into_iter().collect::<Result<_>>()?,
            Payload::StartSection { func, .. } => self.start = Some(func),
            Payload::CodeSectionEntry(body) => self.read_body(body)?,
            Payload::CustomSection(section) => self.read_names(section.as_known()),
            _ => {}
        }
        Ok(())
    }

    fn declare(&mut self, kind: Kind) -> Item {
        let index = self.counts[kind as usize];
        self.counts[kind as usize] += 1;
        Item { kind, index }
    }

    fn read_import(&mut self, import: Import<'a>) {
        let item = self.declare(match import.ty {
            TypeRef::Func(_) | TypeRef::FuncExact(_) => Kind::Function,
            TypeRef::Table(_) => Kind::Table,
            TypeRef::Memory(_) => Kind::Memory,
            TypeRef::Global(_) => Kind::Global,
            TypeRef::Tag(_) => Kind::Tag,
        });
        match import.ty {
            TypeRef::Memory(memory) => self.shares_memory |= memory.shared,
            TypeRef::Global(global) => self.globals.push(global),
            TypeRef::Tag(tag) => self.tag_types.push(tag.func_type_idx),
            _ => {}
        }
        self.imports.push((import, item));
    }

    fn read_elements(&mut self, items: ElementItems<'a>) -> Result<()> {
        match items {
            ElementItems::Functions(functions) => {
                self.referenced.extend(functions.into_iter().collect::<Result<Vec<_>>>()?);
                Ok(())
            }
            ElementItems::Expressions(_, items) => {
                items.into_iter().try_for_each(|item| self.read_references(&item?))
            }
        }
    }

    fn read_references(&mut self, expression: &ConstExpr<'a>) -> Result<()> {
        for operator in expression.get_operators_reader() {
            if let Operator::RefFunc { function_index } = operator? {
                self.referenced.insert(function_index);
            }
        }
        Ok(())
    }

    fn read_body(&mut self, body: FunctionBody<'a>) -> Result<()> {
        use Operator::{TableCopy, TableFill, TableGrow, TableInit, TableSet, Try};
        for operator in body.get_operators_reader()? {
            match operator? {
                Try { .. } => _ = self.legacy_bodies.insert(self.bodies.len()),
                TableSet { .. }
                | TableGrow { .. }
                | TableFill { .. }
                | TableCopy { .. }
                | TableInit { .. } => {
                    self.writes_tables = true;
                }
                _ => {}
            }
        }
        self.bodies.push(body);
        Ok(())
    }

    /// Names only label the report, so malformed ones are passed over.
    fn read_names(&mut self, section: KnownCustom<'a>) {
        let KnownCustom::Name(subsections) = section else { return };
        for subsection in subsections.map_while(Result::ok) {
            if let Name::Function(names) = subsection {
                self.names
                    .extend(names.into_iter().map_while(Result::ok).map(|name| (name.index, name.name)));
            }
        }
        self.names.sort_unstable();
    }

    /// Every item of one kind, imported or not.
    pub fn items(&self, kind: Kind) -> impl Iterator<Item = Item> + use<> {
        (0..self.counts[kind as usize]).map(move |index| Item { kind, index })
    }

    pub fn body(&self, function: u32) -> Option<&FunctionBody<'a>> {
        let imported = self.counts[Kind::Function as usize] as usize - self.bodies.len();
        self.bodies.get((function as usize).checked_sub(imported)?)
    }

    pub fn function_name(&self, function: u32) -> Option<&'a str> {
        let position = self.names.binary_search_by_key(&function, |&(index, _)| index).ok()?;
        Some(self.names[position].1)
    }

    pub fn exported_function(&self, name: &str) -> Option<u32> {
        let wanted = |export: &&Export<'_>| export.name == name && Kind::from(export.kind) == Kind::Function;
        Some(self.exports.iter().find(wanted)?.index)
    }

    /// Whether only function bodies and custom sections differ, so that an index means the same in both.
    pub fn declares_the_same_as(&self, other: &Self) -> bool {
        let declares = |section: &&(u8, &[u8])| section.0 != SectionId::Code as u8;
        self.sections.iter().filter(declares).eq(other.sections.iter().filter(declares))
    }
}
