//! Turns values into text that is equal exactly when they are, so that two stores can be compared.
//!
//! Floats are told apart by their bits. Objects are numbered in the order in which they are met, which
//! shows sharing and cycles: `#0 where #0 = struct(7, #0)`.

use super::host::Context;
use super::outline::Kind;
use std::collections::HashMap;
use wasmtime::{AnyRef, AsContextMut, ExternRef, Func, Result, Rooted, Tag, Val};

/// One description stops after this many fields and elements.
const MAX_FIELDS: usize = 4096;

/// Describes values, and the objects that they reach.
pub(super) fn describe(store: &mut Context<'_>, values: &[Val]) -> String {
    let mut walk = Walk { store, numbers: HashMap::new(), objects: Vec::new(), fields_left: MAX_FIELDS };
    walk.all(values).unwrap_or_else(|_| "a value that cannot be read".into())
}

struct Walk<'a, 'store> {
    store: &'a mut Context<'store>,
    /// The position in `objects` of each object met, by its address.
    numbers: HashMap<u32, usize>,
    objects: Vec<Val>,
    fields_left: usize,
}

impl Walk<'_, '_> {
    fn all(&mut self, values: &[Val]) -> Result<String> {
        let mut text = self.list(values)?;
        let mut next = 0;
        while let Some(&object) = self.objects.get(next) {
            let joint = if next == 0 { " where" } else { "," };
            text += &format!("{joint} #{next} = {}", self.contents(object)?);
            next += 1;
        }
        Ok(text)
    }

    fn list(&mut self, values: &[Val]) -> Result<String> {
        Ok(values.iter().map(|&value| self.value(value)).collect::<Result<Vec<_>>>()?.join(", "))
    }

    fn value(&mut self, value: Val) -> Result<String> {
        Ok(match value {
            Val::I32(number) => number.to_string(),
            Val::I64(number) => number.to_string(),
            Val::F32(bits) if f32::from_bits(bits).is_nan() => nan(bits.into(), f32::NAN.to_bits().into()),
            Val::F64(bits) if f64::from_bits(bits).is_nan() => nan(bits, f64::NAN.to_bits()),
            Val::F32(bits) => format!("{:?}", f32::from_bits(bits)),
            Val::F64(bits) => format!("{:?}", f64::from_bits(bits)),
            Val::V128(vector) => format!("{:#034x}", vector.as_u128()),
            Val::FuncRef(Some(function)) => self.function(function),
            Val::ExternRef(Some(external)) => {
                let internal = AnyRef::convert_extern(self.store.as_context_mut(), external)?;
                self.internal(internal)?
            }
            Val::AnyRef(Some(internal)) => self.internal(internal)?,
            Val::ExnRef(Some(exception)) => {
                let address = exception.to_raw(self.store.as_context_mut())?;
                self.number(address, value)
            }
            _ => "null".into(),
        })
    }

    fn internal(&mut self, reference: Rooted<AnyRef>) -> Result<String> {
        if let Some(number) = reference.as_i31(&self.store)? {
            return Ok(format!("i31 {}", number.get_i32()));
        }
        let address = reference.to_raw(self.store.as_context_mut())?;
        Ok(self.number(address, reference.into()))
    }

    fn number(&mut self, address: u32, object: Val) -> String {
        let number = self.numbers.entry(address).or_insert_with(|| {
            self.objects.push(object);
            self.objects.len() - 1
        });
        format!("#{number}")
    }

    fn contents(&mut self, object: Val) -> Result<String> {
        let (store, limit) = (&mut *self.store, self.fields_left);
        let (kind, fields): (String, Vec<_>) = match object {
            Val::ExnRef(Some(exception)) => {
                let fields = exception.fields(store.as_context_mut())?.take(limit).collect();
                let tag = exception.tag(store)?;
                (self.tag(tag), fields)
            }
            Val::AnyRef(Some(object)) => match (object.as_struct(&store)?, object.as_array(&store)?) {
                (Some(fields), _) => {
                    ("struct".into(), fields.fields(store.as_context_mut())?.take(limit).collect())
                }
                (_, Some(array)) => {
                    let kind = format!("array of {}", array.len(&store)?);
                    (kind, array.elems(store.as_context_mut())?.take(limit).collect())
                }
                _ => {
                    let external = ExternRef::convert_any(store.as_context_mut(), object)?;
                    let number = external.data(&*store)?.and_then(|data| data.downcast_ref::<u32>());
                    (
                        "host object".into(),
                        number.map(|&number| Val::I32(number as i32)).into_iter().collect(),
                    )
                }
            },
            _ => unreachable!("only objects are numbered"),
        };
        self.fields_left = limit.saturating_sub(fields.len());
        Ok(format!("{kind}({})", self.list(&fields)?))
    }

    fn function(&mut self, function: Func) -> String {
        if !std::mem::replace(&mut self.store.data_mut().functions_named, true) {
            for (label, item) in super::host::referents(self.store, Kind::Function) {
                let address =
                    item.into_func().map(|function| function.to_raw(self.store.as_context_mut()).addr());
                self.store.data_mut().function_names.extend(address.map(|address| (address, label)));
            }
        }
        let address = function.to_raw(self.store.as_context_mut()).addr();
        self.store.data().function_names.get(&address).map_or("a function", String::as_str).into()
    }

    fn tag(&mut self, tag: Tag) -> String {
        let mut known = super::host::referents(self.store, Kind::Tag).into_iter();
        let found =
            known.find(|(_, item)| item.clone().into_tag().is_some_and(|it| Tag::eq(&it, &tag, &self.store)));
        found.map_or_else(|| "a tag".into(), |(label, _)| label)
    }
}

fn nan(bits: u64, canonical: u64) -> String {
    if bits == canonical { "nan".into() } else { format!("nan with bits {bits:#x}") }
}
