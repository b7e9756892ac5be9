//! How a run ends: exit codes, and errors that carry more than one line.

use std::process::ExitCode;

/// The exit codes, from the least grave to the most: with several inputs the gravest wins.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Status {
    Success,
    /// Execution was asked for, and nothing could be run.
    #[cfg(feature = "verify")]
    NoVerdict,
    Failed,
    BadUsage,
}

impl From<Status> for ExitCode {
    fn from(status: Status) -> Self {
        Self::from(match status {
            Status::Success => 0,
            Status::Failed => 1,
            Status::BadUsage => 2,
            #[cfg(feature = "verify")]
            Status::NoVerdict => 3,
        })
    }
}

/// An error with lines to print below it, or an exit code other than 1.
#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct Failure {
    message: String,
    pub details: Vec<String>,
    pub status: Status,
}

impl Failure {
    pub fn new(message: impl ToString) -> Self {
        Self { message: message.to_string(), details: Vec::new(), status: Status::Failed }
    }

    /// Flags that cannot go together, in a way that the argument parser cannot see.
    pub fn usage(message: impl ToString) -> Self {
        Self { status: Status::BadUsage, ..Self::new(message) }
    }

    pub fn with_details(mut self, details: impl IntoIterator<Item = impl ToString>) -> Self {
        self.details.extend(details.into_iter().map(|line| line.to_string()));
        self
    }

    pub fn with_help(self, help: &str) -> Self {
        self.with_details([format!("help: {help}")])
    }
}
