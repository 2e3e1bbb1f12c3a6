//! What each command does.

mod add;
mod agent;
mod bundle;
mod health;
mod inbox;
pub(crate) mod lifecycle;
mod log;
mod mcp;
mod pane;
mod probe;
mod run;
mod setup;
pub(crate) mod status;
mod store;
mod tasks;
pub(crate) mod wait;
mod workers;

use std::io::{self, Read};

pub(crate) use agent::report;
use clap::CommandFactory;
pub(crate) use pane::cannot_tell;
use reveille_api::Command as Order;
use reveille_core::limits::TASK_BYTES;
use reveille_core::observation::Report;
use reveille_core::task::Decision;
use reveille_daemon::Supervisor;
use reveille_daemon::log::Destination;

use crate::cli::{Cli, Command, DaemonAction, ImportAction, ServiceAction, StoreAction};
use crate::exit::{Exit, Result};
use crate::fleet::Fleet;
use crate::{demo, print};

/// Only the daemon and its guardian keep a log. Another command prints one if a level is set.
fn start_log(command: &Command) {
    let home = crate::identity::home().ok();
    let destination = match (command, &home) {
        (Command::Guardian { .. }, Some(home))
        | (Command::Daemon { action: None, supervisor: Supervisor::Guardian, .. }, Some(home)) => {
            Destination::File(home)
        }
        (Command::Daemon { action: None, .. }, Some(home)) => Destination::Both(home),
        (_, _) => Destination::Stderr,
    };
    if let Err(error) = reveille_daemon::log::start(destination) {
        crate::print::aside(format!("warning: {error}"));
    }
}

/// Says so if a stop has been made that the store has yet to take, and returns whether one has.
fn present_unrecorded(fleet: &Fleet, what: &str, json: bool) -> bool {
    let unrecorded = reveille_daemon::stops::are_unrecorded(&fleet.home);
    if unrecorded {
        present(&serde_json::json!({"stopped": true, "recorded": false}), json, |_| {
            crate::print::say(format!(
                "{what}; the store takes no writes, so that will be recorded when it does"
            ))
        });
    }
    unrecorded
}

pub(crate) fn dispatch(Cli { config, json, command }: Cli) -> Result {
    let fleet = || {
        Ok::<_, Exit>(Fleet::new(
            crate::identity::home()?,
            reveille_config::locate(config.as_deref()),
        ))
    };
    start_log(&command);
    let decide =
        |subject: &str, decision| tasks::decide(&mut fleet()?, subject.into(), decision, json);
    match command {
        Command::Demo { stay } => demo::run(stay),
        Command::Top => crate::top::run(fleet()?),
        Command::Web { listen, allow_host } => crate::web::serve(fleet()?, listen, allow_host),
        Command::Backup { file } => store::backup(&fleet()?, &file, json),
        Command::Store(StoreAction::Copy) => store::copy(&fleet()?, json),
        Command::Store(StoreAction::Forget { host }) => store::forget(&mut fleet()?, host, json),
        Command::Store(StoreAction::Restore { file }) => store::restore(&fleet()?, &file, json),
        Command::Init { agent } => setup::init(config.as_deref(), agent.as_deref(), json),
        Command::Check => setup::check(&fleet()?, json),
        Command::Run { text, terms, timeout } => {
            run::run(&mut fleet()?, add::new_task(or_stdin(text)?, &terms), timeout, json)
        }
        Command::Up => lifecycle::up(&mut fleet()?, json),
        Command::Daemon { action: None, supervisor, replacing } => {
            lifecycle::daemon(&fleet()?, supervisor, replacing)
        }
        Command::Daemon { action: Some(DaemonAction::Restart), .. } => {
            lifecycle::restart(&mut fleet()?, json)
        }
        Command::Down { now } => lifecycle::down(&mut fleet()?, now, json),
        Command::Reload => lifecycle::reload(&mut fleet()?, json),
        Command::Service(ServiceAction::Install { manager, print }) => {
            setup::install_service(&fleet()?, manager, print, json)
        }

        Command::Add { from: Some(file), terms, .. } => {
            add::many(&mut fleet()?, &file, &terms, json)
        }
        Command::Add { text, terms, .. } => add::one(
            &mut fleet()?,
            add::new_task(or_stdin(text.unwrap_or_default())?, &terms),
            json,
        ),
        Command::Tasks { state } => tasks::list(&mut fleet()?, state, json),
        Command::Show { id } => tasks::show(&mut fleet()?, id, json),
        Command::Wait { ids, timeout, all: _ } => wait::wait(&mut fleet()?, ids, timeout, json),
        Command::Cancel { id } => tasks::cancel(&mut fleet()?, id, json),
        Command::Retry { id: Some(id), .. } => {
            tasks::change(&mut fleet()?, id, Order::Retry(id), json)
        }
        Command::Retry { queue, .. } => {
            tasks::retry_queue(&mut fleet()?, &queue.unwrap_or_default(), json)
        }
        Command::Inbox { approve_proposals, reject_proposals } => {
            let decision = approve_proposals
                .then_some(Decision::Approve)
                .or(reject_proposals.then(|| Decision::Reject(String::new())));
            inbox::inbox(&mut fleet()?, decision, json)
        }
        Command::Approve { subjects, commit: Some(commit) } => {
            tasks::approve_commit(&mut fleet()?, &subjects, commit, json)
        }
        Command::Approve { subjects, commit: None } => {
            inbox::decide_all(&mut fleet()?, &subjects, &Decision::Approve, json)
        }
        Command::Start { name, only } => workers::switch(&mut fleet()?, name, true, only, json),
        Command::Stop { name } => workers::switch(&mut fleet()?, name, false, false, json),
        Command::Reject { subject, reason } => {
            decide(&subject, Decision::Reject(reason.unwrap_or_default()))
        }
        Command::Answer { subject, text } => decide(&subject, Decision::Answer(or_stdin(text)?)),

        Command::Tell { worker, text } => {
            workers::tell(&mut fleet()?, worker.as_str().into(), or_stdin(text)?, json)
        }
        Command::Post { text } => workers::post(&mut fleet()?, or_stdin(text)?, json),
        Command::Pause { worker } => {
            workers::order(&mut fleet()?, worker.as_str().into(), Order::Pause, json)
        }
        Command::Resume { worker } => {
            workers::order(&mut fleet()?, worker.as_str().into(), Order::Resume, json)
        }
        Command::Restart { worker, now } => {
            workers::restart(&mut fleet()?, worker.as_str().into(), now, json)
        }
        Command::Logs { worker, follow, last } => {
            log::transcript(&mut fleet()?, worker.as_str().into(), last, follow, json)
        }

        Command::Attach { worker } => pane::attach(&mut fleet()?, worker.as_str().into(), json),
        Command::Pane(action) => pane::dispatch(action, fleet, json),

        Command::Status => status::status(&mut fleet()?, json),
        Command::Why { subject } => health::why(&mut fleet()?, subject.as_str().into(), json),
        Command::Doctor { bundle: Some(file), .. } => bundle::write(&mut fleet()?, file.as_deref()),
        Command::Doctor { probe, bundle: None } => health::doctor(&mut fleet()?, probe, json),
        Command::Events(args) => log::events(&mut fleet()?, args, json),
        Command::Report { since } => health::report(&mut fleet()?, since, json),

        Command::Done { text } => {
            agent::command(Report::Done(or_stdin(text.unwrap_or_default())?), json)
        }
        Command::Fail { text } => agent::command(Report::Fail(or_stdin(text)?), json),
        Command::Ask { text } => agent::command(Report::Ask(or_stdin(text)?), json),
        Command::Propose { text } => {
            let id = agent::propose(&mut fleet()?, or_stdin(text)?)?;
            present(&serde_json::json!({"id": id}), json, |_| print::say(id.to_string()));
            Ok(())
        }
        Command::Mcp => mcp::serve(fleet()?),
        Command::Import(ImportAction::Harness { file }) => setup::import_harness(&file, json),
        Command::Errand { dir } => Ok(reveille_errands::serve(&reveille_errands::ErrandDir(dir))?),
        Command::Schema => {
            print::say(format!("{:#}", reveille_config::schema::schema()));
            Ok(())
        }
        Command::Man { dir } => {
            let written = std::fs::create_dir_all(&dir)
                .and_then(|()| clap_mangen::generate_to(Cli::command(), &dir));
            written.map_err(|error| {
                Exit::failure(format!("{} cannot be written: {error}", dir.display()))
            })
        }
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "reveille", &mut script);
            print::emit(String::from_utf8_lossy(&script).trim_end());
            Ok(())
        }

        Command::Guardian { replacing } => Ok(reveille_daemon::guardian::run(
            &lifecycle::options(&fleet()?, Supervisor::Guardian, replacing)?,
        )?),
        Command::Preflight { replacing: _ } => lifecycle::preflight(&fleet()?),
        Command::ScriptedAgent { args } => demo::agent::run(&args),
    }
}

/// Reads no further than the largest limit, which is enough for the daemon to refuse.
fn or_stdin(text: String) -> Result<String> {
    if text != "-" {
        return Ok(text);
    }
    let mut bytes = Vec::new();
    // UTF-16 can take two bytes for each one of the text.
    io::stdin().take(2 * TASK_BYTES as u64 + 4).read_to_end(&mut bytes)?;
    let (text, encoding, malformed) = encoding_rs::UTF_8.decode(&bytes);
    if malformed && bytes.len().min(text.len()) <= TASK_BYTES {
        let name = encoding.name();
        return Err(Exit::usage(format!(
            "the text on stdin is not {name}; convert it, as with iconv"
        )));
    }
    Ok(text.into_owned())
}

/// Prints `value` as JSON, or else runs `in_words`.
fn present<T: serde::Serialize>(value: &T, json: bool, in_words: impl FnOnce(&T)) {
    if json { print::json(value) } else { in_words(value) }
}
