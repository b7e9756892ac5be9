//! Replaces `compare` and `--verify` in a build without wasmtime, and says how to get them.

use super::{CallArgs, CompareArgs};
use crate::args::GlobalArgs;
use crate::failure::Failure;
use anyhow::Result;

pub fn check_available() -> Result<()> {
    let failure = Failure::usage("this build has no wasmtime, so it cannot run modules");
    Err(failure.with_help("install it again with the cargo feature `verify`, which is on by default").into())
}

pub fn run(_: &CompareArgs, _: &GlobalArgs) -> Result<()> {
    check_available()
}

pub fn verify(_: &str, _: &[u8], _: &[u8], _: &CallArgs, _: &GlobalArgs) -> Result<()> {
    check_available()
}
