//! Answers one request of the bundler plugins, which are faster this way than with their own engine.

use crate::failure::Status;
use crate::terminal;
use anyhow::{Context, Result};
use std::io::Read;

/// It is not for people, so clap, the help and the completions do not know it.
pub const FLAG: &str = "--npm-request";

pub fn run() -> Result<Status> {
    let mut request = Vec::new();
    std::io::stdin().read_to_end(&mut request).context("cannot read the request")?;
    terminal::write_stdout(&wasm_regcompact::requests::serve(&request).context("cannot read the request")?)?;
    Ok(Status::Success)
}
