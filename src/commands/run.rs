//! `run`: from nothing to a result in one command.

use std::io::{self, IsTerminal};
use std::time::Duration;

use reveille_api::view::{Question, QuestionKind, Task, TranscriptLine, Why};
use reveille_api::{Command, NewTask, Query, Subject};
use reveille_config::{Config, MissingPaths, template};
use reveille_core::remedy::Reason;
use reveille_core::task::Decision;
use reveille_core::{TaskId, TaskState};

use super::wait::Pace;
use super::{add, lifecycle};
use crate::exit::{Exit, Result};
use crate::fleet::Fleet;
use crate::print::{self, aside};
use crate::progress::Progress;

pub(super) fn run(
    fleet: &mut Fleet,
    task: NewTask,
    timeout: Option<Duration>,
    json: bool,
) -> Result {
    if fleet.config.is_none() {
        use_implicit_config(fleet)?;
    }
    if lifecycle::ensure_up(fleet)? {
        aside("started the fleet; `reveille down` stops it");
    }
    let id = add::submit(fleet, task)?;
    let task = follow(fleet, id, timeout)?;
    let result = task.result.as_deref().unwrap_or_default().trim_end();
    super::present(&task, json, |task| {
        if task.state == TaskState::Done {
            print::say(result);
        }
    });
    match task.state {
        TaskState::Done => Ok(()),
        state => {
            Err(Exit::failure(format!("task {id} {state}: {result}").trim_end_matches([':', ' '])))
        }
    }
}

/// Joins a fleet that runs from a real config. Otherwise, one agent works in this directory.
fn use_implicit_config(fleet: &mut Fleet) -> Result {
    let (path, here) = (fleet.home.path().join("implicit.toml"), std::env::current_dir()?);
    let running = fleet.ping().and_then(|pong| pong.daemon.config);
    if running.as_ref().is_some_and(|running| running.file_name() != path.file_name()) {
        fleet.config = running;
        return Ok(());
    }
    let agent = super::setup::usual_agent();
    let text = template::implicit(agent, &here);
    let moved = running.is_some() && std::fs::read_to_string(&path).ok().as_ref() != Some(&text);
    if moved || running.is_none() {
        // Tasks that were queued for one directory must never be done in another.
        let counts: reveille_api::view::Progress =
            fleet.query(Query::Progress { ids: Vec::new() })?;
        let earlier = reveille_daemon::recorded_config(&fleet.home)
            .and_then(|path| Config::load(&path, MissingPaths::Allow).ok());
        let elsewhere = earlier.and_then(|config| {
            config.programs.into_values().map(|program| program.workdir).find(|dir| *dir != here)
        });
        if let Some(dir) = elsewhere.filter(|_| counts.keys().any(|state| !state.is_finished())) {
            let (dir, here) = (dir.display(), here.display());
            return Err(Exit::usage(format!(
                "there are unfinished tasks for {dir}, and this is {here}; finish or cancel them, or set REVEILLE_HOME"
            )));
        }
        fleet.home.create()?;
        reveille_os::replace_file(&path, text.as_bytes())?;
        aside(format!(
            "no config, so {} works in {}, where it may edit files and run commands",
            agent.name,
            here.display()
        ));
    }
    fleet.config = reveille_config::locate(Some(&path));
    if moved { lifecycle::apply(fleet).map(drop) } else { Ok(()) }
}

fn follow(fleet: &mut Fleet, id: TaskId, timeout: Option<Duration>) -> Result<Task> {
    let (mut pace, mut line) = (Pace::new(timeout), Progress::default());
    let (mut asked_at, mut printed_hold) = (None, None);
    while pace.next(fleet) {
        let Some(task) = fleet.poll::<Task>(Query::Task(id))? else { continue };
        if task.state.is_finished() {
            return Ok(task);
        }
        if let Some(question) =
            task.question.as_ref().filter(|_| asked_at.replace(task.since) != Some(task.since))
        {
            line.clear();
            ask_person(fleet, id, question)?;
        }
        // A hold that may need a person is printed once, even where there is no terminal.
        let chain = fleet
            .poll::<Why>(Query::Why(Subject::Task(id)))?
            .map(|why| why.chain)
            .unwrap_or_default();
        if let Some(queue) = chain.last().filter(|link| link.state == "unserved") {
            return Err(Exit::failure(format!(
                "task {id} is stored, but waits in {}: {}",
                queue.subject, queue.explanation
            )));
        }
        let routine = [
            Reason::Queued,
            Reason::Starting,
            Reason::Replacing,
            Reason::NeedsHuman,
            Reason::Looping,
            Reason::Question,
        ];
        let hold = chain
            .iter()
            .rev()
            .find_map(|link| link.hold.as_ref())
            .filter(|hold| !routine.contains(&hold.kind));
        if let Some(hold) = hold.filter(|hold| printed_hold.replace(hold.kind) != Some(hold.kind)) {
            line.clear();
            aside(format!("waiting: {}\n`reveille doctor` says what would help", hold.reason));
        }
        line.show(|| {
            format!(
                "{} · task {id} {} · {}",
                pace.elapsed(),
                task.state,
                latest_line(fleet, &task).unwrap_or_default()
            )
        });
    }
    Err(Exit::timeout(format!(
        "task {id} has not finished, and goes on; `reveille wait {id}` follows it"
    )))
}

fn latest_line(fleet: &mut Fleet, task: &Task) -> Option<String> {
    let worker = task.worker.clone()?;
    let mut lines: Vec<TranscriptLine> =
        fleet.poll(Query::Transcript { worker: worker.clone(), after: None, last: 1 }).ok()??;
    lines
        .pop()
        .filter(|last| last.line.task == Some(task.id))
        .map(|last| format!("{worker}: {}", last.line.text))
}

fn ask_person(fleet: &mut Fleet, id: TaskId, question: &Question) -> Result {
    let (lead, prompt) = match question.kind {
        QuestionKind::Question | QuestionKind::Proposal | QuestionKind::Incident => {
            ("The agent asks", "Your answer: ")
        }
        QuestionKind::Review => ("The work is ready for review", "What to change, or \"done\": "),
        QuestionKind::OnDone => {
            ("The work is finished, but on_done failed", "Run it again? [y/n] ")
        }
        QuestionKind::Permission => ("The agent wants permission for", "Allow it? [y/n] "),
        QuestionKind::NoReport => {
            ("The agent stopped without reporting. Its last words", "Your answer, or \"done\": ")
        }
    };
    aside(format!("{lead}: {}", print::hanging(&question.text, 2)));
    let decision = loop {
        let mut typed = String::new();
        if io::stdin().is_terminal() {
            eprint!("{prompt}");
            io::stdin().read_line(&mut typed)?;
        }
        if typed.is_empty() {
            aside(format!("waiting for: {}", question.fix));
            return Ok(());
        }
        match (question.kind, typed.trim().to_lowercase().as_str()) {
            (QuestionKind::Permission | QuestionKind::OnDone, "y" | "yes")
            | (QuestionKind::NoReport | QuestionKind::Review, "done") => break Decision::Approve,
            (QuestionKind::Permission | QuestionKind::OnDone, "n" | "no") => {
                break Decision::Reject(String::new());
            }
            (QuestionKind::Permission | QuestionKind::OnDone, _) | (_, "") => {}
            (_, _) => break Decision::Answer(typed.trim().to_owned()),
        }
    };
    // Someone may have settled it elsewhere meanwhile, and a "yes" must not go to the next question.
    if fleet.query::<Task>(Query::Task(id))?.question.as_ref() != Some(question) {
        aside("that has been settled already");
        return Ok(());
    }
    Ok(fleet.order(Command::Decide { subject: Subject::Task(id), decision })?)
}
