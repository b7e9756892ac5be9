//! The input document as serde reads it. `schema/input.json` describes the same shape.

use serde::Deserialize;
use serde_json::value::RawValue;

use super::shapes::{Object, Whole, or_default};

#[derive(Deserialize)]
pub(super) struct Versioned {
    pub version: Whole,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Document<'a> {
    #[serde(rename = "$schema", default)]
    _schema: Option<String>,
    #[serde(rename = "version")]
    _version: Whole,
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

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Function {
    pub name: Option<String>,
    #[serde(default, deserialize_with = "or_default")]
    pub exclude: Vec<String>,
    #[serde(default, deserialize_with = "or_default")]
    pub values: Vec<Object<Value>>,
    pub blocks: Vec<Object<Block>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Value {
    pub name: String,
    #[serde(rename = "type")]
    pub ty: String,
    pub hint: Option<String>,
    #[serde(default, deserialize_with = "or_default")]
    pub unset: bool,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Block {
    pub name: String,
    pub weight: Option<Whole>,
    #[serde(default, deserialize_with = "or_default")]
    pub parameters: Vec<String>,
    #[serde(default, deserialize_with = "or_default")]
    pub phis: Vec<Object<Phi>>,
    #[serde(default, deserialize_with = "or_default")]
    pub instructions: Vec<Object<Instruction>>,
    #[serde(default, deserialize_with = "or_default")]
    pub successors: Vec<Object<Successor>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Phi {
    pub value: String,
    pub incoming: Vec<Object<Incoming>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Incoming {
    pub block: String,
    pub value: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Successor {
    pub block: String,
    #[serde(default, deserialize_with = "or_default")]
    pub arguments: Vec<String>,
}

/// Either `op` with its operands and clobbers, or `copy`.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Instruction {
    pub op: Option<String>,
    #[serde(default, deserialize_with = "or_default")]
    pub operands: Vec<Object<Operand>>,
    #[serde(default, deserialize_with = "or_default")]
    pub clobbers: Vec<String>,
    pub copy: Option<Vec<Object<Pair>>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Pair {
    pub to: String,
    pub from: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Operand {
    #[serde(rename = "in")]
    pub read: Option<String>,
    pub out: Option<String>,
    pub early: Option<String>,
    pub at: Option<String>,
    pub reserved: Option<String>,
    pub text: Option<String>,
}
