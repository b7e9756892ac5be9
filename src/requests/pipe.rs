//! Carries one request through a pair of streams. `npm/src/plugins/core/native.ts` is the other side.
//!
//! A stream is a series of names and contents. Each has its length before it, as four bytes, lowest first.

use super::{Host, answer};
use crate::ProgressCallback;
use std::collections::HashMap;
use std::io;

#[derive(Default)]
struct Pipe<'a> {
    inputs: HashMap<&'a [u8], &'a [u8]>,
    outputs: Vec<u8>,
}

impl Host for Pipe<'_> {
    fn input(&mut self, name: &str) -> Option<Vec<u8>> {
        self.inputs.remove(name.as_bytes()).map(<[u8]>::to_vec)
    }

    fn output(&mut self, name: &str, bytes: &[u8]) {
        for part in [name.as_bytes(), bytes] {
            let length = u32::try_from(part.len()).expect("the package sends no file near 4 GiB");
            self.outputs.extend_from_slice(&length.to_le_bytes());
            self.outputs.extend_from_slice(part);
        }
    }

    fn progress(&self, _: &'static str) -> Option<ProgressCallback> {
        None
    }
}

/// Answers the request in `stream`, and returns the stream of outputs.
///
/// # Errors
///
/// If the stream is cut short, or has no request.
pub fn serve(mut stream: &[u8]) -> io::Result<Vec<u8>> {
    let mut pipe = Pipe::default();
    while !stream.is_empty() {
        let entry = next_part(&mut stream).zip(next_part(&mut stream));
        let (name, contents) = entry.ok_or(io::ErrorKind::UnexpectedEof)?;
        pipe.inputs.insert(name, contents);
    }
    answer(&mut pipe)?;
    Ok(pipe.outputs)
}

fn next_part<'a>(stream: &mut &'a [u8]) -> Option<&'a [u8]> {
    let length = u32::from_le_bytes(stream.split_off(..4)?.try_into().ok()?);
    stream.split_off(..length as usize)
}
