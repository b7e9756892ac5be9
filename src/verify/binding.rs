//! The ways in which a host may bind imports: each to an object of its own, or several to one object.
//!
//! Code that is right for two imported globals can be wrong when both are the same global. So modules
//! whose imports are compatible also run with them aliased. The cost is the number of imports times the
//! number of groups that they form.

use super::outline::{Kind, Outline};
use crate::common::printable;
use std::collections::HashMap;
use wasmparser::TypeRef;
use wasmtime::{
    ExternType, FuncType, GlobalType, HeapType, MemoryType, Module, Mutability, RefType, TableType, ValType,
};

/// Each binding repeats every call, so single pairs are tried only if there are at most this many.
const MAX_PAIRS: usize = 6;
/// How many groups, and how many imports of a group, a description names.
const NAMES_SHOWN: usize = 4;

/// Identifies an import in both modules.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct ImportKey {
    module: String,
    name: String,
    kind: Kind,
    /// How many earlier imports of this kind have the same name.
    occurrence: usize,
}

impl ImportKey {
    /// The keys of a module's imports, in order.
    pub fn all(outline: &Outline<'_>) -> Vec<Self> {
        let mut counts = HashMap::new();
        let mut keys = Vec::new();
        for (import, item) in &outline.imports {
            let count = counts.entry((import.module, import.name, item.kind)).or_insert(0);
            let (module, name) = (import.module.into(), import.name.into());
            keys.push(ImportKey { module, name, kind: item.kind, occurrence: *count });
            *count += 1;
        }
        keys
    }

    pub fn label(&self) -> String {
        printable(&format!("{}.{}", self.module, self.name)).into()
    }
}

/// Imports that get one object.
#[derive(Clone)]
pub(super) struct Group {
    /// Never empty.
    pub members: Vec<ImportKey>,
    /// A type that every member accepts.
    pub ty: ExternType,
    /// They are shared memories. `ty` does not say so, as the modules run with their memories unshared.
    shared: bool,
}

impl Group {
    fn type_shared_with(&self, other: &Group) -> Option<ExternType> {
        common_type(&self.ty, &other.ty).filter(|_| self.shared == other.shared)
    }

    fn describe(&self) -> String {
        let names = enumerate(self.members.iter().map(ImportKey::label), " and ");
        format!("{names} are one {}", self.members[0].kind.noun())
    }
}

/// Which imports are aliased. All others get an object each.
#[derive(Default)]
pub(super) struct Binding {
    pub groups: Vec<Group>,
    group_of: HashMap<ImportKey, usize>,
}

impl Binding {
    /// The bindings to run: no aliases, then single pairs, then as many aliases as possible.
    pub fn all(outlines: [&Outline<'_>; 2], modules: &[Module; 2]) -> Vec<Self> {
        let imports = aliasable_imports(outlines, modules);
        let groups = largest_groups(&imports);
        let mut bindings = vec![Binding::default()];
        if !groups.is_empty() {
            // In a larger group, a write through a third import can hide a fault between two.
            let is_new = |pair: &Group| groups.iter().all(|group| group.members != pair.members);
            let pairs: Vec<_> = compatible_pairs(&imports).filter(is_new).take(MAX_PAIRS + 1).collect();
            if pairs.len() <= MAX_PAIRS {
                bindings.extend(pairs.into_iter().map(|pair| Binding::of(vec![pair])));
            }
            bindings.push(Binding::of(groups));
        }
        bindings
    }

    fn of(groups: Vec<Group>) -> Self {
        let mut group_of = HashMap::new();
        for (position, group) in groups.iter().enumerate() {
            group_of.extend(group.members.iter().map(|member| (member.clone(), position)));
        }
        Binding { groups, group_of }
    }

    /// The position in `groups` of the group that an import belongs to.
    pub fn group_of(&self, import: &ImportKey) -> Option<usize> {
        self.group_of.get(import).copied()
    }

    pub fn describe(&self) -> String {
        match self.groups.is_empty() {
            true => "each is an object of its own".into(),
            false => enumerate(self.groups.iter().map(Group::describe), "; "),
        }
    }
}

fn enumerate(items: impl ExactSizeIterator<Item = String>, separator: &str) -> String {
    let rest = items.len().saturating_sub(NAMES_SHOWN);
    let rest = (rest > 0).then(|| format!("{rest} more"));
    items.take(NAMES_SHOWN).chain(rest).collect::<Vec<_>>().join(separator)
}

/// A group of one for each import whose identity can matter, with a type that both modules accept.
fn aliasable_imports(outlines: [&Outline<'_>; 2], modules: &[Module; 2]) -> Vec<Group> {
    let (mut imports, mut positions) = (Vec::<Option<Group>>::new(), HashMap::new());
    for (outline, module) in outlines.into_iter().zip(modules) {
        let typed = ImportKey::all(outline).into_iter().zip(module.imports());
        for ((key, compiled), (declared, _)) in typed.zip(&outline.imports) {
            let shared = matches!(declared.ty, TypeRef::Memory(memory) if memory.shared);
            let import = Group { members: vec![key.clone()], ty: compiled.ty(), shared };
            let position = *positions.entry(key).or_insert_with(|| {
                imports.push(Some(import.clone()));
                imports.len() - 1
            });
            let known = imports[position].take();
            imports[position] =
                known.and_then(|known| Some(Group { ty: known.type_shared_with(&import)?, ..known }));
        }
    }
    imports.into_iter().flatten().collect()
}

/// Puts each import in the first group that it is compatible with.
fn largest_groups(imports: &[Group]) -> Vec<Group> {
    let mut groups = Vec::<Group>::new();
    for import in imports {
        match groups.iter_mut().find_map(|group| Some((group.type_shared_with(import)?, group))) {
            Some((ty, group)) => {
                group.ty = ty;
                group.members.extend_from_slice(&import.members);
            }
            None => groups.push(import.clone()),
        }
    }
    groups.retain(|group| group.members.len() > 1);
    groups
}

fn compatible_pairs(imports: &[Group]) -> impl Iterator<Item = Group> {
    imports.iter().enumerate().flat_map(|(position, first)| {
        imports[position + 1..].iter().filter_map(move |second| {
            let ty = first.type_shared_with(second)?;
            Some(Group { members: [&first.members[..], &second.members].concat(), ty, shared: first.shared })
        })
    })
}

/// The type of an object that satisfies both imports, if there is one and sharing it can be observed.
fn common_type(first: &ExternType, second: &ExternType) -> Option<ExternType> {
    match (first, second) {
        (ExternType::Global(a), ExternType::Global(b)) => match (a.mutability(), b.mutability()) {
            (Mutability::Var, Mutability::Var) => {
                ValType::eq(a.content(), b.content()).then(|| first.clone())
            }
            (Mutability::Const, Mutability::Const) => {
                let object = common_object_type(a.content().as_ref()?, b.content().as_ref()?)?;
                Some(GlobalType::new(object.into(), Mutability::Const).into())
            }
            _ => None,
        },
        (ExternType::Memory(a), ExternType::Memory(b))
            if a.is_64() == b.is_64() && a.page_size() == b.page_size() =>
        {
            let (minimum, maximum) = common_limits([a.minimum(), b.minimum()], [a.maximum(), b.maximum()])?;
            let mut builder = MemoryType::builder();
            builder.min(minimum).max(maximum).memory64(a.is_64()).page_size_log2(a.page_size_log2());
            Some(builder.build().ok()?.into())
        }
        (ExternType::Table(a), ExternType::Table(b))
            if a.is_64() == b.is_64() && RefType::eq(a.element(), b.element()) =>
        {
            let (minimum, maximum) = common_limits([a.minimum(), b.minimum()], [a.maximum(), b.maximum()])?;
            let element = a.element().clone();
            // The limits of a 32-bit table fit in 32 bits.
            Some(ExternType::Table(match a.is_64() {
                true => TableType::new64(element, minimum, maximum),
                false => TableType::new(element, minimum as u32, maximum.map(|maximum| maximum as u32)),
            }))
        }
        (ExternType::Tag(a), ExternType::Tag(b)) => FuncType::eq(a.ty(), b.ty()).then(|| first.clone()),
        _ => None,
    }
}

fn common_limits(minimums: [u64; 2], maximums: [Option<u64>; 2]) -> Option<(u64, Option<u64>)> {
    let (minimum, maximum) = (minimums[0].max(minimums[1]), maximums.into_iter().flatten().min());
    maximum.is_none_or(|maximum| minimum <= maximum).then_some((minimum, maximum))
}

/// The narrower of two reference types, if code can reach fields or elements through it.
fn common_object_type(a: &RefType, b: &RefType) -> Option<RefType> {
    let (a, b) = (a.heap_type(), b.heap_type());
    let narrower = if a.matches(b) { a } else { Some(b).filter(|b| b.matches(a))? };
    let has_fields = narrower.matches(&HeapType::Any) && !matches!(narrower, HeapType::I31 | HeapType::None);
    has_fields.then(|| RefType::new(false, narrower.clone()))
}
