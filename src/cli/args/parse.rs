//! Parses the command line, and explains the mistakes that clap cannot.

use super::Cli;
use crate::commands::compare::shield_negative_arguments;
use clap::builder::StyledStr;
use clap::error::{ContextKind, ContextValue, ErrorKind};
use clap::parser::ValueSource;
use clap::{CommandFactory, FromArgMatches};

const AFTER_WASM_OPT: &str =
    "this tool has none of wasm-opt's passes: run wasm-opt first, and this on its output";

/// The flags of wasm-opt that clap would read as a short flag with a value, such as `-o sm`.
fn is_wasm_opt_flag(word: &str) -> bool {
    word.starts_with("-O") || matches!(word, "-all" | "-mvp" | "-ism" | "-osm" | "-osu")
}

impl Cli {
    /// Parses the process's arguments, or exits: with 0 after `--help`, with 2 after a mistake.
    pub fn from_environment() -> Self {
        let mut command = Self::command();
        let words: Vec<_> = shield_negative_arguments(std::env::args_os()).collect();
        let mut flags = words.iter().filter_map(|word| word.to_str()).take_while(|&word| word != "--");
        if let Some(flag) = flags.find(|word| is_wasm_opt_flag(word)) {
            let message =
                format!("'{}' is a flag of wasm-opt; {AFTER_WASM_OPT}", wasm_regcompact::printable(flag));
            command.error(ErrorKind::UnknownArgument, message).exit();
        }
        let matches = command.try_get_matches_from_mut(words).unwrap_or_else(|mut error| {
            // wasm-opt has hundreds of passes and gains more, so any unknown flag may be one.
            let is_flag = matches!(error.get(ContextKind::InvalidArg), Some(ContextValue::String(word)) if word.starts_with('-'));
            if error.kind() == ErrorKind::UnknownArgument && is_flag {
                error.insert(ContextKind::Suggested, ContextValue::StyledStrs(vec![StyledStr::from(AFTER_WASM_OPT)]));
            }
            error.exit()
        });
        // A flag of the main job before a subcommand would be ignored in silence.
        let given = |arg: &&clap::Arg| {
            !arg.is_global_set()
                && matches.ids().any(|id| id == arg.get_id())
                && matches.value_source(arg.get_id().as_str()) == Some(ValueSource::CommandLine)
        };
        let stray = command.get_arguments().find(given).map(ToString::to_string);
        if let (Some(name), Some(stray)) = (matches.subcommand_name(), stray) {
            command
                .error(ErrorKind::ArgumentConflict, format!("'{stray}' cannot come before '{name}'"))
                .exit();
        }
        Self::from_arg_matches(&matches).unwrap_or_else(|error| error.exit())
    }
}
