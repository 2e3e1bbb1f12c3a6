//! The command line. It asks and it prints; the daemon decides.

mod cli;
mod commands;
mod demo;
mod exit;
mod fleet;
mod identity;
mod print;
mod progress;
mod top;
mod web;

use std::process::ExitCode;

use clap::Parser;

fn main() -> ExitCode {
    let cli = cli::Cli::try_parse().map_err(|error| {
        // Scripts read the `pane` commands' status as a state, and must read a mistake as "cannot tell".
        if !error.use_stderr()
            || std::env::args_os()
                .skip(1)
                .find(|arg| arg != "--json")
                .is_none_or(|first| first != "pane")
        {
            error.exit();
        }
        commands::cannot_tell(error.to_string().trim_start_matches("error: ").to_owned(), false)
    });
    let exit = cli.and_then(commands::dispatch).err().unwrap_or_default();
    if let Some(message) = &exit.message {
        print::aside(format!("error: {message}"));
    }
    ExitCode::from(exit.code)
}
