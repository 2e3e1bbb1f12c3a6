//! Completing commands in a shell. The shell's script asks this program, which knows the fleet's ids and names.

use clap::CommandFactory;
use clap_complete::env::{CompleteEnv, Shells};
use clap_complete::{ArgValueCandidates, CompletionCandidate, Shell};
use reveille_api::Query;
use reveille_api::view::{Project, Status, Task};
use serde::de::DeserializeOwned;

use crate::cli::Cli;
use crate::exit::{Exit, Result};
use crate::fleet::Fleet;
use crate::print;

const VARIABLE: &str = "REVEILLE_COMPLETE";
/// How many of the newest tasks are offered.
const TASKS: usize = 200;

/// Answers the shell, and exits, if that is what has run this program.
pub(crate) fn answer() {
    CompleteEnv::with_factory(|| for_people(&Cli::command())).var(VARIABLE).complete();
}

pub(crate) fn script(shell: Shell) -> Result {
    let (shells, mut script) = (Shells::builtins(), Vec::new());
    let completer =
        shells.completer(&shell.to_string()).ok_or(Exit::usage("that shell is not known"))?;
    // A program that was run by its path may not be on PATH when the script calls it.
    let called = std::env::args().next().filter(|path| path.contains('/')).map(std::path::absolute);
    let program =
        called.transpose()?.map_or("reveille".to_owned(), |path| path.display().to_string());
    completer.write_registration(VARIABLE, "reveille", "reveille", &program, &mut script)?;
    print::emit(String::from_utf8_lossy(&script).trim_end());
    Ok(())
}

/// Without what is hidden, which clap offers when nothing else matches, and with our own candidates.
fn for_people(command: &clap::Command) -> clap::Command {
    let with_candidates = |arg: &clap::Arg| {
        let names =
            arg.get_value_names().and_then(|names| names.first()).map(|name| name.to_string());
        let kinds = names.unwrap_or_else(|| arg.get_id().as_str().to_uppercase());
        let is_ours =
            kinds.split('|').any(|kind| ["ID", "WORKER", "QUEUE", "PROJECT"].contains(&kind));
        let find = move || kinds.split('|').flat_map(candidates).collect();
        if is_ours { arg.clone().add(ArgValueCandidates::new(find)) } else { arg.clone() }
    };
    let args = command.get_arguments().filter(|arg| !arg.is_hide_set());
    clap::Command::new(&*command.get_name().to_owned().leak())
        .about(command.get_about().cloned().unwrap_or_default())
        .args(args.map(with_candidates))
        .subcommands(command.get_subcommands().filter(|each| !each.is_hide_set()).map(for_people))
}

fn candidates(kind: &str) -> Vec<CompletionCandidate> {
    let offer = |value: &dyn ToString, help: String| {
        CompletionCandidate::new(value.to_string()).help(Some(print::one_line(&help, 60).into()))
    };
    let status = || ask::<Status>(Query::Status);
    match kind {
        "ID" => {
            let tasks = ask::<Vec<Task>>(Query::Latest { count: TASKS }).unwrap_or_default();
            tasks
                .iter()
                .rev()
                .map(|task| offer(&task.id, format!("{}: {}", task.state, task.text)))
                .collect()
        }
        "WORKER" => {
            let workers = status().into_iter().flat_map(|status| status.workers);
            workers.map(|worker| offer(&worker.name, worker.state.to_string())).collect()
        }
        "QUEUE" => {
            let queues =
                status().into_iter().flat_map(|status| status.queues).map(|queue| queue.name);
            std::collections::BTreeSet::from_iter(queues)
                .iter()
                .map(|name| offer(name, String::new()))
                .collect()
        }
        "PROJECT" => {
            let projects = ask::<Vec<Project>>(Query::Projects).unwrap_or_default();
            projects
                .iter()
                .map(|project| offer(&project.name, project.dir.display().to_string()))
                .collect()
        }
        _ => Vec::new(),
    }
}

/// A shell that is completing has no place for an error, and must not be kept waiting.
fn ask<T: DeserializeOwned>(query: Query) -> Option<T> {
    Fleet::new(crate::identity::home().ok()?, None).poll(query).ok()?
}
