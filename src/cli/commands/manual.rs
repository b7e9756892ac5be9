//! `completions` and `man`, both generated from the arguments.

use crate::args::{Cli, EXAMPLES, EXIT_CODES};
use crate::terminal;
use anyhow::Result;
use clap::CommandFactory;
use clap_mangen::Man;
use clap_mangen::roff::{Roff, roman};

pub fn print_completions(shell: clap_complete::Shell) -> Result<()> {
    // Into memory first: the generator panics if a write fails.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), env!("CARGO_BIN_NAME"), &mut script);
    terminal::write_stdout(&script)
}

/// One page for the command and all its subcommands.
pub fn print_man_page() -> Result<()> {
    let mut command = Cli::command().disable_help_subcommand(true);
    command.build();
    let (mut page, man) = (Vec::new(), Man::new(command.clone()));
    man.render_title(&mut page)?;
    man.render_name_section(&mut page)?;
    let usage = command.render_usage().to_string();
    verbatim(Roff::new().control("SH", ["SYNOPSIS"]), usage.trim_start_matches("Usage:"))
        .to_writer(&mut page)?;
    man.render_description_section(&mut page)?;
    man.render_options_section(&mut page)?;

    let mut roff = Roff::new();
    roff.control("SH", ["COMMANDS"]);
    for subcommand in command.get_subcommands_mut() {
        let usage = subcommand.render_usage().to_string();
        roff.control("SS", [usage.trim_start_matches("Usage: ")]);
        roff.text([roman(subcommand.get_about().unwrap_or_default().to_string())]);
        for arg in subcommand.get_arguments().filter(|arg| !arg.is_global_set() && arg.get_id() != "help") {
            roff.control("TP", []).text([clap_mangen::roff::bold(arg.to_string())]);
            roff.text([roman(arg.get_help().unwrap_or_default().to_string())]);
        }
    }
    verbatim(roff.control("SH", ["EXAMPLES"]), EXAMPLES);
    verbatim(roff.control("SH", ["EXIT STATUS"]), EXIT_CODES).to_writer(&mut page)?;
    terminal::write_stdout(&page)
}

fn verbatim<'a>(roff: &'a mut Roff, lines: &str) -> &'a mut Roff {
    roff.control("nf", []);
    for line in lines.lines() {
        roff.text([roman(line.trim())]);
    }
    roff.control("fi", [])
}
