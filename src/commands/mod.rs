//! What each command does.

mod add;
pub(crate) mod agent;
mod attach;
mod bundle;
mod clean;
mod diff;
mod edit;
mod health;
mod inbox;
mod init;
pub(crate) mod lifecycle;
mod log;
mod mcp;
mod night;
mod pane;
pub(crate) mod place;
mod probe;
mod project;
pub(crate) mod report;
mod revert;
mod review;
mod run;
mod sandbox;
mod scratch;
mod service;
mod setup;
mod several;
mod show;
pub(crate) mod status;
mod store;
mod takeover;
mod tasks;
mod tonight;
pub(crate) mod wait;
mod workers;

use std::io::{self, Read};

pub(crate) use agent::report;
use clap::CommandFactory;
pub(crate) use pane::cannot_tell;
use reveille_api::{Command as Order, NewTask, Subject};
use reveille_core::TaskId;
use reveille_core::limits::TASK_BYTES;
use reveille_core::observation::Report;
use reveille_core::task::Decision;
use reveille_daemon::Supervisor;
use reveille_daemon::log::Destination;

use self::several::{for_each, subjects_and_text};
use crate::cli::{
    Cli, Command, DaemonAction, ImportAction, ProjectAction, ServiceAction, StoreAction,
};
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
    let is_for_door = matches!(command, Command::Propose { .. } | Command::Mcp);
    let fleet = || match crate::identity::home()? {
        home if home.door().exists() && !is_for_door => Err(Exit::failure(
            "from inside a sandbox, the fleet takes only `done`, `fail`, `ask` and `propose`",
        )),
        home => Ok(Fleet::locate(home, config.as_deref())),
    };
    start_log(&command);
    match command {
        Command::Demo { stay } => demo::run(stay),
        Command::Top => crate::top::run(fleet()?),
        Command::Web { listen, allow_host } => crate::web::serve(fleet()?, listen, allow_host),
        Command::Backup { file } => store::backup(&fleet()?, &file, json),
        Command::Store(StoreAction::Copy) => store::copy(&mut fleet()?, json),
        Command::Store(StoreAction::Forget { host }) => store::forget(&mut fleet()?, host, json),
        Command::Store(StoreAction::Restore { file }) => store::restore(&fleet()?, &file, json),
        Command::Init { agent } => init::init(config.as_deref(), agent.as_deref(), json),
        Command::Check => setup::check(&mut fleet()?, json),
        Command::Run { text, terms, timeout } => {
            run::run(&mut fleet()?, add::new_task(or_stdin(text)?, terms), timeout, json)
        }
        Command::Up => lifecycle::up(&mut fleet()?, json),
        Command::Daemon { action: None, supervisor, replacing } => {
            lifecycle::daemon(&mut fleet()?, supervisor, replacing)
        }
        Command::Daemon { action: Some(DaemonAction::Restart), .. } => {
            lifecycle::restart(&mut fleet()?, json)
        }
        Command::Night { end: true, .. } => night::end(&mut fleet()?, json),
        Command::Night { terms, no_check, .. } => {
            night::begin(&mut fleet()?, terms, !no_check, json)
        }
        Command::Down { now } => lifecycle::down(&mut fleet()?, now, json),
        Command::Reload => lifecycle::reload(&mut fleet()?, json),
        Command::Service(ServiceAction::Install { manager, print }) => {
            service::install(&mut fleet()?, manager, print, json)
        }
        Command::Service(ServiceAction::Uninstall { manager }) => {
            service::uninstall(&fleet()?, manager, json)
        }
        Command::Project(ProjectAction::Add { dir, name }) => {
            project::add(&mut fleet()?, dir.as_deref(), name.as_deref(), json)
        }
        Command::Project(ProjectAction::List) => project::list(&mut fleet()?, json),
        Command::Project(ProjectAction::Remove { project }) => {
            project::remove(&mut fleet()?, project.as_deref(), json)
        }

        Command::Add { from: Some(file), terms, dry_run, .. } => add::list::from_file(
            &mut fleet()?,
            &file,
            &add::new_task(String::new(), terms),
            dry_run,
            json,
        ),
        Command::Add { text, file, terms, .. } => {
            add::with_files(&mut fleet()?, text.map(or_stdin).transpose()?, &file, terms, json)
        }
        Command::Plan { text, wait, terms } => {
            add::plan(&mut fleet()?, add::new_task(or_stdin(text)?, terms), wait, json)
        }
        Command::Followup { id, text, model, verify } => {
            let (text, model) = (or_stdin(text)?, model.as_deref().map(Into::into));
            add::one(
                &mut fleet()?,
                NewTask { text, follows: Some(id), model, verify, ..NewTask::default() },
                json,
            )
        }
        Command::Edit { ids, changes } => {
            let changes = edit::changes(changes)?;
            for_each(ids, |id| edit::edit(&mut fleet()?, id, &changes, json))
        }
        Command::Takeover { id, now, no_open } => {
            takeover::takeover(&mut fleet()?, id, now, !no_open, json)
        }
        Command::Handback { words, agent } => takeover::handback(&mut fleet()?, words, agent, json),
        Command::Tasks { state, only } => {
            tasks::list(&mut fleet()?, state, only.project.as_deref(), json)
        }
        Command::Show { ids } => show::all(&mut fleet()?, ids, json),
        Command::Wait { ids, timeout, all: _ } => wait::wait(&mut fleet()?, ids, timeout, json),
        Command::Cancel { ids } => for_each(ids, |id| tasks::cancel(&mut fleet()?, id, json)),
        Command::Retry { queue: Some(queue), project, .. } => {
            tasks::retry_queue(&mut fleet()?, &queue, project, json)
        }
        Command::Retry { words, model, .. } => {
            tasks::retry(&mut fleet()?, words, model.as_deref(), json)
        }
        Command::Inbox { approve_proposals, reject_proposals, only } => {
            let decision = approve_proposals
                .then_some(Decision::Approve)
                .or(reject_proposals.then(|| Decision::Reject(String::new())));
            inbox::inbox(&mut fleet()?, decision, only.project.as_deref(), json)
        }
        Command::Approve { subjects, commit: Some(commit) } => {
            tasks::approve_commit(&mut fleet()?, &subjects, commit, json)
        }
        Command::Approve { subjects, commit: None } => {
            tasks::decide_all(&mut fleet()?, as_subjects(&subjects), &Decision::Approve, json)
        }
        Command::Start { name, only } => workers::switch(&mut fleet()?, name, true, only, json),
        Command::Stop { name } => workers::switch(&mut fleet()?, name, false, false, json),
        Command::Reject { subject, reason, more } => {
            let mut rest = Vec::from_iter(reason.into_iter().chain(more));
            // After a task, a last word that is an id is one more task, and there is no reason.
            let is_id = |word: &str| word.parse::<TaskId>().is_ok();
            rest.extend(
                (is_id(&subject) && rest.last().is_some_and(|last| is_id(last))).then(String::new),
            );
            let (subjects, reason) = subjects_and_text(&subject, rest)?;
            tasks::decide_all(
                &mut fleet()?,
                subjects,
                &Decision::Reject(reason.unwrap_or_default()),
                json,
            )
        }
        Command::Answer { subject, text, more } => {
            let (subjects, text) = subjects_and_text(&subject, [vec![text], more].concat())?;
            let answer = Decision::Answer(or_stdin(text.unwrap_or_default())?);
            tasks::decide_all(&mut fleet()?, subjects, &answer, json)
        }

        Command::Tell { subject, text, more } => {
            let (subjects, text) = subjects_and_text(&subject, [vec![text], more].concat())?;
            let text = or_stdin(text.unwrap_or_default())?;
            for_each(subjects, |subject| workers::tell(&mut fleet()?, subject, text.clone(), json))
        }
        Command::Post { text } => workers::post(&mut fleet()?, or_stdin(text)?, json),
        Command::Pause { names } => for_each(workers::named(&mut fleet()?, &names), |name| {
            workers::order(&mut fleet()?, name, Order::Pause, json)
        }),
        Command::Resume { names } => for_each(workers::named(&mut fleet()?, &names), |name| {
            workers::order(&mut fleet()?, name, Order::Resume, json)
        }),
        Command::Restart { names, now } => {
            for_each(workers::named(&mut fleet()?, &names), |name| {
                workers::restart(&mut fleet()?, name, now, json)
            })
        }
        Command::Logs { subjects, follow, last } => {
            log::transcripts(&fleet()?, as_subjects(&subjects), last, follow, json)
        }
        Command::Attach { subject } => attach::attach(&mut fleet()?, subject.as_str().into(), json),
        Command::Pane(action) => pane::dispatch(action, fleet, json),

        Command::Status { only } => status::status(&mut fleet()?, only.project.as_deref(), json),
        Command::Why { subjects } => {
            for_each(as_subjects(&subjects), |subject| health::why(&mut fleet()?, subject, json))
        }
        Command::Doctor { bundle: Some(file), .. } => bundle::write(&mut fleet()?, file.as_deref()),
        Command::Doctor { tonight: true, terms, .. } => night::doctor(&mut fleet()?, terms, json),
        Command::Doctor { probe, .. } => health::doctor(&mut fleet()?, probe, json),
        Command::Events(args) => log::events(&mut fleet()?, args, json),
        Command::Report { period, markdown, only } => {
            report::report(&mut fleet()?, period.since, only.project.as_deref(), markdown, json)
        }
        Command::Diff { id, stat, new } => diff::diff(&mut fleet()?, id, stat, new, json),
        Command::Review { subjects, period, only } => {
            let (subjects, project) = (as_subjects(&subjects), only.project.as_deref());
            review::review(&mut fleet()?, subjects, period.since, project, json)
        }
        Command::Revert { ids, dry_run } => {
            for_each(ids, |id| revert::revert(&mut fleet()?, id, dry_run, json))
        }
        Command::Clean { names, dry_run } => clean::clean(&mut fleet()?, &names, dry_run, json),

        Command::Done { text } => {
            agent::command(Report::Done(or_stdin(text.unwrap_or_default())?), json)
        }
        Command::Fail { text } => agent::command(Report::Fail(or_stdin(text)?), json),
        Command::Ask { text, assume } => {
            agent::command(agent::question(or_stdin(text)?, assume), json)
        }
        Command::Propose { text, after, verify } => {
            let id = agent::propose(&mut fleet()?, or_stdin(text)?, after, verify)?;
            present(&serde_json::json!({"id": id}), json, |_| print::say(id.to_string()));
            Ok(())
        }
        Command::Sandbox { worker, words } => sandbox::run(&mut fleet()?, &worker, &words),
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
        Command::Completions { shell } => crate::completion::script(shell),
        Command::Guardian { replacing } => Ok(reveille_daemon::guardian::run(
            &lifecycle::options(&mut fleet()?, Supervisor::Guardian, replacing)?,
        )?),
        Command::Preflight { replacing: _ } => lifecycle::preflight(&mut fleet()?),
        Command::ScriptedAgent { args } => demo::agent::run(&args),
    }
}

fn as_subjects(words: &[String]) -> Vec<Subject> {
    words.iter().map(|word| word.as_str().into()).collect()
}

/// Gives a program the terminal until it exits. A Ctrl-C meanwhile is for that program alone.
fn run_in_foreground(command: &mut std::process::Command) -> Result<std::process::ExitStatus> {
    let unread = std::sync::Arc::new(false.into());
    let handler = signal_hook::flag::register(signal_hook::consts::SIGINT, unread)?;
    let status = command.status();
    signal_hook::low_level::unregister(handler);
    status.map_err(|error| {
        Exit::failure(format!("{} cannot be run: {error}", command.get_program().display()))
    })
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
