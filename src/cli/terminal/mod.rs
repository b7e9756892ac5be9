//! Everything that is printed goes through here: colour only where it is wanted, no control
//! characters from a file, and no panic on a closed pipe.

pub mod passes;
pub mod progress;
pub mod stats;
pub mod summary;
pub mod text;

use crate::failure::{Failure, Status};
use crate::terminal::text::printable;
use anstream::AutoStream;
use anstyle::{AnsiColor, Style};
use anyhow::{Context, Result};
use std::fmt::Display;
use std::io::{self, Write};

pub const HEADING: Style = Style::new().bold();
pub const FAINT: Style = Style::new().dimmed();
pub const GOOD: Style = AnsiColor::Green.on_default();
pub const BAD: Style = AnsiColor::Red.on_default();
pub const CHANGED: Style = AnsiColor::Yellow.on_default();

pub fn set_colour(choice: clap::ColorChoice) {
    match choice {
        clap::ColorChoice::Auto => {}
        clap::ColorChoice::Always => anstream::ColorChoice::Always.write_global(),
        clap::ColorChoice::Never => anstream::ColorChoice::Never.write_global(),
    }
}

/// Prints a line on standard output.
pub fn print_line(message: impl Display) -> Result<()> {
    print_stdout(&format!("{}\n", printable(&message.to_string())))
}

/// Prints a line on standard error.
pub fn note(message: impl Display) {
    print_stderr(&format!("{}\n", printable(&message.to_string())));
}

pub fn warn(message: impl Display) {
    print_labelled("warning", CHANGED, &message.to_string());
}

/// Prints an error, and returns the exit code that it calls for.
pub fn fail(error: &anyhow::Error) -> Status {
    print_labelled("error", BAD, &format!("{error:#}"));
    let Some(failure) = error.downcast_ref::<Failure>() else { return Status::Failed };
    for line in &failure.details {
        note(format_args!("  {line}"));
    }
    failure.status
}

fn print_labelled(label: &str, colour: Style, message: &str) {
    let style = colour.bold();
    print_stderr(&format!("{style}{label}:{style:#} {}\n", printable(message)));
}

/// Prints styled text on standard error. Text from a file must have been made [`printable`].
pub fn print_stderr(styled: &str) {
    // There is nowhere left to report a failure.
    let _ = anstream::stderr().write_all(styled.as_bytes());
}

/// Prints styled text on standard output. Text from a file must have been made [`printable`].
pub fn print_stdout(styled: &str) -> Result<()> {
    write_and_flush(AutoStream::auto(io::stdout().lock()), styled.as_bytes())
}

/// Writes bytes to standard output as they are.
pub fn write_stdout(bytes: &[u8]) -> Result<()> {
    write_and_flush(io::stdout().lock(), bytes)
}

fn write_and_flush(mut stdout: impl Write, bytes: &[u8]) -> Result<()> {
    ignore_closed_pipe(stdout.write_all(bytes).and_then(|()| stdout.flush()))
        .context("cannot write to standard output")
}

/// A reader that leaves early, as `head` does, has had all that it wanted.
pub fn ignore_closed_pipe(written: io::Result<()>) -> io::Result<()> {
    written.or_else(|error| if error.kind() == io::ErrorKind::BrokenPipe { Ok(()) } else { Err(error) })
}
