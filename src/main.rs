//! The command line. It asks and it prints; the daemon decides.

mod action;
mod change;
mod cli;
mod commands;
mod completion;
mod demo;
mod exit;
mod fleet;
mod full_screen;
mod identity;
mod keeper;
#[cfg(test)]
mod manual;
mod print;
mod progress;
mod top;
mod web;
mod when;

use std::ffi::OsString;
use std::process::ExitCode;

use clap::Parser;
use reveille_sandbox::{ENTER_VERB, KEEP_VERB};

fn main() -> ExitCode {
    let exit = run().err().unwrap_or_default();
    if let Some(message) = &exit.message {
        print::aside(format!("error: {message}"));
    }
    ExitCode::from(exit.code)
}

fn run() -> exit::Result {
    let args: Vec<_> = std::env::args_os().skip(1).collect();
    // Each worker has a holder, which would keep for life the 300 KiB that the parser touches.
    // The other two are on the way to each command in a sandbox, and must not wait for it.
    match &args[..] {
        [verb, dir] if verb == "holder" => {
            Ok(reveille_holder::serve(&reveille_holder::Dir(dir.into()))?)
        }
        [verb, program, rest @ ..] if verb == KEEP_VERB => keeper::keep(program, rest),
        [verb, socket, program, rest @ ..] if verb == ENTER_VERB => {
            Err(keeper::enter(socket.as_ref(), program, rest))
        }
        _ => run_command(&args),
    }
}

/// Inlined, its stack frame would be touched by every holder too.
#[inline(never)]
fn run_command(args: &[OsString]) -> exit::Result {
    completion::answer();
    let cli = cli::Cli::try_parse().map_err(|error| {
        // Scripts read the `pane` commands' status as a state, and must read a mistake as "cannot tell".
        let about_a_pane =
            args.iter().find(|arg| *arg != "--json").is_some_and(|verb| verb == "pane");
        if !error.use_stderr() || !about_a_pane {
            error.exit();
        }
        commands::cannot_tell(error.to_string().trim_start_matches("error: ").to_owned(), false)
    })?;
    commands::dispatch(cli)
}
