//! The command line. It asks and it prints; the daemon decides.

mod cli;
mod commands;
mod demo;
mod exit;
mod fleet;
mod print;
mod progress;

use std::process::ExitCode;

use clap::Parser;

fn main() -> ExitCode {
    let exit = commands::dispatch(cli::Cli::parse()).err().unwrap_or_default();
    if let Some(message) = &exit.message {
        print::aside(format!("error: {message}"));
    }
    ExitCode::from(exit.code)
}
