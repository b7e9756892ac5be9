//! Answers one request of the npm package, which is faster this way than with its own engine.
//! `npm/src/api/native.ts` is the other side.
//!
//! Each stream is a series of names and contents. Each has its length before it, as four bytes, lowest first.

use crate::failure::Status;
use anyhow::{Context, Result};
use std::collections::HashMap;
use std::io::{self, Read, Write};
use wasm_regcompact::requests::{Host, answer};

/// It is not for people, so clap, the help and the completions do not know it.
pub const FLAG: &str = "--npm-request";

pub fn run() -> Result<Status> {
    serve().context("cannot read the request")?;
    Ok(Status::Success)
}

fn serve() -> io::Result<()> {
    let mut request = Vec::new();
    io::stdin().read_to_end(&mut request)?;
    let (mut stream, mut inputs) = (&request[..], HashMap::new());
    while !stream.is_empty() {
        let entry = next_part(&mut stream).zip(next_part(&mut stream));
        let (name, contents) = entry.ok_or(io::ErrorKind::UnexpectedEof)?;
        inputs.insert(name, contents);
    }
    let take_input = &mut |name: &str| inputs.remove(name.as_bytes()).map(<[u8]>::to_vec);
    Ok(answer(&mut Host { take_input, send_output })?)
}

fn next_part<'a>(stream: &mut &'a [u8]) -> Option<&'a [u8]> {
    let length = u32::from_le_bytes(stream.split_off(..4)?.try_into().ok()?);
    stream.split_off(..length as usize)
}

fn send_output(name: &str, bytes: &[u8]) {
    let mut stdout = io::stdout().lock();
    let sent = [name.as_bytes(), bytes].into_iter().try_for_each(|part| {
        let length = u32::try_from(part.len()).map_err(io::Error::other)?;
        stdout.write_all(&length.to_le_bytes()).and_then(|()| stdout.write_all(part))
    });
    // The caller has gone, and the rest of the work is for nobody.
    if sent.and_then(|()| stdout.flush()).is_err() {
        std::process::exit(1);
    }
}
