//! `compare` and `--verify`: their arguments, and the choice between a build with wasmtime and one without.

#[cfg_attr(feature = "verify", path = "compare/execute.rs")]
#[cfg_attr(not(feature = "verify"), path = "compare/absent.rs")]
mod engine;

pub use engine::{check_available, run, verify};

use crate::files::place::Place;
use clap::{ArgMatches, Args, FromArgMatches, ValueHint};
use std::ffi::OsString;

#[derive(Args)]
pub struct CompareArgs {
    /// A module or component
    #[arg(value_hint = ValueHint::FilePath)]
    first: Place,
    /// Another, with the same imports and exports
    #[arg(value_hint = ValueHint::FilePath)]
    second: Place,
    #[command(flatten)]
    calls: CallArgs,
}

/// Which calls to make in wasmtime.
///
/// Written out, because clap's derive cannot keep the values of a repeated flag apart.
#[cfg_attr(
    not(feature = "verify"),
    expect(dead_code, reason = "parsed, so that the error can name the feature")
)]
pub struct CallArgs {
    pub seed: Option<u64>,
    /// Each is the name of an export, and then its arguments.
    pub invocations: Vec<Vec<String>>,
}

impl Args for CallArgs {
    fn augment_args(command: clap::Command) -> clap::Command {
        let seed = clap::Arg::new("seed")
            .long("seed")
            .value_name("N")
            .value_parser(clap::value_parser!(u64))
            .help("Choose the arguments and the imports' answers; a seed repeats its run [default: 0]");
        let invoke = clap::Arg::new("invoke")
            .long("invoke")
            .value_names(["NAME", "ARGS"])
            .num_args(1..)
            .action(clap::ArgAction::Append)
            .help("Also call this export with these arguments, before any other call; may be repeated");
        command.arg(seed).arg(invoke)
    }

    fn augment_args_for_update(command: clap::Command) -> clap::Command {
        Self::augment_args(command)
    }
}

impl FromArgMatches for CallArgs {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let occurrences = matches.get_occurrences::<String>("invoke").into_iter().flatten();
        let invocations =
            occurrences.map(|words| words.map(|word| word.trim_start_matches(SHIELD).to_owned()).collect());
        Ok(Self { seed: matches.get_one("seed").copied(), invocations: invocations.collect() })
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|parsed| *self = parsed)
    }
}

/// Put before a negative argument of `--invoke`, so that `-inf` or `-0x10` is not read as flags.
/// No real argument can hold it.
const SHIELD: char = '\0';

pub fn shield_negative_arguments(words: impl Iterator<Item = OsString>) -> impl Iterator<Item = OsString> {
    let mut invoking = false;
    words.map(move |word| {
        let Some(rest) = word.to_str().and_then(|word| word.strip_prefix('-')) else { return word };
        let numeric = rest.starts_with(|first: char| first.is_ascii_digit() || first == '.')
            || ["inf", "nan"].iter().any(|name| rest.to_ascii_lowercase().starts_with(name));
        if invoking && numeric {
            return format!("{SHIELD}-{rest}").into();
        }
        invoking = rest == "-invoke";
        word
    })
}
