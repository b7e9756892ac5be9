//! The input document as serde reads it. `schema/input.json` describes the same shape.

use serde::Deserialize;
use serde_json::value::RawValue;

#[derive(Deserialize)]
pub(super) struct Versioned {
    pub version: u64,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "an object with `version`, `machine` and `functions`")]
pub(super) struct Document<'a> {
    #[serde(rename = "$schema", default)]
    _schema: Option<String>,
    #[serde(rename = "version")]
    _version: u64,
    pub machine: Machine,
    /// Each is parsed alone, so that a malformed one does not stop the others.
    #[serde(borrow)]
    pub functions: Vec<&'a RawValue>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a machine object")]
pub(super) struct Machine {
    pub classes: Vec<Class>,
    #[serde(default)]
    pub types: Vec<Type>,
    #[serde(default)]
    pub reserved: Vec<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a class object")]
pub(super) struct Class {
    pub name: String,
    pub size: Option<u32>,
    #[serde(default)]
    pub registers: Vec<String>,
    #[serde(default)]
    pub order: Vec<String>,
    #[serde(default)]
    pub costs: Vec<Cost>,
    #[serde(default)]
    pub swaps: bool,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a cost object")]
pub(super) struct Cost {
    pub from: String,
    pub cost: u32,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a type object")]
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
#[serde(deny_unknown_fields, expecting = "a function object")]
pub(super) struct Function {
    pub name: Option<String>,
    #[serde(default)]
    pub exclude: Vec<String>,
    #[serde(default)]
    pub values: Vec<Value>,
    pub blocks: Vec<Block>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a value object")]
pub(super) struct Value {
    pub name: String,
    #[serde(rename = "type")]
    pub ty: String,
    pub hint: Option<String>,
    #[serde(default)]
    pub unset: bool,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a block object")]
pub(super) struct Block {
    pub name: String,
    pub weight: Option<u32>,
    #[serde(default)]
    pub parameters: Vec<String>,
    #[serde(default)]
    pub phis: Vec<Phi>,
    #[serde(default)]
    pub instructions: Vec<Instruction>,
    #[serde(default)]
    pub successors: Vec<Successor>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a phi object")]
pub(super) struct Phi {
    pub value: String,
    pub incoming: Vec<Incoming>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "an object with `block` and `value`")]
pub(super) struct Incoming {
    pub block: String,
    pub value: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "an object with `block` and perhaps `arguments`")]
pub(super) struct Successor {
    pub block: String,
    #[serde(default)]
    pub arguments: Vec<String>,
}

/// Either `op` with its operands and clobbers, or `copy`.
#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "an instruction object")]
pub(super) struct Instruction {
    pub op: Option<String>,
    #[serde(default)]
    pub operands: Vec<Operand>,
    #[serde(default)]
    pub clobbers: Vec<String>,
    pub copy: Option<Vec<Pair>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "an object with `to` and `from`")]
pub(super) struct Pair {
    pub to: String,
    pub from: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "an operand object")]
pub(super) struct Operand {
    #[serde(rename = "in")]
    pub read: Option<String>,
    pub out: Option<String>,
    pub early: Option<String>,
    pub at: Option<String>,
    pub reserved: Option<String>,
    pub text: Option<String>,
}
