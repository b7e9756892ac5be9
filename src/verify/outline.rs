//! Reads what a core module declares, and makes a copy whose insides the host can reach.

use std::collections::BTreeSet;
use wasm_encoder::reencode::{self, Reencode, RoundtripReencoder};
use wasm_encoder::{ExportKind, ExportSection, ImportSection, MemorySection, RawSection, SectionId};
use wasmparser::{
    BinaryReaderError, ConstExpr, ElementItems, Export, ExternalKind, FunctionBody, GlobalType, Import,
    KnownCustom, MemoryType, Name, Operator, Parser, Payload, TableInit, TypeRef, WasmFeatures,
};

type Result<T> = std::result::Result<T, BinaryReaderError>;

/// An index space of a module.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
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

    /// Its name among the exports of [`Outline::opened`].
    pub fn handle(self) -> String {
        format!("{} {}", self.kind.noun(), self.index)
    }
}

/// The parts of a valid core module that decide how it is run.
#[derive(Default)]
pub(super) struct Outline<'a> {
    /// The id and contents of each standard section.
    sections: Vec<(u8, &'a [u8])>,
    counts: [u32; 5],
    pub imports: Vec<(Import<'a>, Item)>,
    pub exports: Vec<Export<'a>>,
    defined_memories: Vec<MemoryType>,
    pub globals: Vec<GlobalType>,
    pub start: Option<u32>,
    pub bodies: Vec<FunctionBody<'a>>,
    /// Functions that a reference may point to, besides the exported ones.
    pub referenced: BTreeSet<u32>,
    /// Sorted by function.
    names: Vec<(u32, &'a str)>,
    pub shares_memory: bool,
    pub writes_tables: bool,
    pub has_legacy_exceptions: bool,
}

impl<'a> Outline<'a> {
    /// Outlines a module, or each core module of a component at any depth.
    pub fn all(wasm: &'a [u8]) -> Result<Vec<Self>> {
        let (mut outlines, mut open) = (Vec::new(), None);
        let mut parser = Parser::new(0);
        parser.set_features(WasmFeatures::all());
        for payload in parser.parse_all(wasm) {
            match (payload?, &mut open) {
                (Payload::Version { encoding: wasmparser::Encoding::Module, .. }, _) => {
                    open = Some(Outline::default());
                }
                (Payload::End(_), _) => outlines.extend(open.take()),
                (payload, Some(outline)) => outline.read(payload, wasm)?,
                (_, None) => {}
            }
        }
        Ok(outlines)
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
            Payload::FunctionSection(functions) => self.counts[Kind::Function as usize] += functions.count(),
            Payload::TagSection(tags) => self.counts[Kind::Tag as usize] += tags.count(),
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
                Try { .. } => self.has_legacy_exceptions = true,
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

    /// A copy with the same code that exports `items` by their handles, and leaves its start function
    /// for the host to call. Its memories are unshared, so the host may read them and no wait can block.
    pub fn opened(&self, items: &BTreeSet<Item>) -> std::result::Result<Vec<u8>, reencode::Error> {
        use SectionId::{Code, Data, DataCount, Element, Start};
        let mut exports = ExportSection::new();
        for item in items {
            use ExportKind::{Func, Global, Memory, Table, Tag};
            exports.export(
                &item.handle(),
                [Func, Table, Memory, Global, Tag][item.kind as usize],
                item.index,
            );
        }
        let follows_exports = |id| [Start, Element, DataCount, Code, Data].map(u8::from).contains(&id);
        let (before, after): (Vec<_>, Vec<_>) =
            self.sections.iter().partition(|(id, _)| !follows_exports(*id));
        let mut module = wasm_encoder::Module::new();
        before.into_iter().try_for_each(|&(id, data)| self.copy_section(&mut module, id, data))?;
        module.section(&exports);
        after.into_iter().try_for_each(|&(id, data)| self.copy_section(&mut module, id, data))?;
        Ok(module.finish())
    }

    fn copy_section(
        &self,
        module: &mut wasm_encoder::Module,
        id: u8,
        data: &[u8],
    ) -> std::result::Result<(), reencode::Error> {
        let unshared = |memory| MemoryType { shared: false, ..memory };
        if id == SectionId::Import as u8 {
            let mut imports = ImportSection::new();
            for (import, _) in &self.imports {
                let ty = match import.ty {
                    TypeRef::Memory(memory) => TypeRef::Memory(unshared(memory)),
                    other => other,
                };
                imports.import(import.module, import.name, RoundtripReencoder.entity_type(ty)?);
            }
            module.section(&imports);
        } else if id == SectionId::Memory as u8 {
            let mut memories = MemorySection::new();
            for &memory in &self.defined_memories {
                memories.memory(unshared(memory).into());
            }
            module.section(&memories);
        } else if id != SectionId::Export as u8 && id != SectionId::Start as u8 {
            module.section(&RawSection { id, data });
        }
        Ok(())
    }
}
