//! The input document as serde reads it. `schema/input.json` describes the same shape.

use serde::Deserialize;
use serde_json::value::RawValue;

use super::shapes::{Object, Text, Whole, or_default};

#[derive(Deserialize)]
pub(super) struct Versioned {
    pub version: Whole,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Document<'a> {
    #[serde(rename = "$schema", default)]
    _schema: Option<String>,
    pub version: Whole,
    pub machine: Object<Machine>,
    /// Each is parsed alone, so that a malformed one does not stop the others.
    #[serde(borrow)]
    pub functions: Vec<&'a RawValue>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Machine {
    pub classes: Vec<Object<Class>>,
    #[serde(default, deserialize_with = "or_default")]
    pub types: Vec<Object<Type>>,
    #[serde(default, deserialize_with = "or_default")]
    pub reserved: Vec<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Class {
    pub name: String,
    pub size: Option<Whole>,
    #[serde(default, deserialize_with = "or_default")]
    pub registers: Vec<String>,
    #[serde(default, deserialize_with = "or_default")]
    pub order: Vec<String>,
    #[serde(default, deserialize_with = "or_default")]
    pub costs: Vec<Object<Cost>>,
    #[serde(default, deserialize_with = "or_default")]
    pub swaps: bool,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Cost {
    pub from: String,
    pub cost: Whole,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Type {
    pub name: String,
    pub classes: Vec<String>,
}

/// The part of a malformed function that may still be readable.
#[derive(Deserialize)]
pub(super) struct Named {
    pub name: String,
}

// A function has many short lists and names. Boxed slices have no spare room, and a `Text` is seldom a copy.

#[derive(Deserialize)]
#[serde(deny_unknown_fields, bound = "'de: 'a")]
pub(super) struct Function<'a> {
    pub name: Option<Text<'a>>,
    #[serde(default, deserialize_with = "or_default")]
    pub exclude: Box<[Text<'a>]>,
    #[serde(default, deserialize_with = "or_default")]
    pub values: Box<[Object<Value<'a>>]>,
    pub blocks: Box<[Object<Block<'a>>]>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, bound = "'de: 'a")]
pub(super) struct Value<'a> {
    pub name: Text<'a>,
    #[serde(rename = "type")]
    pub ty: Text<'a>,
    pub hint: Option<Text<'a>>,
    #[serde(default, deserialize_with = "or_default")]
    pub unset: bool,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, bound = "'de: 'a")]
pub(super) struct Block<'a> {
    pub name: Text<'a>,
    pub weight: Option<Whole>,
    #[serde(default, deserialize_with = "or_default")]
    pub parameters: Box<[Text<'a>]>,
    #[serde(default, deserialize_with = "or_default")]
    pub phis: Box<[Object<Phi<'a>>]>,
    #[serde(default, deserialize_with = "or_default")]
    pub instructions: Box<[Object<Instruction<'a>>]>,
    #[serde(default, deserialize_with = "or_default")]
    pub successors: Box<[Object<Successor<'a>>]>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, bound = "'de: 'a")]
pub(super) struct Phi<'a> {
    pub value: Text<'a>,
    pub incoming: Box<[Object<Incoming<'a>>]>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, bound = "'de: 'a")]
pub(super) struct Incoming<'a> {
    pub block: Text<'a>,
    pub value: Text<'a>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, bound = "'de: 'a")]
pub(super) struct Successor<'a> {
    pub block: Text<'a>,
    #[serde(default, deserialize_with = "or_default")]
    pub arguments: Box<[Text<'a>]>,
}

/// Either `op` with its operands and clobbers, or `copy`.
#[derive(Deserialize)]
#[serde(deny_unknown_fields, bound = "'de: 'a")]
pub(super) struct Instruction<'a> {
    pub op: Option<Text<'a>>,
    #[serde(default, deserialize_with = "or_default")]
    pub operands: Box<[Object<Operand<'a>>]>,
    #[serde(default, deserialize_with = "or_default")]
    pub clobbers: Box<[Text<'a>]>,
    pub copy: Option<Box<[Object<Pair<'a>>]>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, bound = "'de: 'a")]
pub(super) struct Pair<'a> {
    pub to: Text<'a>,
    pub from: Text<'a>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, bound = "'de: 'a")]
pub(super) struct Operand<'a> {
    #[serde(rename = "in")]
    pub read: Option<Text<'a>>,
    pub out: Option<Text<'a>>,
    pub early: Option<Text<'a>>,
    pub at: Option<Text<'a>>,
    pub reserved: Option<Text<'a>>,
    pub text: Option<Text<'a>>,
}
